//! A hash map for the writer that never rehashes as a whole.
//!
//! An ordinary map of a million entries moves them all when it grows, and every writer would wait
//! for that. This one is a shallow tree of small hash tables, its *leaves*. A full leaf becomes a
//! *fan* of sixteen, chosen by the next four bits of the hash, and a nearly empty fan becomes one leaf
//! again. A *shard* is either of the two.

use std::mem;

use hashbrown::HashTable;

use super::Work;

/// The most entries in one leaf: what 512 buckets hold. Rehashing them takes some microseconds.
const LEAF_ENTRIES: usize = 448;
const FAN_BITS: u32 = 4;
const FAN: usize = 1 << FAN_BITS;

/// An entry that carries its own hash, so that moving it never runs a caller's `Hash`.
pub(crate) trait Hashed {
    fn hash(&self) -> u32;
}

/// A hash of an id. Different ids get different hashes, and neighbours get distant ones.
#[inline]
pub(crate) fn spread(id: u32) -> u32 {
    // 2^32 divided by the golden ratio: Knuth's multiplicative hashing.
    id.wrapping_mul(0x9e37_79b9)
}

/// Mixes two numbers into a hash: the halves of their product, laid over each other.
#[inline(always)]
pub(crate) fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

pub(crate) struct Map<T> {
    root: Shard<T>,
    bytes: usize,
}

enum Shard<T> {
    Leaf(HashTable<T>),
    Fan { len: usize, shards: Box<[Shard<T>; FAN]> },
}

impl<T> Default for Map<T> {
    fn default() -> Self {
        Self { root: Shard::Leaf(HashTable::new()), bytes: 0 }
    }
}

impl<T: Hashed> Map<T> {
    pub fn len(&self) -> usize {
        self.root.len()
    }

    /// What the map has allocated, apart from what its entries own.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn find(&self, hash: u32, mut is_it: impl FnMut(&T) -> bool) -> Option<&T> {
        let (mut shard, mut bits) = (&self.root, hash);
        loop {
            match shard {
                Shard::Fan { shards, .. } => shard = &shards[take_index(&mut bits)],
                Shard::Leaf(leaf) => {
                    return leaf.find(widen(hash), |entry| entry.hash() == hash && is_it(entry));
                }
            }
        }
    }

    #[inline]
    pub fn find_mut(&mut self, hash: u32, is_it: impl Fn(&T) -> bool) -> Option<&mut T> {
        let (mut shard, mut bits) = (&mut self.root, hash);
        loop {
            match shard {
                Shard::Fan { shards, .. } => shard = &mut shards[take_index(&mut bits)],
                Shard::Leaf(leaf) => {
                    return leaf
                        .find_mut(widen(hash), |entry| entry.hash() == hash && is_it(entry));
                }
            }
        }
    }

    /// Adds an entry that is not there.
    #[inline]
    pub fn insert(&mut self, entry: T) {
        self.root.insert(entry, 0, &mut self.bytes);
    }

    /// Removes an entry that is there.
    #[inline]
    pub fn remove(&mut self, hash: u32, is_it: impl Fn(&T) -> bool) -> T {
        self.root.remove(hash, 0, &|entry| entry.hash() == hash && is_it(entry), &mut self.bytes)
    }
}

impl<T: Hashed> Shard<T> {
    fn len(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len(),
            Self::Fan { len, .. } => *len,
        }
    }

    /// Adds `entry` to this shard, to which `used` bits of its hash have led.
    fn insert(&mut self, entry: T, used: u32, bytes: &mut usize) {
        if let Self::Leaf(leaf) = self
            && leaf.len() == leaf.capacity()
        {
            // The leaf is grown here, because hashbrown would double one that is full of tombstones.
            let len = leaf.len();
            let can_split = len >= LEAF_ENTRIES && used < u32::BITS;
            let roomier = if can_split { Self::fan() } else { Self::leaf(len + len / 8 + 1) };
            self.rebuild_as(roomier, used, bytes);
        }
        match self {
            Self::Leaf(leaf) => {
                leaf.insert_unique(widen(entry.hash()), entry, |entry| widen(entry.hash()));
            }
            Self::Fan { len, shards } => {
                *len += 1;
                let shard = &mut shards[take_index(&mut (entry.hash() << used))];
                shard.insert(entry, used + FAN_BITS, bytes);
            }
        }
    }

    fn remove(
        &mut self,
        hash: u32,
        used: u32,
        is_it: &impl Fn(&T) -> bool,
        bytes: &mut usize,
    ) -> T {
        let (entry, is_sparse) = match self {
            Self::Leaf(leaf) => {
                let entry = leaf.find_entry(widen(hash), is_it).ok();
                let (entry, _) = entry.expect("only an entry that is there is removed").remove();
                (entry, leaf.num_buckets() > 8.max(4 * leaf.len()))
            }
            Self::Fan { len, shards } => {
                *len -= 1;
                let shard = &mut shards[take_index(&mut (hash << used))];
                (shard.remove(hash, used + FAN_BITS, is_it, bytes), *len < LEAF_ENTRIES / 4)
            }
        };
        if is_sparse {
            self.rebuild_as(Self::leaf(self.len() + self.len() / 8 + 1), used, bytes);
        }
        entry
    }

    fn leaf(capacity: usize) -> Self {
        Self::Leaf(HashTable::with_capacity(capacity))
    }

    fn fan() -> Self {
        Self::Fan { len: 0, shards: Box::new([(); FAN].map(|()| Self::leaf(0))) }
    }

    fn own_bytes(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.allocation_size(),
            Self::Fan { .. } => size_of::<[Self; FAN]>(),
        }
    }

    #[cold]
    fn rebuild_as(&mut self, empty: Self, used: u32, bytes: &mut usize) {
        *bytes += empty.own_bytes();
        let mut old = vec![mem::replace(self, empty)];
        while let Some(shard) = old.pop() {
            *bytes -= shard.own_bytes();
            match shard {
                Self::Fan { shards, .. } => old.extend(*shards),
                Self::Leaf(leaf) => {
                    Work::Entries.count(leaf.len());
                    leaf.into_iter().for_each(|entry| self.insert(entry, used, bytes));
                }
            }
        }
    }
}

/// Takes the top bits off `bits`, to choose among a fan's shards.
#[inline]
fn take_index(bits: &mut u32) -> usize {
    let index = *bits >> (u32::BITS - FAN_BITS);
    *bits <<= FAN_BITS;
    index as usize
}

/// Makes the 64-bit hash that hashbrown wants. It filters entries by the top seven bits, and the
/// top bits of our hash are the same all through a shard, so they have to be mixed first.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(spread(hash)) << 32 | u64::from(hash)
}
