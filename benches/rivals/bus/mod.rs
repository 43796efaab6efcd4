//! How quickly the bus gets messages from publishers to subscribers, beside other buses.

mod buses;
mod race;

use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};
use topicswap::bench::unstable::take_turns;

use crate::support::case::Case;
use crate::support::report::{Report, SPEED};
use buses::{EventbusKit, Keyed, LockedMap, Ours, Quill, Topiq};
use race::{ROUND, Receivers, Setting, Workload, time};

/// The buses take so many turns, each with a run of about this length.
const TURNS: usize = 9;
const RUN_NANOS: f64 = 40e6;

const KEYS: [&str; 4] =
    ["{}.order.placed.eu", "{}.order.paid.eu", "{}.order.paid.us", "{}.stock.low.us"];

type Entrant = (&'static str, fn(&Runtime, Setting<'_>, usize) -> f64);

pub fn with_wildcards(case: &Case, report: &mut Report) {
    let patterns = ["{}.order.*.eu", "{}.order.paid.*", "{}.order.#", "{}.stock.#"];
    let workload =
        Workload { tenants: case.size / 4, patterns, keys: KEYS, passing: "{}.reply.{id}.*" };
    let entrants: [Entrant; _] = [
        ("ours", time::<Ours>),
        ("topiq", time::<Topiq>),
        ("quill", time::<Quill<Keyed>>),
        ("bare quill", time::<Quill<u64>>),
        ("eventbus-kit", time::<EventbusKit>),
    ];
    race(case, &workload, entrants, report);
}

pub fn on_exact_topics(case: &Case, report: &mut Report) {
    let workload =
        Workload { tenants: case.size / 4, patterns: KEYS, keys: KEYS, passing: "{}.reply.{id}" };
    let entrants: [Entrant; _] = [
        ("ours", time::<Ours>),
        ("a map", time::<LockedMap<(Arc<str>, u64)>>),
        ("a bare map", time::<LockedMap<u64>>),
    ];
    race(case, &workload, entrants, report);
}

/// Holds the first entrant against each of the others, at each setting.
fn race<const N: usize>(
    case: &Case,
    workload: &Workload,
    entrants: [Entrant; N],
    report: &mut Report,
) {
    let runtime = &Builder::new_multi_thread().worker_threads(2).build().unwrap();
    for receivers in [Receivers::Polled, Receivers::Tasks] {
        for (publishers, has_churn) in [(1, false), (1, true), (2, false), (2, true)] {
            let setting = Setting { workload, receivers, publishers, has_churn };
            let mut runs = entrants.map(|(_, time)| {
                let round = time(runtime, setting, 4) * (publishers * ROUND) as f64;
                move || 1e9 / time(runtime, setting, (RUN_NANOS / round).ceil() as usize)
            });
            let rates =
                take_turns(TURNS, runs.each_mut().map(|run| run as &mut dyn FnMut() -> f64));
            let churn = if has_churn { "churn" } else { "quiet" };
            report.table = format!("{receivers:?}, {publishers} sending, {churn}");
            for ((name, _), its) in entrants.iter().zip(&rates).skip(1) {
                report.ratio(
                    &format!("{case} subscriptions: speed over {name}"),
                    SPEED,
                    [&rates[0], its],
                );
            }
        }
    }
}
