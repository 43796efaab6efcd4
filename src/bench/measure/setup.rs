//! What a run measures, and what follows from that: its settings, and the order of its turns.

use std::time::Duration;

use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};

use super::setting::{Pace, Setting};
use super::turns::lineup;
use crate::bench::error::{Error, check, ensure};
use crate::bench::input::{storm::Storm, workload::Workload};
use crate::bench::output::units::Count;

const MAX_THREADS: usize = 1_000;
const MAX_AGE: usize = 1_000;
const MAX_RATE: usize = 100_000_000;
/// Each writer keeps a batch's worth of bindings in the table.
const MAX_CHANGES_IN_FLIGHT: usize = 1_000_000;
/// Each takes about 2 MB of histograms for each contender.
const MAX_SETTINGS: usize = 256;
const DEFAULT_RATES: [u32; 5] = [0, 100, 1_000, 10_000, 100_000];

/// Short, so that all the contenders and settings meet the same noise from the rest of the machine.
const LONGEST_TRIAL: Duration = Duration::from_millis(125);
/// Trials are cut shorter to fit this many turns, so that there is a spread to show.
const WANTED_TURNS: u32 = 5;

/// Two runs can be compared only if all of this is the same. The field names are the JSON format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    pub bindings: usize,
    keys: usize,
    #[serde(with = "list_if_several")]
    pub readers: Vec<usize>,
    #[serde(with = "list_if_several")]
    pub writers: Vec<usize>,
    pub batch: usize,
    /// For each contender at each setting.
    pub seconds: f64,
    seed: u64,
    pub dialect: String,
    /// How many times each binding is replaced before measuring.
    pub age: usize,
    #[serde(with = "list_if_several")]
    pub offered: Vec<u32>,
    pub churn: Vec<Pace>,
    /// The clients in a storm.
    pub storm: Option<usize>,
    pub strategies: Vec<String>,
    debug_build: bool,
    fingerprint: String,
    #[serde(skip)]
    changes_in_a_storm: Option<usize>,
}

impl Setup {
    /// The default options.
    pub fn new(workload: &Workload) -> Self {
        Self {
            bindings: workload.bindings.len(),
            keys: workload.keys.len(),
            readers: vec![1],
            writers: vec![1],
            batch: 1,
            seconds: 1.0,
            seed: workload.seed,
            dialect: workload.dialect.to_string().to_lowercase(),
            age: 1,
            storm: workload.storm.as_ref().map(Vec::len),
            debug_build: cfg!(debug_assertions),
            fingerprint: workload.fingerprint(),
            changes_in_a_storm: workload.storm.as_ref().map(|it| Storm::new(it).changes),
            ..Self::default()
        }
    }

    /// Refuses options that do not fit together. If there is no churn rate, it adds those of the
    /// default rates that fit the duration. The methods below rely on this.
    pub fn complete(&mut self) -> Result<(), Error> {
        self.check_limits()?;
        // Throughput and latency each get half the time, and each must see a commit.
        let needed = |pace| 2.0 * self.interval(pace).unwrap_or_default().as_secs_f64();
        let cause = match self.storm {
            Some(clients) => format!("--storm {}", Count(clients)),
            None => format!("--batch {}", self.batch),
        };
        for &pace in &self.churn {
            ensure!(
                needed(pace) <= self.seconds,
                "--churn {pace} with {cause} commits too rarely: it needs a --duration of at least {}",
                needed(pace),
            );
        }
        if self.churn.is_empty() {
            let rates = DEFAULT_RATES.map(Pace::PerSecond).into_iter().chain([Pace::FlatOut]);
            self.churn = rates.filter(|&pace| needed(pace) <= self.seconds).collect();
        }
        let lengths =
            [self.readers.len(), self.writers.len(), self.offered.len(), self.churn.len()];
        let count = lengths.into_iter().map(|it| it.max(1)).fold(1, usize::saturating_mul);
        ensure!(count <= MAX_SETTINGS, "the lists make {count} settings, over {MAX_SETTINGS}");
        Ok(())
    }

