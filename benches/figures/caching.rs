//! Routing keys that come again and again, as a broker's do, through the plain calls.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;

use topicswap::bench::unstable::units::Count;
use topicswap::bench::unstable::{
    ACCEPTED, CACHED_KEYS, Cached, Case, LeftRight, Locked, Pace, Reader, Texts, Topicswap,
    Turnover, Workload, assert_agreement, nanos_per_call, route_timer, take_turns,
};
use topicswap::bench::{Contender, Edit};
use topicswap::{Config, Dialect, Router};

use crate::reading::{Contest, PACED};
use crate::report::{NANOS, PER_SECOND, Report};
use crate::sublist::{NATS_KEYS, Sublist};

const ROUNDS: usize = 5;
const HOT_KEYS: [usize; 2] = [300, 10_000];

/// A table as an MQTT broker has it: each destination is an `Arc`, and each binding has a QoS.
struct Subscriptions(Router<Arc<u32>, u8>);

impl Contender for Subscriptions {
    type Local = ();

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        let all = all.map(|(pattern, to)| (pattern, Arc::new(to), 1));
        Self(Router::load(Config::new(dialect), all).expect(ACCEPTED))
    }

    fn local(&self) {}

    #[inline]
    fn route(&self, key: &[u8], (): &mut (), deliver: impl FnMut(u32)) {
        self.0.route(key).expect(ACCEPTED).iter().map(|to| **to).for_each(deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        for &edit in edits {
            match edit {
                Edit::Bind(pattern, to) => self.0.bind_with(pattern, Arc::new(to), 1),
                Edit::Unbind(pattern, to) => self.0.unbind(pattern, &Arc::new(to)),
            }
            .expect(ACCEPTED);
        }
    }
}

impl Subscriptions {
    /// Reads the destination and the value of each binding that matches.
    #[inline]
    fn read_matches(&self, key: &[u8]) {
        let mut sum = 0_u32;
        for binding in &self.0.matches(key).expect(ACCEPTED) {
            sum = sum.wrapping_add(**binding.destination() + u32::from(*binding.value()));
        }
        black_box(sum);
    }

    /// How many more bindings these keys match than they reach destinations.
    fn matches_per_route(&self, keys: &Texts) -> f64 {
        let keys = || keys.iter().take(2_000);
        let matched = keys().map(|key| self.0.matches(key).expect(ACCEPTED).iter().count());
        let reached = keys().map(|key| self.0.route(key).expect(ACCEPTED).len());
        matched.sum::<usize>() as f64 / reached.sum::<usize>() as f64
    }
}

/// Runs `measure` on the workload with each number of hot keys.
fn with_hot_keys(
    workload: &Workload,
    report: &mut Report,
    mut measure: impl FnMut(&Workload, &mut Report),
) {
    let table = report.table.clone();
    for distinct in HOT_KEYS {
        report.table = format!("{table} {}", Count(distinct));
        measure(&workload.clone().with_hot_keys(distinct), report);
    }
}

/// [`take_turns`] for one of our calls and a rival's. They get a new thread, so that our call has
/// its cache to itself, and a turn that does not count, to fill it.
fn race(ours: impl FnMut() -> f64 + Send, other: impl FnMut() -> f64 + Send) -> [Vec<f64>; 2] {
    let (mut ours, mut other) = (ours, other);
    let turns = move || {
        ours();
        take_turns(ROUNDS, [&mut ours, &mut other])
    };
    thread::scope(|scope| scope.spawn(turns).join().expect("a turn does not panic"))
}

pub fn quiet(case: Case, report: &mut Report) {
    let (workload, router, baseline) = case.aged_with::<Locked>();
    let subscriptions: Subscriptions = Turnover::new(&workload).aged(case.passes());
    with_hot_keys(&workload, report, |hot, report| {
        assert_agreement(&router, &baseline, hot);
        assert_agreement(&subscriptions, &baseline, hot);
        let mut reader = Reader::new(&subscriptions, &hot.keys);
        let matching = || nanos_per_call(|| subscriptions.read_matches(reader.next_key()));
        let races = [
            ("route: speed", race(route_timer(&router, hot), route_timer(&baseline, hot))),
            (
                "route, to Arcs: speed",
                race(route_timer(&subscriptions, hot), route_timer(&baseline, hot)),
            ),
            ("matches, Arcs and values: speed", race(matching, route_timer(&baseline, hot))),
        ];
        for (figure, [ours, baseline]) in &races {
            report.average(figure, report.speed(figure, [ours, baseline], "baseline"));
        }

        let [_, (_, [routing, _]), (_, [matching, _])] = &races;
        let more = subscriptions.matches_per_route(&hot.keys);
        let matching = Vec::from_iter(matching.iter().map(|nanos| nanos / more));
        let figure = "matches, as many deliveries: time";
        report.average(figure, report.ratio(figure, NANOS, [&matching, routing], "route, to Arcs"));
    });
}

