//! The caller's destinations or values, under small ids that stay the same while they are bound.
//!
//! Objects lie in *slots*, and a run of slots is a *page*, which successive tables share. A reader
//! borrows an object straight from its slot, so a slot that a table can see never changes: the
//! writer changes a copy of the page. Older tables keep the old page, so an id may be used again at
//! once.
//!
//! ```text
//!   table 4   [ ann │ bob │ cy ]      id 1 is bob, for as long as table 4 is held
//!   table 5   [ ann │ dee │ cy ]      bob has left, and dee has his id
//! ```
//!
//! What a slot holds depends on the type:
//!
//! - A small object with no destructor, such as a number, is *plain*. It lies in the slot, and is
//!   cloned with its page. Once removed it may linger there, since nobody can tell.
//! - Any other is *boxed*: the slot has an `Arc` of it, so copying a page runs none of the caller's
//!   code. Removing one copies its page, so a table keeps alive exactly the objects that it shows.

use std::collections::VecDeque;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use prefetch_index::prefetch_index;

use super::folding::{InUse, LARGEST_PAGE, slot_of};
use super::pages::{Page, PageWriter, Pages};
use super::{Ids, Work};
use crate::quiet::drop_quietly;

/// Ids for each page. With large pages the array of pages is short, and stays in the processor's
/// cache. But copying a boxed page touches the reference count of every object in it.
const PLAIN_PAGE: usize = LARGEST_PAGE;
const BOXED_PAGE: usize = 16;
const SECTION: usize = 256;

const fn is_plain<T>() -> bool {
    !mem::needs_drop::<T>() && size_of::<T>() <= 32
}

/// A boxed object. It is `None` only while it is dropped.
struct Boxed<T>(Option<T>);

/// Catches each object's panic by itself: a second one while dropping a page would abort.
impl<T> Drop for Boxed<T> {
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}

type BoxedSlot<T> = Option<Arc<Boxed<T>>>;

/// The objects of one version. Rust cannot choose a field's type by [`is_plain`], so there are
/// two arrays, and one of them is always empty.
pub(crate) struct Objects<T> {
    plain: Pages<Option<T>, SECTION>,
    boxed: Pages<BoxedSlot<T>, SECTION>,
}

impl<T> Objects<T> {
    #[inline(always)]
    pub fn as_ref(&self) -> ObjectsRef<'_, T> {
        ObjectsRef { plain: &self.plain, boxed: &self.boxed }
    }

    pub fn path_bytes(&self) -> usize {
        self.plain.path_bytes() + self.boxed.path_bytes()
    }
}

/// The objects of a published version, or those that the writer has now.
pub(crate) struct ObjectsRef<'a, T> {
    plain: &'a Pages<Option<T>, SECTION>,
    boxed: &'a Pages<BoxedSlot<T>, SECTION>,
}

impl<'a, T> ObjectsRef<'a, T> {
    /// `id` is in use in this version.
    #[inline(always)]
    pub fn get(self, id: u32) -> &'a T {
        let object = match is_plain::<T>() {
            true => slot(self.plain.page(id as usize / PLAIN_PAGE), id).as_ref(),
            false => {
                let slot = slot(self.boxed.page(id as usize / BOXED_PAGE), id);
                slot.as_ref().and_then(|boxed| boxed.0.as_ref())
            }
        };
        object.expect("an object is stored before its id is published")
    }

    /// Starts loading the slot of `id` into the processor's cache.
    #[inline(always)]
    pub fn prefetch(self, id: u32) {
        fn prefetch<S>(page: &[S], id: u32) {
            prefetch_index(page, slot_of(page, id));
        }
        match is_plain::<T>() {
            true => prefetch(self.plain.page(id as usize / PLAIN_PAGE), id),
            false => prefetch(self.boxed.page(id as usize / BOXED_PAGE), id),
        }
    }
}

impl<T> Clone for ObjectsRef<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ObjectsRef<'_, T> {}

