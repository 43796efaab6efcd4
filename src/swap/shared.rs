//! The state that writers share, and the leader's turn.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::locked::Locked;
use super::reply::{self, Reply};
use super::signal::Signal;
use super::watchers::Watchers;
use super::{Editor, weight};
use crate::sync::{
    Arc, ArcSwap, AtomicBool, AtomicUsize, CachePadded, Mutex, MutexGuard, SegQueue,
};

/// A turn takes no further batch once it has applied this many operations for others. That bounds
/// both the leader's unpaid work and how long the first of them waits to be published.
const TURN_OPERATIONS: usize = 1024;

/// A place in the queue.
pub(super) struct Request<E: Editor> {
    /// What the batch counts for in `pending`, even if it is withdrawn.
    weight: usize,
    reply: Arc<Reply<E>>,
}

pub(super) struct Shared<E: Editor> {
    /// Alone on its cache line, the only one here that readers touch.
    pub current: CachePadded<ArcSwap<E::Table>>,
    pub writer: Mutex<Locked<E>>,
    pub queue: SegQueue<Request<E>>,
    /// Operations queued and not yet published. Always `Relaxed`: it orders nothing.
    pub pending: AtomicUsize,
    leading: CachePadded<AtomicBool>,
    turn_ended: Signal,
    pub submitted: Signal,
    pub closing: AtomicBool,
    pub watchers: Watchers,
}

impl<E: Editor> Shared<E> {
    pub fn new(mut editor: E) -> Self {
        let table = editor.seal().expect("an editor starts with a table to publish");
        drop(editor.end_turn());
        Self {
            current: CachePadded::new(ArcSwap::new(Arc::new(table))),
            writer: Mutex::new(Locked::new(editor)),
            queue: SegQueue::new(),
            pending: AtomicUsize::new(0),
            leading: CachePadded::new(AtomicBool::new(false)),
            turn_ended: Signal::new(),
            submitted: Signal::new(),
            closing: AtomicBool::new(false),
            watchers: Watchers::new(),
        }
    }

    /// The caller has counted `batch` in `pending`.
    pub fn enqueue(&self, batch: E::Batch) -> Arc<Reply<E>> {
        let (weight, reply) = (weight::<E>(&batch), Arc::new(Reply::new(batch)));
        self.queue.push(Request { weight, reply: reply.clone() });
        reply
    }

    /// Takes turns, or waits out other leaders' turns, until `done`, which only a turn makes true.
    pub fn work_until(&self, done: impl Fn() -> bool) {
        while !done() {
            if self.try_lead() {
                self.turn(self.writer.lock(), true);
            } else {
                // Relaxed: only a hint that `try_lead` is worth another go.
                self.turn_ended.wait_until(|| done() || !self.leading.load(Relaxed));
            }
        }
    }

    /// Acquire, with the Release in `resign`: a new leader sees the replies of the last.
    /// Model: `a_writer_leads_at_most_one_turn`.
    #[inline]
    fn try_lead(&self) -> bool {
        self.leading.compare_exchange(false, true, Acquire, Relaxed).is_ok()
    }

    /// A lone writer skips the queue. Batches that it submitted earlier have left the queue, and the
    /// leader that took them published them before it resigned, so the order holds.
    /// Model: `submit_and_commit_keep_their_order`.
    #[inline]
    pub fn try_lead_alone(&self) -> bool {
        self.queue.is_empty() && self.try_lead()
    }

    #[inline]
    pub fn resign(&self) {
        // Release, with the Acquire in `try_lead`. Model: `a_writer_leads_at_most_one_turn`.
        self.leading.store(false, Release);
        self.turn_ended.notify();
    }

    /// A turn that starts with the leader's own batch.
    #[inline]
    pub fn lead_with(
        &self,
        mut writer: MutexGuard<'_, Locked<E>>,
        mut batch: E::Batch,
        serves_others: bool,
    ) -> E::Outcome {
        let applied = writer.apply(&mut batch);
        let is_visible = self.turn(writer, serves_others);
        reply::deliver(applied.filter(|_| is_visible), batch)
    }

    /// The rest of a turn, for the leader, which holds the lock. Says whether what it applied is
    /// visible. Every call of the editor is guarded, so nothing unwinds before the leader resigns.
    #[inline]
    fn turn(&self, mut writer: MutexGuard<'_, Locked<E>>, serves_others: bool) -> bool {
        let (mut served, mut replies, mut operations) = (Vec::new(), Vec::new(), 0);
        while serves_others
            && operations < TURN_OPERATIONS
            && let Some(Request { weight, reply }) = self.queue.pop()
        {
            operations += weight;
            match reply.take_batch() {
                Some(mut batch) => served.push((writer.apply(&mut batch), batch, reply)),
                None => replies.push(reply),
            }
        }
        let published = writer.publish(&self.current);
        let (is_visible, has_swapped) = (published.is_some(), matches!(published, Some(Some(_))));
        let garbage = writer.sweep(published.flatten());
        MutexGuard::unlock_fair(writer);

        // Before the replies, so that whoever has one finds the room that its batch took.
        if operations > 0 {
            self.pending.fetch_sub(operations, Relaxed);
        }
        let mut wakers = if has_swapped { self.watchers.take() } else { Vec::new() };
        for (applied, batch, reply) in served {
            wakers.extend(reply.complete(applied.filter(|_| is_visible), batch));
            replies.push(reply);
        }
        self.resign();

        for waker in wakers {
            let _ = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
        if let Some(mut garbage) = garbage {
            garbage.replies.append(&mut replies);
            garbage.dispose();
        } else if is_visible && !replies.is_empty() {
            self.writer.lock().left_over.append(&mut replies);
        }
        is_visible
    }
}
