//! Words as cells, so that comparing two takes one instruction for every eight bytes.
//!
//! No word contains the separator. So each byte is XORed with it, which leaves no byte zero, and
//! zeros pad the last cell. A word of exactly eight bytes gets a second cell, of zeros, so a cell
//! ends its word just when its top byte is zero. A wildcard is a cell that no word can be: it has
//! a zero byte *before* another.
//!
//! ```text
//!   eu.shipments.*     │ e u 0 0 0 0 0 0 │ s h i p m e n t │ s 0 0 0 0 0 0 0 │ 0 1 0 0 0 0 0 0 │
//! ```

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use crate::store::fold;
use crate::syntax::{FIRST_BYTES, Grammar, eight_bytes};

/// The cells of `*` and of `#`, however the dialect spells them.
pub(in crate::trie) const ONE: u64 = 0x100;
pub(in crate::trie) const MANY: u64 = 0x200;

#[inline(always)]
pub(in crate::trie) fn ends_word(cell: u64) -> bool {
    cell >> 56 == 0
}

/// Gives `put` each cell of the word `text[word]`.
#[inline(always)]
pub(in crate::trie) fn encode_word(
    text: &[u8],
    word: Range<usize>,
    separator: u8,
    mut put: impl FnMut(u64),
) {
    let separators = u64::from_le_bytes([separator; 8]);
    let (whole, rest) = text[word.clone()].as_chunks();
    for &bytes in whole {
        put(u64::from_le_bytes(bytes) ^ separators);
    }
    put((eight_bytes(text, word.end - rest.len()) ^ separators) & FIRST_BYTES[rest.len()]);
}

/// Gives `put`, in pieces, the text of the pattern that has these cells.
pub(super) fn decode(
    cells: impl ExactSizeIterator<Item = u64>,
    grammar: Grammar,
    mut put: impl FnMut(&[u8]),
) {
    let separator = grammar.separator;
    let mut cells = cells.peekable();
    while let Some(cell) = cells.next() {
        match cell {
            // NATS's `>` is kept as one word and then any more.
            ONE if grammar.many_needs_a_word() && cells.peek() == Some(&MANY) => continue,
            ONE => put(grammar.one.as_bytes()),
            MANY => put(grammar.many.as_bytes()),
            _ => {
                let bytes = (cell ^ u64::from_le_bytes([separator; 8])).to_le_bytes();
                put(&bytes[..8 - cell.leading_zeros() as usize / 8]);
            }
        }
        if ends_word(cell) && cells.len() > 0 {
            put(&[separator]);
        }
    }
}

/// Hashes words under secret seeds, because clients choose the patterns.
#[derive(Clone, Copy)]
pub(crate) struct WordHasher {
    seeds: [u64; 2],
    /// The bits of the hash that are kept.
    #[cfg(test)]
    mask: u64,
}

impl WordHasher {
    pub fn random() -> Self {
        let state = RandomState::new();
        Self {
            seeds: [0, 1].map(|n: u8| state.hash_one(n)),
            #[cfg(test)]
            mask: u64::MAX,
        }
    }

    /// A repeatable hasher that keeps only the bits in `mask`, to provoke collisions.
    #[cfg(test)]
    pub fn degraded(seed: u64, mask: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self { seeds: [(); 2].map(|()| rng.u64(..)), mask }
    }

    /// The state before a word's first cell.
    #[inline(always)]
    pub(in crate::trie) fn start(&self) -> u64 {
        self.seeds[0]
    }

    /// The state after one more cell. After the last, that is the word's hash.
    #[inline(always)]
    pub(in crate::trie) fn add(&self, state: u64, cell: u64) -> u64 {
        let folded = fold(state ^ cell, self.seeds[1]);
        #[cfg(test)]
        let folded = folded & self.mask;
        folded
    }
}
