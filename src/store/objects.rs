//! The caller's destinations or values, under small ids that stay the same while they are bound.
//!
//! Objects lie in *slots*, and a run of slots is a *page*, which successive tables share. A reader
//! borrows an object straight from its slot, so a slot that has been filled never changes: the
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
//! - A small object with no destructor, such as a number, is *inline*. It lies in the slot, and is
//!   cloned with its page, which is seldom: see [`inline`].
//! - Any other is *boxed*: the slot has an `Arc` of it, so copying a page runs none of the caller's
//!   code. Removing one copies its page, so a table keeps alive exactly the objects that it shows.

use std::sync::Arc;
use std::{mem, slice};

use prefetch_index::prefetch_index;

use super::folding::{InUse, SECTION, slot_of};
use super::inline::{self, InlineObjects, InlineWriter};
use super::pages::{Page, PageWriter, Pages};
use super::{Ids, Work};
use crate::quiet::drop_quietly;

/// Ids for each boxed page. Copying one touches the reference count of every object in it.
const BOXED_PAGE: usize = 16;

const fn is_inline<T>() -> bool {
    !mem::needs_drop::<T>() && size_of::<T>() <= 32
}

/// A boxed object, or none.
struct BoxedSlot<T>(Option<Arc<T>>);

impl<T> BoxedSlot<T> {
    fn new(object: T) -> Self {
        Self(Some(Arc::new(object)))
    }
}

/// Catches each object's panic by itself: a second one while dropping a page would abort.
impl<T> Drop for BoxedSlot<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(object) = self.0.take().and_then(Arc::into_inner) {
            drop_quietly(object);
        }
    }
}

impl<T> Clone for BoxedSlot<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for BoxedSlot<T> {
    fn default() -> Self {
        Self(None)
    }
}

/// The objects of one version. Rust cannot choose a field's type by [`is_inline`], so there are
/// two arrays, and one of them is always empty.
pub(crate) struct Objects<T> {
    inline: InlineObjects<T>,
    boxed: Pages<BoxedSlot<T>, SECTION>,
}

impl<T> Objects<T> {
    #[inline(always)]
    pub fn as_ref(&self) -> ObjectsRef<'_, T> {
        ObjectsRef { inline: &self.inline, boxed: &self.boxed }
    }

    pub fn path_bytes(&self) -> usize {
        self.inline.path_bytes() + self.boxed.path_bytes()
    }
}

/// The objects of a published version, or those that the writer has now.
pub(crate) struct ObjectsRef<'a, T> {
    inline: &'a InlineObjects<T>,
    boxed: &'a Pages<BoxedSlot<T>, SECTION>,
}

impl<'a, T> ObjectsRef<'a, T> {
    /// The object of `id`, which is in use in this version.
    #[inline(always)]
    pub fn get(self, id: u32) -> &'a T {
        if is_inline::<T>() {
            return self.inline.get(id);
        }
        let page = self.boxed.page(id as usize / BOXED_PAGE);
        let object = page[slot_of(page, id)].0.as_deref();
        object.expect("an object is stored before its id is published")
    }

    /// Starts loading the slot of `id` into the processor's cache.
    #[inline(always)]
    pub fn prefetch(self, id: u32) {
        fn prefetch<S>(page: &[S], id: u32) {
            prefetch_index(page, slot_of(page, id));
        }
        match is_inline::<T>() {
            true => prefetch(self.inline.page(id as usize / inline::PAGE), id),
            false => prefetch(self.boxed.page(id as usize / BOXED_PAGE), id),
        }
    }

    /// Starts loading the objects of `ids`, if they are boxed. In a loop this short, many of the
    /// cache misses on their slots overlap.
    #[inline(never)]
    pub fn prefetch_boxed(self, ids: impl Iterator<Item = u32>) {
        if !is_inline::<T>() {
            ids.for_each(|id| prefetch_index(slice::from_ref(self.get(id)), 0));
        }
    }
}

impl<T> Clone for ObjectsRef<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ObjectsRef<'_, T> {}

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

/// The writer's side of the objects, from which each version is made.
pub(crate) struct ObjectWriter<T> {
    inline: InlineWriter<T>,
    boxed: PageWriter<BoxedSlot<T>, SECTION>,
    boxed_ids: Ids,
    removed: Removed<T>,
}

