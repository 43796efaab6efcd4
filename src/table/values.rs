//! The values of bindings, and what an entry holds of one: its id, and the version that bound it.
//!
//! Ids are used again, and values cannot be compared. The version is what lets `since` tell a value
//! that was replaced from one that stayed.

use std::mem;

use crate::store::ObjectWriter;

/// Whether `V` carries no information, like `()`. Entries then store no value, and all share the
/// first that was bound.
pub(super) const fn is_unit<V>() -> bool {
    size_of::<V>() == 0 && !mem::needs_drop::<V>()
}

#[inline]
pub(super) fn id_of(stored: u64) -> u32 {
    stored as u32
}

/// Whether two entries surely hold the value of one bind. An entry has 32 bits of the version, which
/// prove nothing about tables that are further apart.
pub(super) fn is_same<V>(stored: u64, other: u64, versions_apart: u64) -> bool {
    is_unit::<V>() || stored == other && versions_apart <= u64::from(u32::MAX)
}

pub(super) struct Values<V> {
    pub objects: ObjectWriter<V>,
    has_unit: bool,
}

impl<V: Clone> Values<V> {
    pub fn new() -> Self {
        Self { objects: ObjectWriter::default(), has_unit: false }
    }

    /// Stores `value` in place of an entry's `previous` one, and gives the number for the entry to hold.
    #[inline]
    pub fn put(&mut self, previous: Option<u64>, value: V, version: u64) -> u64 {
        if !is_unit::<V>() {
            let id = match previous {
                Some(stored) => self.objects.replace(id_of(stored), value),
                None => self.objects.insert(value),
            };
            return version << 32 | u64::from(id);
        }
        if !mem::replace(&mut self.has_unit, true) {
            self.objects.insert(value);
        }
        0
    }

    #[inline]
    pub fn remove(&mut self, stored: u64) {
        if !is_unit::<V>() {
            self.objects.remove(id_of(stored));
        }
    }
}
