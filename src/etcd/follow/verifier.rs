//! Checks that the node's copy is etcd's table, since a watch can be wrong without saying so.
//!
//! A watch misleads in two known ways. Older etcds drop the events that a compaction takes from a
//! slow watcher, and a store restored from a backup gives the same revisions another history. The
//! first needs a compaction past the last verified revision, which one small read rules out. The
//! second needs a new connection. Either calls for a full comparison, and in between, the count of
//! keys guards against faults that nobody knows of.
//!
//! The dropped events are etcd's issues 18089 and 19179, which 3.4.36 and 3.5.18 mend.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::digest::Digest;
use crate::etcd::copy::replica::Replica;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::store::fault::{Fault, Interruption};
use crate::etcd::store::reads::Store;

/// The time between checks. A check also finds out that a member has stalled or lost its quorum.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The time between counts. It is longer, because etcd walks every key of the table to count them.
const COUNT_EVERY: Duration = Duration::from_secs(30);
/// How long to leave the watch to deliver a revision, before reading the whole table instead.
const WATCH_DELAY: Duration = Duration::from_millis(250);

pub(crate) struct Verifier<'node, D: Destination> {
    pub replica: &'node Replica<D>,
    pub store: Store<'node>,
    /// The latest revision at which the copy is known to have been right, on this connection.
    pub verified: Option<i64>,
}

impl<D: Destination> Verifier<'_, D> {
    pub async fn run(mut self) -> Result<Infallible, Interruption> {
        let shared = self.store.shared;
        let mut counted = Instant::now();
        loop {
            let asked = shared.until(|state| state.checks.are_awaited().then_some(()));
            let _ = timeout(CHECK_EVERY, asked).await;
            let checks = shared.state.borrow().checks;
            let counts = checks.are_awaited() || counted.elapsed() >= COUNT_EVERY;
            if counts {
                counted = Instant::now();
            }
            while self.verify(counts).await? < checks.through {
                self.approach(checks.through).await?;
            }
            if checks.are_awaited() {
                shared.state.send_modify(|state| state.checks.passed = checks.asked);
            }
        }
    }

    /// Verifies the copy as it is now, and returns its revision.
    async fn verify(&mut self, counts: bool) -> Result<i64, Interruption> {
        let (revision, keys) = {
            let state = self.store.shared.state.borrow();
            (state.view.revision, state.view.keys)
        };
        // Asked after the copy was looked at, so the answer covers every event in it.
        let revision = match self.verified {
            Some(verified) if self.store.has_revision(verified).await? => {
                if counts && self.store.count(revision).await? != keys {
                    return Err(differs(revision));
                }
                revision
            }
            _ => self.compare_in_full().await?,
        };
        self.verified = Some(revision);
        Ok(revision)
    }

    async fn compare_in_full(&self) -> Result<i64, Interruption> {
        let shared = self.store.shared;
        if !self.store.has_revision(shared.revision()).await? {
            // Usually the table is just quiet, and other users of etcd have moved the store on.
            if let Some(head) = self.skip_to_head().await? {
                return Ok(head);
            }
            let revision = shared.revision();
            if !self.store.has_revision(revision).await? {
                return Err(differs(revision));
            }
        }
        let digest = Digest::of(self.replica).await?;
        if self.matches(&digest, digest.revision).await? {
            Ok(digest.revision)
        } else {
            Err(differs(digest.revision))
        }
    }

    /// Brings the copy nearer to `wanted`, a revision that may have no event under the prefix.
    async fn approach(&mut self, wanted: i64) -> Result<(), Interruption> {
        let shared = self.store.shared;
        let before = shared.revision();
        if timeout(WATCH_DELAY, shared.reaches(wanted)).await.is_ok() {
            return Ok(());
        }
        if let Some(head) = self.skip_to_head().await? {
            self.verified = Some(head);
            return Ok(());
        }
        // The table has changed, so the watch owes an event.
        let moved = timeout(shared.options.timeout, shared.reaches(before + 1)).await;
        moved.map_err(|_| Error::unavailable("its watch has fallen silent").into())
    }

    /// If the copy equals the store's latest table, gives it that revision.
    async fn skip_to_head(&self) -> Result<Option<i64>, Interruption> {
        let digest = Digest::of(self.replica).await?;
        let (from, head) = (digest.revision, self.store.head().await?);
        if head < from || !self.matches(&digest, head).await? {
            return Ok(None);
        }
        let skipped = self.replica.in_turn(move |replica, mirror| {
            // After an event, the copy is no longer the one that was compared.
            let is_unchanged = mirror.view.revision == from;
            if is_unchanged {
                mirror.view.revision = head;
                replica.publish(mirror);
            }
            is_unchanged
        });
        Ok(skipped.await?.then_some(head))
    }

    /// Pages come over another connection, so the watch's own is still probed meanwhile.
    async fn matches(&self, digest: &Digest, revision: i64) -> Result<bool, Fault> {
        let probe = async {
            loop {
                sleep(CHECK_EVERY).await;
                self.store.head().await?;
            }
        };
        tokio::select! {
            verdict = digest.matches(self.store, revision) => verdict,
            failed = probe => failed,
        }
    }
}

fn differs(revision: i64) -> Interruption {
    Interruption::reload(format!("its table differs from this node's copy of revision {revision}"))
}
