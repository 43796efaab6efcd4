use std::fmt;
use std::sync::Arc;

use super::batch::Batch;
use super::declaration::{Binding, Exchange};
use super::editor::{Editor, Request};
use super::error::Error;
use super::fields::Fields;
use super::receipt::Receipt;
use super::routes::Routes;
use super::snapshot::Snapshot;
use super::submit::{QueueFull, Ticket};
use super::trace::{Visit, trace};
use crate::router::queueing;
use crate::swap::Swap;
use crate::table::{Gauges, Stats};

/// The operations that [`Topology::submit`] lets wait.
const MAX_PENDING: usize = 65_536;

/// The exchanges, queues and bindings of one virtual host, which any number of threads route on and
/// change at once. Clones share them.
///
/// `Q` is the caller's handle on a queue: an id, a sender, an `Arc`. Routing takes no lock, and a
/// change is visible to all once its call returns. Each change gives a [`Receipt`].
///
/// ```
/// use std::sync::mpsc::{Sender, channel};
/// use topicswap::exchange::{Binding, Fields, Topology};
///
/// let topology: Topology<Sender<&str>> = Topology::new();
/// let (sender, audit) = channel();
/// topology.declare_queue("audit", sender)?;
/// topology.bind(Binding::to_queue("amq.topic", "audit", "order.#"))?;
///
/// for queue in &topology.route("amq.topic", "order.paid", &Fields::new())? {
///     queue.send("the body")?;
/// }
/// assert_eq!(audit.recv()?, "the body");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # The caller's code
///
/// A commit clones only handles of a few words that have no destructor, and gets by without the
/// clone if that panics. Such a `Clone` runs under the writer lock: it may route, but not write.
///
/// A handle is dropped by the commit that deletes its queue. If a snapshot or a result still shows
/// it, it is dropped within about 100 ms of their going. `Drop` runs on a writer's thread
/// or a background thread, outside the lock, so it may use the topology. A panic in `Drop` goes no
/// further than the panic hook.
#[derive(Clone)]
pub struct Topology<Q: 'static> {
    swap: Arc<Swap<Editor<Q>>>,
    gauges: Arc<Gauges>,
}

