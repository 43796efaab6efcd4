//! One trial: reader threads against writer threads, on one table, for a set time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::crew::{Crew, Reader};
use super::memory::{self, Meter};
use super::schedule::{Owed, Schedule};
use super::setting::Setting;
use crate::bench::contender::Contender;
use crate::bench::input::{churn::Churn, storm::Storm};

/// Readers look at the clock this rarely when they are not timing each route.
const ROUTES_PER_CLOCK_READ: usize = 64;
/// Threads run for a quarter of a trial's length before it counts, up to this long. The scheduler
/// spreads them over the cores, and the cache forgets the previous trial's table.
const MAX_LEAD_IN: Duration = Duration::from_millis(25);

/// What the threads of a trial do, and for how long.
#[derive(Clone)]
pub struct Trial {
    pub(crate) setting: Setting,
    /// Commits under way at the end are finished, with the readers still running.
    duration: Duration,
    /// Whether the readers time each route, at the rate offered. Otherwise they count their routes
    /// and run flat out, since reading the clock costs about as much as a short route.
    pub(crate) times_routes: bool,
    /// For each paced reader and each paced writer, the calls that it owes from an earlier trial.
    pub(crate) owed_routes: Vec<Owed>,
    pub(crate) owed_writes: Vec<Owed>,
}

/// Times in nanoseconds, to three significant digits.
pub type Times = Histogram<u64>;

pub fn no_times() -> Times {
    let longest = Duration::from_secs(3600).as_nanos() as u64;
    Histogram::new_with_max(longest, 3).expect("the bounds are valid")
}

pub fn add_times(sum: &mut Times, more: &Times) {
    sum.add(more).expect("all histograms have the same bounds");
}

/// What one thread, or one side of a trial, got done.
#[repr(align(128))] // Threads' tallies lie side by side, and must not share a cache line.
pub struct Tally {
    /// Routes or changes.
    pub done: usize,
    pub took: Duration,
    /// For each route or commit, from the call to its return.
    pub calls: Times,
    /// From when each was due to its return. Empty if there was no schedule.
    pub since_due: Times,
    /// One for each paced thread.
    pub owed: Vec<Owed>,
}

impl Tally {
    /// For so many threads.
    pub fn new(threads: usize) -> Self {
        let owed = Vec::with_capacity(threads);
        Self { done: 0, took: Duration::ZERO, calls: no_times(), since_due: no_times(), owed }
    }

    /// Routes or changes a second.
    pub fn rate(&self) -> f64 {
        if self.done == 0 { 0.0 } else { self.done as f64 / self.took.as_secs_f64() }
    }

    fn total(threads: Vec<Self>) -> Self {
        let mut all = Self::new(threads.len());
        for thread in threads {
            all.done += thread.done;
            all.took = all.took.max(thread.took);
            add_times(&mut all.calls, &thread.calls);
            add_times(&mut all.since_due, &thread.since_due);
            all.owed.extend(thread.owed);
        }
        all
    }

    /// Times calls, each as it falls due or else back to back, while `goes_on` at that moment.
    /// The first call of a schedule is always made.
    fn time_calls(
        &mut self,
        mut schedule: Option<Schedule>,
        [began, end]: [Instant; 2],
        goes_on: impl Fn(Instant) -> bool,
        mut call: impl FnMut() -> usize,
    ) {
        let mut now = Instant::now();
        loop {
            if let Some(schedule) = &schedule {
                now = schedule.wait(now, [began, end], &goes_on);
            }
            let is_first =
                self.done == 0 && schedule.as_ref().is_none_or(Schedule::is_due_at_start);
            if !goes_on(now) && !is_first {
                break;
            }
            self.done += call();
            let called = std::mem::replace(&mut now, Instant::now());
            self.calls.saturating_record((now - called).as_nanos() as u64);
            if let Some(schedule) = &mut schedule {
                let waited = (now - began).as_nanos() as f64 - schedule.due(0);
                self.since_due.saturating_record(waited as u64);
                schedule.advance();
            }
        }
        self.took = now - began;
        self.owed.extend(schedule.map(|schedule| schedule.owed(self.took.as_nanos() as f64)));
    }
}

pub struct Outcome {
    pub routes: Tally,
    pub changes: Tally,
}

impl Trial {
    /// A trial that counts routes, and starts with nothing owed.
    pub fn new(setting: Setting, duration: Duration) -> Self {
        let (owed_routes, owed_writes) = Default::default();
        Self { setting, duration, times_routes: false, owed_routes, owed_writes }
    }

