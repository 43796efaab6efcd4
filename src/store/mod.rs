//! Memory that one writer changes a little at a time, while readers use earlier versions of it. It
//! knows nothing of the trie.
//!
//! The writer publishes a series of *tables*, each an immutable version. The time in which it makes
//! one is an *epoch*, and the two have the same number. What it makes in an epoch is *private*, and
//! may be changed freely, until the table is published. After that it never changes. When no reader
//! holds a replaced table any more, the writer *releases* it, and may reuse what only it showed.
//!
//! There are two kinds of memory:
//!
//! - **Blocks**, for the trie. A *cell* is eight bytes. A *block* is a run of cells, and the unit of
//!   copying and of reuse. A *segment* is one allocation, cut into blocks of one size. [`Store`] is
//!   the writer's side of them, and [`Blocks`] a reader's.
//! - **Objects**: the caller's destinations or values, which [`Objects`] keeps under small ids.
//!
//! Each table finds both through arrays of [`pages`]. No change does work in proportion to the
//! whole table.

mod blocks;
mod dead;
mod folding;
mod ids;
mod inline;
mod map;
mod objects;
mod pages;
mod segment;
mod space;
#[cfg(test)]
mod tests;
mod work;

use std::{iter, mem};

pub(crate) use blocks::{Address, Blocks, CELL_BYTES, Cell, Epoch, HEADER_CELLS, born, copy_cells};
pub(crate) use ids::Ids;
pub(crate) use inline::{InlineObjects, InlineWriter};
pub(crate) use map::{Hashed, Map, fold, spread};
pub(crate) use objects::{ObjectWriter, Objects, ObjectsRef, Removed};
pub(crate) use work::Work;

use blocks::{ALIGNMENT, MAX_SEGMENTS, POISON, SECTION, SEGMENT_CELLS};
use dead::DeadLists;
use pages::{Page, PageWriter};
use segment::{Segment, State};
use space::{Space, block_cells, class_for};

/// The fewest *taken* cells, live or dead, for each free one. Below this, segments are drained.
const TAKEN_PER_FREE: usize = 5;
/// The taken blocks of one size for each block of a new segment of that size. This must be more
/// than `TAKEN_PER_FREE`, or growing would set off draining.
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
    /// The most free cells that a table keeps in reserve, if it has as many live ones. Copying a path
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
    /// The bytes that are kept for replaced tables.
    pub garbage: usize,
    pub spare: usize,
}

/// The writer's allocator of blocks.
///
/// A block is *live* while the writer's trie has it. Once replaced it is *dead*, for as long as an
/// older table may show it to a reader. Then it is *free*, and the one freed last is used first.
///
/// When too many blocks are free, the store *drains* a segment that is mostly empty: it has the trie
/// move that segment's live blocks elsewhere, one at a time, and then drops the segment.
#[derive(Default)]
pub(crate) struct Store {
    segments: PageWriter<Cell, SECTION>,
    dead: DeadLists,
    space: Space,
    /// The cells that have died in this epoch, and in the one before.
    dying: usize,
    died_last: usize,
    /// The number of the segment that is being drained.
    draining: Option<usize>,
    /// The segment at which the search for a sparse one goes on.
    next_candidate: usize,
    drained: u64,
    tuning: StoreTuning,
}

impl Store {
    pub fn new(tuning: StoreTuning) -> Self {
        Self { tuning, ..Self::default() }
    }

    #[inline(always)]
    pub fn blocks(&self) -> &Blocks {
        self.segments.pages()
    }

    /// The epoch of what is made now.
    #[inline]
    pub fn epoch(&self) -> Epoch {
        self.dead.epoch()
    }

    /// How many changes to the segments `version` lacks.
    #[inline]
    pub fn missed_by(&self, version: &Blocks) -> u64 {
        self.segments.missed_by(version)
    }

    /// Brings the segments of `version` up to date, and says whether it could. It may be too far behind.
    #[inline]
    pub fn catch_up(&self, version: &mut Blocks) -> bool {
        self.segments.catch_up(version, drop)
    }

