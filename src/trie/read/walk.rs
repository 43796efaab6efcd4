//! Finding the rows that match a key. It does what [`untuned`](super::untuned) does, in two stages.
//!
//! The first stage goes down the nodes and branches. It does not read the buckets that it reaches: it
//! lists them, and asks the processor to fetch them. The second stage reads them. In a large table each
//! bucket is a wait for main memory, and this way those waits overlap.
//!
//! The first stage is made of *descents*. A descent follows the key's words down the trie. Where a
//! node also has a link for `*`, it notes that link as a *fork*, and comes back to it afterwards.
//!
//! ```text
//!   key a.b       root ── a ── b ──▶ bucket      first the descent a, b
//!                   │     └─── * ──▶ bucket      then the fork that it left at a
//!                   └──── * ───────▶ bucket      then the one that it left at the root
//! ```
//!
//! A pattern's *head* is its words before the first `#`, its *tail* those after the last, and its
//! *middle* whatever lies between. One descent finds the heads. Under each first `#`, one finds the tails,
//! by taking the key's words from the end. Under each later `#`, a descent starts from every word.

use std::hint::cold_path;
use std::ops::ControlFlow;

use hashbrown::{HashMap, HashSet};

use super::key::Key;
use super::{grown_to, is_too_large};
use crate::syntax::Grammar;
use crate::trie::format::{
    Bucket, Inner, Kind, Link, Path, Row, RowAt, Shape, Signature, Step, View,
};
use crate::trie::stamps::{Anchors, anchors_of_key};

/// One key's walk. Its memory is kept from key to key, so that routing does not allocate.
#[derive(Default)]
pub(crate) struct Walk {
    pub(super) key: Key,
    /// The `*` links that a descent has yet to follow.
    forks: Vec<Fork>,
    reached: Reached,
}

/// A link, and the words of the key that are still to be matched below it.
#[derive(Clone, Copy)]
struct Fork {
    link: Link,
    first: u32,
    end: u32,
}

impl Default for Fork {
    fn default() -> Self {
        Self { link: Link::NONE, first: 0, end: 0 }
    }
}

/// What the first stage has found so far.
#[derive(Default)]
struct Reached {
    /// The buckets that the second stage is to read, but for those in `floating`.
    buckets: Vec<Link>,
    /// The buckets that a word between two `#`s led to, each with the bits of the words that did. A
    /// long key sets so many bits that every row's signature would pass. So a row in one of these must
    /// also have the bits of a word that led there.
    floating: Vec<(Link, Signature)>,
    places_in_floating: HashMap<Link, usize>,
    /// The nodes of patterns' first `#`s, from which descents for their tails are yet to start.
    tails: Vec<Fork>,
    /// The same for later `#`s, and the middles.
    middles: Vec<Fork>,
    /// What lies under a later `#` can be reached from several words, and counts once.
    seen: HashSet<Link>,
    #[cfg(test)]
    visits: usize,
}

/// Which part of its patterns a descent is matching. They are numbers so that each gets its own copy
/// of the loop, with no test of the part inside it.
const HEAD: u8 = 0;
const TAIL: u8 = 1;
const MIDDLE: u8 = 2;

impl Walk {
    /// The first stage, for a valid key.
    #[inline(always)]
    pub fn start(&mut self, view: &View<'_>, grammar: &Grammar, key: &[u8]) {
        self.key.read(key, grammar, view.hasher);
        self.find_buckets(view);
    }

    /// The first stage, for a made-up key: the pattern of `path`, with each wildcard replaced by a word
    /// that no pattern has. Any pattern that matches all keys of `path` must match that one.
    pub fn start_at_sample(&mut self, view: &View<'_>, path: &Path, is_hidden: bool) {
        self.key.read_sample(path, is_hidden, view.hasher);
        self.find_buckets(view);
    }

