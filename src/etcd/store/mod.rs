//! The table as etcd holds it, and the requests that reach it.
//!
//! `layout` spells the table's keys and `format` its format record. `connection` carries requests to
//! one member, and `fault` says what a failed one means. `reads` lists the table at a revision, and
//! `operation` builds transactions within etcd's limits.

pub mod connection;
pub mod fault;
pub mod format;
pub mod layout;
pub mod operation;
pub mod reads;
