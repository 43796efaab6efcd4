//! The gate's decisions, on made-up turns.

use std::time::Duration;

use crate::bench::output::gate::{Gate, verdict};
use crate::bench::output::report::Comparison;
use crate::bench::output::report::Verdict::{Passed, Slower, Unsure};
use crate::bench::{Report, Run, Workload};

const STEADY: [f64; 5] = [2.0, 2.04, 1.96, 2.02, 1.98];

#[test]
fn a_fall_must_pass_both_the_tolerance_and_the_spread() {
    let times = |factor: f64| STEADY.map(|ratio| ratio * factor);
    assert_eq!(verdict(&STEADY, &times(0.8), 10.0), Slower);
    assert_eq!(verdict(&STEADY, &times(0.8), 25.0), Passed);
    assert_eq!(verdict(&STEADY, &times(0.92), 10.0), Passed);
    assert_eq!(verdict(&STEADY, &times(1.5), 10.0), Passed);
    assert_eq!(verdict(&STEADY, &STEADY, 0.0), Passed);
    assert_eq!(verdict(&STEADY, &[1.6, 2.6, 1.1, 2.2, 1.5], 10.0), Unsure);
    assert_eq!(verdict(&STEADY, &[1.0, 1.0], 10.0), Unsure);
}

#[test]
fn one_wild_turn_neither_raises_an_alarm_nor_hides_one() {
    let saved = [STEADY, STEADY, STEADY].concat();
    let with_wild =
        |factor: f64, wild| Vec::from_iter(saved[1..].iter().map(|it| it * factor).chain([wild]));
    assert_eq!(verdict(&saved, &with_wild(1.0, 0.01), 10.0), Passed);
    assert_eq!(verdict(&saved, &with_wild(0.8, 100.0), 10.0), Slower);
}

/// Our routes and changes for one of the rival's: in sprints, idle and flat out.
type Ratios = [[f64; 2]; 3];

const SAME: Ratios = [[1.0; 2]; 3];

/// A run of these ratios, on a machine of this speed that swings from round to round.
fn report(ratios: Ratios, speed: f64) -> Report {
    let run = Run::new(Workload::generate("dense", 1, 1).unwrap()).churn([0, Run::FLAT_OUT]);
    let run = run.strategy("topicswap").strategy("rwlock").duration(Duration::from_millis(10));
    let mut report = run.measure().unwrap();
    let sprints = report.sprints.iter_mut().map(|it| &mut it.by_turn);
    let series = sprints.chain(report.results.iter_mut().map(|it| &mut it.by_turn));
    for (turns, ratios) in series.zip(ratios.into_iter().flat_map(|ours| [ours, [1.0; 2]])) {
        let rates = |ratio: f64| [1e3, 3e3, 2e3, 5e3, 4e3].map(|it| it * speed * ratio).into();
        [turns.routes, turns.changes] = ratios.map(rates);
    }
    report
}

/// Holds measurements of these ratios, the last repeated, against a run on a machine half as fast.
fn compare(measurements: &[Ratios]) -> Comparison {
    let mut ratios = measurements.iter().chain(measurements.last().into_iter().cycle());
    let saved = report(SAME, 1.0);
    let setup = saved.setup.clone();
    let gate = Gate::new(saved, &setup, 10.0).unwrap();
    gate.judge(|| Ok(report(*ratios.next().unwrap(), 2.0))).unwrap().comparison.unwrap()
}

#[test]
fn ratios_are_compared_and_not_speeds() {
    let verdicts = |now| Vec::from_iter(compare(&[now]).figures.iter().map(|it| it.verdict));
    assert_eq!(verdicts(SAME), [Passed; 4]);
    assert_eq!(verdicts([[0.75, 0.95], [0.5, 1.0], [1.0; 2]]), [Slower, Passed, Slower, Passed]);
    // Rows may fall by four times the tolerance, and a faster writer may leave less to the reader.
    assert_eq!(verdicts([[1.0, 0.8], [0.65, 1.0], [0.1, 0.5]]), [Passed, Slower, Passed, Slower]);
}

#[test]
fn a_figure_is_slower_only_if_it_falls_in_every_measurement() {
    let [routes, commits] = [[0.75, 1.0], [1.0, 0.75]].map(|sprints| [sprints, [1.0; 2], [1.0; 2]]);
    for (measurements, passed, needed) in [
        (&[SAME][..], true, 1),
        (&[routes, commits], true, 2),
        (&[routes, routes, routes, SAME], true, 4),
        (&[routes], false, 4),
    ] {
        let found = compare(measurements);
        assert_eq!(
            (found.passed(), found.regressed, found.measurements),
            (passed, !passed, needed)
        );
    }
}
