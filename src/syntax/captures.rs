//! Which words of a key each wildcard of a pattern takes.

use std::ops::Range;

use super::{Grammar, Token};

/// A run of a key's words, from where the first starts to where the word after the last would.
/// So an empty run is no word at all, and a run of one byte is one empty word.
#[derive(Clone, Copy, Default)]
pub(super) struct Run {
    start: u32,
    next: u32,
}

impl Run {
    /// The place of the words with the separators between them, unless there are none.
    pub fn place(self) -> Option<Range<usize>> {
        (self.next > self.start).then(|| self.start as usize..self.next as usize - 1)
    }
}

/// How many wildcards the pattern of `tokens` was written with.
pub(super) fn count_wildcards(tokens: &[Token], grammar: Grammar) -> usize {
    let is_written = |token: &&Token| match token {
        Token::Word(_) => false,
        Token::One => true,
        Token::Many => !grammar.many_needs_a_word(),
    };
    tokens.iter().filter(is_written).count()
}

/// Whether `pattern`, which has these `tokens`, matches the valid `key`. If so, `runs` has what each
/// wildcard took, for as many as it has room for.
///
/// On a mismatch only the latest `#` takes another word: whatever an earlier one could take, this
/// one can. So the cost is at most the product of the two lengths.
pub(super) fn capture(
    (pattern, tokens): (&[u8], &[Token]),
    key: &[u8],
    grammar: Grammar,
    runs: &mut [Run],
) -> bool {
    if grammar.hides_from_wildcards(key) && !matches!(tokens.first(), Some(Token::Word(_))) {
        return false;
    }
    // The empty key has no words. Any other ends as if a separator followed it.
    let end = if key.is_empty() { 0 } else { key.len() + 1 };
    let word_at =
        |at: usize| key.get(at..).filter(|_| at < end)?.split(|&it| it == grammar.separator).next();
    let (mut now, mut after_many) = (Progress::default(), None);
    loop {
        match (tokens.get(now.token), word_at(now.at)) {
            (None, None) => return true,
            (Some(Token::Many), _) => {
                // NATS's `>` goes on from the `One` before it.
                if !grammar.many_needs_a_word() {
                    now.start_run(runs);
                }
                now.token += 1;
                if now.token == tokens.len() {
                    now.extend_run(end, runs);
                }
                after_many = Some(now);
            }
            (Some(Token::One), Some(word)) => {
                now.start_run(runs);
                now.extend_run(now.at + word.len() + 1, runs);
                now.token += 1;
            }
            (Some(Token::Word(place)), Some(word)) if pattern[place.clone()] == *word => {
                now.at += word.len() + 1;
                now.token += 1;
            }
            (Some(_), None) => return false,
            (_, Some(_)) => {
                let Some(retry) = &mut after_many else { return false };
                let Some(word) = word_at(retry.at) else { return false };
                retry.extend_run(retry.at + word.len() + 1, runs);
                now = *retry;
            }
        }
    }
}

/// How far a match has got.
#[derive(Clone, Copy, Default)]
struct Progress {
    token: usize,
    /// Where the key's next word starts.
    at: usize,
    /// The wildcards that have been met.
    wildcards: usize,
}

impl Progress {
    fn start_run(&mut self, runs: &mut [Run]) {
        if let Some(run) = runs.get_mut(self.wildcards) {
            *run = Run { start: self.at as u32, next: self.at as u32 };
        }
        self.wildcards += 1;
    }

    /// Gives the latest wildcard the words up to `next`.
    fn extend_run(&mut self, next: usize, runs: &mut [Run]) {
        if let Some(run) = runs.get_mut(self.wildcards - 1) {
            run.next = next as u32;
        }
        self.at = next;
    }
}
