//! The options of a run, and what follows from them: its settings, and the order of its turns.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::trial::Pace;
use crate::bench::error::{Error, ensure};
use crate::bench::input::workload::Workload;
use crate::bench::output::units::Count;

pub const MAX_THREADS: usize = 1_000;
pub const MAX_AGE: usize = 1_000;
pub const MAX_RATE: usize = 100_000_000;
/// Each writer keeps a batch's worth of bindings in the table.
pub const MAX_CHANGES_IN_FLIGHT: usize = 1_000_000;
pub const SECONDS: RangeInclusive<f64> = 0.01..=3600.0;
/// Each takes about 2 MB of histograms for each contender.
const MAX_SETTINGS: usize = 256;
const DEFAULT_RATES: [u32; 5] = [0, 100, 1_000, 10_000, 100_000];

/// Short, so that all the contenders and settings meet the same noise from the rest of the machine.
const LONGEST_TRIAL: Duration = Duration::from_millis(125);
/// Trials are cut shorter to fit this many turns, so that there is a spread to show.
const WANTED_TURNS: u32 = 5;

#[derive(Clone, Debug)]
pub struct Options {
    pub readers: Vec<usize>,
    pub writers: Vec<usize>,
    /// Routes a second while they are timed. With none, the readers run flat out.
    pub offered: Vec<u32>,
    /// With none, those of the default rates that fit the duration.
    pub churn: Vec<Pace>,
    pub batch_size: usize,
    /// How many times each binding is replaced before measuring.
    pub age: usize,
    /// For each contender at each setting.
    pub duration: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            readers: vec![1],
            writers: vec![1],
            offered: Vec::new(),
            churn: Vec::new(),
            batch_size: 1,
            age: 1,
            duration: Duration::from_secs(1),
        }
    }
}

/// One combination of the options that can have several values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub churn: Pace,
    pub readers: usize,
    pub writers: usize,
    pub offered: Option<u32>,
}

/// Options that have been checked against each other and against a workload.
pub struct Plan {
    /// Each list is sorted and has no value twice, and `churn` is filled in.
    pub options: Options,
    /// Every combination. The churn rate changes fastest.
    pub settings: Vec<Setting>,
    /// The changes that fall due together: a batch, or a storm.
    changes_at_once: usize,
}

impl Plan {
    pub fn new(mut options: Options, workload: &Workload) -> Result<Self, Error> {
        options.put_in_order();
        options.check_limits()?;
        let (changes_at_once, cause) = match &workload.storm {
            None => (options.batch_size, format!("--batch {}", options.batch_size)),
            Some((clients, bindings)) => {
                ensure!(options.batch_size == 1, "--batch does not apply to a storm");
                ensure!(
                    options.most_writers() <= *clients,
                    "--storm needs a client for each writer"
                );
                (2 * bindings.len(), format!("--storm {}", Count(*clients)))
            }
        };

        // Throughput and latency each get half the time, and each must see a commit.
        let time_needed = |pace: Pace| pace.interval(changes_at_once).unwrap_or_default() * 2;
        let Options { readers, writers, offered, churn, duration, .. } = &mut options;
        if churn.is_empty() {
            churn.extend(DEFAULT_RATES.map(Pace::PerSecond).into_iter().chain([Pace::FlatOut]));
            churn.retain(|&pace| time_needed(pace) <= *duration);
        }
        for &pace in &*churn {
            ensure!(
                time_needed(pace) <= *duration,
                "--churn {pace} with {cause} commits too rarely: it needs a --duration of at least {}",
                time_needed(pace).as_secs_f64(),
            );
        }

        let lengths = [readers.len(), writers.len(), offered.len().max(1), churn.len()];
        let count = lengths.into_iter().fold(1, usize::saturating_mul);
        ensure!(
            count <= MAX_SETTINGS,
            "the lists make {count} settings, over the limit of {MAX_SETTINGS}"
        );
        let mut settings = Vec::new();
        for &readers in &*readers {
            for &writers in &*writers {
                for offered in (0..offered.len().max(1)).map(|index| offered.get(index).copied()) {
                    settings.extend(churn.iter().map(|&churn| Setting {
                        churn,
                        readers,
                        writers,
                        offered,
                    }));
                }
            }
        }
        Ok(Self { options, settings, changes_at_once })
    }