pub fn under_churn(case: Case, report: &mut Report) {
    let (workload, router, rival) = case.aged_with::<LeftRight>();
    with_hot_keys(&workload, report, |hot, report| {
        let names = ["routes at 100k commits/s", "left-right"];
        race_threads(&router, &rival, hot, (1, PACED), names, report);

        // The thread's cache tells nobody of its hits, but one of the same size does.
        let cached = Cached(router.clone());
        let mut contest = Contest::new(&cached, hot, 1);
        contest.turn(PACED);
        let warm = [contest.readers[0].local.hits(), contest.readers[0].local.misses()];
        contest.turn(PACED);
        let mut cache = contest.finish().remove(0).local;
        let [hits, misses] = [cache.hits() - warm[0], cache.misses() - warm[1]].map(|it| it as f64);
        report.alone("our hits", &format!("{:.1}%", 100.0 * hits / (hits + misses)));

        // A cache that has been through that churn must still agree with the rival.
        let mut local = rival.local();
        for key in hot.keys.iter().take(2_000) {
            let mut sum = 0_u32;
            cached.route(key, &mut cache, |to| sum = sum.wrapping_add(to));
            rival.route(key, &mut local, |to| sum = sum.wrapping_sub(to));
            assert_eq!(sum, 0, "deliveries of {}", key.escape_ascii());
        }
    });
}

pub fn beside_a_cached_rival(case: Case, report: &mut Report) {
    let (workload, router, rival) = case.aged_with::<Sublist>();
    with_hot_keys(&workload, report, |hot, report| {
        for (keys, threads, figure) in [
            (CACHED_KEYS, (1, Pace::IDLE), "one reader, its map of 16k"),
            (CACHED_KEYS, (2, Pace::IDLE), "two readers, its map of 16k"),
            (CACHED_KEYS, (1, PACED), "at 100k commits/s, its map of 16k"),
            (NATS_KEYS, (1, PACED), "at 100k commits/s, its map of 1k"),
        ] {
            rival.reset(keys);
            race_threads(&router, &rival, hot, threads, [figure, "sublist"], report);
        }
    });
}

/// So many readers on each table, beside a writer at this pace.
fn race_threads(
    ours: &Topicswap,
    rival: &impl Contender,
    workload: &Workload,
    (readers, pace): (usize, Pace),
    [figure, name]: [&'static str; 2],
    report: &mut Report,
) {
    let (mut our_side, mut their_side) =
        (Contest::new(ours, workload, readers), Contest::new(rival, workload, readers));
    let [our_routes, their_routes] =
        take_turns(ROUNDS, [&mut || our_side.turn(pace), &mut || their_side.turn(pace)]);
    report.average(figure, report.ratio(figure, PER_SECOND, [&our_routes, &their_routes], name));
    if pace != Pace::IDLE {
        let commits = [&our_side.commit_rates[..], &their_side.commit_rates];
        report.ratio("commits achieved of those", PER_SECOND, commits, name);
    }
    our_side.finish();
    their_side.finish();
    assert_agreement(ours, rival, workload);
}

/// What the cache costs where it cannot help. A number after each key makes it unlike all others, and
/// there are so many that the cache has forgotten each by the time the list starts again.
pub fn with_unique_keys(case: Case, report: &mut Report) {
    let workload = case.generate();
    let [cached, uncached] = [true, false].map(|is_cached| -> Topicswap {
        let config = Config::new(workload.dialect).with_thread_cache(is_cached);
        Router::load(config, workload.bindings.iter()).expect(ACCEPTED)
    });
    let numbered = (0..256 * CACHED_KEYS).map(|number| {
        [workload.keys.get(number % workload.keys.len()), number.to_string().as_bytes()].concat()
    });
    let mut unique = workload.clone();
    unique.keys = numbered.collect();
    let [with, without] = race(route_timer(&cached, &unique), route_timer(&uncached, &unique));
    let figure = "route, unique keys: speed";
    report.average(figure, report.speed(figure, [&with, &without], "ours, with no cache"));
}
