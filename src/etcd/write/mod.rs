//! Takes a node's writes to etcd, many to a transaction.
//!
//! A caller hands a `request` to the node's one `writer`. That works out the request's net `effect`,
//! has `capacity` admit it, and turns it into a `plan`. It gathers the plans of all that are waiting
//! in a `bundle`, makes any `repair` that they need, and sends the bundle as one transaction. `sync` is
//! the write that changes nothing, and `pieces` is for the one that is too large for a transaction.

mod bundle;
mod capacity;
mod effect;
mod pieces;
mod plan;
mod repair;
pub mod request;
pub mod sync;
pub mod writer;
