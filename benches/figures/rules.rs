//! Rules beside routing: a wide query, dispatch, rewriting and expiry. Only a case's size counts.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use topicswap::bench::unstable::{ACCEPTED, Case, nanos_per_call, take_turns};
use topicswap::{Batch, Binding, Config, Dialect, Rewrite, Router};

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

/// `retain` of half a table beside another writer. The yardstick is the same sweep in small batches
/// by hand, which would lose refreshed bindings.
pub fn expiry(Case(_, size): Case, report: &mut Report) {
    report.table = format!("{size} messages");
    let messages =
        Vec::from_iter((0..size).map(|n| (format!("site/{n}/temp"), 0, Arc::new(n % 2))));
    let retain = |router: &Messages| _ = router.retain(|it| **it.value() > 0).expect(ACCEPTED);
    let by_hand = |router: &Messages| {
        let is_expired = |it: &Binding<'_, usize, Arc<usize>>| **it.value() == 0;
        let expired =
            Vec::from_iter(router.snapshot().bindings().filter(is_expired).map(|it| it.pattern()));
        for patterns in expired.chunks(SMALL_BATCH) {
            let mut batch = Batch::new();
            patterns.iter().for_each(|pattern| batch.unbind(pattern, 0));
            router.commit(batch).expect(ACCEPTED);
        }
    };
    let sweeps: [&(dyn Fn(&Messages) + Sync); 2] = [&retain, &by_hand];
    let rounds =
        [(); ROUNDS].map(|()| sweeps.map(|sweep| beside_a_writer(&aged(&messages), sweep)));
    let figures = ["the sweep: time", "another's bind: p99", "another's bind: longest"];
    for (index, figure) in figures.into_iter().enumerate() {
        let [ours, theirs] = [0, 1].map(|side| rounds.map(|round| round[side][index]));
        report.ratio(figure, NANOS, [&ours, &theirs], "small batches by hand");
    }
}

type Messages = Router<usize, Arc<usize>>;

/// The time of `sweep`, and the 99th percentile and the longest of another thread's binds meanwhile.
fn beside_a_writer(router: &Messages, sweep: &(dyn Fn(&Messages) + Sync)) -> [f64; 3] {
    thread::scope(|scope| {
        let (sweeper, mut binds) = (scope.spawn(|| nanos(|| sweep(router))), Vec::new());
        while binds.is_empty() || !sweeper.is_finished() {
            binds.push(nanos(|| _ = router.bind_with("other", 0, Arc::new(1)).expect(ACCEPTED)));
            thread::sleep(Duration::from_micros(50));
        }
        binds.sort_by(f64::total_cmp);
        let took = sweeper.join().expect("a sweep does not panic");
        [took, binds[binds.len() * 99 / 100], binds[binds.len() - 1]]
    })
}
