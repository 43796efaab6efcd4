//! The state that a router's writers share, and the leader's turn. Start with [`Shared::turn`].
//!
//! Writers queue their batches. Whoever sets the flag `leading` is the leader for one turn: it
//! applies the queued batches, publishes one table for them all, and replies to each.
//!
//! ```text
//!   A   leads: │ apply A │ apply B │ swap │ reply to B │ resign │
//!   B      queues its batch, and waits .................│ returns
//! ```

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::task::Waker;

use super::editor::{Editor, EditorTypes, weight};
use super::garbage::{self, Garbage};
use super::locked::{Locked, Published};
use super::pool::{Member, Next};
use super::reply::{self, Reply};
use super::signal::Signal;
use super::watchers::Watchers;
use crate::sync::{
    Arc, ArcSwap, AtomicBool, AtomicU32, AtomicUsize, CachePadded, Mutex, MutexGuard, SegQueue,
    WaitGroup, Weak,
};

/// A turn takes no further batch once it has applied this many operations for others. That bounds
/// how long the leader's own call takes, and how long the first batch waits to be published.
const TURN_OPERATIONS: usize = 1024;

/// A place in the queue.
pub(super) struct Request<E: EditorTypes> {
    /// What the batch counts for in `pending`, even if it is withdrawn.
    weight: usize,
    reply: Arc<Reply<E>>,
}

/// Who leads a turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leader {
    /// It applies the batches that are queued too, and drops all the garbage that it finds.
    Thread,
    /// An async task, which does nothing that could take long.
    Task,
}

pub(super) struct Shared<E: EditorTypes> {
    /// The only field that readers touch, so it has a cache line to itself.
    pub current: CachePadded<ArcSwap<E::Table>>,
    pub writer: Mutex<Locked<E>>,
    pub queue: SegQueue<Request<E>>,
    /// Operations queued and not yet published. Always `Relaxed`: it orders nothing.
    pub pending: AtomicUsize,
    leading: CachePadded<AtomicBool>,
    turn_ended: Signal,
    pub watchers: Watchers,
    /// Garbage that a leader had no time to drop. A background thread drops it.
    leftovers: Mutex<Vec<Garbage<E>>>,
    pool: Member,
    /// The number of the pool that has a job for this router's queue, waiting or running, or 0.
    scheduled_in: AtomicU32,
    /// Held by a background sweep until it has dropped what it found.
    sweeping: Mutex<()>,
    this: Weak<Self>,
    /// The router's `Drop` waits for this. It is the last field, so the tables are gone by then.
    _alive: WaitGroup,
}

impl<E: Editor> Shared<E> {
    pub fn new(mut editor: E, alive: WaitGroup) -> Arc<Self> {
        let table = editor.seal().expect("an editor starts with a table to publish");
        drop(editor.end_turn());
        Arc::new_cyclic(|this| Self {
            current: CachePadded::new(ArcSwap::new(Arc::new(table))),
            writer: Mutex::new(Locked::new(editor)),
            queue: SegQueue::new(),
            pending: AtomicUsize::new(0),
            leading: CachePadded::new(AtomicBool::new(false)),
            turn_ended: Signal::new(),
            watchers: Watchers::new(),
            leftovers: Mutex::new(Vec::new()),
            pool: Member::new(),
            scheduled_in: AtomicU32::new(0),
            sweeping: Mutex::new(()),
            this: this.clone(),
            _alive: alive,
        })
    }

    /// The caller has counted `batch` in `pending`.
    pub fn enqueue(&self, batch: E::Batch) -> Arc<Reply<E>> {
        let (weight, reply) = (weight::<E>(&batch), Arc::new(Reply::new(batch)));
        self.queue.push(Request { weight, reply: reply.clone() });
        reply
    }

    /// Leads turns, or waits while others do, until `done`. Only a turn may make that true.
    pub fn work_until(&self, done: impl Fn() -> bool) {
        while !done() {
            self.lead_or_wait(&done);
        }
    }

