//! A key in the form that is quickest to hash and to compare: a fixed number of eight-byte pieces.
//!
//! The pieces overlap, so that together they cover a key of any length up to 64 bytes. Reading them
//! takes no loop and no call, and so no branch that depends on the exact length.
//!
//! ```text
//!   t7.sales.order.paid      t7.sales │ .order.p │ der.paid │ der.paid
//! ```

use std::hash::{BuildHasher, RandomState};

use crate::store::fold;

/// The pieces that cover up to [`HALF`] bytes.
type Half = [u64; 4];
const HALF: usize = size_of::<Half>();

/// The pieces of a key's start, and then of its end. The latter are zero if the former cover it.
pub(super) type Pieces = [Half; 2];
const COVERED: usize = size_of::<Pieces>();

#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub pieces: Pieces,
    /// Its bytes, or one more than the pieces cover.
    pub len: u8,
    /// All of its text if the pieces do not cover it, and otherwise nothing.
    pub long_text: &'a [u8],
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        let len = text.len().min(COVERED + 1) as u8;
        let pieces = match text.len() {
            8..=HALF => [cover(text), [0; 4]],
            ..8 => [[short_piece(text), 0, 0, 0], [0; 4]],
            _ => [cover(&text[..HALF]), cover(&text[text.len() - HALF..])],
        };
        Self { pieces, len, long_text: if Self::is_long(len) { text } else { &[] } }
    }

    #[inline(always)]
    pub fn is_long(len: u8) -> bool {
        usize::from(len) > COVERED
    }

    /// Whether it has this length and these pieces. That makes it the same key, unless it is long.
    #[inline(always)]
    pub fn has(&self, len: u8, [start, end]: &Pieces) -> bool {
        let differ = |a: &Half, b: &Half| (0..4).fold(0, |bits, at| bits | a[at] ^ b[at]);
        differ(&self.pieces[0], start) | u64::from(self.len ^ len) == 0
            && (usize::from(len) <= HALF || differ(&self.pieces[1], end) == 0)
    }
}

/// Pieces that cover `text`, which has from 8 to [`HALF`] bytes.
#[inline(always)]
fn cover(text: &[u8]) -> Half {
    let last = text.len() - 8;
    let piece =
        |at: usize| u64::from_le_bytes(*text[at..].first_chunk().expect("8 bytes are left"));
    [piece(0), piece(last.min(8)), piece(last.min(16)), piece(last)]
}

/// One piece that has every byte of `text`, which has under 8.
#[inline(always)]
fn short_piece(text: &[u8]) -> u64 {
    match (text.first_chunk(), text.last_chunk()) {
        (Some(&start), Some(&end)) => {
            u64::from(u32::from_le_bytes(start)) << 32 | u64::from(u32::from_le_bytes(end))
        }
        _ => text.iter().fold(0, |piece, &byte| piece << 8 | u64::from(byte)),
    }
}

/// Hashes keys under secret seeds, because clients choose them.
pub(super) struct KeyHasher {
    pub seeds: Half,
}

impl KeyHasher {
    pub fn random() -> Self {
        let state = RandomState::new();
        Self { seeds: [0, 1, 2, 3].map(|number: u8| state.hash_one(number)) }
    }

    /// The hash of `key` together with the number `question`.
    ///
    /// Both go through two multiplications. One alone leaves consecutive numbers in a regular
    /// pattern, which under some seeds falls on a few sets. The question goes in again at the end,
    /// so that a key cannot be chosen to cancel it.
    #[inline(always)]
    pub fn hash(&self, question: u64, key: &Key<'_>) -> u64 {
        let mut hash = self.add(question, key.pieces[0]);
        if usize::from(key.len) > HALF {
            hash = self.add(hash, key.pieces[1]);
            let (halves, _) = key.long_text.as_chunks::<HALF>();
            hash = halves.iter().fold(hash, |hash, half| self.add(hash, cover(half)));
        }
        fold(hash, self.seeds[0] ^ (question << 8 | u64::from(key.len)))
    }

    #[inline(always)]
    fn add(&self, hash: u64, pieces: Half) -> u64 {
        let [a, b, c, d] = std::array::from_fn(|at| pieces[at] ^ self.seeds[at]);
        fold(a ^ hash, b) ^ fold(c, d)
    }
}