    /// A private block of at least `cells` cells, the header among them. The caller fills the rest.
    #[inline(always)]
    pub fn allocate(&mut self, cells: usize) -> (Address, &[Cell], &Blocks) {
        let address = self.take_free(cells);
        let block = &self.blocks().get(address)[..cells];
        block[0].set(self.epoch());
        (address, block, self.blocks())
    }

    #[inline(always)]
    fn take_free(&mut self, cells: usize) -> Address {
        Work::Cells.count(cells);
        let class = class_for(cells);
        self.space.take_free(class).unwrap_or_else(|| self.add_segment(class))
    }

    /// A private block that holds `contents` after its header.
    #[inline]
    pub fn write(&mut self, contents: &[&[u64]]) -> Address {
        let len: usize = contents.iter().map(|part| part.len()).sum();
        let (address, block, _) = self.allocate(HEADER_CELLS + len);
        let mut cells = &block[HEADER_CELLS..];
        for part in contents {
            cells.iter().zip(*part).for_each(|(cell, &value)| cell.set(value));
            cells = &cells[part.len()..];
        }
        address
    }

    /// Copy on write. Gives `block` itself if no reader can see it, and otherwise a private copy
    /// that replaces it. A block in a segment that is being drained is always copied.
    #[inline(always)]
    pub fn make_writable(&mut self, block: Address, cells: usize) -> (Address, &[Cell]) {
        let born = born(self.blocks().get(block));
        // [edit-in-place] A block of this epoch has not been published, so no reader is in it.
        // Model: `a_batch_is_seen_whole`.
        if born == self.epoch() && self.draining != Some(block.segment()) {
            return (block, self.blocks().get(block));
        }
        let address = self.take_free(cells);
        let [from, to] = [block, address].map(|block| &self.segments.pages().get(block)[..cells]);
        to[0].set(self.epoch());
        copy_cells(&from[HEADER_CELLS..], &to[HEADER_CELLS..]);
        self.dying += kill(&mut self.space, &mut self.dead, self.segments.pages(), born, block);
        (address, to)
    }

    /// Starts loading what it will take to [`free`](Self::free) `block`.
    #[inline]
    pub fn prefetch_for_free(&self, block: Address) {
        self.space.prefetch(block);
    }

    /// Takes back a block that the writer's trie no longer has.
    #[inline]
    pub fn free(&mut self, block: Address) {
        let blocks = self.segments.pages();
        self.dying += kill(&mut self.space, &mut self.dead, blocks, born(blocks.get(block)), block);
    }

    /// Ends the epoch and gives its number. All that was written is about to be published.
    #[inline]
    pub fn seal(&mut self) -> Epoch {
        self.died_last = mem::take(&mut self.dying);
        self.dead.seal()
    }

    /// Notes that no reader holds the table of `epoch`, so that [`Self::collect`] frees its blocks.
    #[inline]
    pub fn release(&mut self, epoch: Epoch) {
        self.dead.release(epoch);
    }

    /// Frees the blocks that only released tables showed, looking at no more than `budget`.
    #[inline]
    pub fn collect(&mut self, budget: usize) {
        self.dead.collect(budget, |block| make_free(&mut self.space, self.segments.pages(), block));
    }

    /// Adds a segment of this size class, and takes its first block.
    #[cold]
    fn add_segment(&mut self, class: usize) -> Address {
        let block_cells = block_cells(class);
        let taken = self.space.classes.get(class).map_or(0, |class| class.blocks);
        let blocks = (taken / TAKEN_PER_NEW).min(self.tuning.segment_cells / block_cells).max(1);
        let number = self.space.add(class, blocks);
        Work::Cells.count(blocks * block_cells);
        let cells = iter::repeat_with(Cell::unused).take(blocks * block_cells).collect();
        self.segments.replace(number, cells);
        self.space.take_free(class).expect("a segment was just added")
    }

    /// Whether [`Self::shrink`] has anything to do. With `thorough`, the store keeps no free
    /// blocks in reserve for later changes.
    #[inline(always)]
    pub fn should_shrink(&self, thorough: bool) -> bool {
        let Space { cells, live_cells, free_cells, .. } = self.space;
        // What is dying will be free in a moment, unless somebody holds the current table.
        let free = cells.min(free_cells + self.dying);
        // The next epoch is likely to replace as many cells as this one or the last.
        let next_epoch = self.dying.max(self.died_last).min(live_cells);
        let slack = self.tuning.slack_cells.min(LEAST_SLACK.max(live_cells));
        let kept = if thorough { 0 } else { slack.max(next_epoch) };
        self.draining.is_some() || TAKEN_PER_FREE * free.saturating_sub(kept) > cells - free
    }

