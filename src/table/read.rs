//! Routing on one table, with the working memory of the calling thread.
//!
//! A walk needs a few buffers: the key's words, the buckets to read, the ids found so far. Each thread
//! keeps one set and lends it to each of its routes, so that routing does not allocate.

use std::cell::Cell;
use std::ops::{ControlFlow, Deref};
use std::thread::LocalKey;

use smallvec::SmallVec;

use super::values::id_of;
use super::{Error, Table};
use crate::sync::{Arc, Guard};
use crate::syntax::Grammar;
use crate::trie::{Anchors, Burst, Collector, Found, Path, RowAt, RowCopies, View, Walk};

/// A longer list is read from the trie as it is needed, since a copy would crowd a cache. In tests
/// that is common.
const LONGEST_FLAT: usize = if cfg!(test) { 4 } else { 512 };

/// Rows that matched a key.
pub(crate) type Matched = SmallVec<[RowAt; 8]>;

/// A table that a result keeps alive: the router's, as it was, or a snapshot's.
pub(crate) enum Held<'a, T> {
    Loaded(Guard<Arc<T>>),
    Borrowed(&'a T),
}

/// Either way to hold a table. Code that is generic over this keeps the table in registers, and makes
/// a [`Held`] of it last.
pub(crate) trait Hold<'a, T: 'a> {
    fn into_held(self) -> Held<'a, T>;

    fn get(&self) -> &T;
}

impl<'a, T: 'a> Hold<'a, T> for Guard<Arc<T>> {
    #[inline(always)]
    fn into_held(self) -> Held<'a, T> {
        Held::Loaded(self)
    }

    #[inline(always)]
    fn get(&self) -> &T {
        self
    }
}

impl<'a, T> Hold<'a, T> for &'a T {
    #[inline(always)]
    fn into_held(self) -> Held<'a, T> {
        Held::Borrowed(self)
    }

    #[inline(always)]
    fn get(&self) -> &T {
        self
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        match self {
            Self::Loaded(guard) => guard,
            Self::Borrowed(table) => table,
        }
    }
}

impl<T> Clone for Held<'_, T> {
    fn clone(&self) -> Self {
        match self {
            Self::Loaded(guard) => Self::Loaded(Guard::from_inner(Arc::clone(guard))),
            Self::Borrowed(table) => Self::Borrowed(table),
        }
    }
}

/// A thread's working memory. It holds only numbers, so it keeps no table alive.
#[derive(Default)]
struct Scratch {
    walk: Walk,
    burst: Option<Box<Burst>>,
    collector: Collector,
}

#[inline(always)]
fn with_scratch<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
    thread_local!(static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
    lend(&SPARE, work)
}

/// Lends the working memory in `spare` to `work`. There is none on a thread's first route, nor
/// once its destructor has run and another thread-local's still routes.
#[inline(always)]
pub(crate) fn lend<S: Default, T>(
    spare: &'static LocalKey<Cell<Option<Box<S>>>>,
    work: impl FnOnce(&mut S) -> T,
) -> T {
    let mut memory = spare.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let result = work(&mut memory);
    let _ = spare.try_with(|spare| spare.set(Some(memory)));
    result
}

// The functions that do the work are not generic, so each is compiled once, with all its parts.

fn route(view: &View<'_>, grammar: &Grammar, key: &[u8], found: &mut Found) {
    with_scratch(|Scratch { walk, collector, .. }| {
        walk.start(view, grammar, key);
        walk.for_each(
            view,
            #[inline(always)]
            |row, at| collector.add(view, row, at),
        );
        collector.finish(view, grammar.groups_by_name(), found);
    });
}

fn route_plain(
    view: &View<'_>,
    grammar: &Grammar,
    key: &[u8],
    found: &mut Found,
    groups: &mut Matched,
) {
    with_scratch(|Scratch { walk, collector, .. }| {
        walk.start(view, grammar, key);
        walk.for_each(view, |row, at| match row.is_grouped() {
            true => groups.push(at),
            false => collector.add_members(view, row),
        });
        collector.finish(view, false, found);
    });
}

fn route_together(view: &View<'_>, grammar: &Grammar, keys: &[&[u8]], results: &mut [Found]) {
    with_scratch(|Scratch { burst, collector, .. }| {
        let burst = burst.get_or_insert_default();
        burst.start(view, grammar, keys);
        for (index, found) in results.iter_mut().enumerate() {
            burst.for_each(
                view,
                index,
                #[inline(always)]
                |row, at| collector.add(view, row, at),
            );
            collector.finish(view, grammar.groups_by_name(), found);
        }
        burst.end();
    });
}

fn match_together(view: &View<'_>, grammar: &Grammar, keys: &[&[u8]], results: &mut [Matched]) {
    with_scratch(|Scratch { burst, .. }| {
        let burst = burst.get_or_insert_default();
        burst.start(view, grammar, keys);
        for (index, rows) in results.iter_mut().enumerate() {
            burst.for_each(view, index, |_, at| rows.push(at));
        }
        burst.end();
    });
}

fn matching_rows(view: &View<'_>, grammar: &Grammar, key: &[u8], rows: &mut Matched) {
    with_scratch(|Scratch { walk, .. }| {
        walk.start(view, grammar, key);
        walk.for_each(view, |_, at| rows.push(at));
    });
}

