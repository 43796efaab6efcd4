//! One trial: reader threads against writer threads, on one table, for a set time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::churn::Churn;
use super::contender::Contender;
use super::memory::{self, Meter};
use super::reader::Reader;
use super::schedule::Schedule;

/// Readers look at the clock this rarely when they are not timing each route.
const ROUTES_PER_CLOCK_READ: u64 = 64;
/// Threads run for a quarter of a trial's length before it counts, up to this long. The scheduler
/// spreads them over the cores, and the cache forgets the previous trial's table.
const MAX_LEAD_IN: Duration = Duration::from_millis(25);

/// How many changes a second all the writers together aim for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    /// At zero, the writers are idle.
    PerSecond(u32),
    FlatOut,
}

impl Pace {
    pub const IDLE: Self = Self::PerSecond(0);

    /// The time from one commit to the next, if there is a schedule.
    pub fn interval(self, batch_size: usize) -> Option<Duration> {
        match self {
            Self::PerSecond(rate) => Duration::from_secs(batch_size as u64).checked_div(rate),
            Self::FlatOut => None,
        }
    }
}

/// What the readers of a trial do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Route flat out, and count. Reading the clock costs about as much as a short route, so only
    /// this gives their throughput.
    Counted,
    /// Route flat out, and time each route.
    Timed,
    /// Route this many keys a second between them, and time each route.
    Paced(u32),
}

pub struct Trial {
    pub pace: Pace,
    pub reading: Reading,
    /// Commits under way at the end are finished, with the readers still running.
    pub duration: Duration,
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
    pub done: u64,
    pub took: Duration,
    /// For each route or commit, from the call to its return.
    pub calls: Times,
    /// From when each was due to its return. Empty if there was no schedule.
    pub since_due: Times,
}

impl Tally {
    fn new() -> Self {
        Self { done: 0, took: Duration::ZERO, calls: no_times(), since_due: no_times() }
    }

    /// Routes or changes a second.
    pub fn rate(&self) -> f64 {
        if self.done == 0 { 0.0 } else { self.done as f64 / self.took.as_secs_f64() }
    }

    fn total(threads: Vec<Self>) -> Self {
        let mut all = Self::new();
        for thread in threads {
            all.done += thread.done;
            all.took = all.took.max(thread.took);
            add_times(&mut all.calls, &thread.calls);
            add_times(&mut all.since_due, &thread.since_due);
        }
        all
    }

    /// Times calls, each as it falls due or else back to back, while `goes_on` at that moment.
    /// The first call of a schedule is always made.
    fn time_calls(
        &mut self,
        mut schedule: Option<Schedule>,
        end: Instant,
        goes_on: impl Fn(Instant) -> bool,
        mut call: impl FnMut() -> u64,
    ) -> Instant {
        let mut now = Instant::now();
        loop {
            if let Some(schedule) = &schedule {
                now = schedule.wait(now, end, &goes_on);
            }
            if !goes_on(now) && !schedule.as_ref().map_or(self.done == 0, Schedule::is_at_start) {
                break;
            }
            self.done += call();
            let called = std::mem::replace(&mut now, Instant::now());
            self.calls.saturating_record((now - called).as_nanos() as u64);
            if let Some(schedule) = &mut schedule {
                self.since_due.saturating_record((now - schedule.advance()).as_nanos() as u64);
            }
        }
        // Calls that fell due and were never made had waited at least this long. Leaving them out
        // would hide a stall that outlasts the trial.
        for (due, calls) in schedule.iter().flat_map(|schedule| schedule.missed_before(end)) {
            self.since_due.saturating_record_n((now - due).as_nanos() as u64, calls);
        }
        now
    }
}

pub struct Outcome {
    pub routes: Tally,
    pub changes: Tally,
}

