//! Retires this node, which has stopped and so has no connection any more.

use etcd_client::{GetOptions, Txn, TxnOp};
use tokio::time::{Instant, timeout, timeout_at};

use super::sweep::delete_claims;
use crate::etcd::backoff::Backoff;
use crate::etcd::copy::replica::Replica;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::connection::Connection;
use crate::etcd::store::fault::Fault;
use crate::etcd::store::layout::{Layout, Owner};

/// The transaction that retires `owner`. It is safe to repeat, and to arrive late, since no owner's
/// name is used twice.
pub(crate) fn retirement(layout: &Layout, owner: Owner) -> Txn {
    let keys = [layout.record_key(owner), layout.marker_key(owner)];
    Txn::new().and_then(keys.map(|key| TxnOp::delete(key, None)))
}

pub(crate) async fn leave<D: Destination>(
    replica: &Replica<D>,
    deadline: Instant,
) -> Result<(), Error> {
    let shared = &replica.shared;
    let me = shared.state.borrow().view.me;
    let mut setback = Error::unavailable("no member answered in time");
    let in_turn = async {
        let (mut endpoints, mut backoff) =
            (shared.options.endpoints.iter().cycle(), Backoff::quick());
        loop {
            match retire_at(shared, endpoints.next().expect("there is an endpoint"), me).await {
                Ok(connection) => return connection,
                Err(fault) => setback = fault.into_write_error(),
            }
            backoff.pause().await;
        }
    };
    let Ok(connection) = timeout_at(deadline, in_turn).await else {
        return Err(setback);
    };
    // The bindings are gone. Other nodes delete whichever of their keys there is no time for.
    let _ = timeout_at(deadline, delete_claims(replica, &connection, me)).await;
    Ok(())
}

async fn retire_at(shared: &Shared, endpoint: &str, me: Owner) -> Result<Connection, Fault> {
    let options = &shared.options;
    // A silent member must leave the others a turn.
    let share = options.timeout.div_f64(options.endpoints.len() as f64);
    let probe = timeout(share, async {
        let connection = Connection::open(endpoint, options).await?;
        connection.get(&shared.layout.format_key(), GetOptions::new()).await.map(|_| connection)
    });
    let connection = probe.await.map_err(|_| Fault::timed_out(share)).flatten();
    let connection = connection.map_err(Fault::before_request)?;
    // Without the lease, no write that is still on its way can make the node live again.
    connection.revoke(me.0).await?;
    connection.txn(retirement(&shared.layout, me)).await?;
    Ok(connection)
}
