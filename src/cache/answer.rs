//! What a cache remembers of a walk.
//!
//! An answer names destinations, values and groups by their ids, and long lists by their addresses.
//! All of those are used again, but only after a change to a row that has them, and any change to a
//! row that matches a key stamps one of that key's anchors. Rows themselves move whenever a
//! neighbour changes, so an answer has copies of the rows that it needs.

use std::sync::Arc;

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
    /// groups and of very long lists. Patterns of plain bindings are left until somebody asks.
    Matches,
    /// One number if anything matches.
    HasMatch,
}

impl Call {
    /// Walks `table` for the valid `key`. Fills the empty `numbers`, and gives the rows.
    pub(super) fn walk<D, V>(
        self,
        table: &Table<D, V>,
        key: &[u8],
        numbers: &mut Found,
    ) -> Box<[Cell]> {
        let mut rows = Matched::new();
        match self {
            Self::Route => table.route_plain(key, numbers, &mut rows),
            Self::Matches => table.match_flat(key, numbers, &mut rows),
            Self::HasMatch => numbers.extend(table.has_match(key).then_some(0)),
        }
        table.view().copy_rows(&rows)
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

/// Whatever does not fit in an entry. It never changes, so results share it.
pub(crate) struct Record {
    pub(super) numbers: SmallVec<[u32; 6]>,
    pub(super) rows: Box<[Cell]>,
    pub(super) key: Box<[u8]>,
    /// Those that the entry has no room for.
    pub(super) anchors: Box<[Anchor]>,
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

    /// The key that it answers. Only a record for [`Call::Matches`] is sure to have it.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// What it has allocated, with its two reference counts.
    pub(super) fn bytes(&self) -> usize {
        let numbers = if self.numbers.spilled() { self.numbers.capacity() } else { 0 };
        let parts = size_of_val(&*self.rows) + self.key.len() + size_of_val(&*self.anchors);
        2 * size_of::<usize>() + size_of::<Self>() + numbers * size_of::<u32>() + parts
    }
}
