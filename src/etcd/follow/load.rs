//! Makes the copy equal to etcd's table at one revision, by committing the difference.
//!
//! Pages are dropped as they are read. They list the table destination by destination, so only one
//! destination's old bindings need to be at hand to compare with.

use std::collections::{HashMap, HashSet};
use std::mem;

use etcd_client::KeyValue;

use crate::Batch;
use crate::etcd::copy::mirror::{Event, Mirror};
use crate::etcd::copy::replica::Replica;
use crate::etcd::copy::subscription::{Subscription, routed_bindings};
use crate::etcd::destination::{Destination, Value};
use crate::etcd::error::Error;
use crate::etcd::store::layout::Key;
use crate::etcd::store::reads::Store;

/// What a load finds in the node.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Before {
    /// Nobody can read the router yet, so each page is committed as it comes.
    Nothing,
    /// Readers must see the old table or the new, so the difference is held back for one commit.
    EarlierCopy,
    /// As `EarlierCopy`, but of another cluster, or of one that has since been put back to a backup.
    OtherHistory,
}

pub(crate) async fn load<D: Destination>(
    replica: &Replica<D>,
    store: Store<'_>,
    revision: i64,
    before: Before,
) -> Result<(), Error> {
    let mut pages = store.pages(revision).await?;
    let start = replica.in_turn(|replica, old| (Difference::new(replica), old.successor()));
    let (mut difference, mut mirror) = start.await?;
    let mut next = pages.next().await?;
    while let Some(page) = next {
        let adding = replica.in_turn(move |replica, _| {
            difference.add(replica, &mut mirror, &page)?;
            if before == Before::Nothing {
                replica.commit(mem::take(&mut difference.batch))?;
            }
            Ok::<_, Error>((difference, mirror))
        });
        let (added, read) = tokio::join!(adding, pages.next());
        ((difference, mirror), next) = (added??, read?);
    }
    mirror.view.revision = revision;
    let finish = replica.in_turn(move |replica, current| {
        difference.commit(replica)?;
        current.replace_with(mirror, before != Before::OtherHistory);
        replica.publish(current);
        Ok(())
    });
    finish.await?
}

struct Difference<D> {
    batch: Batch<D, Value>,
    /// The router's destinations that no page has named yet.
    unseen: HashSet<D>,
    /// The destination being read, and its bindings in the router that no page has named yet.
    current: Option<D>,
    unconfirmed: HashMap<Key, Value>,
}

impl<D: Destination> Difference<D> {
    fn new(replica: &Replica<D>) -> Self {
        let mut unseen = HashSet::new();
        for binding in replica.router.snapshot().bindings() {
            if !unseen.contains(binding.destination()) {
                unseen.insert(binding.destination().clone());
            }
        }
        Self { batch: Batch::new(), unseen, current: None, unconfirmed: HashMap::new() }
    }

    fn add(
        &mut self,
        replica: &Replica<D>,
        mirror: &mut Mirror,
        page: &[KeyValue],
    ) -> Result<(), Error> {
        // Owners are read first, so a binding that routes after one of its keys still does after the next.
        let mut route = |plain: &[u8], binding: Subscription<'_, D>, value| {
            self.turn_to(replica, &binding.destination);
            if self.unconfirmed.remove(plain) != value {
                binding.set(&mut self.batch, value);
            }
        };
        page.iter().try_for_each(|entry| {
            mirror.take_in(&replica.shared, (Event::Created, entry), &mut route)
        })
    }

    fn turn_to(&mut self, replica: &Replica<D>, destination: &D) {
        if self.current.as_ref() == Some(destination) {
            return;
        }
        self.unbind_unconfirmed(replica);
        if self.unseen.remove(destination) {
            self.unconfirmed =
                routed_bindings(&replica.router, &replica.shared.layout, destination);
        }
        self.current = Some(destination.clone());
    }

    fn unbind_unconfirmed(&mut self, replica: &Replica<D>) {
        for plain in mem::take(&mut self.unconfirmed).into_keys() {
            Subscription::known(&plain, &replica.shared.layout).set(&mut self.batch, None);
        }
    }

    fn commit(mut self, replica: &Replica<D>) -> Result<(), Error> {
        self.unbind_unconfirmed(replica);
        for destination in self.unseen {
            self.batch.unbind_all(destination);
        }
        replica.commit(self.batch)
    }
}
