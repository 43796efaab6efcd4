//! The one write that can take several transactions: an `unbind_all`, by itself, of more bindings
//! than etcd can delete without stalling. A revocation must not be refused for its size.
//!
//! Each piece deletes from the start of the destination's keys up to a further point. What is left
//! in the end goes as an ordinary write, so that takes whatever was bound meanwhile too.

use super::effect::Basis;
use super::plan::{MOST_CLEARED, Plan};
use crate::etcd::batch::{Batch, Operation::UnbindAll};
use crate::etcd::destination::Destination;
use crate::etcd::store::layout::Key;
use crate::etcd::store::operation::Operation;

#[derive(Default)]
pub(super) struct Pieces {
    /// Where each of the remaining pieces ends, the next one last.
    ends: Vec<Key>,
    /// How many bindings the pieces so far have removed.
    pub removed: usize,
}

impl Pieces {
    /// The next piece, if `batch` needs one.
    pub fn plan<D: Destination>(
        &mut self,
        batch: &Batch<D>,
        basis: &Basis<'_, D>,
    ) -> Option<(Plan, Operation)> {
        let [(destination, UnbindAll)] = &batch.operations[..] else { return None };
        if basis.size_of(destination) <= MOST_CLEARED {
            return None;
        }
        if self.ends.is_empty() {
            let keys = basis.list(destination).keys.into_iter();
            self.ends = keys.step_by(MOST_CLEARED).skip(1).rev().collect();
        }
        let all = basis.shared.layout.keys_of(destination.as_stored());
        Some(Plan::piece(all.start..self.ends.last()?.clone()))
    }

    pub fn advance(&mut self, removed: usize) {
        self.ends.pop();
        self.removed += removed;
    }
}
