//! Applying a batch to the trie and the objects, all or nothing.
//!
//! There is no undo log. Everything that can refuse the batch or run the caller's code is in
//! [`admit`](super::admit), which comes first. The exception is the `Clone` of small objects, whose
//! panic the store catches and can ignore. So what follows cannot fail: a panic there is a fault of
//! the library's own, and `swap` never publishes after one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{mem, thread};

use smallvec::SmallVec;

use super::batch::{Kind, Span, Text};
use super::destinations::{Destinations, StoredDestination};
use super::groups::Groups;
use super::prepare::{BatchDestination, Plan};
use super::receipt::Line;
use super::renewals::Recorders;
use super::storage::{Discarded, Storages};
use super::values::{Values, is_unit};
use super::{
    Batch, Destination, Error, Gauges, Outcome, Prepared, Preparer, Receipt, Table, Value,
};
use crate::store::Removed;
use crate::swap::{Editor, EditorTypes};
use crate::trie::{Entry, Path, Row, Trie, Tuning, WordHasher};

/// Operations whose buckets are fetched together, so that their cache misses overlap.
const LOOKAHEAD: usize = 8;
/// For each change, a commit takes up to so many steps to give memory back. A removal frees about a
/// tenth of a block, and a step moves one, so this keeps up with segments that are five sixths full.
pub(super) const SHRINK_STEPS: usize = 2;
/// A commit goes through so many dead blocks of released tables, and more for each change: more
/// than the blocks that a change replaces, so that a backlog always shrinks.
const COLLECT_EACH_TURN: usize = 256;
const COLLECT_EACH_CHANGE: usize = 16;
/// The changes, and the bytes of their patterns, that are quick enough for an async task's own
/// thread: some tens of microseconds.
const QUICK_CHANGES: usize = 32;
/// A quick batch lets go of up to six pages for each change.
const QUICK_PAGES: usize = 8 * QUICK_CHANGES;
const QUICK_BYTES: usize = 8 << 10;

