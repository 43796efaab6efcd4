//! The node's copy of the table.
//!
//! The router has each binding that routes. The `mirror` has what the router cannot: the `holders` of
//! each leased binding, and the keys that are not bindings. A `replica` changes the two together.
//! `subscription` reads a key as a change to the router.

pub mod holders;
pub mod mirror;
pub mod replica;
pub mod subscription;
