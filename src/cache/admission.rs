//! Two filters that make a cache nearly free for keys that never repeat, such as reply subjects.
//!
//! [`Sightings`] keeps a key out until it comes again. [`Sampler`] has most calls go straight to the
//! walk while few keys hit.

use std::ops::Range;

use crate::store::spread;

const FEWEST_SLOTS: usize = 16;
const MOST_SLOTS: usize = 1 << 16;
const EMPTY: u32 = 0;

/// The hashes of keys that have come once. One stays until about as many others have come as there
/// are slots.
pub(super) struct Sightings {
    /// A power of two of them. The low half of a hash chooses one, to hold the high half.
    slots: Box<[u32]>,
    /// First sightings so far.
    count: u32,
}

impl Sightings {
    /// For a cache of `max_keys`. With more slots, a full cache would swap keys that seldom come
    /// for others that come no more often.
    pub fn new(max_keys: usize) -> Self {
        let slots = (max_keys / 4).clamp(FEWEST_SLOTS, MOST_SLOTS).next_power_of_two();
        Self { slots: vec![EMPTY; slots].into(), count: 0 }
    }

    /// Notes `hash`, and says whether it had been noted already.
    #[inline]
    pub fn is_second(&mut self, hash: u64) -> bool {
        let slot = &mut self.slots[hash as usize & (self.slots.len() - 1)];
        let hash = ((hash >> 32) as u32).max(EMPTY + 1);
        if *slot == hash {
            *slot = EMPTY;
            return true;
        }
        self.count = self.count.wrapping_add(1);
        // Two keys that share a slot and come by turns would keep each other out for ever, so the
        // one that is there stays as often as not.
        let takes_slot = (*slot == EMPTY) | (spread(hash ^ self.count) >> 31 == 0);
        *slot = std::hint::select_unpredictable(takes_slot, hash, *slot);
        false
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }
}

/// A hit saves several times what a miss wastes, so it pays for this many.
const MISSES_PER_HIT: u64 = 4;
/// The misses in a row that a cache takes before it starts to sample.
const MOST_CREDIT: u64 = 1024;
/// The calls to skip after a miss that nothing has paid for.
const SKIPS: Range<u32> = 8..16;

/// Counts hits and misses, and says which calls are worth a look.
pub(super) struct Sampler {
    pub hits: u64,
    pub misses: u64,
    /// The misses that are paid for, by the hits up to `credited_hits`.
    credit: u64,
    credited_hits: u64,
    skips: u32,
}

impl Sampler {
    pub fn new() -> Self {
        Self { hits: 0, misses: 0, credit: MOST_CREDIT, credited_hits: 0, skips: 0 }
    }

    /// Says whether this call is to go straight to the walk, and if so counts it as a miss.
    #[inline(always)]
    pub fn skips(&mut self) -> bool {
        let Some(left) = self.skips.checked_sub(1) else { return false };
        (self.misses, self.skips) = (self.misses + 1, left);
        true
    }

    /// Counts a look for the key of `hash` that missed. A key that `is_admitted` promises hits, and
    /// pays as one does.
    #[inline]
    pub fn missed(&mut self, hash: u64, is_admitted: bool) {
        let paying = self.hits - self.credited_hits + u64::from(is_admitted);
        let credit = (self.credit + MISSES_PER_HIT * paying).min(MOST_CREDIT);
        if credit == 0 {
            // The key says how many, so keys that come in turn soon give the same sample each time
            // round. Any other sample would seldom meet a key twice.
            self.skips = SKIPS.start + (hash >> 32) as u32 % SKIPS.len() as u32;
        }
        (self.credit, self.credited_hits) = (credit.saturating_sub(1), self.hits);
        self.misses += 1;
    }
}
