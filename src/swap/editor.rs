//! The *editor* is whatever makes the tables that this module publishes: the trie's writer for a
//! router, or a toy in the loom models.
//!
//! The leader of the writers calls it under the writer lock. In one turn it calls `apply` for each
//! batch, `seal` once for the new table, `release` for each old table that readers have left, and
//! last `end_turn`. A sweep between turns makes only the last two calls.

/// The types that an editor works with. They are apart from its methods so that a struct can name
/// them with no bounds, and a destination can hold the router that it is bound in.
pub(crate) trait EditorTypes {
    /// What readers see.
    type Table;
    type Batch;
    type Outcome;
    /// What the editor has let go of but may not drop under the lock.
    type Garbage;
}

/// Makes each table from the one before, sharing all that does not change.
///
/// Any panic that escapes from a method is a fault of the editor's own, and nothing is published
/// ever after.
pub(crate) trait Editor:
    EditorTypes<Table: Send + Sync, Batch: Send, Outcome: Send, Garbage: Send> + Send + 'static
{
    /// Whether a table can keep alive an object with a destructor. If not, nobody can tell when a
    /// table is released, so that can wait for the next turn.
    const HAS_DESTRUCTORS: bool;

    /// The work in a batch, in operations.
    fn weight(batch: &Self::Batch) -> usize;

    /// Whether applying `batch` would take so little time that an async task may do it itself.
    fn is_quick(&self, batch: &Self::Batch) -> bool;

    /// Whether an async task may drop `garbage` itself.
    fn is_quick_to_drop(garbage: &Self::Garbage) -> bool;

    /// Applies all of `batch` or none of it. What stays in the batch is dropped outside the lock.
    /// A panic in the caller's code is caught and returned.
    fn apply(&mut self, batch: &mut Self::Batch) -> std::thread::Result<Self::Outcome>;

    /// Does all the housekeeping that turns otherwise do a little at a time.
    fn tidy(&mut self);

    /// The next table to publish, or none if nothing has changed. The first call gives one.
    fn seal(&mut self) -> Option<Self::Table>;

    /// No reader holds `table` or can get it again, so what only it showed may be used again.
    fn release(&mut self, table: Self::Table);

    /// Does a little housekeeping, and hands over anything that must be dropped after unlocking.
    fn end_turn(&mut self) -> Option<Self::Garbage>;
}

/// What `batch` counts for against the queue's limit. An empty one takes memory too.
pub(super) fn weight<E: Editor>(batch: &E::Batch) -> usize {
    E::weight(batch).max(1)
}
