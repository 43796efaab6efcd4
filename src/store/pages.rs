//! An array of which every table has its own version, though a change costs only what it changes.
//!
//! Its items are *pages*: reference-counted slices that the versions share. A page is either a
//! segment of the trie's memory, or a run of slots for the caller's objects.
//!
//! A published array must never change, and copying a long one for each table would cost too much.
//! So arrays are recycled. The writer keeps its own, and a short log of the page numbers that it
//! has changed. An array that no reader holds any more *catches up* from that log, and is published
//! again.
//!
//! ```text
//!   the writer's   [ a │ B │ c │ D ]      log: 1, 3
//!   published      [ a │ B │ c │ d ]      has seen one change
//!   released       [ a │ b │ c │ d ]      takes pages 1 and 3 from the writer's, and is the next
//! ```
//!
//! If readers hold all the others, the next is a clone of the writer's. A clone shares everything,
//! and `Arc::make_mut` then copies the part that either side changes first.

use std::collections::VecDeque;
use std::hint::cold_path;
use std::mem;
use std::sync::Arc;

use super::Work;

/// A slice that versions share. An empty one stands for no page.
pub(super) type Page<T> = Arc<[T]>;

/// The reference counts at the start of a page.
const PAGE_OVERHEAD: usize = 2 * size_of::<usize>();
/// Bounds on the log's length, which otherwise is the array's. An array that has missed more changes
/// is dropped. The upper bound limits the time that catching up takes under the writer lock.
const SHORTEST_LOG: usize = 16;
const LONGEST_LOG: usize = 4096;

/// One version of the array. It is cut into *sections* of `SECTION` pages, so that changing a
/// shared array copies one section and the list of sections.
pub(crate) struct Pages<T, const SECTION: usize> {
    /// All the pages, while they fit in one section. That saves a reader a load.
    only_section: Arc<[Page<T>]>,
    sections: Arc<[Arc<[Page<T>]>]>,
    /// The number of the writer's changes that this version has.
    changes: u64,
}

impl<T, const SECTION: usize> Pages<T, SECTION> {
    /// The page of this number. If there is none, this panics or gives an empty page.
    #[inline(always)]
    pub(super) fn page(&self, number: usize) -> &[T] {
        match self.only_section.get(number) {
            Some(page) => page,
            None => {
                cold_path();
                &self.sections[number / SECTION][number % SECTION]
            }
        }
    }

    #[inline]
    fn find(&self, number: usize) -> Option<&Page<T>> {
        self.only_section
            .get(number)
            .or_else(|| self.sections.get(number / SECTION)?.get(number % SECTION))
    }

    /// How many pages the array can hold without growing.
    #[inline]
    fn capacity(&self) -> usize {
        self.only_section.len() + self.sections.len() * SECTION
    }

    /// Puts `page` at `number`, and gives the page that was there.
    #[inline]
    fn replace(&mut self, number: usize, page: Page<T>) -> Page<T> {
        let is_removal = page.is_empty();
        let old = mem::replace(self.place(number), page);
        if is_removal {
            self.trim(number);
        }
        old
    }

    /// The place of a page, in a section that no other version shares.
    #[inline]
    fn place(&mut self, number: usize) -> &mut Page<T> {
        if self.sections.is_empty() && number < SECTION {
            return own_item(&mut self.only_section, number, SECTION);
        }
        if self.sections.is_empty() {
            self.sections = Arc::new([mem::take(&mut self.only_section)]);
        }
        own_item(
            own_item(&mut self.sections, number / SECTION, usize::MAX),
            number % SECTION,
            SECTION,
        )
    }

    /// Shortens the array, if it can, after page `number` has been removed.
    #[cold]
    fn trim(&mut self, number: usize) {
        if self.sections.is_empty() {
            return trim_end(&mut self.only_section);
        }
        trim_end(own_item(&mut self.sections, number / SECTION, usize::MAX));
        trim_end(&mut self.sections);
        if let [only] = &*self.sections {
            (self.only_section, self.sections) = (only.clone(), Arc::default());
        }
    }
}

/// The item at `index`, to be changed. First grows `list`, to `limit` items at most, and copies it
/// if it is shared.
#[inline]
fn own_item<I: Clone + Default>(list: &mut Arc<[I]>, index: usize, limit: usize) -> &mut I {
    if index >= list.len() {
        // An eighth more, so that a large batch does not copy the list for each page.
        resize(list, limit.min(index + 1 + index / 8));
    }
    Work::Entries.count(if Arc::strong_count(list) > 1 { list.len() } else { 0 });
    &mut Arc::make_mut(list)[index]
}

/// Cuts off the empty items at the end of `list`, once they are half of it.
fn trim_end<I>(list: &mut Arc<[Arc<[I]>]>) {
    let used = list.iter().rposition(|item| !item.is_empty()).map_or(0, |last| last + 1);
    if used <= list.len() / 2 {
        resize(list, used);
    }
}

