//! Rules beside routing: a wide query, dispatch, rewriting and expiry. Only a case's size counts.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use topicswap::bench::unstable::{ACCEPTED, Case, nanos_per_call, take_turns};
use topicswap::{Batch, Config, Dialect, Rewrite, Router};

use crate::report::{NANOS, Report};

const MQTT: Config = Config::new(Dialect::Mqtt);
const ROUNDS: usize = 5;
/// The meters that have been tampered with.
const HITS: usize = 10;
/// The changes in the largest batch that counts as small.
const SMALL_BATCH: usize = 32;

/// A table in which a tenth of the bindings have been removed and bound again.
fn aged<V: Clone + Send + Sync + 'static>(bindings: &[(String, usize, V)]) -> Router<usize, V> {
    let router = Router::load(MQTT, bindings.iter().cloned()).expect(ACCEPTED);
    for (pattern, destination, value) in bindings.iter().step_by(10) {
        router.unbind(pattern, destination).expect(ACCEPTED);
        router.bind_with(pattern, *destination, value.clone()).expect(ACCEPTED);
    }
    router
}

fn nanos(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_nanos() as f64
}

/// `covered_by` with a `+` that stands for every meter, beside the same topics stored backwards.
pub fn wide_query(Case(_, meters): Case, report: &mut Report) {
    report.table = format!("{meters} meters");
    let tampered = (0..HITS).map(|hit| (hit * meters / HITS, "tamper"));
    let topics = (0..meters).map(|id| (id, "kwh")).chain(tampered);
    let both_ways = topics
        .flat_map(|(id, last)| [format!("f/meter/{id}/{last}"), format!("b/{last}/{id}/meter")]);
    let snapshot = aged(&Vec::from_iter(both_ways.map(|topic| (topic, 0, ())))).snapshot();
    let ask = |filter| assert_eq!(snapshot.covered_by(filter).expect(ACCEPTED).count(), HITS);
    let [forwards, backwards] = take_turns(
        ROUNDS,
        [&mut || nanos(|| ask("f/meter/+/tamper")), &mut || {
            nanos_per_call(|| ask("b/tamper/+/meter"))
        }],
    );
    report.ratio("covered_by meter/+/tamper: time", NANOS, [&forwards, &backwards], "backwards");
}

/// `most_specific` as the pattern that loses gains bindings.
pub fn dispatch(Case(_, workers): Case, report: &mut Report) {
    report.table = format!("{workers} fallbacks");
    let [many, one] = [workers, 1].map(|workers| {
        let fallbacks = (1..=workers).map(|id| ("jobs/#".to_owned(), id, ()));
        aged(&Vec::from_iter(fallbacks.chain([("jobs/print/+".to_owned(), 0, ())])))
    });
    for (figure, keys) in
        [("300 keys: time", 300), ("10k keys: time", 10_000), ("1M keys: time", 1_000_000)]
    {
        let keys = Vec::from_iter((0..keys).map(|number| format!("jobs/print/{number}")));
        let [mut many, mut one] = [&many, &one].map(|router| {
            let mut keys = keys.iter().cycle();
            move || {
                nanos_per_call(|| {
                    let all = router.matches(keys.next().expect("it cycles")).expect(ACCEPTED);
                    assert!(all.most_specific().iter().map(|it| *it.destination()).eq([0]));
                })
            }
        });
        let [many, one] = take_turns(ROUNDS, [&mut many, &mut one]);
        report.ratio(figure, NANOS, [&many, &one], "one fallback");
    }
}

/// `Rewrite::apply`, beside making the same key from `Pattern::captures`.
pub fn rewriting(Case(_, size): Case, report: &mut Report) {
    report.table = format!("{size} keys");
    let keys = Vec::from_iter((0..size).map(|number| format!("shed/{number}/temp/max/today")));
    let pattern = MQTT.parse_pattern("shed/+/+/#").expect(ACCEPTED);
    let rewrite = Rewrite::new(pattern.clone(), "farm9/$2/$1/$3").expect(ACCEPTED);
    let apply = |key: &str, out: &mut Vec<u8>| assert_eq!(rewrite.apply(key, out), Ok(true));
    let by_hand = |key: &str, out: &mut Vec<u8>| {
        let taken = pattern.captures(key).expect(ACCEPTED).expect("every key matches");
        out.clear();
        out.extend_from_slice(b"farm9");
        for word in [1, 0, 2].into_iter().flat_map(|wildcard| &taken[wildcard]) {
            out.push(b'/');
            out.extend_from_slice(word);
        }
    };
    let time = |make: &dyn Fn(&str, &mut Vec<u8>)| {
        let (mut keys, mut out) = (keys.iter().cycle(), Vec::new());
        nanos_per_call(|| make(keys.next().expect("it cycles"), black_box(&mut out)))
    };
    let [ours, theirs] = take_turns(ROUNDS, [&mut || time(&apply), &mut || time(&by_hand)]);
    report.speed("apply: speed", [&ours, &theirs], "by hand, from captures");
}

/// `retain` of half a table, beside the same sweep by hand, which would lose refreshed bindings.
pub fn expiry(Case(_, size): Case, report: &mut Report) {
    report.table = format!("{size} messages");
    let messages =
        Vec::from_iter((0..size).map(|n| (format!("site/{n}/temp"), 0, Arc::new(n % 2))));
    let mut retain = || {
        let router = aged(&messages);
        nanos(|| _ = router.retain(|it| **it.value() > 0).expect(ACCEPTED)) / size as f64
    };
    let mut by_hand = || {
        let (router, mut batch) = (aged(&messages), Batch::new());
        let sweep = || {
            for expired in router.snapshot().bindings().filter(|it| **it.value() == 0) {
                batch.unbind(expired.pattern(), *expired.destination());
                if batch.len() == SMALL_BATCH {
                    router.commit(std::mem::take(&mut batch)).expect(ACCEPTED);
                }
            }
            router.commit(batch).expect(ACCEPTED);
        };
        nanos(sweep) / size as f64
    };
    let [ours, theirs] = take_turns(ROUNDS, [&mut retain, &mut by_hand]);
    report.ratio("retain, each binding: time", NANOS, [&ours, &theirs], "small batches by hand");
}