impl<Q: Clone + Send + Sync + 'static> Topology<Q> {
    /// A topology with no queues, and with the exchanges `""` (the default), `amq.direct`,
    /// `amq.fanout`, `amq.topic`, `amq.headers` and `amq.match`.
    #[must_use]
    pub fn new() -> Self {
        Self::with_thread_cache(true)
    }

    /// [`new`](Self::new), with the choice that
    /// [`Config::with_thread_cache`](crate::Config::with_thread_cache) gives a router.
    #[must_use]
    pub fn with_thread_cache(enabled: bool) -> Self {
        let editor = Editor::new(enabled);
        let gauges = editor.writer.gauges();
        Self { swap: Arc::new(Swap::new(editor, MAX_PENDING)), gauges }
    }

    /// The queues that a message published to `exchange` reaches now. The strings in its `CC` and
    /// `BCC` headers are further keys. Never waits for a writer.
    ///
    /// # Errors
    /// If the exchange is missing (404) or internal (403), if `key` is over 255 bytes, or if `CC`
    /// or `BCC` is not an array (406). An unroutable message is no error: its routes are empty.
    #[inline(always)]
    pub fn route(
        &self,
        exchange: &str,
        key: impl AsRef<[u8]>,
        headers: &Fields,
    ) -> Result<Routes<'static, Q>, Error> {
        Routes::find(self.swap.load(), exchange, key.as_ref(), headers)
    }

    /// The exchanges that [`route`](Self::route) would pass through, nearest first, and the bindings
    /// that match in each. It takes no lock, but it copies those bindings out, so it is for
    /// diagnosis, not for every message.
    ///
    /// ```
    /// use topicswap::exchange::{Arrival, Exchange, Fields, Kind, Topology};
    ///
    /// let topology: Topology<u32> = Topology::new();
    /// topology.declare_exchange(Exchange::new("jobs", Kind::Direct).with_alternate("amq.fanout"))?;
    ///
    /// let visits = topology.trace("jobs", "print", &Fields::new())?;
    /// assert!(visits[0].matched().is_empty());
    /// assert_eq!(visits[1].arrival(), Arrival::AlternateOf("jobs"));
    /// # Ok::<(), topicswap::exchange::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`route`](Self::route).
    pub fn trace(
        &self,
        exchange: &str,
        key: impl AsRef<[u8]>,
        headers: &Fields,
    ) -> Result<Vec<Visit>, Error> {
        trace(&self.swap.load(), exchange, key.as_ref(), headers)
    }

    /// The topology as it is now. Never waits for a writer.
    pub fn snapshot(&self) -> Snapshot<Q> {
        Snapshot(self.swap.load_full())
    }

    /// Applies `batch` in order, and returns once all of it is visible. Batches of other threads
    /// may share its swap.
    ///
    /// # Errors
    /// For the first operation that is refused. Then none of the batch is applied.
    pub fn commit(&self, batch: Batch<Q>) -> Result<Receipt, Error> {
        self.swap.commit(Request::new(batch))
    }

    /// Queues `batch` and returns without waiting for any writer. A background thread applies it,
    /// in order with this thread's other changes, as for [`Router::submit`](crate::Router::submit).
    ///
    /// ```
    /// use topicswap::exchange::{Batch, Topology};
    ///
    /// let (topology, mut batch) = (Topology::new(), Batch::new());
    /// batch.declare_queue("audit", 7);
    /// let ticket = topology.submit(batch).unwrap_or_else(|full| full.wait());
    /// // Other work goes on here.
    /// ticket.wait()?;
    /// assert_eq!(topology.snapshot().queue("audit"), Some(&7));
    /// # Ok::<(), topicswap::exchange::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`QueueFull`], which holds the batch, if others wait and it would bring them past 65,536
    /// operations. Other refusals come through the ticket.
    pub fn submit(&self, batch: Batch<Q>) -> Result<Ticket<Q>, QueueFull<Q>> {
        queueing::submit(&self.swap, Request::new(batch)).map(Ticket).map_err(QueueFull)
    }

    /// [`commit`](Self::commit) for async tasks, on any executor. It never blocks.
    ///
    /// The first poll applies a small batch that deletes nothing on the spot, if no other writer is
    /// busy, and otherwise queues it for the background thread. If the future is dropped, the batch
    /// is applied whole or not at all.
    ///
    /// # Errors
    /// As for [`commit`](Self::commit).
    pub async fn commit_async(&self, batch: Batch<Q>) -> Result<Receipt, Error> {
        queueing::commit_async(&self.swap, Request::new(batch)).await
    }

    /// Commits one [`Batch::declare_exchange`].
    ///
    /// # Errors
    /// For the default exchange or a new `amq.` name (403); for a name over 255 bytes, or a
    /// declaration that differs from the one that stands (406).
    pub fn declare_exchange(&self, exchange: Exchange) -> Result<Receipt, Error> {
        self.commit_one(|batch| batch.declare_exchange(exchange))
    }

    /// Commits one [`Batch::delete_exchange`].
    ///
    /// # Errors
    /// For the default exchange or an `amq.` name (403).
    pub fn delete_exchange(&self, name: &str) -> Result<Receipt, Error> {
        self.commit_one(|batch| batch.delete_exchange(name))
    }

    /// Commits one [`Batch::declare_queue`].
    ///
    /// # Errors
    /// For an `amq.` name (403), or one that is empty or over 255 bytes (406).
    pub fn declare_queue(&self, name: &str, handle: Q) -> Result<Receipt, Error> {
        self.commit_one(|batch| batch.declare_queue(name, handle))
    }

    /// Commits one [`Batch::delete_queue`].
    ///
    /// # Errors
    /// None of today's rules refuses it.
    pub fn delete_queue(&self, name: &str) -> Result<Receipt, Error> {
        self.commit_one(|batch| batch.delete_queue(name))
    }

    /// Commits one [`Batch::bind`].
    ///
    /// # Errors
    /// If an end is the default exchange (403) or is missing (404); if the key or the arguments are
    /// past their limits, or a headers exchange does not know the `x-match` (406).
    pub fn bind(&self, binding: Binding) -> Result<Receipt, Error> {
        self.commit_one(|batch| batch.bind(binding))
    }

    /// Commits one [`Batch::unbind`].
    ///
    /// # Errors
    /// If an end is the default exchange (403).
    pub fn unbind(&self, binding: Binding) -> Result<Receipt, Error> {
        self.commit_one(|batch| batch.unbind(binding))
    }

    fn commit_one(&self, add: impl FnOnce(&mut Batch<Q>)) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        add(&mut batch);
        self.commit(batch)
    }

    /// Sizes and counters, as for a router. It takes no lock.
    ///
    /// `bindings` counts those that [`Snapshot::bindings`] lists, and `destinations` the queues and
    /// exchanges. `commits` counts the batches that changed something, and the first of those
    /// declared the built-in exchanges. `patterns` and `groups` are 0.
    #[must_use]
    pub fn stats(&self) -> Stats {
        let version = self.swap.load();
        let stats = self.gauges.stats(&version.table, self.swap.pending());
        let live_bytes = stats.live_bytes + version.directory_bytes;
        Stats { bindings: version.bindings, patterns: 0, groups: 0, live_bytes, ..stats }
    }

    /// Frees now whatever no snapshot shows, and drops the handles of deleted queues in it.
    ///
    /// That also happens by itself, a little later. See [`Router::reclaim`](crate::Router::reclaim).
    pub fn reclaim(&self) {
        self.swap.reclaim();
    }

    #[cfg(test)]
    pub(super) fn while_locked<T>(&self, work: impl FnOnce() -> T) -> T {
        self.swap.inspect(|_| work())
    }
}

impl<Q: Clone + Send + Sync + 'static> Default for Topology<Q> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Q: Clone + Send + Sync + 'static> fmt::Debug for Topology<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Topology").field(&self.snapshot()).finish()
    }
}
