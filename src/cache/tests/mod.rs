//! The parts by themselves. A mistake in most of them costs only hits, so checks of the answers, such
//! as those in `table/tests/caching.rs`, would not show it.

mod admission;
mod entries;
mod index;
mod key;
mod lookup;
