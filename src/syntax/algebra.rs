//! Matching and comparing patterns without a trie.
//!
//! Each question comes down to whether a pattern spans a text, which is a key or another pattern.
//! The `#`s cut the pattern into pieces. The first piece is held to the start and the last to the
//! end. Each piece between takes the leftmost place where it fits, which leaves the most room for
//! the others. Nothing is tried twice, so the cost is at most the product of the two lengths.
//!
//! The answers are about all valid keys of the dialect, however long.

use smallvec::SmallVec;

use super::{CompareError, Dialect, Grammar, Token, Words, tokens};

/// The most word comparisons that comparing one pattern with another may need: 16 times what two
/// patterns of the default 256 words could.
pub(super) const MAX_COMPARISONS: usize = 1 << 20;

/// A [`Token`] that holds its word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Term<'a> {
    Word(&'a [u8]),
    One,
    Many,
}

pub(crate) type Terms<'a> = SmallVec<[Term<'a>; 16]>;

/// `pattern` is valid in `grammar`.
pub(crate) fn terms(pattern: &[u8], grammar: Grammar) -> Terms<'_> {
    let mut terms = Terms::new();
    tokens(pattern, grammar, |token| {
        terms.push(match token {
            Token::Word(place) => Term::Word(&pattern[place]),
            Token::One => Term::One,
            Token::Many => Term::Many,
        });
    });
    terms
}

/// `key` is valid in `grammar`.
pub(super) fn matches(pattern: &[Term], key: &[u8], grammar: Grammar) -> bool {
    let mut words = Terms::new();
    words.extend(Words::new(key, grammar.separator).map(|place| Term::Word(&key[place])));
    !is_hidden(&words, pattern, grammar) && spans(pattern, &words, includes)
}

/// Whether every key of `narrow` is a key of `wide`.
///
/// The hardest keys for `wide` fill each wildcard of `narrow` with words that `wide` never names.
/// They make a `#` long where a piece of `wide` could otherwise reach across it, and empty where
/// `wide` is only counting words. So a `#` of `narrow` is a wall to a piece, and counts for no word.
pub(crate) fn covers(
    wide: &[Term],
    narrow: &[Term],
    grammar: Grammar,
    max_comparisons: usize,
) -> Result<bool, CompareError> {
    if is_hidden(narrow, wide, grammar) {
        return Ok(false);
    }
    check_cost(wide, narrow, max_comparisons)?;
    // Where emptying every `#` leaves no valid key, one of them has to take a word.
    let covers_all = |cases: &[&[Term]]| cases.iter().all(|case| spans(wide, case, includes));
    Ok(if is_lone_empty_word(narrow) {
        use Term::{Many, One};
        const EMPTY: Term = Term::Word(b"");
        match narrow {
            [Many, .., Many] => covers_all(&[&[One, Many, EMPTY, Many], &[Many, EMPTY, One, Many]]),
            [Many, ..] => covers_all(&[&[One, Many, EMPTY]]),
            _ => covers_all(&[&[EMPTY, One, Many]]),
        }
    } else if grammar.dialect == Dialect::Mqtt && narrow == [Term::Many] {
        covers_all(&[&[Term::One, Term::Many]])
    } else {
        covers_all(&[narrow])
    })
}

/// Whether some key belongs to both.
pub(crate) fn overlaps(
    left: &[Term],
    right: &[Term],
    grammar: Grammar,
    max_comparisons: usize,
) -> Result<bool, CompareError> {
    if is_hidden(left, right, grammar) || is_hidden(right, left, grammar) {
        return Ok(false);
    }
    let (pattern, fixed) = match (left.contains(&Term::Many), right.contains(&Term::Many)) {
        // Each one's `#` can swallow the other's middle, so only the ends can disagree.
        (true, true) => {
            return Ok(agree_until_many(left.iter(), right.iter())
                && agree_until_many(left.iter().rev(), right.iter().rev()));
        }
        (_, false) => (left, right),
        (false, true) => (right, left),
    };
    if fixed == [Term::One] && is_lone_empty_word(pattern) {
        return Ok(false);
    }
    check_cost(pattern, fixed, max_comparisons)?;
    Ok(spans(pattern, fixed, meets))
}

