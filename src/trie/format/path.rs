//! What the trie needs to know of a pattern: where it goes, and what a key must have to match it.
//!
//! A pattern's place in the trie is a list of *steps*, one for each word and one at each end. Words
//! after a `#` are placed backwards, because a walk can find them only by counting from a key's end.
//!
//! ```text
//!   pattern    order.*.#.eu.paid
//!   steps      root, hash(order), *, #, hash(paid), hash(eu), end
//!   signature  bits for: "order" is first, "paid" is last, "eu" is last but one
//! ```

use smallvec::SmallVec;

use super::words::decode;
use super::{MANY, ONE, WordHasher, encode_word, ends_word};
use crate::store::spread;
use crate::syntax::{Grammar, Token, tokens};

/// Which of a node's four links a step takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::trie) enum Edge {
    Word,
    One,
    Many,
    End,
}

impl Edge {
    pub const ALL: [Self; 4] = [Self::Word, Self::One, Self::Many, Self::End];
}

/// One step down the trie: an [`Edge`] in the low two bits, and above them a hash for branches to
/// choose by. For a word that is its hash, and for the end it tells a pattern's groups apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::trie) struct Step(pub u32);

impl Step {
    /// The step to the root, which every path starts with.
    pub const ROOT: Self = Self::ONE;
    pub const ONE: Self = Self(Edge::One as u32);
    pub const MANY: Self = Self(Edge::Many as u32);

    #[inline(always)]
    pub fn word(hash: u64) -> Self {
        Self((hash >> 32) as u32 & !3)
    }

    #[inline]
    pub fn end(group: Option<u32>) -> Self {
        Self(spread(group.map_or(0, |group| group + 1) << 2) | Edge::End as u32)
    }

    #[inline(always)]
    pub fn edge(self) -> Edge {
        Edge::ALL[self.0 as usize & 3]
    }
}

/// A Bloom filter of one cell. A pattern sets three bits for each fact that it needs of a key, such as
/// "the second word is `eu`". A key sets three for each such fact that is true of it. A pattern can
/// match only if the key has all its bits.
///
/// With a key of four words, about one row in a hundred passes though one of its words differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::trie) struct Signature(pub u64);

/// Bit 0 and two others, in 256 ways of which none is a rotation of another.
const THREE_BITS: [u64; 256] = {
    let (mut patterns, mut index) = ([0; 256], 0);
    while index < 256 {
        let (first_gap, second_gap) = (1 + index % 16, 1 + index / 16);
        patterns[index] = 1 | 1 << first_gap | 1 << (first_gap + second_gap);
        index += 1;
    }
    patterns
};

impl Signature {
    /// The word of this step is somewhere. Only words between two `#`s ask for that.
    #[inline(always)]
    pub fn anywhere(word: Step) -> Self {
        Self::rotated(word, 0)
    }

    /// The word of this step is at `index`.
    #[inline(always)]
    pub fn at(word: Step, index: usize) -> Self {
        Self::rotated(word, index as u32 + 1)
    }

    /// The word of this step has `after` words after it.
    #[inline(always)]
    pub fn before_end(word: Step, after: usize) -> Self {
        Self::rotated(word, 63 - after as u32 % 64)
    }

    /// It takes the low bits of the hash, since the rows of a bucket have the same high ones.
    #[inline(always)]
    fn rotated(word: Step, by: u32) -> Self {
        Self(THREE_BITS[usize::from((word.0 >> 2) as u8)].rotate_left((word.0 >> 10) + by))
    }

    /// There are exactly so many words.
    #[inline(always)]
    pub fn length(words: usize) -> Self {
        Self((1_u64 | 1 << 19 | 1 << 42).rotate_left(words as u32))
    }

    #[inline(always)]
    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    /// Whether the two have as many bits in common as one word sets.
    #[inline(always)]
    pub fn may_share_a_word(self, other: Self) -> bool {
        let without_lowest = |bits: u64| bits & bits.wrapping_sub(1);
        without_lowest(without_lowest(self.0 & other.0)) != 0
    }

    #[inline(always)]
    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }
}

/// Where a pattern's `#`s are, which decides how it is compared with a key. They are in order
/// of cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::trie) enum Shape {
    /// It has none: `a.*`.
    #[default]
    Fixed,
    /// It has one, as its last word: `a.#`.
    Open,
    /// It has one, and words after it, which are held to the end of a key: `#.a`.
    Tailed,
    /// It has several, and the words between them may be anywhere: `#.a.#`.
    Floating,
}

