//! Routing keys that come again and again, as a broker's do, through the plain calls.

use std::hint::black_box;
use std::sync::Arc;

use itertools::Itertools;
use topicswap::bench::unstable::units::Count;
use topicswap::bench::unstable::{
    Cached, Crew, LeftRight, Reader, Setting, Sublist, Trial, deliveries, sprint,
};
use topicswap::bench::{Contender, Workload};
use topicswap::{Config, Router};

use crate::reading::{PACED, TWO_READERS, race, race_threads};
use crate::support::case::{Case, SPRINT, TRIAL, assert_agreement, routing};
use crate::support::report::{PER_SECOND, Report, SPEED};

/// Runs `measure` on the case's workload with each number of hot keys.
fn with_hot_keys(case: &Case, report: &mut Report, measure: impl Fn(&Workload, &mut Report)) {
    for keys in [300, 10_000] {
        report.table = format!("{case}, {} keys", Count(keys));
        measure(&case.workload().clone().with_hot_keys(keys).unwrap(), report);
    }
}

pub fn quiet(case: &Case, report: &mut Report) {
    // As an MQTT broker has it: each destination is an `Arc`, and each binding has a QoS.
    let subscriptions: Router<Arc<u32>, u8> = case.aged();
    with_hot_keys(case, report, |hot, report| {
        let mut reader = Reader::new(&subscriptions, &hot.keys);
        let mut read_matches = || {
            let matches = subscriptions.matches(reader.next_key()).unwrap();
            let read = matches.iter().map(|it| **it.destination() + u32::from(*it.value()));
            black_box(read.fold(0, u32::wrapping_add));
            1
        };
        let baseline = || routing(case.baseline(), hot);
        for (call, rates) in [
            ("route", race(routing(case.router(), hot), baseline())),
            ("route to Arcs", race(routing(&subscriptions, hot), baseline())),
            ("matches", race(|| sprint(SPRINT, &mut read_matches), baseline())),
        ] {
            report.ratio(&format!("{call}: speed over the baseline's"), SPEED, rates);
        }
    });
}

pub fn under_churn(case: &Case, report: &mut Report) {
    let rival: LeftRight = case.aged();
    with_hot_keys(case, report, |hot, report| {
        beside(case, &rival, hot, PACED, "at churn 100k", report);

        // The thread's cache tells nobody of its hits, but one of the same size does.
        let cached = Cached(case.router().clone());
        let mut crew = Crew::new(&cached, hot, PACED, 1);
        let [warm, later] = [(); 2].map(|()| {
            Trial::new(PACED, TRIAL).run(&cached, &mut crew, None);
            let cache = &crew.readers[0].local;
            [cache.hits(), cache.hits() + cache.misses()].map(|count| count as f64)
        });
        crew.undo(&cached);
        let share = (later[0] - warm[0]) / (later[1] - warm[1]);
        report.alone("our hits", &format!("{:.1}%", 100.0 * share));

        // A cache that has been through that churn must still agree with the rival.
        for key in hot.keys.iter().take(2_000) {
            let routes = cached.0.route_cached(key, &mut crew.readers[0].local).unwrap();
            assert!(routes.iter().sorted().eq(&deliveries(&rival, key)));
        }
    });
}

pub fn beside_a_map_of_results(case: &Case, report: &mut Report) {
    // Unlike `Case::aged`, this routes nothing: other keys in a map would slow its changes.
    let large: Sublist<16_384> = case.turnover().aged(case.passes());
    let small: Sublist<1_024> = case.turnover().aged(case.passes());
    with_hot_keys(case, report, |hot, report| {
        beside(case, &large, hot, Setting::QUIET, "of one reader, its map of 16k", report);
        beside(case, &large, hot, TWO_READERS, "of two readers, its map of 16k", report);
        beside(case, &large, hot, PACED, "at churn 100k, its map of 16k", report);
        beside(case, &small, hot, PACED, "at churn 100k, its map of 1k", report);
    });
}

fn beside(
    case: &Case,
    rival: &impl Contender,
    hot: &Workload,
    setting: Setting,
    figure: &str,
    report: &mut Report,
) {
    let [routes, commits] = race_threads((case.router(), setting), (rival, setting), hot);
    report.ratio(&format!("routes {figure}"), PER_SECOND, routes);
    if setting == PACED {
        report.ratio(&format!("commits {figure}"), PER_SECOND, commits);
    }
}

/// What the cache costs where it cannot help. A number after each key makes it unlike all others, and
/// there are so many that the cache has forgotten each by the time the list starts again.
pub fn with_unique_keys(case: &Case, report: &mut Report) {
    let (keys, mut unique) = (&case.workload().keys, case.workload().clone());
    let numbered = |n: usize| [keys.get(n % keys.len()), n.to_string().as_bytes()].concat();
    unique.keys = (0..1 << 22).map(numbered).collect();
    let [cached, uncached] = [true, false].map(|is_cached| -> Router<u32> {
        let config = Config::new(unique.dialect).with_thread_cache(is_cached);
        Router::load(config, unique.bindings.iter()).unwrap()
    });
    assert_agreement(&cached, &uncached, &unique);
    let rates = race(routing(&cached, &unique), routing(&uncached, &unique));
    report.ratio("route, unique keys: speed over ours with no cache", SPEED, rates);
}
