//! The task that renews the node's lease. An expiry needs no handling here: the follower sees the
//! marker go, and the writer puts it back.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;

use crate::etcd::backoff::Backoff;
use crate::etcd::state::Shared;
use crate::etcd::store::connection::Connection;

/// The least time between renewals. etcd grants no lease shorter than a second.
const SHORTEST_PERIOD: Duration = Duration::from_millis(250);

pub(crate) async fn run(shared: &Shared) {
    let mut connections = shared.connection.subscribe();
    loop {
        let connection = connections.borrow_and_update().clone();
        tokio::select! {
            _ = connections.changed() => {}
            Some(never) = async { Some(renew_over(shared, &connection?).await) } => match never {},
        }
    }
}

async fn renew_over(shared: &Shared, connection: &Connection) -> Infallible {
    let period = (shared.options.lease_ttl / 3).max(SHORTEST_PERIOD);
    loop {
        let (next_round, mut backoff) = (sleep(period), Backoff::quick());
        let live_owner = || {
            let view = &shared.state.borrow().view;
            view.own_standing().is_live().then_some(view.me)
        };
        while let Some(me) = live_owner()
            && connection.renew(me.0).await.is_err()
        {
            backoff.pause().await;
        }
        next_round.await;
    }
}
