//! A whole run: load and age each contender, give them turns at each setting, and check that they
//! agree.

use super::entrant::{Entrant, Entry, compare};
use super::memory::Meter;
use super::plan::{Options, Plan};
use super::score::Score;
use super::sprint::Sprints;
use crate::bench::error::{Error, ensure};
use crate::bench::input::turnover::Turnover;
use crate::bench::input::workload::Workload;
use crate::bench::output::gate::{self, Gate};
use crate::bench::output::results::{Origin, Results, Row, Setup};
use crate::bench::output::warnings;

/// Commits that outlast their trials use up the time in fewer turns, but not in fewer than this.
const TURNS_DESPITE_OVERRUN: usize = 2;

/// Follows a run as it goes. It is never called during a trial.
pub trait Observer {
    /// So many steps of `all` are done, and the next is starting.
    fn step(&self, _done: usize, _all: usize, _doing: String) {}

    /// Given as soon as it is known, and kept in the results too.
    fn warning(&self, _warning: &str) {}
}

impl Observer for () {}

/// A run that has been checked, and is ready to start.
pub struct Session<'w> {
    plan: Plan,
    entries: Vec<Entry>,
    workload: &'w Workload,
    setup: Setup,
    gate: Option<Gate>,
}

impl<'w> Session<'w> {
    pub fn new(
        options: Options,
        entries: Vec<Entry>,
        workload: &'w Workload,
    ) -> Result<Self, Error> {
        ensure!(!entries.is_empty(), "the run has no contender");
        for (index, Entry { name, .. }) in entries.iter().enumerate() {
            let is_word =
                !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_control());
            ensure!(is_word, "a contender's name must be one word, which {name:?} is not");
            ensure!(
                entries[..index].iter().all(|it| it.name != *name),
                "two contenders are called {name}"
            );
        }
        let plan = Plan::new(options, workload)?;
        let setup = Setup::new(&plan.options, &entries, workload);
        Ok(Self { plan, entries, workload, setup, gate: None })
    }

    /// Has the results judged against saved ones. `tolerance` is in percent.
    pub fn against(self, saved: Results, tolerance: f64) -> Result<Self, Error> {
        let gate = Gate::new(saved, &self.setup, &self.plan.settings, tolerance)?;
        Ok(Self { gate: Some(gate), ..self })
    }

    pub fn run(self, observer: &impl Observer) -> Result<Results, Error> {
        let (options, workload, origin) = (&self.plan.options, self.workload, Origin::here());
        let mut warnings = Vec::new();
        let mut warn = |warning: String| {
            observer.warning(&warning);
            warnings.push(warning);
        };
        warnings::beforehand(options, origin.cores).into_iter().for_each(&mut warn);

        let order = self.plan.order(self.entries.len());
        let (steps, mut done) = (self.entries.len() + order.len(), 0);
        let mut step = |doing: String| {
            observer.step(done, steps, doing);
            done += 1;
        };
        let mut entrants = self.load(&mut step);
        let traffic = compare(&self.entries, &entrants, workload)?;
        traffic.warning(workload).map(&mut warn);

        let mut sprints = Sprints::new(options.duration, gate::compared(&self.setup));
        let results = self.take_turns(&mut entrants, &order, &mut sprints, &mut step);
        let sprints = sprints.finish();
        warnings::afterwards(&results).into_iter().for_each(&mut warn);

        step("comparing deliveries".to_owned());
        entrants.iter_mut().for_each(|entrant| entrant.settle(workload));
        let keys_compared =
            if entrants.len() > 1 { compare(&self.entries, &entrants, workload)?.keys } else { 0 };

        let comparison = self.gate.map(|gate| gate.judge(&results, &sprints));
        comparison.iter().flat_map(|it| it.warnings(&origin)).for_each(&mut warn);
        Ok(Results {
            workload: workload.name.clone(),
            setup: self.setup,
            origin,
            keys_compared,
            matched_share: traffic.matched_share(),
            mean_fan_out: traffic.mean_fan_out(),
            warnings,
            results,
            sprints,
            comparison,
        })
    }

    fn load(&self, mut step: impl FnMut(String)) -> Vec<Entrant<'w>> {
        let options = &self.plan.options;
        let turnover = (options.age > 0).then(|| Turnover::new(self.workload));
        let load = |entry: &Entry| {
            step(format!("loading and ageing {}", entry.name));
            entry.load(options, self.workload, turnover.as_ref())
        };
        self.entries.iter().map(load).collect()
    }

    fn take_turns(
        &self,
        entrants: &mut [Entrant<'_>],
        order: &[(usize, usize)],
        sprints: &mut Sprints,
        mut step: impl FnMut(String),
    ) -> Vec<Row> {
        let Plan { options, settings, .. } = &self.plan;
        let new_scores = |&setting| Vec::from_iter(entrants.iter().map(|_| Score::new(setting)));
        let mut scores = Vec::from_iter(settings.iter().map(new_scores));
        for (turn, &(setting, contender)) in order.iter().enumerate() {
            sprints.catch_up((turn + 1) as f64 / order.len() as f64, entrants);
            let (score, entrant) = (&mut scores[setting][contender], &mut entrants[contender]);
            let setting = settings[setting];
            step(format!("{} at churn {}", self.entries[contender].name, setting.churn));
            let (_, duration) = self.plan.turns(setting.churn);
            // Twice the time, so that a busy machine does not cost a row its last turn.
            if score.spent < 2 * options.duration || score.turns() < TURNS_DESPITE_OVERRUN {
                let [(counted, one_peak), (timed, other_peak)] =
                    score.next_turn(duration).map(|trial| entrant.run(&trial, setting));
                score.add(&counted, &timed, one_peak.max(other_peak));
            }
        }

        let is_counted = Meter::works();
        let per_binding = |bytes| is_counted.then(|| bytes / self.workload.size() as f64);
        let mut rows = Vec::new();
        for scores in scores {
            for ((entry, entrant), score) in self.entries.iter().zip(&*entrants).zip(scores) {
                rows.push(score.row(&entry.name, entrant.loaded_bytes, per_binding));
            }
        }
        rows
    }
}
