//! What makes a cache nearly free for keys that it cannot help, such as reply subjects.
//!
//! [`Sightings`] keeps a key out until it comes again. [`Sampler`] has most calls go straight to the
//! walk while few keys hit, and admits few keys while that gains nothing.

use std::mem;
use std::ops::Range;

use super::entries::Admission;
use crate::store::spread;

const FEWEST_SLOTS: usize = 16;
const MOST_SLOTS: usize = 1 << 20;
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
    /// For a cache of `max_keys`.
    pub fn new(max_keys: usize) -> Self {
        let slots = (max_keys / 2).clamp(FEWEST_SLOTS, MOST_SLOTS).next_power_of_two();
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
/// If a hit is likely to wait longer for memory than a walk would, so many in a row pay for one miss.
const SLOW_HITS_PER_MISS: u64 = 2;
/// To gather or to copy so many numbers of an answer takes about as long as a miss wastes.
const NUMBERS_PER_MISS: u64 = 16;
/// The most misses that hits can pay for in advance.
const MOST_CREDIT: u64 = 1024;
/// The calls to skip after a miss that nothing has paid for.
const SKIPS: Range<u32> = 24..40;
/// The same, once the credit has not been full for [`PATIENCE`] calls. Even rare looks cost, since
/// they find the cache cold. But the rarer they are, the later they notice keys that have begun to repeat.
const LONG_SKIPS: Range<u32> = 96..160;
const PATIENCE: u64 = 500_000;
/// To keep a short answer takes about as long as so many misses waste.
const MISSES_PER_ADMISSION: u64 = 12;
/// Admissions that look useless may waste as much as one miss in so many calls.
const CALLS_PER_WASTE: u64 = 4;
/// The calls without an admission for each entry that was in use when room was needed. So if all the
/// keys in a full cache keep coming, it all but stops exchanging them for others that are no better.
const CALLS_PER_SPARED: u64 = 8;

/// Counts hits and misses, and says which calls are worth a look and which keys a place.
pub(super) struct Sampler {
    pub hits: u64,
    /// Includes the calls that are still to be skipped.
    pub misses: u64,
    /// The misses that are paid for, by the hits up to `credited_hits` and in other ways.
    credit: u64,
    credited_hits: u64,
    /// The count of calls at which the credit was last full.
    last_paid_up: u64,
    /// The count of calls from which the next key may be admitted.
    next_admission: u64,
}

impl Sampler {
    /// A new cache looks at enough calls to meet `max_keys`, whether they hit or not.
    pub fn new(max_keys: usize) -> Self {
        let credit = MOST_CREDIT.max(max_keys as u64);
        Self { hits: 0, misses: 0, credit, credited_hits: 0, last_paid_up: 0, next_admission: 0 }
    }

    /// Gives credit for a hit that saved gathering so many `numbers`.
    #[inline(always)]
    pub fn saved(&mut self, numbers: usize) {
        self.earn(numbers as u64 / NUMBERS_PER_MISS);
    }

    #[inline]
    pub fn may_admit(&self) -> bool {
        self.calls() >= self.next_admission
    }

    /// Counts the `admission` of an answer with so many `numbers`. If it was useful and `may_hit`, it
    /// earns credit. If not, the next one must wait.
    pub fn admitted(&mut self, admission: Admission, numbers: usize, may_hit: bool) {
        let mut wait = CALLS_PER_SPARED * admission.spared as u64;
        if admission.is_wasted {
            wait += CALLS_PER_WASTE * (MISSES_PER_ADMISSION + numbers as u64 / NUMBERS_PER_MISS);
        } else if may_hit {
            self.earn(MISSES_PER_HIT);
        }
        self.next_admission = self.next_admission.max(self.calls() + wait);
    }

    /// Counts a look for the key of `hash` that missed. Gives the number of calls to skip next.
    #[inline]
    pub fn missed(&mut self, hash: u64, are_hits_slow: bool) -> u32 {
        let hits = self.hits - mem::replace(&mut self.credited_hits, self.hits);
        self.earn(if are_hits_slow { hits / SLOW_HITS_PER_MISS } else { hits * MISSES_PER_HIT });
        self.misses += 1;
        if self.credit >= MOST_CREDIT {
            self.last_paid_up = self.calls();
        }
        if let Some(left) = self.credit.checked_sub(1) {
            self.credit = left;
            return 0;
        }
        let range = if self.calls() - self.last_paid_up < PATIENCE { SKIPS } else { LONG_SKIPS };
        // The key decides how many calls are skipped after it. So keys that come in turn soon give
        // the same sample each time round, where a random one would seldom meet a key twice.
        let skips = range.start + (hash >> 32) as u32 % range.len() as u32;
        self.misses += u64::from(skips);
        skips
    }

    #[inline(always)]
    fn calls(&self) -> u64 {
        self.hits + self.misses
    }

    #[inline(always)]
    fn earn(&mut self, credit: u64) {
        self.credit = self.credit.max((self.credit + credit).min(MOST_CREDIT));
    }
}
