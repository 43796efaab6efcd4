//! One version of a table, held by a counted reference, and all the questions that it answers.

use std::hash::Hash;
use std::sync::Arc;
use std::{array, fmt, mem};

use hashbrown::HashSet;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::matched::MatchedRows;
use super::query::{Question, Rows};
use super::routes::{Ids, has_match};
use super::{Binding, Bindings, Difference, Matches, Routes};
use crate::cache::{Answer, Call, Owner, ThisThread};
use crate::syntax::Pattern;
use crate::table::{Error, Held, Table, can_use_rayon};
use crate::trie::BURST_KEYS;
use crate::trie::{Path, Relation, Row, Search};

/// Keys in a unit of parallel work. No more than this never start the pool.
const PARALLEL_PART: usize = 2048;

/// One version of a router's table: owned, immutable, and cheap to clone.
///
/// Take one for a burst of messages, or to ask several questions of the same version. It keeps all that
/// it shows in memory, even what has been removed since, so do not leave one lying in an idle
/// connection. No call on it takes a lock. `{:#?}` prints its trie, block by block.
///
/// ```
/// let router: topicswap::Router<u32> = topicswap::Router::new();
/// router.bind("order.#", 1)?;
/// let before = router.snapshot();
/// router.unbind_all(&1)?;
///
/// assert_eq!(before.route("order.created")?.len(), 1);
/// assert!(router.snapshot().version() > before.version());
/// # Ok::<(), topicswap::Error>(())
/// ```
#[must_use]
pub struct Snapshot<D, V = ()> {
    pub(crate) table: Arc<Table<D, V>>,
}