    /// Runs a thread for each of the setting's readers and writers, which the crew must have.
    /// A meter counts what the threads allocate, and not the histograms.
    pub fn run<C: Contender>(
        &self,
        table: &C,
        Crew { readers, writers, storm }: &mut Crew<'_, C>,
        meter: Option<&mut Meter>,
    ) -> Outcome {
        let counts = [self.setting.readers, self.setting.busy_writers()];
        let (signals, storm) = (&Signals::new(counts, self.duration / 4), storm.as_ref());
        let [mut routes, mut changes] =
            counts.map(|threads| Vec::from_iter((0..threads).map(|_| Tally::new(1))));
        let mut run_threads = || {
            thread::scope(|scope| {
                let mut threads = Vec::new();
                for (index, (reader, tally)) in readers.iter_mut().zip(&mut routes).enumerate() {
                    let read = move || self.read(table, reader, index, signals, tally);
                    threads.push(scope.spawn(|| memory::batched(read)));
                }
                for (index, (churn, tally)) in writers.iter_mut().zip(&mut changes).enumerate() {
                    let write = move || self.write(table, (churn, storm), index, signals, tally);
                    threads.push(scope.spawn(|| memory::batched(write)));
                }
                // Unlike the end of the scope, this waits until thread-local memory is freed.
                for thread in threads {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                }
            });
        };
        match meter {
            Some(meter) => meter.run(run_threads),
            None => run_threads(),
        }
        Outcome { routes: Tally::total(routes), changes: Tally::total(changes) }
    }

    fn read<C: Contender>(
        &self,
        table: &C,
        reader: &mut Reader<'_, C>,
        index: usize,
        signals: &Signals,
        tally: &mut Tally,
    ) {
        let began = signals.start(|| reader.route_next(table));
        let end = began + self.duration;
        let goes_on = |now| now < end || signals.writing.load(Relaxed) > 0;
        if self.times_routes {
            let Setting { offered, readers, .. } = self.setting;
            let schedule = offered.map(|rate| Schedule::new(1, rate, index, readers));
            let schedule = schedule.map(|it| it.owing(self.owed_routes.get(index)));
            return tally.time_calls(schedule, [began, end], goes_on, || reader.route_next(table));
        }
        while tally.done == 0 || goes_on(Instant::now()) {
            tally.done +=
                (0..ROUTES_PER_CLOCK_READ).map(|_| reader.route_next(table)).sum::<usize>();
        }
        tally.took = began.elapsed();
    }

    fn write(
        &self,
        table: &impl Contender,
        (churn, storm): (&mut Churn<'_>, Option<&Storm<'_>>),
        index: usize,
        signals: &Signals,
        tally: &mut Tally,
    ) {
        let _writing = Writing(signals);
        let Setting { churn: pace, writers, .. } = self.setting;
        // The writers' shares of a storm fall due together, and their batches one after another.
        let schedule = pace.rate().map(|rate| match storm {
            Some(storm) => Schedule::new(storm.changes, rate, 0, 1),
            None => Schedule::new(churn.batch_size, rate, index, writers),
        });
        let schedule = schedule.map(|it| it.owing(self.owed_writes.get(index)));
        let write = || match storm {
            Some(storm) => storm.write(table, index, writers),
            None => churn.write(table),
        };
        let began = signals.start(thread::yield_now);
        let end = began + self.duration;
        tally.time_calls(schedule, [began, end], |now| now < end, write);
    }
}

/// How the threads of a trial start and stop together.
struct Signals {
    ready: Barrier,
    began: OnceLock<Instant>,
    lead_in: Duration,
    /// Writers that have not finished. It guards no data, so `Relaxed` will do.
    writing: AtomicUsize,
}

impl Signals {
    fn new([readers, writers]: [usize; 2], lead_in: Duration) -> Self {
        let (ready, lead_in) = (Barrier::new(readers + writers), lead_in.min(MAX_LEAD_IN));
        Self { ready, began: OnceLock::new(), lead_in, writing: writers.into() }
    }

    /// Holds threads until all are ready, keeps them at `warm_up` for the lead-in, and gives them
    /// the same starting time.
    fn start<T>(&self, mut warm_up: impl FnMut() -> T) -> Instant {
        self.ready.wait();
        let began = *self.began.get_or_init(|| Instant::now() + self.lead_in);
        while Instant::now() < began {
            warm_up();
        }
        began
    }
}

/// Signs a writer off even if it panics, which would otherwise leave the readers running for ever.
struct Writing<'s>(&'s Signals);

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.0.writing.fetch_sub(1, Relaxed);
    }
}
