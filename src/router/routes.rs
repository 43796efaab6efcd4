//! The result of `route`: a table that is kept alive, and the ids of some of its destinations. An id
//! becomes a `&D` only as it is iterated, so no destination is cloned.

use std::iter::FusedIterator;
use std::sync::Arc;
use std::{fmt, slice};

use crate::cache::{Answer, Call, Owner, Record};
use crate::store::ObjectsRef;
use crate::table::{Error, Held, Hold, Table};
use crate::trie::Found;

/// The destinations that a key reaches in one version of the table: each once, in no promised
/// order. They are those of the plain bindings that match, and one member of each group that does,
/// chosen at random.
///
/// It may be held across an `.await`. Like a snapshot, it keeps what its version shows while it lives.
///
/// ```
/// let router: topicswap::Router<&str> = topicswap::Router::new();
/// router.bind("order.#", "audit")?;
/// router.bind("*.created", "audit")?;
///
/// let routes = router.route("order.created")?;
/// assert_eq!(routes.iter().collect::<Vec<_>>(), [&"audit"]);
/// # Ok::<(), topicswap::Error>(())
/// ```
#[must_use]
pub struct Routes<'a, D, V = ()> {
    table: Held<'a, Table<D, V>>,
    ids: Ids,
}

/// The ids of distinct destinations: a cache's record of them, or else a list of their own.
#[derive(Clone, Default)]
pub(crate) struct Ids {
    record: Option<Arc<Record>>,
    pub own: Found,
}

impl Ids {
    /// The ids in an answer to [`Call::Route`], without its groups.
    #[inline(always)]
    pub fn of(answer: Answer) -> Self {
        match answer {
            Answer::Short(ids, len) => {
                let mut own = Found::from_slice(&ids);
                own.truncate(len);
                own.into()
            }
            Answer::Shared(record) => Self { record: Some(record), own: Found::new() },
        }
    }

    /// The ids in an answer to [`Call::Route`], and one member of each of its groups.
    #[inline]
    pub(super) fn with_members<D, V>(table: &Table<D, V>, answer: Answer) -> Self {
        if answer.rows().is_empty() {
            return Self::of(answer);
        }
        let mut ids = Self::default();
        table.add_members(answer.numbers(), answer.rows(), &mut ids.own);
        ids
    }

    /// What they stand for in `table`, which gave them.
    #[inline(always)]
    pub fn destinations<'a, D, V>(&'a self, table: &'a Table<D, V>) -> Destinations<'a, D> {
        Destinations { objects: table.destinations(), ids: self.as_slice().iter() }
    }

    #[inline(always)]
    fn as_slice(&self) -> &[u32] {
        self.record.as_ref().map_or(&self.own, |record| record.numbers())
    }
}

impl From<Found> for Ids {
    #[inline(always)]
    fn from(own: Found) -> Self {
        Self { record: None, own }
    }
}

impl<'a, D, V> Routes<'a, D, V> {
    #[inline(always)]
    pub(super) fn new(table: Held<'a, Table<D, V>>, ids: Ids) -> Self {
        Self { table, ids }
    }

    /// Routes `key` on the table that `load` gives, which is of `router`.
    #[inline(always)]
    pub(super) fn find<H: Hold<'a, Table<D, V>>>(
        cache: &mut impl Owner,
        router: u64,
        key: &[u8],
        load: impl Fn() -> H,
    ) -> Result<Self, Error> {
        // A hit is put together last, from registers, and a miss is filled in place. To move what
        // was only just written to memory would stall the processor.
        let (held, miss) = match cache.recall(router, Call::Route, key, load) {
            (held, Ok(answer)) if answer.rows().is_empty() => {
                return Ok(Self::new(held.into_held(), Ids::of(answer)));
            }
            (held, Ok(answer)) => {
                let ids = Ids::with_members(held.get(), answer);
                return Ok(Self::new(held.into_held(), ids));
            }
            (held, Err(miss)) => (held, miss),
        };
        let mut routes = Self::new(held.into_held(), Ids::default());
        if !routes.table.is_valid_key(key) {
            return Err(routes.table.refuse_key(key));
        }
        match cache.learn(&routes.table, Call::Route, key, miss) {
            Some(answer) => routes.ids = Ids::with_members(&routes.table, answer),
            None => routes.table.route(key, &mut routes.ids.own),
        }
        Ok(routes)
    }

    /// The destinations.
    #[inline]
    pub fn iter(&self) -> Destinations<'_, D> {
        self.ids.destinations(&self.table)
    }

    /// The number of destinations.
    #[must_use]
    pub fn len(&self) -> usize {
        self.ids.as_slice().len()
    }

    /// Whether the key reaches nobody.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.ids.as_slice().is_empty()
    }

    /// The version of the table that gave this answer.
    #[must_use]
    pub fn version(&self) -> u64 {
        self.table.version
    }
}

/// Whether `key` reaches anybody in the table that `load` gives, which is of `router`.
#[inline(always)]
pub(super) fn has_match<'a, D: 'a, V: 'a, H: Hold<'a, Table<D, V>>>(
    cache: &mut impl Owner,
    router: u64,
    key: &[u8],
    load: impl Fn() -> H,
) -> Result<bool, Error> {
    let reaches_anybody = |answer: Answer| !answer.numbers().is_empty();
    let (held, miss) = match cache.recall(router, Call::HasMatch, key, load) {
        (_, Ok(answer)) => return Ok(reaches_anybody(answer)),
        (held, Err(miss)) => (held, miss),
    };
    let table = held.get();
    if !table.is_valid_key(key) {
        return Err(table.refuse_key(key));
    }
    let answer = cache.learn(table, Call::HasMatch, key, miss);
    Ok(answer.map_or_else(|| table.has_match(key), reaches_anybody))
}

impl<D, V> Clone for Routes<'_, D, V> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), ids: self.ids.clone() }
    }
}

impl<D: fmt::Debug, V> fmt::Debug for Routes<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().fmt(f)
    }
}

impl<'a, D, V> IntoIterator for &'a Routes<'_, D, V> {
    type Item = &'a D;
    type IntoIter = Destinations<'a, D>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The iterator over [`Routes`].
#[must_use]
pub struct Destinations<'a, D> {
    objects: ObjectsRef<'a, D>,
    ids: slice::Iter<'a, u32>,
}

impl<'a, D> Iterator for Destinations<'a, D> {
    type Item = &'a D;

    #[inline]
    fn next(&mut self) -> Option<&'a D> {
        self.ids.next().map(|&id| self.objects.get(id))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ids.size_hint()
    }
}

impl<D> ExactSizeIterator for Destinations<'_, D> {}

impl<D> FusedIterator for Destinations<'_, D> {}

impl<D> Clone for Destinations<'_, D> {
    fn clone(&self) -> Self {
        Self { objects: self.objects, ids: self.ids.clone() }
    }
}

impl<D: fmt::Debug> fmt::Debug for Destinations<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
