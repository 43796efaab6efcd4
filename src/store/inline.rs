//! Small objects with no destructor, in pages of slots that are each filled once.
//!
//! The writer fills an empty slot of a page that readers already have: none of them knows its id
//! yet. A removed object stays in its slot until the writer wants the slot back, and then it copies
//! the page's live objects to a new page.

use std::collections::BTreeSet;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use prefetch_index::prefetch_index;

use super::pages::{PAGE_OVERHEAD, Pages};
use super::{DeadLists, Epoch, Ids, Work};

/// The slots of the first page to begin with. It doubles until it is as large as the others.
const FIRST_SLOTS: usize = 16;

/// With a million destinations of 32 bits, all pages are among the flat ones.
pub(super) struct Inline<T>(Pages<OnceLock<T>, 256>);

impl<T> Inline<T> {
    /// Slots in a page, which is at most 32 KiB. Large pages keep their table in the nearest cache.
    const PAGE: usize = (32_usize << 10).div_ceil(size_of::<OnceLock<T>>().next_power_of_two());
    /// A page is worth copying when no more than this many slots are live: at most three clones
    /// for each slot that is won.
    const WORTH_COPYING: usize = Self::PAGE / 4 * 3;

    #[inline(always)]
    pub fn get(&self, id: u32) -> &T {
        let (page, slot) = self.locate(id);
        page[slot].get().expect("a slot is filled before its id is published")
    }

    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        let (page, slot) = self.locate(id);
        prefetch_index(page, slot);
    }

    #[inline(always)]
    fn locate(&self, id: u32) -> (&[OnceLock<T>], usize) {
        (self.0.get(id as usize / Self::PAGE), id as usize % Self::PAGE)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.0.is_same(&other.0)
    }
}

impl<T> Clone for Inline<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Inline<T> {
    fn default() -> Self {
        Self(Pages::default())
    }
}

/// What the writer knows of a page. The default stands for one that has been dropped.
#[derive(Default)]
struct Page {
    born: Epoch,
    bytes: usize,
    /// A bit for each slot whose object is still bound.
    live: Vec<u64>,
    live_slots: usize,
}

impl Page {
    fn is_there_and_empty(&self) -> bool {
        !self.live.is_empty() && self.live_slots == 0
    }

    fn is_live(&self, slot: usize) -> bool {
        self.live.get(slot / 64).is_some_and(|bits| bits >> (slot % 64) & 1 == 1)
    }
}

#[derive(Default)]
pub(super) struct InlineWriter {
    /// By number. There is one for thousands of objects, so this may double.
    pages: Vec<Page>,
    numbers: Ids,
    /// The page that is being filled, and its empty slots.
    filling: u32,
    empty: Vec<u16>,
    worth_copying: BTreeSet<u32>,
    bytes: usize,
}

impl InlineWriter {
    #[inline]
    pub fn insert<T: Clone>(
        &mut self,
        all: &mut Inline<T>,
        object: T,
        dead: &mut DeadLists,
    ) -> u32 {
        if self.empty.is_empty() {
            self.find_empty_slots(all, dead);
        }
        let slot = usize::from(self.empty.pop().expect("a page was found"));
        let page = self.page(self.filling);
        page.live[slot / 64] |= 1 << (slot % 64);
        page.live_slots += 1;
        if page.live_slots == Inline::<T>::WORTH_COPYING + 1 {
            self.worth_copying.remove(&self.filling);
        }
        assert!(
            all.0.get(self.filling as usize)[slot].set(object).is_ok(),
            "a slot is filled once"
        );
        (self.filling as usize * Inline::<T>::PAGE + slot) as u32
    }

