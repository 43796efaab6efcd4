//! Which bindings have been made since some moment, so that `retain` can spare them.
//!
//! `retain` judges a snapshot outside the lock, and its verdict on a binding is void once that is
//! bound again. An entry cannot always show this, since in a table without values it has no version.
//! So the writer notes its binds, but only while somebody wants to know.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

/// The ids of a binding's row and destination. Ids are used again, but only by a later bind, which
/// is noted too.
type BindingIds = (u32, u32);

/// The bindings that were made after this record was [started](Recorders::start). It is a B-tree
/// because a hash table would hold up a commit to grow.
#[derive(Default)]
pub(crate) struct Renewals(Mutex<BTreeSet<BindingIds>>);

impl Renewals {
    pub(super) fn contains(&self, binding: BindingIds) -> bool {
        self.bindings().contains(&binding)
    }

    /// Locks the set. Only the holder of the writer lock calls this, so it never waits.
    fn bindings(&self) -> MutexGuard<'_, BTreeSet<BindingIds>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

/// The records that the writer keeps up. Each ends when its owner drops it.
#[derive(Default)]
pub(crate) struct Recorders(RefCell<Vec<Weak<Renewals>>>);

impl Recorders {
    /// Starts a record, which notes every bind from now on.
    pub fn start(&self) -> Arc<Renewals> {
        let (renewals, mut all) = (Arc::default(), self.0.borrow_mut());
        all.retain(|record| record.strong_count() > 0);
        all.push(Arc::downgrade(&renewals));
        renewals
    }

    #[inline]
    pub(super) fn note(&mut self, binding: BindingIds) {
        if !self.0.get_mut().is_empty() {
            self.note_in_each(binding);
        }
    }

    #[cold]
    fn note_in_each(&mut self, binding: BindingIds) {
        self.0.get_mut().retain(|record| {
            let Some(renewals) = record.upgrade() else { return false };
            renewals.bindings().insert(binding);
            true
        });
    }
}
