//! When each call of a paced thread is due.

use std::thread;
use std::time::{Duration, Instant};

/// Sleeps overshoot, so a lone thread spins through this last part of a wait. Many share it out.
const WAKE_EARLY: Duration = Duration::from_micros(200);
/// How long a thread sleeps at a time once its trial may end at any moment.
const OVERTIME_NAP: Duration = Duration::from_millis(1);
/// Missed calls can number billions, so they are reported in at most this many groups.
const MISSED_GROUPS: u64 = 1_000;

/// One thread's part of a fixed schedule, whose calls the threads take in turn. A late call does
/// not move the later ones: the thread catches up.
pub struct Schedule {
    began: Instant,
    nanos_apart: f64,
    threads: u64,
    /// The number of this thread's next call, among all the threads' calls.
    next: u64,
}

impl Schedule {
    /// For `rate` items a second in all, which must not be zero.
    pub fn new(
        began: Instant,
        items_per_call: usize,
        rate: u32,
        thread: usize,
        threads: usize,
    ) -> Self {
        let nanos_apart = items_per_call as f64 * 1e9 / f64::from(rate);
        Self { began, nanos_apart, threads: threads as u64, next: thread as u64 }
    }

    /// Whether the next call is the very first, of all the threads'.
    pub fn is_at_start(&self) -> bool {
        self.next == 0
    }

    /// Returns the time, once the next call is due or the trial no longer `goes_on`. It goes on
    /// until `end` at least.
    pub fn wait(
        &self,
        mut now: Instant,
        end: Instant,
        goes_on: impl Fn(Instant) -> bool,
    ) -> Instant {
        let due = self.due(self.next);
        while now < due && goes_on(now) {
            let until = due.min(if now < end { end } else { now + OVERTIME_NAP });
            match (until - now).checked_sub(WAKE_EARLY / self.threads as u32) {
                Some(nap) => thread::sleep(nap),
                None => std::hint::spin_loop(),
            }
            now = Instant::now();
        }
        now
    }

    /// Moves past a call, and returns when it was due.
    pub fn advance(&mut self) -> Instant {
        self.next += self.threads;
        self.due(self.next - self.threads)
    }

    /// The calls still to make that were due before `end`, in groups: when the first of each was
    /// due, and how many it has.
    pub fn missed_before(&self, end: Instant) -> impl Iterator<Item = (Instant, u64)> {
        let all_calls = ((end - self.began).as_nanos() as f64 / self.nanos_apart) as u64;
        let missed = all_calls.saturating_sub(self.next).div_ceil(self.threads);
        let group = missed.div_ceil(MISSED_GROUPS).max(1);
        (0..missed).step_by(group as usize).map(move |first| {
            (self.due(self.next + first * self.threads), group.min(missed - first))
        })
    }

    fn due(&self, call: u64) -> Instant {
        self.began + Duration::from_nanos((call as f64 * self.nanos_apart) as u64)
    }
}
