//! One version of a topology, and the answers that it gives.

use std::fmt;
use std::sync::Arc;

use super::declaration::{Binding, Exchange};
use super::error::Error;
use super::fields::Fields;
use super::layout::Text;
use super::lookup::Lookup;
use super::routes::Routes;
use super::target::{Target, Version};

/// One version of a topology: owned, immutable, and cheap to clone. It keeps that version's memory
/// and handles while it lives.
///
/// ```
/// use topicswap::exchange::{Fields, Topology};
///
/// let topology: Topology<u32> = Topology::new();
/// topology.declare_queue("jobs", 7)?;
/// let before = topology.snapshot();
/// topology.delete_queue("jobs")?;
///
/// assert!(before.route("", "jobs", &Fields::new())?.iter().eq(&[7]));
/// assert_eq!(topology.snapshot().queue("jobs"), None);
/// # Ok::<(), topicswap::exchange::Error>(())
/// ```
#[must_use]
pub struct Snapshot<Q>(pub(super) Arc<Version<Q>>);

impl<Q> Snapshot<Q> {
    /// The queues that a message published to `exchange` reaches.
    ///
    /// # Errors
    /// As for [`Topology::route`](super::Topology::route).
    #[inline]
    pub fn route(
        &self,
        exchange: &str,
        key: impl AsRef<[u8]>,
        headers: &Fields,
    ) -> Result<Routes<'_, Q>, Error> {
        Routes::find(&*self.0, exchange, key.as_ref(), headers)
    }

    /// The declaration of the exchange `name`, if there is one.
    #[must_use]
    pub fn exchange(&self, name: &str) -> Option<&Exchange> {
        let lookup = Lookup::of(&self.0);
        lookup.exchange(name, &mut Text::default()).map(|target| lookup.declaration(target))
    }

    /// The handle of the queue `name`, if there is one.
    #[must_use]
    pub fn queue(&self, name: &str) -> Option<&Q> {
        Lookup::of(&self.0).queue(name, &mut Text::default()).map(Target::handle)
    }

    /// Every exchange, the built-in ones too, in no promised order.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        let lookup = Lookup::of(&self.0);
        lookup.exchanges().map(move |target| lookup.declaration(target))
    }

    /// The name and the handle of every queue, in no promised order.
    pub fn queues(&self) -> impl Iterator<Item = (&str, &Q)> {
        let lookup = Lookup::of(&self.0);
        lookup.queues().map(move |target| (lookup.name(target), target.handle()))
    }

    /// Every binding, with its key and arguments as they were given, in no promised order. The
    /// default exchange's are left out, since nobody makes them.
    ///
    /// ```
    /// use topicswap::exchange::{Binding, Topology};
    ///
    /// let topology: Topology<u32> = Topology::new();
    /// let binding = Binding::to_queue("amq.topic", "audit", "order.#");
    /// topology.declare_queue("audit", 7)?;
    /// topology.bind(binding.clone())?;
    ///
    /// let snapshot = topology.snapshot();
    /// assert!(snapshot.queues().eq([("audit", &7)]));
    /// assert!(snapshot.bindings().eq([binding]));
    /// # Ok::<(), topicswap::exchange::Error>(())
    /// ```
    pub fn bindings(&self) -> impl Iterator<Item = Binding> {
        Lookup::of(&self.0).bindings()
    }

    /// Grows by one with each batch that changes what a snapshot can show.
    #[must_use]
    pub fn version(&self) -> u64 {
        self.0.table.version
    }
}

impl<Q> Clone for Snapshot<Q> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Q> fmt::Debug for Snapshot<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("version", &self.version()).finish_non_exhaustive()
    }
}
