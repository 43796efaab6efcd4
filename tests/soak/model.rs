//! The bindings as a plain map, and the random changes and keys that a soak is made of.

use std::collections::HashMap;
use std::fmt::Write;

use fastrand::Rng;

/// Stand for `*` and `#` among the numbered words.
pub const ONE: u64 = u64::MAX;
const MANY: u64 = u64::MAX - 1;

/// How many keys are *hot* at a time: asked for so often that a cache keeps them.
const HOT_KEYS: usize = 8;

pub type Words = [u64; 3];

/// Every pattern that can be bound and that matches `key`.
fn patterns_of([a, b, c]: Words) -> [Words; 5] {
    [[a, b, c], [a, ONE, c], [a, b, MANY], [MANY, b, c], [ONE, ONE, ONE]]
}

pub fn spell(words: Words, text: &mut String) -> &str {
    text.clear();
    for word in words {
        match word {
            ONE => text.push_str("*."),
            MANY => text.push_str("#."),
            _ => write!(text, "{word:012x}.").unwrap(),
        }
    }
    &text[..text.len() - 1]
}

/// The numbers in order, each once.
pub fn distinct<'a>(numbers: impl IntoIterator<Item = &'a u64>) -> Vec<u64> {
    let mut numbers: Vec<_> = numbers.into_iter().copied().collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

pub enum Change {
    Add(Words, u64),
    /// The binding is there already.
    Repeat(Words, u64),
    Remove(Words, u64),
}

pub struct Model {
    destinations: HashMap<Words, Vec<u64>, foldhash::fast::RandomState>,
    /// Each binding, with a key that it matches.
    bound: Vec<(Words, u64, Words)>,
    max_bindings: usize,
    hot_keys: [Words; HOT_KEYS],
    changes: u64,
    pub rng: Rng,
}

impl Model {
    pub fn new(max_bindings: usize) -> Self {
        Self {
            destinations: HashMap::with_capacity_and_hasher(2 * max_bindings, Default::default()),
            bound: Vec::with_capacity(max_bindings),
            max_bindings,
            hot_keys: Default::default(),
            changes: 0,
            rng: Rng::with_seed(1),
        }
    }

    pub fn bindings(&self) -> usize {
        self.bound.len()
    }

    /// Removes a random binding if the map is full, and otherwise makes one.
    pub fn change(&mut self) -> Change {
        self.changes += 1;
        if self.bound.len() >= self.max_bindings {
            let (pattern, to, _) = self.bound.swap_remove(self.rng.usize(..self.max_bindings));
            let list = self.destinations.get_mut(&pattern).unwrap();
            list.retain(|&other| other != to);
            if list.is_empty() {
                self.destinations.remove(&pattern);
            }
            return Change::Remove(pattern, to);
        }
        // The first word and the destination drift, so that neither ever comes back.
        let key = [self.changes / 200 + self.rng.u64(..50), self.rng.u64(..30), self.rng.u64(..9)];
        let shape = if self.rng.u16(..500) == 0 { 4 } else { self.rng.usize(..4) };
        let (pattern, to) = (patterns_of(key)[shape], self.changes / 6 + self.rng.u64(..100));
        let list = self.destinations.entry(pattern).or_default();
        if list.contains(&to) {
            return Change::Repeat(pattern, to);
        }
        list.push(to);
        self.bound.push((pattern, to, key));
        Change::Add(pattern, to)
    }

    /// A key that reaches somebody, and seldom comes again.
    pub fn cold_key(&mut self) -> Words {
        self.rng.choice(&self.bound).unwrap().2
    }

    /// One of a few keys, each of which lasts for about a hundred of its turns.
    pub fn hot_key(&mut self) -> Words {
        let index = self.rng.usize(..HOT_KEYS);
        if self.rng.u8(..100) == 0 {
            self.hot_keys[index] = self.cold_key();
        }
        self.hot_keys[index]
    }

    /// Each bound pattern that matches `key`, with its destinations.
    pub fn matches(&self, key: Words) -> impl Iterator<Item = (Words, &[u64])> {
        let bound = |pattern| Some((pattern, &self.destinations.get(&pattern)?[..]));
        patterns_of(key).into_iter().filter_map(bound)
    }

    /// The destinations of `key`, in order.
    pub fn route(&self, key: Words) -> Vec<u64> {
        distinct(self.matches(key).flat_map(|(_, destinations)| destinations))
    }
}
