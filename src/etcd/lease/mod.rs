//! The life of an owner after the writer has made it live.
//!
//! `renew` keeps this node live, and `leave` retires it. `sweep` retires the other owners that have
//! been dormant for too long, and deletes the claims of the retired.

pub mod leave;
pub mod renew;
pub mod sweep;
