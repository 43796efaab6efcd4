//! Moving all the bindings of one destination to another.
//!
//! One edit of each row swaps the old entry for the new. So no row ends, no group empties, and the
//! value moves as the number that the entry holds, without a clone.

use super::prepare::Plan;
use super::receipt::Line;
use super::writer::SHRINK_STEPS;
use super::{Batch, Destination, Outcome, Receipt, Value, Writer};

impl<D: Destination, V: Value> Writer<D, V> {
    /// Applies the transfer whose second half is at `index`.
    #[inline(never)]
    pub(super) fn transfer(
        &mut self,
        batch: &mut Batch<D, V>,
        plan: &mut Plan,
        index: usize,
        receipt: &mut Receipt,
    ) {
        let Some(old) = plan.destination_at(index - 1).stored.take() else { return };
        // If the two are equal, that has just been forgotten, so the new handle gets an id of its
        // own. What an id stands for never changes.
        let (target, operation) = (plan.destination_at(index), &mut batch.operations[index]);
        let add = || self.destinations.add(target.hash, operation.take_destination());
        let new = *target.stored.get_or_insert_with(add);

        for _ in 0..self.destinations.row_count(old) {
            let id = self.destinations.rows(old).next().expect("the rows were counted");
            let path = self.path_of(self.trie.row(id));
            let replaced = self.trie.rekey(&path, old.key(), new.key());
            self.recorders.note((id, new.id));
            self.destinations.remove_row(old, id);
            let outcome = if let Some(replaced) = replaced {
                self.forget(&path, replaced);
                Outcome::Replaced
            } else {
                self.destinations.add_row(new, id);
                Outcome::Moved
            };
            let span = self.spell(&path, &mut receipt.text);
            receipt.lines.push(Line::new(span, operation.number, outcome, false));
            self.shrink(SHRINK_STEPS, false);
        }
    }
}
