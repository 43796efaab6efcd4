//! For an editor that wraps the [`Writer`], and reads the table to decide what to change.

use super::{Destination, Table, Value, Writer};
use crate::store::{DeadLists, Objects};
use crate::trie::{Entry, Row, View};

/// The bindings of a published table, or those that the writer has now.
pub(crate) struct Contents<'a, D> {
    pub view: View<'a>,
    destinations: &'a Objects<D>,
    group_names: &'a Objects<Box<str>>,
}

impl<'a, D> Contents<'a, D> {
    #[inline]
    pub fn destinations(self, row: Row<'a>) -> impl Iterator<Item = &'a D> {
        let destination = move |entry: Entry| self.destinations.get(entry.destination());
        self.view.entries(row, 0).map(destination)
    }

    pub fn group_name(self, row: Row<'_>) -> Option<&'a str> {
        row.group().map(|id| &**self.group_names.get(id))
    }
}

impl<D> Clone for Contents<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Contents<'_, D> {}

impl<D, V> Table<D, V> {
    /// Tables with the same stamp have the same contents.
    #[inline(always)]
    pub fn stamp(&self) -> (u64, u64) {
        (self.storage.preparer.router, self.version)
    }

    #[inline(always)]
    pub fn contents(&self) -> Contents<'_, D> {
        let (destinations, group_names) = (self.destinations(), &self.storage.group_names);
        Contents { view: self.view(), destinations, group_names }
    }
}

impl<D: Destination, V: Value> Writer<D, V> {
    pub fn contents(&self) -> Contents<'_, D> {
        Contents {
            view: self.trie.view(),
            destinations: self.destinations.objects.objects(),
            group_names: self.groups.names.objects(),
        }
    }

    /// Runs the caller's `Hash` and `Eq`.
    pub fn contains(&self, pattern: &[u8], group: Option<&str>, destination: &D) -> bool {
        let known = self.destinations.find(self.preparer.hash(destination), destination);
        known.is_some_and(|known| self.has(pattern, group.map(str::as_bytes), known))
    }

    /// For objects in a table's attachment, which share its epochs.
    pub fn dead_lists(&mut self) -> &mut DeadLists {
        &mut self.trie.store.dead
    }
}
