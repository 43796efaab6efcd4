//! All the bindings of one destination: moving, removing, listing and counting them.
//!
//! Only the writer keeps an index from a destination to its bindings, so each of these takes the
//! writer lock.

use std::hash::Hash;

use super::{Binding, OwnedBinding, Router};
use crate::table::{Batch, Error, Receipt};

impl<D, V> Router<D, V>
where
    D: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// Gives `new` every binding of `old`, in groups too, in one step: no route sees both, or
    /// neither. The cost follows their number. [`Batch::transfer`] is the same in a batch.
    ///
    /// Where both have a binding, the moved value wins. No pattern gains or loses interest. If the
    /// two are equal, `new` replaces the handle that the router keeps. If `old` has no bindings,
    /// nothing changes.
    ///
    /// Make each connection a destination, and transfer when a client comes back. The old
    /// connection's cleanup then finds nothing, however late it runs.
    ///
    /// ```
    /// let router: topicswap::Router<(&str, u32)> = topicswap::Router::new();
    /// let (first, second) = (("ann", 1), ("ann", 2));
    /// router.bind("order.#", first)?;
    /// router.join("jobs.*", "workers", first, ())?;
    ///
    /// assert_eq!(router.transfer(&first, second)?.changes().len(), 2);
    /// router.unbind_all(&first)?;
    /// assert!(router.route("jobs.print")?.iter().eq([&second]));
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::TooManyBindingsPerDestination`] if the two together have too many, or
    /// [`Error::TableFull`].
    pub fn transfer(&self, old: &D, new: D) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.transfer(old.clone(), new);
        self.commit(batch)
    }

    /// Removes every binding of `destination`, in groups too, at a cost that follows their number.
    ///
    /// # Errors
    /// None of today's limits refuses a removal.
    pub fn unbind_all(&self, destination: &D) -> Result<Receipt, Error> {
        let mut batch = Batch::new();
        batch.unbind_all(destination.clone());
        self.commit(batch)
    }

    /// Every binding of `destination`, in groups too, in no promised order. It takes the writer
    /// lock, so it waits for a commit that is under way.
    ///
    /// To give them to another destination, use [`transfer`](Self::transfer). For the bindings of
    /// one pattern, use [`Snapshot::bindings_at`](crate::Snapshot::bindings_at), which takes no lock.
    #[must_use]
    pub fn all_bindings_of(&self, destination: &D) -> Vec<OwnedBinding<D, V>> {
        let hash = self.preparer.hash(destination);
        let (paths, table) = self
            .swap
            .inspect(|writer| (writer.draft.paths_of(hash, destination), self.swap.load()));
        // The bindings are copied outside the lock, since that runs the caller's `Clone`.
        let view = table.view();
        let bindings = paths.iter().filter_map(|(path, label)| {
            let row = view.find(path)?;
            Some(Binding::new(&table, row, view.entry(row, *label)?).into())
        });
        bindings.collect()
    }

    /// How many bindings [`unbind_all`](Self::unbind_all) would remove, in constant time. It takes
    /// the writer lock, so it waits for a commit that is under way.
    ///
    /// The count may change before the caller acts on it, so to set a limit use
    /// [`Config::with_max_bindings_per_destination`](crate::Config::with_max_bindings_per_destination).
    /// To count a pattern's bindings, use [`Snapshot::count_at`](crate::Snapshot::count_at), which
    /// takes no lock.
    #[must_use]
    pub fn count_of(&self, destination: &D) -> usize {
        let hash = self.preparer.hash(destination);
        self.swap.inspect(|writer| writer.draft.count_of(hash, destination))
    }
}