impl Trial {
    /// Runs a thread for each reader and each writer. They keep their places for the next trial.
    /// A meter counts what the threads allocate, and not the histograms.
    pub fn run<C: Contender>(
        &self,
        table: &C,
        readers: &mut [Reader<'_, C>],
        writers: &mut [Churn<'_>],
        meter: Option<&mut Meter>,
    ) -> Outcome {
        let writers = if self.pace == Pace::IDLE { &mut [] } else { writers };
        let crew = &Crew::new(readers.len(), writers.len(), MAX_LEAD_IN.min(self.duration / 4));
        let [mut routes, mut changes] = [crew.readers, crew.writers]
            .map(|threads| Vec::from_iter((0..threads).map(|_| Tally::new())));
        let mut run_threads = || {
            thread::scope(|scope| {
                let mut threads = Vec::new();
                for (index, (reader, tally)) in readers.iter_mut().zip(&mut routes).enumerate() {
                    let read = move || self.read(table, reader, index, crew, tally);
                    threads.push(scope.spawn(|| memory::batched(read)));
                }
                for (index, (churn, tally)) in writers.iter_mut().zip(&mut changes).enumerate() {
                    let write = move || self.write(table, churn, index, crew, tally);
                    threads.push(scope.spawn(|| memory::batched(write)));
                }
                // Unlike the end of the scope, this waits until thread-local memory is freed.
                for thread in threads {
                    thread.join().expect("no thread of a trial panics");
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
        crew: &Crew,
        tally: &mut Tally,
    ) {
        let began = crew.start(|| reader.route_next(table));
        let end = began + self.duration;
        let goes_on = |now| now < end || crew.writing.load(Relaxed) > 0;
        let schedule = match self.reading {
            Reading::Counted => {
                while tally.done == 0 || goes_on(Instant::now()) {
                    (0..ROUTES_PER_CLOCK_READ).for_each(|_| reader.route_next(table));
                    tally.done += ROUTES_PER_CLOCK_READ;
                }
                tally.took = began.elapsed();
                return;
            }
            Reading::Timed => None,
            Reading::Paced(rate) => Some(Schedule::new(began, 1, rate, index, crew.readers)),
        };
        let route = || {
            reader.route_next(table);
            1
        };
        tally.took = tally.time_calls(schedule, end, goes_on, route) - began;
    }

    fn write(
        &self,
        table: &impl Contender,
        churn: &mut Churn<'_>,
        index: usize,
        crew: &Crew,
        tally: &mut Tally,
    ) {
        let _writing = Writing(crew);
        let began = crew.start(thread::yield_now);
        let (end, edits) = (began + self.duration, churn.batch_size());
        let schedule = match self.pace {
            Pace::PerSecond(rate) => Some(Schedule::new(began, edits, rate, index, crew.writers)),
            Pace::FlatOut => None,
        };
        let commit = || {
            table.commit(churn.next_batch());
            edits as u64
        };
        tally.took = tally.time_calls(schedule, end, |now| now < end, commit) - began;
    }
}

/// What the threads of a trial share.
struct Crew {
    ready: Barrier,
    began: OnceLock<Instant>,
    lead_in: Duration,
    readers: usize,
    writers: usize,
    /// Writers that have not finished. It guards no data, so `Relaxed` will do.
    writing: AtomicUsize,
}

impl Crew {
    fn new(readers: usize, writers: usize, lead_in: Duration) -> Self {
        Self {
            ready: Barrier::new(readers + writers),
            began: OnceLock::new(),
            lead_in,
            readers,
            writers,
            writing: AtomicUsize::new(writers),
        }
    }

    /// Holds threads until all are ready, keeps them at `warm_up` for the lead-in, and gives them
    /// the same starting time.
    fn start(&self, mut warm_up: impl FnMut()) -> Instant {
        self.ready.wait();
        let began = *self.began.get_or_init(|| Instant::now() + self.lead_in);
        while Instant::now() < began {
            warm_up();
        }
        began
    }
}

/// Signs a writer off even if it panics, which would otherwise leave the readers running for ever.
struct Writing<'c>(&'c Crew);

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.0.writing.fetch_sub(1, Relaxed);
    }
}
