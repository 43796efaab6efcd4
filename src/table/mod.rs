//! The trie joined to the caller's destinations and values: what `swap` publishes and edits.
//!
//! The trie holds only numbers. A [`Table`] is one version of it, with the objects that those
//! numbers stand for. The [`Writer`] applies a batch, whole or not at all, to the [`draft`] of the next
//! table. Start with [`writer`].

mod admit;
mod batch;
mod bounds;
mod contents;
mod destinations;
mod draft;
mod error;
mod groups;
mod limits;
mod prepare;
mod read;
mod receipt;
mod renewals;
mod stats;
mod storage;
#[cfg(test)]
pub(crate) mod tests;
mod values;
mod writer;

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

pub use batch::Batch;
pub(crate) use bounds::{Destination, Value};
pub(crate) use contents::{Contents, Gatherer};
pub use error::Error;
pub(crate) use prepare::{Prepared, Preparer, Threads, can_use_rayon};
pub(crate) use read::{Held, Hold, Matched, lend};
pub use receipt::{Change, Outcome, Receipt};
pub(crate) use stats::Gauges;
pub use stats::Stats;
pub(crate) use writer::Writer;

use storage::Storage;

use crate::store::{Epoch, ObjectsRef};
use crate::syntax::{Pattern, Syntax};
use crate::trie::{Entry, Root, Stamps, View};
pub(crate) use crate::trie::{Found, Row};

/// One version, as readers see it. Most commits allocate only this.
pub(crate) struct Table<D, V> {
    storage: Arc<Storage<D, V>>,
    root: Root,
    pub epoch: Epoch,
    pub version: u64,
    pub len: usize,
    destination_count: usize,
    pattern_count: usize,
    group_count: usize,
}

impl<D, V> Table<D, V> {
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View::new(&self.storage.blocks, self.root, &self.storage.words)
    }

    #[inline(always)]
    pub fn contents(&self) -> Contents<'_, D> {
        Contents {
            view: self.view(),
            grammar: &self.syntax().grammar,
            destinations: self.destinations(),
            group_names: self.storage.group_names.as_ref(),
        }
    }

    #[inline(always)]
    pub fn syntax(&self) -> &Syntax {
        &self.storage.preparer.syntax
    }

    /// Tells this router's tables from all others.
    #[inline(always)]
    pub fn router(&self) -> u64 {
        self.storage.preparer.router
    }

    /// A number that only this router's tables give for `message`.
    pub fn sign(&self, message: impl Hash) -> u64 {
        self.storage.preparer.signer.hash_one(message)
    }

    #[inline(always)]
    pub fn uses_thread_cache(&self) -> bool {
        self.storage.preparer.uses_thread_cache
    }

    pub fn is_of_same_router(&self, other: &Self) -> bool {
        self.router() == other.router()
    }

    /// The record of changes for caches. There is none until one has asked for it.
    #[inline(always)]
    pub fn stamps(&self) -> Option<&Stamps> {
        self.storage.stamps.as_deref()
    }

    pub fn ask_for_stamps(&self) {
        self.storage.stamp_request.make();
    }

    #[inline(always)]
    pub fn destinations(&self) -> ObjectsRef<'_, D> {
        self.storage.destinations.as_ref()
    }

    #[inline]
    pub fn destination(&self, entry: Entry) -> &D {
        self.storage.destinations.as_ref().get(entry.destination())
    }

    #[inline]
    pub fn value(&self, entry: Entry) -> &V {
        self.storage.values.as_ref().get(values::id_of(entry.value))
    }

    #[inline]
    pub fn group_name(&self, row: Row<'_>) -> Option<&str> {
        self.contents().group_name(row)
    }

    pub fn pattern(&self, row: Row<'_>) -> Pattern {
        Pattern::checked(self.contents().pattern(row).into(), *self.syntax())
    }

    /// The entry of `destination` in `row`.
    pub fn entry_of(&self, row: Row<'_>, destination: &D) -> Option<Entry>
    where
        D: Eq + Hash,
    {
        let hash = self.storage.preparer.hasher.hash_one(destination) as u32;
        let entries = self.view().entries_from(row, Entry::label_of(hash, 0));
        entries
            .take_while(|entry| entry.hash() == hash)
            .find(|&entry| self.destination(entry) == destination)
    }

    /// Whether two entries of one binding, here and in the `older` table, are of the same bind.
    pub fn has_same_value(&self, entry: Entry, older: &Self, old_entry: Entry) -> bool {
        values::is_same::<V>(entry.value, old_entry.value, self.version - older.version)
    }
}
