//! The result of `route`: a version that is kept alive, and the ids of some of its queues.

use std::fmt;
use std::iter::FusedIterator;

use super::error::Error;
use super::fields::Fields;
use super::target::{Target, Version};
use super::traversal::Traversal;
use crate::router::{Destinations, Ids};
use crate::table::{Held, Hold};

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
pub struct Routes<'a, Q> {
    version: Held<'a, Version<Q>>,
    ids: Ids,
}

impl<'a, Q> Routes<'a, Q> {
    #[inline(always)]
    pub(super) fn find(
        version: impl Hold<'a, Version<Q>>,
        exchange: &str,
        key: &[u8],
        headers: &Fields,
    ) -> Result<Self, Error> {
        let mut routes = Self { version: version.into_held(), ids: Ids::default() };
        Traversal::route(&routes.version, exchange, key, headers, &mut routes.ids)?;
        Ok(routes)
    }

    /// The handles.
    #[inline]
    pub fn iter(&self) -> Queues<'_, Q> {
        Queues(self.ids.destinations(&self.version.table))
    }

    /// The number of queues.
    #[must_use]
    pub fn len(&self) -> usize {
        self.iter().len()
    }

    /// Whether the message is unroutable: it reaches no queue, alternates included.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The version of the topology that gave this answer.
    #[must_use]
    pub fn version(&self) -> u64 {
        self.version.table.version
    }
}

impl<Q> Clone for Routes<'_, Q> {
    fn clone(&self) -> Self {
        Self { version: self.version.clone(), ids: self.ids.clone() }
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
