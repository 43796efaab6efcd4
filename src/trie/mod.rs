//! The trie: patterns to lists of numbers. It has no locks, threads or caller's types.
//!
//! It is a *burst trie*. Patterns lie whole, as *rows*, in leaves called *buckets*. A bucket that
//! grows too large bursts: a *node* takes the next word of its patterns off, or a *branch* divides
//! them by that word's hash. Nodes and branches hold only hashes, so they merely narrow the search.
//! The row has the last word on whether a key matches.
//!
//! ```text
//!                          ┌─ words ─▶ branch ─┬─▶ bucket   t1.sales.#      t1.*.order.paid   …
//!   root ─▶ node ──────────┤                   └─▶ bucket   t2.auth.user.*  t9.media.#        …
//!                          ├─ * ─────▶ bucket               *.billing.#     *.*.*.failed
//!                          ├─ # ─────▶ nothing
//!                          └─ end ───▶ nothing
//! ```
//!
//! Each bucket, node and branch is one block of the [`store`](crate::store). A change rewrites one
//! bucket and copies the few blocks above it, so a bucket's rows stay together at any age.
//!
//! [`mod@format`] is the only place that knows the bits. [`read`] works on a [`View`] of one version,
//! and [`mod@write`] is the [`Trie`] that makes the next. Start with [`read::untuned`], which is a whole
//! route in one function.

#[cfg(test)]
mod check;
mod dump;
mod format;
mod read;
mod stamps;
mod write;

#[cfg(test)]
pub(crate) use check::Census;
pub(crate) use format::{Entries, Entry, Path, Root, Row, RowAt, RowCopies, View, WordHasher};
#[cfg(test)]
pub(crate) use read::untuned;
pub(crate) use read::{
    BURST_KEYS, Burst, Collector, Found, Ordered, Relation, Search, Walk, changed_entries,
    changed_rows,
};
pub(crate) use stamps::{Anchor, Anchors, EVERY_KEY, StampRequest, StampTuning, Stamps};
pub(crate) use write::{Trie, Tuning};
