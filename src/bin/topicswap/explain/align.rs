//! Lines a pattern up with a key, word by word, in the way that needs the fewest excuses.
//!
//! This is an edit distance. An alignment with a few light faults is a near miss, and shows why.

use std::ops::Range;

use topicswap::Dialect;

use crate::dialect::Syntax;
use crate::spelling::one_edit_apart;
use crate::text::is_blank;

/// Why a part of a pattern does not match the words beside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Case,
    /// The words differ only by spaces or invisible characters.
    Blanks,
    /// `cr*` was meant to match `created`.
    PartialWildcard,
    /// The word is a wildcard in another dialect.
    ForeignWildcard,
    /// MQTT hides keys that start with `$` from a leading wildcard.
    Reserved,
    /// A one-word wildcard faces several words.
    TooManyWords,
    /// A wildcard that needs a word faces none.
    NoWord,
    /// The words are one edit apart.
    Spelling,
    /// The key lacks a word of the pattern.
    Missing,
    /// The pattern lacks words of the key.
    Extra,
    Different,
}

impl Fault {
    /// Slips are cheap; what may well be intended is dear.
    fn cost(self) -> u32 {
        match self {
            Self::Case | Self::Blanks | Self::Reserved => 1,
            Self::PartialWildcard | Self::ForeignWildcard => 1,
            Self::TooManyWords | Self::NoWord | Self::Spelling => 2,
            Self::Missing | Self::Extra => 3,
            Self::Different => 4,
        }
    }

    /// Whether the words have nothing to do with each other.
    pub fn is_unrelated(self) -> bool {
        matches!(self, Self::Missing | Self::Extra | Self::Different)
    }
}

/// A word of the pattern and the words of the key that face it.
pub struct Piece<'a> {
    /// `None` where the key has [`Fault::Extra`] words.
    pub word: Option<&'a str>,
    pub faces: Range<usize>,
    pub fault: Option<Fault>,
}

pub struct Alignment<'a> {
    /// Zero for a match.
    pub cost: u32,
    pub pieces: Vec<Piece<'a>>,
}

/// The cheapest way to align what is left of the pattern and the key, and its first step.
#[derive(Clone, Copy)]
struct Choice {
    cost: u32,
    /// The position in the key after this step.
    end: usize,
    fault: Option<Fault>,
}

impl Choice {
    const IMPOSSIBLE: Self = Self { cost: u32::MAX / 2, end: 0, fault: None };

    /// Keeps the cheaper of `self` and a step to `end` that is followed by steps costing `rest`.
    fn consider(&mut self, end: usize, rest: u32, fault: Option<Fault>) {
        let cost = rest + fault.map_or(0, Fault::cost);
        if cost < self.cost {
            *self = Self { cost, end, fault };
        }
    }
}

/// Aligns in time proportional to the product of the two lengths.
pub fn align<'a>(syntax: Syntax, pattern: &'a str, key: &[&str]) -> Alignment<'a> {
    let words: Vec<&str> = syntax.words(pattern).collect();
    let width = key.len() + 1;
    // Row i, column j: the pattern from its word i against the key from its word j.
    let mut table = vec![Choice::IMPOSSIBLE; (words.len() + 1) * width];
    let last_row = &mut table[words.len() * width..];
    last_row.fill(Choice { cost: Fault::Extra.cost(), end: key.len(), fault: Some(Fault::Extra) });
    last_row[key.len()] = Choice { cost: 0, end: key.len(), fault: None };
    for (index, word) in words.iter().enumerate().rev() {
        let (row, below) = table[index * width..].split_at_mut(width);
        fill_row(syntax, word, key, row, below);
    }

    let mut alignment = Alignment { cost: table[0].cost, pieces: Vec::new() };
    let (mut index, mut position) = (0, 0);
    while index < words.len() || position < key.len() {
        let Choice { end, fault, .. } = table[index * width + position];
        let word = words.get(index).copied().filter(|_| fault != Some(Fault::Extra));
        alignment.pieces.push(Piece { word, faces: position..end, fault });
        index += usize::from(word.is_some());
        position = end;
    }

    if syntax.dialect == Dialect::Mqtt
        && key.first().is_some_and(|word| word.starts_with('$'))
        && let Some(first) = alignment.pieces.first_mut()
        && first.fault.is_none()
        && first.word.is_some_and(|word| syntax.is_wildcard(word))
    {
        first.fault = Some(Fault::Reserved);
        alignment.cost += Fault::Reserved.cost();
    }
    alignment
}

/// Finds the best step for one word of the pattern, at each position in the key.
fn fill_row(syntax: Syntax, word: &str, key: &[&str], row: &mut [Choice], below: &[Choice]) {
    let meant = syntax.translate_wildcard(word).unwrap_or(word);
    let foreign = (meant != word).then_some(Fault::ForeignWildcard);
    // The cheapest end for a step that takes at least one word.
    let mut best_end = key.len();
    for at in (0..=key.len()).rev() {
        let mut step = Choice::IMPOSSIBLE;
        let mut consider = |end: usize, fault| step.consider(end, below[end].cost, fault);
        if syntax.may_be_empty(meant) {
            consider(at, foreign);
        }
        if let Some(facing) = key.get(at) {
            if below[at + 1].cost <= below[best_end].cost {
                best_end = at + 1;
            }
            if word == *facing {
                consider(at + 1, None);
            }
            if meant == syntax.many {
                consider(best_end, foreign);
            } else if meant == syntax.one {
                consider(at + 1, foreign);
                if foreign.is_none() {
                    consider(best_end, Some(Fault::TooManyWords));
                }
            } else if word != *facing {
                consider(at + 1, Some(difference(syntax, word, facing)));
            }
        }
        consider(at, Some(if syntax.is_wildcard(word) { Fault::NoWord } else { Fault::Missing }));
        if at < key.len() {
            step.consider(at + 1, row[at + 1].cost, Some(Fault::Extra));
        }
        row[at] = step;
    }
}

/// How a literal word differs from the word that faces it.
fn difference(syntax: Syntax, word: &str, facing: &str) -> Fault {
    fn folded(word: &str) -> impl Iterator<Item = char> {
        word.chars().flat_map(char::to_lowercase)
    }
    fn inked(word: &str) -> impl Iterator<Item = char> {
        word.chars().filter(|&c| !is_blank(c))
    }
    if folded(word).eq(folded(facing)) {
        Fault::Case
    } else if inked(word).eq(inked(facing)) {
        Fault::Blanks
    } else if syntax.is_partial_wildcard(word) && fits_as_glob(word, facing) {
        Fault::PartialWildcard
    } else if one_edit_apart(word, facing) {
        Fault::Spelling
    } else {
        Fault::Different
    }
}

fn fits_as_glob(word: &str, facing: &str) -> bool {
    let mut parts = word.split(['*', '#', '>']);
    let (prefix, suffix) = (parts.next().unwrap_or(""), parts.next_back().unwrap_or(""));
    let middle = facing.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    middle.is_some_and(|middle| parts.all(|part| middle.contains(part)))
}
