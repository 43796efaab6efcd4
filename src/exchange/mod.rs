//! RabbitMQ's routing model: a graph of exchanges and queues, read without locks.
//!
//! A [`Topology`] is one virtual host. It has direct, fanout, topic and headers exchanges, bindings
//! between exchanges, alternates, and `CC` and `BCC` keys. It is published whole, so a message that
//! crosses several exchanges sees one version of them all.
//!
//! ```
//! use topicswap::exchange::{Batch, Binding, Exchange, Fields, Kind, Topology};
//!
//! let topology: Topology<u32> = Topology::new();
//! let mut batch = Batch::new();
//! batch.declare_exchange(Exchange::new("orders", Kind::Topic).with_alternate("amq.fanout"));
//! batch.declare_queue("eu_team", 1);
//! batch.declare_queue("strays", 2);
//! batch.bind(Binding::to_queue("orders", "eu_team", "order.*.eu"));
//! batch.bind(Binding::to_queue("amq.fanout", "strays", ""));
//! topology.commit(batch)?;
//!
//! let no_headers = Fields::new();
//! assert!(topology.route("orders", "order.paid.eu", &no_headers)?.iter().eq(&[1]));
//! assert!(topology.route("orders", "order.paid.us", &no_headers)?.iter().eq(&[2]));
//! assert_eq!(topology.route("invoices", "", &no_headers).unwrap_err().reply_code(), 404);
//! # Ok::<(), topicswap::exchange::Error>(())
//! ```

// What callers hand in.
mod batch;
mod declaration;
mod error;
mod fields;
// How a topology lies in one table.
mod directory;
mod encoding;
mod layout;
mod lookup;
mod target;
// Reading it.
mod message;
mod routes;
mod snapshot;
mod trace;
mod traversal;
// Changing it.
mod editor;
mod receipt;
mod submit;
mod transaction;
// Both.
mod topology;

#[cfg(test)]
mod tests;

pub use batch::Batch;
pub use declaration::{Binding, Destination, Exchange, Kind};
pub use error::{Cause, Error};
pub use fields::{Fields, FieldsIter, Value};
pub use receipt::Receipt;
pub use routes::{Queues, Routes};
pub use snapshot::Snapshot;
pub use submit::{QueueFull, Ticket};
pub use topology::Topology;
pub use trace::{Arrival, Visit};