/// MQTT's `$` rule: whether no key of `text` can reach `pattern`.
fn is_hidden(text: &[Term], pattern: &[Term], grammar: Grammar) -> bool {
    matches!(
        (text.first(), pattern.first()),
        (Some(Term::Word(word)), Some(Term::One | Term::Many)) if grammar.hides_from_wildcards(word)
    )
}

/// Whether `pattern` is one empty word among `#`s. No key is that word alone: it would be the
/// empty string, which has no words in AMQP and is refused elsewhere.
fn is_lone_empty_word(pattern: &[Term]) -> bool {
    pattern.iter().filter(|&&term| term != Term::Many).eq([&Term::Word(b"")])
}

/// Only the pieces between two `#`s are searched for, and each search starts where the last ended.
fn check_cost(pattern: &[Term], text: &[Term], limit: usize) -> Result<(), CompareError> {
    let mut pieces = pattern.split(|&term| term == Term::Many);
    pieces.next();
    pieces.next_back();
    let longest = pieces.map(<[Term]>::len).max().unwrap_or(0);
    if longest.saturating_mul(text.len()) > limit {
        return Err(CompareError::TooCostly { limit });
    }
    Ok(())
}

/// Whether `term` takes exactly one word, and every word that `other` does.
fn includes(term: Term, other: Term) -> bool {
    other != Term::Many && (term == Term::One || term == other)
}

/// Whether two terms that each take one word can take the same one.
fn meets(term: Term, other: Term) -> bool {
    term == Term::One || other == Term::One || term == other
}

fn agree_until_many<'a>(
    left: impl Iterator<Item = &'a Term<'a>>,
    right: impl Iterator<Item = &'a Term<'a>>,
) -> bool {
    left.zip(right)
        .take_while(|&(&left, &right)| left != Term::Many && right != Term::Many)
        .all(|(&left, &right)| meets(left, right))
}

/// Whether `pattern` can account for all of `text` so that each pair of terms `fits`.
fn spans(pattern: &[Term], text: &[Term], fits: impl Fn(Term, Term) -> bool) -> bool {
    let is_at = |piece: &[Term], place: &[Term]| {
        piece.len() == place.len() && piece.iter().zip(place).all(|(&a, &b)| fits(a, b))
    };
    let mut pieces = pattern.split(|&term| term == Term::Many);
    let (Some(head), Some(tail)) = (pieces.next(), pieces.next_back()) else {
        return is_at(pattern, text);
    };
    // `*.#` and `#.*` mean the same, so a `*` beside a `#` has no place of its own: it only asks
    // for one more word in that gap.
    let (head, after_head) = trim_end(head);
    let (before_tail, tail) = trim_start(tail);

    let mut place_all = || {
        let (start, rest) = text.split_at_checked(head.len())?;
        let (rest, end) = rest.split_at(rest.len().checked_sub(tail.len())?);
        if !is_at(head, start) || !is_at(tail, end) {
            return None;
        }
        let rest = pieces.try_fold(skip_words(rest, after_head)?, |rest, piece| {
            let (before, piece) = trim_start(piece);
            let (piece, after) = trim_end(piece);
            let rest = skip_words(rest, before)?;
            let last_start = rest.len().checked_sub(piece.len())?;
            let at = (0..=last_start).find(|&at| is_at(piece, &rest[at..at + piece.len()]))?;
            skip_words(&rest[at + piece.len()..], after)
        })?;
        skip_words(rest, before_tail)
    };
    place_all().is_some()
}

/// Takes the `*`s off the front, and counts them.
fn trim_start<'s, 'a>(piece: &'s [Term<'a>]) -> (usize, &'s [Term<'a>]) {
    let count = piece.iter().take_while(|&&term| term == Term::One).count();
    (count, &piece[count..])
}

/// Takes the `*`s off the back, and counts them.
fn trim_end<'s, 'a>(piece: &'s [Term<'a>]) -> (&'s [Term<'a>], usize) {
    let count = piece.iter().rev().take_while(|&&term| term == Term::One).count();
    (&piece[..piece.len() - count], count)
}

/// What follows the first `count` words that `text` is sure to have.
fn skip_words<'s, 'a>(text: &'s [Term<'a>], count: usize) -> Option<&'s [Term<'a>]> {
    (0..count).try_fold(text, |text, _| {
        let word = text.iter().position(|&term| term != Term::Many)?;
        Some(&text[word + 1..])
    })
}
