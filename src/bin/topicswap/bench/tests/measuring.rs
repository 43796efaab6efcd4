//! Nothing here depends on how fast anything is: a sleep gives only a lower bound.

use std::hint::black_box;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::{Counting, small};
use crate::bench::entrant::{Entrant, compare};
use crate::bench::harness::churn::Churn;
use crate::bench::harness::contender::Locked;
use crate::bench::harness::memory::{self, Meter};
use crate::bench::harness::reader::Reader;
use crate::bench::harness::schedule::Schedule;
use crate::bench::harness::shape::Shape;
use crate::bench::harness::spread::Spread;
use crate::bench::harness::trial::{Outcome, Pace, Reading, Tally, Trial, no_times};
use crate::bench::harness::units;
use crate::bench::report::{Latency, Row, Strategy};
use crate::bench::score::{Score, corrected};
use crate::bench::session::{self, Plan};

const MILLISECOND: u64 = 1_000_000;

fn plan() -> Plan {
    Plan {
        strategies: vec![Strategy::Rwlock],
        paces: vec![Pace::IDLE],
        readers: 1,
        writers: 1,
        batch_size: 1,
        offered: None,
        age: 1,
        dialect_is_assumed: false,
        duration: Duration::from_millis(10),
        seed: 1,
    }
}

/// 50 ms of two readers, and of writers that commit five changes at a time.
fn trial(table: &Counting, pace: Pace, reading: Reading, writers: usize) -> Outcome {
    let workload = small(Shape::Tenants);
    let trial = Trial { pace, reading, duration: Duration::from_millis(50) };
    let mut readers = Reader::spaced(table, &workload.keys, 2);
    trial.run(table, &mut readers, &mut Churn::shared(&workload.churn, 5, writers), None)
}

#[test]
fn a_trial_records_each_call_and_never_outruns_its_pace() {
    for (pace, allowed) in [(Pace::IDLE, 0..=0), (Pace::PerSecond(1_000), 5..=50)] {
        let table = Counting::default();
        let outcome = trial(&table, pace, Reading::Timed, 3);
        let edits = table.edits.into_inner() as u64;
        assert!(allowed.contains(&edits), "{edits}");
        assert_eq!(outcome.changes.calls.len() * 5, edits);
        // Routes made while warming up are not recorded.
        let routes = table.routes.into_inner() as u64;
        assert!((2..=routes).contains(&outcome.routes.calls.len()));
    }
}

#[test]
fn paced_readers_account_for_every_route_that_was_due() {
    let routes = trial(&Counting::default(), Pace::IDLE, Reading::Paced(2_000), 1).routes;
    assert!((1..=100).contains(&routes.done), "{}", routes.done);
    assert_eq!(routes.since_due.len(), 100);
}

#[test]
fn a_writers_stall_counts_against_every_change_it_held_up() {
    // A commit is due each millisecond. The stall ends within the trial, and then after it.
    for stall in [40, 60] {
        let table = Counting { stall: Duration::from_millis(stall), ..Counting::default() };
        let changes = trial(&table, Pace::PerSecond(5_000), Reading::Counted, 1).changes;
        assert_eq!(changes.since_due.len(), 50);
        assert!(changes.since_due.value_at_quantile(0.5) >= (stall - 26) * MILLISECOND);
    }
}

#[test]
fn missed_calls_are_all_counted_in_few_groups() {
    let began = Instant::now();
    let schedule = Schedule::new(began, 1, 100_000_000, 1, 4);
    let groups = Vec::from_iter(schedule.missed_before(began + Duration::from_secs(10)));
    assert_eq!(groups.iter().map(|(_, calls)| calls).sum::<u64>(), 250_000_000);
    assert_eq!((groups.len(), groups[0].0 - began), (1_000, Duration::from_nanos(10)));
}

#[test]
fn rates_and_strategies_are_interleaved() {
    let plan = Plan {
        strategies: vec![Strategy::Topicswap, Strategy::Rwlock],
        // The duration holds only two turns at the second rate.
        paces: vec![Pace::IDLE, Pace::PerSecond(4), Pace::FlatOut],
        duration: Duration::from_secs(1),
        ..plan()
    };
    let order = plan.order();
    let paces = Vec::from_iter(order.iter().step_by(2).map(|&(pace, _)| pace));
    assert_eq!(paces, [0, 2, 0, 2, 0, 1, 2, 0, 2, 0, 1, 2]);
    assert_eq!(order[..6], [(0, 0), (0, 1), (2, 0), (2, 1), (0, 1), (0, 0)]);
}

