//! An endless stream of changes that keeps a table at a constant size.

use super::texts::Texts;
use crate::bench::contender::{Contender, Edit};

/// Destinations of churned bindings start here, above those of any workload.
const FIRST_DESTINATION: u32 = 1 << 31;
/// A binding outlives at least this many later ones, so that it is not undone as soon as made.
const MIN_LIFETIME: usize = 32;

/// One writer's changes: clients arrive, each a new destination, and the oldest leave.
/// Every edit changes the table, and no batch undoes part of itself.
#[repr(align(128))] // Writers lie side by side, and must not share a cache line.
pub struct Churn<'w> {
    patterns: &'w Texts,
    writer: usize,
    writers: usize,
    pub batch_size: usize,
    arrived: usize,
    left: usize,
    batch: Vec<Edit<'w>>,
}

impl<'w> Churn<'w> {
    /// The stream of one of several writers, which have no destination in common.
    pub fn new(patterns: &'w Texts, batch_size: usize, writer: usize, writers: usize) -> Self {
        // Allocated now, so that it is not counted as part of a table.
        let batch = Vec::with_capacity(batch_size);
        Self { patterns, writer, writers, batch_size, arrived: 0, left: 0, batch }
    }

    #[inline]
    pub fn next_batch(&mut self) -> &[Edit<'w>] {
        self.batch.clear();
        for _ in 0..self.batch_size {
            if self.arrived - self.left < self.batch_size.max(MIN_LIFETIME) {
                self.arrive();
            } else {
                self.leave();
            }
        }
        &self.batch
    }

    /// Commits the next batch, and returns its size.
    #[inline]
    pub fn write(&mut self, table: &impl Contender) -> usize {
        table.commit(self.next_batch());
        self.batch_size
    }

    /// Takes back all that this stream still has bound.
    pub fn undo(&mut self, table: &impl Contender) {
        self.batch.clear();
        while self.left < self.arrived {
            self.leave();
        }
        if !self.batch.is_empty() {
            table.commit(&self.batch);
        }
    }

    #[inline]
    fn arrive(&mut self) {
        let (pattern, destination) = self.client(self.arrived);
        self.batch.push(Edit::Bind(pattern, destination));
        self.arrived += 1;
    }

    #[inline]
    fn leave(&mut self) {
        let (pattern, destination) = self.client(self.left);
        self.batch.push(Edit::Unbind(pattern, destination));
        self.left += 1;
    }

    #[inline]
    fn client(&self, number: usize) -> (&'w [u8], u32) {
        let number = number * self.writers + self.writer;
        let pattern = self.patterns.get(number % self.patterns.len());
        // Wraps round after two billion clients, long after the first have left.
        (pattern, FIRST_DESTINATION | number as u32)
    }
}