    /// Leads one turn, or else waits until `done` or until the leader has resigned.
    fn lead_or_wait(&self, done: impl Fn() -> bool) {
        if self.try_lead() {
            self.turn(self.writer.lock(), Leader::Thread);
        } else {
            // [leader-gone] The leader may resign without having taken our batch. Relaxed: this is
            // only a hint that `try_lead` is worth another go.
            let has_resigned = || !self.leading.load(Relaxed);
            self.turn_ended.wait_until(|| done() || has_resigned());
        }
    }

    #[inline]
    fn try_lead(&self) -> bool {
        // [lead] Acquire, with the Release in `resign`: a new leader sees the replies of the last.
        // Model: `a_writer_leads_at_most_one_turn`.
        self.leading.compare_exchange(false, true, Acquire, Relaxed).is_ok()
    }

    /// Takes the lead if no batch is waiting. The caller may then skip the queue.
    #[inline]
    pub fn try_lead_alone(&self) -> bool {
        // [nobody-ahead] Whatever this thread submitted earlier has then left the queue, and the
        // leader that took it publishes it before resigning. So nothing is overtaken.
        // Model: `submit_and_commit_keep_their_order`.
        let is_nobody_ahead = self.queue.is_empty();
        is_nobody_ahead && self.try_lead()
    }

    #[inline]
    pub fn resign(&self) {
        // [resign] Release, with the Acquire in `try_lead`.
        // Model: `a_writer_leads_at_most_one_turn`.
        self.leading.store(false, Release);
        // [wake-writers] After the store, so that a woken writer finds that it may lead.
        self.turn_ended.notify();
    }

    /// A turn that starts with the leader's own batch.
    #[inline]
    pub fn lead_with(
        &self,
        mut writer: MutexGuard<'_, Locked<E>>,
        mut batch: E::Batch,
        leader: Leader,
    ) -> E::Outcome {
        // [apply-own] Published below, in one table with the queued batches.
        let applied = writer.apply(&mut batch);
        let published = self.turn(writer, leader);
        reply::deliver(published.confirm(applied), batch)
    }

    /// One turn, for a leader that has just taken the lock. `writer` catches every panic of the
    /// editor, so nothing unwinds before the leader resigns.
    #[inline]
    fn turn(&self, mut writer: MutexGuard<'_, Locked<E>>, leader: Leader) -> Published {
        let (mut served, mut replies, mut operations) = (Vec::new(), Vec::new(), 0);
        while leader == Leader::Thread
            // [turn-limit] A busy queue must not keep the leader for ever.
            && operations < TURN_OPERATIONS
            && let Some(Request { weight, reply }) = self.queue.pop()
        {
            operations += weight;
            match reply.take_batch() {
                // [apply-queued] The reply has to wait until the batch is visible.
                Some(mut batch) => served.push((writer.apply(&mut batch), batch, reply)),
                // [withdrawn] Its owner took the batch back, but it still counts in `pending`.
                None => replies.push(reply),
            }
        }
        // [publish] One swap for all the batches of this turn.
        let published = writer.publish(&self.current);
        let objects = writer.sweep();
        self.unlock(writer);

        // [free-space] Before the replies, so that whoever gets one finds space in the queue.
        if operations > 0 {
            self.pending.fetch_sub(operations, Relaxed);
        }
        let mut wakers =
            if published == Published::NewTable { self.watchers.take() } else { Vec::new() };
        for (applied, batch, reply) in served {
            wakers.extend(reply.complete(published.confirm(applied), batch));
            replies.push(reply);
        }
        // [end-turn] Before any caller's code runs, since that code may need to lead.
        self.resign();

        if !wakers.is_empty() {
            wake_all(wakers);
        }
        if objects.is_some() || !replies.is_empty() {
            // [drop-garbage] Runs the `Drop` of callers' objects.
            self.dispose(Garbage { objects, replies }, leader);
        }
        published
    }

