//! The publishers' end of one subscription's queue, and what happens when that is full.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use flume::{Receiver, Sender, TrySendError};
use parking_lot::Mutex;

/// What happens to a message for a subscription whose queue is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// The publisher waits for room, so nothing is lost.
    #[default]
    Wait,
    /// The oldest message in the queue is dropped to make room, and counts as
    /// [missed](super::Subscription::missed).
    DropOldest,
    /// The message counts as [missed](super::Subscription::missed), and the subscription gets no
    /// more. It ends after the messages that it has.
    Disconnect,
}

/// The publishers' end of a queue. A queue is *closed* once its subscriber has gone or been
/// disconnected. It then gives every message back.
pub(super) enum Queue<M> {
    Lossless(Sender<M>),
    /// A channel has no call to close it, so a publisher does that by taking the ends away.
    Lossy(Arc<Mutex<Option<Ends<M>>>>),
}

pub(super) struct Ends<M> {
    sender: Sender<M>,
    /// Takes the oldest message out, under [`Overflow::DropOldest`].
    evictor: Option<Receiver<M>>,
    missed: Arc<AtomicU64>,
}

impl<M> Queue<M> {
    /// A queue that counts what it loses in `missed`, and its subscriber's end.
    pub fn new(
        capacity: usize,
        overflow: Overflow,
        missed: &Arc<AtomicU64>,
    ) -> (Self, Receiver<M>) {
        // The channel adds one to its capacity as it works.
        let (sender, receiver) = flume::bounded(capacity.clamp(1, usize::MAX - 1));
        let evictor = match overflow {
            Overflow::Wait => return (Self::Lossless(sender), receiver),
            Overflow::DropOldest => Some(receiver.clone()),
            Overflow::Disconnect => None,
        };
        let ends = Ends { sender, evictor, missed: missed.clone() };
        (Self::Lossy(Arc::new(Mutex::new(Some(ends)))), receiver)
    }

    pub fn closed() -> Self {
        Self::Lossy(Arc::default())
    }

    /// Queues `message`, or gives it back if the queue is full or closed.
    #[inline]
    pub fn offer(&self, message: M) -> Result<(), M> {
        let sent = match self {
            Self::Lossless(sender) => sender.try_send(message),
            Self::Lossy(ends) => match if_open(&ends.lock()) {
                Some(ends) => ends.sender.try_send(message),
                None => return Err(message),
            },
        };
        sent.map_err(TrySendError::into_inner)
    }

    /// Queues `message` by the policy for overflow. Gives it back only if the queue is now closed.
    pub async fn put(&self, message: M) -> Result<(), M> {
        match self {
            Self::Lossless(sender) => sender.send_async(message).await.map_err(|gone| gone.0),
            // The evicted message is dropped here, outside the lock, since its `Drop` may publish.
            Self::Lossy(ends) => put_or_lose(ends, message).map(drop),
        }
    }

    pub fn is_open(&self) -> bool {
        self.is_open_and(|_| true)
    }

    pub fn has_room(&self) -> bool {
        self.is_open_and(|sender| !sender.is_full())
    }

    fn is_open_and(&self, test: fn(&Sender<M>) -> bool) -> bool {
        match self {
            Self::Lossless(sender) => !sender.is_disconnected() && test(sender),
            Self::Lossy(ends) => if_open(&ends.lock()).is_some_and(|ends| test(&ends.sender)),
        }
    }
}

impl<M> Clone for Queue<M> {
    fn clone(&self) -> Self {
        match self {
            Self::Lossless(sender) => Self::Lossless(sender.clone()),
            Self::Lossy(ends) => Self::Lossy(ends.clone()),
        }
    }
}

/// The ends, unless they have been taken away or the subscriber's has been dropped.
fn if_open<M>(ends: &Option<Ends<M>>) -> Option<&Ends<M>> {
    ends.as_ref().filter(|ends| ends.sender.receiver_count() > ends.evictor.iter().len())
}

/// Puts `message` in a lossy queue, and gives the message that it has evicted, if any. Gives `message`
/// back as an error if the queue is now closed.
fn put_or_lose<M>(ends: &Mutex<Option<Ends<M>>>, message: M) -> Result<Option<M>, M> {
    let mut guard = ends.lock();
    let Some(Ends { sender, evictor, missed }) = if_open(&guard) else { return Err(message) };
    let mut evicted = None;
    if sender.is_full() {
        let Some(evictor) = evictor else {
            // Counted first, so that a subscriber who finds the end also finds the reason.
            missed.fetch_add(1, Relaxed);
            let closed = guard.take();
            drop(guard);
            drop(closed);
            return Err(message);
        };
        evicted = evictor.try_recv().ok();
        missed.fetch_add(evicted.is_some().into(), Relaxed);
    }
    // There is room, since the lock keeps other publishers out.
    sender.try_send(message).map(|()| evicted).map_err(TrySendError::into_inner)
}
