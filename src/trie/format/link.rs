//! A link: the address of a bucket, a node or a branch, and which of those it is.
//!
//! ```text
//! link   31              3 2    0
//!        │    address     │ code │
//! ```

use prefetch_index::prefetch_index;

use super::tag::{BODY, CHUNK, Tag};
use super::{Edge, Step};
use crate::store::{Address, Blocks};

/// The most bits of a hash that one branch takes. Five levels use up a step's thirty.
pub(in crate::trie) const MAX_WIDTH: u32 = 6;

/// An address, with what lies there in the low three bits. So a walk need not read a branch's tag,
/// and can put a bucket aside without touching it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::trie) struct Link(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::trie) enum Kind {
    None,
    Bucket,
    Branch,
    Node,
}

/// A link's low three bits are its *code*: one of these, or from 1 to 6 for a branch of that width.
pub(super) const BUCKET: u8 = 0;
pub(super) const NODE: u8 = 7;

impl Link {
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    pub(super) fn with_code(address: Address, code: u8) -> Self {
        Self(address.0 << 3 | u32::from(code))
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0 >> 3)
    }

    #[inline(always)]
    pub(super) fn code(self) -> u8 {
        self.0 as u8 & 7
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.code() {
            BUCKET => Kind::Bucket,
            NODE if self == Self::NONE => Kind::None,
            NODE => Kind::Node,
            _ => Kind::Branch,
        }
    }

    #[inline(always)]
    pub fn is_bucket(self) -> bool {
        self.code() == BUCKET
    }

    #[inline(always)]
    pub fn is_branch(self) -> bool {
        (1..NODE).contains(&self.code())
    }

    /// The bits of a hash that this branch takes.
    #[inline(always)]
    pub fn width(self) -> u32 {
        u32::from(self.code())
    }

    /// The slot of this branch for `step`. The branches above have taken the first `used` bits of its hash.
    #[inline(always)]
    pub fn slot_for(self, step: Step, used: u32) -> usize {
        (step.0 << used >> (u32::BITS - self.width())) as usize
    }

    /// The slots in this node or branch.
    #[inline]
    pub(super) fn slots(self) -> usize {
        if self.code() == NODE { Edge::ALL.len() } else { 1 << self.width() }
    }

    /// The cells that this node or branch has in use.
    #[inline(always)]
    pub(super) fn cells(self) -> usize {
        BODY + [0, 1, 2, 4, 8, 16, 32, Edge::ALL.len() / 2][usize::from(self.code())]
    }

    /// Starts loading the block's first cache line.
    #[inline(always)]
    pub fn prefetch(self, blocks: &Blocks) {
        prefetch_index(blocks.get(self.address()), 0);
    }
}

/// A link to the block at `address`, unless it is a chunk of a list.
pub(in crate::trie) fn link_to(blocks: &Blocks, address: Address) -> Option<Link> {
    let kind = Tag::of(blocks.get(address)).kind;
    (kind != CHUNK).then(|| Link::with_code(address, kind))
}