#[cold]
fn resize<I: Clone + Default>(list: &mut Arc<[I]>, len: usize) {
    Work::Entries.count(len);
    *list = (0..len).map(|index| list.get(index).cloned().unwrap_or_default()).collect();
}

/// The writer's own array, and its log.
pub(crate) struct PageWriter<T, const SECTION: usize> {
    pages: Pages<T, SECTION>,
    /// The numbers of the pages that changed last, oldest first.
    log: VecDeque<u32>,
    page_bytes: usize,
}

impl<T, const SECTION: usize> PageWriter<T, SECTION> {
    /// The pages as they are now. A clone of this does not see later changes.
    #[inline(always)]
    pub fn pages(&self) -> &Pages<T, SECTION> {
        &self.pages
    }

    /// The page, or an empty one if it is not there.
    #[inline]
    pub fn page(&self, number: usize) -> &[T] {
        self.pages.find(number).map_or(&[], |page| page)
    }

    /// Puts `page` at `number`, and gives the page that was there. An empty `page` only removes that.
    pub fn replace(&mut self, number: usize, page: Page<T>) -> Page<T> {
        self.page_bytes += bytes_of(&page);
        let old = self.pages.replace(number, page);
        self.page_bytes -= bytes_of(&old);
        self.record(number);
        old
    }

    /// A page that is there, to be changed. It is copied first if another version has it.
    #[inline]
    pub fn edit(&mut self, number: usize) -> &mut [T]
    where
        T: Clone,
    {
        self.record(number);
        Arc::make_mut(self.pages.place(number))
    }

    /// Logs a change to page `number`.
    #[inline]
    fn record(&mut self, number: usize) {
        let longest = self.pages.capacity().clamp(SHORTEST_LOG, LONGEST_LOG);
        if self.log.len() > 2 * longest {
            self.log.drain(..self.log.len() - longest);
            self.log.shrink_to_fit();
        }
        if self.log.len() >= longest {
            self.log.pop_front();
        }
        self.log.push_back(number as u32);
        self.pages.changes += 1;
    }

    /// How many changes `version` lacks.
    #[inline]
    pub fn missed_by(&self, version: &Pages<T, SECTION>) -> u64 {
        self.pages.changes - version.changes
    }

    /// Brings `version` up to date, and says whether it could: it may have missed more than the log
    /// has. Each page that this displaces goes to `let_go`.
    #[inline]
    pub fn catch_up(&self, version: &mut Pages<T, SECTION>, let_go: impl FnMut(Page<T>)) -> bool {
        let missed = self.missed_by(version);
        let is_in_log = missed <= self.log.len() as u64;
        if missed > 0 && is_in_log {
            self.replay(version, missed as usize, let_go);
        }
        is_in_log
    }

    fn replay(
        &self,
        version: &mut Pages<T, SECTION>,
        missed: usize,
        mut let_go: impl FnMut(Page<T>),
    ) {
        Work::Entries.count(missed);
        for index in self.log.len() - missed..self.log.len() {
            let number = self.log[index] as usize;
            let page = self.pages.find(number);
            // Churn changes a few pages again and again, and the log has each time.
            if page.map(Arc::as_ptr) != version.find(number).map(Arc::as_ptr) {
                let_go(version.replace(number, page.cloned().unwrap_or_default()));
            }
        }
        version.changes = self.pages.changes;
    }

    /// About what the pages, the log and one array take.
    #[inline]
    pub fn bytes(&self) -> usize {
        let array = self.pages.capacity() * size_of::<Page<T>>();
        self.page_bytes + array + self.log.capacity() * size_of::<u32>()
    }
}

impl<T, const SECTION: usize> Pages<T, SECTION> {
    /// What the first change to a shared array copies, and so about what a held version keeps.
    pub fn path_bytes(&self) -> usize {
        (self.capacity().min(SECTION) + self.sections.len()) * size_of::<Page<T>>()
    }
}

fn bytes_of<T>(page: &[T]) -> usize {
    if page.is_empty() { 0 } else { size_of_val(page) + PAGE_OVERHEAD }
}

impl<T, const SECTION: usize> Clone for Pages<T, SECTION> {
    fn clone(&self) -> Self {
        let (only_section, sections) = (self.only_section.clone(), self.sections.clone());
        Self { only_section, sections, changes: self.changes }
    }
}

impl<T, const SECTION: usize> Default for PageWriter<T, SECTION> {
    fn default() -> Self {
        let pages = Pages { only_section: Arc::default(), sections: Arc::default(), changes: 0 };
        Self { pages, log: VecDeque::new(), page_bytes: 0 }
    }
}
