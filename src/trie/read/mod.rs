//! Questions to one version of the trie. Nothing here writes to it, or to anything shared.
//!
//! | To find | Read |
//! |---|---|
//! | The rows that match a key, simply | [`untuned`] |
//! | The same, quickly | [`key`] prepares the key, [`walk`] finds the rows, and [`collect`] makes the result |
//! | The same for many keys at once | [`burst`] |
//! | The rows that cover a pattern, overlap it or are covered by it | [`search`] |
//! | Which of two rows is the more specific | [`specific`] |
//! | All rows, in an order that every version shares | [`ordered`] |
//! | The rows in which two versions differ | [`difference`] |

mod burst;
mod collect;
mod difference;
mod key;
mod ordered;
mod search;
mod specific;
#[cfg(any(test, doc))]
pub(crate) mod untuned;
mod walk;

pub(crate) use burst::{BURST_KEYS, Burst};
pub(crate) use collect::{Collector, Found};
pub(crate) use difference::{changed_entries, changed_rows};
pub(crate) use ordered::Ordered;
pub(crate) use search::{Relation, Search};
pub(crate) use walk::Walk;

/// The most that a thread keeps in one buffer between routes. A larger one is freed after use.
const KEPT_BYTES: usize = 256 << 10;

#[inline(always)]
fn is_too_large<T>(buffer: &Vec<T>) -> bool {
    buffer.capacity() > KEPT_BYTES / size_of::<T>()
}

/// The first `len` items of `buffer`, which is grown if it has fewer. It is never cut short, so a
/// route that fits writes no length and checks no capacity. The items hold what the last use left.
#[inline(always)]
fn grown_to<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        std::hint::cold_path();
        buffer.resize(len, T::default());
    }
    &mut buffer[..len]
}
