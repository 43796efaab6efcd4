//! The background threads, which all routers of a process share. They apply the batches of callers
//! that cannot wait, and release tables whose readers have left.
//!
//! A router with such batches has one *job* in the pool's queue. A *worker* takes the job at the
//! front and runs it, which applies about a thousand of that router's operations. If more are
//! waiting, the job goes to the back. So a router's backlog starves no other.
//!
//! Workers start when jobs are waiting, and end when none has come for a while. There are few,
//! because arc-swap keeps a record for each thread, and every swap in the process reads them all.
//!
//! Two more threads run no jobs, so that no caller's code can stop them, and live only while they
//! have something to do. The *timer* queues the jobs that were put off. The *watchdog* replaces
//! workers that are *held up*, as by a `Drop` that blocks.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::sync::os::{Condvar, Mutex, MutexGuard};
use crate::sync::{Backoff, lazy_static, thread, thread_local};

/// How many workers there are at most, while none is held up.
const WORKERS: usize = 4;
/// How long a worker waits for more work. Starting one takes some 50 µs, so a process that submits
/// now and then spends at most a thousandth of a core on that.
const IDLE_TIMEOUT: Duration = Duration::from_millis(50);
/// The longest that a job is put off.
const TIMER_PERIOD: Duration = Duration::from_millis(100);
/// How long the queue may stand still. A full turn takes about a fifth of this.
const PATIENCE: Duration = Duration::from_millis(5);

const UNPOISONED: &str = "nothing panics under the pool's lock";

/// What becomes of a job after it has run.
#[derive(PartialEq)]
pub(super) enum Next {
    Done,
    Again,
    /// It is put off until the timer next rings.
    Later,
}

type Job = Arc<dyn Fn() -> Next + Send + Sync>;

/// The pool of one process.
///
/// A forked child inherits its parent's pool without the threads, and perhaps locked. So it leaves
/// that one alone, and makes its own.
struct Pool {
    state: Mutex<State>,
    job_added: Condvar,
    /// 1, and one more in each child that has made its own.
    number: u32,
    birth: forkguard::Guard,
    child: OnceLock<Arc<Pool>>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    put_off: Vec<Job>,
    /// Workers that are not known to be held up.
    workers: usize,
    /// Those of them that will look at `jobs` before they do anything else.
    idle: usize,
    /// Those idle ones that must be woken to look.
    asleep: usize,
    /// Workers that are still in a job in which the watchdog found them standing still.
    held_up: usize,
    /// How often the watchdog has found that. A worker tells by this whether it was counted.
    stalls: u64,
    /// Whether a job has begun or ended since the watchdog last looked.
    has_moved: bool,
    has_watchdog: bool,
    has_timer: bool,
    /// Routers that are alive.
    members: usize,
}

lazy_static! {
    static ref FIRST_POOL: Arc<Pool> = Pool::new(1);
}

thread_local!(static RUNNING: RefCell<Option<(Arc<Pool>, Job)>> = const { RefCell::new(None) });

/// A router's right to use the pool. Idle workers end at once when the last has gone.
pub(super) struct Member(Arc<Pool>);

impl Member {
    pub fn new() -> Self {
        let pool = FIRST_POOL.in_this_process();
        pool.lock().members += 1;
        Self(pool.clone())
    }

    /// Names the pool that takes this process's jobs. It is never 0. A router notes it when it
    /// schedules a job, so that a forked child does not wait for a job that its parent has.
    #[inline]
    pub fn number(&self) -> u32 {
        self.0.in_this_process().number
    }

    /// Has `job` run soon. If the system refuses a thread and there is none, it runs here and now.
    pub fn schedule(&self, job: impl Fn() -> Next + Send + Sync + 'static) {
        let pool = self.0.in_this_process();
        pool.add(pool.lock(), Arc::new(job));
    }

    /// Has `job` run when the timer next rings. If the system refuses the timer its thread, the job
    /// waits until another is put off.
    #[cold]
    pub fn schedule_later(&self, job: impl Fn() -> Next + Send + Sync + 'static) {
        let pool = self.0.in_this_process();
        pool.put_off(&mut pool.lock(), Arc::new(job));
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if self.0.is_inherited() {
            return;
        }
        let mut state = self.0.lock();
        state.members -= 1;
        if state.members == 0 {
            self.0.job_added.notify_all();
        }
    }
}

/// Whether this thread is running a job.
pub(super) fn is_this_thread() -> bool {
    RUNNING.try_with(|running| running.borrow().is_some()).unwrap_or(false)
}

/// If this thread is running a job, queues that job for another. It is for a caller's `Drop` that
/// is about to wait, perhaps for this very job.
pub(super) fn hand_over_job() {
    if let Ok(Some((pool, job))) = RUNNING.try_with(RefCell::take) {
        pool.add(pool.lock(), job);
    }
}

/// Says whether the system gave a thread.
fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    thread::Builder::new().name(name.to_owned()).spawn(work).is_ok()
}

