//! Bindings as callers see them: borrowed from a table, owned, and in an iterator.

use std::iter::FusedIterator;
use std::{fmt, io, slice};

use super::matched::{FlatBinding, MatchedRows, NO_ROWS};
use super::query::Rows;
use crate::syntax::Pattern;
use crate::table::{Batch, Table};
use crate::trie::{Entries, Entry, Row};

/// So few flat bindings are not worth a prefetch.
const FIRST_RUN: usize = 4;
/// The flat bindings whose destinations are prefetched together. They fit in the nearest cache.
const RUN: usize = 64;

/// A pattern, a destination and a value, in a snapshot or in [`Matches`](crate::Matches).
pub struct Binding<'a, D, V = ()> {
    pub(super) table: &'a Table<D, V>,
    row: RowOf<'a>,
    /// The entry of a flat binding has only the ids of its destination and its value.
    entry: Entry,
}

#[derive(Clone, Copy)]
enum RowOf<'a> {
    Known(Row<'a>),
    /// The id of a plain row, and the rows of the match that it is among.
    Flat(u32, &'a MatchedRows),
}

impl<'a, D, V> Binding<'a, D, V> {
    #[inline(always)]
    pub(super) fn new(table: &'a Table<D, V>, row: Row<'a>, entry: Entry) -> Self {
        Self { table, row: RowOf::Known(row), entry }
    }

    #[inline(always)]
    fn flat(
        table: &'a Table<D, V>,
        rows: &'a MatchedRows,
        [destination, value, row]: FlatBinding,
    ) -> Self {
        let entry = Entry { label: destination.into(), value: value.into() };
        Self { table, row: RowOf::Flat(row, rows), entry }
    }

    #[inline]
    pub(super) fn row(&self) -> Row<'a> {
        match self.row {
            RowOf::Known(row) => row,
            RowOf::Flat(id, rows) => rows.row(self.table, id),
        }
    }

    /// The whole entry, as its row has it.
    pub(super) fn entry(&self) -> Entry {
        let RowOf::Flat(..) = self.row else { return self.entry };
        let mut entries = self.table.view().entries(self.row(), 0);
        let entry = entries.find(|entry| entry.destination() == self.entry.destination());
        entry.expect("a flat binding is in its row")
    }

    /// Who is bound.
    #[inline]
    #[must_use]
    pub fn destination(&self) -> &'a D {
        self.table.destination(self.entry)
    }

    /// The value that it was last bound with.
    #[inline]
    #[must_use]
    pub fn value(&self) -> &'a V {
        self.table.value(self.entry)
    }

    /// The name of the group that it [joined](crate::Router::join), unless it is a plain binding.
    #[must_use]
    pub fn group(&self) -> Option<&'a str> {
        let RowOf::Known(row) = self.row else { return None };
        self.table.group_name(row)
    }

    /// A copy of the pattern. This allocates, which [`write_pattern`](Self::write_pattern) avoids.
    #[must_use]
    pub fn pattern(&self) -> Pattern {
        self.table.pattern(self.row())
    }

    /// Writes the pattern's bytes to `out`. They come a few at a time, so give it a buffer and not a
    /// bare file.
    ///
    /// It makes no copy. The first call for a remembered key walks the trie, which allocates if more
    /// than eight patterns match.
    ///
    /// ```
    /// let router: topicswap::Router<u32> = topicswap::Router::new();
    /// router.bind("order.*.eu", 7)?;
    ///
    /// let mut report = Vec::new();
    /// for binding in &router.snapshot() {
    ///     binding.write_pattern(&mut report)?;
    /// }
    /// assert_eq!(report, b"order.*.eu");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The first that `out` gives.
    pub fn write_pattern(&self, mut out: impl io::Write) -> io::Result<()> {
        let mut written = Ok(());
        self.row().spell(self.table.syntax().grammar, |bytes| {
            if written.is_ok() {
                written = out.write_all(bytes);
            }
        });
        written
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

/// A [`Binding`] that borrows nothing: to keep, to save, or to load into another router.
///
/// A [`Batch`] extends from these, so [`Router::load`](crate::Router::load) takes them, and a
/// member of a group joins it again.
///
/// ```
/// use topicswap::{OwnedBinding, Router};
///
/// let router: Router<u32> = Router::new();
/// router.join("jobs.*", "workers", 1, ())?;
/// router.join("jobs.*", "workers", 2, ())?;
///
/// let saved: Vec<_> = router.snapshot().bindings().map(OwnedBinding::from).collect();
/// let copy: Router<u32> = Router::load(router.config().clone(), saved)?;
/// assert_eq!(copy.route("jobs.print")?.len(), 1); // still one of the two
/// # Ok::<(), topicswap::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnedBinding<D, V = ()> {
    /// What it is bound to. [`Config::parse_pattern`](crate::Config::parse_pattern) makes one.
    pub pattern: Pattern,
    /// The name of the group that it is in, unless it is a plain binding.
    pub group: Option<String>,
    /// Who is bound.
    pub destination: D,
    /// The value that it was last bound with.
    pub value: V,
}

