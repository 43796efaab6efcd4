//! The rows behind a [`Matches`](crate::Matches): straight from a walk, or as a cache has them.
//!
//! A cache lists most bindings *flat*, as ids alone, which is all that a delivery needs. If somebody
//! asks for the pattern of one, the key is walked after all, and the cache keeps whole rows from then on.

use std::sync::{Arc, OnceLock};

use crate::cache::{Answer, Record};
use crate::table::{Matched, Table};
use crate::trie::{Row, RowAt, RowCopies};

/// The ids of a binding's destination, value and row.
pub(super) type FlatBinding = [u32; 3];

#[derive(Clone)]
pub(super) enum MatchedRows {
    Walked(Matched),
    Remembered {
        record: Arc<Record>,
        /// How many cells of the record's rows count.
        cells: usize,
        /// All the rows in order of id, once somebody has needed that of a flat binding.
        walked: OnceLock<Matched>,
    },
}

pub(super) static NO_ROWS: MatchedRows = MatchedRows::Walked(Matched::new_const());

impl MatchedRows {
    #[inline(always)]
    pub fn remembered(answer: Answer) -> Self {
        match answer {
            // Any answer but the empty one has a record.
            Answer::Short(..) => Self::Walked(Matched::new()),
            Answer::Shared(record) => {
                Self::Remembered { cells: record.cells().len(), record, walked: OnceLock::new() }
            }
        }
    }

    #[inline(always)]
    pub fn flat(&self) -> &[FlatBinding] {
        match self {
            Self::Walked(_) => &[],
            Self::Remembered { record, .. } => record.numbers().as_chunks().0,
        }
    }

    /// The rows whose bindings are not [`flat`](Self::flat). One of the two lists is empty.
    #[inline(always)]
    pub fn others(&self) -> (&[RowAt], RowCopies<'_>) {
        match self {
            Self::Walked(rows) => (rows, RowCopies::default()),
            Self::Remembered { record, cells, .. } => {
                (&[], RowCopies::new(&record.cells()[..*cells]))
            }
        }
    }

    /// The row of a flat binding. `table` is the one that gave the answer.
    pub fn row<'a, D, V>(&self, table: &'a Table<D, V>, id: u32) -> Row<'a> {
        let (view, rows) = (table.view(), self.walked(table));
        let index = rows.binary_search_by_key(&id, |&at| view.row(at).id());
        view.row(rows[index.expect("a remembered answer is that of the walk")])
    }

    /// The rows of the most specific pattern. `table` is the one that gave the answer.
    pub fn most_specific<D, V>(&self, table: &Table<D, V>) -> Self {
        if let Self::Remembered { record, .. } = self
            && self.flat().is_empty()
        {
            let cells = record.rows().cells_of_first_pattern();
            return Self::Remembered { record: record.clone(), cells, walked: OnceLock::new() };
        }
        let mut rows = Matched::from_slice(self.walked(table));
        let best = table.view().put_most_specific_first(&mut rows);
        rows.truncate(best);
        rows.into()
    }

    /// Every row, as a walk of `table` finds them.
    fn walked<D, V>(&self, table: &Table<D, V>) -> &[RowAt] {
        let Self::Remembered { record, walked, .. } = self else { return self.others().0 };
        walked.get_or_init(|| {
            let (view, mut rows) = (table.view(), Matched::new());
            table.matching_rows(record.ask_for_patterns(), &mut rows);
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
