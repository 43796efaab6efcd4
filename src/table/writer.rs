//! The writer's side of a commit, in the order in which it happens.
//!
//! `swap` holds the writer lock, and makes these calls in each *turn*:
//!
//! 1. `apply`, for each batch, [admits](super::admit) the batch and then changes the [`Draft`].
//! 2. `seal` makes a [`Table`] of the draft, which `swap` publishes.
//! 3. `release` takes back each older table that no reader holds.
//! 4. `end_turn` frees blocks, and hands over the objects that are to be dropped outside the lock.
//!
//! A batch is applied whole or not at all, with no undo log. Admission has everything that can refuse
//! the batch or run the caller's code. The exception is the `Clone` of small objects, whose panic the
//! store catches and can ignore. So a later panic is a fault of the library's own, and `swap` never
//! publishes after one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{mem, thread};

use smallvec::SmallVec;

use super::admit::{admit, bindings_touched};
use super::batch::Kind;
use super::draft::Draft;
use super::limits::Limits;
use super::prepare::Plan;
use super::storage::{Discarded, Storages};
use super::{Batch, Destination, Error, Gauges, Prepared, Preparer, Receipt, Table, Value};
use crate::store::Removed;
use crate::swap::{Editor, EditorTypes};
use crate::trie::{Path, Tuning, WordHasher};

/// Operations whose buckets are fetched together, so that their cache misses overlap.
const LOOKAHEAD: usize = 8;
/// The dead blocks of released tables that a commit goes through, for its turn and for each change.
/// A change replaces fewer blocks than this, so a backlog always shrinks.
const COLLECT_EACH_TURN: usize = 256;
const COLLECT_EACH_CHANGE: usize = 16;
/// The changes, and the bytes of their patterns, that are quick enough for an async task's own
/// thread: some tens of microseconds.
const QUICK_CHANGES: usize = 32;
const QUICK_BYTES: usize = 8 << 10;
/// The pages of garbage that are as quick to drop. A change lets go of up to six.
const QUICK_PAGES: usize = 8 * QUICK_CHANGES;

/// All that the writer lock guards.
pub(crate) struct Writer<D, V> {
    pub draft: Draft<D, V>,
    pub(super) limits: Limits,
    storages: Storages<D, V>,
    gauges: Arc<Gauges>,
    /// The batches that have been applied, empty ones aside.
    commits: u64,
    /// How many dead blocks the end of this turn may go through.
    collect_budget: usize,
    /// Applied batches that were too large for their async owners to prepare, and so to drop.
    deferred_batches: Vec<Prepared<D, V>>,
}

impl<D, V> EditorTypes for Writer<D, V> {
    type Table = Table<D, V>;
    type Batch = Prepared<D, V>;
    type Outcome = Result<Receipt, Error>;
    type Garbage = Box<Garbage<D, V>>;
}

impl<D: Destination, V: Value> Editor for Writer<D, V> {
    const HAS_DESTRUCTORS: bool = mem::needs_drop::<(D, V)>();

    #[inline]
    fn apply(&mut self, prepared: &mut Prepared<D, V>) -> thread::Result<Self::Outcome> {
        let is_deferred = prepared.plan.is_none();
        let admission = AssertUnwindSafe(|| admit(&self.draft, self.limits, prepared));
        let outcome = match panic::catch_unwind(admission) {
            Ok(Ok(())) => Ok(Ok(self.apply_admitted(prepared))),
            Ok(Err(refusal)) => Ok(Err(refusal)),
            Err(callers_panic) => Err(callers_panic),
        };
        if is_deferred {
            self.deferred_batches.push(mem::take(prepared));
        }
        outcome
    }

    #[inline]
    fn seal(&mut self) -> Option<Table<D, V>> {
        let draft = &mut self.draft;
        if !mem::take(&mut draft.is_changed) {
            return None;
        }
        Some(Table {
            storage: self.storages.for_next_table(draft),
            root: draft.trie.root(),
            epoch: draft.trie.store.seal(),
            version: draft.version,
            len: draft.len,
            destination_count: draft.destinations.len(),
            pattern_count: draft.trie.counts.patterns,
            group_count: draft.group_count(),
        })
    }

    #[inline]
    fn release(&mut self, table: Table<D, V>) {
        self.draft.trie.store.release(table.epoch);
        self.storages.take_back(table.storage);
    }