#[test]
fn a_strategy_that_delivers_wrongly_is_caught() {
    let workload = small(Shape::Broadcast);
    let entrants = [
        Entrant::load::<Locked>(Strategy::Rwlock, &plan(), &workload, None),
        Entrant::load::<Counting>(Strategy::Rebuild, &plan(), &workload, None),
    ];
    let error = compare(&entrants, &workload).err().unwrap().to_string();
    assert!(error.starts_with("rwlock and rebuild deliver the key \"news."), "{error}");
}

#[test]
fn the_progress_bar_ends_full() {
    let progress = ProgressBar::hidden();
    session::run(&plan(), String::new(), &small(Shape::Dense), progress.clone()).unwrap();
    assert_eq!((progress.position(), progress.length()), (6, Some(6)));
}

#[test]
fn correction_shows_a_stall_that_one_sample_would_hide() {
    // A second's work at a microsecond a route, then a stall as long again.
    let mut calls = no_times();
    calls.record_n(1_000, 1_000_000).unwrap();
    calls.record(1_000 * MILLISECOND).unwrap();
    assert_eq!(Latency::of(&calls).p99_9, 1_000);
    // Half the corrected samples are spread evenly over the stall.
    let corrected = Latency::of(&corrected(&calls));
    assert_eq!(units::time(corrected.p99 as f64), "980 ms");
    assert_eq!(units::time(corrected.max as f64), "1 s");
}

/// A row of turns at these rates, each with 10,000 routes of a microsecond and one stall.
fn row(churn: Pace, rates: &[u64], stall_nanos: u64) -> Row {
    let tally = |done| Tally {
        done,
        took: Duration::from_secs(1),
        calls: no_times(),
        since_due: no_times(),
    };
    let mut score = Score::new();
    for &rate in rates {
        let mut outcome = Outcome { routes: tally(rate), changes: tally(0) };
        outcome.routes.calls.record_n(1_000, 10_000).unwrap();
        outcome.routes.calls.record(stall_nanos).unwrap();
        score.add(&outcome, &outcome, rate as f64);
    }
    score.row(Strategy::Rwlock, churn, 100.0, 10)
}

#[test]
fn a_row_has_the_mean_the_spread_and_the_highest_peak() {
    let row = row(Pace::IDLE, &[100, 900, 200, 400], 1_000);
    assert_eq!((row.turns, row.routes_per_second, row.peak_bytes_per_binding), (4, 400.0, 90.0));
    assert_eq!(row.routes_per_second_spread, Spread { min: 100.0, median: 300.0, max: 900.0 });
}

#[test]
fn only_stalls_and_swings_without_writers_are_blamed_on_the_machine() {
    let sign = |churn, rates, stall| row(churn, rates, stall).sign_of_busy_machine(None);
    assert!(sign(Pace::IDLE, &[100, 110], 4 * MILLISECOND).unwrap().contains("stalled"));
    assert!(sign(Pace::IDLE, &[59, 334], 1_000).unwrap().contains("from 59 to 334"));
    assert_eq!(sign(Pace::IDLE, &[100, 110], 50_000), None);
    assert_eq!(sign(Pace::FlatOut, &[59, 334], 4 * MILLISECOND), None);
}

#[test]
fn the_meter_counts_what_is_kept_and_the_peak_on_any_thread() {
    // Never touched, and large enough that what other tests allocate meanwhile rounds away.
    const BLOCK: usize = 1 << 28;
    let block = || black_box(Vec::<u8>::with_capacity(BLOCK));
    let blocks =
        |meter: &Meter| [meter.held(), meter.peak()].map(|bytes| (bytes / BLOCK as f64).round());
    let mut meter = Meter::default();
    let (mut one, _other) = meter.run(|| {
        let _temporary = memory::batched(|| black_box(vec![0u8; BLOCK]));
        rayon::join(block, block)
    });
    assert_eq!(blocks(&meter), [2.0, 3.0]);
    let _not_counted = block();
    meter.run(|| one.shrink_to(1));
    assert_eq!(blocks(&meter), [1.0, 2.0]);
}

#[test]
fn figures_are_shown_to_three_digits() {
    let times = [0.0, 87.0, 999.4, 999.6, 12_345.0, 2.5e12].map(units::time);
    assert_eq!(times, ["0 ns", "87 ns", "999 ns", "1 µs", "12.3 µs", "2500 s"]);
    assert_eq!([17.25, 4_312_000.0].map(units::rate), ["17.3", "4.31M"]);
}
