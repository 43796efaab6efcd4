//! Queues and exchanges as the table holds them: the destinations of its bindings.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::declaration::{Exchange, Kind};
use super::directory::{Directory, Id};

pub(super) type Table<Q> = crate::table::Table<Target<Q>, ()>;

/// One version of a topology: what is published.
pub(super) struct Version<Q> {
    pub table: Table<Q>,
    pub directory: Arc<Directory>,
    pub directory_bytes: usize,
    /// Not the table's own count, which has declarations and conditions too.
    pub bindings: usize,
}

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
            Self::Queue(id, ..) | Self::Exchange(Declared { id, .. }) | Self::Known(id) => id,
        }
    }

    #[inline]
    pub fn handle(&self) -> &Q {
        let Self::Queue(.., handle) = self else { unreachable!("this row leads only to queues") };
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
