//! Names for the bounds on the caller's types. Public signatures spell them out.

use std::hash::Hash;

/// The bounds on a destination.
pub(crate) trait Destination: Clone + Eq + Hash + Send + Sync + 'static {}
impl<T: Clone + Eq + Hash + Send + Sync + 'static> Destination for T {}

/// The bounds on a binding's value.
pub(crate) trait Value: Clone + Send + Sync + 'static {}
impl<T: Clone + Send + Sync + 'static> Value for T {}
