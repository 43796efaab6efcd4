//! The task that keeps a node's table current: connect, catch up, watch, verify, and start over on
//! the next member when anything fails.
//!
//! `load` reads a whole table into the copy, and the watch continues it. `verifier` checks the result
//! against etcd, with a `digest` when it must compare everything.

mod digest;
mod load;
mod verifier;

use std::convert::Infallible;
use std::mem;
use std::sync::Arc;

use etcd_client::{Compare, CompareOp, GetOptions, Txn, TxnOp, WatchResponse, WatchStream};
use tokio::time::Instant;

use self::load::{Before, load};
use self::verifier::Verifier;
use crate::etcd::backoff::Backoff;
use crate::etcd::copy::replica::Replica;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::connection::Connection;
use crate::etcd::store::fault::{Fault, Interruption};
use crate::etcd::store::format::Format;
use crate::etcd::store::reads::Store;

/// Bounds the delay that sharing a swap adds to the first revision in it.
const MOST_RESPONSES_A_SWAP: usize = 1024;

/// An open watch, and the member it is on.
pub(crate) struct Feed {
    connection: Connection,
    stream: WatchStream,
    /// The node is current once it shows this revision.
    head: i64,
    /// The revision that was just loaded, if the watch does not continue an older copy.
    loaded: Option<i64>,
}

/// A member's first answer.
struct Head {
    cluster: u64,
    revision: i64,
}

pub(crate) struct Follower<D: Destination> {
    replica: Replica<D>,
    shared: Arc<Shared>,
    /// The cluster that the copy came from.
    cluster: Option<u64>,
    /// Whether to catch up by a watch from the copy's revision. That gets one try: etcd sends a
    /// backlog in messages of any size, which a slow link may never carry in time.
    may_resume: bool,
    endpoint: usize,
    backoff: Backoff,
    /// Whether anybody can read the router yet.
    has_joined: bool,
}

impl<D: Destination> Follower<D> {
    pub fn new(replica: Replica<D>) -> Self {
        Self {
            shared: replica.shared.clone(),
            replica,
            cluster: None,
            may_resume: false,
            endpoint: 0,
            backoff: Backoff::quick(),
            has_joined: false,
        }
    }

    /// Loads the table. Gives up once every endpoint has had its turn, and either one has refused
    /// or the timeout has passed.
    pub async fn join(&mut self) -> Result<Feed, Error> {
        let deadline = Instant::now() + self.shared.options.timeout;
        let (mut untried, mut refusal) = (self.shared.options.endpoints.len(), None);
        loop {
            untried = untried.saturating_sub(1);
            let error = match self.attach().await {
                Err(error @ Error::Unavailable { .. }) => self.name_endpoint(error),
                Err(error @ Error::Refused { .. }) => refusal.insert(error).clone(),
                outcome => return outcome,
            };
            if untried == 0 && (refusal.is_some() || Instant::now() >= deadline) {
                return Err(refusal.unwrap_or(error));
            }
            self.move_on().await;
        }
    }

    pub async fn run(mut self, feed: Feed) {
        self.has_joined = true;
        let mut attached = Ok(feed);
        loop {
            let error = match attached {
                Ok(feed) => self.follow(feed).await,
                Err(error) => error,
            };
            self.shared.detach(self.name_endpoint(error));
            self.move_on().await;
            attached = self.attach().await;
        }
    }

    async fn move_on(&mut self) {
        self.endpoint = (self.endpoint + 1) % self.shared.options.endpoints.len();
        self.backoff.pause().await;
    }

    fn name_endpoint(&self, error: Error) -> Error {
        let endpoint = &self.shared.options.endpoints[self.endpoint];
        match error {
            Error::Unavailable { reason } => Error::unavailable(format!("{endpoint}: {reason}")),
            other => other,
        }
    }

