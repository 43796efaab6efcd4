//! Reading text many bytes at a time.

use std::num::NonZero;
use std::ops::Range;

use wide::u8x16;

/// Bytes that are searched for separators at once.
pub(crate) const STRIDE: usize = 64;

/// The first eight bytes of `text[range]` as a little-endian number, padded with zeros.
#[inline(always)]
fn chunk(text: &[u8], range: Range<usize>) -> u64 {
    eight_bytes(text, range.start) & FIRST_BYTES[range.len().min(8)]
}

/// The bytes from `at` on as a little-endian number; any past the end of `text` mean nothing.
///
/// Near the end it loads the last eight and shifts them, so that it is always one load.
#[inline(always)]
pub(crate) fn eight_bytes(text: &[u8], at: usize) -> u64 {
    let Some(last) = text.len().checked_sub(8) else {
        return short(text).wrapping_shr(8 * at as u32);
    };
    let from = at.min(last);
    let loaded = text[from..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    loaded.wrapping_shr(8 * (at - from) as u32)
}

/// `FIRST_BYTES[n]` masks the first `n` bytes of a chunk.
pub(crate) const FIRST_BYTES: [u64; 9] = {
    let mut masks = [0; 9];
    let mut n = 1;
    while n <= 8 {
        masks[n] = u64::MAX >> (64 - 8 * n);
        n += 1;
    }
    masks
};

/// A text of under eight bytes, from loads that overlap.
#[inline(always)]
fn short(text: &[u8]) -> u64 {
    if let (Some(&low), Some(&high)) = (text.first_chunk(), text.last_chunk()) {
        let [low, high] = [low, high].map(|bytes| u64::from(u32::from_le_bytes(bytes)));
        return low | high << (8 * (text.len() - 4));
    }
    text.iter().rev().fold(0, |bytes, &byte| bytes << 8 | u64::from(byte))
}

/// The place of each word of a text. The empty text has none; elsewhere empty words count.
pub(crate) struct Words<'a> {
    text: &'a [u8],
    separator: u8,
    /// Where the next word starts.
    start: usize,
    /// The [`word_ends`] still to come in the stride at `base`.
    ends: u64,
    base: usize,
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8], separator: u8) -> Self {
        let ends = if text.is_empty() { 0 } else { word_ends(text, separator) };
        Self { text, separator, start: 0, ends, base: 0 }
    }
}

impl Iterator for Words<'_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        while self.ends == 0 {
            self.base += STRIDE;
            let rest = self.text.get(self.base..)?;
            self.ends = word_ends(rest, self.separator);
        }
        let end = self.base + self.ends.trailing_zeros() as usize;
        self.ends &= self.ends - 1;
        Some(std::mem::replace(&mut self.start, end + 1)..end)
    }
}

/// [`Words`] for a text that is not empty and shorter than [`STRIDE`], in half the instructions.
#[inline(always)]
pub(crate) fn short_words(text: &[u8], separator: u8) -> impl Iterator<Item = Range<usize>> {
    let (mut ends, mut start) = (word_ends(text, separator), 0);
    std::iter::from_fn(move || {
        let end = NonZero::new(ends)?.trailing_zeros() as usize;
        ends &= ends - 1;
        Some(std::mem::replace(&mut start, end + 1)..end)
    })
}

/// A bit for each of the first [`STRIDE`] bytes of `text` that is a separator, and one for its end.
#[inline(always)]
fn word_ends(text: &[u8], separator: u8) -> u64 {
    let separators = positions(text, |bytes| bytes.simd_eq(u8x16::splat(separator)));
    separators | 1u64.checked_shl(text.len() as u32).unwrap_or(0)
}

/// A bit for each of the first [`STRIDE`] bytes of `text` that passes `test`. A text of under
/// sixteen bytes is tested with zeros after it.
#[inline(always)]
pub(super) fn positions(text: &[u8], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let sixteen = |bytes: [u8; 16]| u64::from(test(u8x16::from_array(bytes)).to_bitmask());
    match text.len().checked_sub(16) {
        // Where the text ends early, the loads overlap.
        Some(last) => [0, 16, 32, 48].into_iter().fold(0, |all, at: usize| {
            let at = at.min(last);
            all | text[at..].first_chunk().map_or(0, |&bytes| sixteen(bytes)) << at
        }),
        None => {
            let (low, high) = (chunk(text, 0..text.len()), chunk(text, 8..text.len()));
            sixteen((u128::from(low) | u128::from(high) << 64).to_le_bytes())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_chunks_agree_with_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in (1..200).cycle().take(4000) {
            let alphabet = &[b'.', b'/', 0, 0xae, 0xff, b'a', b'b', b'c'][..rng.usize(1..=8)];
            let text: Vec<u8> = (0..length).map(|_| *rng.choice(alphabet).unwrap()).collect();
            let mut words = Vec::new();
            for range in Words::new(&text, b'.') {
                let word = &text[range.clone()];
                let head =
                    word.iter().take(8).rev().fold(0, |head, &byte| head << 8 | u64::from(byte));
                assert_eq!(chunk(&text, range), head);
                words.push(word);
            }
            assert!(length >= STRIDE || short_words(&text, b'.').eq(Words::new(&text, b'.')));
            assert_eq!(words, text.split(|&byte| byte == b'.').collect::<Vec<_>>());
        }
    }
}
