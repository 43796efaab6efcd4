use std::fmt;
use std::iter::FusedIterator;

use super::query::Rows;
use crate::syntax::Pattern;
use crate::table::Table;
use crate::trie::{Entries, Entry, Row};

/// A pattern, a destination and a value, in a snapshot or in [`Matches`](crate::Matches).
pub struct Binding<'a, D, V = ()> {
    pub(super) table: &'a Table<D, V>,
    pub(super) row: Row<'a>,
    pub(super) entry: Entry,
}

impl<'a, D, V> Binding<'a, D, V> {
    /// Who is bound.
    #[must_use]
    pub fn destination(&self) -> &'a D {
        self.table.destination(self.entry)
    }

    /// The value that it was last bound with.
    #[must_use]
    pub fn value(&self) -> &'a V {
        self.table.value(self.entry)
    }

    /// The name of the group that it [joined](crate::Router::join), unless it is a plain binding.
    #[must_use]
    pub fn group(&self) -> Option<&'a str> {
        self.table.group_name(self.row)
    }

    /// A copy of the pattern. This allocates; the others do not.
    #[must_use]
    pub fn pattern(&self) -> Pattern {
        self.table.pattern(self.row)
    }
}

impl<D, V> Clone for Binding<'_, D, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D, V> Copy for Binding<'_, D, V> {}

impl<D: fmt::Debug, V: fmt::Debug> fmt::Debug for Binding<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Binding");
        fields.field("pattern", &self.pattern());
        if let Some(group) = self.group() {
            fields.field("group", &group);
        }
        fields.field("destination", self.destination()).field("value", self.value()).finish()
    }
}

/// The iterator over [`Matches`](crate::Matches), or over some of a snapshot's bindings.
#[must_use]
pub struct Bindings<'a, D, V = ()> {
    table: &'a Table<D, V>,
    current: Option<(Row<'a>, Entries<'a>)>,
    rows: Rows<'a>,
}

impl<'a, D, V> Bindings<'a, D, V> {
    #[inline]
    pub(super) fn new(table: &'a Table<D, V>, rows: Rows<'a>) -> Self {
        Self { table, current: None, rows }
    }
}

impl<'a, D, V> Iterator for Bindings<'a, D, V> {
    type Item = Binding<'a, D, V>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some((row, entries)) = &mut self.current
                && let Some(entry) = entries.next()
            {
                return Some(Binding { table: self.table, row: *row, entry });
            }
            let view = self.table.view();
            let row = self.rows.next(&view)?;
            self.current = Some((row, view.entries(row, 0)));
        }
    }
}

impl<D, V> FusedIterator for Bindings<'_, D, V> {}

impl<D, V> Clone for Bindings<'_, D, V> {
    fn clone(&self) -> Self {
        Self { table: self.table, current: self.current.clone(), rows: self.rows.clone() }
    }
}

impl<D: fmt::Debug, V: fmt::Debug> fmt::Debug for Bindings<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
