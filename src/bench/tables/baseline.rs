//! The usual way to route, done well: a mutable trie with hash-map children and sorted
//! destination vectors, whose result is sorted and de-duplicated.
//!
//! Nodes are named for AMQP's wildcards. The other dialects are translated when a pattern is
//! bound, so the walk is the same for all three. Nothing is checked for validity.
//!
//! Every ratio the project reports is against this trie, so anything that makes it faster
//! without changing its kind belongs here.

use hashbrown::HashMap;
use hashbrown::hash_map::EntryRef;
use smallvec::SmallVec;

use crate::Dialect;
use crate::bench::contender::Edit;
use crate::bench::input::texts::words;

#[derive(Clone)]
pub struct Trie {
    pub dialect: Dialect,
    root: Node,
}

#[derive(Clone, Default)]
struct Node {
    /// Children lie in the map itself: a box around each would cost one more cache miss a word.
    literals: HashMap<Box<[u8]>, Node>,
    star: Option<Box<Node>>,
    hash: Option<Box<Node>>,
    destinations: Vec<u32>,
}

/// A reader's own buffers, kept between routes so that it does not allocate them each time.
#[derive(Clone, Default)]
pub struct Scratch {
    found: Vec<u32>,
    lists_found: usize,
    /// For each `#` below another, by address: how many of the key's suffixes it has tried.
    suffixes_tried: HashMap<usize, usize>,
}

/// One step of a pattern.
pub enum Step<'p> {
    Literal(&'p [u8]),
    /// Exactly one word.
    Star,
    /// Zero or more words.
    Hash,
}

impl Trie {
    pub fn new<'p>(dialect: Dialect, all: impl IntoIterator<Item = (&'p [u8], u32)>) -> Self {
        let mut trie = Self { dialect, root: Node::default() };
        all.into_iter().for_each(|(pattern, destination)| trie.bind(pattern, destination));
        trie
    }

    #[inline]
    pub fn apply(&mut self, edits: &[Edit<'_>]) {
        for &edit in edits {
            match edit {
                Edit::Bind(pattern, to) => self.bind(pattern, to),
                Edit::Unbind(pattern, to) => _ = self.root.unbind(steps(self.dialect, pattern), to),
            }
        }
    }

    fn bind(&mut self, pattern: &[u8], destination: u32) {
        let node = steps(self.dialect, pattern).fold(&mut self.root, |node, step| match step {
            Step::Star => node.star.get_or_insert_default(),
            Step::Hash => node.hash.get_or_insert_default(),
            Step::Literal(word) => match node.literals.entry_ref(word) {
                EntryRef::Occupied(child) => child.into_mut(),
                EntryRef::Vacant(place) => place.insert_with_key(word.into(), Node::default()),
            },
        });
        if let Err(at) = node.destinations.binary_search(&destination) {
            node.destinations.insert(at, destination);
        }
    }

    /// The destinations that `key` reaches, each once.
    #[inline]
    pub fn route<'s>(&self, key: &[u8], scratch: &'s mut Scratch) -> &'s [u32] {
        let key: SmallVec<[&[u8]; 16]> = words(self.dialect, key).collect();
        scratch.found.clear();
        scratch.lists_found = 0;
        scratch.suffixes_tried.clear();
        if self.dialect == Dialect::Mqtt && key[0].starts_with(b"$") {
            // Such a topic is hidden from a filter that starts with a wildcard.
            if let Some(child) = self.root.literals.get(key[0]) {
                child.collect(&key[1..], false, scratch);
            }
        } else {
            self.root.collect(&key, false, scratch);
        }
        if scratch.lists_found > 1 {
            sort_and_dedup(&mut scratch.found);
        }
        &scratch.found
    }
}

impl Node {
    fn is_leaf(&self) -> bool {
        self.literals.is_empty() && self.star.is_none() && self.hash.is_none()
    }

    /// Returns whether this node is left with nothing, and should be removed.
    fn unbind<'p>(&mut self, mut steps: impl Iterator<Item = Step<'p>>, destination: u32) -> bool {
        match steps.next() {
            None => {
                if let Ok(at) = self.destinations.binary_search(&destination) {
                    self.destinations.remove(at);
                }
            }
            Some(Step::Star) => drop(self.star.take_if(|child| child.unbind(steps, destination))),
            Some(Step::Hash) => drop(self.hash.take_if(|child| child.unbind(steps, destination))),
            Some(Step::Literal(word)) => {
                let child = self.literals.get_mut(word);
                if child.is_some_and(|child| child.unbind(steps, destination)) {
                    self.literals.remove(word);
                }
            }
        }
        self.destinations.is_empty() && self.is_leaf()
    }

    fn collect(&self, key: &[&[u8]], below_hash: bool, scratch: &mut Scratch) {
        if let Some(hash) = &self.hash {
            hash.collect_as_hash(key, below_hash, scratch);
        }
        let Some((&word, rest)) = key.split_first() else {
            return self.deliver(scratch);
        };
        if let Some(child) = self.literals.get(word) {
            child.collect(rest, below_hash, scratch);
        }
        if let Some(star) = &self.star {
            star.collect(rest, below_hash, scratch);
        }
    }

    /// This node is a `#`: it takes any number of the key's words.
    fn collect_as_hash(&self, key: &[&[u8]], below_hash: bool, scratch: &mut Scratch) {
        if self.is_leaf() {
            return self.deliver(scratch);
        }
        // A `#` below another is reached many times. Trying each suffix once keeps the walk from
        // growing exponentially, and patterns with one `#` pay nothing for it.
        let mut shortest = 0;
        if below_hash {
            let entry = scratch.suffixes_tried.entry(std::ptr::from_ref(self).addr());
            let tried = entry.or_default();
            shortest = std::mem::replace(tried, (*tried).max(key.len() + 1));
        }
        for left in shortest..=key.len() {
            self.collect(&key[key.len() - left..], true, scratch);
        }
    }

    fn deliver(&self, scratch: &mut Scratch) {
        if !self.destinations.is_empty() {
            scratch.found.extend_from_slice(&self.destinations);
            scratch.lists_found += 1;
        }
    }
}

/// `found` is several sorted lists, end to end.
pub fn sort_and_dedup(found: &mut Vec<u32>) {
    // The stable sort merges the runs it finds, which pays only when they are long.
    if found.len() > 256 {
        found.sort();
    } else {
        found.sort_unstable();
    }
    found.dedup();
}

pub fn steps(dialect: Dialect, pattern: &[u8]) -> impl Iterator<Item = Step<'_>> {
    let (one, many) = (dialect.single_wildcard(), dialect.multi_wildcard());
    // NATS's `>` needs a word, so it is `*.#`. It can only be last.
    let is_nats = dialect == Dialect::Nats;
    let ends_in_many = is_nats && (pattern == b">" || pattern.ends_with(b".>"));
    let steps = words(dialect, pattern).map(move |word| match *word {
        [byte] if byte == one || (is_nats && byte == many) => Step::Star,
        [byte] if byte == many => Step::Hash,
        _ => Step::Literal(word),
    });
    steps.chain(ends_in_many.then_some(Step::Hash))
}

#[test]
fn the_baseline_frees_the_branches_it_unbinds() {
    let mut trie = Trie::new(Dialect::Amqp, [(&b"*.a.#.b"[..], 1)]);
    assert!(!trie.root.is_leaf());
    trie.apply(&[Edit::Unbind(b"*.a.#.b", 1)]);
    assert!(trie.root.is_leaf());
}
