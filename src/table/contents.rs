//! Reading a table row by row. A *row* is one pattern, in one group or none, with its destinations.

use crate::store::ObjectsRef;
use crate::syntax::Grammar;
use crate::trie::{Collector, Found, Path, Relation, Row, Search, View, Walk};

/// The bindings of a published table, or of the writer's draft. Patterns and keys that are
/// given to it are valid.
pub(crate) struct Contents<'a, D> {
    pub(super) view: View<'a>,
    pub(super) grammar: &'a Grammar,
    pub(super) destinations: ObjectsRef<'a, D>,
    pub(super) group_names: ObjectsRef<'a, Box<str>>,
}

impl<'a, D> Contents<'a, D> {
    /// The row of exactly `pattern`, outside any group.
    pub fn row(self, pattern: &[u8]) -> Option<Row<'a>> {
        self.view.find(&self.path(pattern))
    }

    /// The rows of exactly `pattern`, in groups too.
    pub fn rows_at(self, pattern: &[u8]) -> impl Iterator<Item = Row<'a>> + use<'a, D> {
        let path = self.path(pattern);
        Search::new(self.view, &path, Relation::Same).filter(move |row| row.has_pattern_of(&path))
    }

    /// The rows that `pattern` covers, which is some literal words and then a `#`.
    pub fn rows_under(self, pattern: &[u8]) -> impl Iterator<Item = Row<'a>> + use<'a, D> {
        let path = self.path(pattern);
        let candidates = Search::new(self.view, &path, Relation::Covered);
        candidates.filter(move |&row| path.compare(row).is_some_and(|certain| certain.covers))
    }

    #[inline]
    pub fn destinations(self, row: Row<'a>) -> impl Iterator<Item = &'a D> {
        self.view.entries(row, 0).map(move |entry| self.get(entry.destination()))
    }

    /// The destination that has this id in this version.
    #[inline]
    pub fn get(self, id: u32) -> &'a D {
        self.destinations.get(id)
    }

    #[inline]
    pub fn group_name(self, row: Row<'_>) -> Option<&'a str> {
        row.group().map(|id| &**self.group_names.get(id))
    }

    pub fn pattern(self, row: Row<'_>) -> Vec<u8> {
        row.text(*self.grammar).to_vec()
    }

    fn path(self, pattern: &[u8]) -> Path {
        Path::new(pattern, *self.grammar, self.view.hasher())
    }
}

impl<D> Clone for Contents<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Contents<'_, D> {}

/// Makes one result from the rows that any number of keys match. It borrows nothing, so it can be
/// kept from one result to the next.
#[derive(Default)]
pub(crate) struct Gatherer {
    walk: Walk,
    collector: Collector,
}

impl Gatherer {
    /// Shows `is_wanted` each row that matches `key`, and takes all destinations of those that are.
    #[inline(always)]
    pub fn gather<'a, D>(
        &mut self,
        contents: &Contents<'a, D>,
        key: &[u8],
        mut is_wanted: impl FnMut(Row<'a>) -> bool,
    ) {
        self.walk.start(&contents.view, contents.grammar, key);
        self.walk.for_each(&contents.view, |row, _| {
            if is_wanted(row) {
                self.collector.add_members(&contents.view, row);
            }
        });
    }

    /// Takes all destinations of `row`.
    pub fn take_row<D>(&mut self, contents: &Contents<'_, D>, row: Row<'_>) {
        self.collector.add_members(&contents.view, row);
    }

    /// Takes the destinations that have these distinct `ids`.
    pub fn take_ids(&mut self, ids: &[u32]) {
        self.collector.add_ids(ids);
    }

    /// Whether nothing has been taken.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.collector.is_empty()
    }

    /// Fills the empty `found` with what has been taken, each destination once.
    #[inline(always)]
    pub fn finish<D>(&mut self, contents: &Contents<'_, D>, found: &mut Found) {
        self.collector.finish(&contents.view, false, found);
    }
}
