//! Writers, submitters, readers and a reclaimer at once. Afterwards the receipts are replayed in
//! order of version on a plain map, and every answer that anybody got is checked against it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use fastrand::Rng;
use futures::executor::block_on;
use topicswap::{Batch, Config, Error, Outcome, Receipt, RouteCache, Router, Snapshot};

const PATTERNS: [&str; 10] =
    ["a", "a.b", "a.*", "a.#", "*.b", "#.c", "#", "a.b.c", "a.#.c", "*.*.*"];
const KEYS: [&str; 6] = ["a", "c", "a.b", "b.b", "a.b.c", "a.c.b.c"];
const DESTINATIONS: u8 = 12;
/// Low enough that some batches are refused.
const MAX_BINDINGS: usize = 40;

const WRITERS: u64 = 6;
const READERS: u64 = 3;
/// Writers go on until they have each made this many batches, and the readers this many sightings.
const BATCHES: usize = 500;
const SIGHTINGS: usize = 1000;
/// They also go on until so many tables have been published.
const SWAPS: u64 = 2000;
/// A reader goes on for so many, even if it has had no processor until the writers were done.
const LEAST_READS: usize = 200;
/// The size of the smallest block. Each new table needs one or more.
const BLOCK_BYTES: usize = 32;

/// Boxed, so that a sanitizer sees the readers follow the writers' pointers.
type Table = Router<Box<u8>, u32>;
type Bindings = BTreeMap<(String, u8), u32>;

