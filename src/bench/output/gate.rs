//! Judges whether a run is slower than a saved one.
//!
//! Times change too much from run to run to be compared. So each turn's figure is divided by a
//! rival's in the same round, and the two runs are compared by those ratios. A figure is slower if
//! its median ratio fell by more than the tolerance, and the turns agree on at least half of that.
//!
//! The sprints have many steady turns, and show a small fall. The rows have a few noisy ones, and
//! show a large fall that comes only when threads run together.
//!
//! Two tables with the same bindings differ in speed by a few percent, which their turns do not
//! show. So a fall is believed only if it comes again each time the tables are loaded anew.

use itertools::iproduct;

use super::report::{ByTurn, Comparison, Figure, Report, Verdict};
use super::spread::Spread;
use crate::bench::error::{Error, ensure};
use crate::bench::measure::setting::{Pace, Setting};
use crate::bench::measure::setup::Setup;
use crate::bench::tables::catalogue::RIVALS;

const MAX_MEASUREMENTS: usize = 4;

/// In standard deviations of the rank test. Chance goes past it once in a hundred.
const SIGNIFICANT: f64 = 2.33;

/// A row's tolerance is this many times the sprints'. Its ratio depends on which cores the threads
/// get, and that can stay the same for a whole run, so the spread of the turns does not show it.
const ROW_LEEWAY: f64 = 4.0;
const MAX_ROW_TOLERANCE: f64 = 90.0;

/// A saved run that is known to be comparable with the one about to start.
pub struct Gate {
    saved: Report,
    rival: &'static str,
    /// In percent, for the sprints and for the rows.
    tolerance: f64,
    row_tolerance: f64,
}

impl Gate {
    pub fn new(saved: Report, setup: &Setup, tolerance: f64) -> Result<Self, Error> {
        ensure!((0.0..100.0).contains(&tolerance), "--tolerance must be from 0 to under 100");
        let rival = rival(setup).ok_or_else(|| {
            Error("a comparison is of ratios, so the run needs a strategy to judge and a rival, such as rwlock".into())
        })?;
        let differences = setup.differences(&saved.setup);
        ensure!(differences.is_empty(), "the saved run measured something else: {differences}");
        let row_tolerance = (ROW_LEEWAY * tolerance).min(MAX_ROW_TOLERANCE).max(tolerance);
        let gate = Self { saved, rival, tolerance, row_tolerance };
        ensure!(gate.figures(&gate.saved).is_some(), "the saved run lacks some of its figures");
        Ok(gate)
    }

    /// Measures until every figure has passed once, or often enough. Each figure keeps its best
    /// verdict, and the report is of the last measurement.
    pub fn judge(
        self,
        mut measure: impl FnMut() -> Result<Report, Error>,
    ) -> Result<Report, Error> {
        let (mut best, mut measurements) = (Vec::<Figure>::new(), 0);
        loop {
            let report = measure()?;
            let mut figures = self.figures(&report).expect("a run of the same setup has them all");
            for (figure, earlier) in figures.iter_mut().zip(best) {
                if earlier.verdict < figure.verdict {
                    *figure = earlier;
                }
            }
            measurements += 1;
            let comparison = Comparison {
                regressed: figures.iter().any(|figure| figure.verdict == Verdict::Slower),
                saved: self.saved.origin.clone(),
                rival: self.rival.to_owned(),
                tolerance: self.tolerance,
                row_tolerance: self.row_tolerance,
                figures,
                measurements,
            };
            if comparison.passed() || measurements == MAX_MEASUREMENTS {
                return Ok(Report { comparison: Some(comparison), ..report });
            }
            best = comparison.figures;
        }
    }

