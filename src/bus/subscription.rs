//! The subscriber's side: opening a subscription, receiving, and unsubscribing.

use std::pin::Pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::{fmt, future, mem};

use flume::Receiver;
use flume::r#async::RecvFut;
use futures_util::{FutureExt, Stream};

use super::message::{Message, Parcel};
use super::queue::{Overflow, Queue};
use super::subscriber::Subscriber;
use crate::{Batch, Config, Error, Router};

const DEFAULT_CAPACITY: usize = 1024;

/// The settings of a subscription that is not open yet, from
/// [`Bus::subscription`](super::Bus::subscription).
#[must_use = "nothing is subscribed until it is opened"]
pub struct SubscriptionBuilder<'a, T: 'static> {
    router: &'a Arc<Router<Subscriber<T>>>,
    pattern: String,
    group: Option<Arc<str>>,
    capacity: usize,
    overflow: Overflow,
}

impl<'a, T: Send + Sync + 'static> SubscriptionBuilder<'a, T> {
    pub(super) fn new(router: &'a Arc<Router<Subscriber<T>>>, pattern: &str) -> Self {
        let (capacity, overflow) = (DEFAULT_CAPACITY, Overflow::default());
        Self { router, pattern: pattern.into(), group: None, capacity, overflow }
    }

    /// Joins the [`Group`](crate::Group) of this name. Each message goes to one of its members,
    /// chosen at random among those that have room.
    pub fn group(self, name: impl AsRef<str>) -> Self {
        Self { group: Some(name.as_ref().into()), ..self }
    }

    /// How many messages may wait to be received: 1,024 by default, and never fewer than one. The
    /// queue takes memory only as it fills.
    pub fn capacity(self, messages: usize) -> Self {
        Self { capacity: messages, ..self }
    }

    /// What happens when the queue is full. By default the publisher waits.
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// Subscribes. Every message that is published after this returns can reach the subscription.
    /// If the future is dropped, nothing stays subscribed.
    ///
    /// # Errors
    /// If the pattern or the group's name is not valid, or the bus has all the subscriptions that
    /// [`Config::with_max_bindings`](crate::Config::with_max_bindings) allows.
    pub async fn open(self) -> Result<Subscription<T>, Error> {
        let Self { router, pattern, group, capacity, overflow } = self;
        let (pattern, missed) = (Arc::new(pattern), Arc::default());
        let (queue, receiver) = Queue::new(capacity, overflow, &missed);
        // Made before the commit, so that it also undoes one that is cancelled.
        let binding = Bound { router: Arc::downgrade(router), pattern: pattern.clone() };
        let subscription = Subscription { receiver, waiting: None, missed, binding };

        let is_exact = group.is_none() && has_no_wildcard(&pattern, router.config());
        let subscriber =
            Subscriber { queue, pattern: pattern.clone(), group: group.clone(), is_exact };
        let mut batch = Batch::new();
        match group {
            Some(group) => batch.join(&*pattern, group, subscriber, ()),
            None => batch.bind(&*pattern, subscriber),
        };
        router.commit_async(batch).await?;
        Ok(subscription)
    }

    /// [`open`](Self::open) for a thread.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_blocking(self) -> Result<Subscription<T>, Error> {
        pollster::block_on(self.open())
    }
}

/// Whether `pattern` has no wildcard. Such a pattern matches its own text, and captures nothing of it.
fn has_no_wildcard(pattern: &str, config: &Config) -> bool {
    let Ok(parsed) = config.parse_pattern(pattern) else { return false };
    matches!(parsed.captures(pattern), Ok(Some(captures)) if captures.is_empty())
}

/// The messages that match one pattern, in a queue. It is also a [`Stream`] of them.
///
/// Dropping it unsubscribes, and never waits for a publisher or another change. The messages that
/// it had not received are dropped, so to keep those, [`close`](Self::close) it first.
#[must_use = "dropping it unsubscribes"]
pub struct Subscription<T: Send + Sync + 'static> {
    receiver: Receiver<Parcel<T>>,
    /// The wait of the task that last found the queue empty. It holds that task's waker.
    waiting: Option<RecvFut<'static, Parcel<T>>>,
    missed: Arc<AtomicU64>,
    /// Dropped last, so that publishers find the queue closed while the binding is still there.
    binding: Bound<T>,
}

