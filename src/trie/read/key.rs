//! A key, split and hashed once, and the exact test of a pattern against it.
//!
//! Reading a key makes three things. Its *cells* are its words in the form that rows have theirs, eight
//! bytes to a cell, so that comparing a word is comparing numbers. Its *steps* are a hash of each word,
//! by which nodes and branches are chosen. Its *signature* has three bits for each word in its place.
//! A row whose own signature has a bit that the key's lacks cannot match, and is skipped unread.

use super::{grown_to, is_too_large};
use crate::store::Cell;
use crate::syntax::{Grammar, STRIDE, Words, short_words};
use crate::trie::format::{
    MANY, ONE, Path, Row, Signature, Step, WordHasher, encode_word, ends_word,
};

#[derive(Clone, Copy, Default)]
struct KeyCell {
    bits: u64,
    /// In the first cell of a word, where the next word starts.
    next_word: usize,
}

/// The buffers are kept from one key to the next, and only the start of each is in use.
#[derive(Default)]
pub(super) struct Key {
    cells: Vec<KeyCell>,
    cell_count: usize,
    steps: Vec<Step>,
    word_count: usize,
    /// Bits for each word at its distance from the start, and for the number of words.
    signature: Signature,
    /// MQTT's `$` rule: no pattern that starts with a wildcard matches.
    is_hidden: bool,
}

impl Key {
    /// Most keys are from 8 to 63 bytes, and get a loop of their own.
    #[inline(never)]
    pub fn read(&mut self, text: &[u8], grammar: &Grammar, hasher: &WordHasher) {
        self.is_hidden = grammar.hides_from_wildcards(text);
        let separator = grammar.separator;
        // Knowing both bounds lets the compiler drop most checks from the loop.
        if (8..STRIDE).contains(&text.len()) {
            self.fill(STRIDE, hasher, short_words(text, separator), |word, reader| {
                encode_word(text, word, separator, |cell| reader.add(cell));
            });
        } else {
            self.read_any(text, separator, hasher);
        }
    }

    #[inline(never)]
    fn read_any(&mut self, text: &[u8], separator: u8, hasher: &WordHasher) {
        let words = || Words::new(text, separator);
        // Only for a long key is it worth counting, to keep the buffers small.
        let most_cells =
            text.len() / 8 + if text.len() < 1024 { text.len() + 1 } else { words().count() };
        self.fill(most_cells, hasher, words(), |word, reader| {
            encode_word(text, word, separator, |cell| reader.add(cell));
        });
    }

    /// A key that `path` matches, in which each wildcard has taken one word that no pattern names.
    pub fn read_sample(&mut self, path: &Path, is_hidden: bool, hasher: &WordHasher) {
        self.is_hidden = is_hidden;
        let words = path.cells.split_inclusive(|&cell| ends_word(cell));
        self.fill(path.cells.len(), hasher, words, |word, reader| {
            word.iter().for_each(|&cell| reader.add(if cell == MANY { ONE } else { cell }));
        });
    }