pub(crate) struct Writer<D, V> {
    pub(super) trie: Trie,
    pub(super) destinations: Destinations<D>,
    pub(super) values: Values<V>,
    pub(super) groups: Groups,
    pub(super) preparer: Preparer,
    pub(super) max_bindings: usize,
    pub(super) max_per_destination: usize,
    pub(super) len: usize,
    pub(super) storages: Storages<D, V>,
    pub recorders: Recorders,
    gauges: Arc<Gauges>,
    version: u64,
    commits: u64,
    /// Whether there is anything to publish.
    changed: bool,
    /// How many dead blocks the end of this turn may go through.
    collect_budget: usize,
    /// Batches that were too large for their async owners to prepare, and so to drop.
    spent: Vec<Prepared<D, V>>,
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
            trie: Trie::new(words, !is_unit::<V>(), tuning),
            destinations: Destinations::new(),
            values: Values::new(),
            groups: Groups::default(),
            preparer,
            max_bindings,
            max_per_destination: usize::MAX,
            len: 0,
            storages: Storages::new(),
            recorders: Recorders::default(),
            gauges: Arc::default(),
            version: 0,
            commits: 0,
            // The first table is published even if it is empty.
            changed: true,
            collect_budget: 0,
            spent: Vec::new(),
        }
    }

    pub fn with_max_per_destination(self, max_per_destination: usize) -> Self {
        Self { max_per_destination, ..self }
    }

    pub fn gauges(&self) -> Arc<Gauges> {
        self.gauges.clone()
    }

    /// Applies one more part of a router's first batch. Nothing has been published yet.
    pub fn load_part(&mut self, part: Batch<D, V>) -> Result<(), Error> {
        // Values carry the version that bound them, and that is the first for all parts.
        (self.version, self.commits) = (0, 0);
        let applied = self.apply(&mut Prepared::deferred(part));
        drop(self.end_turn());
        applied.unwrap_or_else(|panic| panic::resume_unwind(panic)).map(drop)
    }

    /// The paths of a destination's rows. Runs the caller's `Eq`.
    pub fn paths_of(&self, hash: u32, destination: &D) -> Vec<(Path, u64)> {
        let Some(stored) = self.destinations.find(hash, destination) else { return Vec::new() };
        self.destinations
            .rows(stored)
            .map(|row| (self.path_of(self.trie.row(row)), stored.key()))
            .collect()
    }

    /// Runs the caller's `Eq`.
    pub fn count_of(&self, hash: u32, destination: &D) -> usize {
        self.bindings_of(self.destinations.find(hash, destination))
    }

    pub(super) fn bindings_of(&self, destination: Option<StoredDestination>) -> usize {
        destination.map_or(0, |stored| self.destinations.row_count(stored))
    }

    #[inline]
    pub(super) fn path(&self, pattern: &[u8]) -> Path {
        Path::new(pattern, self.preparer.syntax.grammar, self.trie.view().hasher())
    }

    pub(super) fn path_of(&self, row: Row<'_>) -> Path {
        Path::of_row(row, self.trie.view().hasher())
    }

    /// Appends the pattern of `path`, and its group's name.
    pub(super) fn spell(&self, path: &Path, text: &mut Text) -> Span {
        let start = text.len();
        path.spell(self.preparer.syntax.grammar, |bytes| text.extend_from_slice(bytes));
        let name = path.group().map(|group| self.groups.name(group));
        text.extend_from_slice(name.unwrap_or_default());
        Span { start, end: text.len(), group: name.map(|name| name.len() as u32) }
    }

    /// Says no if there is no group of that name.
    #[inline]
    pub(super) fn put_in_group(&self, path: &mut Path, name: Option<&[u8]>) -> bool {
        name.is_none_or(|name| self.groups.find(name).map(|id| path.set_group(Some(id))).is_some())
    }

    /// Nothing here can fail.
    fn apply_admitted(&mut self, Prepared { batch, plan }: &mut Prepared<D, V>) -> Receipt {
        let plan = plan.as_mut().expect("an admitted batch has a plan");
        let operations = batch.operations.len();
        let (text, lines) = (mem::take(&mut batch.text), SmallVec::with_capacity(operations));
        let mut receipt = Receipt { version: self.version, text, lines };
        // Free some blocks of released tables first, so that the batch uses those and not new memory.
        self.trie.store.collect(COLLECT_EACH_CHANGE * operations);
        if operations == 1 {
            let mut path = self.path(batch.span(0).read(&receipt.text).0);
            self.apply_one(batch, plan, 0, &mut path, &mut receipt);
        } else {
            self.apply_many(batch, plan, &mut receipt);
        }
        self.groups.end_batch();
        self.commits += u64::from(!batch.is_empty());
        self.collect_budget =
            self.collect_budget.saturating_add(COLLECT_EACH_CHANGE * receipt.lines.len());
        if receipt.lines.iter().any(|line| line.outcome != Outcome::Absent) {
            self.version += 1;
            (self.changed, receipt.version) = (true, self.version);
        }
        if (1..operations).contains(&plan.binds) {
            receipt.cancel_passing_interest();
        }
        receipt
    }

    /// Applies the operations in order, and asks for the buckets of each few before it changes any.
    fn apply_many(&mut self, batch: &mut Batch<D, V>, plan: &mut Plan, receipt: &mut Receipt) {
        let operations = batch.operations.len();
        let mut paths = Vec::with_capacity(LOOKAHEAD.min(operations));
        for first in (0..operations).step_by(LOOKAHEAD) {
            let window = first..operations.min(first + LOOKAHEAD);
            paths.clear();
            paths.extend(
                window.clone().map(|index| self.path(batch.span(index).read(&receipt.text).0)),
            );
            for (index, path) in window.clone().zip(&paths) {
                self.trie.prefetch(path);
                // Only to bring the destination's record into the cache.
                self.destinations.rows_at_most(plan.destination_at(index).hash);
            }
            for (index, path) in window.zip(&mut paths) {
                self.apply_one(batch, plan, index, path, receipt);
            }
        }
    }

    #[inline]
    fn apply_one(
        &mut self,
        batch: &mut Batch<D, V>,
        plan: &mut Plan,
        index: usize,
        path: &mut Path,
        receipt: &mut Receipt,
    ) {
        let (span, target) =
            (batch.span(index), &mut plan.destinations[plan.destination_of[index] as usize]);
        let (operation, group) = (&mut batch.operations[index], span.read(&receipt.text).1);
        let (outcome, interest_changed) = match operation.kind {
            Kind::UnbindAll => return self.remove_all(target, operation.number, receipt),
            Kind::TransferFrom => return,
            Kind::TransferTo => return self.transfer(batch, plan, index, receipt),
            Kind::Unbind if !self.put_in_group(path, group) => (Outcome::Absent, false),
            Kind::Unbind => match &plan.spared {
                Some(spared) if self.is_among(spared, path, target) => (Outcome::Absent, false),
                _ => self.remove(path, target),
            },
            Kind::Bind => {
                if let Some(name) = group {
                    path.set_group(Some(self.groups.find_or_add(name)));
                }
                let add = || self.destinations.add(target.hash, operation.take_destination());
                let stored = *target.stored.get_or_insert_with(add);
                let (value, version) = (operation.take_value(), self.version + 1);
                let put = |previous| self.values.put(previous, value, version);
                let edited = self.trie.insert(path, stored.key(), put);
                self.recorders.note((edited.row, stored.id));
                self.shrink(SHRINK_STEPS, false);
                if edited.previous.is_some() {
                    (Outcome::Replaced, false)
                } else {
                    self.destinations.add_row(stored, edited.row);
                    path.group().inspect(|&group| self.groups.add_member(group));
                    self.len += 1;
                    (Outcome::Added, edited.is_only_entry)
                }
            }
        };
        receipt.lines.push(Line::new(span, operation.number, outcome, interest_changed));
    }

    /// Unbinds one pattern. Also says whether that was its last binding.
    #[inline]
    fn remove(&mut self, path: &Path, target: &mut BatchDestination) -> (Outcome, bool) {
        let removed =
            target.stored.and_then(|stored| Some((stored, self.trie.remove(path, stored.key())?)));
        let Some((stored, edited)) = removed else { return (Outcome::Absent, false) };
        edited.previous.inspect(|&previous| self.forget(path, previous));
        target.stored = self.destinations.remove_row(stored, edited.row).then_some(stored);
        self.shrink(SHRINK_STEPS, false);
        (Outcome::Removed, edited.is_only_entry)
    }

    /// Lets go of what belonged to an entry that has left the row of `path`.
    #[inline]
    pub(super) fn forget(&mut self, path: &Path, entry: Entry) {
        self.values.remove(entry.value);
        path.group().inspect(|&group| self.groups.remove_member(group));
        self.len -= 1;
    }

    fn remove_all(&mut self, target: &mut BatchDestination, operation: u32, receipt: &mut Receipt) {
        while let Some(row) = target.stored.and_then(|stored| self.destinations.rows(stored).next())
        {
            let path = self.path_of(self.trie.row(row));
            let span = self.spell(&path, &mut receipt.text);
            let (outcome, interest_changed) = self.remove(&path, target);
            assert_eq!(outcome, Outcome::Removed, "the index and the trie hold the same bindings");
            receipt.lines.push(Line::new(span, operation, outcome, interest_changed));
        }
    }

    #[inline]
    pub(super) fn shrink(&mut self, steps: usize, thorough: bool) {
        self.changed |= self.trie.shrink(steps, thorough);
    }

    /// Tells [`Gauges`] what there is now.
    #[inline]
    fn measure(&self) {
        let (store, (storages, held_storages)) = (&self.trie.store, self.storages.bytes());
        let mut bytes = store.usage();
        bytes.live += size_of::<Self>() + storages + self.trie.index_bytes();
        bytes.live += self.destinations.bytes() + self.values.objects.bytes() + self.groups.bytes();
        bytes.garbage += store.held_tables() * size_of::<Table<D, V>>() + held_storages;
        self.gauges.set(bytes, store.held_tables(), self.commits, store.drained());
    }
}

