//! The caller's destinations or values, under ids that stay the same while they are bound.
//!
//! A reader borrows an object straight from its table, so a slot that a table can see can never be
//! emptied. The writer replaces the slot's page instead. Older tables keep the old page, so an id
//! is free to be used again at once. When it does so depends on the type:
//!
//! - An object with a destructor must go promptly, and a large one must not be copied. Those are
//!   [`boxed`](super::boxed), and each change replaces a page.
//! - A small plain object, such as a number, may linger. Those lie [`inline`](super::inline), where
//!   they are quicker to reach, and a page is replaced only when many of its slots are wanted back.

use std::mem;
use std::sync::Arc;

use super::DeadLists;
use super::boxed::{Boxed, BoxedWriter, Object};
use super::inline::{Inline, InlineWriter};

const fn is_inline<T>() -> bool {
    !mem::needs_drop::<T>() && size_of::<T>() <= 32
}

/// The objects of one version. One of the two halves is always empty.
pub(crate) struct Objects<T> {
    inline: Inline<T>,
    boxed: Boxed<T>,
}

impl<T> Objects<T> {
    /// `id` is in use in this version.
    #[inline(always)]
    pub fn get(&self, id: u32) -> &T {
        if is_inline::<T>() { self.inline.get(id) } else { self.boxed.get(id) }
    }

    /// Starts loading an object into the cache, where that takes no waiting.
    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        if is_inline::<T>() {
            self.inline.prefetch(id);
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.inline.is_same(&other.inline) && self.boxed.is_same(&other.boxed)
    }
}

impl<T> Clone for Objects<T> {
    fn clone(&self) -> Self {
        Self { inline: self.inline.clone(), boxed: self.boxed.clone() }
    }
}

/// Removed objects, which the writer may not drop under its lock.
pub(crate) struct Removed<T>(Vec<Arc<Object<T>>>);

pub(crate) struct ObjectWriter<T> {
    objects: Objects<T>,
    inline: InlineWriter,
    boxed: BoxedWriter,
    removed: Removed<T>,
}

impl<T> Default for ObjectWriter<T> {
    fn default() -> Self {
        Self {
            objects: Objects { inline: Inline::default(), boxed: Boxed::default() },
            inline: InlineWriter::default(),
            boxed: BoxedWriter::default(),
            removed: Removed(Vec::new()),
        }
    }
}

impl<T: Clone> ObjectWriter<T> {
    /// The objects as they are now. A clone of this may be published only at the end of an epoch.
    #[inline]
    pub fn objects(&self) -> &Objects<T> {
        &self.objects
    }

    /// May run the `Clone` of other objects, but a panic there does no harm and goes no further.
    #[inline]
    pub fn insert(&mut self, object: T, dead: &mut DeadLists) -> u32 {
        if is_inline::<T>() {
            self.inline.insert(&mut self.objects.inline, object, dead)
        } else {
            self.boxed.insert(&mut self.objects.boxed, object, dead)
        }
    }

    #[inline]
    pub fn remove(&mut self, id: u32, dead: &mut DeadLists) {
        if is_inline::<T>() {
            self.inline.remove(&mut self.objects.inline, id, dead);
        } else {
            self.removed.0.push(self.boxed.remove(&mut self.objects.boxed, id, dead));
        }
    }

    #[inline]
    pub fn take_removed(&mut self) -> Removed<T> {
        Removed(mem::take(&mut self.removed.0))
    }

    /// What the objects and their pages take, without what the objects own.
    #[inline]
    pub fn bytes(&self) -> usize {
        if is_inline::<T>() { self.inline.bytes() } else { self.boxed.bytes::<T>() }
    }
}
