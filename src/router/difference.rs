use std::fmt;
use std::hash::Hash;

use hashbrown::HashMap;

use super::Binding;
use crate::syntax::Pattern;
use crate::table::Table;
use crate::trie::{Row, changed_entries, changed_rows};

/// What differs between two snapshots of one router, from [`Snapshot::since`](crate::Snapshot::since).
///
/// It is net: what came and went between the two is not in it. Each list is in no promised order.
///
/// ```
/// let router: topicswap::Router<u32> = topicswap::Router::new();
/// router.bind("order.#", 1)?;
/// let older = router.snapshot();
/// router.bind("order.#", 2)?;
/// router.bind("invoice.*", 2)?;
/// let newer = router.snapshot();
///
/// let difference = newer.since(&older)?;
/// assert_eq!(difference.added().count(), 2);
/// let gained: Vec<_> = difference.gained().map(|(pattern, _group)| pattern.to_string()).collect();
/// assert_eq!(gained, ["invoice.*"]);
/// # Ok::<(), topicswap::Error>(())
/// ```
#[must_use]
pub struct Difference<'a, D, V = ()> {
    older: Side<'a, D, V>,
    newer: Side<'a, D, V>,
}

/// What only one of the two versions has.
struct Side<'a, D, V> {
    table: &'a Table<D, V>,
    bindings: Vec<Binding<'a, D, V>>,
    rows: Vec<Row<'a>>,
}

impl<'a, D: Eq + Hash, V> Difference<'a, D, V> {
    /// The tables are of one router.
    pub(super) fn between(older: &'a Table<D, V>, newer: &'a Table<D, V>) -> Self {
        if older.epoch > newer.epoch {
            let Self { older, newer } = Self::between(newer, older);
            return Self { older: newer, newer: older };
        }
        let [old_rows, new_rows] = changed_rows([older.view(), newer.view()], older.epoch);
        // Ids are used again, so only patterns, names and destinations say what is the same.
        let identity = |table: &'a Table<D, V>, row| (Row::pattern_key(row), table.group_name(row));
        let mut unpaired: HashMap<_, _> =
            old_rows.into_iter().map(|row| (identity(older, row), row)).collect();
        let side = |table| Side { table, bindings: Vec::new(), rows: Vec::new() };
        let mut difference = Self { older: side(older), newer: side(newer) };
        for row in new_rows {
            difference.compare(unpaired.remove(&identity(newer, row)), Some(row));
        }
        unpaired.into_values().for_each(|row| difference.compare(Some(row), None));
        difference
    }

    fn compare(&mut self, old_row: Option<Row<'a>>, new_row: Option<Row<'a>>) {
        let (older, newer) = (self.older.table, self.newer.table);
        self.older.rows.extend(old_row.filter(|_| new_row.is_none()));
        self.newer.rows.extend(new_row.filter(|_| old_row.is_none()));
        let [old, new] =
            changed_entries([older.view(), newer.view()], [old_row, new_row], older.epoch);
        let mut old: HashMap<&D, _> =
            old.into_iter().map(|entry| (older.destination(entry), entry)).collect();
        for (row, entry) in new_row.into_iter().cycle().zip(new) {
            let destination = newer.destination(entry);
            if old
                .get(destination)
                .is_some_and(|&before| newer.has_same_value(entry, older, before))
            {
                old.remove(destination);
            } else {
                self.newer.bindings.push(Binding::new(newer, row, entry));
            }
        }
        let removed = old_row.into_iter().cycle().zip(old.into_values());
        self.older.bindings.extend(removed.map(|(row, entry)| Binding::new(older, row, entry)));
    }
}

impl<'a, D, V> Difference<'a, D, V> {
    /// The bindings that only the newer snapshot has.
    ///
    /// A binding that was given a value in between is here with its new value, and among the
    /// [`removed`](Self::removed) with its old one. So to keep a copy, remove first and then add.
    /// A value of `()` is never replaced.
    pub fn added(&self) -> impl ExactSizeIterator<Item = Binding<'a, D, V>> {
        self.newer.bindings.iter().copied()
    }

    /// The bindings that only the older snapshot has.
    pub fn removed(&self) -> impl ExactSizeIterator<Item = Binding<'a, D, V>> {
        self.older.bindings.iter().copied()
    }

    /// Each pattern, with its group if any, that had no destination and now has one.
    pub fn gained(&self) -> impl ExactSizeIterator<Item = (Pattern, Option<&'a str>)> {
        self.newer.interests()
    }

    /// Each pattern, with its group if any, that had a destination and now has none.
    pub fn lost(&self) -> impl ExactSizeIterator<Item = (Pattern, Option<&'a str>)> {
        self.older.interests()
    }
}

impl<'a, D, V> Side<'a, D, V> {
    fn interests(&self) -> impl ExactSizeIterator<Item = (Pattern, Option<&'a str>)> {
        self.rows.iter().map(|&row| (self.table.pattern(row), self.table.group_name(row)))
    }
}

impl<D: fmt::Debug, V: fmt::Debug> fmt::Debug for Difference<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Difference")
            .field("added", &self.newer.bindings)
            .field("removed", &self.older.bindings)
            .finish()
    }
}
