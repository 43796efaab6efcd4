//! The rows behind a [`Matches`](crate::Matches): straight from a walk, or as a cache has them.
//!
//! A cache lists most bindings *flat*, as ids alone, which is all that a delivery needs. If somebody
//! asks for the pattern of one, the key is walked after all, once, to find the rows.

use std::sync::{Arc, OnceLock};

use crate::cache::{Answer, Record};
use crate::table::{Matched, Table};
use crate::trie::{Row, RowAt, RowCopies};

/// The ids of a binding's destination, value and row.
pub(super) type FlatBinding = [u32; 3];

#[derive(Clone)]
pub(super) enum MatchedRows {
    Walked(Matched),
    /// A cache's answer, and all its rows in order of id, once somebody has needed them.
    Remembered(Arc<Record>, OnceLock<Matched>),
}

pub(super) static NO_ROWS: MatchedRows = MatchedRows::Walked(Matched::new_const());

impl MatchedRows {
    #[inline(always)]
    pub fn remembered(answer: Answer) -> Self {
        match answer {
            // Any answer but the empty one has a record.
            Answer::Short(..) => Self::Walked(Matched::new()),
            Answer::Shared(record) => Self::Remembered(record, OnceLock::new()),
        }
    }

    #[inline(always)]
    pub fn flat(&self) -> &[FlatBinding] {
        match self {
            Self::Walked(_) => &[],
            Self::Remembered(record, _) => record.numbers().as_chunks().0,
        }
    }

    /// The rows whose bindings are not [`flat`](Self::flat). One of the two lists is empty.
    #[inline(always)]
    pub fn others(&self) -> (&[RowAt], RowCopies<'_>) {
        match self {
            Self::Walked(rows) => (rows, RowCopies::default()),
            Self::Remembered(record, _) => (&[], record.rows()),
        }
    }

    /// The row of a flat binding. `table` is the one that gave the answer.
    pub fn row<'a, D, V>(&self, table: &'a Table<D, V>, id: u32) -> Row<'a> {
        let (view, rows) = (table.view(), self.all(table));
        let index = rows.binary_search_by_key(&id, |&at| view.row(at).id());
        view.row(rows[index.expect("a remembered answer is that of the walk")])
    }

    /// Every row, flat or not. `table` is the one that gave the answer.
    pub fn all<D, V>(&self, table: &Table<D, V>) -> &[RowAt] {
        let Self::Remembered(record, rows) = self else { return self.others().0 };
        rows.get_or_init(|| {
            let (view, mut rows) = (table.view(), Matched::new());
            table.matching_rows(record.key(), &mut rows);
            rows.sort_unstable_by_key(|&at| view.row(at).id());
            rows
        })
    }
}

impl From<Matched> for MatchedRows {
    #[inline(always)]
    fn from(walked: Matched) -> Self {
        Self::Walked(walked)
    }
}
