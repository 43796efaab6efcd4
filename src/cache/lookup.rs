//! One call's way through a cache, in two steps.
//!
//! 1. [`Cache::recall`] finds the key's entry, and gives its answer if that is right in the table.
//!    It is all that a hit runs.
//! 2. After a miss, [`Cache::learn`] walks for an answer that is worth keeping. For any other key
//!    the caller walks, just as if there were no cache.

use super::admission::{Sampler, Sightings};
use super::answer::{Answer, Call};
use super::entries::{Entries, Position};
use super::entry::{Entry, Question};
use super::index::MOST_SETS;
use crate::table::{Hold, Table};

/// An entry, its set and its sighting take at most two thirds of this. So with no more keys than
/// the limit on bytes allows at this rate, the rest is left for long answers.
const LEAST_BYTES_PER_KEY: usize = 256;
/// One in so many misses is reported to the writer. Each report writes to shared memory.
const MISSES_PER_REPORT: u64 = 8;
/// The entries that fit in the cache of a processor's core, at half a megabyte.
const KEYS_NEAR_THE_CORE: usize = 4096;

pub(crate) struct Cache {
    entries: Entries,
    sampler: Sampler,
    sightings: Sightings,
    /// The misses of keys that it has.
    stale: u64,
}

impl Cache {
    /// An empty cache. The limit on bytes includes its own.
    #[cold]
    pub(super) fn new(max_keys: usize, max_bytes: usize) -> Box<Self> {
        let max_keys = max_keys.min(max_bytes / LEAST_BYTES_PER_KEY).min(MOST_SETS);
        let sightings = Sightings::new(max_keys);
        let max_bytes = max_bytes.saturating_sub(size_of::<Self>() + sightings.bytes());
        let entries = Entries::new(max_keys, max_bytes);
        Box::new(Self { entries, sampler: Sampler::new(max_keys), sightings, stale: 0 })
    }

    pub fn keys(&self) -> usize {
        self.entries.len()
    }

    pub fn hits(&self) -> u64 {
        self.sampler.hits
    }

    pub fn misses(&self) -> u64 {
        self.sampler.misses
    }

    /// The entry is found before the table is loaded, so that the processor overlaps the two.
    #[inline(always)]
    pub(super) fn recall<'a, D: 'a, V: 'a, H: Hold<'a, Table<D, V>>>(
        &mut self,
        router: u64,
        call: Call,
        key: &[u8],
        load: impl FnOnce() -> H,
    ) -> (H, Option<Answer>) {
        let entry = self.entries.find(Question::new(router, call), key);
        let held = load();
        let Some(entry) = entry else { return (held, None) };
        if !entry.revalidate(held.get()) || call == Call::Matches && entry.lacks_wanted_patterns() {
            return (held, None);
        }
        self.sampler.hits += 1;
        entry.count_hit();
        let answer = entry.answer();
        if let (Call::Route, Answer::Shared(record)) = (call, &answer) {
            self.sampler.saved(record.numbers().len());
        }
        (held, Some(answer))
    }

    /// Counts a miss of the valid `key`. If its answer is worth keeping, walks for it. Also gives the
    /// number of calls to skip next.
    #[inline(never)]
    pub(super) fn learn<D, V>(
        &mut self,
        table: &Table<D, V>,
        call: Call,
        key: &[u8],
    ) -> (Option<Answer>, u32) {
        self.entries.link_some();
        let question = Question::new(table.router(), call);
        let Some(position) = self.entries.position(question, key) else { return (None, 0) };
        let answer = match position.place {
            // An old snapshot must not take the place of a newer table's answer.
            Some(place) if self.entries.at(place).epoch() > table.epoch => None,
            Some(place) => Some(self.refresh(table, call, key, position, place)),
            None if self.sampler.may_admit() && self.sightings.is_second(position.hash) => {
                Some(self.admit(table, call, key, position))
            }
            None => None,
        };
        // An entry takes about as much memory as a binding, and the smaller of the two is the warmer.
        let are_hits_slow = self.entries.len() > table.len.max(KEYS_NEAR_THE_CORE);
        (answer, self.sampler.missed(position.hash, are_hits_slow))
    }

    /// Walks for a key that is new to the cache.
    #[inline(never)]
    fn admit<D, V>(
        &mut self,
        table: &Table<D, V>,
        call: Call,
        key: &[u8],
        position: Position,
    ) -> Answer {
        table.ask_for_stamps();
        self.keep(position, Entry::new(table, call, key, &table.anchors(key)), true)
    }

    /// Walks again for the key whose entry, at `place`, is stale or lacks patterns.
    #[inline(never)]
    fn refresh<D, V>(
        &mut self,
        table: &Table<D, V>,
        call: Call,
        key: &[u8],
        position: Position,
        place: usize,
    ) -> Answer {
        let stale = self.entries.at(place);
        let (anchors, has_hit) = (stale.anchors(), stale.hits() > 0);
        let call = if stale.are_patterns_wanted() { Call::Patterns } else { call };
        if let Some(stamps) = table.stamps()
            && self.stale.is_multiple_of(MISSES_PER_REPORT)
        {
            stamps.report_miss(&anchors, stale.epoch());
        }
        self.stale += 1;
        let mut entry = Entry::new(table, call, key, &anchors);
        entry.mark_used();
        self.keep(position, entry, has_hit)
    }

    fn keep(&mut self, position: Position, entry: Entry, may_hit: bool) -> Answer {
        let answer = entry.answer();
        let admission = self.entries.keep(position, entry);
        self.sampler.admitted(admission, answer.numbers().len(), may_hit);
        answer
    }
}
