//! Objects that have a destructor or are large: each in an `Arc`, in a persistent radix tree.
//!
//! Adding or removing one copies the pages on its path, so a table holds exactly the objects that
//! it shows. Copying a page shares its neighbours and runs none of the caller's code.

use std::sync::Arc;

use super::{DeadLists, Epoch, Ids, Work};
use crate::quiet::drop_quietly;

/// A copy touches the reference count of every neighbour, each a cache miss, so pages are small.
const BITS: u32 = 4;
const PAGE: usize = 1 << BITS;

/// A caller's object. It is `None` only while it is dropped.
pub(super) struct Object<T>(Option<T>);

/// One at a time: a second panic while dropping a page would abort the process.
impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}

type Child<T> = Option<Arc<Page<T>>>;

struct Page<T> {
    born: Epoch,
    slots: Slots<T>,
}

enum Slots<T> {
    Objects([Option<Arc<Object<T>>>; PAGE]),
    Pages([Child<T>; PAGE]),
}

pub(super) struct Boxed<T> {
    root: Child<T>,
    /// How many bits of an id are left for the pages below the root.
    shift: u32,
}

impl<T> Boxed<T> {
    #[inline]
    pub fn get(&self, id: u32) -> &T {
        self.find(id).expect("an object is stored before its id is published")
    }

    #[inline]
    fn find(&self, id: u32) -> Option<&T> {
        let (mut page, mut shift) = (self.root.as_deref()?, self.shift);
        loop {
            match &page.slots {
                Slots::Objects(objects) => return objects[slot(id, 0)].as_ref()?.0.as_ref(),
                Slots::Pages(pages) => page = pages[slot(id, shift)].as_deref()?,
            }
            shift -= BITS;
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.root.as_ref().map(Arc::as_ptr) == other.root.as_ref().map(Arc::as_ptr)
    }
}

impl<T> Clone for Boxed<T> {
    fn clone(&self) -> Self {
        Self { root: self.root.clone(), shift: self.shift }
    }
}

impl<T> Default for Boxed<T> {
    fn default() -> Self {
        Self { root: None, shift: 0 }
    }
}

#[derive(Default)]
pub(super) struct BoxedWriter {
    ids: Ids,
    pages: usize,
}

impl BoxedWriter {
    pub fn insert<T>(&mut self, all: &mut Boxed<T>, object: T, dead: &mut DeadLists) -> u32 {
        let id = self.ids.take();
        // Ids are given out from the lowest, so a new one needs at most one more level.
        if (id >> all.shift) as usize >= PAGE {
            let mut pages = [const { None }; PAGE];
            pages[0] = all.root.take();
            all.root = Some(Arc::new(Page { born: dead.epoch(), slots: Slots::Pages(pages) }));
            all.shift += BITS;
            self.pages += 1;
        }
        self.replace(&mut all.root, all.shift, id, Some(Arc::new(Object(Some(object)))), dead);
        id
    }

    pub fn remove<T>(
        &mut self,
        all: &mut Boxed<T>,
        id: u32,
        dead: &mut DeadLists,
    ) -> Arc<Object<T>> {
        self.ids.give_back(id);
        let object = self.replace(&mut all.root, all.shift, id, None, dead);
        if all.root.is_none() {
            all.shift = 0;
        }
        dead.add_short_lived(counted::<Object<T>>());
        object.expect("an id is removed once")
    }

    pub fn bytes<T>(&self) -> usize {
        self.pages * counted::<Page<T>>()
            + self.ids.in_use() * counted::<Object<T>>()
            + self.ids.bytes()
    }

    /// Sets the slot of `id` under `child`, and gives what was there. No page is left empty.
    fn replace<T>(
        &mut self,
        child: &mut Child<T>,
        shift: u32,
        id: u32,
        object: Option<Arc<Object<T>>>,
        dead: &mut DeadLists,
    ) -> Option<Arc<Object<T>>> {
        let (previous, is_empty) = match self.make_private(child, shift, dead) {
            Slots::Objects(objects) => {
                let previous = std::mem::replace(&mut objects[slot(id, 0)], object);
                (previous, objects.iter().all(Option::is_none))
            }
            Slots::Pages(pages) => {
                let previous =
                    self.replace(&mut pages[slot(id, shift)], shift - BITS, id, object, dead);
                (previous, pages.iter().all(Option::is_none))
            }
        };
        if is_empty {
            *child = None;
            self.pages -= 1;
        }
        previous
    }

    /// The published table holds a page that this replaces, so no object is dropped here.
    fn make_private<'a, T>(
        &mut self,
        child: &'a mut Child<T>,
        shift: u32,
        dead: &mut DeadLists,
    ) -> &'a mut Slots<T> {
        let born = dead.epoch();
        let page = child.get_or_insert_with(|| {
            self.pages += 1;
            let slots = match shift {
                0 => Slots::Objects([const { None }; PAGE]),
                _ => Slots::Pages([const { None }; PAGE]),
            };
            Arc::new(Page { born, slots })
        });
        if page.born < born {
            Work::Objects.count(PAGE);
            dead.add_bytes(page.born, counted::<Page<T>>());
            let slots = match &page.slots {
                Slots::Objects(objects) => Slots::Objects(objects.clone()),
                Slots::Pages(pages) => Slots::Pages(pages.clone()),
            };
            *page = Arc::new(Page { born, slots });
        }
        &mut Arc::get_mut(page).expect("a page is not shared in the epoch of its birth").slots
    }
}

#[inline]
fn slot(id: u32, shift: u32) -> usize {
    (id >> shift) as usize % PAGE
}

/// The bytes of an `Arc<T>`'s allocation.
const fn counted<T>() -> usize {
    size_of::<T>() + 2 * size_of::<usize>()
}
