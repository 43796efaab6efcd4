//! Which of two patterns that match one key is the more specific.

use std::cmp::Ordering;

use crate::store::Cell;
use crate::trie::format::{MANY, ONE, Row, ends_word};

/// What a pattern has in one place, from the most specific to the least. The end lies where it does
/// so that `#.a` beats `#`, and `a` beats `a.#`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Word,
    One,
    End,
    Many,
}

impl Row<'_> {
    /// Orders rows with the most specific pattern first. Only rows of one pattern are equal, and the
    /// order is the same in every router.
    pub fn cmp_specificity(self, other: Self) -> Ordering {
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
