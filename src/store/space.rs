//! The allocator's bookkeeping: which blocks of which segments are *live* (in the writer's trie),
//! *dead* (only in older tables) and *free*. Readers never look at it.
//!
//! Blocks come in a few dozen sizes. A segment is one allocation with blocks of one size, and the
//! segments of one size make a *class*. A class has a stack of its segments that have a free block,
//! and each of those has a stack of its free blocks. So the block that was freed last, and is
//! likely still in the processor's cache, is the next to be used.

use prefetch_index::prefetch_index;

use super::Ids;
use super::blocks::{ALIGNMENT, Address, MAX_SEGMENTS};
use super::segment::{Segment, State};

/// Block sizes in each doubling, so that rounding up wastes a sixteenth on average. The smallest
/// sizes are every multiple of the alignment.
const SIZES_PER_DOUBLING: usize = 8;

/// The segments whose blocks have one size.
#[derive(Default)]
pub(super) struct Class {
    pub blocks: usize,
    open: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Space {
    /// The segments by number. They are boxed, so that this is 2 MiB at the limit of the addresses.
    pub segments: Vec<Option<Box<Segment>>>,
    pub numbers: Ids,
    /// The classes, in order of size.
    pub classes: Vec<Class>,
    /// Cells in the writer's segments: all, the live and the free.
    pub cells: usize,
    pub live_cells: usize,
    pub free_cells: usize,
    /// Cells in segments that only older tables have.
    pub dropped_cells: usize,
    pub live_blocks: usize,
}

/// The size of the blocks of a class.
pub(super) fn block_cells(class: usize) -> usize {
    let doublings = (class / SIZES_PER_DOUBLING).saturating_sub(1);
    ((class - doublings * SIZES_PER_DOUBLING + 1) * ALIGNMENT) << doublings
}

/// The smallest class whose blocks have `cells` cells.
#[inline(always)]
pub(super) fn class_for(cells: usize) -> usize {
    let last_unit = (cells - 1) / ALIGNMENT;
    let doublings = ((last_unit / SIZES_PER_DOUBLING) | 1).ilog2() as usize;
    doublings * SIZES_PER_DOUBLING + (last_unit >> doublings)
}

impl Space {
    #[inline]
    pub fn segment(&mut self, number: usize) -> &mut Segment {
        segment_of(&mut self.segments, number)
    }

    #[inline]
    pub fn dead_cells(&self) -> usize {
        self.cells - self.live_cells - self.free_cells
    }

    /// Adds a segment of so many free `blocks`, and gives its number.
    pub fn add(&mut self, class: usize, blocks: usize) -> usize {
        if class >= self.classes.len() {
            self.classes.reserve_exact(class + 1 - self.classes.len());
            self.classes.resize_with(class + 1, Class::default);
        }
        let (number, open) = (self.numbers.take(), &mut self.classes[class].open);
        assert!((number as usize) < MAX_SEGMENTS, "a batch is admitted only if there is room");
        let segment =
            Segment::new(class, block_cells(class), blocks, State::Open(open.len() as u32));
        open.push(number);
        self.classes[class].blocks += blocks;
        self.cells += segment.cells();
        self.free_cells += segment.cells();
        if number as usize == self.segments.len() {
            self.segments.push(None);
        }
        self.segments[number as usize] = Some(Box::new(segment));
        number as usize
    }

    /// Makes a free block of this class live, if there is one.
    #[inline(always)]
    pub fn take_free(&mut self, class: usize) -> Option<Address> {
        let open = &mut self.classes.get_mut(class)?.open;
        let number = *open.last()? as usize;
        let segment = segment_of(&mut self.segments, number);
        let unit = usize::from(segment.free.pop().expect("an open segment has a free block"));
        if segment.free.is_empty() {
            open.pop();
            segment.state = State::Full;
        }
        segment.live_bits[unit / 64] |= 1 << (unit % 64);
        segment.live += 1;
        self.live_blocks += 1;
        self.live_cells += segment.block_cells;
        self.free_cells -= segment.block_cells;
        Some(Address::new(number, unit))
    }

