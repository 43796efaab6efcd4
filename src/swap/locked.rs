//! What the writer lock guards: the editor, which makes the next table, and the tables that have
//! been replaced.
//!
//! A panic that escapes from the editor is a *fault*: a bug in this library, which may have left
//! half a batch applied. So every call of the editor is guarded, and after a fault none is made
//! again. Readers go on with the last table that was published.

use std::mem;
use std::panic::{self, AssertUnwindSafe};

use super::editor::{Editor, EditorTypes, weight};
use super::pool::{Member, Next};
use super::reply::{Applied, FAULT};
use super::retired::{Retired, SweepLimit};
use crate::sync::{Arc, ArcSwap};

/// How many replaced tables a small turn deals with. Looking at one costs a cache miss, and freeing
/// one about a tenth of a commit.
const SWEEP_LIMIT: SweepLimit = SweepLimit { held: 8, freed: 128 };

/// How many tables a background sweep deals with before it lets a writer have the lock.
const SLICE: usize = 128;

/// How [`Locked::publish`] went.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Published {
    NewTable,
    NothingChanged,
    /// The editor has failed, now or earlier. Nothing that this turn applied will ever be visible.
    Fault,
}

impl Published {
    /// What to tell the owner of a batch that was applied in this turn.
    #[inline]
    pub fn confirm<T>(self, applied: Applied<T>) -> Applied<T> {
        if self == Self::Fault { Applied::Fault } else { applied }
    }
}

/// The editor has panicked, now or earlier.
struct Fault;

pub(super) struct Locked<E: EditorTypes> {
    editor: E,
    /// Whether the editor has panicked by itself, and so may hold half a batch.
    has_failed: bool,
    retired: Retired<E::Table>,
    /// Operations applied since retired tables were last looked at.
    unswept: usize,
    /// The number of the pool that has a job to sweep for this router.
    sweeper: Option<u32>,
}

impl<E: Editor> Locked<E> {
    pub fn new(editor: E) -> Self {
        Self { editor, has_failed: false, retired: Retired::new(), unswept: 0, sweeper: None }
    }

    pub fn editor(&self) -> &E {
        assert!(!self.has_failed, "{FAULT}");
        &self.editor
    }

    /// Runs `work` on the editor, unless that has failed or does so now.
    /// Model: `a_fault_publishes_nothing_and_hangs_nobody`.
    #[inline]
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Result<T, Fault> {
        if self.has_failed {
            return Err(Fault);
        }
        // [catch-fault] A leader that unwound would never resign, and all writers would hang.
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(self)));
        // [remember-fault] The next table would show half a batch.
        self.has_failed = result.is_err();
        result.map_err(|_| Fault)
    }

    #[inline]
    pub fn is_quick(&mut self, batch: &E::Batch) -> bool {
        // [ask-if-quick] Guarded too, since the caller is the leader by now.
        self.guarded(|this| this.editor.is_quick(batch)).unwrap_or(false)
    }

    #[inline]
    pub fn apply(&mut self, batch: &mut E::Batch) -> Applied<E::Outcome> {
        let applied = self.guarded(|this| {
            this.unswept += weight::<E>(batch);
            // [apply] A panic in the caller's code comes back as a value, and is no fault.
            this.editor.apply(batch)
        });
        match applied {
            Ok(Ok(outcome)) => Applied::Done(outcome),
            Ok(Err(panic)) => Applied::Panicked(panic),
            Err(Fault) => Applied::Fault,
        }
    }

    /// Swaps in the editor's table, and keeps the replaced one on the retired list. This is done
    /// under the lock, so that versions appear in order.
    #[inline]
    pub fn publish(&mut self, current: &ArcSwap<E::Table>) -> Published {
        let published = self.guarded(|this| {
            let Some(table) = this.editor.seal() else { return Published::NothingChanged };
            // The swap is a Release: a reader that loads the new table sees all that the editor
            // wrote.
            // Model: `cells_are_visible_through_the_swap`.
            this.retired.add(current.swap(Arc::new(table)));
            Published::NewTable
        });
        // [report-fault] A fault also loses the good batches of its turn.
        published.unwrap_or(Published::Fault)
    }

    /// Releases retired tables that no reader holds. Gives what is to be dropped after unlocking.
    #[inline]
    pub fn sweep(&mut self) -> Option<E::Garbage> {
        // An operation retires at most one table, so two looks for each keep the list from growing.
        let looks = 2 * mem::take(&mut self.unswept);
        self.sweep_with(SweepLimit {
            held: SWEEP_LIMIT.held.max(looks),
            freed: SWEEP_LIMIT.freed.max(looks),
        })
    }

    /// Says whether the caller must give `pool` a job to sweep, because tables are still held and
    /// there may be no further turn.
    #[inline]
    pub fn claim_sweep(&mut self, pool: &Member) -> bool {
        E::HAS_DESTRUCTORS
            && self.retired.len() > 0
            && self.sweeper.replace(pool.number()) != Some(pool.number())
    }

    /// How many calls of [`Self::sweep_slice`] it takes to look at every retired table.
    pub fn slices(&self) -> usize {
        self.retired.len().div_ceil(SLICE)
    }

    pub fn sweep_slice(&mut self) -> Option<E::Garbage> {
        self.sweep_with(SweepLimit { held: SLICE, freed: SLICE })
    }

    /// Says whether the job that sweeps must run again.
    pub fn end_sweep(&mut self) -> Next {
        // [sweep-again] A reader tells nobody when it lets go.
        // Model: `what_a_reader_kept_is_dropped_with_no_further_call`.
        if self.retired.len() > 0 && !self.has_failed {
            return Next::Later;
        }
        // [end-sweep] Under the lock, so the next turn that leaves a table schedules a new job.
        // Model: `sweeps_start_again_after_they_end`.
        self.sweeper = None;
        Next::Done
    }

    #[inline]
    fn sweep_with(&mut self, limit: SweepLimit) -> Option<E::Garbage> {
        let garbage = self.guarded(|Self { editor, retired, .. }| {
            retired.sweep(limit, |table| editor.release(table));
            editor.end_turn()
        });
        garbage.unwrap_or(None)
    }

    /// Releases all tables that it can before the editor tidies up, and again afterwards.
    pub fn reclaim(&mut self, current: &ArcSwap<E::Table>) -> [Option<E::Garbage>; 2] {
        let all = SweepLimit { held: usize::MAX, freed: usize::MAX };
        let before = self.sweep_with(all);
        // After a fault here, the steps below do nothing.
        let _ = self.guarded(|this| this.editor.tidy());
        self.publish(current);
        [before, self.sweep_with(all)]
    }
}