    /// Connects to the current endpoint, and opens a watch that continues the copy.
    async fn attach(&mut self) -> Result<Feed, Error> {
        // In turn, since a commit from the last member may still be running.
        let applied = self.replica.in_turn(|_, mirror| mirror.view.revision).await?;
        let shared = &*self.shared;
        let options = &shared.options;
        let connection = Connection::open(&options.endpoints[self.endpoint], options).await?;
        let store = Store { shared, connection: &connection };
        let head = agree_on_format(store).await?;
        shared.connection.send_replace(Some(connection.clone()));

        // This only rules out the obvious. The verifier finds a restored backup that passes it.
        let same_history = self.cluster == Some(head.cluster) && head.revision >= applied;
        let resumes =
            mem::take(&mut self.may_resume) && same_history && store.has_revision(applied).await?;
        let mut loaded = None;
        if !resumes {
            let before = match (self.has_joined, same_history) {
                (false, _) => Before::Nothing,
                (true, true) => Before::EarlierCopy,
                (true, false) => Before::OtherHistory,
            };
            load(&self.replica, store, head.revision, before).await?;
            (self.cluster, loaded) = (Some(head.cluster), Some(head.revision));
        }

        // From the revision already applied, not the next. Older etcds accept a watch that starts
        // exactly at the compacted revision, but leave out that revision's deletions.
        let stream = connection.watch(shared.layout.all_keys(), shared.revision()).await?;
        Ok(Feed { connection, stream, head: head.revision, loaded })
    }

    /// Applies and verifies until either fails, and returns why.
    async fn follow(&mut self, mut feed: Feed) -> Error {
        let (replica, shared) = (&self.replica, &*self.shared);
        let catching_up = Error::unavailable("the node is catching up and verifying its copy");
        shared.attach(feed.head, self.name_endpoint(catching_up));
        let store = Store { shared, connection: &feed.connection };
        let become_current = async {
            shared.catch_up(&feed.connection, feed.head).await;
            shared.verified(feed.head).await;
            shared.set_current();
            self.may_resume = true;
            self.backoff.reset();
            std::future::pending().await
        };
        let Err(interruption) = tokio::select! {
            failed = apply(replica, &mut feed.stream) => failed,
            failed = Verifier { replica, store, verified: feed.loaded }.run() => failed,
            never = become_current => never,
        };
        self.may_resume &= !interruption.needs_reload;
        interruption.cause
    }
}

/// However the task ends, the node must not go on claiming to be current.
impl<D: Destination> Drop for Follower<D> {
    fn drop(&mut self) {
        self.shared.detach(Error::Stopped);
    }
}

/// Checks the format record, writing it if there is none.
async fn agree_on_format(Store { shared, connection }: Store<'_>) -> Result<Head, Error> {
    let (key, config) = (shared.layout.format_key(), &shared.options.config);
    loop {
        // Read first, so that a user who may only read can join an existing table.
        let answer = connection.get(&key, GetOptions::new()).await?;
        if let Some(record) = answer.kvs().first() {
            Format::read(record.value(), config)?;
            let header = answer.header();
            let header = header.ok_or_else(|| Error::unavailable("its answer has no header"))?;
            return Ok(Head { cluster: header.cluster_id(), revision: header.revision() });
        }
        let create = Txn::new()
            .when([Compare::version(key.clone(), CompareOp::Equal, 0)])
            .and_then([TxnOp::put(key.clone(), Format::new(config).record(), None)]);
        connection.txn(create).await?;
    }
}

/// Waits for the watch, applies everything it has ready in one swap, and so on.
async fn apply<D: Destination>(
    replica: &Replica<D>,
    stream: &mut WatchStream,
) -> Result<Infallible, Interruption> {
    loop {
        let mut responses = vec![accept(stream.message().await)?];
        while responses.len() < MOST_RESPONSES_A_SWAP {
            tokio::select! {
                biased;
                message = stream.message() => responses.push(accept(message)?),
                () = std::future::ready(()) => break,
            }
        }
        replica.in_turn(move |replica, mirror| replica.advance(mirror, &responses)).await??;
    }
}

/// Lets a response through unless it ends the watch.
fn accept(
    message: Result<Option<WatchResponse>, etcd_client::Error>,
) -> Result<WatchResponse, Interruption> {
    let response = message.map_err(Fault::from)?;
    let response = response.ok_or_else(|| Error::unavailable("it closed the watch"))?;
    if response.compact_revision() != 0 {
        let revision = response.compact_revision();
        Err(Interruption::reload(format!("its history before revision {revision} was compacted")))
    } else if response.canceled() {
        let reason = response.cancel_reason();
        Err(Error::unavailable(format!("it cancelled the watch: {reason}")).into())
    } else {
        Ok(response)
    }
}
