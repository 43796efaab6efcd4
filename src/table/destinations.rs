//! The writer's index of destinations: the id of each, and the rows that it is in.
//!
//! The trie holds a destination as a small number, its *id*. A bind must find the id that an equal
//! destination already has, and `unbind_all` must find every pattern that it is bound to. Readers need
//! neither, so this is an ordinary hash map that only the writer sees.
//!
//! ```text
//!   hash("ann") ─▶ id 7, in rows 12 and 40
//! ```

use std::collections::BTreeSet;

use crate::store::{Hashed, Map, ObjectWriter};
use crate::trie::Entry;

/// A destination that the table holds, because it has a binding.
#[derive(Clone, Copy)]
pub(super) struct StoredDestination {
    pub hash: u32,
    pub id: u32,
}

impl StoredDestination {
    /// The label of this destination's entries in the trie.
    #[inline]
    pub fn label(self) -> u64 {
        Entry::label_of(self.hash, self.id)
    }
}

struct Record {
    stored: StoredDestination,
    rows: RowIds,
}

impl Hashed for Record {
    fn hash(&self) -> u32 {
        self.stored.hash
    }
}

/// The row ids that fit in a record of half a cache line.
const FEW: usize = 5;

/// The rows that one destination is in. Most have few, and need no allocation for them.
enum RowIds {
    Few {
        len: u8,
        ids: [u32; FEW],
    },
    #[expect(clippy::box_collection, reason = "unboxed, it would make every record larger")]
    Many(Box<BTreeSet<u32>>),
}

impl RowIds {
    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Few { len, .. } => usize::from(*len),
            Self::Many(ids) => ids.len(),
        }
    }

    fn iter(&self) -> impl Iterator<Item = u32> {
        let (few, many) = match self {
            Self::Few { len, ids } => (&ids[..usize::from(*len)], None),
            Self::Many(ids) => (&[][..], Some(ids.iter())),
        };
        few.iter().chain(many.into_iter().flatten()).copied()
    }

    #[inline]
    fn add(&mut self, row: u32) {
        match self {
            Self::Few { len, ids } if usize::from(*len) < FEW => {
                ids[usize::from(*len)] = row;
                *len += 1;
            }
            Self::Few { .. } => *self = Self::Many(Box::new(self.iter().chain([row]).collect())),
            Self::Many(ids) => _ = ids.insert(row),
        }
    }

    #[inline]
    fn remove(&mut self, row: u32) {
        match self {
            Self::Few { len, ids } => {
                let index = ids.iter().position(|&id| id == row).expect("a binding is indexed");
                *len -= 1;
                ids[index] = ids[usize::from(*len)];
            }
            Self::Many(ids) => {
                ids.remove(&row);
                if ids.len() < FEW {
                    let mut few = Self::Few { len: 0, ids: [0; FEW] };
                    ids.iter().for_each(|&id| few.add(id));
                    *self = few;
                }
            }
        }
    }

    /// About what the set has allocated: a box, and nodes of 56 bytes for about seven ids each.
    #[inline]
    fn bytes(&self) -> usize {
        match self {
            Self::Few { .. } => 0,
            Self::Many(ids) => size_of::<BTreeSet<u32>>() + 8 * ids.len().max(7),
        }
    }
}

pub(super) struct Destinations<D> {
    pub objects: ObjectWriter<D>,
    index: Map<Record>,
    set_bytes: usize,
}

impl<D: Clone + Eq> Destinations<D> {
    pub fn new() -> Self {
        Self { objects: ObjectWriter::default(), index: Map::default(), set_bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// The stored destination that equals `destination`. Runs the caller's `Eq`.
    #[inline]
    pub fn find(&self, hash: u32, destination: &D) -> Option<StoredDestination> {
        let objects = self.objects.as_ref();
        let record = self.index.find(hash, |record| objects.get(record.stored.id) == destination);
        record.map(|record| record.stored)
    }

    /// Gives an id to a destination that is about to get its first binding.
    #[inline]
    pub fn add(&mut self, hash: u32, destination: D) -> StoredDestination {
        let stored = StoredDestination { hash, id: self.objects.insert(destination) };
        self.index.insert(Record { stored, rows: RowIds::Few { len: 0, ids: [0; FEW] } });
        stored
    }

    #[inline]
    pub fn add_row(&mut self, stored: StoredDestination, row: u32) {
        self.change_rows(stored, |rows| rows.add(row));
    }

    /// Takes the destination out of `row`, and gives it back if it has other bindings. Otherwise its
    /// id is given up, and an equal destination that is bound later is a new one.
    #[inline]
    pub fn remove_row(&mut self, stored: StoredDestination, row: u32) -> Option<StoredDestination> {
        let has_others = self.change_rows(stored, |rows| rows.remove(row)) > 0;
        // [last-binding] The id may be used again only when no binding refers to it.
        if !has_others {
            self.index.remove(stored.hash, |record| record.stored.id == stored.id);
            self.objects.remove(stored.id);
        }
        has_others.then_some(stored)
    }

    pub fn rows(&self, stored: StoredDestination) -> impl Iterator<Item = u32> {
        self.record(stored).rows.iter()
    }

    pub fn first_row(&self, stored: StoredDestination) -> u32 {
        self.rows(stored).next().expect("a stored destination has a binding")
    }

    pub fn row_count(&self, stored: StoredDestination) -> usize {
        self.record(stored).rows.len()
    }

    /// An upper bound on the bindings of a destination with this hash. It runs no caller's code.
    pub fn rows_at_most(&self, hash: u32) -> usize {
        let mut rows = 0;
        self.index.find(hash, |record| {
            rows += record.rows.len();
            false
        });
        rows
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.objects.bytes() + self.index.bytes() + self.set_bytes
    }

    fn record(&self, stored: StoredDestination) -> &Record {
        let record = self.index.find(stored.hash, |record| record.stored.id == stored.id);
        record.expect("a destination with an id is indexed")
    }

    /// Applies `change` to the destination's rows, and gives their number afterwards.
    #[inline]
    fn change_rows(
        &mut self,
        stored: StoredDestination,
        change: impl FnOnce(&mut RowIds),
    ) -> usize {
        let record = self.index.find_mut(stored.hash, |record| record.stored.id == stored.id);
        let rows = &mut record.expect("a destination with an id is indexed").rows;
        self.set_bytes -= rows.bytes();
        change(rows);
        self.set_bytes += rows.bytes();
        rows.len()
    }
}
