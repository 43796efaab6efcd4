//! The sizes at which the trie changes shape. Larger buckets make a route wait for fewer blocks, and a
//! change copy more. Tests use tiny sizes, so that a few bindings reach every shape.

use crate::store::StoreTuning;
use crate::trie::StampTuning;
use crate::trie::format::MAX_WIDTH;

#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    pub store: StoreTuning,
    pub stamps: StampTuning,
    /// The cells of rows in a bucket whose rows differ in their next word. Dividing those by hash
    /// adds no node, but widens the branch above until it falls out of the cache. On the devices
    /// workload 128 routed faster than 56.
    pub mixed_bucket_cells: usize,
    /// The cells and the rows in any bucket. Bursting one whose rows share their next word adds a
    /// node, and so a cache miss, which costs about as much as scanning and copying this much.
    pub bucket_cells: usize,
    pub bucket_rows: usize,
    /// The bits of a hash that a branch takes at most.
    pub branch_width: u32,
    /// The entries in a list that lies in its row: one cache line of labels.
    pub row_entries: usize,
    /// The entries in a chunk, which a change to a long list copies at each level.
    pub chunk_entries: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            store: StoreTuning::default(),
            stamps: StampTuning::default(),
            mixed_bucket_cells: 128,
            bucket_cells: 256,
            bucket_rows: 40,
            branch_width: MAX_WIDTH,
            row_entries: 8,
            chunk_entries: 64,
        }
    }
}

#[cfg(test)]
impl Tuning {
    /// So small that a few dozen bindings have deep branches, long lists and many segments.
    pub fn tiny() -> Self {
        Self {
            store: StoreTuning { segment_cells: 64, slack_cells: 0, ..StoreTuning::default() },
            stamps: StampTuning { fewest: 16, lifetime: 40 },
            mixed_bucket_cells: 10,
            bucket_cells: 20,
            bucket_rows: 4,
            branch_width: 2,
            row_entries: 2,
            chunk_entries: 4,
        }
    }
}