impl<T: Send + Sync + 'static> Subscription<T> {
    /// The next message. If the future is dropped, no message is lost.
    ///
    /// It gives `None` once the queue is empty and no more can come, because every
    /// [`Bus`](super::Bus) has gone, or after [`close`](Self::close) or [`Overflow::Disconnect`].
    #[inline]
    pub async fn recv(&mut self) -> Option<Message<T>> {
        let parcel = match self.receiver.try_recv() {
            Ok(parcel) => parcel,
            Err(_) => future::poll_fn(|task| self.poll_parcel(task)).await?,
        };
        Some(parcel.open(&self.binding.pattern))
    }

    /// [`recv`](Self::recv) for a thread.
    pub fn recv_blocking(&mut self) -> Option<Message<T>> {
        // A task that has given up must not get this thread's wake-up.
        self.waiting = None;
        self.receiver.recv().ok().map(|parcel| parcel.open(&self.binding.pattern))
    }

    /// Unsubscribes without waiting, and keeps the queue. Receiving then gives every message that a
    /// publisher has counted as delivered here, and ends with `None`.
    pub fn close(&mut self) {
        self.binding.remove();
    }

    /// How many messages [`Overflow::DropOldest`] has dropped. Under [`Overflow::Disconnect`] it is
    /// 1 if the subscription has been ended for falling behind.
    #[must_use]
    pub fn missed(&self) -> u64 {
        self.missed.load(Relaxed)
    }

    fn poll_parcel(&mut self, task: &mut Context<'_>) -> Poll<Option<Parcel<T>>> {
        // Each wait has a new future. One of flume's that is polled again can sleep through a
        // message, if the message that woke it has been evicted.
        self.waiting = None;
        if let Ok(parcel) = self.receiver.try_recv() {
            return Poll::Ready(Some(parcel));
        }
        let next = self.receiver.clone().into_recv_async();
        self.waiting.insert(next).poll_unpin(task).map(Result::ok)
    }
}

impl<T: Send + Sync + 'static> Stream for Subscription<T> {
    type Item = Message<T>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Message<T>>> {
        let parcel = ready!(self.poll_parcel(task));
        Poll::Ready(parcel.map(|parcel| parcel.open(&self.binding.pattern)))
    }
}

/// Removes a subscriber's binding when it is dropped. It keeps neither the bus nor the publishers'
/// end of the queue alive, so that the stream ends with the last bus.
struct Bound<T: Send + Sync + 'static> {
    router: Weak<Router<Subscriber<T>>>,
    pattern: Arc<String>,
}

impl<T: Send + Sync + 'static> Drop for Bound<T> {
    fn drop(&mut self) {
        self.remove();
    }
}

impl<T: Send + Sync + 'static> Bound<T> {
    /// Removes the binding, unless that has been done or the bus has gone.
    fn remove(&mut self) {
        let Some(router) = mem::take(&mut self.router).upgrade() else { return };
        let unbind = || {
            let mut batch = Batch::new();
            batch.unbind_all(Subscriber::equal_to(&self.pattern));
            batch
        };
        // `commit_async` unbinds on the spot unless another writer is busy. If one is, the dropped
        // future may not be applied, but a submitted batch will be, and this router refuses none.
        if router.commit_async(unbind()).now_or_never().is_none() {
            drop(router.submit(unbind()));
        }
    }
}

impl<T> fmt::Debug for SubscriptionBuilder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubscriptionBuilder")
            .field("pattern", &self.pattern)
            .field("group", &self.group)
            .field("capacity", &self.capacity)
            .field("overflow", &self.overflow)
            .finish()
    }
}

impl<T: Send + Sync + 'static> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("pattern", &self.binding.pattern)
            .field("queued", &self.receiver.len())
            .field("missed", &self.missed())
            .finish_non_exhaustive()
    }
}
