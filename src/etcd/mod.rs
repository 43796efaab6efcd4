//! One routing table across many machines, kept in [etcd](https://etcd.io).
//!
//! etcd holds the truth. Each [`Node`] projects it into a router of its own and routes from that,
//! so routing never touches the network and goes on through a short outage.
//! Writes go through etcd.
//!
//! ```no_run
//! use topicswap::etcd::{Lifetime, Node, Options};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let options = Options::new(["10.0.0.1:2379", "10.0.0.2:2379"], "/shop/routes/");
//! let node: Node<String> = Node::join(options).await?;
//!
//! node.bind("order.#", "audit").await?;
//! node.bind_with("order.*.eu", "client-7", b"qos=1", Lifetime::Leased).await?;
//! assert_eq!(node.route("order.created.eu")?.len(), 2);
//!
//! // Each order also goes to one of the packers, whichever nodes they joined on.
//! node.join_group("order.#", "packers", "client-7", b"", Lifetime::Leased).await?;
//!
//! node.leave().await?; // Every node drops client-7 and keeps audit.
//! # Ok(())
//! # }
//! ```
//!
//! `docs/etcd.md` gives the guarantees, the limits and what happens in each failure.

// Data flows one way. `write` and `lease` send transactions and never change the router. `follow`
// receives what etcd decided, and applies it to the `copy`. All three reach etcd through `store`, and
// meet in `state`. Start with `view`, which explains how leased bindings are stored.
mod backoff;
mod batch;
mod copy;
mod destination;
mod error;
mod follow;
mod lease;
mod node;
mod options;
mod state;
mod status;
mod store;
mod view;
mod write;

pub use batch::{Batch, Lifetime};
pub use destination::{Destination, Value};
pub use error::Error;
pub use node::Node;
pub use options::Options;
pub use status::{SkippedKey, Status};
pub use write::request::Receipt;