#[derive(Clone, Copy, Debug)]
enum Operation {
    Bind(&'static str, u8, u32),
    Unbind(&'static str, u8),
    UnbindAll(u8),
}

struct Applied {
    operations: Vec<Operation>,
    receipt: Receipt,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Sighting {
    Route(&'static str, Vec<u8>),
    HasMatch(&'static str, bool),
    Listing(Bindings),
}

#[test]
fn every_answer_is_right_for_the_version_that_gave_it() {
    let router =
        &Table::with_config(Config::default().with_max_bindings(MAX_BINDINGS).with_max_pending(8));
    let (seen, stop) = (&AtomicUsize::new(0), &AtomicBool::new(false));

    let (applied, sightings) = thread::scope(|scope| {
        let readers: Vec<_> =
            (0..READERS).map(|seed| scope.spawn(move || read(router, seed, seen, stop))).collect();
        let writers: Vec<_> =
            (0..WRITERS).map(|seed| scope.spawn(move || write(router, seed, seen))).collect();
        let applied: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        stop.store(true, Relaxed);
        let applied: Vec<_> = applied.into_iter().flat_map(Result::unwrap).collect();
        (applied, readers.into_iter().flat_map(|reader| reader.join().unwrap()).collect::<Vec<_>>())
    });

    let versions = replay(applied);
    for (version, sighting) in sightings {
        let bindings = &versions[version as usize];
        match sighting {
            Sighting::Route(key, found) => {
                assert_eq!(found, route(bindings, key), "{key} at {version}")
            }
            Sighting::HasMatch(key, found) => {
                assert_eq!(found, !route(bindings, key).is_empty(), "{key} at {version}")
            }
            Sighting::Listing(found) => assert_eq!(&found, bindings, "at {version}"),
        }
    }
    assert_eq!(Some(&list(&router.snapshot())), versions.last());
    let stats = router.stats();
    assert_eq!((stats.version, stats.pending_operations), (versions.len() as u64 - 1, 0));
    let bytes = stats.live_bytes + stats.garbage_bytes + stats.spare_bytes;
    assert!(bytes < SWAPS as usize * BLOCK_BYTES, "no memory was used again: {stats:?}");
}

fn write(router: &Table, seed: u64, seen: &AtomicUsize) -> Vec<Applied> {
    let (mut random, mut applied, mut latest) = (Rng::with_seed(seed), Vec::new(), 0);
    while applied.len() < BATCHES || seen.load(Relaxed) < SIGHTINGS || router.stats().swaps < SWAPS
    {
        let operations: Vec<_> = (0..random.usize(1..5)).map(|_| operation(&mut random)).collect();
        let batch = batch(&operations);
        let result = match random.u8(..4) {
            0 => router.submit(batch).unwrap_or_else(|full| full.wait()).wait(),
            1 => block_on(router.submit(batch).unwrap_or_else(|full| block_on(full.into_future()))),
            _ => router.commit(batch),
        };
        match result {
            Ok(receipt) => {
                assert!(receipt.version() >= latest, "one thread's batches were reordered");
                latest = receipt.version();
                assert!(router.snapshot().version() >= latest, "acknowledged before visible");
                applied.push(Applied { operations, receipt });
            }
            Err(error) => assert!(matches!(error, Error::TooManyBindings { .. }), "{error}"),
        }
        if random.u8(..100) == 0 {
            router.reclaim();
        }
    }
    applied
}

fn read(
    router: &Table,
    seed: u64,
    seen: &AtomicUsize,
    stop: &AtomicBool,
) -> BTreeSet<(u64, Sighting)> {
    // The writers wait for this count, so a reader that panics must not leave them waiting.
    struct LetWritersGo<'a>(&'a AtomicUsize);
    impl Drop for LetWritersGo<'_> {
        fn drop(&mut self) {
            self.0.fetch_add(SIGHTINGS, Relaxed);
        }
    }
    let _on_exit = LetWritersGo(seen);

    let (mut random, mut sightings) = (Rng::with_seed(seed), BTreeSet::new());
    let (mut held, mut latest, mut cache) = (router.snapshot(), 0, RouteCache::new(64));
    for _ in (0..).take_while(|&round| round < LEAST_READS || !stop.load(Relaxed)) {
        let key = random.choice(KEYS).unwrap();
        let routes =
            if random.bool() { router.route(key) } else { router.route_cached(key, &mut cache) };
        let routes = routes.unwrap();
        assert!(routes.version() >= latest, "a version went back");
        let is_new = routes.version() > latest;
        latest = routes.version();
        if !is_new {
            thread::yield_now();
        }
        // After the yield, so that some answers are read long after their table was replaced.
        let mut found: Vec<_> = routes.iter().map(|destination| **destination).collect();
        found.sort_unstable();
        sightings.insert((latest, Sighting::Route(key, found)));
        seen.fetch_add(usize::from(is_new), Relaxed);
        if is_new {
            let snapshot = if random.bool() { router.snapshot() } else { held.clone() };
            sightings.extend(match_key(&snapshot, key).map(|it| (snapshot.version(), it)));
        }
        if is_new && random.u8(..16) == 0 {
            sightings.insert((held.version(), Sighting::Listing(list(&held))));
            held = router.snapshot();
        }
    }
    assert!(cache.hits() > 0, "{cache:?}");
    sightings
}

/// The answers of the other two calls that use the thread's cache.
fn match_key(snapshot: &Snapshot<Box<u8>, u32>, key: &'static str) -> [Sighting; 2] {
    let matches = snapshot.matches(key).unwrap();
    let found: BTreeSet<_> = matches.iter().map(|binding| **binding.destination()).collect();
    let has_match = snapshot.has_match(key).unwrap();
    [Sighting::Route(key, Vec::from_iter(found)), Sighting::HasMatch(key, has_match)]
}

fn operation(random: &mut Rng) -> Operation {
    let (pattern, destination) = (random.choice(PATTERNS).unwrap(), random.u8(..DESTINATIONS));
    match random.u8(..20) {
        0..10 => Operation::Bind(pattern, destination, random.u32(..)),
        10..19 => Operation::Unbind(pattern, destination),
        _ => Operation::UnbindAll(destination),
    }
}

fn batch(operations: &[Operation]) -> Batch<Box<u8>, u32> {
    let mut batch = Batch::new();
    for &operation in operations {
        match operation {
            Operation::Bind(pattern, to, value) => batch.bind_with(pattern, to.into(), value),
            Operation::Unbind(pattern, to) => batch.unbind(pattern, to.into()),
            Operation::UnbindAll(to) => batch.unbind_all(to.into()),
        }
    }
    batch
}

fn list(snapshot: &Snapshot<Box<u8>, u32>) -> Bindings {
    snapshot
        .bindings()
        .map(|b| ((b.pattern().to_string(), **b.destination()), *b.value()))
        .collect()
}

/// The bindings at every version. Checks each receipt on the way.
fn replay(mut applied: Vec<Applied>) -> Vec<Bindings> {
    let changed_nothing = |receipt: &Receipt| {
        receipt.changes().all(|(_, change)| change.outcome() == Outcome::Absent)
    };
    applied.sort_by_key(|batch| (batch.receipt.version(), changed_nothing(&batch.receipt)));

    let mut versions = vec![Bindings::new()];
    for Applied { operations, receipt } in applied {
        let before = versions.last().unwrap();
        let mut after = before.clone();
        let mut expected = Vec::new();
        for (index, &operation) in operations.iter().enumerate() {
            expected.extend(apply(&mut after, operation).into_iter().map(|line| (index, line)));
        }
        let mut told: Vec<_> = receipt
            .changes()
            .map(|(pattern, change)| {
                (change.operation(), (String::from_utf8(pattern.into()).unwrap(), change.outcome()))
            })
            .collect();
        told.sort_by_key(|(index, (pattern, _))| (*index, pattern.clone()));
        assert_eq!(told, expected, "{operations:?}");
        check_interest(before, &after, &receipt);
        assert!(after.len() <= MAX_BINDINGS);

        if !changed_nothing(&receipt) {
            versions.push(after);
        }
        assert_eq!(
            receipt.version() as usize,
            versions.len() - 1,
            "a version is missing or shared"
        );
    }
    versions
}

fn apply(bindings: &mut Bindings, operation: Operation) -> Vec<(String, Outcome)> {
    match operation {
        Operation::Bind(pattern, to, value) => {
            let old = bindings.insert((pattern.into(), to), value);
            vec![(pattern.into(), old.map_or(Outcome::Added, |_| Outcome::Replaced))]
        }
        Operation::Unbind(pattern, to) => {
            let old = bindings.remove(&(pattern.into(), to));
            vec![(pattern.into(), old.map_or(Outcome::Absent, |_| Outcome::Removed))]
        }
        Operation::UnbindAll(to) => bindings
            .extract_if(.., |(_, destination), _| *destination == to)
            .map(|((pattern, _), _)| (pattern, Outcome::Removed))
            .collect(),
    }
}

fn check_interest(before: &Bindings, after: &Bindings, receipt: &Receipt) {
    for (pattern, _) in receipt.changes() {
        let [had, has] = [before, after]
            .map(|bindings| bindings.keys().any(|(bound, _)| bound.as_bytes() == pattern));
        let changes =
            || receipt.changes().filter(|(other, _)| *other == pattern).map(|(_, change)| change);
        let gains = changes().filter(|change| change.gained_first()).count();
        let losses = changes().filter(|change| change.lost_last()).count();
        assert_eq!(
            (gains, losses),
            (usize::from(!had && has), usize::from(had && !has)),
            "{receipt:?}"
        );
    }
}

fn route(bindings: &Bindings, key: &str) -> Vec<u8> {
    fn matches(pattern: &[&str], key: &[&str]) -> bool {
        match (pattern, key) {
            (["#", rest @ ..], _) => (0..=key.len()).any(|taken| matches(rest, &key[taken..])),
            ([word, rest @ ..], [next, key @ ..]) => {
                (*word == "*" || word == next) && matches(rest, key)
            }
            _ => pattern.is_empty() && key.is_empty(),
        }
    }
    let key: Vec<_> = key.split('.').collect();
    let matching = PATTERNS
        .map(|pattern| matches(&pattern.split('.').collect::<Vec<_>>(), &key).then_some(pattern));
    let mut found: Vec<_> = bindings
        .keys()
        .filter(|(pattern, _)| matching.contains(&Some(pattern)))
        .map(|(_, to)| *to)
        .collect();
    found.sort_unstable();
    found.dedup();
    found
}
