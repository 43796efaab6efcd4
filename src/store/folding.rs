//! Shrinking a page of objects when few of its ids are in use.
//!
//! A page is a slice of slots for one range of ids. An object's slot is its id modulo the page's
//! length, which is a power of two. To *fold* a page is to halve it for as long as its ids still
//! get a slot each. So after most objects have gone, the scattered ones that are left do not keep a
//! whole page each, and a reader finds them just as quickly.
//!
//! ```text
//!   ids 1, 2, 4 and 7 of 8    [ · │ 1 │ 2 │ · │ 4 │ · │ · │ 7 ]   folds to   [ 4 │ 1 │ 2 │ 7 ]
//! ```

use std::sync::Arc;
use std::{array, iter};

use super::pages::Page;
use super::{Ids, Work};

pub(super) const LARGEST_PAGE: usize = 256;
/// The pages of objects in one section of their array.
pub(super) const SECTION: usize = 256;

/// The index of the slot of `id`.
#[inline(always)]
pub(super) fn slot_of<S>(page: &[S], id: u32) -> usize {
    id as usize & page.len().wrapping_sub(1)
}

/// A bit for each id of one page, set if it is in use.
#[derive(Clone, Copy)]
pub(super) struct InUse([u64; LARGEST_PAGE / 64]);

impl InUse {
    /// The bits for the page of `id`. A page has `PAGE` ids: either [`LARGEST_PAGE`], or fewer than
    /// 64.
    #[inline]
    pub fn on_page<const PAGE: usize>(ids: &Ids, id: u32) -> Self {
        let first = id as usize / PAGE * PAGE;
        Self(array::from_fn(|index| match (PAGE, index) {
            (LARGEST_PAGE, _) => ids.word(first / 64 + index),
            (_, 0) => ids.word(first / 64) >> (first % 64) & !(u64::MAX << (PAGE % 64)),
            _ => 0,
        }))
    }

    #[inline]
    pub fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn without(self, other: Self) -> Self {
        Self(array::from_fn(|index| self.0[index] & !other.0[index]))
    }

    pub fn with_lowest_free(mut self) -> Self {
        if let Some(word) = self.0.iter_mut().find(|word| **word != u64::MAX) {
            *word |= *word + 1;
        }
        self
    }

    /// The ids, each counted from the start of the page.
    #[inline]
    pub fn offsets(self) -> impl Iterator<Item = u32> {
        (0..).step_by(64).zip(self.0).flat_map(|(first, word)| {
            let without_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
            let words = iter::successors(Some(word), without_lowest).take_while(|&bits| bits != 0);
            words.map(move |bits| first + bits.trailing_zeros())
        })
    }

    /// The fewest slots among which each of these ids has its own.
    #[inline]
    pub fn folded_len(self) -> usize {
        // Halving lays the upper half of the bits on the lower. It must stop before two collide.
        let [a, b, c, d] = self.0;
        if a & c | b & d != 0 {
            return 256;
        }
        if (a | c) & (b | d) != 0 {
            return 128;
        }
        let (mut bits, mut len) = (a | b | c | d, 64);
        while len > 1 && bits & bits >> (len / 2) == 0 {
            len /= 2;
            bits = (bits | bits >> len) & !(u64::MAX << len);
        }
        if bits == 0 { 0 } else { len }
    }

    /// A page of `len` slots, which is at least the folded length. Each of these ids gets a clone of
    /// what its slot in `old` has.
    pub fn copy<S: Clone + Default>(self, old: &[S], len: usize) -> Page<S> {
        let mut page: Page<_> = iter::repeat_with(S::default).take(len).collect();
        Work::Objects.count(len);
        let slots = Arc::get_mut(&mut page).expect("it is new");
        self.offsets().for_each(|id| {
            slots[slot_of(slots, id)] = old.get(slot_of(old, id)).cloned().unwrap_or_default();
        });
        if page.is_empty() { Page::default() } else { page }
    }
}
