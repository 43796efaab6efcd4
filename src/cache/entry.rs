//! One key, its answer, and the test of whether that answer still holds.

use std::sync::Arc;
use std::{array, mem};

use smallvec::SmallVec;

use super::answer::{Answer, Call, Record, SHORT};
use super::key::{Key, KeyHasher, Pieces};
use crate::store::Epoch;
use crate::table::{Found, Table};
use crate::trie::{Anchor, Anchors, EVERY_KEY};

/// Which router was asked, and by which call. No question is 0, which marks a vacant entry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Question(pub u64);

impl Question {
    #[inline(always)]
    pub fn new(router: u64, call: Call) -> Self {
        // One entry serves a key's matches, with their patterns or without.
        let number = match call {
            Call::Route => 1,
            Call::Matches | Call::Patterns => 2,
            Call::HasMatch => 3,
        };
        Self(4 * router + number)
    }
}

/// Enough for a key of six words.
const ANCHORS: usize = 10;
/// In place of a count of numbers: the answer is in the record.
const IN_RECORD: u8 = u8::MAX;

/// Two cache lines, which hold all that a hit reads unless the key or the answer is long.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Entry {
    pieces: Pieces,
    key_len: u8,
    question: Question,
    /// That of a table in which the answer is right.
    epoch: Epoch,
    numbers: [u32; SHORT],
    count: u8,
    /// The key's first anchors, padded with the one that every key has.
    anchors: [Anchor; ANCHORS],
    record: Option<Arc<Record>>,
    /// Whether it has been asked for since the cache last looked for one to evict.
    is_used: bool,
    /// How often this answer has been given, up to the most that fits.
    hits: u8,
}

const _: () = assert!(size_of::<Entry>() == 128);

impl Entry {
    /// Walks `table` for the answer to the valid key `text`, which has these `anchors`.
    pub fn new<D, V>(table: &Table<D, V>, call: Call, text: &[u8], anchors: &[Anchor]) -> Self {
        let mut numbers = Found::new();
        let (rows, key) = (call.walk(table, text, &mut numbers), Key::new(text));
        // Whoever asks for a match's pattern needs the key, to walk for it.
        let lacks_patterns = call == Call::Matches && !numbers.is_empty();
        let is_short = numbers.len() <= SHORT && rows.is_empty() && !lacks_patterns;
        let more_anchors = anchors.get(ANCHORS..).unwrap_or_default();
        let needs_record = !is_short || !key.long_text.is_empty() || !more_anchors.is_empty();
        Self {
            pieces: key.pieces,
            key_len: key.len,
            question: Question::new(table.router(), call),
            epoch: table.epoch,
            numbers: array::from_fn(|at| numbers.get(at).copied().unwrap_or(0)),
            count: if is_short { numbers.len() as u8 } else { IN_RECORD },
            anchors: array::from_fn(|at| anchors.get(at).copied().unwrap_or(EVERY_KEY)),
            record: needs_record.then(|| {
                let numbers = match numbers.spilled() {
                    true => SmallVec::from_vec(numbers.into_boxed_slice().into_vec()),
                    false => SmallVec::from_slice(&numbers),
                };
                let key = if lacks_patterns { text } else { key.long_text }.into();
                let are_patterns_wanted = (call == Call::Patterns).into();
                let anchors = more_anchors.into();
                Arc::new(Record { numbers, rows, key, anchors, are_patterns_wanted })
            }),
            is_used: false,
            hits: 0,
        }
    }

    #[inline(always)]
    pub fn is_for(&self, question: Question, key: &Key<'_>) -> bool {
        self.question == question
            && key.has(self.key_len, &self.pieces)
            && (key.long_text.is_empty() || key.long_text == self.long_text())
    }

    pub fn hash(&self, hasher: &KeyHasher) -> u64 {
        let key = Key { pieces: self.pieces, len: self.key_len, long_text: self.long_text() };
        hasher.hash(self.question.0, &key)
    }

    #[inline]
    fn long_text(&self) -> &[u8] {
        match &self.record {
            Some(record) if Key::is_long(self.key_len) => &record.key,
            _ => &[],
        }
    }

    /// Says whether the answer is right in `table`, which is of the entry's router.
    ///
    /// It is if nothing that concerns the key has changed after the earlier of the two epochs. The
    /// entry's may be the later one, if `table` is an old snapshot's. Then this cache has been shown
    /// that later table, so it sees the stamps of all changes up to there.
    #[inline(always)]
    pub fn revalidate<D, V>(&mut self, table: &Table<D, V>) -> bool {
        self.is_used = true;
        // [same-table] The table that gave the answer needs no stamps to vouch for it.
        if self.epoch == table.epoch {
            return true;
        }
        let Some(stamps) = table.stamps() else { return false };
        // [earlier-epoch] A change between the two tables counts, whichever of them is the newer.
        // Model: `a_cache_serves_snapshots_of_any_age`.
        let earlier = self.epoch.min(table.epoch);
        let is_right = stamps.are_unchanged(&self.anchors, earlier)
            && self
                .record
                .as_ref()
                .is_none_or(|record| stamps.are_unchanged(&record.anchors, earlier));
        if is_right {
            self.epoch = self.epoch.max(table.epoch);
        }
        is_right
    }

    #[inline(always)]
    pub fn answer(&self) -> Answer {
        match (self.count, &self.record) {
            (IN_RECORD, Some(record)) => Answer::Shared(record.clone()),
            (count, _) => Answer::Short(self.numbers, usize::from(count).min(SHORT)),
        }
    }

    /// Whether a caller has asked this answer, or an earlier one to its key, for a pattern.
    pub fn are_patterns_wanted(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.are_patterns_wanted())
    }

    #[inline(always)]
    pub fn lacks_wanted_patterns(&self) -> bool {
        let lacks = |record: &Record| record.are_patterns_wanted() && !record.numbers.is_empty();
        self.record.as_deref().is_some_and(lacks)
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn anchors(&self) -> Anchors {
        let mut anchors = Anchors::from_slice(&self.anchors);
        anchors.extend(self.record.iter().flat_map(|record| record.anchors.iter().copied()));
        anchors
    }

    #[inline(always)]
    pub fn count_hit(&mut self) {
        self.hits = self.hits.saturating_add(1);
    }

    pub fn hits(&self) -> u8 {
        self.hits
    }

    pub fn mark_used(&mut self) {
        self.is_used = true;
    }

    pub fn take_used(&mut self) -> bool {
        mem::take(&mut self.is_used)
    }

    /// What it has allocated.
    pub fn bytes(&self) -> usize {
        self.record.as_ref().map_or(0, |record| record.bytes())
    }
}
