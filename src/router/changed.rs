//! Waiting for the next version.

use std::hash::Hash;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{future, thread};

use super::{Router, Snapshot};
use crate::swap::{Editor, Swap, Watch};

/// A wait that leaves no waker behind if it is given up.
struct Waiting<'a, E: Editor> {
    swap: &'a Swap<E>,
    watch: Watch,
}

impl<E: Editor> Drop for Waiting<'_, E> {
    fn drop(&mut self) {
        self.swap.end_watch(&mut self.watch);
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<D, V> Router<D, V>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// The current snapshot, as soon as it is of a later version than `older`. It works on any
    /// executor, and may be dropped at any time without losing anything.
    ///
    /// With [`Snapshot::since`] this takes the place of a stream of events. Nothing queues up behind
    /// a slow reader, and nothing is missed or out of order. A snapshot of another router is
    /// different already, so this gives the current one at once.
    ///
    /// ```
    /// let router: topicswap::Router<u32> = topicswap::Router::new();
    /// let seen = router.snapshot();
    /// let writer = router.clone();
    /// std::thread::spawn(move || writer.bind("order.#", 1));
    ///
    /// let next = futures::executor::block_on(router.changed(&seen));
    /// assert_eq!(next.since(&seen)?.gained().count(), 1);
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    pub async fn changed(&self, older: &Snapshot<D, V>) -> Snapshot<D, V> {
        let Waiting { swap, watch } = &mut Waiting { swap: &self.swap, watch: Watch::default() };
        let next = future::poll_fn(|context| {
            swap.poll_table(watch, context.waker(), |table| {
                table.version > older.version() || !table.is_of_same_router(&older.table)
            })
        });
        Snapshot { table: next.await }
    }

    /// [`changed`](Self::changed) for a thread: blocks, and gives `None` if `timeout` passes first.
    /// [`Duration::MAX`] never passes.
    #[must_use]
    pub fn wait_changed(
        &self,
        older: &Snapshot<D, V>,
        timeout: Duration,
    ) -> Option<Snapshot<D, V>> {
        let (start, mut next) = (Instant::now(), pin!(self.changed(older)));
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            if let Poll::Ready(snapshot) = next.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Some(snapshot);
            }
            thread::park_timeout(timeout.checked_sub(start.elapsed())?);
        }
    }
}