impl<D, V> EditorTypes for Writer<D, V> {
    type Table = Table<D, V>;
    type Batch = Prepared<D, V>;
    type Outcome = Result<Receipt, Error>;
    type Garbage = Box<Garbage<D, V>>;
}

impl<D: Destination, V: Value> Editor for Writer<D, V> {
    const HAS_DESTRUCTORS: bool = mem::needs_drop::<(D, V)>();

    fn weight(prepared: &Prepared<D, V>) -> usize {
        prepared.batch.len()
    }

    fn is_quick(&self, prepared: &Prepared<D, V>) -> bool {
        let plan = prepared.plan.as_ref();
        plan.is_some_and(|plan| self.changes(&prepared.batch, plan) <= QUICK_CHANGES)
    }

    fn is_quick_to_drop(garbage: &Self::Garbage) -> bool {
        garbage.pages() <= QUICK_PAGES && garbage.batches.is_empty()
    }

    #[inline]
    fn apply(&mut self, prepared: &mut Prepared<D, V>) -> thread::Result<Self::Outcome> {
        let is_deferred = prepared.plan.is_none();
        let admitted = panic::catch_unwind(AssertUnwindSafe(|| self.admit(prepared)));
        let outcome = admitted.map(|admitted| admitted.map(|()| self.apply_admitted(prepared)));
        if is_deferred {
            self.spent.push(mem::take(prepared));
        }
        outcome
    }

    fn tidy(&mut self) {
        self.trie.store.collect(usize::MAX);
        self.shrink(self.trie.store.steps_to_shrink(), true);
        self.changed |= self.storages.start_afresh();
        self.collect_budget = usize::MAX;
    }

    #[inline]
    fn seal(&mut self) -> Option<Table<D, V>> {
        mem::take(&mut self.changed).then(|| Table {
            storage: self.current_storage(),
            root: self.trie.root(),
            epoch: self.trie.store.seal(),
            version: self.version,
            len: self.len,
            destination_count: self.destinations.len(),
            pattern_count: self.trie.counts.patterns,
            group_count: match self.preparer.syntax.grammar.groups_by_name() {
                true => self.groups.len(),
                false => self.trie.counts.grouped,
            },
        })
    }

    #[inline]
    fn release(&mut self, table: Table<D, V>) {
        self.trie.store.release(table.epoch);
        self.storages.take_back(table.storage);
    }

    #[inline]
    fn end_turn(&mut self) -> Option<Self::Garbage> {
        let budget = mem::take(&mut self.collect_budget).saturating_add(COLLECT_EACH_TURN);
        self.trie.store.collect(budget);
        let storages = self.tend_spares();
        self.measure();
        let has_garbage = self.destinations.objects.has_removed()
            || self.values.objects.has_removed()
            || self.groups.names.has_removed()
            || !storages.is_empty()
            || !self.spent.is_empty();
        has_garbage.then(|| {
            Box::new(Garbage {
                destinations: self.destinations.objects.take_removed(),
                values: self.values.objects.take_removed(),
                group_names: self.groups.names.take_removed(),
                storages,
                batches: mem::take(&mut self.spent),
            })
        })
    }
}
