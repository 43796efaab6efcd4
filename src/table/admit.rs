//! Deciding whether a batch may be applied, before anything is changed.
//!
//! A batch is applied whole or not at all, and there is no undo log. So all that could stop it comes
//! here: the caller's `Eq`, which may panic, the limits on bindings, and running out of addresses.

use super::batch::Kind;
use super::destinations::StoredDestination;
use super::prepare::{BatchDestination, Plan};
use super::renewals::Renewals;
use super::{Batch, Destination, Error, Prepared, Threads, Value, Writer};
use crate::store::CELL_BYTES;
use crate::trie::Path;

/// The cells of a row beside its text, for a pattern of a few words, and the cells that an
/// operation copies on its way down. Both are generous.
const ROW_CELLS: usize = 6;
const PATH_CELLS: usize = 1024;

impl<D: Destination, V: Value> Writer<D, V> {
    /// Leaves the batch with a plan, in which each destination has been looked up.
    #[inline]
    pub(super) fn admit(&self, prepared: &mut Prepared<D, V>) -> Result<(), Error> {
        let batch = &mut prepared.batch;
        let plan = match &mut prepared.plan {
            Some(plan) => plan,
            none => none.insert(self.preparer.plan(batch, Threads::Own)?),
        };
        for target in &mut plan.destinations {
            let destination = batch.operations[target.operation as usize].destination();
            target.stored = self.destinations.find(target.hash, destination);
        }
        // No destination can have more bindings than the whole table.
        if self.len + plan.binds > self.max_bindings.min(self.max_per_destination) {
            self.check_limits(batch, plan)?;
        }
        let has_transfers = batch.operations.len() > batch.len();
        if plan.binds > 0 || has_transfers {
            let store = &self.trie.store;
            let changes = if has_transfers { self.changes(batch, plan) } else { batch.len() };
            let added = batch.text.len() / CELL_BYTES + plan.binds.saturating_mul(ROW_CELLS);
            let copied = store.live_cells().min(changes.saturating_mul(PATH_CELLS));
            if !store.has_room(added.saturating_mul(2).saturating_add(copied)) {
                return Err(Error::TableFull);
            }
        }
        Ok(())
    }

    /// About how many bindings the batch touches. It runs none of the caller's code.
    pub(super) fn changes(&self, batch: &Batch<D, V>, plan: &Plan) -> usize {
        let operations = batch.operations.iter().zip(&plan.destination_of);
        let changes = operations.map(|(operation, &target)| match operation.kind {
            Kind::Bind | Kind::Unbind => 1,
            Kind::UnbindAll | Kind::TransferFrom => {
                self.destinations.rows_at_most(plan.destinations[target as usize].hash)
            }
            Kind::TransferTo => 0,
        });
        changes.sum()
    }

    /// Whether the binding of `path` to `target` is one of `renewals`.
    #[cold]
    pub(super) fn is_among(
        &self,
        renewals: &Renewals,
        path: &Path,
        target: &BatchDestination,
    ) -> bool {
        let binding = self.trie.view().find(path).zip(target.stored);
        binding.is_some_and(|(row, stored)| renewals.contains((row.id(), stored.id)))
    }

    pub(super) fn has(
        &self,
        pattern: &[u8],
        group: Option<&[u8]>,
        stored: StoredDestination,
    ) -> bool {
        let (view, mut path) = (self.trie.view(), self.path(pattern));
        self.put_in_group(&mut path, group)
            && view.find(&path).is_some_and(|row| view.entry(row, stored.key()).is_some())
    }
}