#[inline(always)]
fn slot<S>(page: &[S], id: u32) -> &S {
    &page[slot_of(page, id)]
}

/// Pages that may be the last to hold a removed object, and so may not be dropped under the lock.
/// Each removal adds a page, so their number bounds how many `Drop`s will run.
pub(crate) struct Removed<T>(Vec<Page<BoxedSlot<T>>>);

impl<T> Removed<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl<T> Default for Removed<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

pub(crate) struct ObjectWriter<T> {
    ids: Ids,
    plain: PageWriter<Option<T>, SECTION>,
    boxed: PageWriter<BoxedSlot<T>, SECTION>,
    removed: Removed<T>,
    /// The free ids of each page that could not be copied, because a `Clone` panicked. They count as
    /// taken, so that an insert need not try all such pages.
    set_aside: VecDeque<Vec<u32>>,
}

impl<T> Default for ObjectWriter<T> {
    fn default() -> Self {
        let (ids, plain, boxed, removed, set_aside) = Default::default();
        Self { ids, plain, boxed, removed, set_aside }
    }
}

impl<T> ObjectWriter<T> {
    #[inline]
    pub fn as_ref(&self) -> ObjectsRef<'_, T> {
        ObjectsRef { plain: self.plain.pages(), boxed: self.boxed.pages() }
    }

    /// A version that has the objects as they are now.
    pub fn version(&self) -> Objects<T> {
        Objects { plain: self.plain.pages().clone(), boxed: self.boxed.pages().clone() }
    }

    /// How many changes `version` lacks.
    #[inline]
    pub fn missed_by(&self, version: &Objects<T>) -> u64 {
        // [missed-objects] At zero, the next table shares the array of `version`.
        match is_plain::<T>() {
            true => self.plain.missed_by(&version.plain),
            false => self.boxed.missed_by(&version.boxed),
        }
    }

    /// Gives `version` the objects as they are now, unless it is too far behind.
    #[inline]
    pub fn catch_up(&mut self, version: &mut Objects<T>) -> bool {
        // [catch-up] A boxed page may be the last owner of an object, so it is dropped later.
        match is_plain::<T>() {
            true => self.plain.catch_up(&mut version.plain, drop),
            false => self.boxed.catch_up(&mut version.boxed, |page| self.removed.0.push(page)),
        }
    }

    #[inline]
    pub fn has_removed(&self) -> bool {
        !is_plain::<T>() && !self.removed.0.is_empty()
    }

    pub fn take_removed(&mut self) -> Removed<T> {
        mem::take(&mut self.removed)
    }

    /// What the objects and their pages take, without what the objects own.
    #[inline]
    pub fn bytes(&self) -> usize {
        let each = size_of::<Boxed<T>>() + 2 * size_of::<usize>();
        match is_plain::<T>() {
            true => self.ids.bytes() + self.plain.bytes(),
            false => self.ids.bytes() + self.boxed.bytes() + self.ids.in_use() * each,
        }
    }
}

impl<T: Clone> ObjectWriter<T> {
    /// May run the `Clone` of other plain objects, but a panic there goes no further.
    #[inline]
    pub fn insert(&mut self, object: T) -> u32 {
        if !is_plain::<T>() {
            let id = self.ids.take();
            *slot_to_fill::<_, BOXED_PAGE>(&mut self.boxed, &self.ids, id) =
                Some(Arc::new(Boxed(Some(object))));
            return id;
        }
        // Each insert gives one page another chance, so no id is set aside for good.
        self.set_aside.pop_front().into_iter().flatten().for_each(|id| self.ids.give_back(id));
        let mut object = Some(object);
        self.try_insert_plain(&mut object).unwrap_or_else(|id| self.insert_after_panic(id, object))
    }

