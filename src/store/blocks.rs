//! The writer's side of the blocks: allocating, freeing, and giving segments back.
//!
//! A block is *live* while the writer's trie has it, whether private or published. It is then
//! *dead* while an older table may show it, and then *free*.
//!
//! Free blocks are used again, latest first. When too many are free, the store
//! *drains* a sparse segment: it asks for its live blocks to be moved, one at a time, and drops it.

use std::iter;

use super::pages::PAGE_OVERHEAD;
use super::segment::{ALIGNMENT, MAX_SEGMENTS, SEGMENT_CELLS};
use super::space::{Segment, Space, State, block_cells};
use super::{
    Address, Blocks, CELL_BYTES, Cell, DeadLists, Epoch, HEADER_CELLS, Work, born, copy_cells,
};

/// Segments are drained while more than one cell is free for this many that are *taken*: live or dead.
const TAKEN_PER_FREE: usize = 5;
/// A new segment adds one block for this many taken ones of its size. That must leave fewer free
/// than `TAKEN_PER_FREE` allows, or growing would set off draining.
const TAKEN_PER_NEW: usize = 8;
/// Free cells that even an empty table may keep, so that a client that comes and goes does not get
/// a new segment each time.
const LEAST_SLACK: usize = 64;
/// Segments that are compared to choose one to drain.
const CANDIDATES: usize = 32;

/// Sizes that tests shrink, to make rare steps common.
#[derive(Clone, Copy)]
pub(crate) struct StoreTuning {
    pub segment_cells: usize,
    pub max_segments: usize,
    /// A table may keep as many free cells as it has live ones, up to this many. Copying a path
    /// needs a free block of each size on it, however small the table is.
    pub slack_cells: usize,
}

impl Default for StoreTuning {
    fn default() -> Self {
        Self { segment_cells: SEGMENT_CELLS, max_segments: MAX_SEGMENTS, slack_cells: 8192 }
    }
}

/// Bytes, by what they are for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub live: usize,
    /// Kept for replaced tables.
    pub garbage: usize,
    pub spare: usize,
}

/// The outcome of one step of [`Store::shrink`].
pub(crate) enum Shrink {
    /// Few enough blocks are free.
    Done,
    Progress,
    /// The caller is to copy this live block and free it.
    Move(Address),
}

#[derive(Default)]
pub(crate) struct Store {
    blocks: Blocks,
    pub dead: DeadLists,
    space: Space,
    draining: Option<usize>,
    /// Where the search for a sparse segment goes on.
    cursor: usize,
    drained: u64,
    tuning: StoreTuning,
}

impl Store {
    pub fn new(tuning: StoreTuning) -> Self {
        Self { tuning, ..Self::default() }
    }

    #[inline(always)]
    pub fn blocks(&self) -> &Blocks {
        &self.blocks
    }

    /// A private block of at least `cells` cells, the header among them. The caller fills the rest.
    #[inline]
    pub fn allocate(&mut self, cells: usize) -> Address {
        Work::Cells.count(cells);
        let class = self.space.class_for(cells);
        if self.space.classes[class].open.is_empty() {
            self.add_segment(class);
        }
        let block = self.space.take_free(class);
        self.blocks.get(block)[0].set(self.dead.epoch());
        block
    }

    /// A private block that holds `contents` after its header.
    #[inline]
    pub fn write(&mut self, contents: &[&[u64]]) -> Address {
        let len: usize = contents.iter().map(|part| part.len()).sum();
        let block = self.allocate(HEADER_CELLS + len);
        let mut cells = &self.blocks.get(block)[HEADER_CELLS..];
        for part in contents {
            cells.iter().zip(*part).for_each(|(cell, &value)| cell.set(value));
            cells = &cells[part.len()..];
        }
        block
    }

    /// Replaces `block`, which has `cells` cells in use, by a private copy.
    #[inline]
    pub fn copy(&mut self, block: Address, cells: usize) -> Address {
        let copy = self.allocate(cells);
        let [from, to] = [block, copy].map(|block| &self.blocks.get(block)[HEADER_CELLS..cells]);
        copy_cells(from, to);
        self.free(block);
        copy
    }

    /// Whether `block` may be changed where it is: no reader can see it, and it need not move.
    #[inline]
    pub fn is_writable(&self, block: Address) -> bool {
        born(self.blocks.get(block)) == self.dead.epoch() && self.draining != Some(block.segment())
    }

    /// Starts loading what it will take to [`free`](Self::free) `block`.
    #[inline]
    pub fn prefetch_for_free(&self, block: Address) {
        self.space.prefetch(block);
    }

    /// The writer's trie no longer has `block`.
    #[inline]
    pub fn free(&mut self, block: Address) {
        let born = born(self.blocks.get(block));
        let cells = self.space.mark_dead(block);
        // Model: `a_block_is_reused_only_after_its_readers_leave`.
        if born < self.dead.epoch() {
            self.space.dying_cells += cells;
            self.dead.add_block(born, block);
        } else {
            self.space.mark_free(block, &self.blocks);
        }
    }

