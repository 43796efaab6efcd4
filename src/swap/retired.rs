//! The *retired list*: replaced tables, kept until their readers have left.
//!
//! The last owner of an `Arc` frees it. The writer stays an owner of every replaced table until it
//! is the only one. That keeps the freeing, and callers' `Drop`s, off the readers. It is also how
//! the writer learns that a table's memory may be written again. Going through the list is a
//! *sweep*.

use std::collections::VecDeque;

use crate::sync::Arc;

/// How far a sweep goes: until it has met so many tables that are still held, or freed so many.
#[derive(Clone, Copy)]
pub(super) struct SweepLimit {
    pub held: usize,
    pub freed: usize,
}

pub(super) struct Retired<T> {
    /// The table that was replaced since the last sweep. Most are free at once.
    latest: Option<Arc<T>>,
    /// Tables that were held when they were last looked at.
    held: VecDeque<Arc<T>>,
}

impl<T> Retired<T> {
    pub fn new() -> Self {
        Self { latest: None, held: VecDeque::new() }
    }

    #[inline]
    pub fn add(&mut self, replaced: Arc<T>) {
        if let Some(earlier) = self.latest.replace(replaced) {
            self.held.push_back(earlier);
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.held.len() + usize::from(self.latest.is_some())
    }

    /// Gives `release` tables that no reader holds. It looks at the latest, and at older ones in
    /// rotation: neither one table held for ever nor a million of them make a commit slow.
    #[inline]
    pub fn sweep(&mut self, mut limit: SweepLimit, mut release: impl FnMut(T)) {
        for _ in 0..self.held.len() {
            if limit.held == 0 || limit.freed == 0 {
                break;
            }
            let oldest = self.held.pop_front();
            if let Some(table) = self.free_or_keep(oldest) {
                release(table);
                limit.freed -= 1;
            } else {
                limit.held -= 1;
            }
        }
        if self.held.capacity() > 4 * self.held.len() + 16 {
            self.held.shrink_to_fit();
        }
        let latest = self.latest.take();
        self.free_or_keep(latest).map(release);
    }

    /// Gives the table if no reader holds it, and otherwise puts it back on the list.
    ///
    /// arc-swap's swap has counted every reader of a replaced table, and no new reader can reach
    /// it, so a count of one is final. `try_unwrap` acquires, so all that the readers did with the
    /// table happens before all that the writer does next.
    /// Model: `a_reader_never_frees`. Model: `a_block_is_reused_only_after_its_readers_leave`.
    #[inline]
    fn free_or_keep(&mut self, table: Option<Arc<T>>) -> Option<T> {
        match Arc::try_unwrap(table?) {
            Ok(table) => Some(table),
            Err(held) => {
                // [keep-held] If we let go of it, a reader would be the last owner, and free it.
                self.held.push_back(held);
                None
            }
        }
    }
}
