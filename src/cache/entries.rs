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
const FEWEST_SETS: usize = 8;
/// The entries that one miss adds to a new index.
const LINKS_PER_MISS: usize = 32;
/// The hand evicts this entry, used or not, if all before it were used.
const LONGEST_SWEEP: usize = 16;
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
        (text.len() <= LONGEST_KEY).then(|| self.find_key(question, Key::new(text)))?
    }

    #[inline(always)]
    fn find_key(&mut self, question: Question, key: Key<'_>) -> Option<&mut Entry> {
        let place = self.index.find(self.hasher.hash(question.0, &key));
        let entry = &mut self.pages.get_mut(place / PAGE)?[place % PAGE];
        entry.is_for(question, &key).then_some(entry)
    }

    /// Where the entry of `text` is or would be, unless it is too long to have one.
    pub fn position(&self, question: Question, text: &[u8]) -> Option<Position> {
        let key = Key::new(Some(text).filter(|text| text.len() <= LONGEST_KEY)?);
        let hash = self.hasher.hash(question.0, &key);
        let place = self.index.find(hash);
        let entry = self.pages.get(place / PAGE).map(|page| &page[place % PAGE]);
        Some(Position { hash, place: entry.filter(|it| it.is_for(question, &key)).map(|_| place) })
    }

    #[inline(always)]
    pub fn at(&mut self, place: usize) -> &mut Entry {
        &mut self.pages[place / PAGE][place % PAGE]
    }

    /// Keeps `entry`, unless it is too large. `position` is what [`position`](Self::position) has just said
    /// of its key.
    pub fn keep(&mut self, position: Position, entry: Entry) {
        if entry.bytes() > self.max_bytes / LARGEST_SHARE || self.max_keys == 0 {
            return;
        }
        let place = position.place.unwrap_or_else(|| {
            let place = self.index.displaced_by(position.hash).unwrap_or_else(|| self.add_place());
            self.index.link(position.hash, place);
            place
        });
        self.record_bytes += entry.bytes();
        self.record_bytes -= mem::replace(self.at(place), entry).bytes();
        while self.bytes() > self.max_bytes && self.len > 0 {
            self.evict();
        }
    }

    /// Makes room for one more entry, and gives its place.
    fn add_place(&mut self) -> usize {
        if self.len == self.max_keys {
            self.evict();
        }
        if self.len == self.index.capacity() {
            self.index = Index::new((2 * self.len).max(FEWEST_SETS));
            self.unlinked = 0..self.len;
            self.link_some();
        }
        if self.len == PAGE * self.pages.len() {
            self.pages.push(Box::default());
        }
        self.len += 1;
        self.len - 1
    }

    /// Goes on filling in a new index, if there is one.
    #[inline]
    pub fn link_some(&mut self) {
        for _ in 0..LINKS_PER_MISS {
            let Some(place) = self.unlinked.next().filter(|&place| place < self.len) else { break };
            self.index.link(self.hash_at(place), place);
        }
    }

    /// Removes one entry, of which there is at least one. The last entry takes its place.
    fn evict(&mut self) {
        for _ in 0..LONGEST_SWEEP {
            self.hand = (self.hand + 1) % self.len;
            if !self.at(self.hand).take_used() {
                break;
            }
        }
        let (place, last) = (self.hand, self.len - 1);
        self.index.unlink(self.hash_at(place), place);
        self.record_bytes -= mem::take(self.at(place)).bytes();
        if place != last {
            let hash = self.hash_at(last);
            self.index.unlink(hash, last);
            self.index.link(hash, place);
            *self.at(place) = mem::take(self.at(last));
        }
        self.len = last;
        // One vacant page may stay, so that a full cache does not free and allocate it by turns.
        self.pages.truncate(self.len / PAGE + 1);
    }

    fn hash_at(&self, place: usize) -> u64 {
        self.pages[place / PAGE][place % PAGE].hash(&self.hasher)
    }

    fn bytes(&self) -> usize {
        let pages = self.pages.len() * size_of::<[Entry; PAGE]>();
        pages + self.pages.capacity() * size_of::<usize>() + self.index.bytes() + self.record_bytes
    }
}
