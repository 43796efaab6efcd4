//! Counts the bytes that a table holds, as requested from the allocator.
//!
//! The `tracking-allocator` crate reports each allocation here, in a program that has installed it
//! with [`count_memory!`](crate::bench::count_memory). Only a [`Meter`] should pay for counting, so
//! the reports are switched off outside [`Meter::run`].

use std::alloc::System;
use std::cell::Cell;
use std::hint::black_box;
use std::sync::Once;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tracking_allocator::{AllocationGroupId, AllocationRegistry, AllocationTracker};

/// Within [`batched`], a thread keeps less than this many bytes out of the shared count.
const BATCH_BYTES: usize = 4096;

/// What `count_memory!` installs.
pub type Allocator = tracking_allocator::Allocator<System>;

/// Held by the one meter that is running.
static RUNNING: Mutex<()> = Mutex::new(());
// These guard no data, and metered work is joined before they are read, so `Relaxed` will do.
static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    /// Bytes not yet added to `HELD`, or `None` outside [`batched`]. It has no destructor, so the
    /// allocator can use it at any point in a thread's life.
    static PENDING: Cell<Option<isize>> = const { Cell::new(None) };
}

/// The running total of some pieces of work.
#[derive(Default)]
pub struct Meter {
    held: isize,
    peak: isize,
}

impl Meter {
    /// Whether this program's allocator reports to meters.
    pub fn works() -> bool {
        let mut meter = Self::default();
        meter.run(|| drop(black_box(Box::new(0_u8))));
        meter.peak > 0
    }

    /// Counts what every thread allocates and frees until `work` returns. Freeing a block that no
    /// meter counted takes nothing off. Calls must not nest.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        static PREPARED: Once = Once::new();
        PREPARED.call_once(|| {
            // Rayon starts its threads on first use, and they belong to no table.
            rayon::broadcast(|_| ());
            // If the program has a tracker of its own, then nothing is counted here.
            _ = AllocationRegistry::set_global_tracker(Tracker);
        });

        let _only_meter = RUNNING.lock();
        HELD.store(self.held, Relaxed);
        PEAK.store(self.held, Relaxed);
        AllocationRegistry::enable_tracking();
        let result = work();
        AllocationRegistry::disable_tracking();
        (self.held, self.peak) = (HELD.load(Relaxed), PEAK.load(Relaxed));
        result
    }

    /// Bytes allocated and not freed, by all the work run so far.
    pub fn held(&self) -> f64 {
        self.held as f64
    }

    /// The most that was held at any moment of the latest [`Self::run`].
    pub fn peak(&self) -> f64 {
        self.peak as f64
    }
}

/// For work that is timed as well as metered. An atomic operation on each allocation would slow
/// whichever contender allocates most, so this thread adds up small ones by itself. The total
/// stays exact, and the peak is right to within [`BATCH_BYTES`] a thread.
pub fn batched<T>(work: impl FnOnce() -> T) -> T {
    // This makes the allocator's thread-local state now, so that it is destroyed after any that
    // `work` makes, and still reports what those free.
    AllocationRegistry::untracked(|| ());
    PENDING.set(Some(0));
    let result = work();
    add_to_total(PENDING.take().unwrap_or(0));
    result
}

fn count(bytes: isize) {
    match PENDING.get().map(|pending| pending + bytes) {
        Some(pending) if pending.unsigned_abs() < BATCH_BYTES => PENDING.set(Some(pending)),
        Some(pending) => {
            PENDING.set(Some(0));
            add_to_total(pending);
        }
        None => add_to_total(bytes),
    }
}

fn add_to_total(bytes: isize) {
    PEAK.fetch_max(HELD.fetch_add(bytes, Relaxed) + bytes, Relaxed);
}

struct Tracker;

impl AllocationTracker for Tracker {
    fn allocated(&self, _: usize, bytes: usize, _: usize, _: AllocationGroupId) {
        count(bytes.cast_signed());
    }

    fn deallocated(
        &self,
        _: usize,
        bytes: usize,
        _: usize,
        _: AllocationGroupId,
        _: AllocationGroupId,
    ) {
        count(-bytes.cast_signed());
    }
}