impl Pool {
    fn new(number: u32) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new(State::default()),
            job_added: Condvar::new(),
            number,
            birth: forkguard::new(),
            child: OnceLock::new(),
        })
    }

    #[inline]
    fn is_inherited(&self) -> bool {
        self.birth.clone().detected_fork()
    }

    #[inline]
    fn in_this_process(self: &Arc<Self>) -> &Arc<Self> {
        let mut pool = self;
        while pool.is_inherited() {
            pool = pool.child.get_or_init(|| Self::new(pool.number + 1));
        }
        pool
    }

    #[track_caller]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(UNPOISONED)
    }

    fn add(self: &Arc<Self>, mut state: MutexGuard<'_, State>, job: Job) {
        state.jobs.push_back(job);
        self.ask_for_a_worker(state);
    }

    /// Sees to it that a worker will take the last job, or else that the watchdog will notice.
    fn ask_for_a_worker(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.jobs.len() <= state.idle {
            let is_any_asleep = state.asleep > 0;
            drop(state);
            // To notify is a system call, even if nobody waits.
            if is_any_asleep {
                // [wake-pool] The idle worker that is to take the job may be one of those.
                // Model: `an_awaited_ticket_wakes_and_is_visible`.
                self.job_added.notify_one();
            }
        } else if state.workers < WORKERS {
            self.start_worker(state);
        } else if !state.has_watchdog {
            let pool = self.clone();
            state.has_watchdog = spawn("topicswap-watch", move || pool.watch());
        }
    }

    fn put_off(self: &Arc<Self>, state: &mut State, job: Job) {
        state.put_off.push(job);
        if !state.has_timer {
            let pool = self.clone();
            state.has_timer = spawn("topicswap-timer", move || pool.keep_time());
        }
    }

    fn start_worker(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        (state.workers, state.idle) = (state.workers + 1, state.idle + 1);
        drop(state);
        let pool = self.clone();
        if spawn("topicswap", move || pool.serve(IDLE_TIMEOUT)) {
            return;
        }
        let mut state = self.lock();
        // [serve-here] The system refused a thread, and no other would run the job.
        // Model: `submit_works_without_a_thread`.
        if state.workers == 1 {
            drop(state);
            self.serve(Duration::ZERO);
        } else {
            (state.workers, state.idle) = (state.workers - 1, state.idle - 1);
        }
    }

    /// The timer's thread.
    fn keep_time(self: &Arc<Self>) {
        loop {
            thread::sleep(TIMER_PERIOD);
            let mut state = self.lock();
            let due = mem::take(&mut state.put_off);
            // [end-timer] Whoever puts off a job after this starts another timer.
            // Model: `sweeps_start_again_after_they_end`.
            state.has_timer = !due.is_empty();
            drop(state);
            if due.is_empty() {
                return;
            }
            due.into_iter().for_each(|job| self.add(self.lock(), job));
        }
    }

    /// The watchdog's thread, which runs while jobs wait for a worker.
    ///
    /// If no job has begun or ended for a while, all the workers are held up. It then starts as
    /// many again, since the jobs that wait may be of the same sort. So it takes only eight rounds
    /// to get past a thousand such jobs.
    fn watch(self: &Arc<Self>) {
        loop {
            thread::sleep(PATIENCE);
            let mut state = self.lock();
            if state.jobs.is_empty() {
                state.has_watchdog = false;
                return;
            }
            // A worker that is idle while jobs wait only lacks a processor.
            if mem::take(&mut state.has_moved) || state.idle > 0 {
                continue;
            }
            state.stalls += 1;
            state.held_up += mem::take(&mut state.workers);
            let wanted = state.held_up.min(state.jobs.len());
            drop(state);
            for number in 0..wanted {
                let mut state = self.lock();
                // Every other one takes the newest job, so a latecomer waits for no further round.
                if number % 2 == 1
                    && let Some(newest) = state.jobs.pop_back()
                {
                    state.jobs.push_front(newest);
                }
                self.start_worker(state);
            }
        }
    }

    /// A worker's thread. It has been counted, as idle.
    fn serve(self: &Arc<Self>, idle_timeout: Duration) {
        while let Some((job, stalls)) = self.next_job(idle_timeout) {
            let _ = RUNNING.try_with(|running| running.replace(Some((self.clone(), job.clone()))));
            let next = job();
            let has_handed_over = matches!(RUNNING.try_with(RefCell::take), Ok(None));
            let mut state = self.lock();
            state.has_moved = true;
            if state.stalls != stalls {
                (state.held_up, state.workers) = (state.held_up - 1, state.workers + 1);
            }
            // [requeue] At the back, behind the other routers.
            // Model: `a_backlog_strands_no_router`.
            if next == Next::Again {
                state.jobs.push_back(job);
            } else if next == Next::Later && !has_handed_over {
                self.put_off(&mut state, job);
            }
            if state.workers > WORKERS + state.held_up {
                state.workers -= 1;
                return self.ask_for_a_worker(state);
            }
            state.idle += 1;
        }
    }

    /// The next job, and the count of stalls so far. Gives none if this worker is to end.
    fn next_job(&self, idle_timeout: Duration) -> Option<(Job, u64)> {
        let (mut state, backoff) = (self.lock(), Backoff::new());
        let mut may_wait = !idle_timeout.is_zero();
        while state.jobs.is_empty() && state.members > 0 && state.workers <= WORKERS && may_wait {
            // A busy submitter comes back sooner than a thread could fall asleep.
            if backoff.is_completed() {
                state.asleep += 1;
                let waited = self.job_added.wait_timeout(state, idle_timeout).expect(UNPOISONED);
                (state, may_wait) = (waited.0, !waited.1.timed_out());
                state.asleep -= 1;
            } else {
                drop(state);
                backoff.snooze();
                state = self.lock();
            }
        }
        // [last-look] The lock is held from here until this worker no longer counts as idle. So
        // whoever adds a job either is in time, or finds no idle worker and starts one.
        // Model: `an_idle_thread_strands_no_batch`.
        let job = state.jobs.pop_front();
        state.idle -= 1;
        state.has_moved = true;
        if job.is_none() {
            state.workers -= 1;
            state.jobs.shrink_to_fit();
        }
        job.map(|job| (job, state.stalls))
    }
}

#[cfg(test)]
#[path = "tests/pool.rs"]
mod tests;
