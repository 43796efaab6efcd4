//! Counts the bytes that a table holds, as requested from the allocator.
//!
//! A program has one allocator, and only a [`Meter`] should pay for counting. So outside
//! [`Meter::run`] this one tests a flag and makes the very call that `System` would have had,
//! `realloc` and `alloc_zeroed` included.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

use parking_lot::Mutex;

/// Within [`batched`], a thread keeps less than this many bytes out of the shared count.
const BATCH_BYTES: usize = 4096;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// Held by the one meter that is running.
static RUNNING: Mutex<()> = Mutex::new(());
// These guard no data, and metered work is joined before they are read, so `Relaxed` will do.
static COUNTING: AtomicBool = AtomicBool::new(false);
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
    /// Counts what every thread allocates and frees until `work` returns. Calls must not nest.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        // Rayon starts its threads on first use, and they belong to no table.
        static POOL_STARTED: std::sync::Once = std::sync::Once::new();
        POOL_STARTED.call_once(|| drop(rayon::broadcast(|_| ())));

        let _only_meter = RUNNING.lock();
        HELD.store(self.held, Relaxed);
        PEAK.store(self.held, Relaxed);
        COUNTING.store(true, Relaxed);
        let result = work();
        COUNTING.store(false, Relaxed);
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
    PENDING.set(Some(0));
    let result = work();
    add_to_total(PENDING.take().unwrap_or(0));
    result
}

#[inline]
fn note(bytes: isize) {
    if COUNTING.load(Relaxed) {
        count(bytes);
    }
}

#[inline(never)]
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

struct Metered;

// SAFETY: each method hands its arguments to `System` unchanged and returns its result, so the
// caller's promises and `System`'s carry over. `note` neither allocates nor unwinds.
#[allow(unsafe_code, reason = "an allocator cannot be written without it")]
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(layout.size().cast_signed());
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(layout.size().cast_signed());
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        note(new_size.cast_signed() - layout.size().cast_signed());
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(-layout.size().cast_signed());
        unsafe { System.dealloc(block, layout) }
    }
}
