//! The changes that a user asks for.

use std::ops::Range;

use super::destination::{Destination, Value};
use super::error::Error;
use super::options::Options;
use super::store::layout::{Key, Layout, Name, only};

/// How long a binding stays in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lifetime {
    /// Until it is unbound.
    Durable,
    /// Until it is unbound, or every node that has leased it has left or fallen silent for its
    /// [lease's TTL](crate::etcd::Options::with_lease_ttl). A node that comes back
    /// [restores](crate::etcd::Options::with_restore) it, unless it was unbound meanwhile.
    ///
    /// Beside its router, every node keeps the etcd key of each leased binding in memory.
    Leased,
}

/// Changes that every node sees together, as if made in order.
///
/// A batch may have 6,000 operations, if they fit in one [request](Options::with_max_request_bytes).
///
/// ```
/// use topicswap::etcd::{Batch, Lifetime};
///
/// // Replace a client's subscriptions, with no moment at which it has none.
/// let mut batch: Batch<String> = Batch::new();
/// batch.unbind_all("client-7");
/// batch.bind_with("order.*.eu", "client-7", b"qos=1", Lifetime::Leased);
/// assert_eq!(batch.len(), 2);
/// ```
#[derive(Clone, Debug)]
#[must_use = "a batch does nothing until it is committed"]
pub struct Batch<D> {
    pub(crate) operations: Vec<(D, Operation<D>)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Operation<D> {
    Set { pattern: Vec<u8>, group: Option<String>, action: Action },
    UnbindAll,
    TransferTo(D),
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    /// Binds, unless the binding exists.
    Add,
    Replace(Bound),
    Unbind,
}

/// What a binding has besides its key.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub value: Value,
    pub lifetime: Lifetime,
}

impl<D: Destination> Batch<D> {
    /// An empty batch.
    pub fn new() -> Self {
        let operations = Vec::new();
        Self { operations }
    }

    /// Adds a durable binding with an empty value. One that exists keeps its value and lifetime.
    pub fn bind(&mut self, pattern: impl AsRef<[u8]>, destination: impl Into<D>) {
        self.set(pattern.as_ref(), None, destination.into(), Action::Add);
    }

    /// Adds a binding, or replaces its value and lifetime.
    pub fn bind_with(
        &mut self,
        pattern: impl AsRef<[u8]>,
        destination: impl Into<D>,
        value: impl AsRef<[u8]>,
        lifetime: Lifetime,
    ) {
        let bound = Bound { value: Value::new(value.as_ref()), lifetime };
        self.set(pattern.as_ref(), None, destination.into(), Action::Replace(bound));
    }

    /// Removes a binding, whichever nodes made it.
    pub fn unbind(&mut self, pattern: impl AsRef<[u8]>, destination: impl Into<D>) {
        self.set(pattern.as_ref(), None, destination.into(), Action::Unbind);
    }

    /// Makes `destination` a member of `group` on `pattern`, as
    /// [`Node::join_group`](crate::etcd::Node::join_group) does.
    pub fn join(
        &mut self,
        pattern: impl AsRef<[u8]>,
        group: impl AsRef<str>,
        destination: impl Into<D>,
        value: impl AsRef<[u8]>,
        lifetime: Lifetime,
    ) {
        let bound = Bound { value: Value::new(value.as_ref()), lifetime };
        self.set(
            pattern.as_ref(),
            Some(group.as_ref()),
            destination.into(),
            Action::Replace(bound),
        );
    }

    /// Takes `destination` out of `group` on `pattern`, whichever node made it a member.
    pub fn leave(
        &mut self,
        pattern: impl AsRef<[u8]>,
        group: impl AsRef<str>,
        destination: impl Into<D>,
    ) {
        self.set(pattern.as_ref(), Some(group.as_ref()), destination.into(), Action::Unbind);
    }

    /// Removes every binding of a destination, in groups too. This is one operation. A batch that
    /// does anything else may remove at most 20,000 bindings in this way.
    pub fn unbind_all(&mut self, destination: impl Into<D>) {
        self.operations.push((destination.into(), Operation::UnbindAll));
    }

    /// Gives `new` every binding that `old` has at this point in the batch, as
    /// [`Node::transfer`](crate::etcd::Node::transfer) does.
    ///
    /// Each binding that it moves counts as an operation.
    pub fn transfer(&mut self, old: impl Into<D>, new: impl Into<D>) {
        self.operations.push((old.into(), Operation::TransferTo(new.into())));
    }

    fn set(&mut self, pattern: &[u8], group: Option<&str>, destination: D, action: Action) {
        let (pattern, group) = (pattern.into(), group.map(Into::into));
        self.operations.push((destination, Operation::Set { pattern, group, action }));
    }

    /// Refuses what no table could take.
    pub(super) fn check(&self, options: &Options) -> Result<(), Error> {
        options.check_changes(self.len())?;
        let config = &options.config;
        for (operation, (_, change)) in self.operations.iter().enumerate() {
            let Operation::Set { pattern, group, action } = change else { continue };
            let checked = match action {
                // A stored table may have patterns that nobody may bind any more.
                Action::Unbind => config.syntax.check_grammar(pattern),
                Action::Add | Action::Replace(_) => config.check_pattern(pattern),
            };
            checked.map_err(|cause| Error::Pattern { operation, cause })?;
            if let Some(name) = group {
                let checked = config.syntax.check_group(name.as_bytes());
                checked.map_err(|cause| Error::Group { operation, cause })?;
            }
        }
        Ok(())
    }

    /// The plain keys of what it unbinds, not counting transfers.
    pub(super) fn unbound(&self, layout: &Layout) -> impl Iterator<Item = Range<Key>> {
        self.operations.iter().filter_map(|(destination, operation)| {
            let destination = destination.as_stored();
            match operation {
                Operation::Set { pattern, group, action: Action::Unbind } => {
                    Some(only(&layout.plain_key(Name {
                        destination,
                        group: group.as_deref(),
                        pattern,
                    })))
                }
                Operation::UnbindAll => Some(layout.keys_of(destination)),
                _ => None,
            }
        })
    }

    /// The number of operations added.
    pub fn len(&self) -> usize {
        self.operations.len()
    }

    /// Whether no operation was added.
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }
}

impl<D: Destination> Default for Batch<D> {
    fn default() -> Self {
        Self::new()
    }
}
