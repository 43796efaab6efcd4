//! A place in the trie and the way down to it: all that path copying needs.
//!
//! Blocks have no links to their parents, since many versions share a block under different parents.
//! So a cursor notes each node and branch as it goes down. When the place gets a new link, it goes back
//! up that list and replaces each of them by a copy that has the new child.

use std::mem;
use std::ops::Range;

use smallvec::SmallVec;

use crate::store::{Address, Blocks, Store};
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

/// The way from the root to a *place*: the last parent's slot, with any neighbours that hold the same
/// child. With no parent, the place is the root.
pub(super) struct Cursor<'p> {
    root: Link,
    steps: &'p [Step],
    parents: SmallVec<[Parent; 12]>,
}

impl<'p> Cursor<'p> {
    /// A cursor at the root, for the path that has these `steps`.
    #[inline]
    pub fn new(root: Link, steps: &'p [Step]) -> Self {
        Self { root, steps, parents: SmallVec::new() }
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

    /// The link at the place.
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
            let inner = Inner::read(blocks, link);
            inner.prefetch_all();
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
    }

    /// Puts `link` at the place. The caller frees what was there.
    #[inline]
    pub fn set(&mut self, store: &mut Store, link: Link) {
        self.set_below(store, self.parents.len(), link);
    }

    /// Puts `link` in some slots of the last parent.
    pub fn set_slots(&mut self, store: &mut Store, slots: Range<usize>, link: Link) {
        self.change_parent(store, self.parents.len() - 1, |parent| parent.set(slots, link));
    }

    /// Replaces the parent at `block` by a copy, for a store that wants that block moved.
    pub fn move_parent(&mut self, store: &mut Store, block: Address) {
        let level = self.parents.iter().position(|parent| parent.link.address() == block);
        self.change_parent(store, level.expect("a block is above its rows"), |_| ());
    }

    /// Changes the parent at `level`, or else a copy that takes its place.
    fn change_parent(&mut self, store: &mut Store, level: usize, change: impl FnOnce(Inner<'_>)) {
        let parent = Inner::make_writable(store, self.parents[level].link);
        change(parent);
        let link = parent.link();
        if mem::replace(&mut self.parents[level].link, link) != link {
            self.set_below(store, level, link);
        }
    }

    /// Path copying: puts `link` under the first `parents` parents. A parent that readers can see
    /// is replaced by a private copy, which must then be put under its own parent, and so on up.
    fn set_below(&mut self, store: &mut Store, parents: usize, mut link: Link) {
        for parent in self.parents[..parents].iter_mut().rev() {
            let writable = Inner::make_writable(store, parent.link);
            writable.set_run(parent.slot, link);
            link = writable.link();
            if mem::replace(&mut parent.link, link) == link {
                return;
            }
        }
        self.root = link;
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
}
