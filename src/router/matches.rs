//! The result of `matches`: the rows that a key matched, read as bindings and groups on demand.

use std::fmt;

use smallvec::SmallVec;

use super::matched::MatchedRows;
use super::{Binding, Bindings, Group};
use crate::cache::{Call, Owner};
use crate::table::{Error, Held, Hold, Matched, Table};

/// Every binding that matches a key in one version of the table, in no promised order. Unlike
/// [`Routes`](crate::Routes), it has a destination once for each of its patterns that matched.
///
/// ```
/// use topicswap::{Config, Dialect, Router};
///
/// let router: Router<&str, u8> = Router::with_config(Config::new(Dialect::Mqtt));
/// router.bind_with("barn/door", "phone", 0)?;
/// router.bind_with("barn/+", "phone", 2)?;
///
/// let matches = router.matches("barn/door")?;
/// assert_eq!(matches.iter().map(|binding| *binding.value()).max(), Some(2));
/// # Ok::<(), topicswap::Error>(())
/// ```
#[must_use]
pub struct Matches<'a, D, V = ()> {
    table: Held<'a, Table<D, V>>,
    rows: MatchedRows,
}

impl<'a, D, V> Matches<'a, D, V> {
    #[inline(always)]
    pub(super) fn new(table: Held<'a, Table<D, V>>, rows: MatchedRows) -> Self {
        Self { table, rows }
    }

    /// Matches `key` in the table that `load` gives, which is of `router`.
    #[inline(always)]
    pub(super) fn find<H: Hold<'a, Table<D, V>>>(
        cache: &mut impl Owner,
        router: u64,
        key: &[u8],
        load: impl Fn() -> H,
    ) -> Result<Self, Error> {
        let (held, miss) = match cache.recall(router, Call::Matches, key, load) {
            (held, Ok(answer)) => {
                return Ok(Self::new(held.into_held(), MatchedRows::remembered(answer)));
            }
            (held, Err(miss)) => (held, miss),
        };
        let mut matches = Self::new(held.into_held(), Matched::new().into());
        if !matches.table.is_valid_key(key) {
            return Err(matches.table.refuse_key(key));
        }
        if let Some(answer) = cache.learn(&matches.table, Call::Matches, key, miss) {
            matches.rows = MatchedRows::remembered(answer);
        } else if let MatchedRows::Walked(rows) = &mut matches.rows {
            matches.table.matching_rows(key, rows);
        }
        Ok(matches)
    }

    /// The plain bindings. Members of groups are in [`groups`](Self::groups).
    #[inline]
    pub fn iter(&self) -> Bindings<'_, D, V> {
        Bindings::matched(&self.table, &self.rows)
    }

    /// The groups that match, for a caller that chooses a member by its own rule.
    ///
    /// ```
    /// let router: topicswap::Router<&str> = topicswap::Router::new();
    /// router.join("jobs.*", "workers", "ann", ())?;
    /// router.join("jobs.*", "workers", "bob", ())?;
    ///
    /// let matches = router.matches("jobs.print")?;
    /// let workers = matches.groups().next().unwrap();
    /// let chosen = workers.choose(|member| *member.destination() != "ann"); // she is away
    /// assert_eq!(chosen.map(|member| *member.destination()), Some("bob"));
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    pub fn groups(&self) -> impl Iterator<Item = Group<'_, D, V>> {
        let (table, by_name) = (&*self.table, self.table.syntax().grammar.groups_by_name());
        let (walked, copies) = self.rows.others();
        let rows = walked.iter().map(|&at| table.view().row(at)).chain(copies);
        let mut rows: SmallVec<[_; 4]> = rows.filter(|row| row.is_grouped()).collect();
        // Ids stay with their rows, so a group's order does not depend on the shape of the trie.
        rows.sort_unstable_by_key(|row| (row.group(), row.id()));
        let mut rows = rows.into_iter().peekable();
        std::iter::from_fn(move || {
            let first = rows.next()?;
            let others =
                std::iter::from_fn(|| rows.next_if(|row| by_name && row.group() == first.group()));
            Some(Group { table, rows: std::iter::once(first).chain(others).collect() })
        })
    }

    /// The bindings and groups of just one pattern, the most specific of these. It reads no binding
    /// of any other.
    ///
    /// Patterns are compared from the left, where a word beats `*`, which beats `#`. A pattern that
    /// has ended beats a `#` and loses to anything else, so `a` beats `a.#`, and `#.a` beats `#`. Where
    /// only the words differ, as in `#.a.#` and `#.b.#`, every router picks the same one.
    ///
    /// ```
    /// let router: topicswap::Router<&str> = topicswap::Router::new();
    /// router.bind("jobs.#", "fallback")?;
    /// router.bind("jobs.print.*", "printer")?;
    ///
    /// let best = router.matches("jobs.print.colour")?.most_specific();
    /// assert!(best.iter().map(|binding| *binding.destination()).eq(["printer"]));
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    pub fn most_specific(&self) -> Self {
        Self::new(self.table.clone(), self.rows.most_specific(&self.table))
    }

    /// Whether nothing matches: no plain binding, and no group.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        let (walked, copies) = self.rows.others();
        self.rows.flat().is_empty() && walked.is_empty() && copies.is_empty()
    }

    /// The version of the table that gave this answer.
    #[must_use]
    pub fn version(&self) -> u64 {
        self.table.version
    }
}

impl<D, V> Clone for Matches<'_, D, V> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), rows: self.rows.clone() }
    }
}

impl<D: fmt::Debug, V: fmt::Debug> fmt::Debug for Matches<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).entries(self.groups()).finish()
    }
}

impl<'a, D, V> IntoIterator for &'a Matches<'_, D, V> {
    type Item = Binding<'a, D, V>;
    type IntoIter = Bindings<'a, D, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
