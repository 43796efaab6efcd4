//! Who has a cache: each thread that routes, and any caller that wants one of its own.

use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;

use super::answer::{Answer, Call};
use super::lookup::Cache;
use crate::sync::thread_local;
use crate::table::{Hold, Table};

const THREAD_KEYS: usize = 16_384;
const THREAD_BYTES: usize = 4 << 20;
const DEFAULT_BYTES_PER_KEY: usize = 1024;
/// Room for one page of entries, and a few answers.
const LEAST_DEFAULT_BYTES: usize = 4096;

thread_local!(static OF_THREAD: Cell<Option<Box<Cache>>> = const { Cell::new(None) });
thread_local!(static SKIPS_OF_THREAD: Cell<u32> = const { Cell::new(0) });

/// Why a call got no answer from a cache.
#[derive(Clone, Copy)]
pub(crate) enum Miss {
    /// The cache looked, and had none that was right.
    Looked,
    /// There is no cache, or the call passed it by.
    Skipped,
}

/// Whoever has a cache.
///
/// The owner also counts down the calls that are to pass the cache by, so that those do not touch it.
pub(crate) trait Owner {
    /// Runs `work` on the cache, if there is one. None of the caller's code runs meanwhile.
    fn with<R>(&mut self, work: impl FnOnce(&mut Cache) -> R) -> Option<R>;

    /// Has so many `calls` pass the cache by.
    fn skip_next(&mut self, calls: u32);

    /// Says whether this call is one of them.
    fn skips(&mut self) -> bool;

    /// Looks for `key`, which need not be valid, and has `load` give a table of `router`. Only valid
    /// keys are kept, so a hit needs no check of the key.
    #[inline(always)]
    fn recall<'a, D: 'a, V: 'a, H: Hold<'a, Table<D, V>>>(
        &mut self,
        router: u64,
        call: Call,
        key: &[u8],
        load: impl Fn() -> H,
    ) -> (H, Result<Answer, Miss>) {
        if !self.skips()
            && let Some((held, answer)) = self.with(
                #[inline(always)]
                |cache| cache.recall(router, call, key, &load),
            )
        {
            return (held, answer.ok_or(Miss::Looked));
        }
        (load(), Err(Miss::Skipped))
    }

    /// Goes on after a `miss` of the valid `key`. Gives the answer, or nothing if the caller is to walk.
    #[inline(always)]
    fn learn<D, V>(
        &mut self,
        table: &Table<D, V>,
        call: Call,
        key: &[u8],
        miss: Miss,
    ) -> Option<Answer> {
        let Miss::Looked = miss else { return None };
        let (answer, skips) = self.with(|cache| cache.learn(table, call, key))?;
        self.skip_next(skips);
        answer
    }

    /// Both steps, for a valid `key` and a table that is loaded already.
    #[inline(always)]
    fn answer<D, V>(&mut self, table: &Table<D, V>, call: Call, key: &[u8]) -> Option<Answer> {
        match self.recall(table.router(), call, key, || table).1 {
            Ok(answer) => Some(answer),
            Err(miss) => self.learn(table, call, key, miss),
        }
    }
}

/// Takes one off `skips`, and says whether there was one.
#[inline(always)]
fn count_down(skips: &Cell<u32>) -> bool {
    skips.get().checked_sub(1).map(|left| skips.set(left)).is_some()
}

/// The owner of the cache behind the plain calls.
pub(crate) struct ThisThread {
    pub is_enabled: bool,
}

impl Owner for ThisThread {
    #[inline(always)]
    fn skip_next(&mut self, calls: u32) {
        SKIPS_OF_THREAD.with(|skips| skips.set(calls));
    }

    #[inline(always)]
    fn skips(&mut self) -> bool {
        !self.is_enabled || SKIPS_OF_THREAD.with(count_down)
    }

