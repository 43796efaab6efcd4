//! The start of every block.
//!
//! Every block starts with a *header* cell, which the store owns, and then the trie's own *tag* cell:
//!
//! ```text
//! tag    63       32 31      16 15       8 7        0
//!        │  extra   │  count   │  flags   │   kind   │
//! ```

use crate::store::{Cell, HEADER_CELLS};

/// Where a block's own contents start.
pub(super) const BODY: usize = HEADER_CELLS + 1;

#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub kind: u8,
    pub flags: u8,
    pub count: usize,
    pub extra: u32,
}

/// The kind of a chunk. All others are the low bits of a link.
pub(super) const CHUNK: u8 = 8;

impl Tag {
    #[inline(always)]
    pub fn of(block: &[Cell]) -> Self {
        let bits = block[HEADER_CELLS].get();
        let count = usize::from((bits >> 16) as u16);
        Self { kind: bits as u8, flags: (bits >> 8) as u8, count, extra: (bits >> 32) as u32 }
    }

    #[inline]
    pub fn bits(self) -> u64 {
        let count = u16::try_from(self.count).expect("a block is split long before this");
        u64::from(self.kind)
            | u64::from(self.flags) << 8
            | u64::from(count) << 16
            | u64::from(self.extra) << 32
    }
}