impl Shape {
    /// From the low two bits.
    #[inline(always)]
    pub(super) fn from_bits(bits: u8) -> Self {
        match bits & 3 {
            0 => Self::Fixed,
            1 => Self::Open,
            2 => Self::Tailed,
            _ => Self::Floating,
        }
    }
}

/// A pattern, and the group if any, ready to be found in the trie or added to it.
///
/// Its steps are the words before the first `#`, the *head*; then that `#`; then the words after
/// the last `#`, the *tail*, **backwards**; and then whatever lies between, with its `#`s. Head and
/// tail are each held to one end of a key, so a walk knows which word to try at each of their
/// steps. Only a pattern with two `#`s makes it try several.
#[derive(Clone, Default)]
pub(crate) struct Path {
    /// The pattern's words, as a row holds them.
    pub(in crate::trie) cells: SmallVec<[u64; 16]>,
    pub(in crate::trie) steps: SmallVec<[Step; 12]>,
    pub(in crate::trie) signature: Signature,
    /// The bits of the words before the first `#`. Any pattern that this one covers has them too.
    pub(in crate::trie) head_signature: Signature,
    pub(in crate::trie) shape: Shape,
    pub(in crate::trie) group: Option<u32>,
}

impl Path {
    /// The path of `pattern`, which is valid in `grammar`, outside any group.
    #[inline]
    pub fn new(pattern: &[u8], grammar: Grammar, hasher: &WordHasher) -> Self {
        let mut path = Self::default();
        path.read(pattern, grammar, hasher);
        path
    }

    #[inline(never)]
    fn read(&mut self, pattern: &[u8], grammar: Grammar, hasher: &WordHasher) {
        let cells = &mut self.cells;
        tokens(
            pattern,
            grammar,
            #[inline(always)]
            |token| match token {
                Token::One => cells.push(ONE),
                Token::Many => cells.push(MANY),
                Token::Word(word) => {
                    encode_word(pattern, word, grammar.separator, |cell| cells.push(cell))
                }
            },
        );
        self.find_steps(hasher);
    }

    #[inline]
    pub fn set_group(&mut self, group: Option<u32>) {
        self.group = group;
        let last = self.steps.len() - 1;
        self.steps[last] = Step::end(group);
    }

    #[inline]
    pub fn group(&self) -> Option<u32> {
        self.group
    }

    pub fn has_wildcard(&self) -> bool {
        self.cells.iter().any(|&cell| matches!(cell, ONE | MANY))
    }

    /// Gives `put` the pattern's text, in pieces.
    pub fn spell(&self, grammar: Grammar, put: impl FnMut(&[u8])) {
        decode(self.cells.iter().copied(), grammar, put);
    }

    /// Works out the steps, the signatures and the shape from the cells.
    #[inline]
    pub(super) fn find_steps(&mut self, hasher: &WordHasher) {
        let Self { cells, steps, signature, head_signature, shape, .. } = self;
        steps.push(Step::ROOT);
        // The places in `steps` of the first `#` and the last.
        let (mut manys, mut state) = (None, hasher.start());
        for &cell in cells.iter() {
            state = hasher.add(state, cell);
            if !ends_word(cell) {
                continue;
            }
            let place = steps.len();
            match cell {
                ONE => steps.push(Step::ONE),
                MANY => {
                    manys = Some((manys.map_or(place, |(first, _)| first), place));
                    steps.push(Step::MANY);
                }
                _ => {
                    let step = Step::word(state);
                    if manys.is_none() {
                        head_signature.add(Signature::at(step, place - 1));
                    }
                    steps.push(step);
                }
            }
            state = hasher.start();
        }
        signature.add(*head_signature);
        match manys {
            None => signature.add(Signature::length(steps.len() - 1)),
            Some((first, _)) if first == steps.len() - 1 => *shape = Shape::Open,
            Some((first, last)) => {
                *shape = if first == last { Shape::Tailed } else { Shape::Floating };
                // head # middle # tail  →  head # reversed tail # middle
                let (tail, rest) = (steps.len() - 1 - last, &mut steps[first + 1..]);
                rest.reverse();
                for (after, &step) in rest.iter().enumerate() {
                    signature.add(match step.edge() {
                        Edge::Word if after < tail => Signature::before_end(step, after),
                        Edge::Word => Signature::anywhere(step),
                        _ => Signature::default(),
                    });
                }
                if let Some(middle) = rest.get_mut(tail + 1..) {
                    middle.reverse();
                }
            }
        }
        steps.push(Step::end(None));
    }
}
