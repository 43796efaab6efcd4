//! The next table, in the form that can be changed, and the four operations that change it.
//!
//! A binding is recorded in up to four places, which each operation keeps in step:
//!
//! | Place | Records |
//! |---|---|
//! | The trie | An *entry* in the *row* of the binding's pattern and group |
//! | The destinations | The destination under an id, and the ids of its rows |
//! | The values | The value under an id, which the entry holds |
//! | The groups | The group's name under an id, and its number of members |
//!
//! No operation can fail, because its batch has been [admitted](super::admit).

use super::batch::{Operation, Span, Text};
use super::destinations::{Destinations, StoredDestination};
use super::groups::Groups;
use super::prepare::BatchDestination;
use super::receipt::Effect;
use super::renewals::{Recorders, Renewals};
use super::values::{Values, is_unit};
use super::{Contents, Destination, Outcome, Preparer, Receipt, Value};
use crate::store::Usage;
use crate::trie::{Entry, Path, Trie, Tuning, WordHasher};

/// The most steps that one change takes to give memory back. A removal frees about a tenth of a
/// block, and a step moves one, so this keeps up with segments that are five sixths full.
const SHRINK_STEPS: usize = 2;

/// The bindings as the writer has them, with the indexes that only the writer needs.
pub(crate) struct Draft<D, V> {
    pub trie: Trie,
    pub(super) destinations: Destinations<D>,
    pub(super) values: Values<V>,
    pub(super) groups: Groups,
    pub(super) preparer: Preparer,
    pub recorders: Recorders,
    /// The number of bindings.
    pub(super) len: usize,
    /// The version that the last whole batch left.
    pub(super) version: u64,
    /// Whether there is anything to publish.
    pub(super) is_changed: bool,
}

impl<D: Destination, V: Value> Draft<D, V> {
    pub(super) fn new(preparer: Preparer, words: WordHasher, tuning: Tuning) -> Self {
        Self {
            trie: Trie::new(words, !is_unit::<V>(), tuning),
            destinations: Destinations::new(),
            values: Values::new(),
            groups: Groups::default(),
            preparer,
            recorders: Recorders::default(),
            len: 0,
            version: 0,
            // The first table is published even if it is empty.
            is_changed: true,
        }
    }

    /// Binds `path`, in `group` if there is one, to `target`. Takes the value out of `operation`.
    #[inline]
    pub(super) fn bind(
        &mut self,
        path: &mut Path,
        group: Option<&[u8]>,
        target: &mut BatchDestination,
        operation: &mut Operation<D, V>,
    ) -> Effect {
        if let Some(name) = group {
            path.set_group(Some(self.groups.find_or_add(name)));
        }
        let stored = self.store_destination(target, operation);
        let (value, version) = (operation.take_value(), self.version + 1);
        // The trie calls back once it has found the entry's old value, which saves a second descent.
        let put_value = |old_value| self.values.put(old_value, value, version);
        let edited = self.trie.insert(path, stored.label(), put_value);
        self.recorders.note((edited.row, stored.id));
        self.shrink_a_little();
        if edited.previous.is_some() {
            return Effect::without_interest(Outcome::Replaced);
        }
        self.destinations.add_row(stored, edited.row);
        if let Some(group) = path.group() {
            self.groups.add_member(group);
        }
        self.len += 1;
        Effect { outcome: Outcome::Added, interest_changed: edited.is_only_entry }
    }

    /// Removes the binding of `path`, in `group` if there is one, to `target`, unless it is `spared`.
    #[inline]
    pub(super) fn unbind(
        &mut self,
        path: &mut Path,
        group: Option<&[u8]>,
        target: &mut BatchDestination,
        spared: Option<&Renewals>,
    ) -> Effect {
        let Some(path) = self.in_existing_group(path, group) else { return Effect::ABSENT };
        if spared.is_some_and(|spared| self.is_among(spared, path, target)) {
            return Effect::ABSENT;
        }
        self.remove(path, target)
    }

    /// Removes every binding of `target`, and adds a line to `receipt` for each.
    pub(super) fn unbind_all(
        &mut self,
        target: &mut BatchDestination,
        operation: u32,
        receipt: &mut Receipt,
    ) {
        // Removing the last binding clears `target.stored`.
        while let Some(stored) = target.stored {
            let path = self.path_of(self.destinations.first_row(stored));
            let span = self.spell(&path, &mut receipt.text);
            let effect = self.remove(&path, target);
            assert_eq!(effect.outcome, Outcome::Removed, "the index and the trie agree");
            receipt.add_line(span, operation, effect);
        }
    }

    /// Gives `target` every binding of `old`, and adds a line to `receipt` for each.
    ///
    /// One edit of each row swaps the old entry for the new. So no row ends, no group empties, and
    /// the value moves as the number that the entry holds, without a clone.
    #[inline(never)]
    pub(super) fn transfer(
        &mut self,
        old: StoredDestination,
        target: &mut BatchDestination,
        operation: &mut Operation<D, V>,
        receipt: &mut Receipt,
    ) {
        let new = self.store_destination(target, operation);
        for _ in 0..self.destinations.row_count(old) {
            let row = self.destinations.first_row(old);
            let path = self.path_of(row);
            let replaced = self.trie.relabel(&path, old.label(), new.label());
            self.recorders.note((row, new.id));
            self.destinations.remove_row(old, row);
            let outcome = if let Some(replaced) = replaced {
                self.forget(&path, replaced);
                Outcome::Replaced
            } else {
                self.destinations.add_row(new, row);
                Outcome::Moved
            };
            let span = self.spell(&path, &mut receipt.text);
            receipt.add_line(span, operation.number, Effect::without_interest(outcome));
            self.shrink_a_little();
        }
    }

