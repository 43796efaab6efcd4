//! Publishing immutable tables, in the manner of read-copy-update (RCU): readers load the current
//! table, and one writer at a time replaces it. This module does not know what a table holds.
//!
//! **Reading** is one `ArcSwap` load, and touches nothing else here.
//!
//! **Writing** is a group commit. A *commit* is one caller's batch of changes, from the call until
//! the batch is visible. The caller queues its batch. It then either waits for a *reply*, which
//! holds the batch's outcome, or becomes the *leader*, and works for all who wait. One such spell
//! of work is a *turn*. In a turn the leader
//!
//! 1. takes the writer lock, and applies the batches that are waiting, oldest first,
//! 2. swaps in one new table for them all, and releases the old tables that no reader holds,
//! 3. unlocks, and only then replies, so that a reply means "visible",
//! 4. resigns, and wakes the writers that sleep,
//! 5. runs callers' code (wakers and `Drop`). It holds nothing by now, so that code may commit.
//!
//! Being the leader is a flag, apart from the lock, so that the other writers wait for their
//! replies, which come in order, and need never take the lock. Nobody is appointed:
//! whoever has a batch waiting and finds the flag clear sets it. A thread of the background
//! [`pool`] does so for callers that cannot wait. Only the leader, `inspect`, `reclaim` and sweeps
//! take the lock. Each hands it straight to the next that waits for it, so none can shut the others
//! out by looping.
//!
//! **A sweep** releases old tables between turns. A reader tells nobody when it lets go, so a turn
//! that has to leave a table to its readers has the pool look again, until none is left.
//!
//! `loom-tests` checks these very files, so they take their primitives from `crate::sync`. A
//! comment that starts with a `[name]` marks a line that those tests break on purpose, and "Model:"
//! names the test that then fails.

mod editor;
mod garbage;
mod locked;
mod pool;
mod reply;
mod retired;
mod shared;
mod signal;
#[cfg(test)]
mod tests;
mod ticket;
mod watchers;

use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};

use editor::weight;
pub(crate) use editor::{Editor, EditorTypes};
use garbage::Garbage;
use shared::{Leader, Shared};
pub(crate) use ticket::Ticket;
pub(crate) use watchers::Watch;

use crate::sync::{Arc, Guard, WaitGroup};

/// A published table and the right to replace it. Dropping it applies what was submitted.
pub(crate) struct Swap<E: EditorTypes> {
    shared: Arc<Shared<E>>,
    /// After `shared`, so that it is dropped after it.
    _last_owner: WaitForLastOwner,
    /// What `Drop` does. That needs `E: Editor`, a bound which a `Drop` impl may not add.
    finish: fn(&Shared<E>),
    max_pending: usize,
}

/// When dropped, waits for any thread that is still in a turn to let go of the shared state.
struct WaitForLastOwner {
    alive: Option<WaitGroup>,
    birth: forkguard::Guard,
}

/// How [`Swap::commit_or_queue`] went.
pub(crate) enum Started<E: Editor> {
    Done(E::Outcome),
    Queued(Ticket<E>),
}

impl<E: Editor> Swap<E> {
    pub fn new(editor: E, max_pending: usize) -> Self {
        let alive = WaitGroup::new();
        Self {
            shared: Shared::new(editor, alive.clone()),
            _last_owner: WaitForLastOwner { alive: Some(alive), birth: forkguard::new() },
            finish: |shared| {
                // [drain-queue] A job in the pool does not keep the router alive, so it may never
                // run.
                // Model: `shutdown_applies_what_was_accepted`.
                shared.work_until(|| shared.pending.load(Relaxed) == 0);
                shared.drop_leftovers();
            },
            max_pending,
        }
    }

    /// The current table, without touching its reference count.
    #[inline]
    pub fn load(&self) -> Guard<Arc<E::Table>> {
        // [load] All that a reader does here. It takes no lock.
        self.shared.current.load()
    }

    #[inline]
    pub fn load_full(&self) -> Arc<E::Table> {
        self.shared.current.load_full()
    }

    /// Applies `batch`, and returns once it is visible. The limit on the queue does not apply: the
    /// caller blocks, so each thread adds one batch at most.
    #[inline]
    pub fn commit(&self, batch: E::Batch) -> E::Outcome {
        let shared = &*self.shared;
        if shared.try_lead_alone() {
            return shared.lead_with(shared.writer.lock(), batch, Leader::Thread);
        }
        shared.pending.fetch_add(weight::<E>(&batch), Relaxed);
        let reply = shared.enqueue(batch);
        shared.work_until(|| reply.is_ready());
        reply.take()
    }

