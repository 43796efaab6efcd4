//! Adds up one strategy's turns at one churn rate, into a row of the report.

use std::time::Duration;

use super::harness::spread::Spread;
use super::harness::trial::{Outcome, Pace, Tally, Times, add_times, no_times};
use super::report::{Latency, Row, Strategy};

pub struct Score {
    turns: Vec<Turn>,
    pub spent: Duration,
    route_waits: Times,
    route_calls: Times,
    commit_waits: Times,
    commit_calls: Times,
    peak_bytes: f64,
}

/// The figures of one turn, kept for their spread.
struct Turn {
    routes_per_second: f64,
    paced_routes_per_second: Option<f64>,
    changes_per_second: f64,
    route_p99: f64,
    visible_p99: f64,
}

impl Score {
    pub fn new() -> Self {
        Self {
            turns: Vec::new(),
            spent: Duration::ZERO,
            route_waits: no_times(),
            route_calls: no_times(),
            commit_waits: no_times(),
            commit_calls: no_times(),
            peak_bytes: 0.0,
        }
    }

    pub fn turns(&self) -> usize {
        self.turns.len()
    }

    /// A turn is a trial that counts routes and one that times them.
    pub fn add(&mut self, counted: &Outcome, timed: &Outcome, peak_bytes: f64) {
        let readers_were_paced = !timed.routes.since_due.is_empty();
        let route_waits = if readers_were_paced {
            timed.routes.since_due.clone()
        } else {
            corrected(&timed.routes.calls)
        };
        let mut commit_waits = no_times();
        for outcome in [counted, timed] {
            add_times(&mut commit_waits, until_visible(&outcome.changes));
            add_times(&mut self.commit_calls, &outcome.changes.calls);
            self.spent += outcome.routes.took;
        }
        add_times(&mut self.commit_waits, &commit_waits);
        add_times(&mut self.route_waits, &route_waits);
        add_times(&mut self.route_calls, &timed.routes.calls);
        self.peak_bytes = self.peak_bytes.max(peak_bytes);
        self.turns.push(Turn {
            routes_per_second: counted.routes.rate(),
            paced_routes_per_second: readers_were_paced.then(|| timed.routes.rate()),
            changes_per_second: counted.changes.rate(),
            route_p99: route_waits.value_at_quantile(0.99) as f64,
            visible_p99: commit_waits.value_at_quantile(0.99) as f64,
        });
    }

    /// There must have been a turn.
    pub fn row(&self, strategy: Strategy, churn: Pace, loaded_bytes: f64, bindings: usize) -> Row {
        let each = |figure: fn(&Turn) -> f64| self.turns.iter().map(figure);
        let mean = |sum: f64| sum / self.turns.len() as f64;
        let paced: Option<f64> = self.turns.iter().map(|turn| turn.paced_routes_per_second).sum();
        let wrote = !self.commit_calls.is_empty();
        Row {
            churn,
            strategy,
            routes_per_second: mean(each(|turn| turn.routes_per_second).sum()),
            route_ns: Latency::of(&self.route_waits),
            route_uncorrected_ns: Latency::of(&self.route_calls),
            changes_per_second: mean(each(|turn| turn.changes_per_second).sum()),
            visible_ns: wrote.then(|| Latency::of(&self.commit_waits)),
            bytes_per_binding: loaded_bytes / bindings as f64,
            peak_bytes_per_binding: self.peak_bytes / bindings as f64,
            commit_ns: wrote.then(|| Latency::of(&self.commit_calls)),
            paced_routes_per_second: paced.map(mean),
            turns: self.turns.len(),
            routes_per_second_spread: Spread::of(each(|turn| turn.routes_per_second)),
            route_p99_ns_spread: Spread::of(each(|turn| turn.route_p99)),
            changes_per_second_spread: Spread::of(each(|turn| turn.changes_per_second)),
            visible_p99_ns_spread: wrote.then(|| Spread::of(each(|turn| turn.visible_p99))),
        }
    }
}

/// A writer that runs flat out has no schedule: a change is due when it calls.
fn until_visible(changes: &Tally) -> &Times {
    if changes.since_due.is_empty() { &changes.calls } else { &changes.since_due }
}

/// A stalled reader takes no samples, so a long stall would count as one slow route among
/// millions. This adds the routes it kept from starting, one for each median route's time.
pub fn corrected(calls: &Times) -> Times {
    calls.clone_correct(calls.value_at_quantile(0.5))
}