    #[inline]
    fn end_turn(&mut self) -> Option<Self::Garbage> {
        let budget = mem::take(&mut self.collect_budget).saturating_add(COLLECT_EACH_TURN);
        self.draft.trie.store.collect(budget);
        let storages = self.storages.tend_spares(&mut self.draft);
        self.update_gauges();
        self.take_garbage(storages)
    }

    fn tidy(&mut self) {
        self.draft.trie.store.collect(usize::MAX);
        self.draft.shrink_fully();
        self.draft.is_changed |= self.storages.start_afresh();
        self.collect_budget = usize::MAX;
    }

    fn weight(prepared: &Prepared<D, V>) -> usize {
        prepared.batch.len()
    }

    fn is_quick(&self, Prepared { batch, plan }: &Prepared<D, V>) -> bool {
        let Some(plan) = plan else { return false };
        bindings_touched(&self.draft, batch, plan) <= QUICK_CHANGES
    }

    fn is_quick_to_drop(garbage: &Self::Garbage) -> bool {
        garbage.pages() <= QUICK_PAGES && garbage.batches.is_empty()
    }
}

/// The parts of a turn.
impl<D: Destination, V: Value> Writer<D, V> {
    /// Applies every operation of an admitted batch, and gives the batch its version.
    fn apply_admitted(&mut self, Prepared { batch, plan }: &mut Prepared<D, V>) -> Receipt {
        let plan = plan.as_mut().expect("an admitted batch has a plan");
        let operations = batch.operations.len();
        // The receipt takes over the batch's patterns, so they are read from there.
        let (text, lines) = (mem::take(&mut batch.text), SmallVec::with_capacity(operations));
        let mut receipt = Receipt { version: self.draft.version, text, lines };

        // Free some blocks of released tables first, so that the batch uses those and not new memory.
        self.draft.trie.store.collect(COLLECT_EACH_CHANGE * operations);
        if operations == 1 {
            let mut path = self.draft.path(batch.span(0).pattern(&receipt.text));
            self.apply_one(batch, plan, 0, &mut path, &mut receipt);
        } else {
            self.apply_many(batch, plan, &mut receipt);
        }
        self.draft.groups.end_batch();

        self.commits += u64::from(!batch.is_empty());
        self.collect_budget =
            self.collect_budget.saturating_add(COLLECT_EACH_CHANGE * receipt.lines.len());
        if receipt.shows_a_change() {
            self.draft.version += 1;
            self.draft.is_changed = true;
            receipt.version = self.draft.version;
        }
        // Only a batch that both binds and removes can gain an interest and lose it again.
        if (1..operations).contains(&plan.binds) {
            receipt.cancel_passing_interest();
        }
        receipt
    }

    /// Applies the operations in order, a few at a time, after asking for the memory that those need.
    fn apply_many(&mut self, batch: &mut Batch<D, V>, plan: &mut Plan, receipt: &mut Receipt) {
        let operations = batch.operations.len();
        let mut paths = Vec::with_capacity(LOOKAHEAD.min(operations));
        for first in (0..operations).step_by(LOOKAHEAD) {
            let window = first..operations.min(first + LOOKAHEAD);
            let patterns = window.clone().map(|index| batch.span(index).pattern(&receipt.text));
            paths.clear();
            paths.extend(patterns.map(|pattern| self.draft.path(pattern)));
            for (index, path) in window.clone().zip(&paths) {
                self.draft.trie.prefetch(path);
                // This brings the destination's record into the processor's cache.
                self.draft.destinations.rows_at_most(plan.destination_at(index).hash);
            }
            for (index, path) in window.zip(&mut paths) {
                self.apply_one(batch, plan, index, path, receipt);
            }
        }
    }