    /// [`Self::commit`] for a caller that must not wait: applies `batch` here if it is quick and no
    /// other writer is about, and otherwise queues it.
    ///
    /// The batch joins even a full queue, or a later commit of this thread could overtake it. In
    /// that case dropping the ticket withdraws it, so that abandoned batches cannot pile up.
    #[inline]
    pub fn commit_or_queue(&self, batch: E::Batch) -> Started<E> {
        let shared = &*self.shared;
        // Model: `an_async_commit_keeps_its_place`.
        if shared.try_lead_alone() {
            // [try-lock] Queueing is correct too, so a `try_lock` that fails for no reason is
            // harmless.
            // Model: `an_async_commit_never_waits`.
            let writer = shared.writer.try_lock();
            if let Some(mut writer) = writer
                && writer.is_quick(&batch)
            {
                return Started::Done(shared.lead_with(writer, batch, Leader::Task));
            }
            // [resign-unused] The batch is to be queued after all, so somebody else must be able to
            // lead.
            shared.resign();
        }
        Started::Queued(
            self.submit(batch).unwrap_or_else(|batch| self.submit_regardless(batch).revocable()),
        )
    }

    /// Queues `batch` for a background thread, or gives it back if the queue is full. An empty
    /// queue takes a batch of any size.
    pub fn submit(&self, batch: E::Batch) -> Result<Ticket<E>, E::Batch> {
        let weight = weight::<E>(&batch);
        // [reserve] Checks and adds in one step, so that two submitters cannot both take the last
        // place. Relaxed: the count bounds memory and orders nothing.
        let reserved = self.shared.pending.fetch_update(Relaxed, Relaxed, |pending| {
            (pending == 0 || pending + weight <= self.max_pending).then_some(pending + weight)
        });
        if reserved.is_ok() { Ok(self.queue_for_pool(batch)) } else { Err(batch) }
    }

    /// Queues `batch` even if the queue is full, for a caller that has already waited for space.
    pub fn submit_regardless(&self, batch: E::Batch) -> Ticket<E> {
        self.shared.pending.fetch_add(weight::<E>(&batch), Relaxed);
        self.queue_for_pool(batch)
    }

    fn queue_for_pool(&self, batch: E::Batch) -> Ticket<E> {
        let reply = self.shared.enqueue(batch);
        self.shared.wake_background();
        Ticket::new(reply, &self.shared)
    }

    pub fn max_pending(&self) -> usize {
        self.max_pending
    }

    /// Operations that are queued or being applied.
    pub fn pending(&self) -> usize {
        self.shared.pending.load(Relaxed)
    }

    /// Gives the current table once `is_wanted` says yes to it. Until then, the next commit that
    /// changes the table wakes `waker`. `reclaim` wakes nobody: its table has the same contents.
    pub fn poll_table(
        &self,
        watch: &mut Watch,
        waker: &Waker,
        is_wanted: impl Fn(&E::Table) -> bool,
    ) -> Poll<Arc<E::Table>> {
        let look = || Some(self.load_full()).filter(|table| is_wanted(table));
        let table = look().or_else(|| {
            self.shared.watchers.add(watch, waker);
            // [look-at-table-again] A swap that came before the waker was there has woken nobody.
            // Model: `no_watcher_misses_a_swap`.
            look()
        });
        // [free-the-job] A caller's `Drop` may block on this, on the very pool thread that was to
        // make the next table.
        // Model: `a_drop_may_wait_for_a_change`.
        if table.is_none() {
            pool::hand_over_job();
        }
        table.map_or(Poll::Pending, Poll::Ready)
    }

    /// Forgets the waker that `watch` left.
    pub fn end_watch(&self, watch: &mut Watch) {
        self.shared.watchers.remove(watch);
    }

    /// Looks at the editor between turns, when the published table is its own.
    pub fn inspect<T>(&self, look: impl FnOnce(&E) -> T) -> T {
        self.shared.with_lock(|writer| look(writer.editor()))
    }

    /// Frees every table that no reader holds, and has the editor tidy up.
    pub fn reclaim(&self) {
        let mut writer = self.shared.writer.lock();
        let garbage = writer.reclaim(&self.shared.current);
        self.shared.unlock(writer);
        for objects in garbage.into_iter().flatten() {
            // [drop-unlocked] A caller's `Drop` may commit, so the lock must be free by now.
            Garbage::<E>::of(objects).dispose();
        }
        self.shared.drop_leftovers();
        // [wait-for-sweep] A background sweep may just have taken what this call was to drop.
        // Model: `reclaim_waits_for_a_sweep`.
        self.shared.wait_for_sweep();
    }
}

impl<E: EditorTypes> Drop for Swap<E> {
    fn drop(&mut self) {
        (self.finish)(&self.shared);
    }
}

impl Drop for WaitForLastOwner {
    fn drop(&mut self) {
        // [own-turn] A caller's `Drop` or waker can drop the router from inside a turn. To wait
        // for that turn would be to wait for oneself.
        // Model: `a_drop_may_end_the_router`.
        let may_be_in_a_turn = garbage::is_in_callers_code() || pool::is_this_thread();
        // After a fork, the last owner may be a thread that only the parent has.
        let may_wait = !may_be_in_a_turn && !self.birth.detected_fork();
        if may_wait && let Some(alive) = self.alive.take() {
            // [wait-for-turn] So that the caller's objects are gone when the router's drop returns.
            // Model: `a_background_thread_never_outlives_the_table`.
            alive.wait();
        }
    }
}
