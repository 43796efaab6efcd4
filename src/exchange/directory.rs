//! The names of queues and the declarations of exchanges, by id.
//!
//! They are kept apart from the table's destinations. That leaves a destination with no destructor
//! but its handle's, so a small handle lies in the table itself, where a delivery finds it soonest.
//! A name has none of the caller's code, so it may linger after it is deleted, and most changes to
//! the directory copy nothing.

use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::declaration::Exchange;
use crate::store::{InlineObjects, InlineWriter};

/// A queue's or an exchange's place in the directory. It may be used again after the batch that deletes it.
pub(super) type Id = u32;

/// The changed pages that are quick to replay, or to drop.
const FEW_PAGES: u64 = 8;

/// What a binding leads from or to.
#[derive(Clone)]
pub(super) enum Endpoint {
    Queue(Arc<str>),
    Exchange(Arc<Exchange>),
}

/// One version of the directory.
pub(super) struct Directory(InlineObjects<Endpoint>);

impl Directory {
    pub fn name(&self, id: Id) -> &str {
        match self.0.get(id) {
            Endpoint::Queue(name) => name,
            Endpoint::Exchange(exchange) => exchange.name(),
        }
    }

    pub fn exchange(&self, id: Id) -> &Exchange {
        let Endpoint::Exchange(exchange) = self.0.get(id) else {
            unreachable!("the id is an exchange's")
        };
        exchange
    }
}

/// The changes that a batch makes, until it is known whether that is refused.
#[derive(Default)]
pub(super) struct Draft {
    endpoints: InlineWriter<Endpoint>,
    added: SmallVec<[Id; 4]>,
    deleted: SmallVec<[Id; 4]>,
}

impl Draft {
    pub fn add(&mut self, endpoint: Endpoint) -> Id {
        let id = self.endpoints.insert(endpoint);
        self.added.push(id);
        id
    }

    pub fn delete(&mut self, id: Id) {
        self.deleted.push(id);
    }
}

/// What is to be dropped outside the lock.
#[derive(Default)]
pub(super) struct Leavings {
    directories: Vec<Directory>,
    /// The changes that those had missed, and so about the pages that only they have.
    missed: u64,
}

impl Leavings {
    pub fn is_empty(&self) -> bool {
        self.directories.is_empty()
    }

    pub fn is_quick_to_drop(&self) -> bool {
        self.missed <= FEW_PAGES
    }
}

pub(super) struct DirectoryWriter {
    pub draft: Draft,
    /// As of the last batch that was applied.
    pub current: Arc<Directory>,
    /// The one before it. Once nobody else has that, it catches up and is the next, which copies less.
    spare: Option<Arc<Directory>>,
    leavings: Leavings,
}

impl DirectoryWriter {
    pub fn new() -> Self {
        let draft = Draft::default();
        let current = Arc::new(Directory(draft.endpoints.pages.pages().clone()));
        Self { draft, current, spare: None, leavings: Leavings::default() }
    }

    /// Keeps the draft's changes if its batch `is_applied`, and otherwise undoes them.
    pub fn end_batch(&mut self, is_applied: bool) {
        let Draft { endpoints, added, deleted } = &mut self.draft;
        let (added, deleted) = (mem::take(added), mem::take(deleted));
        if is_applied { deleted } else { added }.into_iter().for_each(|id| endpoints.remove(id));
        let pages = &endpoints.pages;
        if pages.missed_by(&self.current.0) == 0 {
            return;
        }
        let caught_up = self.spare.take_if(|spare| {
            Arc::get_mut(spare).is_some_and(|spare| pages.catch_up(&mut spare.0, drop))
        });
        let next = caught_up.unwrap_or_else(|| Arc::new(Directory(pages.pages().clone())));
        let previous = mem::replace(&mut self.current, next);
        let is_near = pages.missed_by(&previous.0) <= FEW_PAGES;
        self.drop_spare();
        match is_near {
            true => self.spare = Some(previous),
            false => self.release(previous),
        }
    }

    pub fn drop_spare(&mut self) {
        if let Some(spare) = self.spare.take() {
            self.release(spare);
        }
    }

    /// Lets go of `directory` without dropping it here.
    pub fn release(&mut self, directory: Arc<Directory>) {
        if let Some(directory) = Arc::into_inner(directory) {
            self.leavings.missed += self.draft.endpoints.pages.missed_by(&directory.0);
            self.leavings.directories.push(directory);
        }
    }

    pub fn take_leavings(&mut self) -> Leavings {
        mem::take(&mut self.leavings)
    }

    pub fn bytes(&self) -> usize {
        self.draft.endpoints.bytes()
    }
}
