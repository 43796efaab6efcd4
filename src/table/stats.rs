//! A router's counters. Those that belong to a version are in its table. The others, such as the bytes
//! that old versions keep, change between versions, so the writer copies them to atomics after each turn.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::Table;
use crate::store::Usage;

/// A router's size and history, from [`Router::stats`](crate::Router::stats).
///
/// The three byte counts add up to about what the router has allocated, leaving out whatever
/// destinations and values own on the heap. They are those of the end of the last commit.
///
/// ```
/// let router: topicswap::Router<u32> = topicswap::Router::new();
/// router.bind("order.#", 1)?;
/// let before = router.snapshot();
/// router.unbind("order.#", &1)?;
/// assert!(router.stats().garbage_bytes > 0);
///
/// drop(before);
/// router.reclaim();
/// assert_eq!(router.stats().garbage_bytes, 0);
/// # Ok::<(), topicswap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Bindings in the table, members of groups among them.
    pub bindings: usize,
    /// Destinations that have a binding.
    pub destinations: usize,
    /// Patterns that have a binding, plain or in a group: what
    /// [`Snapshot::patterns`](crate::Snapshot::patterns) lists.
    pub patterns: usize,
    /// [Groups](crate::Group) that have a member: names in NATS, and otherwise pairs of a name and
    /// a pattern.
    pub groups: usize,
    /// The table's version.
    pub version: u64,
    /// Bytes that the bindings need, the writer's indexes included.
    pub live_bytes: usize,
    /// Bytes that only earlier versions need: those that snapshots and results hold, and those
    /// that they have let go of since a commit last looked.
    pub garbage_bytes: usize,
    /// Batches applied, empty ones aside; a single bind or unbind is a batch.
    pub commits: u64,
    /// Tables published. Fewer than `commits` when writers share swaps.
    pub swaps: u64,
    /// Operations queued and not yet visible.
    pub pending_operations: usize,
    /// Earlier versions that have not been freed yet, mostly because a snapshot or result holds them.
    pub pinned_generations: usize,
    /// Bytes of free blocks, which later commits will use.
    pub spare_bytes: usize,
}

/// The figures that change without a new table. The writer sets them, and anybody may read them.
/// `Relaxed`: they order nothing, and during a commit some may be newer than others.
#[derive(Default)]
pub(crate) struct Gauges {
    live_bytes: AtomicUsize,
    garbage_bytes: AtomicUsize,
    spare_bytes: AtomicUsize,
    held_tables: AtomicUsize,
    commits: AtomicU64,
}

impl Gauges {
    #[inline]
    pub(super) fn set(&self, bytes: Usage, held_tables: usize, commits: u64) {
        self.live_bytes.store(bytes.live, Relaxed);
        self.garbage_bytes.store(bytes.garbage, Relaxed);
        self.spare_bytes.store(bytes.spare, Relaxed);
        self.held_tables.store(held_tables, Relaxed);
        self.commits.store(commits, Relaxed);
    }

    /// Joins these figures with those of the current `table`.
    pub fn stats<D, V>(&self, table: &Table<D, V>, pending_operations: usize) -> Stats {
        Stats {
            bindings: table.len,
            destinations: table.destination_count,
            patterns: table.pattern_count,
            groups: table.group_count,
            version: table.version,
            live_bytes: self.live_bytes.load(Relaxed),
            garbage_bytes: self.garbage_bytes.load(Relaxed),
            commits: self.commits.load(Relaxed),
            swaps: table.epoch,
            pending_operations,
            pinned_generations: self.held_tables.load(Relaxed),
            spare_bytes: self.spare_bytes.load(Relaxed),
        }
    }
}