    /// Ends the epoch and gives its number. All that was written is about to be published.
    #[inline]
    pub fn seal(&mut self) -> Epoch {
        self.space.dying_cells = 0;
        self.dead.seal()
    }

    /// No reader holds the table of `epoch`. [`Self::collect`] frees its blocks.
    #[inline]
    pub fn release(&mut self, epoch: Epoch) {
        self.dead.release(epoch);
    }

    /// Frees the blocks that only released tables showed, looking at no more than `budget`.
    #[inline]
    pub fn collect(&mut self, budget: usize) {
        self.dead.collect(budget, |block| self.space.mark_free(block, &self.blocks));
    }

    #[cold]
    fn add_segment(&mut self, class: usize) {
        let (block_cells, taken) = (block_cells(class), self.space.classes[class].taken);
        let blocks = (taken / TAKEN_PER_NEW).min(self.tuning.segment_cells / block_cells).max(1);
        let number = self.space.add(class, blocks, self.dead.epoch());
        Work::Cells.count(blocks * block_cells);
        let cells = iter::repeat_with(Cell::unused).take(blocks * block_cells).collect();
        self.blocks.0.set(number, cells, &mut self.dead);
    }

    /// One bounded step towards having few free blocks. With `thorough`, a small table does not
    /// keep the slack that makes its commits cheaper.
    #[inline]
    pub fn shrink(&mut self, thorough: bool) -> Shrink {
        let Some(number) = self.draining else {
            let Space { cells, live_cells, dead_cells, dying_cells, .. } = self.space;
            let slack = if thorough { 0 } else { self.tuning.slack_cells };
            // What is dying will be free in a moment, unless somebody holds the current table.
            let taken = live_cells + dead_cells - dying_cells;
            if cells - taken <= taken / TAKEN_PER_FREE + slack.min(LEAST_SLACK.max(live_cells)) {
                return Shrink::Done;
            }
            self.start_draining();
            return Shrink::Progress;
        };
        let segment = self.space.segment(number);
        if let Some(offset) = segment.live_offsets().next() {
            return Shrink::Move(Address::new(number, offset));
        }
        self.dead.add_bytes(segment.born, segment.blocks * segment.block_cells * CELL_BYTES);
        self.space.drop_segment(number);
        self.blocks.0.set(number, Default::default(), &mut self.dead);
        (self.draining, self.drained) = (None, self.drained + 1);
        Shrink::Progress
    }

    /// Chooses the sparsest of the next few segments, if it is sparser than the store may be.
    #[cold]
    fn start_draining(&mut self) {
        let segments = &self.space.segments;
        let looks = CANDIDATES.min(segments.len());
        Work::Entries.count(looks);
        let candidates = (self.cursor..self.cursor + looks).filter_map(|turn| {
            let number = turn % segments.len();
            let segment = segments[number].as_ref().filter(|it| it.state != State::Dropped)?;
            let is_sparse = (segment.blocks - segment.live) * TAKEN_PER_FREE > segment.live;
            is_sparse.then_some((segment.live * SEGMENT_CELLS / segment.blocks, number))
        });
        self.draining = candidates.min().map(|(_, number)| number);
        self.cursor = (self.cursor + looks) % segments.len();
        if let Some(number) = self.draining {
            self.space.close(number, State::Draining);
        }
    }

    /// More steps of [`Self::shrink`] than it can take to be done.
    pub fn steps_to_shrink(&self) -> usize {
        self.space.cells / ALIGNMENT + 4 * self.space.segments.len()
    }

    /// Whether there are addresses for `cells` more. An eighth are kept back, so that removals,
    /// which copy blocks too, still work in a full table.
    #[inline]
    pub fn has_room(&self, cells: usize) -> bool {
        self.space.numbers.in_use() + cells.div_ceil(self.tuning.segment_cells)
            <= self.tuning.max_segments / 8 * 7
    }

    pub fn live_cells(&self) -> usize {
        self.space.live_cells
    }

    pub fn live_count(&self) -> usize {
        self.space.live_blocks
    }

    /// Segments that have been drained and dropped.
    pub fn drained(&self) -> u64 {
        self.drained
    }

    #[inline]
    pub fn usage(&self) -> Usage {
        let Space { cells, live_cells, dead_cells, .. } = self.space;
        let each = size_of::<Segment>() + size_of::<usize>() + PAGE_OVERHEAD;
        Usage {
            live: live_cells * CELL_BYTES + self.space.numbers.in_use() * each,
            garbage: dead_cells * CELL_BYTES + self.dead.bytes(),
            spare: (cells - live_cells - dead_cells) * CELL_BYTES,
        }
    }

    /// Every live block.
    #[cfg(test)]
    pub fn live_blocks(&self) -> impl Iterator<Item = Address> {
        let segments = self.space.segments.iter().enumerate();
        let segments = segments.filter_map(|(number, segment)| Some((number, segment.as_ref()?)));
        segments.flat_map(|(number, it)| it.live_offsets().map(move |at| Address::new(number, at)))
    }
}
