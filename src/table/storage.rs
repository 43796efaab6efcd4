//! What a table has beside its root: the arrays of segments and of objects.
//!
//! Successive tables share one [`Storage`] for as long as those arrays stay the same. When one has
//! changed, the next table gets a *spare*: the storage of a released table, brought up to date. That
//! copies only the pointers to changed pages. Without a spare, the table shares the writer's arrays,
//! and the writer's next change must copy a whole section of one.

use std::mem;
use std::sync::Arc;

use super::prepare::Preparer;
use super::{Destination, Value, Writer};
use crate::store::{Blocks, Objects};
use crate::trie::{StampRequest, Stamps, WordHasher};

/// One to publish next, and one for when a reader still holds the table before the last.
const MAX_SPARES: usize = 2;
/// A spare that so many newer storages have followed is given up. Catching up would cost more than
/// sharing the writer's arrays, and would leave it with sections that no other version shares.
const OLDEST_SPARE: u64 = 32;
/// A table of fewer bindings keeps no spare. Its arrays are quick to copy, and it should stay small.
const BINDINGS_WORTH_A_SPARE: usize = 32;

/// It is aligned to keep it off the cache line of its reference count, which every commit writes.
#[repr(align(64))]
pub(super) struct Storage<D, V> {
    /// How many storages had been published when this one was last brought up to date.
    serial: u64,
    pub blocks: Blocks,
    pub words: WordHasher,
    pub preparer: Preparer,
    pub stamps: Option<Arc<Stamps>>,
    pub stamp_request: StampRequest,
    pub destinations: Objects<D>,
    pub values: Objects<V>,
    pub group_names: Objects<Box<str>>,
}

/// All the storages of one writer. Only it and its tables have them, and it gets its tables back.
pub(super) struct Storages<D, V> {
    /// That of the last published table, unless the next is to start afresh.
    published: Option<Arc<Storage<D, V>>>,
    /// Whether that one was a spare, and so shares no section with the writer.
    is_recycled: bool,
    spares: Vec<Arc<Storage<D, V>>>,
    /// What the end of this turn is to do with the spares.
    upkeep: Upkeep,
    /// How many there are, wherever they are.
    count: usize,
    /// How many have been published.
    serial: u64,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Upkeep {
    None,
    CatchUp,
    Discard,
}

/// Storages that are of no more use, to be dropped outside the lock.
pub(super) struct Discarded<D, V> {
    storages: Vec<Arc<Storage<D, V>>>,
    /// About how many pages only they have.
    pub pages: usize,
}

impl<D, V> Discarded<D, V> {
    pub fn is_empty(&self) -> bool {
        self.storages.is_empty()
    }
}

impl<D, V> Storages<D, V> {
    pub fn new() -> Self {
        let upkeep = Upkeep::None;
        Self {
            published: None,
            is_recycled: false,
            spares: Vec::new(),
            upkeep,
            count: 0,
            serial: 0,
        }
    }

    /// Takes the storage of a released table.
    #[inline]
    pub fn take_back(&mut self, storage: Arc<Storage<D, V>>) {
        // Every clone and drop of these is under the writer lock, so the count is exact.
        if Arc::strong_count(&storage) == 1 {
            self.spares.push(storage);
            self.ask_for(Upkeep::CatchUp);
        }
    }

    /// Gives up the spares, and has the next table share the writer's own arrays. Says whether that
    /// needs a new table.
    pub fn start_afresh(&mut self) -> bool {
        self.ask_for(Upkeep::Discard);
        // The current table has it too, so this drops no object.
        self.published.take_if(|_| self.is_recycled).is_some()
    }

    /// About what is in use, and what only held tables keep.
    #[inline]
    pub fn bytes(&self) -> (usize, usize) {
        let (own, size) = (self.spares.len() + 1, size_of::<Storage<D, V>>());
        let held = match (&self.published, self.count.saturating_sub(own)) {
            (Some(it), held @ 1..) => held * (size + it.path_bytes()),
            _ => 0,
        };
        (own * size, held)
    }

