//! Remembering answers, so that a key that comes again needs no walk.
//!
//! A cache belongs to one thread or one caller, so nothing here is locked. It maps a key to an
//! *entry*, which has the answer as ids, and the epoch of the table that gave it. Shown a table of
//! another epoch, the entry asks that table's [`Stamps`](crate::trie::Stamps) whether any change in
//! between could have matched its key. Entries hold only numbers and text, so one cache serves any
//! number of routers, and keeps nothing of theirs alive.
//!
//! | For | Read |
//! |---|---|
//! | One call's way through a cache | [`lookup`] |
//! | What is remembered, and why it stays right | [`answer`], [`entry`] |
//! | Finding an entry | [`key`], [`index`] |
//! | Making room, within a limit | [`entries`] |
//! | Paying little for keys that never repeat | [`admission`] |
//! | Who has a cache | [`owners`] |

mod admission;
mod answer;
mod entries;
mod entry;
mod index;
mod key;
mod lookup;
mod owners;

pub(crate) use answer::{Answer, Call, Record};
pub use owners::RouteCache;
pub(crate) use owners::{Owner, ThisThread};

#[cfg(test)]
mod tests;