    /// There is none once it has ended, and the destructor of another thread-local still routes.
    #[inline(always)]
    fn with<R>(&mut self, work: impl FnOnce(&mut Cache) -> R) -> Option<R> {
        // The cache is taken out and put back, since a closure that did the work inside `try_with`
        // would not be inlined.
        let taken = OF_THREAD.try_with(Cell::take).ok()?;
        let mut cache = taken.unwrap_or_else(|| Cache::new(THREAD_KEYS, THREAD_BYTES));
        // Putting it back cannot panic. If the result needed dropping in that case, it would have to
        // leave its registers.
        let result = ManuallyDrop::new(work(&mut cache));
        let _ = OF_THREAD.try_with(|place| place.set(Some(cache)));
        Some(ManuallyDrop::into_inner(result))
    }
}

/// A cache of answers with a size and an owner of your choosing, for
/// [`route_cached`](crate::Router::route_cached) and
/// [`matches_cached`](crate::Router::matches_cached).
///
/// Most programs need none: the plain calls use just such a cache, which each thread has. Use this
/// one for more than 16,384 hot keys, or to count hits.
///
/// It allocates nothing until it is used, and then grows with the keys that it keeps. It holds no
/// table and no destination. One cache may serve several routers, and snapshots of any age.
///
/// ```
/// use topicswap::{RouteCache, Router};
///
/// let router: Router<&str> = Router::new();
/// router.bind("order.#", "audit")?;
///
/// let mut cache = RouteCache::new(100_000);
/// for _ in 0..10 {
///     assert!(router.route_cached("order.paid", &mut cache)?.iter().eq(&["audit"]));
/// }
/// // A key is kept when it comes for the second time.
/// assert_eq!((cache.hits(), cache.misses()), (8, 2));
///
/// router.bind("order.paid", "billing")?;
/// assert_eq!(router.route_cached("order.paid", &mut cache)?.len(), 2);
/// # Ok::<(), topicswap::Error>(())
/// ```
pub struct RouteCache {
    cache: Option<Box<Cache>>,
    skips: u32,
    max_keys: usize,
    max_bytes: usize,
}

impl RouteCache {
    /// An empty cache for at most `max_keys` keys, and at most 1 KiB for each on average, or 4 KiB
    /// in all if that is more.
    ///
    /// A key counts once for each router and each of the two calls that it is used with. No cache
    /// keeps more than about four million.
    #[must_use]
    pub fn new(max_keys: usize) -> Self {
        let max_bytes = max_keys.saturating_mul(DEFAULT_BYTES_PER_KEY).max(LEAST_DEFAULT_BYTES);
        Self { cache: None, skips: 0, max_keys, max_bytes }
    }

    /// An empty cache with the same limit on keys, that allocates at most `bytes` in all, or 400 if
    /// that is more. It needs about 4 KiB to keep any key.
    ///
    /// An answer takes four bytes for each destination. One that would take over a quarter of the
    /// limit is not kept.
    #[must_use]
    pub fn with_max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: bytes, ..Self::new(self.max_keys) }
    }

    /// The calls that were answered from the cache.
    #[must_use]
    pub fn hits(&self) -> u64 {
        self.cache.as_deref().map_or(0, Cache::hits)
    }

    /// The calls that had to walk the trie.
    #[must_use]
    pub fn misses(&self) -> u64 {
        self.cache.as_deref().map_or(0, Cache::misses) - u64::from(self.skips)
    }
}

impl Owner for RouteCache {
    #[inline(always)]
    fn skip_next(&mut self, calls: u32) {
        self.skips = calls;
    }

    #[inline(always)]
    fn skips(&mut self) -> bool {
        count_down(Cell::from_mut(&mut self.skips))
    }

    #[inline(always)]
    fn with<R>(&mut self, work: impl FnOnce(&mut Cache) -> R) -> Option<R> {
        let first = || Cache::new(self.max_keys, self.max_bytes);
        Some(work(self.cache.get_or_insert_with(first)))
    }
}

impl fmt::Debug for RouteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RouteCache")
            .field("keys", &self.cache.as_deref().map_or(0, Cache::keys))
            .field("hits", &self.hits())
            .field("misses", &self.misses())
            .finish_non_exhaustive()
    }
}
