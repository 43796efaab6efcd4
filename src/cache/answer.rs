//! What a cache remembers of a walk.
//!
//! An answer names destinations, values and groups by their ids, and long lists by their addresses.
//! All of those are used again, but only after a change to a row that has them, and any change to a
//! row that matches a key stamps one of that key's anchors. Rows themselves move whenever a
//! neighbour changes, so an answer has copies of the rows that it needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smallvec::SmallVec;

use crate::store::Cell;
use crate::table::{Found, Matched, Table};
use crate::trie::{Anchor, RowCopies};

/// The calls that a cache answers. Each has a list of *numbers*, and may have copies of rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    /// The ids of the plain destinations, each once, and the rows of groups. A group's member is
    /// chosen anew for each message.
    Route,
    /// The ids of the destination, the value and the row of each plain binding, and the rows of
    /// groups and of very long lists. Most callers need no pattern of a plain binding.
    Matches,
    /// All the rows. It takes the place of `Matches` for a key whose caller has asked for a pattern.
    Patterns,
    /// One number if anything matches.
    HasMatch,
}

impl Call {
    /// Walks `table` for the valid `key`. Fills the empty `numbers`, and gives the rows. For a route,
    /// those of one group are next to each other. Otherwise those of the most specific pattern are first.
    pub(super) fn walk<D, V>(
        self,
        table: &Table<D, V>,
        key: &[u8],
        numbers: &mut Found,
    ) -> Box<[Cell]> {
        let (view, mut rows) = (table.view(), Matched::new());
        match self {
            Self::Route => table.route_plain(key, numbers, &mut rows),
            Self::Matches => table.match_flat(key, numbers, &mut rows),
            Self::Patterns => table.matching_rows(key, &mut rows),
            Self::HasMatch => numbers.extend(table.has_match(key).then_some(0)),
        }
        match self {
            Self::Route => rows.sort_unstable_by_key(|&at| view.row(at).group()),
            _ => _ = view.put_most_specific_first(&mut rows),
        }
        view.copy_rows(&rows)
    }
}

/// The numbers that an entry holds by itself.
pub(super) const SHORT: usize = 4;

/// An answer that borrows nothing from its cache.
pub(crate) enum Answer {
    /// The first so many of these numbers, and no rows.
    Short([u32; SHORT], usize),
    Shared(Arc<Record>),
}

impl Answer {
    #[inline(always)]
    pub fn numbers(&self) -> &[u32] {
        match self {
            Self::Short(numbers, len) => &numbers[..*len],
            Self::Shared(record) => record.numbers(),
        }
    }

    #[inline(always)]
    pub fn rows(&self) -> RowCopies<'_> {
        match self {
            Self::Short(..) => RowCopies::default(),
            Self::Shared(record) => record.rows(),
        }
    }
}

/// Whatever does not fit in an entry. Its answer never changes, so results share it.
pub(crate) struct Record {
    pub(super) numbers: SmallVec<[u32; 6]>,
    pub(super) rows: Box<[Cell]>,
    pub(super) key: Box<[u8]>,
    /// Those that the entry has no room for.
    pub(super) anchors: Box<[Anchor]>,
    /// How a result tells its cache that the key needs [`Call::Patterns`]. No answer depends on it.
    pub(super) are_patterns_wanted: AtomicBool,
}

impl Record {
    #[inline(always)]
    pub fn numbers(&self) -> &[u32] {
        &self.numbers
    }

    #[inline(always)]
    pub fn rows(&self) -> RowCopies<'_> {
        RowCopies::new(&self.rows)
    }

    /// What its rows are made of.
    #[inline(always)]
    pub fn cells(&self) -> &[Cell] {
        &self.rows
    }

    /// Has the next answer to this key include the patterns, which a record for [`Call::Matches`]
    /// lacks. Gives the key, so that the caller can walk for them this once.
    pub fn ask_for_patterns(&self) -> &[u8] {
        self.are_patterns_wanted.store(true, Relaxed);
        &self.key
    }

    #[inline(always)]
    pub(super) fn are_patterns_wanted(&self) -> bool {
        self.are_patterns_wanted.load(Relaxed)
    }

    /// What it has allocated, with its two reference counts.
    pub(super) fn bytes(&self) -> usize {
        let numbers = if self.numbers.spilled() { self.numbers.capacity() } else { 0 };
        let parts = size_of_val(&*self.rows) + self.key.len() + size_of_val(&*self.anchors);
        2 * size_of::<usize>() + size_of::<Self>() + numbers * size_of::<u32>() + parts
    }
}