    pub fn check_limits(&self) -> Result<(), Error> {
        for (option, counts) in [("--readers", &self.readers), ("--writers", &self.writers)] {
            ensure!(!counts.is_empty(), "--readers and --writers each need a value");
            counts.iter().try_for_each(|&count| check(option, count, 1..=MAX_THREADS))?;
        }
        for &rate in &self.offered {
            check("--offered", rate as usize, 1..=MAX_RATE)?;
        }
        for rate in self.churn.iter().filter_map(|pace| pace.rate()) {
            check("--churn", rate as usize, 0..=MAX_RATE)?;
        }
        check("--age", self.age, 0..=MAX_AGE)?;
        check("--batch", self.batch, 1..=MAX_CHANGES_IN_FLIGHT)?;
        let writers = self.largest().writers;
        check("--writers times --batch", writers * self.batch, 1..=MAX_CHANGES_IN_FLIGHT)?;
        ensure!((0.01..=3600.0).contains(&self.seconds), "--duration must be from 0.01 to 3600");
        if let Some(clients) = self.storm {
            ensure!(self.batch == 1, "--batch does not apply to a storm");
            ensure!(writers <= clients, "--storm needs a client for each writer");
        }
        Ok(())
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    /// Every combination of the lists, which are sorted. The churn rate changes fastest.
    pub fn settings(&self) -> Vec<Setting> {
        let offered = (0..self.offered.len().max(1)).map(|at| self.offered.get(at).copied());
        iproduct!(&self.readers, &self.writers, offered, &self.churn)
            .map(|(&readers, &writers, offered, &churn)| Setting {
                churn,
                readers,
                writers,
                offered,
            })
            .collect()
    }

    /// The setting with the most threads at work.
    pub fn largest(&self) -> Setting {
        let [readers, writers] = [&self.readers, &self.writers].map(|it| it[it.len() - 1]);
        let churn = self.churn.last().copied().unwrap_or(Pace::FlatOut);
        Setting { churn, readers, writers, offered: None }
    }

    /// The time from one batch or storm to the next, if there is a schedule.
    fn interval(&self, pace: Pace) -> Option<Duration> {
        let changes = self.changes_in_a_storm.unwrap_or(self.batch);
        Duration::from_secs(changes as u64).checked_div(pace.rate()?)
    }

    /// How many turns a contender gets at this pace, and the length of each of a turn's two trials.
    pub fn turns(&self, pace: Pace) -> (usize, Duration) {
        let mut trial = LONGEST_TRIAL.min(self.duration() / (2 * WANTED_TURNS));
        if let Some(interval) = self.interval(pace) {
            // A part of an interval would hold a whole commit, and overshoot the rate.
            trial = interval * trial.div_duration_f64(interval).floor().max(1.0) as u32;
        }
        (self.duration().div_duration_f64(trial * 2).round().max(1.0) as usize, trial)
    }

    /// Every turn of the run in order, as indexes of a setting and a contender. A round visits all
    /// the settings, so a machine that slows down cannot pass for an effect of one. A setting with
    /// fewer turns sits out evenly spaced rounds.
    pub fn order(&self) -> Vec<(usize, usize)> {
        let turns = Vec::from_iter(self.settings().iter().map(|it| self.turns(it.churn).0));
        let rounds = turns.iter().copied().fold(0, usize::max);
        let mut order = Vec::new();
        for (round, (setting, turns)) in iproduct!(0..rounds, turns.iter().enumerate()) {
            if round * turns / rounds < (round + 1) * turns / rounds {
                order.extend(lineup(round, self.strategies.len()).map(|place| (setting, place)));
            }
        }
        order
    }

    /// How this differs from an earlier setup, in words. It is empty if they are the same.
    pub fn differences(&self, earlier: &Self) -> String {
        let changed = earlier.fields().into_iter().zip(self.fields()).filter(|(was, is)| was != is);
        let describe = |((name, was), (_, is))| format!("{name} was {was:.200} and is {is}");
        let listed = changed.map(describe).join("; ");
        if listed.is_empty() && self.fingerprint != earlier.fingerprint {
            return "it had other bindings or keys".to_owned();
        }
        listed
    }

    fn fields(&self) -> [(&str, String); 14] {
        fn list(values: impl IntoIterator<Item: std::fmt::Display>) -> String {
            let text = values.into_iter().join(",");
            if text.is_empty() { "none".to_owned() } else { text.escape_debug().to_string() }
        }
        [
            ("bindings", list([self.bindings])),
            ("keys", list([self.keys])),
            ("readers", list(&self.readers)),
            ("writers", list(&self.writers)),
            ("batch", list([self.batch])),
            ("seconds", list([self.seconds])),
            ("seed", list([self.seed])),
            ("dialect", list([&self.dialect])),
            ("age", list([self.age])),
            ("offered", list(&self.offered)),
            ("churn", list(&self.churn)),
            ("storm", list(self.storm)),
            ("strategies", list(&self.strategies)),
            ("debug_build", list([self.debug_build])),
        ]
    }
}

/// One value stands by itself, and none is `null`.
mod list_if_several {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(values: &[impl Serialize], out: S) -> Result<S::Ok, S::Error> {
        if values.len() > 1 { values.serialize(out) } else { values.first().serialize(out) }
    }

    pub fn deserialize<'d, D: Deserializer<'d>, T: Deserialize<'d>>(
        from: D,
    ) -> Result<Vec<T>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a number or a list")]
        enum Values<T> {
            Several(Vec<T>),
            AtMostOne(Option<T>),
        }
        Ok(match Values::deserialize(from)? {
            Values::Several(values) => values,
            Values::AtMostOne(value) => value.into_iter().collect(),
        })
    }
}
