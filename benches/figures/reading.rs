//! Routing, alone and beside other threads.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;

use topicswap::Router;
use topicswap::bench::unstable::{LeftRight, Locked, Pace, Reader, Setting, sprint, take_turns};
use topicswap::bench::{Contender, Workload};

use crate::support::case::{Case, SPRINT, assert_agreement, routing, threads};
use crate::support::report::{NANOS, PER_SECOND, Report, SPEED};
use crate::writing::race_commits;

const ROUNDS: usize = 7;
const BURST: usize = 64;
pub const PACED: Setting = Setting { churn: Pace::PerSecond(100_000), ..Setting::QUIET };
pub const TWO_READERS: Setting = Setting { readers: 2, ..Setting::QUIET };

/// Two ways to route take turns. They get a new thread, so that nothing else is in its route cache,
/// and ours has a turn that does not count, to fill it.
pub fn race(
    mut ours: impl FnMut() -> f64 + Send,
    mut other: impl FnMut() -> f64 + Send,
) -> [Vec<f64>; 2] {
    let turns = || {
        ours();
        take_turns(ROUNDS, [&mut ours, &mut other])
    };
    thread::scope(|scope| scope.spawn(turns).join().unwrap())
}

/// Turns each rate of a race into the nanoseconds of a call.
fn as_times(rates: [Vec<f64>; 2]) -> [Vec<f64>; 2] {
    rates.map(|rates| rates.iter().map(|rate| 1e9 / rate).collect())
}

/// Readers and writers race on two tables, each with its setting. It gives the routes a second of
/// both, and then the changes a second of both.
pub fn race_threads(
    (ours, our_setting): (&impl Contender, Setting),
    (other, its_setting): (&impl Contender, Setting),
    workload: &Workload,
) -> [[Vec<f64>; 2]; 2] {
    let (mut our_turn, mut its_turn) =
        (threads(ours, workload, our_setting), threads(other, workload, its_setting));
    let turns = take_turns(5, [&mut our_turn, &mut its_turn]);
    assert_agreement(ours, other, workload);
    [0, 1].map(|rate| turns.each_ref().map(|turns| turns.iter().map(|it| it[rate]).collect()))
}

pub fn aged(case: &Case, report: &mut Report) {
    let rates =
        race(routing(case.router(), case.workload()), routing(case.baseline(), case.workload()));
    report.ratio("route, aged: speed over the baseline's", SPEED, rates);
}

pub fn fresh(case: &Case, report: &mut Report) {
    let (ours, baseline): (Router<u32>, Locked) = (case.just_loaded(), case.just_loaded());
    assert_agreement(&ours, &baseline, case.workload());
    let rates = race(routing(&ours, case.workload()), routing(&baseline, case.workload()));
    report.ratio("route, just loaded: speed over the baseline's", SPEED, rates);
}

pub fn aged_over_fresh(case: &Case, report: &mut Report) {
    let (workload, fresh) = (case.workload(), case.just_loaded::<Router<u32>>());
    assert_agreement(case.router(), &fresh, workload);
    let rates = race(routing(case.router(), workload), routing(&fresh, workload));
    report.ratio("route, aged: time over that when just loaded", NANOS, as_times(rates));
}

/// One snapshot and one `route_many` for each burst, beside one hold of the baseline's lock.
pub fn bursts(case: &Case, report: &mut Report) {
    let (router, baseline, keys) = (case.router(), case.baseline(), &case.workload().keys);
    let (mut our_reader, mut reader) = (Reader::new(router, keys), Reader::new(baseline, keys));
    let mut ours = || {
        let keys: [&[u8]; BURST] = std::array::from_fn(|_| our_reader.next_key());
        router.snapshot().route_many(&keys, |_, routes| read_all(routes.unwrap().iter()));
        BURST
    };
    let mut other = || {
        let trie = baseline.0.read();
        (0..BURST).for_each(|_| read_all(trie.route(reader.next_key(), &mut reader.local)));
        BURST
    };
    let rates = race(|| sprint(SPRINT, &mut ours), || sprint(SPRINT, &mut other));
    report.ratio("a key in bursts of 64: speed over the baseline's", SPEED, rates);
}

pub fn read_all<'d>(destinations: impl IntoIterator<Item = &'d u32>) {
    black_box(destinations.into_iter().fold(0u32, |sum, &next| sum.wrapping_add(next)));
}

/// What destinations cost when they are `Arc`s, as a broker's are, and not numbers.
pub fn handles(case: &Case, report: &mut Report) {
    let (numbers, handles): (Router<u32>, Router<Arc<u32>>) = (case.aged(), case.aged());
    let workload = case.workload();
    let mut reader = Reader::new(&handles, &workload.keys);
    let mut to_handle = || {
        let routes = handles.route(reader.next_key()).unwrap();
        black_box(routes.iter().fold(0, |sum, handle| sum ^ Arc::as_ptr(handle).addr()));
        1
    };
    let rates = race(|| sprint(SPRINT, &mut to_handle), routing(&numbers, workload));
    report.ratio("route, reading each Arc: time over that to u32", NANOS, as_times(rates));
    let rates = race(routing(&handles, workload), routing(&numbers, workload));
    report.ratio("and what it points to: time over that to u32", NANOS, as_times(rates));
    let times = race_commits(&handles, &numbers, case, 1);
    report.means("one-change commit: mean time over that to u32", times);
}

pub fn beside_left_right(case: &Case, report: &mut Report) {
    beside_a_writer(&case.aged::<LeftRight>(), case, report);
}

pub fn beside_the_baseline(case: &Case, report: &mut Report) {
    beside_a_writer(case.baseline(), case, report);
}

/// The commits at a set pace are shown too: a writer that fell behind would flatter its reader.
fn beside_a_writer(rival: &impl Contender, case: &Case, report: &mut Report) {
    for setting in [PACED, Setting { churn: Pace::FlatOut, ..PACED }] {
        let rates = race_threads((case.router(), setting), (rival, setting), case.workload());
        for (kind, rates) in ["routes", "commits"].into_iter().zip(rates) {
            report.ratio(&format!("{kind} at churn {}", setting.churn), PER_SECOND, rates);
        }
    }
}

/// What a reader loses to a writer, and what a second reader adds.
pub fn undisturbed(case: &Case, report: &mut Report) {
    for (figure, setting) in [("at churn 100k", PACED), ("by two readers", TWO_READERS)] {
        let alone = (case.router(), Setting::QUIET);
        let [routes, _] = race_threads((case.router(), setting), alone, case.workload());
        report.ratio(&format!("routes {figure}, over a lone reader's"), PER_SECOND, routes);
    }
}
