//! A router's result, with each destination unwrapped to the caller's handle.

use std::fmt;
use std::iter::FusedIterator;

use super::error::Error;
use super::fields::Fields;
use super::target::{Table, Target};
use super::traversal::Traversal;
use crate::router::{self, Destinations, Ids};
use crate::table::Held;

/// The handles of the queues that a message reaches: each once, in no promised order.
///
/// It may be held across an `.await`. Like a snapshot, it keeps its version's memory while it lives.
///
/// ```
/// use topicswap::exchange::{Fields, Topology};
///
/// let topology: Topology<u32> = Topology::new();
/// let routes = topology.route("amq.topic", "order.paid", &Fields::new())?;
/// // Unroutable: a broker returns the message if it is `mandatory`.
/// assert!(routes.is_empty());
/// # Ok::<(), topicswap::exchange::Error>(())
/// ```
#[must_use]
pub struct Routes<'a, Q>(router::Routes<'a, Target<Q>>);

impl<'a, Q> Routes<'a, Q> {
    #[inline(always)]
    pub(super) fn find(
        table: Held<'a, Table<Q>>,
        exchange: &str,
        key: &[u8],
        headers: &Fields,
    ) -> Result<Self, Error> {
        let mut routes = router::Routes::new(table, Ids::default());
        Traversal::route(&routes.table, exchange, key, headers, &mut routes.ids.own)?;
        Ok(Self(routes))
    }

    /// The handles.
    #[inline]
    pub fn iter(&self) -> Queues<'_, Q> {
        Queues(self.0.iter())
    }

    /// The number of queues.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the message is unroutable: it reaches no queue, alternates included.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The version of the topology that gave this answer.
    #[must_use]
    pub fn version(&self) -> u64 {
        self.0.version()
    }
}

impl<Q> Clone for Routes<'_, Q> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Q: fmt::Debug> fmt::Debug for Routes<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<'a, Q> IntoIterator for &'a Routes<'_, Q> {
    type Item = &'a Q;
    type IntoIter = Queues<'a, Q>;

    #[inline]
    fn into_iter(self) -> Queues<'a, Q> {
        self.iter()
    }
}

/// The iterator over [`Routes`].
#[must_use]
pub struct Queues<'a, Q>(Destinations<'a, Target<Q>>);

impl<'a, Q> Iterator for Queues<'a, Q> {
    type Item = &'a Q;

    #[inline]
    fn next(&mut self) -> Option<&'a Q> {
        self.0.next().map(Target::handle)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<Q> ExactSizeIterator for Queues<'_, Q> {}

impl<Q> FusedIterator for Queues<'_, Q> {}

impl<Q> Clone for Queues<'_, Q> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Q: fmt::Debug> fmt::Debug for Queues<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
