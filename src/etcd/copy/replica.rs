//! Keeps the node's one router and its mirror at the same revision, and tells the rest of the node.

use std::mem;
use std::sync::Arc;

use etcd_client::{EventType, KeyValue, WatchResponse};
use tokio::sync::Mutex;

use super::mirror::{Event, Mirror};
use super::subscription::Subscription;
use crate::etcd::destination::{Destination, Value};
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::fault::Interruption;
use crate::etcd::store::format::Format;
use crate::etcd::store::layout::Key;
use crate::{Batch, Router};

#[derive(Clone)]
pub(crate) struct Replica<D: Destination> {
    pub router: Router<D, Value>,
    pub shared: Arc<Shared>,
    /// The router changes only under this lock, so whoever holds it sees both at one revision.
    pub mirror: Arc<Mutex<Mirror>>,
}

impl<D: Destination> Replica<D> {
    pub fn new(router: Router<D, Value>, shared: Arc<Shared>) -> Self {
        let mirror = Mirror::new(shared.state.borrow().view.me);
        Self { router, shared, mirror: Arc::new(mirror.into()) }
    }

    /// Runs `work` off the async workers, where a large commit would stall the caller's other
    /// tasks. Once begun, it runs to its end before any other, even if this future is dropped.
    pub async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &mut Mirror) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (replica, mut mirror) = (self.clone(), self.mirror.clone().lock_owned().await);
        let outcome = tokio::task::spawn_blocking(move || work(&replica, &mut mirror));
        outcome.await.map_err(|_| Error::Stopped)
    }

    /// Applies the revisions that are new, in one swap, up to any that removes the format record or
    /// makes it another table's. etcd never splits a revision across responses.
    pub fn advance(
        &self,
        mirror: &mut Mirror,
        responses: &[WatchResponse],
    ) -> Result<(), Interruption> {
        let mut events: Vec<_> = (responses.iter().flat_map(WatchResponse::events))
            .filter_map(read_event)
            .filter(|(_, entry)| entry.mod_revision() > mirror.view.revision)
            .collect();
        let (format_key, config) = (self.shared.layout.format_key(), &self.shared.options.config);
        // A deletion has an empty value, which is no table's record.
        let foreign = (events.iter().map(|&(_, entry)| entry)).find(|entry| {
            entry.key() == format_key && Format::read(entry.value(), config).is_err()
        });
        if let Some(record) = foreign {
            events.retain(|(_, entry)| entry.mod_revision() < record.mod_revision());
        }
        // After a failure the mirror is ahead of the router, so the watch cannot continue either.
        self.apply(mirror, &events).map_err(|cause| Interruption { cause, needs_reload: true })?;
        foreign.map_or(Ok(()), |_| Err(Interruption::reload("the format record changed")))
    }

    fn apply(&self, mirror: &mut Mirror, events: &[(Event, &KeyValue)]) -> Result<(), Error> {
        let Some((_, latest)) = events.last() else {
            return Ok(());
        };
        let mut batch = Batch::new();
        let mut route =
            |_: &[u8], binding: Subscription<'_, D>, value| binding.set(&mut batch, value);
        for &event in events {
            mirror.take_in(&self.shared, event, &mut route)?;
        }
        self.commit(batch)?;
        mirror.view.revision = latest.mod_revision();
        self.publish(mirror);
        Ok(())
    }

    pub fn commit(&self, batch: Batch<D, Value>) -> Result<(), Error> {
        self.router.commit_stored(batch).map(drop).map_err(|cause| Error::Router { cause })
    }

    /// Wakes those who wait for the copy.
    pub fn publish(&self, mirror: &mut Mirror) {
        mirror.view.lapsed = mirror.lapsed.len();
        self.shared.state.send_modify(|state| state.view.clone_from(&mirror.view));
    }

    /// Waits for lapsed bindings, and forgets them.
    pub async fn take_lapsed(&self) -> Result<Vec<(Key, Value)>, Error> {
        let mut states = self.shared.state.subscribe();
        loop {
            let has_some = match &*states.borrow_and_update() {
                state if state.is_stopped() => return Err(Error::Stopped),
                // Only a current node knows which of them have been bound again.
                state => state.stale.is_none() && state.view.lapsed > 0,
            };
            if has_some {
                let mut mirror = self.mirror.lock().await;
                let taken: Vec<_> = mem::take(&mut mirror.lapsed).into_iter().collect();
                if !taken.is_empty() {
                    self.publish(&mut mirror);
                    return Ok(taken);
                }
            }
            // Cannot fail: `self` holds the sender.
            let _ = states.changed().await;
        }
    }
}

fn read_event(event: &etcd_client::Event) -> Option<(Event, &KeyValue)> {
    let entry = event.kv()?;
    let event = match event.event_type() {
        EventType::Put if entry.version() == 1 => Event::Created,
        EventType::Put => Event::Rewritten,
        EventType::Delete => Event::Deleted,
    };
    Some((event, entry))
}
