//! Which words of a key each wildcard of a pattern takes.

use super::algebra::Step;
use super::{Dialect, Words};

/// The words of each wildcard, if `pattern` matches `key`, which is valid in `dialect`.
pub(super) fn captures<'k>(
    pattern: &[Step],
    key: &'k [u8],
    dialect: Dialect,
) -> Option<Vec<Vec<&'k [u8]>>> {
    if dialect.hides_from_wildcards(key) && !matches!(pattern.first(), Some(Step::Word(_))) {
        return None;
    }
    let words: Vec<&[u8]> = Words::new(key, dialect.separator()).map(|at| &key[at]).collect();
    let starts = starts(pattern, &words)?;
    let mut captures: Vec<Vec<&[u8]>> = Vec::new();
    for (step, place) in pattern.iter().zip(starts.windows(2)) {
        let taken = &words[place[0]..place[1]];
        match step {
            Step::Word(_) => {}
            // `>` is one wildcard, but two steps.
            Step::Many if dialect == Dialect::Nats => captures.last_mut()?.extend(taken),
            Step::One | Step::Many => captures.push(taken.to_vec()),
        }
    }
    Some(captures)
}

/// The word at which each step starts, and then the number of words.
///
/// On a mismatch only the latest `#` takes another word: whatever an earlier one could take, this
/// one can. So the cost is at most the product of the two lengths.
fn starts(pattern: &[Step], words: &[&[u8]]) -> Option<Vec<usize>> {
    let mut starts = vec![0; pattern.len() + 1];
    let (mut step, mut after_many) = (0, None);
    loop {
        let at = starts[step];
        let taken = match (pattern.get(step), words.get(at)) {
            (None, None) => return Some(starts),
            (Some(Step::Many), _) => {
                after_many = Some(step + 1);
                0
            }
            (Some(Step::One), Some(_)) => 1,
            (Some(Step::Word(word)), Some(facing)) if word == facing => 1,
            (Some(_), None) => return None,
            (_, Some(_)) => {
                step = after_many?;
                starts[step] += 1;
                continue;
            }
        };
        step += 1;
        starts[step] = at + taken;
    }
}
