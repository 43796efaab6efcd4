//! The task that removes what other nodes have left behind.
//!
//! Every node runs it, so the work needs no leader. Each step depends on the record that it saw, so
//! an owner that comes back in time always wins. Clocks decide only when an owner is retired: a wrong
//! one can make bindings lapse early or stay hidden for longer, but never route.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use etcd_client::{Compare, CompareOp, Txn, TxnOp};

use crate::etcd::backoff::Backoff;
use crate::etcd::copy::replica::Replica;
use crate::etcd::destination::Destination;
use crate::etcd::state::Shared;
use crate::etcd::store::connection::Connection;
use crate::etcd::store::fault::Fault;
use crate::etcd::store::layout::Owner;
use crate::etcd::view::{Record, Standing, Term};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The longest time between looks, for a node that etcd refuses, as when its user may only read.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The most deletions in a transaction. Small ones let other writes through.
const MOST_DELETIONS: usize = 128;

pub(crate) async fn run<D: Destination>(replica: &Replica<D>) {
    let shared = &replica.shared;
    let (mut backoff, mut earlier) = (Backoff::between(LOOK_EVERY, LONGEST_PAUSE), BTreeMap::new());
    loop {
        backoff.pause().await;
        let current = shared.until(|state| {
            let connection = shared.followed(state).filter(|_| state.stale.is_none())?;
            let mut others = state.view.owners.clone();
            others.remove(&state.view.me);
            Some((connection, others))
        });
        let (connection, owners) = current.await;
        if tidy(replica, &connection, &owners, &earlier).await.is_ok() {
            backoff.reset();
        }
        earlier = owners;
    }
}

async fn tidy<D: Destination>(
    replica: &Replica<D>,
    connection: &Connection,
    owners: &BTreeMap<Owner, Standing>,
    earlier: &BTreeMap<Owner, Standing>,
) -> Result<(), Fault> {
    for (&owner, standing) in owners {
        match standing.record {
            Some(record) if standing.is_dormant() => {
                age(&replica.shared, connection, owner, record).await?
            }
            // While the count falls, another node is at work on them.
            None if standing.claims > 0 && earlier.get(&owner) == Some(standing) => {
                delete_claims(replica, connection, owner).await?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Starts the term of a dormant owner, or retires it if that has run out.
async fn age(
    shared: &Shared,
    connection: &Connection,
    owner: Owner,
    record: Record,
) -> Result<(), Fault> {
    let key = shared.layout.record_key(owner);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let step = match record.term {
        Term::Keep(seconds) => {
            TxnOp::put(key.clone(), Term::Until(now.saturating_add(seconds)).to_string(), None)
        }
        Term::Until(end) if now > end => TxnOp::delete(key.clone(), None),
        Term::Until(_) => return Ok(()),
    };
    let is_unchanged = Compare::mod_revision(key, CompareOp::Equal, record.written);
    let txn = Txn::new().when([shared.format_is_unchanged(), is_unchanged]).and_then([step]);
    connection.txn(txn).await.map(drop)
}

/// Deletes the keys that the copy has for a retired owner.
pub(super) async fn delete_claims<D: Destination>(
    replica: &Replica<D>,
    connection: &Connection,
    owner: Owner,
) -> Result<(), Fault> {
    /// An upper bound on the size of a deletion besides its key.
    const FRAMING_BYTES: usize = 16;
    let shared = &replica.shared;
    let (layout, options) = (&shared.layout, &shared.options);
    let mut keys = replica.mirror.lock().await.claim_keys(layout, owner).into_iter().peekable();
    while let Some(first) = keys.next() {
        let (mut bytes, mut deletions) =
            (first.len() + FRAMING_BYTES, vec![TxnOp::delete(first, None)]);
        while deletions.len() < MOST_DELETIONS.min(options.max_txn_ops)
            && let Some(key) =
                keys.next_if(|key| options.check_bytes(bytes + key.len() + FRAMING_BYTES).is_ok())
        {
            bytes += key.len() + FRAMING_BYTES;
            deletions.push(TxnOp::delete(key, None));
        }
        // A backup may have brought the owner back.
        let is_retired = Compare::version(layout.record_key(owner), CompareOp::Equal, 0);
        let txn = Txn::new().when([shared.format_is_unchanged(), is_retired]).and_then(deletions);
        connection.txn(txn).await?;
    }
    Ok(())
}
