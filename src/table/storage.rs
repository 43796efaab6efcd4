//! What a table has beside its root: the arrays of segments and of objects.
//!
//! Successive tables share one [`Storage`] for as long as those arrays stay the same. When one has
//! changed, the next table gets a *spare*: the storage of a released table, brought up to date. That
//! copies only the pointers to changed pages. Without a spare, the table shares the writer's arrays,
//! and the writer's next change must copy a whole section of one.

use std::mem;
use std::sync::Arc;

use super::draft::Draft;
use super::{Destination, Preparer, Value};
use crate::store::{Blocks, Objects};
use crate::trie::{StampRequest, Stamps, WordHasher};

/// The spares that are kept: one to publish next, and one for when a reader still holds the table before the last.
const MAX_SPARES: usize = 2;
/// The most storages that may be published after a spare. For an older spare, catching up would cost
/// more than sharing the writer's arrays, and would leave sections that no other version shares.
const OLDEST_SPARE: u64 = 128;
/// The fewest bindings for which spares are kept. A smaller table's arrays are quick to copy.
const BINDINGS_WORTH_A_SPARE: usize = 32;

/// The arrays of one or more tables, and what their readers need beside them. The alignment keeps
/// these off the cache line of the reference count, which every commit writes.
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

impl<D: Destination, V: Value> Storage<D, V> {
    /// A storage that shares the arrays of `draft`.
    fn of(draft: &Draft<D, V>, serial: u64) -> Self {
        Self {
            serial,
            blocks: draft.trie.store.blocks().clone(),
            words: *draft.trie.view().hasher(),
            preparer: draft.preparer.clone(),
            stamps: draft.trie.stamper.stamps().cloned(),
            stamp_request: draft.trie.stamper.request().clone(),
            destinations: draft.destinations.objects.version(),
            values: draft.values.objects.version(),
            group_names: draft.groups.names.version(),
        }
    }

    /// The number of changes to the arrays of `draft` that this storage lacks.
    #[inline]
    fn missed(&self, draft: &Draft<D, V>) -> u64 {
        draft.trie.store.missed_by(&self.blocks)
            + draft.destinations.objects.missed_by(&self.destinations)
            + draft.values.objects.missed_by(&self.values)
            + draft.groups.names.missed_by(&self.group_names)
    }

    #[inline]
    fn has_stamps_of(&self, draft: &Draft<D, V>) -> bool {
        self.stamps.as_ref().map(Arc::as_ptr) == draft.trie.stamper.stamps().map(Arc::as_ptr)
    }

    /// About the bytes that this storage keeps to itself once the draft has changed.
    fn path_bytes(&self) -> usize {
        let objects = self.destinations.path_bytes() + self.values.path_bytes();
        self.blocks.path_bytes() + objects + self.group_names.path_bytes()
    }
}

/// All the storages of one writer. Only the writer and its tables own them.
pub(super) struct Storages<D, V> {
    /// The storage of the last published table, unless the next is to start afresh.
    published: Option<Arc<Storage<D, V>>>,
    /// Whether `published` was a spare, and so shares no section with the writer.
    is_recycled: bool,
    spares: Vec<Arc<Storage<D, V>>>,
    /// What the end of this turn is to do with the spares.
    upkeep: Upkeep,
    /// The number of storages, those of held tables included.
    count: usize,
    /// The number of storages that have been published.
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
    /// About how many pages only these storages have.
    pub pages: usize,
}

impl<D, V> Discarded<D, V> {
    pub fn is_empty(&self) -> bool {
        self.storages.is_empty()
    }
}

impl<D: Destination, V: Value> Storages<D, V> {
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

    /// The storage for the table that `draft` is about to become.
    #[inline]
    pub fn for_next_table(&mut self, draft: &mut Draft<D, V>) -> Arc<Storage<D, V>> {
        match &self.published {
            Some(last) if last.missed(draft) == 0 && last.has_stamps_of(draft) => last.clone(),
            _ => self.replace_published(draft),
        }
    }

