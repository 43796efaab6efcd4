//! What the writer knows of one segment: which of its blocks are live, and which are free.

use super::blocks::ALIGNMENT;

/// One allocation, cut into blocks of one size. A block that is neither live nor free is dead.
pub(super) struct Segment {
    pub class: usize,
    pub block_cells: usize,
    pub blocks: usize,
    /// A bit for each *unit*, or step of [`ALIGNMENT`] cells, set if a live block starts there.
    pub live_bits: Box<[u64]>,
    /// The number of live blocks.
    pub live: usize,
    /// The units of the free blocks.
    pub free: Vec<u16>,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// The segment has a free block, and is at this index among its class's open segments.
    Open(u32),
    Full,
    Draining,
    /// Only older tables have the segment. Its number stays taken until its dead blocks are released, so an
    /// address means the same block in all tables that are held.
    Dropped,
}

impl Segment {
    /// A segment whose blocks are all free.
    pub fn new(class: usize, block_cells: usize, blocks: usize, state: State) -> Self {
        let unit = |block: usize| block * block_cells / ALIGNMENT;
        Self {
            class,
            block_cells,
            blocks,
            live_bits: vec![0; unit(blocks - 1) / 64 + 1].into(),
            live: 0,
            free: (0..blocks).rev().map(|block| unit(block) as u16).collect(),
            state,
        }
    }

    #[inline]
    pub fn cells(&self) -> usize {
        self.blocks * self.block_cells
    }

    /// The unit at which each live block starts.
    pub fn live_units(&self) -> impl Iterator<Item = usize> {
        self.live_bits.iter().enumerate().flat_map(|(word, &bits)| {
            let remaining =
                std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            let units = remaining.take_while(|&bits| bits != 0).map(u64::trailing_zeros);
            units.map(move |unit| 64 * word + unit as usize)
        })
    }
}