    /// Takes one bounded step towards having few free blocks. It may give a live block, which the
    /// caller is then to copy and free.
    pub fn shrink(&mut self) -> Option<Address> {
        let Some(number) = self.draining else {
            self.start_draining();
            return None;
        };
        // [move-live-blocks] The segment can go only when the writer's trie has nothing in it.
        let live_unit = self.space.segment(number).live_units().next();
        if let Some(unit) = live_unit {
            return Some(Address::new(number, unit));
        }
        let dead_before = self.space.dead_cells();
        self.space.drop_segment(number);
        self.dying = self.dying.saturating_sub(dead_before - self.space.dead_cells());
        self.segments.replace(number, Page::default());
        (self.draining, self.drained) = (None, self.drained + 1);
        None
    }

    /// Chooses the sparsest of the next few segments, if it is sparser than the store may be.
    #[cold]
    fn start_draining(&mut self) {
        let segments = &self.space.segments;
        let looks = CANDIDATES.min(segments.len());
        Work::Entries.count(looks);
        let candidates =
            (self.next_candidate..self.next_candidate + looks).filter_map(|position| {
                let number = position % segments.len();
                let segment = segments[number].as_ref().filter(|it| it.state != State::Dropped)?;
                let is_sparse = (segment.blocks - segment.live) * TAKEN_PER_FREE > segment.live;
                is_sparse.then_some((segment.live * SEGMENT_CELLS / segment.blocks, number))
            });
        self.draining = candidates.min().map(|(_, number)| number);
        self.next_candidate = (self.next_candidate + looks) % segments.len();
        if let Some(number) = self.draining {
            self.space.close(number, State::Draining);
        }
    }

    /// An upper bound on the calls of [`Self::shrink`] that are needed until it has nothing to do.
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
    #[cfg_attr(not(test), allow(dead_code, reason = "the loom models ask too"))]
    pub fn drained(&self) -> u64 {
        self.drained
    }

    /// Replaced tables that have not been released.
    #[inline]
    pub fn held_tables(&self) -> usize {
        self.dead.held_tables()
    }

    #[inline]
    pub fn usage(&self) -> Usage {
        let (space, dead) = (&self.space, self.space.dead_cells());
        let bookkeeping = space.numbers.in_use() * (size_of::<Segment>() + 2 * size_of::<u64>());
        Usage {
            live: self.segments.bytes() + bookkeeping - (dead + space.free_cells) * CELL_BYTES,
            garbage: (dead + space.dropped_cells) * CELL_BYTES + self.dead.bytes(),
            spare: space.free_cells * CELL_BYTES,
        }
    }

    /// Every live block.
    #[cfg(test)]
    pub fn live_blocks(&self) -> impl Iterator<Item = Address> {
        let segments = self.space.segments.iter().enumerate();
        let segments = segments.filter_map(|(number, segment)| Some((number, segment.as_ref()?)));
        segments.flat_map(|(number, it)| it.live_units().map(move |at| Address::new(number, at)))
    }
}

/// Makes a dead block free. Tests poison its cells.
#[inline(always)]
fn make_free(space: &mut Space, blocks: &Blocks, block: Address) {
    let cells = space.mark_free(block);
    if cfg!(test) && cells > 0 {
        blocks.get(block)[..cells].iter().for_each(|cell| cell.set(POISON));
    }
}

/// Makes a live block dead, or free at once if it was never published. Gives the cells that died.
#[inline(always)]
fn kill(
    space: &mut Space,
    dead: &mut DeadLists,
    blocks: &Blocks,
    born: Epoch,
    block: Address,
) -> usize {
    let cells = space.mark_dead(block);
    // [was-published] A reader may be in it, until the tables that show it are released.
    // Model: `a_block_is_reused_only_after_its_readers_leave`.
    if born < dead.epoch() {
        dead.add(born, block);
        return cells;
    }
    make_free(space, blocks, block);
    0
}