    /// Starts loading what [`Self::mark_dead`] and [`Self::mark_free`] will change.
    #[inline]
    pub fn prefetch(&self, block: Address) {
        if let Some(segment) = &self.segments[block.segment()] {
            prefetch_index(&segment.live_bits, block.unit() / 64);
            prefetch_index(&segment.free, segment.free.len());
        }
    }

    /// Makes a live block dead, and gives its size in cells.
    #[inline(always)]
    pub fn mark_dead(&mut self, block: Address) -> usize {
        let segment = segment_of(&mut self.segments, block.segment());
        let (bits, bit) = (&mut segment.live_bits[block.unit() / 64], 1 << (block.unit() % 64));
        assert!(*bits & bit != 0, "a block dies once");
        *bits ^= bit;
        segment.live -= 1;
        self.live_blocks -= 1;
        self.live_cells -= segment.block_cells;
        segment.block_cells
    }

    /// Makes a dead block free, and gives the cells gained: none if its segment has been dropped.
    #[inline(always)]
    pub fn mark_free(&mut self, block: Address) -> usize {
        let number = block.segment();
        let segment = segment_of(&mut self.segments, number);
        segment.free.push(block.unit() as u16);
        if segment.state == State::Full {
            let open = &mut self.classes[segment.class].open;
            segment.state = State::Open(open.len() as u32);
            open.push(number as u32);
        } else if segment.state == State::Dropped {
            self.forget_if_unused(number);
            return 0;
        }
        self.free_cells += segment.block_cells;
        segment.block_cells
    }

    /// Stops allocating from a segment.
    pub fn close(&mut self, number: usize, closed: State) {
        let segment = segment_of(&mut self.segments, number);
        if let State::Open(index) = std::mem::replace(&mut segment.state, closed) {
            let open = &mut self.classes[segment.class].open;
            open.swap_remove(index as usize);
            if let Some(&moved) = open.get(index as usize) {
                self.segment(moved as usize).state = State::Open(index);
            }
        }
    }

    /// Takes a segment that has no live block out of the writer's hands.
    pub fn drop_segment(&mut self, number: usize) {
        self.close(number, State::Dropped);
        let segment = segment_of(&mut self.segments, number);
        assert_eq!(segment.live, 0, "a segment is dropped with live blocks");
        self.classes[segment.class].blocks -= segment.blocks;
        self.cells -= segment.cells();
        self.free_cells -= segment.free.len() * segment.block_cells;
        self.dropped_cells += segment.cells();
        self.forget_if_unused(number);
    }

    /// Gives up the number of a dropped segment, once all its blocks are free.
    #[cold]
    fn forget_if_unused(&mut self, number: usize) {
        let segment = segment_of(&mut self.segments, number);
        // [keep-number] Dead lists still have addresses in this segment.
        if segment.free.len() < segment.blocks {
            return;
        }
        self.dropped_cells -= segment.cells();
        self.segments[number] = None;
        self.numbers.give_back(number as u32);
        while self.segments.pop_if(|last| last.is_none()).is_some() {}
        if self.segments.capacity() > 4 * self.segments.len() {
            self.segments.shrink_to(2 * self.segments.len());
        }
        if self.segments.is_empty() {
            self.classes = Vec::new();
        }
    }
}

#[inline(always)]
fn segment_of(segments: &mut [Option<Box<Segment>>], number: usize) -> &mut Segment {
    segments[number].as_mut().expect("a segment's number outlives its blocks")
}

#[cfg(test)]
#[test]
fn each_size_gets_the_smallest_class_that_holds_it() {
    for cells in 1..100_000 {
        let class = class_for(cells);
        assert!(block_cells(class) >= cells && (class == 0 || block_cells(class - 1) < cells));
        assert!(block_cells(class) < cells + ALIGNMENT.max(cells / SIZES_PER_DOUBLING + 1));
    }
}