impl<D, V> Snapshot<D, V> {
    /// The destinations that `key` reaches.
    ///
    /// # Errors
    /// [`Error::Key`] if the key is not valid. A key that reaches nobody is no error.
    #[inline(always)]
    pub fn route(&self, key: impl AsRef<[u8]>) -> Result<Routes<'_, D, V>, Error> {
        Routes::find(&mut self.thread_cache(), self.table.router(), key.as_ref(), || &*self.table)
    }

    /// Routes each key and calls `deliver` with its index and result, in order.
    ///
    /// On a table too large for the cache this is much faster than one key at a time, because it
    /// walks several together and their cache misses overlap.
    ///
    /// ```
    /// let router: topicswap::Router<u32> = topicswap::Router::new();
    /// router.bind("order.*", 1)?;
    ///
    /// let mut counts = Vec::new();
    /// router.snapshot().route_many(&["order.paid", "invoice.paid"], |index, routes| {
    ///     counts.push((index, routes.map(|routes| routes.len())));
    /// });
    /// assert_eq!(counts, [(0, Ok(1)), (1, Ok(0))]);
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    pub fn route_many<'a, K: AsRef<[u8]>>(
        &'a self,
        keys: &[K],
        mut deliver: impl FnMut(usize, Result<Routes<'a, D, V>, Error>),
    ) {
        let remembered = |answer| Ids::with_members(&self.table, answer);
        self.in_bursts(keys, Call::Route, remembered, Table::route_together, |index, ids| {
            deliver(index, ids.map(|ids| Routes::new(Held::Borrowed(&self.table), ids)));
        });
    }

    /// [`route_many`](Self::route_many) for a caller that needs the values: gives each key's
    /// [`matches`](Self::matches).
    pub fn matches_many<'a, K: AsRef<[u8]>>(
        &'a self,
        keys: &[K],
        mut deliver: impl FnMut(usize, Result<Matches<'a, D, V>, Error>),
    ) {
        let remembered = MatchedRows::remembered;
        self.in_bursts(keys, Call::Matches, remembered, Table::match_together, |index, rows| {
            deliver(index, rows.map(|rows| Matches::new(Held::Borrowed(&self.table), rows)));
        });
    }

    /// Gives `deliver` a result for each key. It is `remembered` from the cache's answer if there is
    /// one, and `walk` fills in those of a burst's other valid keys together.
    #[inline]
    fn in_bursts<K: AsRef<[u8]>, W: Default, R: From<W>>(
        &self,
        keys: &[K],
        call: Call,
        remembered: impl Fn(Answer) -> R,
        walk: impl Fn(&Table<D, V>, &[&[u8]], &mut [W]),
        mut deliver: impl FnMut(usize, Result<R, Error>),
    ) {
        let (table, mut cache) = (&*self.table, self.thread_cache());
        let mut known: [_; BURST_KEYS] = array::from_fn(|_| None);
        let mut walked: [_; BURST_KEYS] = array::from_fn(|_| W::default());
        for (first, burst) in (0..).step_by(BURST_KEYS).zip(keys.chunks(BURST_KEYS)) {
            let mut unknown = SmallVec::<[&[u8]; BURST_KEYS]>::new();
            for (key, known) in burst.iter().map(AsRef::as_ref).zip(&mut known) {
                match cache.recall(table.router(), call, key, || table).1 {
                    Ok(answer) => *known = Some(Ok(answer)),
                    Err(_) if !table.is_valid_key(key) => *known = Some(Err(table.refuse_key(key))),
                    Err(miss) => match cache.learn(table, call, key, miss) {
                        Some(answer) => *known = Some(Ok(answer)),
                        None => unknown.push(key),
                    },
                }
            }
            if !unknown.is_empty() {
                walk(table, &unknown, &mut walked[..unknown.len()]);
            }

            // With only one call, `deliver` is inlined, and a result need not be copied to it.
            let mut walked = walked.iter_mut().map(mem::take);
            for (index, known) in (first..).zip(&mut known[..burst.len()]) {
                let result = match known.take() {
                    Some(outcome) => outcome.map(&remembered),
                    None => Ok(walked.next().expect("each unknown key was walked").into()),
                };
                deliver(index, result);
            }
        }
    }

    #[inline(always)]
    fn thread_cache(&self) -> ThisThread {
        ThisThread { is_enabled: self.table.uses_thread_cache() }
    }

    /// [`route_many`](Self::route_many) on rayon's threads, in no promised order. A couple of
    /// thousand keys or fewer stay on this thread, and so do all in a forked child.
    pub fn par_route_many<'a, K: AsRef<[u8]> + Sync>(
        &'a self,
        keys: &[K],
        deliver: impl Fn(usize, Result<Routes<'a, D, V>, Error>) + Sync,
    ) where
        D: Send + Sync,
        V: Send + Sync,
    {
        if keys.len() <= PARALLEL_PART || !can_use_rayon() {
            return self.route_many(keys, deliver);
        }
        keys.par_chunks(PARALLEL_PART).enumerate().for_each(|(part, keys)| {
            self.route_many(keys, |index, routes| deliver(part * PARALLEL_PART + index, routes));
        });
    }

    /// Every binding that matches `key`, with its value and pattern.
    ///
    /// # Errors
    /// [`Error::Key`] if the key is not valid.
    #[inline(always)]
    pub fn matches(&self, key: impl AsRef<[u8]>) -> Result<Matches<'_, D, V>, Error> {
        Matches::find(&mut self.thread_cache(), self.table.router(), key.as_ref(), || &*self.table)
    }

    /// Whether `key` reaches anybody. Stops at the first match.
    ///
    /// # Errors
    /// [`Error::Key`] if the key is not valid.
    #[inline(always)]
    pub fn has_match(&self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        has_match(&mut self.thread_cache(), self.table.router(), key.as_ref(), || &*self.table)
    }

    /// All bindings, members of groups among them, in no promised order. To save them, see
    /// [`OwnedBinding`](crate::OwnedBinding). To list them in pages, use
    /// [`bindings_after`](Self::bindings_after).
    pub fn bindings(&self) -> Bindings<'_, D, V> {
        Bindings::new(&self.table, Rows::All(Box::new(Search::all(self.table.view()))))
    }

    /// Each pattern that has a binding, once, in no promised order.
    pub fn patterns(&self) -> impl Iterator<Item = Pattern> {
        let (view, mut only_grouped) = (self.table.view(), HashSet::new());
        // A pattern has a row for its plain bindings, and one for each group.
        let rows = Search::all(view).filter(move |&row| {
            !row.is_grouped() || {
                let mut path = Path::of_row(row, view.hasher());
                path.set_group(None);
                view.find(&path).is_none() && only_grouped.insert(row.pattern_key())
            }
        });
        rows.map(|row| self.table.pattern(row))
    }

    /// The bindings of exactly `pattern`, in groups too. Its wildcards stand for themselves here.
    /// It takes no lock.
    ///
    /// For the bindings that a key matches, use [`matches`](Self::matches). For those of one
    /// destination, use [`Router::all_bindings_of`](crate::Router::all_bindings_of), which takes the
    /// writer lock.
    ///
    /// # Errors
    /// [`Error::Pattern`] if the pattern is not valid.
    pub fn bindings_at(&self, pattern: impl AsRef<[u8]>) -> Result<Bindings<'_, D, V>, Error> {
        self.ask(pattern.as_ref(), Question::Equals)
    }

    /// How many bindings [`bindings_at`](Self::bindings_at) would list. It takes a step for each
    /// group on the pattern, and none for each binding.
    ///
    /// To count a destination's bindings, use [`Router::count_of`](crate::Router::count_of), which
    /// takes the writer lock.
    ///
    /// # Errors
    /// [`Error::Pattern`] if the pattern is not valid.
    pub fn count_at(&self, pattern: impl AsRef<[u8]>) -> Result<usize, Error> {
        let path = self.table.path(pattern.as_ref())?;
        let candidates = Search::new(self.table.view(), &path, Relation::Same);
        Ok(candidates.filter(|row| row.has_pattern_of(&path)).map(Row::len).sum())
    }

    /// The value of the plain binding of exactly `pattern` to `destination`, if there is one. It
    /// takes logarithmic time, however many are bound to the pattern.
    ///
    /// # Errors
    /// [`Error::Pattern`] if the pattern is not valid.
    pub fn value(&self, pattern: impl AsRef<[u8]>, destination: &D) -> Result<Option<&V>, Error>
    where
        D: Eq + Hash,
    {
        let row = self.table.view().find(&self.table.path(pattern.as_ref())?);
        Ok(row
            .and_then(|row| self.table.entry_of(row, destination))
            .map(|entry| self.table.value(entry)))
    }

    /// The bindings whose patterns `pattern` [covers](Pattern::covers): the retained topics under a
    /// new subscription, say, or a listing of one part of the table.
    ///
    /// This and the next two go through the trie as they are iterated, and only where the pattern
    /// can lead. They give members of groups too, in no promised order.
    ///
    /// ```
    /// use topicswap::{Config, Dialect, Router};
    ///
    /// let retained: Router<(), &str> = Router::with_config(Config::new(Dialect::Mqtt));
    /// retained.bind_with("site/7/temp", (), "21.5")?;
    /// retained.bind_with("site/7/door", (), "shut")?;
    ///
    /// let snapshot = retained.snapshot();
    /// assert!(snapshot.covered_by("site/+/temp")?.map(|binding| *binding.value()).eq(["21.5"]));
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Pattern`] if the pattern is not valid.
    pub fn covered_by(&self, pattern: impl AsRef<[u8]>) -> Result<Bindings<'_, D, V>, Error> {
        self.ask(pattern.as_ref(), Question::Covers)
    }

    /// The bindings whose patterns [cover](Pattern::covers) `pattern`: the rules that allow all of a
    /// subscription.
    ///
    /// # Errors
    /// [`Error::Pattern`] if the pattern is not valid.
    pub fn covering(&self, pattern: impl AsRef<[u8]>) -> Result<Bindings<'_, D, V>, Error> {
        self.ask(pattern.as_ref(), Question::IsCoveredBy)
    }

    /// The bindings whose patterns [overlap](Pattern::overlaps) `pattern`: the rules that deny some
    /// of a subscription.
    ///
    /// # Errors
    /// [`Error::Pattern`] if the pattern is not valid.
    pub fn overlapping(&self, pattern: impl AsRef<[u8]>) -> Result<Bindings<'_, D, V>, Error> {
        self.ask(pattern.as_ref(), Question::Overlaps)
    }

    fn ask(&self, pattern: &[u8], question: Question) -> Result<Bindings<'_, D, V>, Error> {
        Ok(Bindings::new(&self.table, Rows::answering(&self.table, pattern, question)?))
    }

    /// What this snapshot has that `older` does not, and the other way round. The two share all of
    /// the trie that did not change, and that is skipped, so the cost follows the difference.
    ///
    /// If `older` is really the later of the two, the answer is the way back from it.
    ///
    /// # Errors
    /// [`Error::DifferentRouters`] unless both are of one router or its clones.
    pub fn since<'a>(&'a self, older: &'a Self) -> Result<Difference<'a, D, V>, Error>
    where
        D: Eq + Hash,
    {
        if !self.table.is_of_same_router(&older.table) {
            return Err(Error::DifferentRouters);
        }
        Ok(Difference::between(&older.table, &self.table))
    }

    /// The number of bindings.
    #[must_use]
    pub fn len(&self) -> usize {
        self.table.len
    }

    /// Whether there are no bindings.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.table.len == 0
    }

    /// Starts at 0, and grows by one with each batch that changes anything. Binding again what is
    /// already bound counts as a change.
    #[must_use]
    pub fn version(&self) -> u64 {
        self.table.version
    }
}

impl<D, V> Clone for Snapshot<D, V> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone() }
    }
}

impl<D, V> fmt::Debug for Snapshot<D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot")
            .field("version", &self.version())
            .field("len", &self.len())
            .finish_non_exhaustive()?;
        if f.alternate() {
            writeln!(f)?;
            self.table.view().dump(self.table.syntax().grammar, f)?;
        }
        Ok(())
    }
}

impl<'a, D, V> IntoIterator for &'a Snapshot<D, V> {
    type Item = Binding<'a, D, V>;
    type IntoIter = Bindings<'a, D, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.bindings()
    }
}
