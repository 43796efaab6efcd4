//! A table of numbered pages, of which every version can keep its own.

use std::sync::Arc;

use super::{DeadLists, Epoch, Work};

/// Pages on a shelf. A change copies one shelf and the list of shelves: with 10 million bindings,
/// that is about a hundred references each.
const SHELF: usize = 128;

type Page<T> = Arc<[T]>;

/// What a table takes for each page: its reference, and the counts at the start of it.
pub(super) const PAGE_OVERHEAD: usize = size_of::<Page<u8>>() + 2 * size_of::<usize>();

/// Cheap to clone, and a clone does not see later changes. Setting an empty page removes it, and
/// `get` is only for pages that are there.
///
/// The first `FLAT` pages are one load away, and the others two. An epoch's first change to one of
/// the first copies up to `FLAT` references, so a table that changes often keeps few there.
pub(crate) struct Pages<T, const FLAT: usize> {
    flat: List<Page<T>>,
    shelves: List<List<Page<T>>>,
}

impl<T, const FLAT: usize> Pages<T, FLAT> {
    #[inline(always)]
    pub fn get(&self, number: usize) -> &[T] {
        match self.flat.items.get(number) {
            Some(page) => page,
            None => &self.shelves.items[(number - FLAT) / SHELF].items[(number - FLAT) % SHELF],
        }
    }

    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.flat.items, &other.flat.items)
            && Arc::ptr_eq(&self.shelves.items, &other.shelves.items)
    }

    /// Puts `page` at `number`, in private copies of the lists that lead to it.
    pub fn set(&mut self, number: usize, page: Page<T>, dead: &mut DeadLists) {
        let Some(number) = number.checked_sub(FLAT) else {
            *self.flat.private(number, FLAT, dead) = page;
            return self.flat.trim(|page| page.is_empty());
        };
        let shelf = self.shelves.private(number / SHELF, usize::MAX, dead);
        *shelf.private(number % SHELF, SHELF, dead) = page;
        shelf.trim(|page| page.is_empty());
        self.shelves.trim(|shelf| shelf.items.is_empty());
    }
}

/// References that are shared by all tables from the epoch `born` until one of them changes.
#[derive(Clone, Default)]
struct List<T> {
    items: Arc<[T]>,
    born: Epoch,
}

impl<T: Clone + Default> List<T> {
    /// The item at `index`, in a list that no table has. The list stays within `limit` items.
    fn private(&mut self, index: usize, limit: usize, dead: &mut DeadLists) -> &mut T {
        let len = self.items.len();
        if self.born < dead.epoch() || index >= len {
            dead.add_bytes(self.born, size_of_val(&*self.items));
            // With room to grow, so that a large batch does not copy the list for each page.
            self.copy(if index < len { len } else { limit.min(index + 1 + index / 8) });
            self.born = dead.epoch();
        }
        let items = Arc::get_mut(&mut self.items);
        &mut items.expect("a list is not shared in the epoch of its birth")[index]
    }

    /// Cuts the unused end off a private list, once that is half of it.
    fn trim(&mut self, is_unused: impl Fn(&T) -> bool) {
        let used = self.items.iter().rposition(|item| !is_unused(item)).map_or(0, |last| last + 1);
        if used <= self.items.len() / 2 {
            self.copy(used);
        }
    }

    fn copy(&mut self, len: usize) {
        Work::Entries.count(len);
        let item = |index| self.items.get(index).cloned().unwrap_or_default();
        self.items = (0..len).map(item).collect();
    }
}

impl<T, const FLAT: usize> Clone for Pages<T, FLAT> {
    fn clone(&self) -> Self {
        Self { flat: self.flat.clone(), shelves: self.shelves.clone() }
    }
}

impl<T, const FLAT: usize> Default for Pages<T, FLAT> {
    fn default() -> Self {
        Self { flat: List::default(), shelves: List::default() }
    }
}