    #[inline]
    fn ask_for(&mut self, upkeep: Upkeep) {
        if upkeep > self.upkeep {
            self.upkeep = upkeep;
        }
    }
}

impl<D, V> Storage<D, V> {
    fn path_bytes(&self) -> usize {
        let objects = self.destinations.path_bytes() + self.values.path_bytes();
        self.blocks.path_bytes() + objects + self.group_names.path_bytes()
    }
}

impl<D: Destination, V: Value> Writer<D, V> {
    /// The storage for the next table.
    #[inline]
    pub(super) fn current_storage(&mut self) -> Arc<Storage<D, V>> {
        match &self.storages.published {
            Some(last) if self.missed_by(last) == 0 && self.has_same_stamps(last) => last.clone(),
            _ => self.next_storage(),
        }
    }

    fn next_storage(&mut self) -> Arc<Storage<D, V>> {
        let mut spare = self.storages.spares.pop();
        if let Some(too_old) = spare.take_if(|spare| !self.catch_up(spare)) {
            self.storages.spares.push(too_old);
        }
        self.storages.ask_for(Upkeep::CatchUp);
        self.storages.serial += 1;
        self.storages.is_recycled = spare.is_some();
        let storage = spare.unwrap_or_else(|| self.new_storage());
        // The current table has the one that this replaces, so no object is dropped here.
        self.storages.published.insert(storage).clone()
    }

    #[cold]
    fn new_storage(&mut self) -> Arc<Storage<D, V>> {
        self.storages.count += 1;
        Arc::new(Storage {
            serial: self.storages.serial,
            blocks: self.trie.store.blocks().clone(),
            words: *self.trie.view().hasher(),
            preparer: self.preparer.clone(),
            stamps: self.trie.stamper.stamps().cloned(),
            stamp_request: self.trie.stamper.request().clone(),
            destinations: self.destinations.objects.version(),
            values: self.values.objects.version(),
            group_names: self.groups.names.version(),
        })
    }

    /// Brings the spares up to date at the end of a turn, so that none keeps a removed object alive.
    /// Gives those that are too far behind, or too many.
    #[inline]
    pub(super) fn tend_spares(&mut self) -> Discarded<D, V> {
        let mut discarded = Discarded { storages: Vec::new(), pages: 0 };
        let wanted = match mem::replace(&mut self.storages.upkeep, Upkeep::None) {
            Upkeep::None => return discarded,
            Upkeep::CatchUp if self.len >= BINDINGS_WORTH_A_SPARE => MAX_SPARES,
            Upkeep::CatchUp | Upkeep::Discard => 0,
        };
        let (mut spares, mut index) = (mem::take(&mut self.storages.spares), 0);
        while let Some(spare) = spares.get_mut(index) {
            // [update-spare] Now, not when it is next published: its old pages keep removed objects
            // alive.
            // Model: `a_spare_keeps_no_removed_client_alive`.
            if index < wanted && self.catch_up(spare) {
                index += 1;
            } else {
                discarded.pages += self.missed_by(spare) as usize + spare.path_bytes() / 256;
                discarded.storages.push(spares.swap_remove(index));
                self.storages.count -= 1;
            }
        }
        spares.shrink_to(2 * MAX_SPARES);
        self.storages.spares = spares;
        discarded
    }

    /// Says no if `spare` is too far behind.
    #[inline]
    fn catch_up(&mut self, spare: &mut Arc<Storage<D, V>>) -> bool {
        let spare = Arc::get_mut(spare).expect("no table has a spare");
        if self.storages.serial - spare.serial > OLDEST_SPARE {
            return false;
        }
        spare.serial = self.storages.serial;
        if !self.has_same_stamps(spare) {
            spare.stamps = self.trie.stamper.stamps().cloned();
        }
        self.trie.store.catch_up(&mut spare.blocks)
            && self.destinations.objects.catch_up(&mut spare.destinations)
            && self.values.objects.catch_up(&mut spare.values)
            && self.groups.names.catch_up(&mut spare.group_names)
    }

    #[inline]
    fn missed_by(&self, storage: &Storage<D, V>) -> u64 {
        self.trie.store.missed_by(&storage.blocks)
            + self.destinations.objects.missed_by(&storage.destinations)
            + self.values.objects.missed_by(&storage.values)
            + self.groups.names.missed_by(&storage.group_names)
    }

    #[inline]
    fn has_same_stamps(&self, storage: &Storage<D, V>) -> bool {
        storage.stamps.as_ref().map(Arc::as_ptr) == self.trie.stamper.stamps().map(Arc::as_ptr)
    }
}
