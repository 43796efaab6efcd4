//! The keys that two patterns share, written as patterns.
//!
//! Both patterns are read from the left, and each term of the result is what the two can agree on.
//! A `#` may end or take the other's next term, so the reading forks there, and each fork that gets
//! to the end of both patterns is one result.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use super::algebra::{MAX_COMPARISONS, Term, Terms, covers, overlaps};
use super::{CompareError, Grammar};

/// The texts of patterns that together have the keys of both `left` and `right`.
pub(super) fn intersection<'a>(
    left: &[Term<'a>],
    right: &[Term<'a>],
    grammar: Grammar,
) -> Result<BTreeSet<Vec<u8>>, CompareError> {
    if !overlaps(left, right, grammar, MAX_COMPARISONS)? {
        return Ok(BTreeSet::new());
    }
    for (wide, narrow) in [(left, right), (right, left)] {
        if covers(wide, narrow, grammar, MAX_COMPARISONS)? {
            return Ok(spell(narrow, grammar).into_iter().collect());
        }
    }

    let (mut texts, mut seen, mut cost) = (BTreeSet::new(), HashSet::new(), 0);
    let mut pending = vec![(Terms::new(), left, right)];
    while let Some((done, left, right)) = pending.pop() {
        // Each fork copies what is done.
        cost += done.len() + 1;
        if cost > MAX_COMPARISONS {
            return Err(CompareError::TooCostly { limit: MAX_COMPARISONS });
        }
        let mut go_on = |term: Option<Term<'a>>, left, right| {
            let mut done = done.clone();
            done.extend(term.filter(|&term| term != Term::Many || done.last() != Some(&term)));
            let state = (done, left, right);
            pending.extend(seen.insert(state.clone()).then_some(state));
        };
        match (left, right) {
            ([], []) => texts.extend(spell(&done, grammar)),
            // They share words until one of them ends.
            ([Term::Many, after_left @ ..], [Term::Many, after_right @ ..]) => {
                go_on(Some(Term::Many), after_left, right);
                go_on(Some(Term::Many), left, after_right);
            }
            (open @ [Term::Many, after @ ..], fixed) | (fixed, open @ [Term::Many, after @ ..]) => {
                go_on(None, after, fixed);
                if let [term, rest @ ..] = fixed {
                    go_on(Some(*term), open, rest);
                }
            }
            ([Term::One, left @ ..], [term, right @ ..])
            | ([term, left @ ..], [Term::One, right @ ..]) => go_on(Some(*term), left, right),
            ([a, left @ ..], [b, right @ ..]) if a == b => go_on(Some(*a), left, right),
            _ => {}
        }
    }
    Ok(texts)
}

/// `None` for one empty word, which no key is: the empty text has no words.
fn spell(terms: &[Term], grammar: Grammar) -> Option<Vec<u8>> {
    let word = |term: &Term<'_>| match *term {
        Term::Word(word) => word.to_vec(),
        Term::One => grammar.one.as_bytes().to_vec(),
        Term::Many => grammar.many.as_bytes().to_vec(),
    };
    let mut words: Vec<_> = terms.iter().map(word).collect();
    // `>` stands for both terms.
    if grammar.many_needs_a_word() && terms.ends_with(&[Term::One, Term::Many]) {
        words.remove(words.len() - 2);
    }
    (terms != [Term::Word(b"")]).then(|| words.join(&grammar.separator))
}