    /// The first stage, for the key that has been read.
    #[inline(never)]
    pub(super) fn find_buckets(&mut self, view: &View<'_>) {
        let steps = self.key.steps();
        // A descent leaves at most one fork behind for each word, and writes one more.
        let (forks, reached) = (grown_to(&mut self.forks, steps.len() + 1), &mut self.reached);
        reached.buckets.clear();
        reached.floating.clear();
        reached.descend::<HEAD>(
            view,
            steps,
            forks,
            Fork { link: view.root, first: 0, end: steps.len() as u32 },
        );
        if !reached.tails.is_empty() {
            reached.descend_after_many(view, steps, forks);
        }
    }

    /// The second stage: shows `visit` each row that matches, once.
    #[inline(always)]
    pub fn for_each<'a>(&mut self, view: &View<'a>, mut visit: impl FnMut(Row<'a>, RowAt)) {
        let _ = self.try_for_each(
            view,
            #[inline(always)]
            |row, at| {
                visit(row, at);
                ControlFlow::Continue(())
            },
        );
    }

    /// The same, until `visit` has seen enough.
    #[inline(always)]
    pub fn try_for_each<'a>(
        &mut self,
        view: &View<'a>,
        mut visit: impl FnMut(Row<'a>, RowAt) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let flow = self.scan(
            view,
            #[inline(always)]
            |bucket, index| {
                let (row, at) = bucket.row_and_place(index);
                if self.key.matches(row) { visit(row, at) } else { ControlFlow::Continue(()) }
            },
        );
        self.end();
        flow
    }

    /// Shows `visit` each row of the buckets that were reached whose signature allows a match.
    #[inline(always)]
    pub(super) fn scan<'a>(
        &self,
        view: &View<'a>,
        mut visit: impl FnMut(Bucket<'a>, usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        // Most buckets have no words after a `#`, so the bits for those are made only when needed.
        let mut wider = None;
        for &link in &self.reached.buckets {
            let bucket = Bucket::read(view.blocks, link);
            let offered = match bucket.shape() {
                Shape::Fixed | Shape::Open => self.key.signature(),
                shape => wider.get_or_insert_with(|| self.key.signatures_after_many())
                    [usize::from(shape == Shape::Floating)],
            };
            bucket.for_each_passing(
                #[inline(always)]
                |row| row.is_within(offered),
                #[inline(always)]
                |index| visit(bucket, index),
            )?;
        }
        if self.reached.floating.is_empty() {
            return ControlFlow::Continue(());
        }
        cold_path();
        let [_, offered] = self.key.signatures_after_many();
        self.reached.floating.iter().try_for_each(|&(link, words)| {
            let bucket = Bucket::read(view.blocks, link);
            let passes = |row: Signature| row.may_share_a_word(words) & row.is_within(offered);
            bucket.for_each_passing(passes, |index| visit(bucket, index))
        })
    }

    /// The anchors of a valid key. It walks nowhere.
    pub fn anchors(&mut self, view: &View<'_>, grammar: &Grammar, key: &[u8]) -> Anchors {
        self.key.read(key, grammar, view.hasher);
        let anchors = anchors_of_key(self.key.steps()).collect();
        self.end();
        anchors
    }

    /// Gives back the memory that an unusually large walk took.
    #[inline(always)]
    pub(super) fn end(&mut self) {
        if self.key.is_too_large() | is_too_large(&self.reached.buckets) {
            cold_path();
            *self = Self::default();
        }
    }

    /// How many rows the second stage would compare with the key.
    #[cfg(test)]
    pub fn candidates(&self, view: &View<'_>) -> usize {
        let mut rows = 0;
        let _ = self.scan(view, |_, _| {
            rows += 1;
            ControlFlow::Continue(())
        });
        rows
    }

    /// The nodes visited by all walks so far.
    #[cfg(test)]
    pub fn visits(&self) -> usize {
        self.reached.visits
    }
}

