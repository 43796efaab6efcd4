//! Removing the bindings that a caller's rule rejects, beside other writers.

use std::hash::Hash;
use std::mem;

use super::{Binding, Router};
use crate::table::{Batch, Error, Outcome, Threads};

impl<D, V> Router<D, V>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// Removes each binding that `keep` rejects, in groups too, and says how many it removed.
    ///
    /// `keep` sees each binding of one snapshot once. It runs outside the writer lock, and may use
    /// the router. Whatever is bound, bound again or transferred after that snapshot stays.
    ///
    /// The removals then go in small batches, so other writers take turns with them, and readers see
    /// them a few at a time. The call blocks until all are visible.
    ///
    /// ```
    /// let deadlines: topicswap::Router<&str, u64> = topicswap::Router::new();
    /// deadlines.bind_with("order.#", "ann", 100)?;
    /// deadlines.bind_with("order.#", "bob", 300)?;
    ///
    /// let now = 200;
    /// assert_eq!(deadlines.retain(|binding| *binding.value() > now)?, 1);
    /// assert!(deadlines.route("order.paid")?.iter().eq(&["bob"]));
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    ///
    /// # Errors
    /// None of today's limits refuses a removal.
    pub fn retain(&self, mut keep: impl FnMut(Binding<'_, D, V>) -> bool) -> Result<usize, Error> {
        // Both under the lock, so that every bind is in the one or the other.
        let (renewals, snapshot) =
            self.swap.inspect(|writer| (writer.draft.recorders.start(), self.snapshot()));
        let (mut batches, mut batch) = (Vec::new(), Batch::new());
        for binding in snapshot.bindings().filter(|&binding| !keep(binding)) {
            let (pattern, destination) = (binding.pattern(), binding.destination().clone());
            match binding.group() {
                Some(group) => batch.leave(pattern, group, destination),
                None => batch.unbind(pattern, destination),
            }
            if !batch.is_small() {
                batches.push(mem::take(&mut batch));
            }
        }
        // Held any longer, it would keep all that is removed, for some other writer to drop at once.
        drop(snapshot);

        let commit = |batch| {
            let prepared = self.preparer.prepare(batch, Threads::Own)?;
            let receipt = self.swap.commit(prepared.sparing(renewals.clone()))?;
            Ok(receipt.changes().filter(|(_, it)| it.outcome() == Outcome::Removed).count())
        };
        batches.into_iter().chain([batch]).map(commit).sum()
    }
}