    /// Publishes a spare if one can catch up, and otherwise a new storage.
    fn replace_published(&mut self, draft: &mut Draft<D, V>) -> Arc<Storage<D, V>> {
        let mut recycled = None;
        if let Some(mut spare) = self.spares.pop() {
            if self.catch_up(&mut spare, draft) {
                recycled = Some(spare);
            } else {
                // The end of the turn discards it.
                self.spares.push(spare);
            }
        }
        self.ask_for(Upkeep::CatchUp);
        self.serial += 1;
        self.is_recycled = recycled.is_some();
        let storage = match recycled {
            Some(spare) => spare,
            None => self.new_storage(draft),
        };
        // The current table has the storage that this replaces, so no object is dropped here.
        self.published.insert(storage).clone()
    }

    #[cold]
    fn new_storage(&mut self, draft: &Draft<D, V>) -> Arc<Storage<D, V>> {
        self.count += 1;
        Arc::new(Storage::of(draft, self.serial))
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

    /// Brings the spares up to date at the end of a turn, so that none keeps a removed object alive.
    /// Gives the spares that are too far behind, or too many.
    #[inline]
    pub fn tend_spares(&mut self, draft: &mut Draft<D, V>) -> Discarded<D, V> {
        let mut discarded = Discarded { storages: Vec::new(), pages: 0 };
        let wanted = match mem::replace(&mut self.upkeep, Upkeep::None) {
            Upkeep::None => return discarded,
            Upkeep::CatchUp if draft.len >= BINDINGS_WORTH_A_SPARE => MAX_SPARES,
            Upkeep::CatchUp | Upkeep::Discard => 0,
        };
        let (mut spares, mut index) = (mem::take(&mut self.spares), 0);
        while let Some(spare) = spares.get_mut(index) {
            // [update-spare] Now, not when it is next published: its old pages keep removed objects
            // alive.
            // Model: `a_spare_keeps_no_removed_client_alive`.
            if index < wanted && self.catch_up(spare, draft) {
                index += 1;
            } else {
                discarded.pages += spare.missed(draft) as usize + spare.path_bytes() / 256;
                discarded.storages.push(spares.swap_remove(index));
                self.count -= 1;
            }
        }
        spares.shrink_to(2 * MAX_SPARES);
        self.spares = spares;
        discarded
    }

    /// Brings `spare` up to date with `draft`, and says whether it could. It may be too far behind.
    #[inline]
    fn catch_up(&self, spare: &mut Arc<Storage<D, V>>, draft: &mut Draft<D, V>) -> bool {
        let spare = Arc::get_mut(spare).expect("no table has a spare");
        if self.serial - spare.serial > OLDEST_SPARE {
            return false;
        }
        spare.serial = self.serial;
        if !spare.has_stamps_of(draft) {
            spare.stamps = draft.trie.stamper.stamps().cloned();
        }
        draft.trie.store.catch_up(&mut spare.blocks)
            && draft.destinations.objects.catch_up(&mut spare.destinations)
            && draft.values.objects.catch_up(&mut spare.values)
            && draft.groups.names.catch_up(&mut spare.group_names)
    }

    /// Gives up the spares, and has the next table share the writer's own arrays. Says whether that
    /// needs a new table.
    pub fn start_afresh(&mut self) -> bool {
        self.ask_for(Upkeep::Discard);
        // The current table has that storage too, so this drops no object.
        self.published.take_if(|_| self.is_recycled).is_some()
    }

    /// About the bytes that are in use, and the bytes that only held tables keep.
    #[inline]
    pub fn bytes(&self) -> (usize, usize) {
        let (own, size) = (self.spares.len() + 1, size_of::<Storage<D, V>>());
        let held = match (&self.published, self.count.saturating_sub(own)) {
            (Some(last), held @ 1..) => held * (size + last.path_bytes()),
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