    /// Unlocks after a swap. If readers still hold replaced tables, has a background thread release
    /// those once they have left.
    #[inline]
    pub fn unlock(&self, mut writer: MutexGuard<'_, Locked<E>>) {
        // [claim-sweep] This may be the last commit for a long time.
        // Model: `what_a_reader_kept_is_dropped_with_no_further_call`.
        let needs_sweep = writer.claim_sweep(&self.pool);
        MutexGuard::unlock_fair(writer);
        if needs_sweep {
            self.pool.schedule_later(self.job(Self::sweep));
        }
    }

    /// Drops `garbage`, unless that could keep this leader for long.
    fn dispose(&self, garbage: Garbage<E>, leader: Leader) {
        let could_take_long = match leader {
            Leader::Task => !garbage.objects.as_ref().is_none_or(E::is_quick_to_drop),
            // A `Drop` that commits may serve other writers, and find more to drop in their
            // batches. That could go on for as long as they keep writing.
            Leader::Thread => garbage::is_too_deep() && !garbage.replies.is_empty(),
        };
        // [leave-garbage] A background thread has the time.
        if could_take_long {
            self.leftovers.lock().push(garbage);
            // [wake-for-garbage] No commit may follow, so nobody else would look.
            // Model: `a_task_leaves_slow_drops_to_the_background`.
            self.wake_background();
        } else {
            garbage.dispose();
        }
    }

    pub fn drop_leftovers(&self) {
        let leftovers = mem::take(&mut *self.leftovers.lock());
        leftovers.into_iter().for_each(Garbage::dispose);
    }

    /// Sees to it that a background thread looks at the queue and the leftovers.
    pub fn wake_background(&self) {
        if self.claim_job() {
            self.pool.schedule(self.job(Self::serve_queue));
        }
    }

    /// `work` as a job for the pool, which does not keep the router alive while it waits.
    fn job(&self, work: fn(&Self) -> Next) -> impl Fn() -> Next + Send + Sync + use<E> {
        let this = self.this.clone();
        move || this.upgrade().map_or(Next::Done, |this| work(&this))
    }

    /// Says whether the caller must schedule a job for the queue, because there is none.
    fn claim_job(&self) -> bool {
        let pool = self.pool.number();
        // [claim-job] Both this and the end of a job write here, so one of them is first. If this
        // is, the job acquires our work and finds it. If not, we schedule a new job.
        // Model: `an_awaited_ticket_wakes_and_is_visible`.
        self.scheduled_in.swap(pool, AcqRel) != pool
    }

    /// What a background thread does for this router's queue before it goes on to the next router.
    fn serve_queue(&self) -> Next {
        if !self.queue.is_empty() {
            self.lead_or_wait(|| self.queue.is_empty());
        }
        self.drop_leftovers();
        // [end-job] Acquires the work of anybody who found the job still there.
        self.scheduled_in.swap(0, AcqRel);
        // [look-for-work-again] Such work has scheduled no job of its own.
        let has_work = !self.queue.is_empty() || !self.leftovers.lock().is_empty();
        if has_work && self.claim_job() { Next::Again } else { Next::Done }
    }

    /// Releases every retired table whose readers have left, on a background thread.
    fn sweep(&self) -> Next {
        let _sweeping = self.sweeping.lock();
        let slices = self.with_lock(|writer| writer.slices());
        for _ in 0..slices {
            if let Some(objects) = self.with_lock(Locked::sweep_slice) {
                Garbage::<E>::of(objects).dispose();
            }
        }
        self.with_lock(Locked::end_sweep)
    }

    /// Returns once no background sweep has objects that it has yet to drop.
    pub fn wait_for_sweep(&self) {
        // [own-sweep] A `Drop` may be running in that very sweep.
        // Model: `a_drop_in_a_sweep_may_reclaim`.
        if !garbage::is_in_callers_code() {
            drop(self.sweeping.lock());
        }
    }

    /// Runs `work` under the writer lock, between turns.
    pub fn with_lock<T>(&self, work: impl FnOnce(&mut Locked<E>) -> T) -> T {
        let mut writer = self.writer.lock();
        let result = work(&mut writer);
        MutexGuard::unlock_fair(writer);
        result
    }
}

fn wake_all(wakers: Vec<Waker>) {
    garbage::run_callers_code(|| {
        for waker in wakers {
            let _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
    });
}