    #[inline]
    pub fn remove<T>(&mut self, all: &mut Inline<T>, id: u32, dead: &mut DeadLists) {
        let (number, slot) = (id / Inline::<T>::PAGE as u32, id as usize % Inline::<T>::PAGE);
        let page = self.page(number);
        page.live[slot / 64] &= !(1 << (slot % 64));
        page.live_slots -= 1;
        match page.live_slots {
            0 => self.drop_empty_pages(all, number, dead),
            live if live == Inline::<T>::WORTH_COPYING => _ = self.worth_copying.insert(number),
            _ => {}
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes + size_of::<u16>() * self.empty.capacity()
    }

    #[inline]
    fn page(&mut self, number: u32) -> &mut Page {
        &mut self.pages[number as usize]
    }

    #[cold]
    fn find_empty_slots<T: Clone>(&mut self, all: &mut Inline<T>, dead: &mut DeadLists) {
        if let Some(&number) = self.worth_copying.first() {
            let page = self.page(number);
            match panic::catch_unwind(AssertUnwindSafe(|| live_copy(all, number, page))) {
                Ok(slots) => return self.start_filling(all, number, slots, dead),
                // Somebody else's `Clone` is no reason to fail this bind. The page stays as it is.
                Err(_) => _ = self.worth_copying.remove(&number),
            }
        }
        let number = self.numbers.take();
        if number as usize == self.pages.len() {
            self.pages.push(Page::default());
        }
        let slots = live_copy(all, number, self.page(number));
        self.worth_copying.insert(number);
        self.start_filling(all, number, slots, dead);
    }

    fn start_filling<T>(
        &mut self,
        all: &mut Inline<T>,
        number: u32,
        slots: Arc<[OnceLock<T>]>,
        dead: &mut DeadLists,
    ) {
        let page = &mut self.pages[number as usize];
        let bytes = size_of_val(&*slots) + slots.len() / 8 + PAGE_OVERHEAD + size_of::<Page>();
        dead.add_bytes(page.born, page.bytes);
        self.bytes = self.bytes + bytes - page.bytes;
        (page.born, page.bytes) = (dead.epoch(), bytes);
        page.live.resize(slots.len().div_ceil(64), 0);
        let empty = (0..slots.len()).rev().filter(|&slot| !page.is_live(slot));
        (self.filling, self.empty) = (number, empty.map(|slot| slot as u16).collect());
        all.0.set(number as usize, slots, dead);
    }

    /// The page that is being filled stays, or a client that comes and goes would get a new one each
    /// time. It goes too if it is large and nothing else is left.
    #[cold]
    fn drop_empty_pages<T>(&mut self, all: &mut Inline<T>, emptied: u32, dead: &mut DeadLists) {
        if emptied != self.filling || self.empty.is_empty() {
            self.drop_page(all, emptied, dead);
        }
        if self.numbers.in_use() == 1
            && self.pages.get(self.filling as usize).is_some_and(Page::is_there_and_empty)
            && all.0.get(self.filling as usize).len() > FIRST_SLOTS
        {
            self.drop_page(all, self.filling, dead);
        }
    }

    fn drop_page<T>(&mut self, all: &mut Inline<T>, number: u32, dead: &mut DeadLists) {
        let page = mem::take(self.page(number));
        while self.pages.pop_if(|last| last.live.is_empty()).is_some() {}
        self.pages.shrink_to(2 * self.pages.len());
        dead.add_bytes(page.born, page.bytes);
        self.bytes -= page.bytes;
        self.worth_copying.remove(&number);
        self.numbers.give_back(number);
        if number == self.filling {
            self.empty = Vec::new();
        }
        all.0.set(number as usize, Arc::default(), dead);
    }
}

/// New slots for `page`, with clones of its live objects and at least one slot empty.
fn live_copy<T: Clone>(all: &Inline<T>, number: u32, page: &Page) -> Arc<[OnceLock<T>]> {
    let in_use =
        (0..64 * page.live.len()).rfind(|&slot| page.is_live(slot)).map_or(0, |last| last + 1);
    let wanted =
        if number == 0 { in_use.max(page.live_slots / 3 * 4 + 4) } else { Inline::<T>::PAGE };
    Work::Objects.count(page.live_slots);
    let slot = |slot| match page.is_live(slot) {
        true => all.0.get(number as usize)[slot].clone(),
        false => OnceLock::new(),
    };
    (0..wanted.next_power_of_two().max(FIRST_SLOTS).min(Inline::<T>::PAGE)).map(slot).collect()
}
