//! Dropping callers' values, whose `Drop` may panic, or commit.
//!
//! A `Drop` that commits may lead a turn, and that turn may find more to drop. While other writers
//! keep supplying garbage this would nest until the stack overflowed, so a turn that is already
//! [`MAX_DEPTH`] drops deep frees nothing, and leaves its garbage to a later one.

use std::cell::Cell;

use super::Editor;
use super::reply::Reply;
use super::retired::Freed;
use crate::quiet::drop_quietly;
use crate::sync::{Arc, thread_local};

/// More than one, so that a router that is only ever changed from another's `Drop`s is tidied too.
const MAX_DEPTH: u8 = 2;

thread_local!(static DEPTH: Cell<u8> = const { Cell::new(0) });

/// Model: `drops_nest_at_most_two_deep`.
pub(super) fn is_too_deep() -> bool {
    DEPTH.with(Cell::get) >= MAX_DEPTH
}

/// What to drop once the lock and the lead are given up.
pub(super) struct Garbage<E: Editor> {
    pub tables: Freed<E::Table>,
    pub values: Option<E::Garbage>,
    /// Where a ticket was dropped, its reply is the last owner of its batch.
    pub replies: Vec<Arc<Reply<E>>>,
}

impl<E: Editor> Garbage<E> {
    pub fn dispose(self) {
        DEPTH.with(|depth| depth.set(depth.get() + 1));
        self.replies.into_iter().for_each(drop_quietly);
        drop_quietly((self.tables, self.values));
        DEPTH.with(|depth| depth.set(depth.get() - 1));
    }
}
