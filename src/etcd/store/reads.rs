//! Reads of the table in etcd, as it is now or as it was at a revision.

use std::collections::VecDeque;
use std::ops::Range;

use etcd_client::{GetOptions, KeyValue};
use tokio::time::Instant;

use super::connection::{Connection, revision_of};
use super::fault::{Fault, FaultKind};
use super::layout::{Key, successor};
use crate::etcd::state::Shared;

/// Pages grow to this size, because etcd walks its index to the end of the range for each one.
const PAGE_BYTES: usize = 2 << 20;
/// The keys in the first page. They are few, since nothing is known yet of their size or of the
/// link's speed.
const FIRST_PAGE_KEYS: usize = 32;
/// The most by which a page is larger than the last, and by which one that timed out is cut.
const PAGE_STEP: usize = 8;
/// Pages grow until one takes this share of the timeout.
const PAGE_SHARE_OF_TIMEOUT: f64 = 0.25;

#[derive(Clone, Copy)]
pub(crate) struct Store<'node> {
    pub shared: &'node Shared,
    pub connection: &'node Connection,
}

impl<'node> Store<'node> {
    /// The store's latest revision.
    pub async fn head(self) -> Result<i64, Fault> {
        let key = self.shared.layout.format_key();
        Ok(revision_of(self.connection.get(&key, GetOptions::new()).await?.header()))
    }

    /// Whether `revision` can be read, and so the history after it is whole.
    pub async fn has_revision(self, revision: i64) -> Result<bool, Fault> {
        let key = self.shared.layout.format_key();
        match self.connection.get(&key, GetOptions::new().with_revision(revision)).await {
            Ok(_) => Ok(true),
            Err(fault) if fault.kind == FaultKind::NoSuchRevision => Ok(false),
            Err(fault) => Err(fault),
        }
    }

    /// The number of keys under the prefix, which etcd finds from its index alone.
    pub async fn count(self, revision: i64) -> Result<usize, Fault> {
        let keys = self.shared.layout.all_keys();
        let options = GetOptions::new().with_range(keys.end).with_revision(revision);
        Ok(self.connection.get(&keys.start, options.with_count_only()).await?.count() as usize)
    }

    /// The whole table as of `revision`: first the owners, and then the bindings in key order.
    pub async fn pages(self, revision: i64) -> Result<Pages<'node>, Fault> {
        Ok(Pages {
            shared: self.shared,
            connection: self.connection.open_another().await?,
            revision,
            unread: self.shared.layout.owners_first().into(),
            limit: FIRST_PAGE_KEYS,
        })
    }
}

pub(crate) struct Pages<'node> {
    shared: &'node Shared,
    /// A connection of its own, so that no write or renewal queues behind a page.
    connection: Connection,
    revision: i64,
    unread: VecDeque<Range<Key>>,
    limit: usize,
}

impl Pages<'_> {
    pub async fn next(&mut self) -> Result<Option<Vec<KeyValue>>, Fault> {
        while let Some(keys) = self.unread.front().cloned() {
            let options = GetOptions::new()
                .with_range(keys.end.clone())
                .with_revision(self.revision)
                .with_limit(self.limit as i64);
            let asked = Instant::now();
            match self.connection.get(&keys.start, options).await {
                Ok(mut page) => {
                    let entries = page.take_kvs();
                    self.unread.pop_front();
                    if let Some(last) = entries.last().filter(|_| page.more()) {
                        self.unread.push_front(successor(last.key())..keys.end);
                        self.resize(&entries, asked);
                    }
                    return Ok(Some(entries));
                }
                Err(fault) if fault.kind == FaultKind::TimedOut && self.limit > 1 => {
                    // The rest of that page would hold up the next, so its connection goes. A
                    // small read then tells a slow link from a silent member.
                    self.connection = self.connection.open_another().await?;
                    Store { shared: self.shared, connection: &self.connection }.head().await?;
                    self.limit = self.limit.div_ceil(PAGE_STEP);
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(None)
    }

    /// Chooses the size of the next page. Slowness alone never shrinks it, since that may be a delay
    /// that every page pays.
    fn resize(&mut self, page: &[KeyValue], asked: Instant) {
        let bytes: usize = page.iter().map(|entry| entry.key().len() + entry.value().len()).sum();
        let by_size = PAGE_BYTES.div_ceil(bytes / self.limit + 1);
        let allowed = self.shared.options.timeout.mul_f64(PAGE_SHARE_OF_TIMEOUT);
        let growth = allowed.div_duration_f64(asked.elapsed()).clamp(1.0, PAGE_STEP as f64);
        self.limit = by_size.min((self.limit as f64 * growth) as usize).max(1);
    }
}
