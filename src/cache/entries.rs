//! A cache's entries, within its limits on keys and on bytes.
//!
//! No step goes over all of them, so no route pauses. They lie in small *pages*, which never move.
//! An index that has become too small is replaced by an empty one, which each miss then fills in a
//! little. To make room, a hand goes round the entries and evicts the first that has not been used
//! since it last passed: the CLOCK algorithm.

use std::mem;
use std::ops::Range;

use super::entry::{Entry, Question};
use super::index::Index;
use super::key::{Key, KeyHasher};

/// With fewer, the list of pages would fall out of the nearest cache.
const PAGE: usize = 16;
/// Enough that a handful of keys hardly ever fill one.
const FEWEST_SETS: usize = 64;
/// The entries that one miss adds to a new index.
const LINKS_PER_MISS: usize = 32;
/// The hand evicts this entry, used or not, if all before it were used.
const LONGEST_SWEEP: usize = 16;
/// An answer that needs more entries to go is not kept.
const MOST_EVICTIONS: usize = 64;
/// An entry with so many hits has paid for its admission and its eviction.
const HITS_THAT_PAY: u8 = 4;
/// No router takes a longer key, and its refusal should not wait for a hash.
const LONGEST_KEY: usize = u16::MAX as usize;
/// One answer may take this part of the limit on bytes.
const LARGEST_SHARE: usize = 4;

/// A key's hash, and the place of its entry if it has one.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub hash: u64,
    pub place: Option<usize>,
}

/// What it took to keep an entry.
#[derive(Default)]
pub(super) struct Admission {
    /// It was not kept after all, or it evicted an entry that had yet to pay.
    pub is_wasted: bool,
    /// The entries that the hand passed over because they were in use.
    pub spared: usize,
}

pub(super) struct Entries {
    hasher: KeyHasher,
    index: Index,
    /// The first `len` entries are in use, and the rest of the last page is vacant.
    #[expect(clippy::vec_box, reason = "growing must not copy the entries")]
    pages: Vec<Box<[Entry; PAGE]>>,
    len: usize,
    /// The places that the index may still lack. Until it has them, their keys miss.
    unlinked: Range<usize>,
    /// The place at which the search for an entry to evict goes on.
    hand: usize,
    /// What the entries have allocated.
    record_bytes: usize,
    max_keys: usize,
    max_bytes: usize,
}

