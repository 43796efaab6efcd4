use std::fmt;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::batch::{Batch, Lifetime};
use super::copy::replica::Replica;
use super::copy::subscription::Subscription;
use super::destination::{Destination, Value};
use super::error::Error;
use super::follow::Follower;
use super::lease::{leave, renew, sweep};
use super::options::Options;
use super::state::Shared;
use super::status::{SkippedKey, Status};
use super::store::connection::Connection;
use super::write::request::{Queue, Receipt, submit};
use super::write::sync::sync;
use super::write::writer::Writer;
use crate::{Matches, OwnedBinding, Pattern, Router, Routes, Snapshot, Stats};

/// One machine's view of a table in etcd. The [module's page](super) has an example.
///
/// Reading is a [`Router`]'s: lock-free, local, and possible from any thread. Writing is `async`,
/// needs a Tokio runtime, and ends within the [timeout](Options::with_timeout). Writes that wait at the
/// same time share a transaction, and each has its own outcome. A write takes its place in the node's
/// order when it is first polled. If its future is dropped, it is made in that place or not at all.
///
/// Clones are the same node. When the last is dropped, the node stops as if it had died.
///
/// The router itself is never handed out, so nothing can change it behind etcd's back:
///
/// ```compile_fail,E0616
/// fn tamper(node: topicswap::etcd::Node<String>) {
///     node.replica.router.unbind_all(&"audit".to_owned());
/// }
/// ```
#[derive(Clone)]
pub struct Node<D: Destination> {
    replica: Replica<D>,
    queue: Queue<D>,
    life: Arc<Mutex<Life>>,
}

struct Life {
    /// The node's background tasks. Dropping the set aborts them.
    tasks: JoinSet<()>,
    /// Whether a `leave` has succeeded. One that failed has stopped the node all the same.
    has_left: bool,
}

impl<D: Destination> Node<D> {
    /// Loads the table, creating it if the prefix has none, and follows it from then on in tasks on
    /// the current Tokio runtime.
    ///
    /// To add a member to a group, as [`Router::join`] does, use [`join_group`](Self::join_group).
    ///
    /// # Errors
    ///
    /// If the options are invalid, etcd refuses them or cannot be reached, or the prefix holds
    /// another format, dialect or limits.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime that has I/O and time enabled.
    pub async fn join(options: Options) -> Result<Self, Error> {
        options.check()?;
        Connection::check(&options).await?;
        // The copy holds whatever etcd holds. The limit on bindings is checked before a write.
        let config = options.config.clone().with_max_bindings(usize::MAX);
        let router = Router::with_config(config.with_max_bindings_per_destination(usize::MAX));
        let replica = Replica::new(router, Arc::new(Shared::new(options)));
        let mut follower = Follower::new(replica.clone());
        let feed = follower.join().await?;

        let ((writer, queue), tended) = (Writer::new(replica.clone()), replica.clone());
        let mut tasks = JoinSet::new();
        tasks.spawn(follower.run(feed));
        tasks.spawn(writer.run());
        tasks.spawn(async move {
            let shared = &tended.shared;
            tokio::join!(renew::run(shared), sweep::run(&tended), shared.limit_staleness());
        });
        Ok(Self { replica, queue, life: Arc::new(Mutex::new(Life { tasks, has_left: false })) })
    }

    /// Stops the node and its clones, which then refuse to route, and removes its leased bindings
    /// from the table at once. Those that another node has leased too stay.
    ///
    /// This undoes [`join`](Self::join). For [`Router::leave`], see [`leave_group`](Self::leave_group).
    ///
    /// # Errors
    ///
    /// If etcd does not confirm. The node stops all the same, and its lease runs out by itself.
    /// Calling it again tries again: `Ok` always means that the leased bindings are gone.
    pub async fn leave(&self) -> Result<(), Error> {
        let shared = &self.replica.shared;
        let deadline = Instant::now() + shared.options.timeout;
        // Calls take turns, and each ends by its deadline, so none waits past its own.
        let mut life = self.life.lock().await;
        life.tasks.abort_all();
        shared.detach(Error::Stopped);
        if !life.has_left && shared.state.borrow().has_asked_for_lease {
            leave::leave(&self.replica, deadline).await?;
        }
        life.has_left = true;
        Ok(())
    }