    /// Applies the operation at `index`, whose pattern has `path`, and adds its lines to `receipt`.
    #[inline]
    fn apply_one(
        &mut self,
        batch: &mut Batch<D, V>,
        plan: &mut Plan,
        index: usize,
        path: &mut Path,
        receipt: &mut Receipt,
    ) {
        let span = batch.span(index);
        let group = span.group_name(&receipt.text);
        let operation = &mut batch.operations[index];
        let target = &mut plan.destinations[plan.destination_of[index] as usize];
        match operation.kind {
            Kind::Bind => {
                let effect = self.draft.bind(path, group, target, operation);
                receipt.add_line(span, operation.number, effect);
            }
            Kind::Unbind => {
                let effect = self.draft.unbind(path, group, target, plan.spared.as_deref());
                receipt.add_line(span, operation.number, effect);
            }
            Kind::UnbindAll => self.draft.unbind_all(target, operation.number, receipt),
            // The first half of a transfer only names the old destination for the second half.
            Kind::TransferFrom => {}
            Kind::TransferTo => {
                // The old destination counts as gone from here on. So an equal new destination is
                // stored under an id of its own, and what an id stands for never changes.
                if let Some(old) = plan.destination_at(index - 1).stored.take() {
                    self.draft.transfer(old, plan.destination_at(index), operation, receipt);
                }
            }
        }
    }

    #[inline]
    fn update_gauges(&self) {
        let (store, mut bytes) = (&self.draft.trie.store, self.draft.usage());
        let (own_storages, held_storages) = self.storages.bytes();
        bytes.live += size_of::<Self>() + own_storages;
        bytes.garbage += store.held_tables() * size_of::<Table<D, V>>() + held_storages;
        self.gauges.set(bytes, store.held_tables(), self.commits);
    }

    /// Gathers all that this turn has let go of, if there is anything.
    #[inline]
    fn take_garbage(&mut self, storages: Discarded<D, V>) -> Option<Box<Garbage<D, V>>> {
        let Draft { destinations, values, groups, .. } = &mut self.draft;
        let has_garbage = destinations.objects.has_removed()
            || values.objects.has_removed()
            || groups.names.has_removed()
            || !storages.is_empty()
            || !self.deferred_batches.is_empty();
        if !has_garbage {
            return None;
        }
        Some(Box::new(Garbage {
            destinations: destinations.objects.take_removed(),
            values: values.objects.take_removed(),
            group_names: groups.names.take_removed(),
            storages,
            batches: mem::take(&mut self.deferred_batches),
        }))
    }
}

/// Making a writer, before `swap` has it.
impl<D: Destination, V: Value> Writer<D, V> {
    pub fn new(preparer: Preparer, max_bindings: usize) -> Self {
        Self::with_tuning(preparer, max_bindings, WordHasher::random(), Tuning::default())
    }

    pub fn with_tuning(
        preparer: Preparer,
        max_bindings: usize,
        words: WordHasher,
        tuning: Tuning,
    ) -> Self {
        Self {
            draft: Draft::new(preparer, words, tuning),
            limits: Limits { bindings: max_bindings, per_destination: usize::MAX },
            storages: Storages::new(),
            gauges: Arc::default(),
            commits: 0,
            collect_budget: 0,
            deferred_batches: Vec::new(),
        }
    }

    pub fn with_max_per_destination(mut self, per_destination: usize) -> Self {
        self.limits.per_destination = per_destination;
        self
    }

    pub fn gauges(&self) -> Arc<Gauges> {
        self.gauges.clone()
    }

    /// Applies one more part of a router's first batch. Nothing has been published yet.
    pub fn load_part(&mut self, part: Batch<D, V>) -> Result<(), Error> {
        // Values carry the version that bound them, and that is the first for all parts.
        (self.draft.version, self.commits) = (0, 0);
        let applied = self.apply(&mut Prepared::deferred(part));
        drop(self.end_turn());
        applied.unwrap_or_else(|panic| panic::resume_unwind(panic)).map(drop)
    }
}

/// What the writer has let go of, to be dropped outside the lock.
pub(crate) struct Garbage<D, V> {
    destinations: Removed<D>,
    values: Removed<V>,
    group_names: Removed<Box<str>>,
    storages: Discarded<D, V>,
    batches: Vec<Prepared<D, V>>,
}

impl<D, V> Garbage<D, V> {
    /// About how many pages dropping it goes through.
    fn pages(&self) -> usize {
        self.destinations.len() + self.values.len() + self.group_names.len() + self.storages.pages
    }
}

impl<D, V> Batch<D, V> {
    /// Whether preparing it is quick enough for an async task's own thread.
    pub(crate) fn is_small(&self) -> bool {
        self.len() <= QUICK_CHANGES && self.text.len() <= QUICK_BYTES
    }
}
