//! Routing, alone and beside other threads.

use std::time::Duration;

use topicswap::bench::Contender;
use topicswap::bench::unstable::bursts::BURST;
use topicswap::bench::unstable::{
    Case, Churn, LeftRight, Locked, Pace, Reader, Reading, Shorthand, Topicswap, Trial, Turnover,
    Workload, assert_agreement, bursts, nanos_per_call, route_timer, take_turns,
};

use crate::report::{NANOS, PER_SECOND, Report};

const ROUNDS: usize = 7;
const TRIAL: Duration = Duration::from_millis(125);
pub const PACED: Pace = Pace::PerSecond(100_000);

pub fn aged(case: Case, report: &mut Report) {
    over_baseline("route, aged: speed", case.aged_with(), report);
}

pub fn fresh(case: Case, report: &mut Report) {
    over_baseline("route, just loaded: speed", case.load_both(), report);
}

fn over_baseline(figure: &'static str, tables: (Workload, Topicswap, Locked), report: &mut Report) {
    let (workload, ours, baseline) = &tables;
    let [ours, baseline] = take_turns(
        ROUNDS,
        [&mut route_timer(ours, workload), &mut route_timer(baseline, workload)],
    );
    report.average(figure, report.speed(figure, [&ours, &baseline], "baseline"));
}

pub fn aged_over_fresh(case: Case, report: &mut Report) {
    let workload = case.generate();
    let aged: Topicswap = Turnover::new(&workload).aged(case.passes());
    let fresh = Topicswap::of(&workload);
    assert_agreement(&aged, &fresh, &workload);
    let [aged, fresh] = take_turns(
        2 * ROUNDS,
        [&mut route_timer(&aged, &workload), &mut route_timer(&fresh, &workload)],
    );
    report.ratio("route, aged: time", NANOS, [&aged, &fresh], "ours, just loaded");
}

pub fn bursts(case: Case, report: &mut Report) {
    let (workload, router, locked) = case.aged_with::<Locked>();
    let mut reader = Reader::new(&router, &workload.keys);
    let mut ours =
        || nanos_per_call(|| bursts::through_snapshot(&router, &mut reader)) / BURST as f64;
    let mut reader = Reader::new(&locked, &workload.keys);
    let mut baseline =
        || nanos_per_call(|| bursts::under_lock(&locked, &mut reader)) / BURST as f64;
    let [ours, baseline] = take_turns(ROUNDS, [&mut ours, &mut baseline]);
    let figure = format!("a key in bursts of {BURST}, aged: speed");
    report.speed(&figure, [&ours, &baseline], "baseline, locked once a burst");
}

/// A table that is held against the router while a writer changes both.
pub trait Rival: Contender {
    const NAME: &str;
}

impl Rival for LeftRight {
    const NAME: &str = "left-right";
}

impl Rival for Locked {
    const NAME: &str = "baseline";
}

pub fn beside_a_writer<R: Rival>(case: Case, report: &mut Report) {
    let (workload, ours, rival) = case.aged_with::<R>();
    let (mut ours, mut rival) =
        (Contest::new(&ours, &workload, 1), Contest::new(&rival, &workload, 1));
    // The commits at a set pace are shown too: a writer that fell behind would flatter its reader.
    for (pace, reads, writes) in [
        (PACED, "routes at 100k commits/s", "commits achieved of those"),
        (Pace::FlatOut, "routes beside a writer flat out", "commits beside a busy reader"),
    ] {
        let routes = take_turns(ROUNDS, [&mut || ours.turn(pace), &mut || rival.turn(pace)]);
        report.average(reads, report.ratio(reads, PER_SECOND, [&routes[0], &routes[1]], R::NAME));
        let commits = [&mut ours.commit_rates, &mut rival.commit_rates].map(std::mem::take);
        report
            .average(writes, report.ratio(writes, PER_SECOND, [&commits[0], &commits[1]], R::NAME));
    }
}

/// What a reader loses to a writer, and to a second reader.
pub fn undisturbed(case: Case, report: &mut Report) {
    let workload = case.generate();
    let router: Topicswap = Turnover::new(&workload).aged(case.passes());
    let [mut alone, mut churned, mut two] =
        [1, 1, 2].map(|readers| Contest::new(&router, &workload, readers));
    let [alone, churned, two] = take_turns(
        ROUNDS,
        [&mut || alone.turn(Pace::IDLE), &mut || churned.turn(PACED), &mut || two.turn(Pace::IDLE)],
    );
    let other = "ours, one reader and no writer";
    report.ratio("routes at 100k commits/s", PER_SECOND, [&churned, &alone], other);
    report.ratio("routes by two readers", PER_SECOND, [&two, &alone], other);
}

/// Readers against one writer of one-change commits.
pub struct Contest<'a, C: Contender> {
    table: &'a C,
    pub readers: Vec<Reader<'a, C>>,
    writer: [Churn<'a>; 1],
    pub commit_rates: Vec<f64>,
}

impl<'a, C: Contender> Contest<'a, C> {
    pub fn new(table: &'a C, workload: &'a Workload, readers: usize) -> Self {
        Self {
            table,
            readers: Reader::spaced(table, &workload.keys, readers),
            writer: [Churn::new(&workload.churn, 1)],
            commit_rates: Vec::new(),
        }
    }

    /// Takes back what the writer still has bound, and gives the readers.
    pub fn finish(mut self) -> Vec<Reader<'a, C>> {
        self.writer[0].undo(self.table);
        self.readers
    }

    /// Routes a second.
    pub fn turn(&mut self, pace: Pace) -> f64 {
        let trial = Trial::new(pace, Reading::Counted, TRIAL);
        let outcome = trial.run(self.table, &mut self.readers, &mut self.writer, None);
        self.commit_rates.push(outcome.changes.rate());
        outcome.routes.rate()
    }
}
