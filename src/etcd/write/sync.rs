//! Waits until the node shows every write that has completed. It needs only reads, so it works on a
//! full store and for a user who may not write.

use etcd_client::GetOptions;
use tokio::time::timeout;

use super::request::{Queue, Receipt, submit};
use crate::etcd::backoff::Backoff;
use crate::etcd::batch::Batch;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::connection::{Connection, revision_of};
use crate::etcd::store::fault::FaultKind;
use crate::etcd::store::format::Format;

pub(crate) async fn sync<D: Destination>(
    shared: &Shared,
    queue: &Queue<D>,
) -> Result<Receipt, Error> {
    let steps = shared.unless_hopeless(async {
        let (connection, head) = read_head(shared).await?;
        shared.catch_up(&connection, head).await;
        shared.verified(head).await;
        shared.until(|state| state.stale.is_none().then_some(())).await;
        // The node now knows if its lease has expired. An empty batch waits for the writes before
        // it and for the writer's repairs, so what shows afterwards is restored, and final.
        submit(shared, queue, Batch::new()).await
    });
    timeout(shared.options.timeout, steps).await.map_err(|_| shared.obstacle())??
}

/// The store's latest revision, from whichever member the node follows.
async fn read_head(shared: &Shared) -> Result<(Connection, i64), Error> {
    let mut backoff = Backoff::quick();
    loop {
        let connection = shared.until(|state| shared.followed(state)).await;
        match connection.get(&shared.layout.format_key(), GetOptions::new()).await {
            Ok(answer) if !answer.kvs().is_empty() => {
                Format::read(answer.kvs()[0].value(), &shared.options.config)?;
                return Ok((connection, revision_of(answer.header())));
            }
            Err(fault) if fault.kind == FaultKind::Refused => return Err(fault.into()),
            // The follower moves to another member, or writes the record of a wiped table again.
            _ => backoff.pause().await,
        }
    }
}
