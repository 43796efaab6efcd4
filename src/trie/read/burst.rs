//! Walking a *burst* of keys together, so that their waits for main memory overlap.
//!
//! One route in a large table waits for a branch, then for a bucket, and then for a row, and cannot ask
//! for any of them before it has the last. Here every key asks for its branch, then every key for its
//! bucket, and so on. By the time the last key has asked, the first key's answer is there.
//!
//! ```text
//!   one at a time    a: branch ···· bucket ···· row ····  b: branch ···· bucket ···· row ····
//!   in a burst       branches a b c ·  buckets a b c ·  rows a b c ·
//! ```
//!
//! That also leaves time to fetch only the cache lines that are needed, where a lone route asks for a
//! whole bucket at once.

use std::ops::ControlFlow;

use super::is_too_large;
use super::walk::Walk;
use crate::syntax::Grammar;
use crate::trie::format::{Edge, Inner, Kind, Link, Row, RowAt, Step, View};

/// The most keys in a burst. The first key's cache lines have arrived when the last has asked.
pub(crate) const BURST_KEYS: usize = 16;

/// The memory is kept from one burst to the next.
#[derive(Default)]
pub(crate) struct Burst {
    walks: [Walk; BURST_KEYS],
    /// The rows that may match, key after key.
    candidates: Vec<RowAt>,
    /// Where each key's candidates start, and where the last key's end.
    starts: [usize; BURST_KEYS + 1],
}

impl Burst {
    /// Finds the rows that may match each of at most [`BURST_KEYS`] valid keys.
    pub fn start(&mut self, view: &View<'_>, grammar: &Grammar, keys: &[&[u8]]) {
        let (view, walks) = (&view.fetching_signatures(), &mut self.walks[..keys.len()]);
        walks.iter_mut().zip(keys).for_each(|(walk, key)| walk.key.read(key, grammar, view.hasher));
        if !view.is_cached() {
            prefetch_paths(view, walks);
        }
        walks.iter_mut().for_each(|walk| walk.find_buckets(view));
        self.candidates.clear();
        for (walk, end) in walks.iter().zip(&mut self.starts[1..]) {
            let _ = walk.scan(view, |bucket, index| {
                self.candidates.push(bucket.prefetch_row(index));
                ControlFlow::Continue(())
            });
            *end = self.candidates.len();
        }
    }

    /// Shows `visit` each row that matches the key at `index`, once.
    #[inline(always)]
    pub fn for_each<'a>(
        &mut self,
        view: &View<'a>,
        index: usize,
        mut visit: impl FnMut(Row<'a>, RowAt),
    ) {
        let walk = &mut self.walks[index];
        for &at in &self.candidates[self.starts[index]..self.starts[index + 1]] {
            let row = view.row(at);
            if walk.key.matches(row) {
                visit(row, at);
            }
        }
        walk.end();
    }

    /// Gives back the memory that an unusually large burst took.
    #[inline]
    pub fn end(&mut self) {
        if is_too_large(&self.candidates) {
            self.candidates = Vec::new();
        }
    }
}

/// Brings into the cache the nodes and branches that the keys' own words lead through. It takes one
/// link for each key in turn, in a loop so short that the processor has many loads under way.
#[inline(never)]
fn prefetch_paths(view: &View<'_>, walks: &[Walk]) {
    // For each key: its link, what is left of the step being placed, and the steps after that.
    let mut places = [(Link::NONE, Step::ROOT, &[][..]); BURST_KEYS];
    for (place, walk) in places.iter_mut().zip(walks) {
        *place = (view.root, Step::ROOT, walk.key.steps());
    }
    let mut is_moving = true;
    while std::mem::take(&mut is_moving) {
        for (link, step, steps) in &mut places {
            let slot = match (link.kind(), steps.split_first()) {
                (Kind::Branch, _) => {
                    let slot = link.slot_for(*step, 0);
                    step.0 <<= link.width();
                    slot
                }
                (Kind::Node, Some((&next, later))) => {
                    (*step, *steps) = (next, later);
                    Edge::Word as usize
                }
                _ => continue,
            };
            (*link, is_moving) = (Inner::read(view.blocks, *link).child(slot), true);
        }
    }
    // A prefetch waits until its address is translated, which in a large table is a cache miss too.
    // Back to back, those waits overlap.
    let buckets = places.iter().map(|place| place.0).filter(|link| link.is_bucket());
    buckets.for_each(|bucket| bucket.prefetch(view.blocks));
}