    /// The verdicts on the sprints and then on each row, unless either report lacks some turns.
    fn figures(&self, now: &Report) -> Option<Vec<Figure>> {
        type Rates = fn(&ByTurn) -> &[f64];
        // Each has a pace at which it is not judged. A faster writer leaves less to the readers.
        let measures: [(_, Rates, _); 2] = [
            ("routes_per_second", |turns| &turns.routes, Pace::FlatOut),
            ("changes_per_second", |turns| &turns.changes, Pace::IDLE),
        ];
        let settings = [None].into_iter().chain(now.setup.settings().into_iter().map(Some));
        let judged = now.setup.strategies.iter().filter(|name| is_judged(name));
        let mut figures = Vec::new();
        for (setting, strategy, (figure, rates, skipped_at)) in
            iproduct!(settings, judged, measures)
        {
            // A turn in which a thread got nothing done counts as one call a second.
            let ratios = |report: &Report| {
                let [ours, rival] = [strategy, self.rival].map(|it| turns(report, setting, it));
                let rounds = rates(ours?).iter().zip(rates(rival?));
                let ratios = Vec::from_iter(rounds.map(|(ours, its)| ours.max(1.0) / its.max(1.0)));
                Some(ratios).filter(|ratios| !ratios.is_empty())
            };
            let (saved, now) = (ratios(&self.saved)?, ratios(now)?);
            let tolerance = match setting {
                None => self.tolerance,
                Some(setting) if setting.churn == skipped_at => continue,
                Some(_) => self.row_tolerance,
            };
            figures.push(Figure {
                setting,
                strategy: strategy.clone(),
                figure: figure.to_owned(),
                saved_ratio: median(&saved),
                ratio: median(&now),
                verdict: verdict(&saved, &now, tolerance),
            });
        }
        Some(figures)
    }
}

/// A contender's turns at one setting, or with no setting its sprints.
fn turns<'r>(report: &'r Report, setting: Option<Setting>, name: &str) -> Option<&'r ByTurn> {
    let sprints = report.sprints.iter().map(|it| (None, &it.strategy, &it.by_turn));
    let rows = report.results.iter().map(|it| (Some(it.setting), &it.strategy, &it.by_turn));
    sprints.chain(rows).find(|it| it.0 == setting && it.1 == name).map(|it| it.2)
}

/// The steadiest rival in the run, if there is also a contender to judge.
fn rival(setup: &Setup) -> Option<&'static str> {
    let rival = RIVALS.into_iter().find(|rival| setup.strategies.iter().any(|name| name == rival));
    rival.filter(|_| setup.strategies.iter().any(|name| is_judged(name)))
}

/// Whether a comparison would use this contender.
pub fn compares(setup: &Setup, strategy: &str) -> bool {
    rival(setup).is_some_and(|rival| rival == strategy || is_judged(strategy))
}

fn is_judged(strategy: &str) -> bool {
    !RIVALS.contains(&strategy)
}

fn median(samples: &[f64]) -> f64 {
    Spread::of(samples.iter().copied()).median
}

/// Of two runs' ratios, of which higher is better. `tolerance` is in percent.
pub fn verdict(saved: &[f64], now: &[f64], tolerance: f64) -> Verdict {
    let less = |percent: f64| Vec::from_iter(saved.iter().map(|it| it * (1.0 - percent / 100.0)));
    if median(now) >= median(&less(tolerance)) {
        Verdict::Passed
    } else if ranks_lower(now, &less(tolerance / 2.0)) {
        Verdict::Slower
    } else {
        Verdict::Unsure
    }
}

/// Mann and Whitney's test: of all the pairs of a sample from each side, is that of `now` the lower
/// in more than chance explains? It goes by order alone, so one wild turn counts for little.
fn ranks_lower(now: &[f64], saved: &[f64]) -> bool {
    let lower = now.iter().map(|now| saved.iter().filter(|&saved| now < saved).count());
    let (n, m) = (now.len() as f64, saved.len() as f64);
    let deviation = (n * m * (n + m + 1.0) / 12.0).sqrt();
    lower.sum::<usize>() as f64 > n * m / 2.0 + SIGNIFICANT * deviation
}