impl<D: Clone, V: Clone> From<Binding<'_, D, V>> for OwnedBinding<D, V> {
    fn from(binding: Binding<'_, D, V>) -> Self {
        Self {
            pattern: binding.pattern(),
            group: binding.group().map(str::to_owned),
            destination: binding.destination().clone(),
            value: binding.value().clone(),
        }
    }
}

impl<D, V> Extend<OwnedBinding<D, V>> for Batch<D, V> {
    fn extend<I: IntoIterator<Item = OwnedBinding<D, V>>>(&mut self, bindings: I) {
        for OwnedBinding { pattern, group, destination, value } in bindings {
            match group {
                Some(group) => self.join(pattern, group, destination, value),
                None => self.bind_with(pattern, destination, value),
            }
        }
    }
}

/// The iterator over [`Matches`](crate::Matches), or over some of a snapshot's bindings.
#[must_use]
pub struct Bindings<'a, D, V = ()> {
    table: &'a Table<D, V>,
    /// The flat bindings come first, a run at a time. Their rows are among the `matched`.
    flat: slice::Iter<'a, FlatBinding>,
    later_runs: &'a [FlatBinding],
    matched: &'a MatchedRows,
    pub(super) current: Option<(Row<'a>, Entries<'a>)>,
    rows: Rows<'a>,
}

impl<'a, D, V> Bindings<'a, D, V> {
    #[inline]
    pub(super) fn new(table: &'a Table<D, V>, rows: Rows<'a>) -> Self {
        Self { table, flat: [].iter(), later_runs: &[], matched: &NO_ROWS, current: None, rows }
    }

    /// The plain bindings among `rows`.
    #[inline(always)]
    pub(super) fn matched(table: &'a Table<D, V>, rows: &'a MatchedRows) -> Self {
        let (flat, (walked, copies)) = (rows.flat(), rows.others());
        let (run, later_runs) = flat.split_at(flat.len().min(FIRST_RUN));
        let others = Rows::Plain(walked.iter(), copies);
        Self { table, flat: run.iter(), later_runs, matched: rows, current: None, rows: others }
    }
}

impl<'a, D, V> Iterator for Bindings<'a, D, V> {
    type Item = Binding<'a, D, V>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(&flat) = self.flat.next() {
            return Some(Binding::flat(self.table, self.matched, flat));
        }
        loop {
            if let Some((row, entries)) = &mut self.current
                && let Some(entry) = entries.next()
            {
                return Some(Binding::new(self.table, *row, entry));
            }
            let (run, later) = self.later_runs.split_at(self.later_runs.len().min(RUN));
            if let [first, rest @ ..] = run {
                let destinations = run.iter().map(|&[destination, ..]| destination);
                self.table.destinations().prefetch_boxed(destinations);
                (self.flat, self.later_runs) = (rest.iter(), later);
                return Some(Binding::flat(self.table, self.matched, *first));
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
        let (flat, current, rows) = (self.flat.clone(), self.current.clone(), self.rows.clone());
        Self { flat, current, rows, ..*self }
    }
}

impl<D: fmt::Debug, V: fmt::Debug> fmt::Debug for Bindings<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