    /// Moves `object` to the lowest free id. If another object's `Clone` panics, that id stays free.
    #[inline]
    fn try_insert_plain(&mut self, object: &mut Option<T>) -> Result<u32, u32> {
        let id = self.ids.take();
        let fill = || {
            let slot = slot_to_fill::<_, PLAIN_PAGE>(&mut self.plain, &self.ids, id);
            *slot = object.take();
        };
        if panic::catch_unwind(AssertUnwindSafe(fill)).is_err() {
            self.ids.give_back(id);
            return Err(id);
        }
        Ok(id)
    }

    /// Finds a place for `object`, when the page of the free `id` could not be copied. That is no
    /// reason to fail this insert.
    #[cold]
    fn insert_after_panic(&mut self, mut id: u32, mut object: Option<T>) -> u32 {
        loop {
            // The panic may have come from a removed object that lingers, which a fold leaves out.
            self.fold_plain(id);
            if let Ok(id) = self.try_insert_plain(&mut object) {
                return id;
            }
            let mut free = Vec::new();
            while !InUse::on_page::<PLAIN_PAGE>(&self.ids, id).is_all() {
                free.push(self.ids.take());
            }
            self.set_aside.push_back(free);
            id = match self.try_insert_plain(&mut object) {
                Ok(id) => return id,
                Err(id) => id,
            };
        }
    }

    /// Makes the page of `id` as short as it can be. If a `Clone` panics, it stays as it is.
    fn fold_plain(&mut self, id: u32) {
        let (number, in_use) =
            (id as usize / PLAIN_PAGE, InUse::on_page::<PLAIN_PAGE>(&self.ids, id));
        let fold = || self.plain.replace(number, in_use.fold(self.plain.page(number)));
        let _ = panic::catch_unwind(AssertUnwindSafe(fold));
    }

    #[inline]
    pub fn remove(&mut self, id: u32) {
        self.ids.give_back(id);
        if !is_plain::<T>() {
            let (number, in_use) =
                (id as usize / BOXED_PAGE, InUse::on_page::<BOXED_PAGE>(&self.ids, id));
            let old = self.boxed.replace(number, in_use.fold(self.boxed.page(number)));
            return self.removed.0.push(old);
        }
        let (number, in_use) =
            (id as usize / PLAIN_PAGE, InUse::on_page::<PLAIN_PAGE>(&self.ids, id));
        if 4 * in_use.folded_len() <= self.plain.page(number).len() {
            self.fold_plain(id);
        }
    }

    /// Removes the object of `id` and inserts another. A boxed one keeps the id, so that one page is
    /// copied and not two.
    #[inline]
    pub fn replace(&mut self, id: u32, object: T) -> u32 {
        if is_plain::<T>() {
            let new = self.insert(object);
            self.remove(id);
            return new;
        }
        let number = id as usize / BOXED_PAGE;
        let mut page: Page<_> = self.boxed.page(number).iter().cloned().collect();
        Work::Objects.count(page.len());
        let slots = Arc::get_mut(&mut page).expect("it is new");
        slots[slot_of(slots, id)] = Some(Arc::new(Boxed(Some(object))));
        let old = self.boxed.replace(number, page);
        self.removed.0.push(old);
        id
    }
}

/// The slot of `id`, which has just been taken, in a page that no other version has. Whatever is in
/// it is a clone, or a plain object that has been removed.
#[inline]
fn slot_to_fill<'a, S: Clone, const PAGE: usize>(
    pages: &'a mut PageWriter<Option<S>, SECTION>,
    ids: &Ids,
    id: u32,
) -> &'a mut Option<S> {
    let (number, in_use) = (id as usize / PAGE, InUse::on_page::<PAGE>(ids, id));
    if in_use.folded_len() > pages.page(number).len() {
        // The new page has all the objects of the old one, so dropping that drops no object.
        pages.replace(number, in_use.fold(pages.page(number)));
    }
    let page = pages.edit(number);
    Work::Objects.count(page.len());
    &mut page[slot_of(page, id)]
}
