//! Handing out small numbers, and taking them back.

use std::collections::BTreeMap;

/// Always gives the lowest free number, which keeps whatever they index compact. It stores the
/// gaps between the numbers in use, so it shrinks to nothing when they have all come back.
#[derive(Default)]
pub(crate) struct Ids {
    /// This number and all above it are free.
    end: u32,
    /// The start of each run of free numbers, by its end. No two runs touch, and none reaches `end`.
    gaps: BTreeMap<u32, u32>,
    in_use: u32,
}

impl Ids {
    #[inline]
    pub fn take(&mut self) -> u32 {
        self.in_use += 1;
        let Some(mut gap) = self.gaps.first_entry() else {
            self.end += 1;
            return self.end - 1;
        };
        let id = *gap.get();
        *gap.get_mut() += 1;
        if id + 1 == *gap.key() {
            gap.remove();
        }
        id
    }

    #[inline]
    pub fn give_back(&mut self, id: u32) {
        self.in_use -= 1;
        let start = self.gaps.remove(&id).unwrap_or(id);
        if id + 1 == self.end {
            self.end = start;
        } else if let Some((_, next)) = self.gaps.range_mut(id..).next()
            && *next == id + 1
        {
            *next = start;
        } else {
            self.gaps.insert(id + 1, start);
        }
    }

    pub fn in_use(&self) -> usize {
        self.in_use as usize
    }

    /// About what the gaps take: a B-tree's nodes are some three fifths full.
    pub fn bytes(&self) -> usize {
        self.gaps.len() * 16
    }
}
