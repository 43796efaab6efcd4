//! Adds up one contender's turns at one setting, into a row of the report.
//!
//! A row's counting trials follow one schedule, as if there were no gaps between them, and so do
//! its timing trials. What a thread owes at the end of one, it starts the next with.

use std::time::Duration;

use super::schedule::Owed;
use super::setting::{Pace, Setting};
use super::trial::{Outcome, Tally, Times, Trial, add_times, no_times};
use crate::bench::output::report::{ByTurn, Latency, Row};
use crate::bench::output::spread::Spread;

/// Threads that reach this share of the rate asked of them have held it.
const HELD: f64 = 0.9;

pub struct Score {
    setting: Setting,
    pub spent: Duration,
    /// The next turn: a trial that counts routes, and one that times them.
    pub trials: [Trial; 2],
    routes: Rates,
    paced_routes: Rates,
    changes: Rates,
    route_waits: Waits,
    route_calls: Times,
    commit_waits: Waits,
    commit_calls: Times,
    peak_bytes: f64,
}

impl Score {
    pub fn new(setting: Setting, trial_length: Duration) -> Self {
        let [counting, mut timing] = [(); 2].map(|()| Trial::new(setting, trial_length));
        timing.times_routes = true;
        Self {
            setting,
            spent: Duration::ZERO,
            trials: [counting, timing],
            routes: Rates::default(),
            paced_routes: Rates::default(),
            changes: Rates::default(),
            route_waits: Waits::new(),
            route_calls: no_times(),
            commit_waits: Waits::new(),
            commit_calls: no_times(),
            peak_bytes: 0.0,
        }
    }

    pub fn turns(&self) -> usize {
        self.routes.by_turn.len()
    }

    pub fn add(&mut self, counted: &Outcome, timed: &Outcome, peak_bytes: f64) {
        self.spent += counted.routes.took + timed.routes.took;
        for (next, last) in self.trials.iter_mut().zip([counted, timed]) {
            next.owed_routes.clone_from(&last.routes.owed);
            next.owed_writes.clone_from(&last.changes.owed);
        }
        self.peak_bytes = self.peak_bytes.max(peak_bytes);

        self.routes.add(&counted.routes);
        self.paced_routes.add(&timed.routes);
        add_times(&mut self.route_calls, &timed.routes.calls);
        self.route_waits.add(match self.setting.offered {
            Some(_) => timed.routes.since_due.clone(),
            None => corrected(&timed.routes.calls),
        });

        self.changes.add(&counted.changes);
        let mut waits = no_times();
        for Tally { calls, since_due, .. } in [&counted.changes, &timed.changes] {
            add_times(&mut self.commit_calls, calls);
            // A writer that runs flat out has no schedule: a change is due when it calls.
            let is_paced = self.setting.churn != Pace::FlatOut;
            add_times(&mut waits, if is_paced { since_due } else { calls });
        }
        self.commit_waits.add(waits);
    }

    /// There must have been a turn. If memory is counted, `bindings` is the size of the table.
    pub fn row(self, strategy: &str, loaded_bytes: f64, bindings: Option<usize>) -> Row {
        let per_binding = |bytes| bindings.map(|bindings| bytes / bindings as f64);
        let Setting { churn, offered, .. } = self.setting;
        let (turns, wrote) = (self.turns(), !self.commit_calls.is_empty());
        let [counted, timed] = self.trials;
        let (route_ns, route_p99_ns_spread) =
            self.route_waits.finish(&timed.owed_routes, &self.route_calls);
        let owed = [counted.owed_writes, timed.owed_writes].concat();
        let (visible_ns, visible_p99_ns_spread) =
            wrote.then(|| self.commit_waits.finish(&owed, &self.commit_calls)).unzip();
        let held = |rates: &Rates, asked| rates.mean() >= HELD * f64::from(asked);
        Row {
            setting: self.setting,
            strategy: strategy.to_owned(),
            routes_per_second: self.routes.mean(),
            route_ns,
            route_uncorrected_ns: Latency::of(&self.route_calls),
            changes_per_second: self.changes.mean(),
            visible_ns,
            bytes_per_binding: per_binding(loaded_bytes),
            peak_bytes_per_binding: per_binding(self.peak_bytes),
            commit_ns: wrote.then(|| Latency::of(&self.commit_calls)),
            paced_routes_per_second: offered.map(|_| self.paced_routes.mean()),
            churn_held: churn.rate().map(|rate| held(&self.changes, rate)),
            offered_held: offered.map(|rate| held(&self.paced_routes, rate)),
            turns,
            routes_per_second_spread: self.routes.spread(),
            route_p99_ns_spread,
            changes_per_second_spread: self.changes.spread(),
            visible_p99_ns_spread,
            paced_routes_per_second_spread: offered.map(|_| self.paced_routes.spread()),
            by_turn: ByTurn { routes: self.routes.by_turn, changes: self.changes.by_turn },
        }
    }
}

/// Routes or changes a second.
#[derive(Default)]
struct Rates {
    by_turn: Vec<f64>,
    done: usize,
    took: Duration,
}

impl Rates {
    fn add(&mut self, turn: &Tally) {
        self.by_turn.push(turn.rate());
        self.done += turn.done;
        self.took += turn.took;
    }

    fn mean(&self) -> f64 {
        if self.done == 0 { 0.0 } else { self.done as f64 / self.took.as_secs_f64() }
    }

    fn spread(&self) -> Spread {
        Spread::of(self.by_turn.iter().copied())
    }
}

/// Times from when calls were due until they returned.
struct Waits {
    all: Times,
    latest_turn: Times,
    p99_by_turn: Vec<f64>,
}

impl Waits {
    fn new() -> Self {
        Self { all: no_times(), latest_turn: no_times(), p99_by_turn: Vec::new() }
    }

    fn add(&mut self, turn: Times) {
        add_times(&mut self.all, &turn);
        self.p99_by_turn.push(turn.value_at_quantile(0.99) as f64);
        self.latest_turn = turn;
    }

    /// The latency of all the turns, and the spread of their p99s. The calls that are still owed
    /// count in the last turn, as if made at the mean speed of `calls`. Leaving them out would hide
    /// a stall that outlasts the trial, and the size of an overload.
    fn finish(mut self, owed: &[Owed], calls: &Times) -> (Latency, Spread) {
        for (nanos, calls) in owed.iter().flat_map(|owed| owed.waits(calls.mean())) {
            self.all.saturating_record_n(nanos, calls);
            self.latest_turn.saturating_record_n(nanos, calls);
        }
        self.p99_by_turn.pop();
        self.p99_by_turn.push(self.latest_turn.value_at_quantile(0.99) as f64);
        (Latency::of(&self.all), Spread::of(self.p99_by_turn))
    }
}

/// A stalled reader takes no samples, so a long stall would count as one slow route among
/// millions. This adds the routes it kept from starting, one for each median route's time.
pub fn corrected(calls: &Times) -> Times {
    calls.clone_correct(calls.value_at_quantile(0.5))
}