impl Reached {
    /// One descent from `start`, and then one from each fork that it leaves, latest first.
    #[inline(always)]
    fn descend<const PART: u8>(
        &mut self,
        view: &View<'_>,
        steps: &[Step],
        forks: &mut [Fork],
        start: Fork,
    ) {
        let Fork { mut link, mut first, mut end } = start;
        // The word that led to `link`. A branch uses part of a hash, so a node may be another word's.
        let (mut word, mut open) = (None, 0);
        loop {
            if link.is_bucket() {
                match word {
                    Some(word) if PART == MIDDLE => self.add_floating(view, link, word),
                    _ => self.add_bucket::<PART>(view, link),
                }
            } else if link != Link::NONE
                && let node = Inner::read(view.blocks, link)
                && word.is_none_or(|word| node.step() == word)
            {
                #[cfg(test)]
                {
                    self.visits += 1;
                }
                let [words, one, many, ends] = node.edges();
                if many != Link::NONE {
                    self.meet_many::<PART>(view, Fork { link: many, first, end });
                }
                // After a `#`, a pattern can end with words of the key left over.
                if (PART != HEAD || first == end) && ends != Link::NONE {
                    self.add_all::<PART>(view, ends);
                }
                if first < end {
                    let step = steps[if PART == TAIL { end - 1 } else { first } as usize];
                    (first, end) = if PART == TAIL { (first, end - 1) } else { (first + 1, end) };
                    // Always written and counted only if there: an `if` would be mispredicted.
                    forks[open] = Fork { link: one, first, end };
                    open += usize::from(one != Link::NONE);
                    (link, word) = (view.past_branches(words, step), Some(step));
                    continue;
                }
            }
            if open == 0 {
                return;
            }
            open -= 1;
            (Fork { link, first, end }, word) = (forks[open], None);
        }
    }

    #[inline(always)]
    fn add_bucket<const PART: u8>(&mut self, view: &View<'_>, bucket: Link) {
        if PART != MIDDLE || self.seen.insert(bucket) {
            view.prefetch_bucket(bucket);
            self.buckets.push(bucket);
        }
    }

    fn add_floating(&mut self, view: &View<'_>, bucket: Link, word: Step) {
        let place = *self.places_in_floating.entry(bucket).or_insert_with(|| {
            view.fetching_signatures().prefetch_bucket(bucket);
            self.floating.push((bucket, Signature::default()));
            self.floating.len() - 1
        });
        self.floating[place].1.add(Signature::anywhere(word));
    }

    /// Adds the buckets under a node's end, where branches only tell groups apart.
    #[inline(never)]
    fn add_all<const PART: u8>(&mut self, view: &View<'_>, link: Link) {
        match link.kind() {
            Kind::Bucket => self.add_bucket::<PART>(view, link),
            _ => Inner::read(view.blocks, link)
                .children()
                .for_each(|child| self.add_all::<PART>(view, child)),
        }
    }

    /// A node has a link for `#`. If there are nodes below it, they wait for descents of their own.
    #[inline(always)]
    fn meet_many<const PART: u8>(&mut self, view: &View<'_>, many: Fork) {
        if many.link.is_bucket() {
            self.add_bucket::<PART>(view, many.link);
        } else if PART == HEAD {
            self.tails.push(many);
        } else if self.seen.insert(many.link) {
            self.middles.push(many);
        }
    }

    /// Descents in the middle go from left to right, so a `#` below another is first met at the
    /// earliest word that it ever will be, and can be ignored after that.
    #[inline(never)]
    fn descend_after_many(&mut self, view: &View<'_>, steps: &[Step], forks: &mut [Fork]) {
        while let Some(tail) = self.tails.pop() {
            self.descend::<TAIL>(view, steps, forks, tail);
        }
        if self.middles.is_empty() {
            return;
        }
        while let Some(middle) = self.middles.pop() {
            // In `#.#.#` no word comes next, and then one start is as good as any.
            let [words, one, ..] = Inner::read(view.blocks, middle.link).edges();
            let last = if [words, one] == [Link::NONE; 2] { middle.first } else { middle.end };
            for first in middle.first..=last {
                self.descend::<MIDDLE>(view, steps, forks, Fork { first, ..middle });
            }
        }
        // Clearing takes as long as the set has ever been large.
        let (room, used) = (
            self.seen.capacity() + self.floating.capacity(),
            self.seen.len() + self.floating.len(),
        );
        if room > 16 * used.max(256) {
            (self.seen, self.places_in_floating, self.middles) = Default::default();
            self.floating.shrink_to_fit();
        }
        self.seen.clear();
        self.places_in_floating.clear();
    }
}
