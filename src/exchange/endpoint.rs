//! Queues and exchanges, the *endpoints* of bindings, as a table holds them.
//!
//! Each is there twice. Its [`Target`] is the table's destination, and has what a route needs. Its
//! [`Endpoint`] has its name, and lies in the [`Directory`]. Keeping the names apart leaves a target
//! small and without a destructor of its own, so the table can keep it inline.

use std::any::Any;
use std::hash::{Hash, Hasher};

use super::declaration::{Exchange, Kind};
use crate::store::Objects;

pub(super) type Table<Q> = crate::table::Table<Target<Q>, ()>;

/// An endpoint's place in the directory. It is free again after the batch that deletes the endpoint.
pub(super) type Id = u32;

/// The exchange `""` is declared first, and never deleted.
pub(super) const DEFAULT_EXCHANGE: Declared =
    Declared { id: 0, kind: Kind::Direct, is_internal: false, has_alternate: false };

/// What a route needs of an exchange's declaration.
#[derive(Clone, Copy)]
pub(super) struct Declared {
    pub id: Id,
    pub kind: Kind,
    pub is_internal: bool,
    pub has_alternate: bool,
}

impl Declared {
    pub fn new(id: Id, exchange: &Exchange) -> Self {
        // An alternate of "" is accepted, but is not the default exchange.
        let has_alternate = exchange.alternate().is_some_and(|name| !name.is_empty());
        Self { id, kind: exchange.kind(), is_internal: exchange.is_internal(), has_alternate }
    }
}

/// A destination of the table. Only the id counts for `Eq` and `Hash`.
#[derive(Clone)]
pub(super) enum Target<Q> {
    Queue(Id, Q),
    Exchange(Declared),
    /// Stands in a change for a target that the table has already. Of equal destinations the table
    /// keeps the first, so this is never stored, and binding a queue does not clone its handle.
    Known(Id),
}

impl<Q> Target<Q> {
    pub fn id(&self) -> Id {
        match *self {
            Self::Queue(id, _) | Self::Exchange(Declared { id, .. }) | Self::Known(id) => id,
        }
    }

    #[inline]
    pub fn handle(&self) -> &Q {
        let Self::Queue(_, handle) = self else { unreachable!("this row leads only to queues") };
        handle
    }

    #[inline]
    pub fn exchange(&self) -> Option<Declared> {
        if let Self::Exchange(exchange) = *self { Some(exchange) } else { None }
    }
}

impl<Q> PartialEq for Target<Q> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl<Q> Eq for Target<Q> {}

impl<Q> Hash for Target<Q> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id().hash(hasher);
    }
}

#[derive(Clone)]
pub(super) enum Endpoint {
    Queue(Box<str>),
    Exchange(Exchange),
}

impl Endpoint {
    pub fn name(&self) -> &str {
        match self {
            Self::Queue(name) => name,
            Self::Exchange(exchange) => exchange.name(),
        }
    }

    pub fn exchange(&self) -> &Exchange {
        let Self::Exchange(exchange) = self else { unreachable!("the id is an exchange's") };
        exchange
    }
}

/// What is published with each version of the table, as its attachment.
pub(super) struct Directory {
    pub endpoints: Objects<Endpoint>,
    pub endpoint_bytes: usize,
    /// Not the table's own count, which is of entries: declarations and conditions among them.
    pub bindings: usize,
}

impl Directory {
    pub fn of<Q>(table: &Table<Q>) -> &Self {
        let attachment = table.attachment.as_deref().map(|attachment| attachment as &dyn Any);
        attachment.and_then(<dyn Any>::downcast_ref).expect("the editor attaches a directory")
    }
}
