//! *Inline* objects, in slots that are each filled once. They are small, and nobody can tell when
//! one is dropped.
//!
//! The writer fills an empty slot of a page that readers already have, since none of them knows its
//! id yet. A removed object lingers in its slot, since nobody can tell, and its id is *spent*. So
//! most changes copy nothing, and successive tables share the same array of pages.
//!
//! When a quarter of a page's objects have been removed, the writer *refreshes* it: it clones the
//! others to a new page, and the spent ids are free again.
//!
//! ```text
//!   [ ann │ (bob) │ cy │ (dee) ]     refreshes to     [ ann │ · │ cy │ · ]
//! ```

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use super::Ids;
use super::folding::{InUse, LARGEST_PAGE, SECTION, slot_of};
use super::pages::{PageWriter, Pages};

/// Ids for each page. With large pages the array of pages is short, and stays in the processor's
/// cache.
pub(super) const PAGE: usize = LARGEST_PAGE;
/// The live objects for each spent id at which a page is refreshed.
const CLONES_PER_ID: usize = 3;

/// The inline objects of one version.
pub(crate) type InlineObjects<T> = Pages<OnceLock<T>, SECTION>;

impl<T> InlineObjects<T> {
    /// The object of `id`, which is in use in this version.
    #[inline(always)]
    pub fn get(&self, id: u32) -> &T {
        let page = self.page(id as usize / PAGE);
        page[slot_of(page, id)].get().expect("an object is stored before its id is published")
    }
}

pub(crate) struct InlineWriter<T> {
    pub pages: PageWriter<OnceLock<T>, SECTION>,
    /// The ids of live objects, and the spent ones.
    taken: Ids,
    live: Ids,
}

impl<T> Default for InlineWriter<T> {
    fn default() -> Self {
        Self { pages: PageWriter::default(), taken: Ids::default(), live: Ids::default() }
    }
}

impl<T> InlineWriter<T> {
    #[inline]
    pub fn bytes(&self) -> usize {
        self.taken.bytes() + self.live.bytes() + self.pages.bytes()
    }
}

impl<T: Clone> InlineWriter<T> {
    /// Stores `object`, and gives its id. It may run the `Clone` of other objects, but a panic there
    /// goes no further.
    #[inline]
    pub fn insert(&mut self, object: T) -> u32 {
        loop {
            let id = self.taken.take();
            let page = self.pages.page(id as usize / PAGE);
            if let Some(slot) = page.get(slot_of(page, id)).filter(|slot| slot.get().is_none()) {
                slot.get_or_init(|| object);
                self.live.insert(id);
                return id;
            }
            self.make_room(id);
        }
    }

    /// Lengthens the page of `id`, which has been taken but has no slot of its own.
    #[cold]
    fn make_room(&mut self, id: u32) {
        let live = InUse::on_page::<PAGE>(&self.live, id);
        // Room for the next id, and for half as many again as there are.
        let roomy = (live.count() * 3 / 2).next_power_of_two().min(PAGE);
        if !self.refresh(id, live.with_lowest_free().folded_len().max(roomy)) {
            // Another object's panic is no reason to fail this one, which goes to another page.
            // These ids count as spent, so a removal from this page tries again to free them.
            while InUse::on_page::<PAGE>(&self.taken, id).count() < PAGE {
                self.taken.take();
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, id: u32) {
        self.live.give_back(id);
        let live = InUse::on_page::<PAGE>(&self.live, id);
        let spent = InUse::on_page::<PAGE>(&self.taken, id).count() - live.count();
        if live.count() <= CLONES_PER_ID * spent {
            self.refresh(id, live.folded_len());
        }
    }

    /// Moves the live objects on the page of `id` to a new one of `len` slots, and frees its spent
    /// ids. Says whether it could: if a `Clone` panics, nothing changes.
    #[cold]
    fn refresh(&mut self, id: u32, len: usize) -> bool {
        let (number, live) = (id as usize / PAGE, InUse::on_page::<PAGE>(&self.live, id));
        let copy = || live.copy(self.pages.page(number), len);
        let Ok(page) = panic::catch_unwind(AssertUnwindSafe(copy)) else { return false };
        self.pages.replace(number, page);
        let spent = InUse::on_page::<PAGE>(&self.taken, id).without(live);
        spent.offsets().for_each(|offset| self.taken.give_back((number * PAGE) as u32 + offset));
        true
    }
}