fn has_match(view: &View<'_>, grammar: &Grammar, key: &[u8]) -> bool {
    with_scratch(|Scratch { walk, .. }| {
        walk.start(view, grammar, key);
        walk.try_for_each(view, |_, _| ControlFlow::Break(())).is_break()
    })
}

impl<D, V> Table<D, V> {
    /// Fills the empty `found` with the destinations that the valid `key` reaches.
    #[inline(always)]
    pub fn route(&self, key: &[u8], found: &mut Found) {
        route(&self.view(), &self.syntax().grammar, key, found);
    }

    /// The first half of [`Self::route`]: fills the empty `found` with the destinations of plain
    /// bindings alone, and adds the rows of groups to `groups`.
    pub fn route_plain(&self, key: &[u8], found: &mut Found, groups: &mut Matched) {
        route_plain(&self.view(), &self.syntax().grammar, key, found, groups);
    }

    /// The second half: fills the empty `found` with `plain`, and one member of each of `groups`.
    #[inline(never)]
    pub fn add_members(&self, plain: &[u32], groups: RowCopies<'_>, found: &mut Found) {
        let (view, by_name) = (&self.view(), self.syntax().grammar.groups_by_name());
        with_scratch(|Scratch { collector, .. }| {
            collector.add_remembered(view, by_name, plain, groups);
            collector.finish(view, by_name, found);
        });
    }

    /// What to look up in the [stamps](Self::stamps) for the valid `key`.
    pub fn anchors(&self, key: &[u8]) -> Anchors {
        with_scratch(|Scratch { walk, .. }| walk.anchors(&self.view(), &self.syntax().grammar, key))
    }

    /// [`Self::route`] for up to [`BURST_KEYS`](crate::trie::BURST_KEYS) valid keys, whose cache misses overlap.
    pub fn route_together(&self, keys: &[&[u8]], results: &mut [Found]) {
        route_together(&self.view(), &self.syntax().grammar, keys, results);
        let short = results.iter().filter(|found| !found.spilled());
        short.flatten().for_each(|&id| self.destinations().prefetch(id));
    }

    /// Adds to `rows` those that match the valid `key`.
    #[inline]
    pub fn matching_rows(&self, key: &[u8], rows: &mut Matched) {
        matching_rows(&self.view(), &self.syntax().grammar, key, rows);
    }

    /// Lists the bindings that the valid `key` matches in `flat`, each as the ids of its destination,
    /// its value and its row. The rows of groups and of very long lists go to `others` instead.
    pub fn match_flat(&self, key: &[u8], flat: &mut Found, others: &mut Matched) {
        let view = self.view();
        self.matching_rows(key, others);
        others.retain(|&mut at| {
            let row = view.row(at);
            let is_other = row.is_grouped() || row.len() > LONGEST_FLAT;
            if !is_other {
                let start = flat.len();
                flat.resize(start + 3 * row.len(), row.id());
                for (ids, entry) in flat[start..].chunks_exact_mut(3).zip(view.entries(row, 0)) {
                    (ids[0], ids[1]) = (entry.destination(), id_of(entry.value));
                }
            }
            is_other
        });
    }

    /// [`Self::matching_rows`] for up to [`BURST_KEYS`](crate::trie::BURST_KEYS) valid keys, whose cache misses overlap.
    pub fn match_together(&self, keys: &[&[u8]], results: &mut [Matched]) {
        let view = self.view();
        match_together(&view, &self.syntax().grammar, keys, results);
        for entry in results.iter().flatten().filter_map(|&at| view.entries(view.row(at), 0).next())
        {
            self.destinations().prefetch(entry.destination());
            self.storage.values.as_ref().prefetch(id_of(entry.value));
        }
    }

    /// The rows that match a key of `pattern`, among them all whose patterns cover it.
    pub fn rows_at_sample(&self, pattern: &[u8], path: &Path) -> Matched {
        let (view, mut rows) = (self.view(), Matched::new());
        with_scratch(|Scratch { walk, .. }| {
            walk.start_at_sample(&view, path, self.syntax().grammar.hides_from_wildcards(pattern));
            walk.for_each(&view, |_, at| rows.push(at));
        });
        rows
    }

    /// Whether any row matches the valid `key`.
    #[inline(always)]
    pub fn has_match(&self, key: &[u8]) -> bool {
        has_match(&self.view(), &self.syntax().grammar, key)
    }

    /// # Errors
    /// If the pattern is not valid.
    #[inline]
    pub fn path(&self, pattern: &[u8]) -> Result<Path, Error> {
        self.syntax().check_pattern(pattern).map_err(|cause| Error::pattern(0, pattern, cause))?;
        Ok(Path::new(pattern, self.syntax().grammar, self.view().hasher()))
    }

    #[inline(always)]
    pub fn is_valid_key(&self, key: &[u8]) -> bool {
        self.syntax().is_simple_key(key) || self.syntax().check_key(key).is_ok()
    }

    /// Why `key` is not valid.
    ///
    /// An error shares its memory with a result. If a caller saw its small fields, the compiler
    /// would copy the result's pointers in the same small pieces, which stalls the processor.
    #[cold]
    #[inline(never)]
    pub fn refuse_key(&self, key: &[u8]) -> Error {
        Error::Key { cause: self.syntax().check_key(key).expect_err("the key is not valid") }
    }
}
