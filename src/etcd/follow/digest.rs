//! A fingerprint of a node's copy, to compare with etcd's table without holding that in memory.
//!
//! It is a sum of keyed hashes, so the order of the keys does not matter, and two tables that
//! differ pass for equal once in 2^64 comparisons.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::num::Wrapping;

use crate::etcd::copy::mirror::Mirror;
use crate::etcd::copy::replica::Replica;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::store::fault::Fault;
use crate::etcd::store::layout::{Key, Layout, Name};
use crate::etcd::store::reads::Store;

/// Something that a node believes of the store.
#[derive(Hash)]
enum Fact<'a> {
    Binding { key: &'a [u8], value: &'a [u8] },
    OtherKey { key: &'a [u8], written: i64 },
}

pub(crate) struct Digest {
    /// The revision that the copy claims to show.
    pub revision: i64,
    keys: usize,
    /// The keys whose values the node does not keep.
    other_keys: HashSet<Key>,
    hasher: RandomState,
    sum: Wrapping<u64>,
}

impl Digest {
    pub async fn of<D: Destination>(replica: &Replica<D>) -> Result<Self, Error> {
        let start = replica.in_turn(|replica, mirror| {
            (Self::of_mirror(mirror, &replica.shared.layout), replica.router.snapshot())
        });
        let (mut digest, snapshot) = start.await?;

        // Out of turn, so that the node goes on applying changes.
        let shared = replica.shared.clone();
        let finish = tokio::task::spawn_blocking(move || {
            for binding in snapshot.bindings() {
                let (destination, pattern) = (binding.destination().as_stored(), binding.pattern());
                let name =
                    Name { destination, group: binding.group(), pattern: pattern.as_bytes() };
                let key = &shared.layout.plain_key(name);
                digest.sum += digest.hash(Fact::Binding { key, value: binding.value() });
            }
            digest
        });
        finish.await.map_err(|_| Error::Stopped)
    }

    /// The mirror's part of the digest. A leased binding counts as the keys that hold it, so this takes
    /// away what the router will add for it. The sum is then right only if mirror and router agree.
    fn of_mirror(mirror: &Mirror, layout: &Layout) -> Self {
        let mut digest = Self {
            revision: mirror.view.revision,
            keys: mirror.view.keys,
            other_keys: mirror.other_keys.keys().cloned().collect(),
            hasher: RandomState::new(),
            sum: Wrapping(0),
        };
        for (key, &written) in &mirror.other_keys {
            digest.sum += digest.hash(Fact::OtherKey { key, written });
        }
        for (plain, holders) in &mirror.leased {
            for (key, value) in holders.entries(plain, layout) {
                digest.sum += digest.hash(Fact::Binding { key: &key, value });
            }
            if let Some(value) = holders.routed(&mirror.view) {
                digest.sum -= digest.hash(Fact::Binding { key: plain, value });
            }
        }
        digest
    }

    fn hash(&self, fact: Fact<'_>) -> u64 {
        self.hasher.hash_one(fact)
    }

    /// Whether the store had exactly this table at `revision`.
    pub async fn matches(&self, store: Store<'_>, revision: i64) -> Result<bool, Fault> {
        if store.count(revision).await? != self.keys {
            return Ok(false);
        }
        let (mut pages, mut sum) = (store.pages(revision).await?, Wrapping(0));
        while let Some(page) = pages.next().await? {
            for entry in &page {
                sum += self.hash(match entry.key() {
                    key if self.other_keys.contains(key) => {
                        Fact::OtherKey { key, written: entry.mod_revision() }
                    }
                    key => Fact::Binding { key, value: entry.value() },
                });
            }
        }
        Ok(sum == self.sum)
    }
}
