//! The public types of routing. They are thin: each call is a step or two in `table` and `swap`.

mod binding;
mod cached;
mod changed;
mod config;
mod cursor;
mod destination;
mod difference;
mod group;
mod matched;
mod matches;
mod query;
pub(crate) mod queueing;
mod retain;
mod routes;
mod snapshot;
mod submit;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

pub use binding::{Binding, Bindings, OwnedBinding};
pub use config::Config;
pub use cursor::Cursor;
pub use difference::Difference;
pub use group::{Group, GroupId};
pub use matches::Matches;
pub(crate) use routes::Ids;
pub use routes::{Destinations, Routes};
pub use snapshot::Snapshot;
pub use submit::{QueueFull, Ticket};

use crate::cache::ThisThread;
use crate::swap::Swap;
use crate::table::{
    Batch, Change, Error, Gauges, Prepared, Preparer, Receipt, Stats, Threads, Writer,
};

/// The bindings that [`Router::load`] holds at a time beside the table.
const LOAD_PART: usize = 1024;

/// A table of bindings that any number of threads route on and change at once.
///
/// `D` is a destination: an id, a name or a handle. `V` is a value for each binding. Clones share
/// the same table. Routing takes no lock, and a change is visible to all once its call returns.
/// The [front page](crate) lists the calls to start with.
///
/// ```
/// use topicswap::Router;
///
/// let router: Router<&str> = Router::new();
/// router.bind("order.*.eu", "eu_team")?;
///
/// let reader = router.clone();
/// let reached = std::thread::spawn(move || reader.route("order.created.eu").map(|routes| routes.len()));
/// assert_eq!(reached.join().unwrap()?, 1);
/// # Ok::<(), topicswap::Error>(())
/// ```
///
/// # The caller's code
///
/// Of equal destinations the router keeps the first, until its last binding goes or a
/// [`transfer`](Self::transfer) replaces it.
///
/// `Hash`, `Eq` and `Clone` may run under the writer lock: they may route, but not use the router
/// otherwise. A panic in `Hash` or `Eq` fails one batch, whole, and resumes in its caller. A commit
/// clones only objects of up to 32 bytes that have no destructor, and gets by without the clone if
/// that panics.
///
/// A destination or value is dropped by the commit that removes it. If a snapshot or a result still
/// shows it, it is dropped within about 100 ms of their going. `Drop` runs on a writer's thread or a
/// background thread, outside the lock, so it may use the router freely. It may also block on any of
/// its calls or futures. A panic in `Drop` goes no further than the panic hook.
// Only `'static`: trait bounds here would overflow the compiler for a destination that holds its
// router. Callers' generic code may rely on this one being implied.
pub struct Router<D: 'static, V: 'static = ()> {
    swap: Arc<Swap<Writer<D, V>>>,
    preparer: Preparer,
    gauges: Arc<Gauges>,
    config: Config,
}

impl<D> Router<D>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
{
    /// Binds `pattern` to `destination`. Bindings are not counted: one unbind undoes any number.
    ///
    /// This is for a router without values; one with them has [`bind_with`](Self::bind_with). Both
    /// block while another writer is busy, so an async task uses [`commit_async`](Self::commit_async).
    ///
    /// # Errors
    /// As for [`commit`](Self::commit).
    pub fn bind(&self, pattern: impl AsRef<[u8]>, destination: D) -> Result<Change, Error> {
        self.bind_with(pattern, destination, ())
    }
}

