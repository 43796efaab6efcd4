//! The two kinds of block that hold links.
//!
//! ```text
//! node     header │ tag, with its own step │ words, * │ #, end
//! branch   header │ tag │ 2 to 64 slots, two to a cell
//! ```
//!
//! A *node* stands for one word or wildcard of its patterns. It has a link for each thing that can come
//! next: a literal word, `*`, `#`, or the end. Where there are too many different words for one
//! bucket, a *branch* divides them, and picks a slot by the top bits of a word's hash.
//!
//! As in extendible hashing, one child may fill an aligned *run* of slots. So a branch can double its
//! width to split one full bucket, and leave the others as they are:
//!
//! ```text
//!   [ A │ B ]   doubles to   [ A │ A │ B │ B ]   and B splits:   [ A │ A │ B0 │ B1 ]
//! ```
//!
//! Only a branch of the greatest width has branches as children.

use std::ops::Range;

use prefetch_index::prefetch_index;

use super::link::NODE;
use super::{BODY, Kind, Link, MAX_WIDTH, Step, Tag, View};
use crate::store::{Blocks, Cell, Store};

/// A node or a branch.
#[derive(Clone, Copy)]
pub(in crate::trie) struct Inner<'a> {
    link: Link,
    block: &'a [Cell],
}

impl<'a> Inner<'a> {
    #[inline(always)]
    pub fn read(blocks: &'a Blocks, link: Link) -> Self {
        Self { link, block: blocks.get(link.address()) }
    }

    pub fn write_node(store: &mut Store, step: Step, children: [Link; 4]) -> Link {
        Self::write(store, NODE, step.0, &children)
    }

    pub fn write_branch(store: &mut Store, children: &[Link]) -> Link {
        Self::write(store, children.len().ilog2() as u8, 0, children)
    }

    fn write(store: &mut Store, kind: u8, extra: u32, children: &[Link]) -> Link {
        let mut pairs = [0; 1 << (MAX_WIDTH - 1)];
        for (pair, &[low, high]) in pairs.iter_mut().zip(children.as_chunks().0) {
            *pair = u64::from(low.0) | u64::from(high.0) << 32;
        }
        let tag = Tag { kind, flags: 0, count: 0, extra }.bits();
        Link::with_code(store.write(&[&[tag], &pairs[..children.len() / 2]]), kind)
    }

    /// The block at `link` if it may be changed where it is, or else a private copy that replaces it.
    #[inline(always)]
    pub fn make_writable(store: &'a mut Store, link: Link) -> Self {
        let (address, block) = store.make_writable(link.address(), link.cells());
        Self { link: Link::with_code(address, link.code()), block }
    }

    #[inline(always)]
    pub fn link(self) -> Link {
        self.link
    }

    /// Starts loading as much as the widest branch has, for a writer that is going to copy it.
    #[inline(always)]
    pub fn prefetch_all(self) {
        (0..5).for_each(|line| prefetch_index(self.block, 8 * line));
    }

    /// The step that this node stands for.
    #[inline(always)]
    pub fn step(self) -> Step {
        Step(Tag::of(self.block).extra)
    }

    /// This node's links, in the order of [`Edge::ALL`](super::Edge::ALL).
    #[inline(always)]
    pub fn edges(self) -> [Link; 4] {
        let [high, low] = [self.block[BODY + 1].get(), self.block[BODY].get()];
        [low, low >> 32, high, high >> 32].map(|bits| Link(bits as u32))
    }

    #[inline(always)]
    pub fn child(self, slot: usize) -> Link {
        Link((self.block[BODY + slot / 2].get() >> (slot % 2 * 32)) as u32)
    }

    #[inline]
    pub fn slots(self) -> usize {
        self.link.slots()
    }

    /// Each child once.
    pub fn children(self) -> impl Iterator<Item = Link> {
        let starts_run = move |&slot: &usize| slot == 0 || self.child(slot - 1) != self.child(slot);
        let children = (0..self.slots()).filter(starts_run).map(move |slot| self.child(slot));
        children.filter(|&child| child != Link::NONE)
    }

    /// The largest aligned run of slots round `slot` that all hold the same. In a node, that slot.
    #[inline]
    pub fn run(self, slot: usize) -> Range<usize> {
        let (child, mut run) = (self.child(slot), slot..slot + 1);
        while self.link.is_branch() && run.len() < self.slots() {
            let buddy = run.start ^ run.len();
            // A child that is there fills its whole run, so one slot speaks for the buddy.
            let slots = if child == Link::NONE { run.len() } else { 1 };
            if !(buddy..buddy + slots).all(|slot| self.child(slot) == child) {
                break;
            }
            run = run.start.min(buddy)..run.start.max(buddy) + run.len();
        }
        run
    }

    /// Whether every child of this branch fills two slots or more.
    #[inline]
    pub fn comes_in_pairs(self) -> bool {
        let is_pair = |bits: u64| bits >> 32 == bits & u64::from(u32::MAX);
        self.block[BODY..self.link.cells()].iter().all(|cell| is_pair(cell.get()))
    }

    /// Only for a private block.
    #[inline]
    pub fn set(self, slots: Range<usize>, child: Link) {
        slots.for_each(|slot| self.set_one(slot, child));
    }

    /// Puts `child` in `slot`, and in the rest of that slot's [run](Self::run). Only for a private block.
    #[inline(always)]
    pub fn set_run(self, slot: usize, child: Link) {
        if !self.link.is_branch() || self.child(slot ^ 1) != self.child(slot) {
            return self.set_one(slot, child);
        }
        let run = self.run(slot);
        let pair = u64::from(child.0) << 32 | u64::from(child.0);
        self.block[BODY..][run.start / 2..run.end / 2].iter().for_each(|cell| cell.set(pair));
    }

    #[inline(always)]
    fn set_one(self, slot: usize, child: Link) {
        let (cell, shift) = (&self.block[BODY + slot / 2], slot % 2 * 32);
        cell.set(cell.get() & !(u64::from(u32::MAX) << shift) | u64::from(child.0) << shift);
    }
}

impl View<'_> {
    /// Goes down the branches from `link`, if it is one, to where `step` belongs.
    #[inline(always)]
    pub(in crate::trie) fn past_branches(&self, mut link: Link, mut step: Step) -> Link {
        while link.is_branch() {
            let slot = link.slot_for(step, 0);
            step.0 <<= link.width();
            link = Inner::read(self.blocks, link).child(slot);
        }
        link
    }

    /// The bucket where the path of these steps belongs, if there is one.
    #[inline]
    pub(in crate::trie) fn bucket_for(&self, steps: &[Step]) -> Option<Link> {
        let mut link = self.root;
        for (depth, &step) in steps.iter().enumerate() {
            link = self.past_branches(link, step);
            if link.kind() != Kind::Node {
                break;
            }
            let node = Inner::read(self.blocks, link);
            if node.step() != step {
                return None;
            }
            link = node.child(steps[depth + 1].edge() as usize);
        }
        link.is_bucket().then_some(link)
    }
}
