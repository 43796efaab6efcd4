//! What a run measured. The field names are the JSON format.

use std::num::NonZero;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use super::spread::Spread;
use crate::bench::measure::{setting::Setting, setup::Setup, trial::Times};

/// What a [`Run`](crate::bench::Run) measured. It displays as the command's table, followed by any
/// warnings. The format `{:#}` leaves those out.
///
/// Serde gives every figure, in the format of `topicswap bench --json`, and reads them back.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub(crate) workload: String,
    #[serde(flatten)]
    pub(crate) setup: Setup,
    #[serde(flatten)]
    pub(crate) origin: Origin,
    pub(crate) keys_compared: usize,
    pub(crate) matched_share: f64,
    pub(crate) mean_fan_out: f64,
    pub(crate) warnings: Vec<String>,
    /// By setting, then by contender.
    pub(crate) results: Vec<Row>,
    /// Of the contenders that a comparison would use.
    pub(crate) sprints: Vec<Sprinted>,
    pub(crate) comparison: Option<Comparison>,
}

impl Report {
    /// Whether a contender was slower than in the run that this one was held
    /// [against](crate::bench::Run::against). A gate should ask [`passed`](Self::passed) instead.
    pub fn regressed(&self) -> bool {
        self.comparison.as_ref().is_some_and(|comparison| comparison.regressed)
    }

    /// Whether no figure fell by more than the tolerance. If the turns were too far apart to tell,
    /// the run has neither passed nor [`regressed`](Self::regressed).
    pub fn passed(&self) -> bool {
        self.comparison.as_ref().is_none_or(Comparison::passed)
    }
}

/// Where and when a run was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub version: String,
    pub processor: String,
    pub cores: usize,
    pub date: String,
}

impl Origin {
    pub fn here() -> Self {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let brand = system.iter().flat_map(System::cpus).map(|cpu| cpu.brand().trim()).next();
        let brand = brand.filter(|name| !name.is_empty());
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            processor: brand.unwrap_or(std::env::consts::ARCH).to_owned(),
            cores: std::thread::available_parallelism().map_or(1, NonZero::get),
            date: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub setting: Setting,
    pub strategy: String,
    pub routes_per_second: f64,
    pub route_ns: Latency,
    pub route_uncorrected_ns: Latency,
    pub changes_per_second: f64,
    /// Absent when the writers were idle.
    pub visible_ns: Option<Latency>,
    /// Absent when the program does not count memory.
    pub bytes_per_binding: Option<f64>,
    pub peak_bytes_per_binding: Option<f64>,
    pub commit_ns: Option<Latency>,
    /// What the readers achieved of the rate offered, if one was.
    pub paced_routes_per_second: Option<f64>,
    /// Absent for threads that ran flat out.
    pub churn_held: Option<bool>,
    pub offered_held: Option<bool>,
    pub turns: usize,
    pub routes_per_second_spread: Spread,
    pub route_p99_ns_spread: Spread,
    pub changes_per_second_spread: Spread,
    pub visible_p99_ns_spread: Option<Spread>,
    pub paced_routes_per_second_spread: Option<Spread>,
    #[serde(flatten)]
    pub by_turn: ByTurn,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Sprinted {
    pub strategy: String,
    #[serde(flatten)]
    pub by_turn: ByTurn,
}

/// Rates in the order they were measured, so that two contenders' can be paired.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ByTurn {
    #[serde(rename = "routes_per_second_by_turn")]
    pub routes: Vec<f64>,
    #[serde(rename = "changes_per_second_by_turn")]
    pub changes: Vec<f64>,
}

impl Row {
    pub fn fell_behind(&self) -> bool {
        self.writers_fell_behind() || self.readers_fell_behind()
    }

    pub fn writers_fell_behind(&self) -> bool {
        self.churn_held == Some(false)
    }

    pub fn readers_fell_behind(&self) -> bool {
        self.offered_held == Some(false)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Latency {
    pub p50: u64,
    pub p99: u64,
    pub p99_9: u64,
    pub max: u64,
}

impl Latency {
    pub fn of(samples: &Times) -> Self {
        Self {
            p50: samples.value_at_quantile(0.5),
            p99: samples.value_at_quantile(0.99),
            p99_9: samples.value_at_quantile(0.999),
            max: samples.max(),
        }
    }
}

/// A run, held against a saved one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub regressed: bool,
    pub saved: Origin,
    pub rival: String,
    /// In percent, for the sprints and for the rows.
    pub tolerance: f64,
    pub row_tolerance: f64,
    pub figures: Vec<Figure>,
    /// How many times the run was made. A report from before this was recorded was made once.
    #[serde(default = "once")]
    pub measurements: usize,
}

fn once() -> usize {
    1
}

impl Comparison {
    pub fn passed(&self) -> bool {
        self.figures.iter().all(|figure| figure.verdict == Verdict::Passed)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    /// `None` for the sprints.
    pub setting: Option<Setting>,
    pub strategy: String,
    /// The name of a row's field.
    pub figure: String,
    pub saved_ratio: f64,
    pub ratio: f64,
    pub verdict: Verdict,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    /// It fell by more than the tolerance, but the turns are too few or too far apart to be sure.
    Unsure,
    Slower,
}