impl<T> Default for ObjectWriter<T> {
    fn default() -> Self {
        let (inline, boxed, boxed_ids, removed) = Default::default();
        Self { inline, boxed, boxed_ids, removed }
    }
}

impl<T> ObjectWriter<T> {
    #[inline]
    pub fn as_ref(&self) -> ObjectsRef<'_, T> {
        ObjectsRef { inline: self.inline.pages.pages(), boxed: self.boxed.pages() }
    }

    /// A version that has the objects as they are now.
    pub fn version(&self) -> Objects<T> {
        Objects { inline: self.inline.pages.pages().clone(), boxed: self.boxed.pages().clone() }
    }

    /// How many changes `version` lacks.
    #[inline]
    pub fn missed_by(&self, version: &Objects<T>) -> u64 {
        // [missed-objects] At zero, the next table shares the array of `version`.
        match is_inline::<T>() {
            true => self.inline.pages.missed_by(&version.inline),
            false => self.boxed.missed_by(&version.boxed),
        }
    }

    /// Brings the objects of `version` up to date, and says whether it could. It may be too far behind.
    #[inline]
    pub fn catch_up(&mut self, version: &mut Objects<T>) -> bool {
        // [catch-up] A boxed page may be the last owner of an object, so it is dropped later.
        match is_inline::<T>() {
            true => self.inline.pages.catch_up(&mut version.inline, drop),
            false => self.boxed.catch_up(&mut version.boxed, |page| self.removed.0.push(page)),
        }
    }

    #[inline]
    pub fn has_removed(&self) -> bool {
        !is_inline::<T>() && !self.removed.0.is_empty()
    }

    pub fn take_removed(&mut self) -> Removed<T> {
        mem::take(&mut self.removed)
    }

    /// What the objects and their pages take, without what the objects own.
    #[inline]
    pub fn bytes(&self) -> usize {
        let each = size_of::<T>() + 2 * size_of::<usize>();
        match is_inline::<T>() {
            true => self.inline.bytes(),
            false => self.boxed_ids.bytes() + self.boxed.bytes() + self.boxed_ids.in_use() * each,
        }
    }
}

impl<T: Clone> ObjectWriter<T> {
    /// Stores `object`, and gives its id. It may run the `Clone` of other inline objects, but a panic
    /// there goes no further.
    #[inline]
    pub fn insert(&mut self, object: T) -> u32 {
        if is_inline::<T>() {
            return self.inline.insert(object);
        }
        let id = self.boxed_ids.take();
        let (number, in_use) = self.boxed_page_of(id);
        if in_use.folded_len() > self.boxed.page(number).len() {
            // The new page has all the objects of the old one, so dropping that drops no object.
            self.boxed.replace(number, in_use.copy(self.boxed.page(number), in_use.folded_len()));
        }
        // Any object in the slot has another owner, so overwriting the slot drops no object.
        let page = self.boxed.edit(number);
        Work::Objects.count(page.len());
        page[slot_of(page, id)] = BoxedSlot::new(object);
        id
    }

    #[inline]
    pub fn remove(&mut self, id: u32) {
        if is_inline::<T>() {
            return self.inline.remove(id);
        }
        self.boxed_ids.give_back(id);
        let (number, in_use) = self.boxed_page_of(id);
        let folded = in_use.copy(self.boxed.page(number), in_use.folded_len());
        self.removed.0.push(self.boxed.replace(number, folded));
    }

    #[inline]
    fn boxed_page_of(&self, id: u32) -> (usize, InUse) {
        (id as usize / BOXED_PAGE, InUse::on_page::<BOXED_PAGE>(&self.boxed_ids, id))
    }

    /// Puts `object` in place of that of `id`, and gives its id. A boxed object keeps the id, so that
    /// one page is copied and not two.
    #[inline]
    pub fn replace(&mut self, id: u32, object: T) -> u32 {
        if is_inline::<T>() {
            let new = self.insert(object);
            self.remove(id);
            return new;
        }
        let number = id as usize / BOXED_PAGE;
        let mut page: Page<_> = self.boxed.page(number).iter().cloned().collect();
        Work::Objects.count(page.len());
        let slots = Arc::get_mut(&mut page).expect("it is new");
        slots[slot_of(slots, id)] = BoxedSlot::new(object);
        let old = self.boxed.replace(number, page);
        self.removed.0.push(old);
        id
    }
}
