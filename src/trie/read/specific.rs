//! Which of two patterns that match one key is the more specific.

use std::cmp::Ordering;

use crate::store::Cell;
use crate::trie::format::{MANY, ONE, Row, RowAt, View, ends_word};

/// What a pattern has in one place, from the most specific to the least. The end lies where it does
/// so that `#.a` beats `#`, and `a` beats `a.#`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Word,
    One,
    End,
    Many,
}

impl View<'_> {
    /// Moves the rows of the most specific pattern to the front of `rows`, and gives their number. A
    /// pattern has a row for its plain bindings, and one for each group.
    pub fn put_most_specific_first(&self, rows: &mut [RowAt]) -> usize {
        let all = rows.iter().map(|&at| self.row(at));
        let Some(best) = all.min_by(|one, other| one.cmp_specificity(*other)) else { return 0 };
        let mut moved = 0;
        for index in 0..rows.len() {
            if self.row(rows[index]).has_same_pattern(best) {
                rows.swap(moved, index);
                moved += 1;
            }
        }
        moved
    }
}

impl Row<'_> {
    /// Orders rows with the most specific pattern first. Only rows of one pattern are equal, and the
    /// order is the same in every router.
    fn cmp_specificity(self, other: Self) -> Ordering {
        self.ranks().cmp(other.ranks()).then_with(|| self.cells().cmp(other.cells()))
    }

    fn cells(self) -> impl Iterator<Item = u64> {
        self.pattern().iter().map(Cell::get)
    }

    fn ranks(self) -> impl Iterator<Item = Rank> {
        let rank = |last_cell| match last_cell {
            ONE => Rank::One,
            MANY => Rank::Many,
            _ => Rank::Word,
        };
        self.cells().filter(|&cell| ends_word(cell)).map(rank).chain([Rank::End])
    }
}
