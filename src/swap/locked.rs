//! What the writer lock guards: the editor, and the tables that it has replaced.

use std::mem;
use std::panic::{self, AssertUnwindSafe};

use super::garbage::{Garbage, is_too_deep};
use super::reply::{Applied, Reply};
use super::retired::{Effort, Retired};
use super::{Editor, weight};
use crate::sync::{Arc, ArcSwap};

pub(super) const FAULT: &str = "topicswap failed in the middle of a commit, so this table takes no more changes; \
    routing goes on with the last version that it published";

/// What every turn spends on retired tables. Looking at one is a cache miss, and freeing one is
/// about a tenth of a commit.
const EFFORT: Effort = Effort { held: 8, freed: 128 };

pub(super) struct Locked<E: Editor> {
    editor: E,
    /// Whether the editor has panicked by itself, and so may hold half a batch.
    has_failed: bool,
    retired: Retired<E::Table>,
    /// Operations applied since retired tables were last looked at.
    unswept: usize,
    /// Replies that a turn nested too deep could not drop.
    pub left_over: Vec<Arc<Reply<E>>>,
}

impl<E: Editor> Locked<E> {
    pub fn new(editor: E) -> Self {
        Self {
            editor,
            has_failed: false,
            retired: Retired::new(),
            unswept: 0,
            left_over: Vec::new(),
        }
    }

    pub fn editor(&self) -> &E {
        assert!(!self.has_failed, "{FAULT}");
        &self.editor
    }

    /// Runs `work` on the editor, unless that has failed or does so now.
    /// Model: `a_fault_publishes_nothing_and_hangs_nobody`.
    #[inline]
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.has_failed {
            return None;
        }
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(self))).ok();
        self.has_failed = result.is_none();
        result
    }

    #[inline]
    pub fn is_quick(&mut self, batch: &E::Batch) -> bool {
        self.guarded(|this| this.editor.is_quick(batch)).unwrap_or(false)
    }

    #[inline]
    pub fn apply(&mut self, batch: &mut E::Batch) -> Applied<E> {
        self.guarded(|this| {
            this.unswept += weight::<E>(batch);
            this.editor.apply(batch)
        })
    }

    /// Swaps in the editor's table, under the lock, so that versions appear in order. Gives the one
    /// that it replaced, if anything had changed. Gives nothing at all after a fault.
    #[inline]
    pub fn publish(&mut self, current: &ArcSwap<E::Table>) -> Option<Option<Arc<E::Table>>> {
        // The swap is a Release: a reader that loads the new table sees all that the editor wrote.
        // Model: `cells_are_visible_through_the_swap`.
        self.guarded(|this| this.editor.seal().map(|table| current.swap(Arc::new(table))))
    }

    /// Retires `replaced`. Gives what is to be dropped after unlocking.
    #[inline]
    pub fn sweep(&mut self, replaced: Option<Arc<E::Table>>) -> Option<Garbage<E>> {
        // An operation retires at most one table, so two looks for each keep the list from growing.
        let looks = 2 * mem::take(&mut self.unswept);
        self.sweep_with(
            replaced,
            Effort { held: EFFORT.held.max(looks), freed: EFFORT.freed.max(looks) },
        )
    }

    #[inline]
    fn sweep_with(
        &mut self,
        replaced: Option<Arc<E::Table>>,
        effort: Effort,
    ) -> Option<Garbage<E>> {
        if is_too_deep() || self.has_failed {
            self.retired.keep(replaced);
            return None;
        }
        let tables = self.retired.sweep(replaced, effort);
        let values = self.guarded(|this| {
            tables.0.iter().chain(&tables.1).for_each(|table| this.editor.release(table));
            this.editor.end_turn()
        });
        Some(Garbage { tables, values, replies: mem::take(&mut self.left_over) })
    }

    /// Releases all tables that it can before the editor tidies up, and again afterwards.
    pub fn reclaim(&mut self, current: &ArcSwap<E::Table>) -> Vec<Garbage<E>> {
        let all = Effort { held: usize::MAX, freed: usize::MAX };
        let before = self.sweep_with(None, all);
        self.guarded(|this| this.editor.tidy());
        let replaced = self.publish(current).flatten();
        before.into_iter().chain(self.sweep_with(replaced, all)).collect()
    }
}
