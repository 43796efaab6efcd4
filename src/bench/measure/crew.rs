//! The readers and writers of one table.

use std::hint::black_box;

use super::setting::Setting;
use crate::bench::contender::Contender;
use crate::bench::input::{churn::Churn, storm::Storm, texts::Texts, workload::Workload};

/// Readers and writers keep their places in the workload from one turn to the next.
pub struct Crew<'w, C: Contender> {
    /// They start far apart, so that none warms the processor's cache for another.
    pub readers: Vec<Reader<'w, C>>,
    /// The stream of changes of each.
    pub writers: Vec<Churn<'w>>,
    /// Takes the place of those streams.
    pub(crate) storm: Option<Storm<'w>>,
}

impl<'w, C: Contender> Crew<'w, C> {
    /// As many as `largest` has, with so many changes to a commit.
    pub fn new(table: &C, workload: &'w Workload, largest: Setting, batch_size: usize) -> Self {
        let (Setting { readers, writers, .. }, keys) = (largest, &workload.keys);
        let reader = |at| Reader { next: at * keys.len() / readers, ..Reader::new(table, keys) };
        let writer = |at| Churn::new(&workload.churn, batch_size, at, writers);
        Self {
            readers: (0..readers).map(reader).collect(),
            writers: (0..writers).map(writer).collect(),
            storm: workload.storm.as_deref().map(Storm::new),
        }
    }

    /// Takes back all that the writers still have bound.
    pub fn undo(&mut self, table: &C) {
        self.writers.iter_mut().for_each(|writer| writer.undo(table));
    }
}

/// Goes round a workload's keys, reading every destination they reach.
#[repr(align(128))] // Readers lie side by side, and must not share a cache line.
pub struct Reader<'w, C: Contender> {
    keys: &'w Texts,
    next: usize,
    /// What the table has each reader keep.
    pub local: C::Local,
}

impl<'w, C: Contender> Reader<'w, C> {
    /// Starts at the first key.
    pub fn new(table: &C, keys: &'w Texts) -> Self {
        Self { keys, next: 0, local: table.local() }
    }

    /// Gives a key, and moves on.
    #[inline]
    pub fn next_key(&mut self) -> &'w [u8] {
        let key = self.keys.get(self.next);
        self.next = if self.next + 1 == self.keys.len() { 0 } else { self.next + 1 };
        key
    }

    /// Routes the next key, and returns 1: whatever is timed says how many things it did.
    #[inline]
    pub fn route_next(&mut self, table: &C) -> usize {
        let mut sum = 0u32;
        table.route(self.next_key(), &mut self.local, |to| sum = sum.wrapping_add(to));
        black_box(sum);
        1
    }
}

/// The sorted destinations of one key, with any duplicates left in.
pub fn deliveries(table: &impl Contender, key: &[u8]) -> Vec<u32> {
    let mut found = Vec::new();
    table.route(key, &mut table.local(), |destination| found.push(destination));
    found.sort();
    found
}
