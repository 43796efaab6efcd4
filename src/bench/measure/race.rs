//! One measurement of a run: load and age each contender, give them turns at each setting, and
//! check that they agree.

use std::time::{Duration, Instant};

use super::entrant::{Entrant, Entry};
use super::memory::Meter;
use super::score::Score;
use super::setup::Setup;
use super::traffic::Traffic;
use crate::bench::error::{Error, ensure};
use crate::bench::input::{turnover::Turnover, workload::Workload};
use crate::bench::output::report::{ByTurn, Origin, Report, Row, Sprinted};
use crate::bench::output::{gate, units::quoted, warnings};

/// Commits that outlast their trials use up the time in fewer turns, but not in fewer than this.
const TURNS_DESPITE_OVERRUN: usize = 2;
const LONGEST_SPRINT: Duration = Duration::from_millis(2);
/// Sprints are cut shorter to fit this many rounds.
const WANTED_SPRINTS: usize = 10;
const MAX_SPRINTS: usize = 500;

/// What a run tells [`measure_with`](crate::bench::Run::measure_with), between its trials.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// This share of the measurement is done, from 0 to 1, and the step of this name is starting.
    Step(f64, &'a str),
    /// A warning, as soon as it is known. The report has it too.
    Warning(&'a str),
}

pub struct Race<'r> {
    pub setup: &'r Setup,
    pub workload: &'r Workload,
    pub entries: &'r [Entry],
    pub watch: &'r mut dyn FnMut(Progress<'_>),
    /// Those given so far, each once however often the race is run.
    pub warnings: Vec<String>,
}

type Entrants<'w> = [Box<dyn Entrant + 'w>];

impl Race<'_> {
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                (self.watch)(Progress::Warning(&warning));
                self.warnings.push(warning);
            }
        }
    }

    /// The report has no warnings and no comparison yet.
    pub fn run(&mut self) -> Result<Report, Error> {
        let (&mut Self { setup, workload, .. }, origin) = (&mut *self, Origin::here());
        self.warn(warnings::beforehand(setup.largest(), origin.cores));
        let turnover = (setup.age > 0).then(|| Turnover::new(workload));
        let mut entrants = Vec::new();
        for Entry { name, ages, load } in self.entries {
            (self.watch)(Progress::Step(0.0, &format!("loading and ageing {name}")));
            entrants.push(load(setup, workload, turnover.as_ref().filter(|_| *ages)));
        }
        drop(turnover);
        let traffic = self.compare(&entrants)?;
        self.warn(traffic.warning(workload));

        let (results, sprints) = self.take_turns(&mut entrants);

        (self.watch)(Progress::Step(1.0, "comparing deliveries"));
        entrants.iter_mut().for_each(|entrant| entrant.settle(workload));
        Ok(Report {
            workload: workload.name.clone(),
            setup: setup.clone(),
            origin,
            keys_compared: if entrants.len() > 1 { self.compare(&entrants)?.keys } else { 0 },
            matched_share: traffic.matched_share(),
            mean_fan_out: traffic.mean_fan_out(),
            warnings: Vec::new(),
            results,
            sprints,
            comparison: None,
        })
    }

    fn take_turns(&mut self, entrants: &mut Entrants<'_>) -> (Vec<Row>, Vec<Sprinted>) {
        let (setup, mut sprints) = (self.setup, Sprints::new(self.setup));
        let (settings, order) = (setup.settings(), setup.order());
        let mut scores = Vec::new();
        for &setting in &settings {
            scores
                .extend(entrants.iter().map(|_| Score::new(setting, setup.turns(setting.churn).1)));
        }
        for (turn, &(setting, place)) in order.iter().enumerate() {
            let share = (turn + 1) as f64 / order.len() as f64;
            let doing = format!("{} at churn {}", setup.strategies[place], settings[setting].churn);
            (self.watch)(Progress::Step(share, &doing));
            sprints.catch_up(share, entrants);
            let score = &mut scores[setting * entrants.len() + place];
            // Twice the time, so that a busy machine does not cost a row its last turn.
            if score.spent < 2 * setup.duration() || score.turns() < TURNS_DESPITE_OVERRUN {
                let [(counted, one_peak), (timed, other_peak)] =
                    score.trials.each_ref().map(|trial| entrants[place].run(trial));
                score.add(&counted, &timed, one_peak.max(other_peak));
            }
        }
        let bindings = Meter::works().then_some(setup.bindings);
        let rows = scores.into_iter().zip(setup.strategies.iter().zip(&*entrants).cycle());
        let rows = rows.map(|(score, (name, it))| score.row(name, it.loaded_bytes(), bindings));
        (rows.collect(), sprints.results.into_iter().map(|(_, sprinted)| sprinted).collect())
    }

    /// Routes a sample of the keys through all the entrants. It is an error if they disagree.
    fn compare(&self, entrants: &Entrants<'_>) -> Result<Traffic, Error> {
        let names = &self.setup.strategies;
        Traffic::sample(&self.workload.keys, |key| {
            let expected = entrants[0].deliveries(key);
            for (name, other) in names.iter().zip(entrants).skip(1) {
                let found = other.deliveries(key);
                ensure!(
                    found == expected,
                    "{} and {name} deliver the key {} differently: {}",
                    names[0],
                    quoted(key),
                    difference(&expected, &found),
                );
            }
            Ok(expected.len())
        })
    }
}

/// Names the first destination that two sorted lists do not have equally often.
fn difference(one: &[u32], other: &[u32]) -> String {
    let alike = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let first = one.get(alike).into_iter().chain(other.get(alike)).min().expect("the lists differ");
    let [one, other] = [one, other].map(|list| list.iter().filter(|&to| to == first).count());
    format!("destination {first} gets {one} and {other} copies")
}

/// The rounds of sprints that a comparison needs. They are spread over the race, and each
/// contender's take about as long as one of its rows.
struct Sprints {
    length: Duration,
    rounds: usize,
    done: usize,
    /// Commits that outlast their sprints use this up, and then the later rounds are left out.
    time_left: Duration,
    /// With each contender's place among the entrants.
    results: Vec<(usize, Sprinted)>,
}

impl Sprints {
    fn new(setup: &Setup) -> Self {
        let start = |name: &String| Sprinted { strategy: name.clone(), by_turn: ByTurn::default() };
        let mut results = Vec::from_iter(setup.strategies.iter().map(start).enumerate());
        results.retain(|(_, it)| gate::compares(setup, &it.strategy));
        // A round warms up for routes, times them, and then does both for commits.
        let duration = setup.duration();
        let length = LONGEST_SPRINT.min(duration / (4 * WANTED_SPRINTS as u32));
        let rounds = MAX_SPRINTS.min(duration.div_duration_f64(4 * length) as usize);
        Self { length, rounds, done: 0, time_left: 2 * duration * results.len() as u32, results }
    }

    /// Runs the rounds that are due once this share of the race is over.
    fn catch_up(&mut self, share: f64, entrants: &mut Entrants<'_>) {
        let due = (self.rounds as f64 * share) as usize;
        while self.done < due && (self.done < WANTED_SPRINTS || !self.time_left.is_zero()) {
            let began = Instant::now();
            for (place, Sprinted { by_turn, .. }) in &mut self.results {
                let [routes, changes] = entrants[*place].sprint(self.length);
                by_turn.routes.push(routes);
                by_turn.changes.push(changes);
            }
            self.time_left = self.time_left.saturating_sub(began.elapsed());
            self.done += 1;
        }
    }
}