impl Entries {
    pub fn new(max_keys: usize, max_bytes: usize) -> Self {
        Self {
            hasher: KeyHasher::random(),
            index: Index::default(),
            pages: Vec::new(),
            len: 0,
            unlinked: 0..0,
            hand: 0,
            record_bytes: 0,
            max_keys,
            max_bytes,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The entry of `text`. Each of the two usual ranges of length gets its own copy of the search.
    #[inline(always)]
    pub fn find(&mut self, question: Question, text: &[u8]) -> Option<&mut Entry> {
        match text.len() {
            8..=32 => self.find_key(question, Key::new(text)),
            33..=64 => self.find_key(question, Key::new(text)),
            _ => self.find_unusual(question, text),
        }
    }

    #[inline(never)]
    fn find_unusual(&mut self, question: Question, text: &[u8]) -> Option<&mut Entry> {
        let place = self.position(question, text)?.place?;
        Some(self.at(place))
    }

    #[inline(always)]
    fn find_key(&mut self, question: Question, key: Key<'_>) -> Option<&mut Entry> {
        let place = self.position_of(question, &key).place?;
        Some(&mut self.pages.get_mut(place / PAGE)?[place % PAGE])
    }

    /// Where the entry of `text` is or would be, unless it is too long to have one.
    pub fn position(&self, question: Question, text: &[u8]) -> Option<Position> {
        (text.len() <= LONGEST_KEY).then(|| self.position_of(question, &Key::new(text)))
    }

    #[inline(always)]
    fn position_of(&self, question: Question, key: &Key<'_>) -> Position {
        let hash = self.hasher.hash(question.0, key);
        let place = self.index.find(hash);
        let page = self.pages.get(place / PAGE);
        let is_there = page.is_some_and(|page| page[place % PAGE].is_for(question, key));
        Position { hash, place: is_there.then_some(place) }
    }

    #[inline(always)]
    pub fn at(&mut self, place: usize) -> &mut Entry {
        &mut self.pages[place / PAGE][place % PAGE]
    }

    /// Keeps `entry` if it can. `position` is what [`position`](Self::position) has just said of its key.
    pub fn keep(&mut self, position: Position, entry: Entry) -> Admission {
        let mut admission = Admission::default();
        if entry.bytes() > self.max_bytes / LARGEST_SHARE {
            if let Some(stale) = position.place {
                self.remove(stale);
            }
            return Admission { is_wasted: true, ..admission };
        }
        if let Some(place) = position.place
            && self.bytes() + entry.bytes() <= self.max_bytes + self.at(place).bytes()
        {
            self.record_bytes += entry.bytes();
            self.record_bytes -= mem::replace(self.at(place), entry).bytes();
            return admission;
        }
        let mut victim = self.index.displaced_by(position.hash);
        for _ in 0..MOST_EVICTIONS {
            if let Some(place) = victim {
                admission.is_wasted |= self.remove(place).hits() < HITS_THAT_PAY;
            }
            if self.has_room_for(&entry) {
                self.push(position.hash, entry);
                return admission;
            }
            victim = self.choose_victim(&mut admission.spared);
        }
        Admission { is_wasted: true, ..admission }
    }

    fn has_room_for(&self, entry: &Entry) -> bool {
        let mut bytes = self.bytes() + entry.bytes();
        if self.len == self.index.capacity() {
            bytes += Index::bytes_of(self.len.max(FEWEST_SETS));
        }
        if self.len == PAGE * self.pages.len() {
            // The list of pages may double.
            bytes += size_of::<[Entry; PAGE]>() + self.pages.capacity().max(4) * size_of::<usize>();
        }
        self.len < self.max_keys && bytes <= self.max_bytes
    }

    fn push(&mut self, hash: u64, entry: Entry) {
        if self.len == self.index.capacity() {
            self.index = Index::new((2 * self.len).max(FEWEST_SETS));
            self.unlinked = 0..self.len;
            self.link_some();
        }
        if self.len == PAGE * self.pages.len() {
            self.pages.push(Box::default());
        }
        self.index.link(hash, self.len);
        self.record_bytes += entry.bytes();
        *self.at(self.len) = entry;
        self.len += 1;
    }

    /// Goes on filling in a new index, if there is one.
    #[inline]
    pub fn link_some(&mut self) {
        for _ in 0..LINKS_PER_MISS {
            let Some(place) = self.unlinked.next().filter(|&place| place < self.len) else { break };
            self.index.link(self.hash_at(place), place);
        }
    }

    /// The place of the entry to evict next, if there is any entry. Counts those that are `spared`.
    fn choose_victim(&mut self, spared: &mut usize) -> Option<usize> {
        for _ in 0..LONGEST_SWEEP {
            self.hand = (self.hand + 1).checked_rem(self.len)?;
            if !self.at(self.hand).take_used() {
                break;
            }
            *spared += 1;
        }
        Some(self.hand)
    }

    /// The last entry takes the place of the one that goes.
    fn remove(&mut self, place: usize) -> Entry {
        let last = self.len - 1;
        self.index.unlink(self.hash_at(place), place);
        let removed = mem::take(self.at(place));
        self.record_bytes -= removed.bytes();
        if place != last {
            let hash = self.hash_at(last);
            self.index.unlink(hash, last);
            self.index.link(hash, place);
            *self.at(place) = mem::take(self.at(last));
        }
        self.len = last;
        // One vacant page may stay, so that a full cache does not free and allocate it by turns.
        self.pages.truncate(self.len / PAGE + 1);
        removed
    }

    fn hash_at(&self, place: usize) -> u64 {
        self.pages[place / PAGE][place % PAGE].hash(&self.hasher)
    }

    fn bytes(&self) -> usize {
        let pages = self.pages.len() * size_of::<[Entry; PAGE]>();
        pages
            + self.pages.capacity() * size_of::<usize>()
            + Index::bytes_of(self.index.capacity())
            + self.record_bytes
    }
}
