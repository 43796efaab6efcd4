//! What a node's tasks and callers share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use crossbeam_utils::CachePadded;
use etcd_client::{Compare, CompareOp, Txn, TxnOp};
use tokio::sync::watch;
use tokio::time::timeout;

use super::error::Error;
use super::options::Options;
use super::store::connection::{Connection, revision_of};
use super::store::layout::{Layout, Owner};
use super::view::View;

pub(crate) struct Shared {
    pub options: Options,
    pub layout: Layout,
    /// The member in use. It is set before the node has caught up, so that the lease is renewed during a
    /// long reload.
    pub connection: watch::Sender<Option<Connection>>,
    pub state: watch::Sender<State>,
    /// Whether the node refuses to route. It is written under the state's lock, and is all that a
    /// route reads, so it has a cache line to itself. It publishes nothing, and so is relaxed.
    refuses_routes: CachePadded<AtomicBool>,
}

pub(crate) struct State {
    /// The state of the table. The router shows its revision, or a later one.
    pub view: View,
    pub stale: Option<Stale>,
    /// Whether a watch is open, so that the node would come to show a write. It may still be stale.
    pub is_following: bool,
    pub checks: Checks,
    /// Whether etcd may have granted the node a lease, which `leave` must then revoke.
    pub has_asked_for_lease: bool,
    /// Why the waiting writes have not been made, if the latest try failed.
    pub setback: Option<Error>,
}

pub(crate) struct Stale {
    /// The latest obstacle.
    pub cause: Error,
    /// When the node was last current.
    pub since: SystemTime,
}

/// Requests to the verifier, numbered from 1. One check serves all that were made before it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checks {
    pub asked: u64,
    pub passed: u64,
    /// The latest revision that any of them needs the copy to show.
    pub through: i64,
}

impl Checks {
    pub fn are_awaited(self) -> bool {
        self.asked > self.passed
    }
}

impl State {
    pub fn cause(&self) -> Option<&Error> {
        self.stale.as_ref().map(|stale| &stale.cause)
    }

    fn stale_since(&self) -> Option<SystemTime> {
        self.stale.as_ref().map(|stale| stale.since)
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.cause(), Some(Error::Stopped))
    }

    /// Why the node is stale, if waiting will not cure it.
    pub fn lasting_error(&self) -> Option<&Error> {
        self.cause().filter(|cause| !matches!(cause, Error::Unavailable { .. }))
    }

    /// Records why the node is stale. Stopping is final, whatever a task that is still winding down
    /// reports.
    fn set_stale(&mut self, cause: Error) {
        if !self.is_stopped() {
            let since = self.stale_since().unwrap_or_else(SystemTime::now);
            self.stale = Some(Stale { cause, since });
        }
    }
}

impl Shared {
    pub fn new(options: Options) -> Self {
        let state = State {
            view: View::new(Owner::random()),
            stale: None,
            is_following: false,
            checks: Checks::default(),
            has_asked_for_lease: false,
            setback: None,
        };
        Self {
            layout: Layout::new(&options.prefix),
            options,
            connection: watch::Sender::default(),
            state: watch::Sender::new(state),
            refuses_routes: CachePadded::default(),
        }
    }

    pub fn revision(&self) -> i64 {
        self.state.borrow().view.revision
    }

    /// Waits until `read` finds what it is looking for.
    pub async fn until<T>(&self, mut read: impl FnMut(&State) -> Option<T>) -> T {
        let mut states = self.state.subscribe();
        loop {
            if let Some(found) = read(&states.borrow_and_update()) {
                return found;
            }
            // Cannot fail: `self` holds the sender.
            let _ = states.changed().await;
        }
    }

    pub async fn reaches(&self, revision: i64) {
        self.until(|state| (state.view.revision >= revision).then_some(())).await;
    }

    /// The member to write to, if the node follows one.
    pub fn followed(&self, state: &State) -> Option<Connection> {
        state.is_following.then(|| self.connection.borrow().clone())?
    }

