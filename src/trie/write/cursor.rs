//! A place in the trie and the way down to it: all that path copying needs.

use std::ops::Range;

use smallvec::SmallVec;

use crate::store::{Blocks, Store};
use crate::trie::format::{BucketBuilder, Inner, Kind, Link, Step};

/// A node or a branch on the way down, and the slot that the way takes.
#[derive(Clone, Copy)]
pub(super) struct Parent {
    pub link: Link,
    pub slot: usize,
    /// The index of the step that is being placed below, and the bits of its hash used so far.
    pub depth: usize,
    pub used: u32,
}

/// The *place* is the run of slots that the last parent's slot is in, or the root if there is none.
pub(super) struct Cursor<'p> {
    root: Link,
    steps: &'p [Step],
    parents: SmallVec<[Parent; 12]>,
    /// How many parents, from the top, are known to be writable.
    writable: usize,
}

impl<'p> Cursor<'p> {
    /// At the root.
    #[inline]
    pub fn new(root: Link, steps: &'p [Step]) -> Self {
        Self { root, steps, parents: SmallVec::new(), writable: 0 }
    }

    /// The root, with all that this cursor has changed.
    #[inline]
    pub fn root(&self) -> Link {
        self.root
    }

    #[inline]
    pub fn parent(&self) -> Option<Parent> {
        self.parents.last().copied()
    }

    /// The index of the step that decides among what lies at the place.
    #[inline]
    pub fn depth(&self) -> usize {
        self.parent().map_or(0, |parent| parent.depth)
    }

    #[inline]
    pub fn get(&self, blocks: &Blocks) -> Link {
        self.parent()
            .map_or(self.root, |parent| Inner::read(blocks, parent.link).child(parent.slot))
    }

    /// Goes down as far as the path does: to a bucket, to nothing, or to a node for another step.
    #[inline]
    pub fn descend(&mut self, blocks: &Blocks) -> Link {
        let mut link = self.get(blocks);
        let (mut depth, mut used) =
            self.parent().map_or((0, 0), |parent| (parent.depth, parent.used));
        while matches!(link.kind(), Kind::Branch | Kind::Node) {
            link.prefetch_all(blocks);
            let inner = Inner::read(blocks, link);
            let slot;
            if link.is_branch() {
                slot = link.slot_for(self.steps[depth], used);
                used += link.width();
            } else if inner.step() == self.steps[depth] {
                (depth, used) = (depth + 1, 0);
                slot = self.steps[depth].edge() as usize;
            } else {
                break;
            }
            self.parents.push(Parent { link, slot, depth, used });
            link = inner.child(slot);
        }
        link
    }

    /// Goes up to the place of the last parent.
    #[inline]
    pub fn ascend(&mut self) {
        self.parents.pop();
        self.writable = self.writable.min(self.parents.len());
    }

    /// Path copying: replaces each parent that readers can see by a private copy, from the top.
    #[inline]
    pub fn make_writable(&mut self, store: &mut Store) {
        for level in self.writable..self.parents.len() {
            let link = self.parents[level].link;
            if !store.is_writable(link.address()) {
                self.parents[level].link = Inner::copy(store, link);
                self.set_below(store.blocks(), level, self.parents[level].link);
            }
        }
        self.writable = self.parents.len();
    }

    /// Puts `link` at the place. The caller frees what was there.
    #[inline]
    pub fn set(&mut self, store: &mut Store, link: Link) {
        self.make_writable(store);
        self.set_below(store.blocks(), self.parents.len(), link);
    }

    /// Puts `link` in some slots of the last parent.
    pub fn set_slots(&mut self, store: &mut Store, slots: Range<usize>, link: Link) {
        self.make_writable(store);
        Inner::read(store.blocks(), self.parents[self.parents.len() - 1].link).set(slots, link);
    }

    /// Puts the bucket `new` at the place, which has `old` or nothing.
    #[inline]
    pub fn replace_bucket(
        &mut self,
        store: &mut Store,
        old: Option<Link>,
        new: &BucketBuilder<'_>,
    ) {
        let new = new.write(store);
        self.set(store, new);
        if let Some(old) = old {
            store.free(old.address());
        }
    }

    /// Replaces the last parent, a branch, by one with `children`, and goes up to its place.
    pub fn replace_branch(&mut self, store: &mut Store, children: &[Link]) {
        let (old, new) =
            (self.parents[self.parents.len() - 1].link, Inner::write_branch(store, children));
        self.ascend();
        self.set(store, new);
        store.free(old.address());
    }

    /// Sets the place under the first `parents` parents, which are writable.
    #[inline]
    fn set_below(&mut self, blocks: &Blocks, parents: usize, link: Link) {
        match self.parents[..parents].last() {
            None => self.root = link,
            Some(parent) => {
                let inner = Inner::read(blocks, parent.link);
                inner.set(inner.run(parent.slot), link);
            }
        }
    }
}
