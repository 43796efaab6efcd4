//! Deciding whether a batch may be applied, before anything is changed.
//!
//! A batch is applied whole or not at all, and there is no undo log. So all that could stop it comes
//! here: the caller's `Eq`, which may panic, the limits on bindings, and running out of addresses.

use super::batch::Kind;
use super::draft::Draft;
use super::limits::Limits;
use super::prepare::Plan;
use super::{Batch, Destination, Error, Prepared, Threads, Value};
use crate::store::CELL_BYTES;

/// The cells of a row beside its text, for a pattern of a few words, and the cells that an
/// operation copies on its way down. Both are generous.
const ROW_CELLS: usize = 6;
const PATH_CELLS: usize = 1024;

/// Refuses the batch, or leaves it with a plan in which each destination has been looked up.
#[inline]
pub(super) fn admit<D: Destination, V: Value>(
    draft: &Draft<D, V>,
    limits: Limits,
    Prepared { batch, plan }: &mut Prepared<D, V>,
) -> Result<(), Error> {
    let plan = match plan {
        Some(plan) => plan,
        None => plan.insert(draft.preparer.plan(batch, Threads::Own)?),
    };
    for target in &mut plan.destinations {
        let destination = batch.operations[target.operation as usize].destination();
        target.stored = draft.destinations.find(target.hash, destination);
    }
    limits.check(draft, batch, plan)?;
    if has_room(draft, batch, plan) { Ok(()) } else { Err(Error::TableFull) }
}

/// Whether the store has addresses for all that the batch may write. Removals always have them.
#[inline]
fn has_room<D: Destination, V>(draft: &Draft<D, V>, batch: &Batch<D, V>, plan: &Plan) -> bool {
    let has_transfers = batch.operations.len() > batch.len();
    if plan.binds == 0 && !has_transfers {
        return true;
    }
    let store = &draft.trie.store;
    let changes = if has_transfers { bindings_touched(draft, batch, plan) } else { batch.len() };
    let added = batch.text.len() / CELL_BYTES + plan.binds.saturating_mul(ROW_CELLS);
    let copied = store.live_cells().min(changes.saturating_mul(PATH_CELLS));
    store.has_room(added.saturating_mul(2).saturating_add(copied))
}

/// About how many bindings the batch touches. It runs none of the caller's code.
pub(super) fn bindings_touched<D: Destination, V>(
    draft: &Draft<D, V>,
    batch: &Batch<D, V>,
    plan: &Plan,
) -> usize {
    let operations = batch.operations.iter().zip(&plan.destination_of);
    let counts = operations.map(|(operation, &target)| match operation.kind {
        Kind::Bind | Kind::Unbind => 1,
        Kind::UnbindAll | Kind::TransferFrom => {
            draft.destinations.rows_at_most(plan.destinations[target as usize].hash)
        }
        Kind::TransferTo => 0,
    });
    counts.sum()
}