    /// Adds a durable binding with an empty value. One that exists keeps its value and lifetime.
    /// Fails as [`commit`](Self::commit) does.
    pub async fn bind(
        &self,
        pattern: impl AsRef<[u8]>,
        destination: impl Into<D>,
    ) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.bind(pattern, destination);
        self.commit(batch).await
    }

    /// Adds a binding, or replaces its value and lifetime. Fails as [`commit`](Self::commit) does.
    pub async fn bind_with(
        &self,
        pattern: impl AsRef<[u8]>,
        destination: impl Into<D>,
        value: impl AsRef<[u8]>,
        lifetime: Lifetime,
    ) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.bind_with(pattern, destination, value, lifetime);
        self.commit(batch).await
    }

    /// Removes a binding, whichever nodes made it. Fails as [`commit`](Self::commit) does.
    pub async fn unbind(
        &self,
        pattern: impl AsRef<[u8]>,
        destination: impl Into<D>,
    ) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.unbind(pattern, destination);
        self.commit(batch).await
    }

    /// Makes `destination` a member of `group` on `pattern`, or replaces its value and lifetime
    /// there. A key that matches is routed, on any node, to one of the members from all nodes.
    /// Fails as [`commit`](Self::commit) does.
    pub async fn join_group(
        &self,
        pattern: impl AsRef<[u8]>,
        group: impl AsRef<str>,
        destination: impl Into<D>,
        value: impl AsRef<[u8]>,
        lifetime: Lifetime,
    ) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.join(pattern, group, destination, value, lifetime);
        self.commit(batch).await
    }

    /// Takes `destination` out of `group` on `pattern`, whichever node made it a member. Fails as
    /// [`commit`](Self::commit) does.
    pub async fn leave_group(
        &self,
        pattern: impl AsRef<[u8]>,
        group: impl AsRef<str>,
        destination: impl Into<D>,
    ) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.leave(pattern, group, destination);
        self.commit(batch).await
    }

    /// Gives `new` every binding that etcd has for `old`, in groups too. Where both have one, the
    /// moved value and lifetime win. The leased ones become this node's, even if `old` is `new`.
    ///
    /// Make each connection a destination, and transfer when a client comes back. Neither the old
    /// node's cleanup nor the end of its leases then removes what was moved.
    ///
    /// It is atomic. It also moves the [hidden](Options::with_restore_window) bindings of a node
    /// whose lease has expired.
    ///
    /// # Errors
    ///
    /// As [`commit`](Self::commit). Over 6,000 bindings, or more than fit in a
    /// [request](Options::with_max_request_bytes), it is refused and changes nothing.
    pub async fn transfer(&self, old: impl Into<D>, new: impl Into<D>) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.transfer(old, new);
        self.commit(batch).await
    }

    /// Removes every binding of a destination, in groups too, however many.
    ///
    /// Up to 20,000 go in one revision. More would stall etcd, so they go 20,000 at a time.
    ///
    /// # Errors
    ///
    /// As [`commit`](Self::commit). Of more than 20,000, [`Error::OutcomeUnknown`] can leave some,
    /// and the same call again removes those.
    pub async fn unbind_all(&self, destination: impl Into<D>) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.unbind_all(destination);
        self.commit(batch).await
    }

    /// Applies a batch in one etcd revision, and returns once this node shows it.
    ///
    /// # Errors
    ///
    /// A batch with a bad pattern, or over a limit, is refused whole. After
    /// [`Error::OutcomeUnknown`] it may or may not take effect, and after [`Error::NotYetVisible`]
    /// it has. After any other error it has not.
    pub async fn commit(&self, batch: Batch<D>) -> Result<Receipt, Error> {
        if batch.is_empty() {
            return self.sync().await;
        }
        batch.check(&self.replica.shared.options)?;
        submit(&self.replica.shared, &self.queue, batch).await
    }

    /// Waits until this node shows every write that any node completed before the call, and has
    /// verified its copy against etcd. It is an empty [`commit`](Self::commit), and fails as one
    /// does.
    pub async fn sync(&self) -> Result<Receipt, Error> {
        sync(&self.replica.shared, &self.queue).await
    }

    /// Waits until some of this node's leased bindings or memberships have *lapsed*, and hands each
    /// over once. Dropping the future loses nothing.
    ///
    /// They lapse when the node cannot be sure that nobody has unbound them, and so does not restore
    /// them: it was away for longer than its [restore window](Options::with_restore_window), or the
    /// table was wiped or replaced. Without [restoring](Options::with_restore), they lapse at every
    /// expiry. Those that the node has since bound or unbound, or that are durable, are left out.
    ///
    /// ```
    /// use topicswap::OwnedBinding;
    /// use topicswap::etcd::{Error, Lifetime::Leased, Node};
    ///
    /// async fn rebind(node: Node<String>, is_allowed: impl Fn(&str) -> bool) -> Result<(), Error> {
    ///     loop {
    ///         for OwnedBinding { pattern, group, destination, value } in node.all_lapsed().await? {
    ///             match group {
    ///                 _ if !is_allowed(&destination) => continue,
    ///                 Some(group) => node.join_group(pattern, group, destination, value, Leased).await?,
    ///                 None => node.bind_with(pattern, destination, value, Leased).await?,
    ///             };
    ///         }
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] once the node has stopped.
    pub async fn all_lapsed(&self) -> Result<Vec<OwnedBinding<D, Value>>, Error> {
        let Replica { router, shared, .. } = &self.replica;
        let lapsed = self.replica.take_lapsed().await?;
        let bindings = lapsed.into_iter().map(|(plain, value)| {
            let Subscription { pattern, group, destination } =
                Subscription::known(&plain, &shared.layout);
            let pattern = Pattern::checked(pattern.into(), router.config().syntax);
            OwnedBinding { pattern, group: group.map(Into::into), destination, value }
        });
        Ok(bindings.collect())
    }

    /// The revision that the table is at, and whether it is stale.
    ///
    /// ```
    /// # fn report(node: topicswap::etcd::Node<String>) {
    /// let status = node.status();
    /// if let Some(cause) = status.cause() {
    ///     eprintln!("routing from revision {}: {cause}", status.revision());
    /// }
    /// # }
    /// ```
    pub fn status(&self) -> Status {
        Status::of(&self.replica.shared.state.borrow())
    }

    /// The keys now under the prefix that this node cannot read as part of the table, in order.
    pub fn skipped_keys(&self) -> Vec<SkippedKey> {
        let skipped = self.replica.shared.state.borrow().view.skipped.clone();
        skipped
            .iter()
            .map(|(key, reason)| SkippedKey { key: key.clone(), reason: reason.clone() })
            .collect()
    }

    /// As [`Router::route`].
    ///
    /// # Errors
    ///
    /// Also [`Stopped`](crate::Error::Stopped) once the node has stopped, and
    /// [`Stale`](crate::Error::Stale) while it has been stale for
    /// [too long](Options::with_max_staleness).
    #[inline]
    pub fn route(&self, key: impl AsRef<[u8]>) -> Result<Routes<'static, D, Value>, crate::Error> {
        self.replica.shared.may_route()?;
        self.replica.router.route(key)
    }

    /// As [`Router::matches`]. Fails as [`route`](Self::route) does.
    #[inline]
    pub fn matches(
        &self,
        key: impl AsRef<[u8]>,
    ) -> Result<Matches<'static, D, Value>, crate::Error> {
        self.replica.shared.may_route()?;
        self.replica.router.matches(key)
    }

    /// As [`Router::has_match`]. Fails as [`route`](Self::route) does.
    #[inline]
    pub fn has_match(&self, key: impl AsRef<[u8]>) -> Result<bool, crate::Error> {
        self.replica.shared.may_route()?;
        self.replica.router.has_match(key)
    }

    /// As [`Router::all_bindings_of`]. It takes the writer lock of this node's copy.
    pub fn all_bindings_of(&self, destination: &D) -> Vec<OwnedBinding<D, Value>> {
        self.replica.router.all_bindings_of(destination)
    }

    /// As [`Router::count_of`].
    pub fn count_of(&self, destination: &D) -> usize {
        self.replica.router.count_of(destination)
    }

    /// As [`Router::snapshot`]. All of a node's snapshots are of one router, through any reload.
    /// Their version counts its commits, and is no etcd revision.
    ///
    /// A snapshot is a fixed table, and answers however old it is. Route messages through the node.
    pub fn snapshot(&self) -> Snapshot<D, Value> {
        self.replica.router.snapshot()
    }

    /// As [`Router::changed`]: the next version of this node's copy, whichever node changed it.
    ///
    /// A node keeps one router for life, so [`Snapshot::since`] works across a reload too. A node
    /// that is stale or has stopped sees no change, and this goes on waiting; see
    /// [`status`](Self::status).
    pub async fn changed(&self, older: &Snapshot<D, Value>) -> Snapshot<D, Value> {
        self.replica.router.changed(older).await
    }

    /// As [`Router::stats`].
    pub fn stats(&self) -> Stats {
        self.replica.router.stats()
    }
}

impl<D: Destination> fmt::Debug for Node<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node")
            .field("options", &self.replica.shared.options)
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}
