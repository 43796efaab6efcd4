//! A table of numbered pages, of which every version can keep its own.

use std::sync::Arc;

use super::{DeadLists, Work};

/// Pages in a group. A change copies one group and the list of groups: with 10 million bindings,
/// that is about a hundred references each.
const GROUP: usize = 128;

type Page<T> = Arc<[T]>;

/// Cheap to clone, and a clone does not see later changes. A page that is not there is empty.
///
/// The first `FLAT` pages are one load away, and the others two. A change to one of the first
/// copies `FLAT` references, so a table that changes often keeps few there.
pub(crate) struct Pages<T, const FLAT: usize> {
    flat: Arc<[Page<T>]>,
    groups: Arc<[Arc<[Page<T>]>]>,
}

impl<T, const FLAT: usize> Pages<T, FLAT> {
    #[inline(always)]
    pub fn get(&self, number: usize) -> &[T] {
        match self.flat.get(number) {
            Some(page) => page,
            None => &self.groups[(number - FLAT) / GROUP][(number - FLAT) % GROUP],
        }
    }

    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.flat, &other.flat) && Arc::ptr_eq(&self.groups, &other.groups)
    }

    /// Puts `page` at `number`, in new copies of the lists that lead to it.
    pub fn set(&mut self, number: usize, page: Page<T>, dead: &mut DeadLists) {
        let Some(number) = number.checked_sub(FLAT) else {
            dead.add_short_lived(size_of_val(&*self.flat));
            self.flat = with(&self.flat, number, page);
            return;
        };
        let old = self.groups.get(number / GROUP).map_or(&[][..], |group| group);
        dead.add_short_lived(size_of_val(old) + size_of_val(&*self.groups));
        let group = with(old, number % GROUP, page);
        self.groups = with(&self.groups, number / GROUP, group);
    }
}

/// What a table takes for each page: its reference, and the counts at the start of it.
pub(super) const PAGE_OVERHEAD: usize = size_of::<Page<u8>>() + 2 * size_of::<usize>();

/// A copy of `list` with `item` at `index`, and nothing empty at its end.
fn with<T>(list: &[Arc<[T]>], index: usize, item: Arc<[T]>) -> Arc<[Arc<[T]>]> {
    let at = |place: usize| if place == index { Some(&item) } else { list.get(place) };
    let is_there = |&place: &usize| at(place).is_some_and(|item| !item.is_empty());
    let len = (0..list.len().max(index + 1)).rfind(is_there).map_or(0, |last| last + 1);
    Work::Entries.count(len);
    (0..len).map(|place| at(place).cloned().unwrap_or_default()).collect()
}

impl<T, const FLAT: usize> Clone for Pages<T, FLAT> {
    fn clone(&self) -> Self {
        Self { flat: self.flat.clone(), groups: self.groups.clone() }
    }
}

impl<T, const FLAT: usize> Default for Pages<T, FLAT> {
    fn default() -> Self {
        Self { flat: Arc::default(), groups: Arc::default() }
    }
}
