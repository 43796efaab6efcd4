//! How quickly the bus gets messages from publishers to subscribers, beside other buses.
//!
//! `cargo bench --bench bus -- exact` runs the rows whose name contains that text.

mod buses;
mod race;

use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};

use buses::{EventbusKit, Keyed, LockedMap, Ours, Quill, Topiq};
use race::{ROUND, Receivers, Setting, Workload, time};

/// The buses take so many turns, each with a run of about this length.
const TURNS: usize = 9;
const RUN_NANOS: f64 = 40e6;

type Entrant = (&'static str, fn(&Runtime, Setting<'_>, usize) -> f64);

const WITH_WILDCARDS: &[Entrant] = &[
    ("ours", time::<Ours>),
    ("topiq", time::<Topiq>),
    ("quill", time::<Quill<Keyed>>),
    ("bare quill", time::<Quill<u64>>),
    ("eventbus-kit", time::<EventbusKit>),
];

const MAPS: &[Entrant] = &[
    ("ours", time::<Ours>),
    ("map", time::<LockedMap<(Arc<str>, u64)>>),
    ("bare map", time::<LockedMap<u64>>),
];

const KEYS: &[&str] =
    &["{}.order.placed.eu", "{}.order.paid.eu", "{}.order.paid.us", "{}.stock.low.us"];
const TEAMS: &[&str] = &["{}.order.*.eu", "{}.order.paid.*", "{}.order.#", "{}.stock.#"];

const fn wildcards(name: &'static str, tenants: usize) -> Workload {
    Workload { name, tenants, patterns: TEAMS, keys: KEYS, passing: "{}.reply.{id}.*" }
}

const fn exact(name: &'static str, tenants: usize) -> Workload {
    Workload { name, tenants, patterns: KEYS, keys: KEYS, passing: "{}.reply.{id}" }
}

const RACES: [(Workload, &[Entrant]); 4] = [
    (wildcards("wildcards 8", 2), WITH_WILDCARDS),
    (wildcards("wildcards 1k", 250), WITH_WILDCARDS),
    (exact("exact 8", 2), MAPS),
    (exact("exact 1k", 250), MAPS),
];

fn main() {
    let filters: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with("--")).collect();
    let runtime = Builder::new_multi_thread().worker_threads(2).build().unwrap();
    println!("Nanoseconds for each message, and in brackets how many times as fast ours is.");
    for (workload, entrants) in &RACES {
        for receivers in [Receivers::Polled, Receivers::Tasks] {
            for (publishers, has_churn) in [(1, false), (1, true), (2, false), (2, true)] {
                let churn = if has_churn { "churn" } else { "quiet" };
                let name = format!("{} {receivers:?} {publishers} {churn}", workload.name);
                if filters.is_empty() || filters.iter().any(|text| name.contains(text)) {
                    let setting = Setting { workload, receivers, publishers, has_churn };
                    println!("{name:<29}{}", race(&runtime, setting, entrants));
                }
            }
        }
    }
}

/// The median times, and the medians of the ratios within a turn, which vary less.
fn race(runtime: &Runtime, setting: Setting<'_>, entrants: &[Entrant]) -> String {
    let sized = |&(_, time): &Entrant| {
        let round = time(runtime, setting, 4) * (setting.publishers * ROUND) as f64;
        move || time(runtime, setting, (RUN_NANOS / round).ceil() as usize)
    };
    let runs: Vec<_> = entrants.iter().map(sized).collect();
    let turns = [(); TURNS].map(|()| Vec::from_iter(runs.iter().map(|run| run())));
    let median = |of: &dyn Fn(&Vec<f64>) -> f64| {
        *turns.each_ref().map(of).select_nth_unstable_by(TURNS / 2, f64::total_cmp).1
    };
    let rivals = entrants.iter().enumerate().skip(1).map(|(index, (name, _))| {
        let (nanos, ratio) = (median(&|turn| turn[index]), median(&|turn| turn[index] / turn[0]));
        format!("  {name} {nanos:>6.0} ({ratio:.2})")
    });
    format!("ours {:>4.0}{}", median(&|turn| turn[0]), rivals.collect::<String>())
}
