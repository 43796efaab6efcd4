//! The trie's memory, as a reader sees it.
//!
//! A *cell* is eight bytes, a *block* is a run of cells, and a *segment* is one allocation that is
//! cut into blocks. An [`Address`] names a segment and a place in it. Cells are atomics only so
//! that safe Rust lets the writer fill one block while readers use others in the same segment.
//!
//! # Why `Relaxed` is enough
//!
//! Every access to a cell is `Relaxed`, an ordinary move. Two happens-before edges order them:
//!
//! 1. The writer fills a block before the swap that publishes it. A reader gets to the block only
//!    from a table that it loaded, and that load is an `Acquire` of the swap's `Release`.
//! 2. The writer fills the block again only when it is the last owner of every table that showed
//!    it. A reader's last access comes before it lets go of its table, which is a `Release`. The
//!    writer makes the `Acquire` when it finds itself the last owner.
//!
//! So each read of a cell comes after the write that it should see, and before the next one. This
//! covers only the cells that were written for a block, so readers keep to those: each format says
//! how long it is. Tests fill all other cells with [`POISON`], and reading one fails. Prefetching
//! may go further, since it reads nothing.

use std::sync::atomic::Ordering::Relaxed;

use super::pages::Pages;
use crate::sync::AtomicU64;

/// The number of a published table, and of the time in which the writer made it.
pub(crate) type Epoch = u64;

pub(crate) const CELL_BYTES: usize = 8;

/// A block's first cell is the store's own, and holds the epoch of its birth.
pub(crate) const HEADER_CELLS: usize = 1;

/// The cells in a *unit*. Blocks start at whole units, which lets 29 bits address 16 GiB.
pub(super) const ALIGNMENT: usize = 4;
const OFFSET_BITS: u32 = 11;

/// The cells in a segment at most, 64 KiB, unless it is a single block. Zeroing that much fresh
/// memory is the longest step of a change.
pub(super) const SEGMENT_CELLS: usize = ALIGNMENT << OFFSET_BITS;
/// The most segments. The last number is left out, so that an address of all ones can mean "nothing".
pub(super) const MAX_SEGMENTS: usize = (1 << (Address::BITS - OFFSET_BITS)) - 1;

/// In tests, the contents of a cell that nobody may read.
pub(super) const POISON: u64 = 0xdead_f00d_dead_f00d;

pub(crate) struct Cell(AtomicU64);

impl Cell {
    #[inline]
    pub fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    pub(super) fn unused() -> Self {
        Self::new(if cfg!(test) { POISON } else { 0 })
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        let value = self.0.load(Relaxed);
        assert!(!cfg!(test) || value != POISON, "a cell was read outside any live block");
        value
    }

    /// Writes the cell, whose block must not have been published yet.
    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

/// Where a block is: its segment's number, and its place in that segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address(pub u32);

impl Address {
    pub const BITS: u32 = 29;

    #[inline]
    pub(super) fn new(segment: usize, unit: usize) -> Self {
        Self((segment << OFFSET_BITS | unit) as u32)
    }

    #[inline(always)]
    pub(super) fn segment(self) -> usize {
        (self.0 >> OFFSET_BITS) as usize
    }

    /// The block's place in its segment, in steps of [`ALIGNMENT`] cells.
    #[inline(always)]
    pub(super) fn unit(self) -> usize {
        self.0 as usize & ((1 << OFFSET_BITS) - 1)
    }
}

/// Segments in one section of their array. Changing a shared array copies a section, but segments
/// change seldom, so it can be long. One section holds a few million bindings.
pub(super) const SECTION: usize = 4096;

/// The segments of one version. It keeps them allocated; only holding its table keeps the writer
/// from reusing the blocks in them.
pub(crate) type Blocks = Pages<Cell, SECTION>;

impl Blocks {
    /// The cells from the start of `block` to the end of its segment.
    #[inline(always)]
    pub fn get(&self, block: Address) -> &[Cell] {
        &self.page(block.segment())[block.unit() * ALIGNMENT..]
    }
}

/// Fills `to` from the start of `from`. The compiler does not unroll a loop over atomics by itself.
#[inline(always)]
pub(crate) fn copy_cells(from: &[Cell], to: &[Cell]) {
    let ((to_eights, to_rest), (from_eights, from_rest)) =
        (to.as_chunks::<8>(), from[..to.len()].as_chunks::<8>());
    for (to, from) in to_eights.iter().zip(from_eights) {
        (0..8).for_each(|index| to[index].set(from[index].get()));
    }
    to_rest.iter().zip(from_rest).for_each(|(to, from)| to.set(from.get()));
}

/// The epoch in which `block` was written.
#[inline(always)]
pub(crate) fn born(block: &[Cell]) -> Epoch {
    block[0].get()
}
