//! Rules beside routing: long keys, a wide query, dispatch, rewriting and expiry.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use topicswap::bench::unstable::take_turns;
use topicswap::{Batch, Binding, Config, Dialect, Rewrite, Router};

use crate::broker::aged;
use crate::support::case::Case;
use crate::support::report::{NANOS, Report};
use crate::writing::nanos;

const MQTT: Config = Config::new(Dialect::Mqtt);
/// The changes in the largest batch that counts as small.
const SMALL_BATCH: usize = 32;

/// A long key passes a row's signature more often than a short one, and that must not make a route
/// quadratic. Each `W` is a word of its own, and one word in ten of a key is one that a pattern has.
pub fn long_keys(&Case { size, .. }: &Case, report: &mut Report) {
    let word = |_| format!("w{}", fastrand::usize(..10 * size));
    for shape in ["#.W.#", "#.W.W.#", "#.W.#.W.#", "#.W.*.#", "#.W", "W.#", "*.*.W.#"] {
        report.table = shape.to_owned();
        let patterns = (0..size).map(|number| (shape.replace('W', &format!("w{number}")), number));
        let config = Config::default().with_max_bytes(1024).with_thread_cache(false);
        let router: Router<usize> = Router::load(config, patterns).unwrap();
        let [long, short] = [50, 5].map(|words| {
            let keys = Vec::from_iter((0..2000).map(|_| (0..words).map(word).join(".")));
            report.time(&format!("a key of {words} words"), &keys, |key| router.route(key).unwrap())
        });
        report.compare(&long, &short);
    }
}

/// `covered_by` with a `+` that stands for every meter, beside the same topics stored backwards.
pub fn wide_query(&Case { size: meters, .. }: &Case, report: &mut Report) {
    const HITS: usize = 10;
    let tampered = (0..HITS).map(|hit| (hit * meters / HITS, "tamper"));
    let topics = (0..meters).map(|id| (id, "kwh")).chain(tampered);
    let both_ways = |(id, last)| [format!("f/meter/{id}/{last}"), format!("b/{last}/{id}/meter")];
    let snapshot = aged(MQTT, topics.flat_map(both_ways).map(|topic| (topic, 0, ()))).snapshot();
    let ask = |filter: &&str| assert_eq!(snapshot.covered_by(filter).unwrap().count(), HITS);
    let forwards = report.time("covered_by meter/+/tamper", &["f/meter/+/tamper"], ask);
    report.compare(&forwards, &report.time("the topics backwards", &["b/tamper/+/meter"], ask));
}

/// `most_specific` as the pattern that loses gains bindings.
pub fn dispatch(case: &Case, report: &mut Report) {
    for count in [300, 10_000, 1_000_000] {
        report.table = format!("{case}, {count} keys");
        let keys = Vec::from_iter((0..count).map(|number| format!("jobs/print/{number}")));
        let [many, one] =
            [("most_specific past many", case.size), ("past one", 1)].map(|(name, size)| {
                let fallbacks = (1..=size).map(|id| ("jobs/#".to_owned(), id, ()));
                let router = aged(MQTT, fallbacks.chain([("jobs/print/+".to_owned(), 0, ())]));
                report.time(name, &keys, |key| {
                    let all = router.matches(key).unwrap();
                    assert!(all.most_specific().iter().map(|it| *it.destination()).eq([0]));
                })
            });
        report.compare(&many, &one);
    }
}

/// `Rewrite::apply`, beside making the same key from `Pattern::captures`.
pub fn rewriting(case: &Case, report: &mut Report) {
    let keys = Vec::from_iter((0..case.size).map(|number| format!("shed/{number}/temp/max/today")));
    let (pattern, mut out) = (MQTT.parse_pattern("shed/+/+/#").unwrap(), Vec::new());
    let rewrite = Rewrite::new(pattern.clone(), "farm9/$2/$1/$3").unwrap();
    let apply = report.time("Rewrite::apply", &keys, |key| {
        assert_eq!(rewrite.apply(key, black_box(&mut out)), Ok(true));
    });
    let by_hand = report.time("the same from captures", &keys, |key| {
        let (taken, out) = (pattern.captures(key).unwrap().unwrap(), black_box(&mut out));
        out.clear();
        out.extend_from_slice(b"farm9");
        for word in [1, 0, 2].into_iter().flat_map(|wildcard| &taken[wildcard]) {
            out.push(b'/');
            out.extend_from_slice(word);
        }
    });
    report.compare(&apply, &by_hand);
}

/// `retain` of half a table beside another writer. The yardstick is the same sweep in small batches
/// by hand, which would lose refreshed bindings.
pub fn expiry(case: &Case, report: &mut Report) {
    let message = |n| (format!("site/{n}/temp"), 0, Arc::new(n % 2));
    let retain = |router: &Messages| _ = router.retain(|it| **it.value() > 0).unwrap();
    let by_hand = |router: &Messages| {
        let is_expired = |it: &Binding<'_, usize, Arc<usize>>| **it.value() == 0;
        let expired =
            Vec::from_iter(router.snapshot().bindings().filter(is_expired).map(|it| it.pattern()));
        for patterns in expired.chunks(SMALL_BATCH) {
            let mut batch = Batch::new();
            patterns.iter().for_each(|pattern| batch.unbind(pattern, 0));
            router.commit(batch).unwrap();
        }
    };
    let turn =
        |sweep: fn(&Messages)| beside_a_writer(&aged(MQTT, (0..case.size).map(message)), sweep);
    let turns = take_turns(5, [&mut || turn(retain), &mut || turn(by_hand)]);
    let figures = ["the sweep", "another's bind, p99", "another's longest bind"];
    for (at, figure) in figures.into_iter().enumerate() {
        let times = turns.each_ref().map(|turns| Vec::from_iter(turns.iter().map(|it| it[at])));
        report.ratio(&format!("{figure}: time over that with batches by hand"), NANOS, times);
    }
}

type Messages = Router<usize, Arc<usize>>;

/// The time of `sweep`, and the 99th percentile and the longest of another thread's binds meanwhile.
fn beside_a_writer(router: &Messages, sweep: fn(&Messages)) -> [f64; 3] {
    thread::scope(|scope| {
        let (sweeper, mut binds) = (scope.spawn(|| nanos(|| sweep(router))), Vec::new());
        while binds.is_empty() || !sweeper.is_finished() {
            binds.push(nanos(|| _ = router.bind_with("other", 0, Arc::new(1)).unwrap()));
            thread::sleep(Duration::from_micros(50));
        }
        binds.sort_by(f64::total_cmp);
        let took = sweeper.join().expect("a sweep does not panic");
        [took, binds[binds.len() * 99 / 100], binds[binds.len() - 1]]
    })
}
