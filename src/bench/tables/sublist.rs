//! A rival with a cache: the baseline with a map of results beside it, under the same lock.
//!
//! The map is kept right as nats-server's sublist keeps its own. A bind adds its destination to the
//! results whose keys it matches, and an unbind forgets those results. A pattern without wildcards
//! looks up its one key, and any other goes through all of them. A full map is cut to a quarter.

use hashbrown::HashMap;
use parking_lot::RwLock;
use smallvec::SmallVec;

use super::baseline::{Scratch, Step, Trie, steps};
use crate::Dialect;
use crate::bench::contender::{Contender, Edit};
use crate::bench::input::texts::words;

/// Its map holds so many keys. nats-server's holds 1,024.
pub struct Sublist<const KEYS: usize>(RwLock<(Trie, Results)>);

/// The sorted destinations of each key.
type Results = HashMap<Box<[u8]>, Vec<u32>>;

impl<const KEYS: usize> Contender for Sublist<KEYS> {
    type Local = Scratch;

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self(RwLock::new((Trie::new(dialect, all), Results::new())))
    }

    fn local(&self) -> Scratch {
        Scratch::default()
    }

    #[inline]
    fn route(&self, key: &[u8], scratch: &mut Scratch, deliver: impl FnMut(u32)) {
        // A hit is delivered under the lock, which is quicker than sharing the result.
        if let Some(found) = self.0.read().1.get(key) {
            return found.iter().copied().for_each(deliver);
        }
        let mut state = self.0.write();
        let (trie, results) = &mut *state;
        let found = trie.route(key, scratch);
        if results.len() == KEYS {
            results.extract_if(|_, _| true).take(KEYS - KEYS / 4).for_each(drop);
        }
        results.insert(key.into(), found.to_vec());
        drop(state);
        found.iter().copied().for_each(deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        let (trie, results) = &mut *self.0.write();
        edits.iter().for_each(|&edit| update(results, trie.dialect, edit));
        trie.apply(edits);
    }
}

fn update(results: &mut Results, dialect: Dialect, edit: Edit<'_>) {
    let (Edit::Bind(pattern, to) | Edit::Unbind(pattern, to)) = edit;
    let add = |found: &mut Vec<u32>| {
        if let Err(at) = found.binary_search(&to) {
            found.insert(at, to);
        }
    };
    let wildcards = [dialect.single_wildcard(), dialect.multi_wildcard()];
    let Some(wildcard) = pattern.iter().position(|byte| wildcards.contains(byte)) else {
        return match edit {
            Edit::Bind(..) => results.get_mut(pattern).into_iter().for_each(add),
            Edit::Unbind(..) => drop(results.remove(pattern)),
        };
    };
    // Most keys differ from a pattern before its first wildcard.
    let start = &pattern[..wildcard.saturating_sub(1)];
    let hides_system_topics = dialect == Dialect::Mqtt && wildcard == 0;
    let steps: SmallVec<[_; 16]> = steps(dialect, pattern).collect();
    let is_matched = |key: &[u8]| {
        key.starts_with(start)
            && !(hides_system_topics && key.starts_with(b"$"))
            && matches(&steps, words(dialect, key))
    };
    match edit {
        Edit::Bind(..) => results.iter_mut().filter(|it| is_matched(it.0)).for_each(|it| add(it.1)),
        Edit::Unbind(..) => results.retain(|key, _| !is_matched(key)),
    }
}

fn matches<'k>(mut steps: &[Step<'_>], mut key: impl Iterator<Item = &'k [u8]> + Clone) -> bool {
    // The steps and the words after the latest `#`. On a mismatch, that `#` takes one more word.
    let mut after_hash = None;
    loop {
        while let [Step::Hash, rest @ ..] = steps {
            (steps, after_hash) = (rest, Some((rest, key.clone())));
        }
        match (steps, key.next(), &mut after_hash) {
            ([], None, _) | ([], _, Some(([], _))) => return true,
            ([Step::Star, rest @ ..], Some(_), _) => steps = rest,
            ([Step::Literal(wanted), rest @ ..], Some(word), _) if *wanted == word => steps = rest,
            (_, Some(_), Some((rest, words))) => {
                words.next();
                (steps, key) = (*rest, words.clone());
            }
            _ => return false,
        }
    }
}
