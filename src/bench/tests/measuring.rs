//! Nothing here depends on how fast anything is: a sleep gives only a lower bound.

use std::time::Duration;

use super::{Counting, small};
use crate::bench::measure::crew::Crew;
use crate::bench::measure::schedule::Schedule;
use crate::bench::measure::score::{Score, corrected};
use crate::bench::measure::setting::{Pace, Setting};
use crate::bench::measure::setup::Setup;
use crate::bench::measure::trial::{Outcome, Tally, Trial, no_times};
use crate::bench::output::report::{Latency, Row};
use crate::bench::output::{spread::Spread, units, warnings};

const MILLISECOND: u64 = 1_000_000;

/// 50 ms of two readers that time their routes, and of writers that commit five changes at a time.
fn trial(table: &Counting, churn: Pace, offered: Option<u32>, writers: usize) -> Outcome {
    let (workload, setting) = (small("tenants"), Setting { churn, readers: 2, writers, offered });
    let mut trial = Trial::new(setting, Duration::from_millis(50));
    trial.times_routes = true;
    trial.run(table, &mut Crew::new(table, &workload, setting, 5), None)
}

#[test]
fn a_trial_records_each_call_and_never_outruns_its_pace() {
    for (pace, allowed) in [(Pace::IDLE, 0..=0), (Pace::PerSecond(1_000), 5..=50)] {
        let table = Counting::default();
        let outcome = trial(&table, pace, None, 3);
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
    let routes = trial(&Counting::default(), Pace::IDLE, Some(2_000), 1).routes;
    assert!((1..=100).contains(&routes.done), "{}", routes.done);
    assert!(routes.since_due.len() + routes.owed.iter().map(|it| it.calls).sum::<u64>() >= 100);
}

#[test]
fn a_writers_stall_counts_against_every_change_it_held_up() {
    // A commit is due each millisecond. The stall ends within the trial, and then after it.
    for stall in [40, 60] {
        let table = Counting { stall: Duration::from_millis(stall), ..Counting::default() };
        let changes = trial(&table, Pace::PerSecond(5_000), None, 1).changes;
        let mut waits = changes.since_due;
        changes.owed[0]
            .waits(0.0)
            .for_each(|(nanos, calls)| waits.saturating_record_n(nanos, calls));
        assert!(waits.len() >= 50);
        // A count and not a quantile: a thread that oversleeps at the end adds short waits.
        let held_up = waits.count_between((stall - 26) * MILLISECOND, waits.max());
        assert!(held_up >= 26, "{held_up}");
    }
}

#[test]
fn calls_still_owed_wait_for_those_before_them() {
    // A quarter of 100M calls a second for 10 s, to a thread that takes a microsecond for each.
    let owed = Schedule::new(1, 100_000_000, 1, 4).owed(10e9);
    let groups = Vec::from_iter(owed.waits(1_000.0));
    assert_eq!(
        (groups.len(), groups.iter().map(|(_, calls)| calls).sum()),
        (1_000, 250_000_000_u64)
    );
    assert_eq!([0, 999].map(|at| units::time(groups[at].0 as f64)), ["10 s", "250 s"]);
}

#[test]
fn a_backlog_carries_over_from_turn_to_turn() {
    // Each trial of 2 ms falls behind by nearly 200,000 routes and as many changes.
    const RATE: u32 = 100_000_000;
    let (workload, table) = (small("tenants"), Counting::default());
    let setting = Setting { churn: Pace::PerSecond(RATE), offered: Some(RATE), ..Setting::QUIET };
    let mut score = Score::new(setting, Duration::from_millis(2));
    let (mut crew, mut owed) = (Crew::new(&table, &workload, setting, 1), [0, 0]);
    for _ in 0..4 {
        let [counted, timed] = score.trials.each_ref().map(|it| it.run(&table, &mut crew, None));
        for (owed, tally) in owed.iter_mut().zip([&timed.routes, &counted.changes]) {
            let due = tally.took.as_nanos() as u64 / 10;
            assert!((*owed + due - tally.done as u64).abs_diff(tally.owed[0].calls) <= 1);
            *owed = tally.owed[0].calls;
        }
        score.add(&counted, &timed, 0.0);
    }
    let row = score.row("counting", 0.0, None);
    assert_eq!((row.churn_held, row.offered_held), (Some(false), Some(false)));
    assert!(row.route_ns.max > 7 * MILLISECOND && row.visible_ns.unwrap().max > 7 * MILLISECOND);
}

#[test]
fn rates_and_strategies_are_interleaved() {
    // The duration holds only two turns at the second rate.
    let mut setup = Setup::new(&small("dense"));
    setup.churn = vec![Pace::IDLE, Pace::PerSecond(4), Pace::FlatOut];
    setup.strategies = vec!["one".into(), "other".into()];
    let order = setup.order();
    let paces = Vec::from_iter(order.iter().step_by(2).map(|&(pace, _)| pace));
    assert_eq!(paces, [0, 2, 0, 2, 0, 1, 2, 0, 2, 0, 1, 2]);
    assert_eq!(order[..6], [(0, 0), (0, 1), (2, 0), (2, 1), (0, 1), (0, 0)]);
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
fn row(churn: Pace, rates: &[usize], stall_nanos: u64) -> Row {
    let tally = |done| Tally { done, took: Duration::from_secs(1), ..Tally::new(1) };
    let mut score = Score::new(Setting { churn, ..Setting::QUIET }, Duration::ZERO);
    for &rate in rates {
        let mut outcome = Outcome { routes: tally(rate), changes: tally(0) };
        outcome.routes.calls.record_n(1_000, 10_000).unwrap();
        outcome.routes.calls.record(stall_nanos).unwrap();
        score.add(&outcome, &outcome, rate as f64);
    }
    score.row("rwlock", 100.0, Some(10))
}

#[test]
fn a_row_has_the_mean_the_spread_and_the_highest_peak() {
    let row = row(Pace::IDLE, &[100, 900, 200, 400], 1_000);
    assert_eq!(
        (row.turns, row.routes_per_second, row.peak_bytes_per_binding),
        (4, 400.0, Some(90.0))
    );
    assert_eq!(row.routes_per_second_spread, Spread { min: 100.0, median: 300.0, max: 900.0 });
}

#[test]
fn only_stalls_and_swings_without_writers_are_blamed_on_the_machine() {
    let sign = |churn, rates, stall| warnings::afterwards(&[row(churn, rates, stall)]).pop();
    assert!(sign(Pace::IDLE, &[100, 110], 4 * MILLISECOND).unwrap().contains("stalled"));
    assert!(sign(Pace::IDLE, &[59, 334], 1_000).unwrap().contains("from 59 to 334"));
    assert_eq!(sign(Pace::IDLE, &[100, 110], 50_000), None);
    assert_eq!(sign(Pace::FlatOut, &[59, 334], 4 * MILLISECOND), None);
}

#[test]
fn figures_are_shown_to_three_digits() {
    let times = [0.0, 87.0, 999.4, 999.6, 12_345.0, 2.5e12].map(units::time);
    assert_eq!(times, ["0 ns", "87 ns", "999 ns", "1 µs", "12.3 µs", "2500 s"]);
    assert_eq!([17.25, 4_312_000.0].map(units::rate), ["17.3", "4.31M"]);
}