    /// Makes the cells, steps and signature. `read_word` gives the reader the cells of one of `words`.
    #[inline(always)]
    fn fill<W>(
        &mut self,
        most_cells: usize,
        hasher: &WordHasher,
        words: impl Iterator<Item = W>,
        read_word: impl Fn(W, &mut WordReader<'_>),
    ) {
        let mut reader = WordReader {
            hasher: *hasher,
            cells: grown_to(&mut self.cells, most_cells),
            count: 0,
            hash: 0,
        };
        let (steps, mut signature, mut count) =
            (grown_to(&mut self.steps, most_cells), Signature::default(), 0);
        for word in words {
            let start = reader.count;
            reader.hash = reader.hasher.start();
            read_word(word, &mut reader);
            reader.cells[start].next_word = reader.count;
            steps[count] = Step::word(reader.hash);
            signature.add(Signature::at(steps[count], count));
            count += 1;
        }
        signature.add(Signature::length(count));
        (self.cell_count, self.word_count, self.signature) = (reader.count, count, signature);
    }

    /// A step for each word.
    #[inline(always)]
    pub fn steps(&self) -> &[Step] {
        &self.steps[..self.word_count]
    }

    #[inline(always)]
    pub fn signature(&self) -> Signature {
        self.signature
    }

    /// The key's signature for buckets whose patterns have words after a `#`. The first adds bits for
    /// each word at its distance from the end, for a pattern such as `#.a`. The second also adds bits
    /// for each word in any place, for `#.a.#`. More bits let more rows pass, so a bucket is tested
    /// with the least that will do.
    #[inline(never)]
    pub fn signatures_after_many(&self) -> [Signature; 2] {
        let (mut tailed, mut floating) = (self.signature, Signature::default());
        for (after, &step) in self.steps().iter().rev().enumerate() {
            tailed.add(Signature::before_end(step, after));
            floating.add(Signature::anywhere(step));
        }
        floating.add(tailed);
        [tailed, floating]
    }

    #[inline(always)]
    pub fn is_too_large(&self) -> bool {
        is_too_large(&self.cells)
    }

    /// Whether the pattern of `row` matches the key. This is exact: it compares text, not hashes.
    #[inline(always)]
    pub fn matches(&self, row: Row<'_>) -> bool {
        let (pattern, key) = (row.pattern(), &self.cells[..self.cell_count]);
        if self.is_hidden && pattern.first().is_some_and(|cell| matches!(cell.get(), ONE | MANY)) {
            return false;
        }
        match match_until_many(pattern, key, 0) {
            Ok(end) => end == key.len(),
            Err(([first, rest @ ..], at)) if first.get() == MANY => {
                rest.is_empty() || matches_after_many(rest, key, at).is_some()
            }
            Err(_) => false,
        }
    }
}

/// Compares `pattern` with the key from the cell `at` on, where a `*` takes one word. If all of it
/// matches, this gives the place in the key after it. If it comes to a `#` or to a cell that differs,
/// it gives the rest of the pattern from there, and the place in the key.
#[inline(always)]
fn match_until_many<'a>(
    mut pattern: &'a [Cell],
    key: &[KeyCell],
    mut at: usize,
) -> Result<usize, (&'a [Cell], usize)> {
    while let [cell, rest @ ..] = pattern {
        at = match (cell.get(), key.get(at)) {
            (cell, Some(word)) if cell == word.bits => at + 1,
            (ONE, Some(word)) => word.next_word,
            _ => return Err((pattern, at)),
        };
        pattern = rest;
    }
    Ok(at)
}

/// Matches what follows a pattern's first `#` with the key from `at` on.
///
/// The tail is held to the end of the key. Each piece between two `#`s takes the first place where
/// it fits, which leaves the most room for the rest, so nothing is tried twice.
#[inline(never)]
fn matches_after_many(mut pattern: &[Cell], mut key: &[KeyCell], mut at: usize) -> Option<()> {
    while let [before @ .., cell] = pattern
        && let cell = cell.get()
        && cell != MANY
    {
        let (last, mut rest) = key.split_last()?;
        if cell == ONE && ends_word(last.bits) {
            rest = &rest
                [..rest.iter().rposition(|cell| ends_word(cell.bits)).map_or(0, |end| end + 1)];
        } else if cell != last.bits {
            return None;
        }
        (pattern, key) = (before, rest);
    }
    if key.len() < at || key.last().is_some_and(|cell| !ends_word(cell.bits)) {
        return None;
    }
    // What is left of the pattern ends with a `#`, so each piece stops at one.
    while let [first, ..] = pattern {
        // Nearly all places fail at the piece's first cell, and this finds the others soonest.
        if let cell = first.get()
            && !matches!(cell, ONE | MANY)
        {
            let mut places = key.get(at..)?.iter().enumerate();
            let starts_word = |offset: usize| offset == 0 || ends_word(key[at + offset - 1].bits);
            at += places.find(|&(offset, it)| it.bits == cell && starts_word(offset))?.0;
        }
        match match_until_many(pattern, key, at) {
            Err(([first, rest @ ..], end)) if first.get() == MANY => (pattern, at) = (rest, end),
            _ => at = key.get(at)?.next_word,
        }
    }
    Some(())
}

/// Takes a key's cells, and hashes the word that they belong to.
struct WordReader<'a> {
    hasher: WordHasher,
    cells: &'a mut [KeyCell],
    count: usize,
    hash: u64,
}

impl WordReader<'_> {
    #[inline(always)]
    fn add(&mut self, bits: u64) {
        self.cells[self.count].bits = bits;
        self.count += 1;
        self.hash = self.hasher.add(self.hash, bits);
    }
}
