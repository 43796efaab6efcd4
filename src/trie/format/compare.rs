//! A quick comparison of two patterns, which settles most questions of covering and overlap.

use std::iter;

use super::{MANY, ONE, Path, Row, ends_word};

/// What a quick comparison has proved of one pattern and another. `false` means only "not proved".
#[derive(Clone, Copy, Default)]
pub(crate) struct Certain {
    pub covers: bool,
    pub is_covered: bool,
    pub overlaps: bool,
}

impl Path {
    /// Compares this pattern with that of `row` word by word, up to the first `#` in either. Gives
    /// nothing if no key can match both.
    #[inline]
    pub fn compare(&self, row: Row<'_>) -> Option<Certain> {
        let mut mine = self.cells.iter().copied();
        let mut theirs = row.pattern().iter().map(|cell| cell.get());
        // A wildcard does not take every first word, so different starts settle nothing.
        let same_start = mine.clone().next() == theirs.clone().next();
        let mut sure = Certain { covers: same_start, is_covered: same_start, overlaps: same_start };
        loop {
            match (mine.next(), theirs.next()) {
                (None, None) => return Some(sure),
                (Some(MANY), _) if mine.len() == 0 => {
                    return Some(Certain { is_covered: false, ..sure });
                }
                (_, Some(MANY)) if theirs.len() == 0 => {
                    return Some(Certain { covers: false, ..sure });
                }
                (Some(MANY), _) | (_, Some(MANY)) => return Some(Certain::default()),
                (Some(a), Some(b)) if a == b => {}
                (Some(ONE), Some(first)) => {
                    sure.is_covered = false;
                    iter::once(first).chain(&mut theirs).find(|&cell| ends_word(cell));
                }
                (Some(first), Some(ONE)) => {
                    sure.covers = false;
                    iter::once(first).chain(&mut mine).find(|&cell| ends_word(cell));
                }
                _ => return None,
            }
        }
    }
}
