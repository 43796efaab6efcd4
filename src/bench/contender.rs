//! What a table must do to be measured.

use crate::Dialect;

/// One change to a table, of a pattern and a destination.
///
/// A bind is always of a pair that is absent, and an unbind of one that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit<'w> {
    /// Adds the binding.
    Bind(&'w [u8], u32),
    /// Removes the binding.
    Unbind(&'w [u8], u32),
}

/// A routing table that threads route through and change at the same time.
///
/// Destinations are numbers from anywhere in the range of `u32`. Patterns and keys are valid in the
/// table's dialect. The measuring loops are compiled for each contender, so they make no dynamic call.
pub trait Contender: Send + Sync + Sized {
    /// What each reader keeps between routes, such as a buffer or a cache.
    type Local: Send;

    /// Loads a table in one go. No pair comes twice.
    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self;

    /// Makes one reader's state.
    fn local(&self) -> Self::Local;

    /// Hands each destination that `key` reaches to `deliver`, once, in any order.
    fn route(&self, key: &[u8], local: &mut Self::Local, deliver: impl FnMut(u32));

    /// Applies the edits as one step, visible to every reader on return.
    fn commit(&self, edits: &[Edit<'_>]);

    /// Removes all the bindings of a destination, as a [storm](super::Workload::with_storm) does.
    /// `unbinds` lists them, for a table that has no index by destination.
    fn unbind_all(&self, destination: u32, unbinds: &[Edit<'_>]) {
        let _ = destination;
        self.commit(unbinds);
    }
}