    /// How many turns a contender gets at this pace, and the length of each of a turn's two trials.
    pub fn turns(&self, pace: Pace) -> (usize, Duration) {
        let duration = self.options.duration;
        let mut trial = LONGEST_TRIAL.min(duration / (2 * WANTED_TURNS));
        if let Some(interval) = pace.interval(self.changes_at_once) {
            // A part of an interval would hold a whole commit, and overshoot the rate.
            trial = interval * trial.div_duration_f64(interval).floor().max(1.0) as u32;
        }
        let turns = duration.div_duration_f64(trial * 2).round();
        (turns.max(1.0) as usize, trial)
    }

    /// Every turn of the run in order, as indexes of a setting and a contender. A round visits all
    /// the settings, so a machine that slows down cannot pass for an effect of one, and each round
    /// has another contender go first. A setting with fewer turns sits out evenly spaced rounds.
    pub fn order(&self, contenders: usize) -> Vec<(usize, usize)> {
        let turns = Vec::from_iter(self.settings.iter().map(|it| self.turns(it.churn).0));
        let rounds = turns.iter().copied().fold(0, usize::max);
        let mut order = Vec::new();
        for round in 0..rounds {
            for (setting, turns) in turns.iter().enumerate() {
                if round * turns / rounds < (round + 1) * turns / rounds {
                    order.extend(
                        (0..contenders).map(|place| (setting, (round + place) % contenders)),
                    );
                }
            }
        }
        order
    }
}

impl Options {
    pub fn most_readers(&self) -> usize {
        self.readers.iter().copied().fold(0, usize::max)
    }

    pub fn most_writers(&self) -> usize {
        self.writers.iter().copied().fold(0, usize::max)
    }

    fn put_in_order(&mut self) {
        sort_and_dedup(&mut self.readers);
        sort_and_dedup(&mut self.writers);
        sort_and_dedup(&mut self.offered);
        self.churn.sort_by_key(|pace| pace.rate().unwrap_or(u32::MAX));
        self.churn.dedup();
    }

    fn check_limits(&self) -> Result<(), Error> {
        ensure!(
            !self.readers.is_empty() && !self.writers.is_empty(),
            "--readers and --writers each need a value"
        );
        check("--readers", self.readers.iter().copied(), 1..=MAX_THREADS)?;
        check("--writers", self.writers.iter().copied(), 1..=MAX_THREADS)?;
        check("--offered", self.offered.iter().map(|&rate| rate as usize), 1..=MAX_RATE)?;
        check(
            "--churn",
            self.churn.iter().filter_map(|pace| Some(pace.rate()? as usize)),
            0..=MAX_RATE,
        )?;
        check("--batch", [self.batch_size], 1..=MAX_CHANGES_IN_FLIGHT)?;
        check("--age", [self.age], 0..=MAX_AGE)?;
        ensure!(
            SECONDS.contains(&self.duration.as_secs_f64()),
            "--duration must be from {} to {} seconds",
            SECONDS.start(),
            SECONDS.end(),
        );
        let in_flight = self.most_writers() * self.batch_size;
        ensure!(
            in_flight <= MAX_CHANGES_IN_FLIGHT,
            "--writers times --batch is {in_flight}, over the limit of {}",
            Count(MAX_CHANGES_IN_FLIGHT),
        );
        Ok(())
    }
}

/// Refuses a value of `option` that is out of range.
pub fn check(
    option: &str,
    values: impl IntoIterator<Item = usize>,
    range: RangeInclusive<usize>,
) -> Result<(), Error> {
    for value in values {
        ensure!(
            range.contains(&value),
            "{option} must be from {} to {}, not {value}",
            range.start(),
            Count(*range.end())
        );
    }
    Ok(())
}

fn sort_and_dedup<T: Ord>(values: &mut Vec<T>) {
    values.sort();
    values.dedup();
}
