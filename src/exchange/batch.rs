use std::fmt;

use super::declaration::{Binding, Exchange, strip_line_ends};
use crate::quiet::drop_quietly;

/// Changes to a topology, to be applied in order, all or none, and published in one swap.
///
/// Each operation sees those before it. Nothing is checked until the batch is committed.
///
/// ```
/// use topicswap::exchange::{Batch, Binding, Topology};
///
/// let topology: Topology<u32> = Topology::new();
/// topology.declare_queue("blue", 1)?;
/// topology.bind(Binding::to_queue("amq.direct", "blue", "job"))?;
///
/// // Every job goes to one queue or the other: never to both, never to neither.
/// let mut batch = Batch::new();
/// batch.delete_queue("blue");
/// batch.declare_queue("green", 2);
/// batch.bind(Binding::to_queue("amq.direct", "green", "job"));
/// topology.commit(batch)?;
/// # Ok::<(), topicswap::exchange::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a batch changes nothing until it is committed"]
pub struct Batch<Q> {
    pub(super) operations: Vec<Operation<Q>>,
    pub(super) privileged: bool,
}

#[derive(Clone)]
pub(super) enum Operation<Q> {
    DeclareExchange(Exchange),
    DeleteExchange(Box<str>),
    DeclareQueue(Box<str>, Handle<Q>),
    DeleteQueue(Box<str>),
    Bind(Binding),
    Unbind(Binding),
}

/// The caller's handle on a queue, until the table takes it.
#[derive(Clone)]
pub(super) struct Handle<Q>(pub Option<Q>);

/// One at a time: a second panic while dropping a batch would abort the process.
impl<Q> Drop for Handle<Q> {
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}

impl<Q> Operation<Q> {
    pub(super) fn strip_line_ends(&mut self) {
        match self {
            Self::DeclareExchange(Exchange { name, .. })
            | Self::DeleteExchange(name)
            | Self::DeclareQueue(name, _)
            | Self::DeleteQueue(name) => strip_line_ends(name),
            Self::Bind(binding) | Self::Unbind(binding) => {
                strip_line_ends(&mut binding.source);
                strip_line_ends(&mut binding.destination);
            }
        }
    }
}

impl<Q> Batch<Q> {
    /// An empty batch, with the rights of a client. CR and LF are taken out of the names of its
    /// queues and exchanges.
    pub fn new() -> Self {
        Self { operations: Vec::new(), privileged: false }
    }

    /// An empty batch with the rights of the broker, which may declare and delete names that start
    /// with `amq.`: server-named queues, for one. Its names are taken as they are.
    pub fn privileged() -> Self {
        Self { privileged: true, ..Self::new() }
    }

    /// Adds an exchange. If one has that name already, the declarations must be equal.
    pub fn declare_exchange(&mut self, exchange: Exchange) {
        self.operations.push(Operation::DeclareExchange(exchange));
    }

    /// Removes an exchange, if there is one, with the bindings to it and from it.
    pub fn delete_exchange(&mut self, name: &str) {
        self.operations.push(Operation::DeleteExchange(name.into()));
    }

    /// Adds a queue, which routes will give as `handle`. If one has that name already, it keeps the
    /// handle that it has.
    pub fn declare_queue(&mut self, name: &str, handle: Q) {
        self.operations.push(Operation::DeclareQueue(name.into(), Handle(Some(handle))));
    }

    /// Removes a queue, if there is one, with the bindings to it.
    pub fn delete_queue(&mut self, name: &str) {
        self.operations.push(Operation::DeleteQueue(name.into()));
    }

    /// Adds a binding, both of whose ends must exist. Bindings are not counted: one unbind undoes
    /// any number of binds.
    pub fn bind(&mut self, binding: Binding) {
        self.operations.push(Operation::Bind(binding));
    }

    /// Removes the binding that equals this, if there is one.
    pub fn unbind(&mut self, binding: Binding) {
        self.operations.push(Operation::Unbind(binding));
    }

    /// The number of operations.
    #[must_use]
    pub fn len(&self) -> usize {
        self.operations.len()
    }

    /// Whether there are no operations.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }
}

impl<Q> Default for Batch<Q> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Q> fmt::Debug for Batch<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (len, privileged) = (self.len(), self.privileged);
        write!(f, "Batch {{ len: {len}, privileged: {privileged}, .. }}")
    }
}