    /// Ends a wait when the node meets an error that waiting will not cure.
    pub async fn unless_hopeless<T>(&self, wait: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            done = wait => Ok(done),
            error = self.until(|state| state.lasting_error().cloned()) => Err(error),
        }
    }

    /// Why a call ran out of time before it had changed anything.
    pub fn obstacle(&self) -> Error {
        let state = self.state.borrow();
        let unexplained = || Error::unavailable("it has not answered the node's requests in time");
        state.cause().or(state.setback.as_ref()).cloned().unwrap_or_else(unexplained)
    }
}

/// Being current, stale or stopped.
impl Shared {
    /// Notes that a watch is open on a store at revision `head`. A stale node stays so.
    pub fn attach(&self, head: i64, cause: Error) {
        self.state.send_modify(|state| {
            state.is_following = true;
            if state.stale.is_some() {
                state.set_stale(cause);
            }
            // A store restored from a backup may never reach what was asked of the old one.
            state.checks.through = state.checks.through.min(head);
        });
    }

    pub fn set_current(&self) {
        self.state.send_modify(|state| {
            if !state.is_stopped() {
                state.stale = None;
                self.refuses_routes.store(false, Ordering::Relaxed);
            }
        });
    }

    pub fn detach(&self, cause: Error) {
        self.state.send_modify(|state| {
            state.is_following = false;
            state.set_stale(cause);
            self.refuses_routes.fetch_or(state.is_stopped(), Ordering::Relaxed);
        });
        self.connection.send_replace(None);
    }

    /// The task that stops the node from routing once it has been stale for too long.
    pub async fn limit_staleness(&self) {
        loop {
            let since = Some(self.until(State::stale_since).await);
            let recovery = || self.until(|state| (state.stale_since() != since).then_some(()));
            if timeout(self.options.max_staleness, recovery()).await.is_err() {
                self.state.send_modify(|state| {
                    self.refuses_routes.fetch_or(state.stale_since() == since, Ordering::Relaxed);
                });
                recovery().await;
            }
        }
    }

    #[inline]
    pub fn may_route(&self) -> Result<(), crate::Error> {
        if self.refuses_routes.load(Ordering::Relaxed) { self.refusal() } else { Ok(()) }
    }

    #[cold]
    fn refusal(&self) -> Result<(), crate::Error> {
        match &self.state.borrow().stale {
            Some(Stale { cause: Error::Stopped, .. }) => Err(crate::Error::Stopped),
            Some(Stale { since, .. }) => Err(crate::Error::Stale { since: *since }),
            // It has just caught up.
            None => Ok(()),
        }
    }
}

/// Waiting for the copy.
impl Shared {
    /// Part of a write that needs no fence, so that it lands in no table that was converted or wiped.
    pub fn format_is_unchanged(&self) -> Compare {
        let record = self.state.borrow().view.format.record();
        Compare::value(self.layout.format_key(), CompareOp::Equal, record)
    }

    /// Waits until the node shows `revision`, which may have no event under the prefix.
    ///
    /// A watch is silent about such a revision, and etcd's progress notifications can overtake
    /// events in older releases. So the node makes an event of its own and waits for that. If it
    /// cannot write, it has the verifier compare the tables instead.
    pub async fn catch_up(&self, connection: &Connection, revision: i64) {
        if self.revision() >= revision {
            return;
        }
        let touch = TxnOp::put(self.layout.sync_key(), [], None);
        let txn = Txn::new().when([self.format_is_unchanged()]).and_then([touch]);
        match connection.txn(txn).await {
            Ok(answer) if answer.succeeded() => self.reaches(revision_of(answer.header())).await,
            _ => self.verified(revision).await,
        }
    }

    /// Waits until a check that began after this call has found the copy right, at `through` or
    /// later.
    pub async fn verified(&self, through: i64) {
        let mut request = 0;
        self.state.send_modify(|State { checks, .. }| {
            checks.asked += 1;
            checks.through = checks.through.max(through);
            request = checks.asked;
        });
        self.until(|state| (state.checks.passed >= request).then_some(())).await;
        self.reaches(through).await;
    }
}