impl<D, V> Router<D, V>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// An empty router with AMQP syntax and the default limits. It refuses a pattern that is plainly
    /// MQTT's or NATS's: for those, use [`with_config`](Self::with_config).
    #[must_use]
    pub fn new() -> Self {
        Self::with_config(Config::default())
    }

    /// An empty router with this dialect and these limits.
    #[must_use]
    pub fn with_config(config: Config) -> Self {
        let (writer, preparer) = Self::empty_writer(&config);
        Self::with_writer(writer, preparer, config)
    }

    fn empty_writer(config: &Config) -> (Writer<D, V>, Preparer) {
        let mut preparer = Preparer::new(config.syntax);
        preparer.uses_thread_cache = config.uses_thread_cache;
        let writer = Writer::new(preparer.clone(), config.max_bindings);
        (writer.with_max_per_destination(config.max_per_destination), preparer)
    }

    /// A router that starts with `bindings`: `(pattern, destination)` pairs, `(pattern,
    /// destination, value)` triples, or [`OwnedBinding`]s, which keep their groups. They count as
    /// one batch.
    ///
    /// Committing a [`Batch`] does the same, but a batch and its receipt hold every pattern. This
    /// reads the bindings as it goes, and needs little memory beside the table.
    ///
    /// ```
    /// use topicswap::{Config, Router};
    ///
    /// let saved = (0..10_000).map(|id| (format!("device.{id}.#"), id));
    /// let router: Router<u32> = Router::load(Config::default(), saved)?;
    /// assert!(router.route("device.77.reboot")?.iter().eq(&[77]));
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`commit`](Self::commit). It stops reading soon after the first error.
    pub fn load<B>(config: Config, bindings: impl IntoIterator<Item = B>) -> Result<Self, Error>
    where
        Batch<D, V>: Extend<B>,
    {
        let (mut writer, preparer) = Self::empty_writer(&config);
        let mut bindings = bindings.into_iter().fuse();
        for first in (0..).step_by(LOAD_PART) {
            let part: Batch<D, V> = bindings.by_ref().take(LOAD_PART).collect();
            if part.is_empty() {
                break;
            }
            writer.load_part(part).map_err(|error| error.after(first))?;
        }
        Ok(Self::with_writer(writer, preparer, config))
    }

    pub(crate) fn with_writer(writer: Writer<D, V>, preparer: Preparer, config: Config) -> Self {
        let gauges = writer.gauges();
        Self { swap: Arc::new(Swap::new(writer, config.max_pending)), preparer, gauges, config }
    }

    #[cfg(test)]
    pub(crate) fn inspect<T>(&self, look: impl FnOnce(&Writer<D, V>) -> T) -> T {
        self.swap.inspect(look)
    }

    /// The dialect and the limits.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The destinations that `key` reaches now, each once. Never waits for a writer.
    ///
    /// The thread remembers the answers to keys that come again, until a change concerns them; see
    /// [`Config::with_thread_cache`]. For the bindings' values, use [`matches`](Self::matches).
    ///
    /// # Errors
    /// [`Error::Key`] if the key is not valid. A key that reaches nobody is no error.
    #[inline(always)]
    pub fn route(&self, key: impl AsRef<[u8]>) -> Result<Routes<'static, D, V>, Error> {
        Routes::find(&mut self.thread_cache(), self.preparer.router, key.as_ref(), || {
            self.swap.load()
        })
    }

    /// Every binding that matches `key` now, with its value and pattern. Never waits for a writer.
    ///
    /// Unlike [`route`](Self::route), it leaves the choice of each group's member to the caller.
    ///
    /// # Errors
    /// [`Error::Key`] if the key is not valid.
    #[inline(always)]
    pub fn matches(&self, key: impl AsRef<[u8]>) -> Result<Matches<'static, D, V>, Error> {
        Matches::find(&mut self.thread_cache(), self.preparer.router, key.as_ref(), || {
            self.swap.load()
        })
    }

    /// Whether `key` reaches anybody now. Stops at the first match, and never waits for a writer.
    ///
    /// # Errors
    /// [`Error::Key`] if the key is not valid.
    #[inline(always)]
    pub fn has_match(&self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        routes::has_match(&mut self.thread_cache(), self.preparer.router, key.as_ref(), || {
            self.swap.load()
        })
    }

    #[inline(always)]
    fn thread_cache(&self) -> ThisThread {
        ThisThread { is_enabled: self.preparer.uses_thread_cache }
    }

    /// The table as it is now. Never waits for a writer.
    pub fn snapshot(&self) -> Snapshot<D, V> {
        Snapshot { table: self.swap.load_full() }
    }

    /// Binds `pattern` to `destination` with `value`. If that binding exists, its value is replaced.
    ///
    /// # Errors
    /// As for [`commit`](Self::commit).
    pub fn bind_with(
        &self,
        pattern: impl AsRef<[u8]>,
        destination: D,
        value: V,
    ) -> Result<Change, Error> {
        let mut batch = Batch::new();
        batch.bind_with(pattern, destination, value);
        self.commit_one(batch)
    }

    /// Removes the binding of `pattern` to `destination`. If there is none, the outcome is
    /// [`Absent`](crate::Outcome::Absent).
    ///
    /// A membership of a group on that pattern stays: [`leave`](Self::leave) ends one.
    ///
    /// # Errors
    /// [`Error::Pattern`] if the pattern is not valid.
    pub fn unbind(&self, pattern: impl AsRef<[u8]>, destination: &D) -> Result<Change, Error> {
        let mut batch = Batch::new();
        batch.unbind(pattern, destination.clone());
        self.commit_one(batch)
    }

    /// Makes `destination` a member of `group` on `pattern`, with `value`. A key that matches
    /// reaches one member of the group: this is an MQTT shared subscription, or a NATS queue group.
    ///
    /// Each protocol has its own idea of what one group is; see [`Group`]. A membership is apart
    /// from any plain binding of the same pattern and destination. Like every change, it takes the
    /// writer lock.
    ///
    /// On a table in etcd this is `Node::join_group`. `Node::join` connects a machine to the table.
    ///
    /// ```
    /// let router: topicswap::Router<&str> = topicswap::Router::new();
    /// router.join("jobs.*", "workers", "ann", ())?;
    /// router.join("jobs.*", "workers", "bob", ())?;
    /// router.bind("jobs.#", "audit")?;
    /// assert_eq!(router.route("jobs.print")?.len(), 2); // the audit, and Ann or Bob
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`commit`](Self::commit).
    pub fn join(
        &self,
        pattern: impl AsRef<[u8]>,
        group: impl AsRef<str>,
        destination: D,
        value: V,
    ) -> Result<Change, Error> {
        let mut batch = Batch::new();
        batch.join(pattern, group, destination, value);
        self.commit_one(batch)
    }

    /// Takes `destination` out of `group` on `pattern`. If it is not in it, the outcome is
    /// [`Absent`](crate::Outcome::Absent).
    ///
    /// This undoes [`join`](Self::join). `etcd::Node::leave` disconnects a machine.
    ///
    /// # Errors
    /// [`Error::Pattern`] or [`Error::Group`] if the pattern or the name is not valid.
    pub fn leave(
        &self,
        pattern: impl AsRef<[u8]>,
        group: impl AsRef<str>,
        destination: &D,
    ) -> Result<Change, Error> {
        let mut batch = Batch::new();
        batch.leave(pattern, group, destination.clone());
        self.commit_one(batch)
    }

    #[inline]
    fn commit_one(&self, batch: Batch<D, V>) -> Result<Change, Error> {
        self.commit(batch).map(|receipt| receipt.change(&receipt.lines[0]))
    }

    /// Applies `batch` in order, and returns once all of it is visible. Batches of other threads
    /// may share its swap.
    ///
    /// # Errors
    /// [`Error::Pattern`] or [`Error::Group`] for the first pattern or name that is not valid;
    /// [`Error::TooManyBindings`], [`Error::TooManyBindingsPerDestination`] or [`Error::TableFull`]
    /// past a limit. Then none of the batch is applied.
    ///
    /// # Panics
    /// If the library has ever failed in the middle of a commit, through a fault of its own. Such a
    /// commit is never published, and routing goes on with the version before it.
    pub fn commit(&self, batch: Batch<D, V>) -> Result<Receipt, Error> {
        self.swap.commit(self.preparer.prepare(batch, self.config.commit_threads)?)
    }

    /// [`commit`](Self::commit) for changes that are already in a store. Their patterns need only keep
    /// to the grammar, so that a stored table opens whole even if a caller could not bind all of it.
    #[cfg(feature = "etcd")]
    pub(crate) fn commit_stored(&self, batch: Batch<D, V>) -> Result<Receipt, Error> {
        let mut preparer = self.preparer.clone();
        preparer.syntax.allows_mistakes = true;
        self.swap.commit(preparer.prepare(batch, self.config.commit_threads)?)
    }

    /// Queues `batch` and returns without waiting for any writer. A background thread applies it,
    /// in order with this thread's other changes; see [`Ticket`] for an example.
    ///
    /// All routers of a process share a few such threads, which start when they are needed and
    /// end when they have no work. Dropping the last clone of the router waits until what it
    /// accepted is applied. If the system refuses a thread, this call applies the batch itself, and
    /// may wait.
    ///
    /// # Errors
    /// [`QueueFull`], which holds the batch, past [`Config::with_max_pending`]. Other refusals come
    /// through the ticket.
    pub fn submit(&self, batch: Batch<D, V>) -> Result<Ticket<D, V>, QueueFull<D, V>> {
        let prepared = match self.preparer.prepare(batch, Threads::Own) {
            Ok(prepared) => prepared,
            Err(invalid) => return Ok(Ticket(Err(invalid))),
        };
        queueing::submit(&self.swap, prepared).map(|ticket| Ticket(Ok(ticket))).map_err(QueueFull)
    }

    /// [`commit`](Self::commit) for async tasks, on any executor. It never waits for another writer,
    /// unless the system refuses the background thread.
    ///
    /// The first poll applies a small batch on the spot if no other writer is busy, and otherwise
    /// queues it for the background thread, even if the queue is full. Either way the batch has its
    /// place in the order of this thread's changes from then on. If that poll finds much to drop,
    /// such as all that a large snapshot kept alive, it leaves that to a background thread too.
    ///
    /// If the future is dropped, the batch is applied whole or not at all. Use
    /// [`submit`](Self::submit) where you must know which, or follow the table with
    /// [`changed`](Self::changed).
    ///
    /// ```
    /// use topicswap::{Batch, Router};
    ///
    /// let router: Router<u32> = Router::new();
    /// futures::executor::block_on(async {
    ///     router.commit_async(Batch::from_iter([("order.#", 7)])).await?;
    ///     assert!(router.has_match("order.created")?);
    ///     Ok::<(), topicswap::Error>(())
    /// })?;
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`commit`](Self::commit).
    pub async fn commit_async(&self, batch: Batch<D, V>) -> Result<Receipt, Error> {
        let prepared = match batch.is_small() {
            true => self.preparer.prepare(batch, Threads::Own)?,
            false => Prepared::deferred(batch),
        };
        queueing::commit_async(&self.swap, prepared).await
    }

    /// Sizes and counters. It takes no lock.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.gauges.stats(&self.swap.load(), self.swap.pending())
    }

    /// Frees now whatever no snapshot shows, and drops the destinations and values in it.
    ///
    /// Removed objects are also dropped without this call, a little later. It costs what it frees,
    /// and a look at each version that is still held. It takes the writer lock.
    ///
    /// It does not wait for the drops that follow a queued batch, which is acknowledged before the
    /// thread that applied it drops what it removed.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// let router: topicswap::Router<Arc<str>> = topicswap::Router::new();
    /// let client: Arc<str> = "client".into();
    /// router.bind("order.#", client.clone())?;
    /// let routes = router.route("order.paid")?;
    /// router.unbind_all(&client)?; // `routes` still shows the client
    /// drop(routes);
    /// router.reclaim();
    /// assert_eq!(Arc::strong_count(&client), 1);
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    pub fn reclaim(&self) {
        self.swap.reclaim();
    }
}

impl<D, V> Clone for Router<D, V> {
    fn clone(&self) -> Self {
        Self {
            swap: self.swap.clone(),
            preparer: self.preparer.clone(),
            gauges: self.gauges.clone(),
            config: self.config.clone(),
        }
    }
}

impl<D, V> Default for Router<D, V>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    fn default() -> Self {
        Self::new()
    }
}

impl<D, V> fmt::Debug for Router<D, V>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("config", &self.config)
            .field("table", &self.snapshot())
            .finish()
    }
}
