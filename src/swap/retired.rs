//! Replaced tables, kept until their readers have left.
//!
//! The last owner of an `Arc` frees it. Owning every replaced table until it is the *only* owner
//! keeps that work, and callers' `Drop`s, off the readers. It is also how the writer learns that a
//! table's blocks may be written again.

use std::collections::VecDeque;

use crate::sync::Arc;

/// Tables that no reader holds: one that needs no allocation, and any others.
pub(super) type Freed<T> = (Option<T>, Vec<T>);

/// How far a sweep goes: until it has met so many tables that are still held, or freed so many.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub held: usize,
    pub freed: usize,
}

pub(super) struct Retired<T>(VecDeque<Arc<T>>);

impl<T> Retired<T> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Retires `replaced` and frees nothing.
    pub fn keep(&mut self, replaced: Option<Arc<T>>) {
        self.0.extend(replaced);
    }

    /// Retires `replaced`, and looks at older tables in rotation: neither one table held for ever
    /// nor a million of them make a commit slow or hold up the others.
    #[inline]
    pub fn sweep(&mut self, replaced: Option<Arc<T>>, mut effort: Effort) -> Freed<T> {
        let mut freed: Freed<T> = (None, Vec::new());
        let mut add = |table: Option<T>| match freed.0 {
            None => freed.0 = table,
            Some(_) => freed.1.extend(table),
        };
        for _ in 0..self.0.len() {
            if effort.held == 0 || effort.freed == 0 {
                break;
            }
            let oldest = self.0.pop_front();
            let table = self.free_or_keep(oldest);
            *(if table.is_some() { &mut effort.freed } else { &mut effort.held }) -= 1;
            add(table);
        }
        if self.0.capacity() > 4 * self.0.len() + 16 {
            self.0.shrink_to_fit();
        }
        add(self.free_or_keep(replaced));
        freed
    }

    /// The swap has turned every reader's guard on a replaced table into a counted reference, and
    /// no new reader can reach it, so a count of one is final. `try_unwrap` acquires, so all that
    /// the readers did with the table comes before all that the writer does next.
    /// Model: `a_reader_never_frees`. Model: `a_block_is_reused_only_after_its_readers_leave`.
    #[inline]
    fn free_or_keep(&mut self, table: Option<Arc<T>>) -> Option<T> {
        Arc::try_unwrap(table?).map_err(|held| self.0.push_back(held)).ok()
    }
}