    /// Stores the destination that `operation` names, unless `target` is stored already.
    #[inline]
    fn store_destination(
        &mut self,
        target: &mut BatchDestination,
        operation: &mut Operation<D, V>,
    ) -> StoredDestination {
        if let Some(stored) = target.stored {
            return stored;
        }
        let stored = self.destinations.add(target.hash, operation.take_destination());
        target.stored = Some(stored);
        stored
    }

    /// Removes the entry of `target` from the row of `path`, if there is one.
    #[inline]
    fn remove(&mut self, path: &Path, target: &mut BatchDestination) -> Effect {
        let Some(stored) = target.stored else { return Effect::ABSENT };
        let Some(edited) = self.trie.remove(path, stored.label()) else { return Effect::ABSENT };
        if let Some(entry) = edited.previous {
            self.forget(path, entry);
        }
        target.stored = self.destinations.remove_row(stored, edited.row);
        self.shrink_a_little();
        Effect { outcome: Outcome::Removed, interest_changed: edited.is_only_entry }
    }

    /// Lets go of the value and the membership of an entry that has left the row of `path`.
    #[inline]
    fn forget(&mut self, path: &Path, entry: Entry) {
        self.values.remove(entry.value);
        if let Some(group) = path.group() {
            self.groups.remove_member(group);
        }
        self.len -= 1;
    }

    #[inline]
    fn shrink_a_little(&mut self) {
        self.is_changed |= self.trie.shrink(SHRINK_STEPS, false);
    }

    /// Gives back all the memory that the trie can do without.
    pub(super) fn shrink_fully(&mut self) {
        self.is_changed |= self.trie.shrink(self.trie.store.steps_to_shrink(), true);
    }
}

/// Questions that change nothing.
impl<D: Destination, V: Value> Draft<D, V> {
    pub fn contents(&self) -> Contents<'_, D> {
        Contents {
            view: self.trie.view(),
            grammar: &self.preparer.syntax.grammar,
            destinations: self.destinations.objects.as_ref(),
            group_names: self.groups.names.as_ref(),
        }
    }

    /// Whether there is such a binding. Runs the caller's `Hash` and `Eq`.
    pub fn contains(&self, pattern: &[u8], group: Option<&str>, destination: &D) -> bool {
        let stored = self.destinations.find(self.preparer.hash(destination), destination);
        stored.is_some_and(|stored| self.is_bound(pattern, group.map(str::as_bytes), stored))
    }

    /// The path and the entry's label for each binding of `destination`. Runs the caller's `Eq`.
    pub fn paths_of(&self, hash: u32, destination: &D) -> Vec<(Path, u64)> {
        let Some(stored) = self.destinations.find(hash, destination) else { return Vec::new() };
        self.destinations.rows(stored).map(|row| (self.path_of(row), stored.label())).collect()
    }

    /// The number of bindings of `destination`. Runs the caller's `Eq`.
    pub fn count_of(&self, hash: u32, destination: &D) -> usize {
        self.count_of_stored(self.destinations.find(hash, destination))
    }

    pub(super) fn count_of_stored(&self, destination: Option<StoredDestination>) -> usize {
        destination.map_or(0, |stored| self.destinations.row_count(stored))
    }

    pub(super) fn is_bound(
        &self,
        pattern: &[u8],
        group: Option<&[u8]>,
        stored: StoredDestination,
    ) -> bool {
        let (view, mut path) = (self.trie.view(), self.path(pattern));
        let row = self.in_existing_group(&mut path, group).and_then(|path| view.find(path));
        row.is_some_and(|row| view.entry(row, stored.label()).is_some())
    }

    /// Whether the binding of `path` to `target` is one of `renewals`.
    #[cold]
    fn is_among(&self, renewals: &Renewals, path: &Path, target: &BatchDestination) -> bool {
        let binding = self.trie.view().find(path).zip(target.stored);
        binding.is_some_and(|(row, stored)| renewals.contains((row.id(), stored.id)))
    }

    /// The number of groups: names in NATS, and otherwise pairs of a name and a pattern.
    #[inline]
    pub(super) fn group_count(&self) -> usize {
        match self.preparer.syntax.grammar.groups_by_name() {
            true => self.groups.len(),
            false => self.trie.counts.grouped,
        }
    }

    /// The bytes of the trie, the objects and the indexes.
    #[inline]
    pub(super) fn usage(&self) -> Usage {
        let mut bytes = self.trie.store.usage();
        bytes.live += self.trie.index_bytes() + self.destinations.bytes();
        bytes.live += self.values.objects.bytes() + self.groups.bytes();
        bytes
    }

    /// The path of a valid `pattern`, outside any group.
    #[inline]
    pub(super) fn path(&self, pattern: &[u8]) -> Path {
        Path::new(pattern, self.preparer.syntax.grammar, self.trie.view().hasher())
    }

    /// The path of the row that has this id.
    fn path_of(&self, row: u32) -> Path {
        Path::of_row(self.trie.row(row), self.trie.view().hasher())
    }

    /// Moves `path` into `group`, if one is named. Gives `None` if the table has no such group.
    #[inline]
    fn in_existing_group<'p>(&self, path: &'p mut Path, group: Option<&[u8]>) -> Option<&'p Path> {
        if let Some(name) = group {
            path.set_group(Some(self.groups.find(name)?));
        }
        Some(path)
    }

    /// Appends the pattern of `path` to `text`, and then its group's name.
    fn spell(&self, path: &Path, text: &mut Text) -> Span {
        let start = text.len();
        path.spell(self.preparer.syntax.grammar, |bytes| text.extend_from_slice(bytes));
        let name = path.group().map(|group| self.groups.name(group));
        text.extend_from_slice(name.unwrap_or_default());
        Span { start, end: text.len(), group: name.map(|name| name.len() as u32) }
    }
}
