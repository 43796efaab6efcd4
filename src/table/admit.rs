//! All that can refuse a batch, or fail it by a panic in the caller's code.
//! It comes first, and changes nothing.

use hashbrown::HashMap;

use super::batch::Kind;
use super::destinations::Known;
use super::prepare::Plan;
use super::{Batch, Destination, Error, Prepared, Threads, Value, Writer};
use crate::store::CELL_BYTES;

/// The cells of a row beside its text, for a pattern of a few words, and the cells that an
/// operation copies on its way down. Both are generous.
const ROW_CELLS: usize = 6;
const PATH_CELLS: usize = 1024;

/// One destination, part of the way through the batch.
struct Pretended {
    /// While the trie still speaks for it.
    known: Option<Known>,
    bindings: usize,
    /// How often the batch has cleared it, which voids what it had touched before.
    cleared: usize,
}

impl<D: Destination, V: Value> Writer<D, V> {
    /// Gives the batch's plan, with each destination looked up.
    #[inline]
    pub(super) fn admit(&self, prepared: &mut Prepared<D, V>) -> Result<Plan, Error> {
        let batch = &mut prepared.batch;
        let mut plan =
            prepared.plan.take().map_or_else(|| self.preparer.plan(batch, Threads::Own), Ok)?;
        for named in &mut plan.named {
            let destination = batch.operations[named.operation as usize].destination();
            named.known = self.destinations.find(named.hash, destination);
        }
        if self.len + plan.binds > self.max_bindings {
            let bindings = self.bindings_after(batch, &plan);
            if bindings > self.max_bindings {
                return Err(Error::TooManyBindings { bindings, limit: self.max_bindings });
            }
        }
        let store = &self.trie.store;
        let added = batch.text.len() / CELL_BYTES + plan.binds.saturating_mul(ROW_CELLS);
        let copied = store.live_cells().min(batch.len().saturating_mul(PATH_CELLS));
        if plan.binds > 0 && !store.has_room(added.saturating_mul(2).saturating_add(copied)) {
            return Err(Error::TableFull);
        }
        Ok(plan)
    }

    /// Counts what the batch would leave, without applying it. Only batches near the cap need this.
    #[cold]
    fn bindings_after(&self, batch: &Batch<D, V>, plan: &Plan) -> usize {
        let pretend = |known: Option<Known>| Pretended {
            known,
            bindings: known.map_or(0, |known| self.destinations.row_count(known)),
            cleared: 0,
        };
        let mut all: Vec<_> = plan.named.iter().map(|named| pretend(named.known)).collect();
        let before: usize = all.iter().map(|one| one.bindings).sum();
        let mut touched = HashMap::new();

        for (index, operation) in batch.operations.iter().enumerate() {
            let number = plan.named_by[index];
            let one = &mut all[number as usize];
            if operation.kind == Kind::UnbindAll {
                *one = Pretended { known: None, bindings: 0, cleared: one.cleared + 1 };
                continue;
            }
            let (pattern, group) = batch.span(index).read(&batch.text);
            let is_bound = operation.kind == Kind::Bind;
            let was_bound = touched.insert((number, one.cleared, pattern, group), is_bound);
            let was_bound = was_bound
                .unwrap_or_else(|| one.known.is_some_and(|known| self.has(pattern, group, known)));
            one.bindings = one.bindings + usize::from(is_bound) - usize::from(was_bound);
        }
        self.len - before + all.iter().map(|one| one.bindings).sum::<usize>()
    }

    pub(super) fn has(&self, pattern: &[u8], group: Option<&[u8]>, known: Known) -> bool {
        let (view, mut path) = (self.trie.view(), self.path(pattern));
        self.put_in_group(&mut path, group)
            && view.find(&path).is_some_and(|row| view.entry(row, known.key()).is_some())
    }
}
