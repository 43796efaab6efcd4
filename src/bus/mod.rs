//! A message bus inside one process, for threads and for async tasks on any executor.
//!
//! It is a [`Router`] whose destinations are queues. Start with [`Bus`].

mod message;
mod queue;
mod subscriber;
mod subscription;

use std::fmt;
use std::sync::Arc;

use futures_util::future::join_all;
pub use message::Message;
use message::Parcel;
pub use queue::Overflow;
use subscriber::Subscriber;
pub use subscription::{Subscription, SubscriptionBuilder};

use crate::{Config, Error, Router};

/// Delivers payloads of type `T` to the subscriptions whose patterns match their keys.
///
/// Clones are the same bus. When the last has gone, each subscription ends after the messages that
/// it has. Each call that waits has a twin for threads, whose name ends in `_blocking`.
///
/// ```
/// use topicswap::bus::Bus;
///
/// # futures::executor::block_on(async {
/// let bus: Bus<u32> = Bus::new();
/// let mut eu = bus.subscribe("order.*.eu").await?;
/// assert_eq!(bus.publish("order.paid.eu", 7).await?, 1);
/// drop(bus);
///
/// let message = eu.recv().await.unwrap();
/// assert_eq!((message.key(), message.payload()), ("order.paid.eu", &7));
/// assert!(eu.recv().await.is_none());
/// # Ok::<(), topicswap::Error>(())
/// # }).unwrap();
/// ```
pub struct Bus<T: 'static> {
    /// In an `Arc` of its own, so that subscriptions can refer to it weakly.
    router: Arc<Router<Subscriber<T>>>,
}

/// The subscribers whose queues were full or closed, each with its parcel.
type Refusals<T> = Vec<(Subscriber<T>, Parcel<T>)>;

impl<T: Send + Sync + 'static> Bus<T> {
    /// A bus with AMQP syntax and the default limits.
    #[must_use]
    pub fn new() -> Self {
        Self::with_config(Config::default())
    }

    /// A bus with this dialect and these limits. A subscription is one binding.
    #[must_use]
    pub fn with_config(config: Config) -> Self {
        // Unsubscribing must not be refused. The subscriptions themselves bound what can be pending.
        Self { router: Arc::new(Router::with_config(config.with_max_pending(usize::MAX))) }
    }

    /// Opens a [`subscription`](Self::subscription) with the default settings.
    ///
    /// # Errors
    /// As for [`SubscriptionBuilder::open`].
    pub async fn subscribe(&self, pattern: impl AsRef<str>) -> Result<Subscription<T>, Error> {
        self.subscription(pattern).open().await
    }

    /// [`subscribe`](Self::subscribe) for a thread.
    ///
    /// # Errors
    /// As for [`SubscriptionBuilder::open`].
    pub fn subscribe_blocking(&self, pattern: impl AsRef<str>) -> Result<Subscription<T>, Error> {
        self.subscription(pattern).open_blocking()
    }

    /// Begins a subscription that is to have a group, a capacity or a policy for overflow.
    pub fn subscription(&self, pattern: impl AsRef<str>) -> SubscriptionBuilder<'_, T> {
        SubscriptionBuilder::new(&self.router, pattern.as_ref())
    }

    /// Queues `payload` for every subscription that matches `key`, and for one member of each group.
    /// Gives the number of queues that took it.
    ///
    /// Queues that have room get the message at once. By default it then waits for the others, and
    /// each gets the message as soon as it has room. If the future is dropped meanwhile, those that
    /// got the message keep it, and the rest never get it.
    ///
    /// # Errors
    /// [`Error::Key`] if the key is not valid. A key that reaches nobody is no error.
    #[inline]
    pub async fn publish(&self, key: impl AsRef<str>, payload: T) -> Result<usize, Error> {
        let (key, mut refusals) = (key.as_ref(), Vec::new());
        let reached = self.offer(key, payload, &mut refusals)?;
        Ok(if refusals.is_empty() { reached } else { reached + self.deliver(key, refusals).await })
    }

    /// [`publish`](Self::publish) for a thread.
    ///
    /// # Errors
    /// As for [`publish`](Self::publish).
    #[inline]
    pub fn publish_blocking(&self, key: impl AsRef<str>, payload: T) -> Result<usize, Error> {
        let (key, mut refusals) = (key.as_ref(), Vec::new());
        let reached = self.offer(key, payload, &mut refusals)?;
        Ok(match refusals.is_empty() {
            true => reached,
            false => reached + pollster::block_on(self.deliver(key, refusals)),
        })
    }

    /// Queues the message wherever there is room now, and counts those queues. The table is let go
    /// of here, so a publisher that has to wait pins nothing.
    #[inline]
    fn offer(&self, key: &str, payload: T, refusals: &mut Refusals<T>) -> Result<usize, Error> {
        let routes = self.router.route(key)?;
        let mut offer = |(subscriber, parcel): (&Subscriber<T>, _)| {
            if let Err(parcel) = subscriber.queue.offer(parcel) {
                refusals.push((subscriber.clone(), parcel));
            }
        };
        match (routes.iter().next(), routes.len()) {
            (None, _) => {}
            (Some(only), 1) if only.is_exact => offer((only, Parcel::Bare(payload))),
            (_, count) => routes.iter().zip(Parcel::shared(key, payload, count)).for_each(offer),
        }
        Ok(routes.len() - refusals.len())
    }

    /// Delivers all the refused messages side by side, and counts those that somebody got.
    async fn deliver(&self, key: &str, refusals: Refusals<T>) -> usize {
        let deliveries =
            refusals.into_iter().map(|(to, parcel)| to.deliver(&self.router, key, parcel));
        join_all(deliveries).await.into_iter().filter(|&is_delivered| is_delivered).count()
    }
}

impl<T> Clone for Bus<T> {
    fn clone(&self) -> Self {
        Self { router: self.router.clone() }
    }
}

impl<T: Send + Sync + 'static> Default for Bus<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Send + Sync + 'static> fmt::Debug for Bus<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bus").field("subscriptions", &self.router.stats().bindings).finish()
    }
}

#[cfg(test)]
mod tests;
