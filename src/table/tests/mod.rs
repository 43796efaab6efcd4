//! Tests that need the inside: shrunken thresholds, colliding hashes, the checker, and work counts.

pub mod caching;
mod faults;
pub mod model;
mod pager;
mod random;
mod threads;
pub mod trial;
mod walks;
mod work;

use super::{Batch, Destination, Error, Preparer, Receipt, Table, Threads, Value, Writer};
use crate::swap::Editor;
use crate::syntax::{Dialect, Syntax};
use crate::trie::{Found, Tuning, WordHasher};

fn writer<D: Destination, V: Value>(
    dialect: Dialect,
    words: WordHasher,
    tuning: Tuning,
) -> Writer<D, V> {
    let syntax = Syntax { max_bytes: 65_535, max_words: 65_535, ..Syntax::new(dialect) };
    Writer::with_tuning(Preparer::new(syntax), usize::MAX, words, tuning)
}

/// A lone writer with no readers, driven as `swap` would drive it.
struct Alone<D, V> {
    writer: Writer<D, V>,
    table: Table<D, V>,
}

impl<D: Destination, V: Value> Alone<D, V> {
    fn new(tuning: Tuning) -> Self {
        let mut writer = writer(Dialect::Amqp, WordHasher::degraded(1, u64::MAX), tuning);
        Self { table: writer.seal().unwrap(), writer }
    }

    fn commit(&mut self, batch: Batch<D, V>) -> Result<Receipt, Error> {
        let mut prepared = self.writer.draft.preparer.prepare(batch, Threads::Own)?;
        let outcome = self.writer.apply(&mut prepared).unwrap();
        if let Some(table) = self.writer.seal() {
            self.writer.release(std::mem::replace(&mut self.table, table));
        }
        self.writer.end_turn();
        outcome
    }

    fn route(&self, key: &str) -> Vec<D> {
        let mut found = Found::new();
        self.table.route(key.as_bytes(), &mut found);
        found.iter().map(|&id| self.table.destinations().get(id).clone()).collect()
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}
