//! Tasks and threads that wait for the next swap.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::AcqRel;
use std::task::Waker;

use crate::sync::{AtomicBool, Mutex};

/// One waiter's place among the watchers, once it has had one.
#[derive(Default)]
pub(crate) struct Watch(Option<u64>);

pub(super) struct Watchers {
    /// Lets a commit skip the lock while nobody waits.
    is_watched: AtomicBool,
    /// The wakers by place, and the last place given out.
    wakers: Mutex<(BTreeMap<u64, Waker>, u64)>,
}

impl Watchers {
    pub fn new() -> Self {
        Self { is_watched: AtomicBool::new(false), wakers: Mutex::new((BTreeMap::new(), 0)) }
    }

    /// The caller looks at the table again afterwards.
    pub fn add(&self, watch: &mut Watch, waker: &Waker) {
        // Cloning and dropping a waker run the executor's code, so both are outside the lock.
        let waker = waker.clone();
        let mut guard = self.wakers.lock();
        let (wakers, last) = &mut *guard;
        *last += 1;
        let _replaced = wakers.insert(*watch.0.get_or_insert(*last), waker);
        drop(guard);
        // Both sides *modify* the flag, so one of them is first. If this one, `take` finds the waker.
        // If that one, this acquires the swap, and the caller's next look sees the new table.
        // Model: `no_watcher_misses_a_swap`.
        self.is_watched.swap(true, AcqRel);
    }

    pub fn remove(&self, watch: &mut Watch) {
        let _removed = watch.0.take().and_then(|place| self.wakers.lock().0.remove(&place));
    }

    /// Whom to wake, after a swap.
    #[inline]
    pub fn take(&self) -> Vec<Waker> {
        // AcqRel, with `add`; a plain load could miss a waiter that missed the swap.
        // Model: `no_watcher_misses_a_swap`.
        if !self.is_watched.swap(false, AcqRel) {
            return Vec::new();
        }
        let wakers = mem::take(&mut self.wakers.lock().0);
        wakers.into_values().collect()
    }
}
