//! The real writer, trie and store, with thresholds so small that three bindings make a node and
//! three buckets. Beside them a plain list says whom each version should reach.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex};

use crate::cache::{Call, Owner};
use crate::store::StoreTuning;
use crate::swap::Swap;
use crate::sync::thread::{self, JoinHandle};
use crate::syntax::{Dialect, Syntax};
use crate::table::{Batch, Destination, Gauges, Preparer, Stats, Table, Threads, Writer};
use crate::trie::{Found, StampTuning, Tuning, WordHasher};

/// All three patterns match the key. No two have different words in one place, so the trie's shape
/// does not depend on a hash.
pub const WORD: &str = "a.b";
pub const ONE: &str = "a.*";
pub const MANY: &str = "a.#";
/// It matches too, and has two anchors for the writer to choose from.
pub const BOTH_ENDS: &str = "a.#.b";
/// A pattern that does not match the key.
pub const OTHER: &str = "z";
const KEY: &[u8] = b"a.b";

/// The commits that one array of stamps serves.
pub const STAMP_LIFETIME: u32 = 3;

/// Loom replays the start of an execution, so the random seeds must be the same each time.
static SEEDS: LazyLock<(Preparer, WordHasher)> =
    LazyLock::new(|| (Preparer::new(Syntax::new(Dialect::Amqp)), WordHasher::random()));

/// A destination, made from a client's number. A `u8` lies inline, and a `Box` has a destructor.
pub trait Client: Destination + From<u8> + Ord + Debug {}
impl<T: Destination + From<u8> + Ord + Debug> Client for T {}

/// A client whose hash is always the same. Long lists are in order of hash and then of id, so lists
/// of these have the same shape in every run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unhashed(u8);

impl Hash for Unhashed {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl From<u8> for Unhashed {
    fn from(number: u8) -> Self {
        Self(number)
    }
}

#[derive(Clone, Copy)]
pub enum Change {
    Bind(&'static str, u8),
    Unbind(&'static str, u8),
}

pub struct Broker<D: Client> {
    pub swap: Swap<Writer<D, ()>>,
    gauges: Arc<Gauges>,
    /// Each batch with the version that it made. Loom does not see this lock.
    log: Mutex<Vec<(u64, Vec<Change>)>>,
}

/// Whom a route reached, and in which version.
#[derive(Debug, PartialEq)]
pub struct Delivery<D> {
    version: u64,
    reached: Vec<D>,
}

pub fn route<D: Client>(table: &Table<D, ()>) -> Delivery<D> {
    let mut ids = Found::new();
    table.route(KEY, &mut ids);
    delivery(table, &ids)
}

pub fn route_cached<D: Client>(table: &Table<D, ()>, cache: &mut impl Owner) -> Delivery<D> {
    match cache.answer(table, Call::Route, KEY) {
        Some(answer) => delivery(table, answer.numbers()),
        None => route(table),
    }
}

fn delivery<D: Client>(table: &Table<D, ()>, ids: &[u32]) -> Delivery<D> {
    let mut reached: Vec<_> = ids.iter().map(|&id| table.destinations().get(id).clone()).collect();
    reached.sort();
    Delivery { version: table.version, reached }
}

impl<D: Client> Broker<D> {
    /// Clients 1, 2 and 3 are bound to [`WORD`], [`ONE`] and [`MANY`]. The store gives segments back
    /// only on `reclaim`.
    pub fn open() -> Arc<Self> {
        let store =
            StoreTuning { segment_cells: 32, slack_cells: 1 << 12, ..StoreTuning::default() };
        let stamps = StampTuning { fewest: 16, lifetime: STAMP_LIFETIME };
        let tuning = Tuning {
            store,
            stamps,
            bucket_rows: 2,
            row_entries: 2,
            chunk_entries: 4,
            ..Tuning::default()
        };
        let writer = Writer::with_tuning(SEEDS.0.clone(), usize::MAX, SEEDS.1, tuning);
        let gauges = writer.gauges();
        let broker = Self { swap: Swap::new(writer, usize::MAX), gauges, log: Mutex::default() };
        broker.commit(&[Change::Bind(WORD, 1), Change::Bind(ONE, 2), Change::Bind(MANY, 3)]);
        Arc::new(broker)
    }

    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let broker = self.clone();
        thread::spawn(move || work(&broker))
    }

    pub fn commit(&self, changes: &[Change]) {
        let mut batch = Batch::new();
        for &change in changes {
            match change {
                Change::Bind(pattern, client) => batch.bind(pattern, D::from(client)),
                Change::Unbind(pattern, client) => batch.unbind(pattern, D::from(client)),
            }
        }
        let receipt = self.swap.commit(SEEDS.0.prepare(batch, Threads::Own).unwrap()).unwrap();
        self.log.lock().unwrap().push((receipt.version(), changes.to_vec()));
    }

    /// One batch in which client `new` takes the place of `old` on `pattern`.
    pub fn replace(&self, pattern: &'static str, old: u8, new: u8) {
        self.commit(&[Change::Unbind(pattern, old), Change::Bind(pattern, new)]);
    }

    pub fn route(&self) -> Delivery<D> {
        route(&self.swap.load())
    }

    /// The id that `client` has now.
    pub fn id_of(&self, client: u8) -> u32 {
        let (table, mut ids) = (self.swap.load(), Found::new());
        table.route(KEY, &mut ids);
        ids.into_iter().find(|&id| *table.destinations().get(id) == D::from(client)).unwrap()
    }

    pub fn stats(&self) -> Stats {
        self.gauges.stats(&self.swap.load(), 0)
    }

    /// Once the writers have finished: `delivery` must be what the batches up to its version say.
    pub fn check(&self, delivery: &Delivery<D>, complaint: &str) {
        let mut log = self.log.lock().unwrap().clone();
        log.retain(|(version, _)| *version <= delivery.version);
        log.sort_by_key(|(version, _)| *version);
        let mut bound = Vec::new();
        for change in log.into_iter().flat_map(|(_, changes)| changes) {
            match change {
                Change::Bind(pattern, client) => bound.push((client, pattern)),
                Change::Unbind(pattern, client) => bound.retain(|it| *it != (client, pattern)),
            }
        }
        bound.retain(|&(_, pattern)| pattern != OTHER);
        let mut expected: Vec<_> = bound.into_iter().map(|(client, _)| D::from(client)).collect();
        expected.sort();
        expected.dedup();
        assert_eq!(delivery.reached, expected, "{complaint}, in version {}", delivery.version);
    }
}
