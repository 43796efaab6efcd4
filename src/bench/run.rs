//! Choosing what to measure.

use std::time::Duration;

use itertools::Itertools;

use super::contender::Contender;
use super::error::{Error, ensure};
use super::input::workload::Workload;
use super::measure::race::{Progress, Race};
use super::measure::{entrant::Entry, setting::Pace, setup::Setup};
use super::output::{gate::Gate, report::Report, warnings};
use super::tables::catalogue::{self, OURS, RIVALS};

/// Contenders, and the settings at which to measure them on a workload.
///
/// The options, their defaults and their limits are those of `topicswap bench`. Every combination
/// of the readers, writers, offered rates and churn rates is measured.
#[derive(Debug)]
#[must_use = "nothing is measured until `measure` is called"]
pub struct Run {
    workload: Workload,
    entries: Vec<Result<Entry, Error>>,
    setup: Setup,
    /// A saved report, and the tolerance.
    against: Option<(Report, f64)>,
}

impl Run {
    /// The [churn](Self::churn) rate of writers that never pause.
    pub const FLAT_OUT: u32 = u32::MAX;

    /// A run with no contender yet.
    pub fn new(workload: Workload) -> Self {
        Self { setup: Setup::new(&workload), workload, entries: Vec::new(), against: None }
    }

    /// Adds a table of your own, under a name of one word.
    pub fn contender<C: Contender + 'static>(mut self, name: &str) -> Self {
        let is_word =
            !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_control());
        self.entries.push(if OURS.contains(&name) || RIVALS.contains(&name) {
            Err(Error(format!("{name} is the name of a built-in strategy")))
        } else if is_word {
            Ok(Entry::new::<C>(name))
        } else {
            Err(Error(format!("a contender's name must be one word, which {name:?} is not")))
        });
        self
    }

    /// Adds a built-in contender. This library is `topicswap`, or `cached` with a
    /// [`RouteCache`](crate::RouteCache) for each reader, and `topicswap-arc` and `cached-arc` have
    /// `Arc` destinations. Its rivals are `rwlock`, `left-right`, `rebuild`, and the maps of results
    /// `sublist` and `sublist-16k`.
    #[inline] // So that only a program that asks for these tables has to compile them.
    pub fn strategy(mut self, name: &str) -> Self {
        self.entries.push(catalogue::entry(name).ok_or_else(|| {
            let names = OURS.iter().chain(&RIVALS).join(", ");
            Error(format!("{name:?} is not one of the strategies: {names}"))
        }));
        self
    }

    /// The numbers of threads that route. The default is one.
    pub fn readers(mut self, counts: impl IntoIterator<Item = usize>) -> Self {
        self.setup.readers = counts.into_iter().sorted().dedup().collect();
        self
    }

    /// The numbers of threads that make changes. The default is one.
    pub fn writers(mut self, counts: impl IntoIterator<Item = usize>) -> Self {
        self.setup.writers = counts.into_iter().sorted().dedup().collect();
        self
    }

    /// Changes a second, over all writers. The default is 0, 100, 1,000, 10,000, 100,000 and
    /// [`FLAT_OUT`](Self::FLAT_OUT).
    pub fn churn(mut self, rates: impl IntoIterator<Item = u32>) -> Self {
        let pace =
            |rate| if rate == Self::FLAT_OUT { Pace::FlatOut } else { Pace::PerSecond(rate) };
        self.setup.churn = rates.into_iter().sorted().dedup().map(pace).collect();
        self
    }

    /// Routes a second, over all readers, while their latency is measured. The default is flat out.
    pub fn offered(mut self, rates: impl IntoIterator<Item = u32>) -> Self {
        self.setup.offered = rates.into_iter().sorted().dedup().collect();
        self
    }

    /// Changes in each commit. The default is one.
    pub fn batch(mut self, changes: usize) -> Self {
        self.setup.batch = changes;
        self
    }

    /// How many times every binding is replaced before measuring. The default is once. Pass 0 if a
    /// table's commits are too slow for that.
    pub fn age(mut self, passes: usize) -> Self {
        self.setup.age = passes;
        self
    }

    /// The time for each contender at each setting. The default is a second.
    pub fn duration(mut self, duration: Duration) -> Self {
        self.setup.seconds = duration.as_secs_f64();
        self
    }

    /// Compares the run with the report of an earlier one, which must have had the
    /// same workload, contenders and options. One of the contenders must be a built-in rival.
    ///
    /// The report has [`passed`](Report::passed) unless another's speed, as a ratio to the rival's,
    /// fell by more than `tolerance` percent. That is in short turns on one thread. The rows, which
    /// are noisier, get four times the tolerance. While a figure has not passed, the run is made
    /// again, up to four times in all.
    pub fn against(mut self, saved: Report, tolerance: f64) -> Self {
        self.against = Some((saved, tolerance));
        self
    }

    /// Checks the options' limits. With a tiny workload, that finds a mistake before a large one is made.
    ///
    /// # Errors
    ///
    /// If an option is out of range.
    pub fn check(&self) -> Result<(), Error> {
        self.setup.check_limits()
    }

    /// Loads and ages the tables, and gives them turns. Nothing else should be running.
    ///
    /// # Errors
    ///
    /// At once, if an option is out of range or the saved run cannot be compared. Before or after
    /// the turns, if two contenders deliver a key differently.
    ///
    /// # Panics
    ///
    /// If a contender does.
    pub fn measure(self) -> Result<Report, Error> {
        self.measure_with(|_| ())
    }

    /// Does what [`measure`](Self::measure) does, and tells `watch` how it is going.
    pub fn measure_with(self, mut watch: impl FnMut(Progress<'_>)) -> Result<Report, Error> {
        let Self { workload, entries, mut setup, against } = self;
        let entries: Vec<_> = entries.into_iter().try_collect()?;
        setup.strategies = entries.iter().map(|entry| entry.name.clone()).collect();
        ensure!(!entries.is_empty(), "the run has no contender");
        if let Some(name) = setup.strategies.iter().duplicates().next() {
            return Err(Error(format!("two contenders are called {name}")));
        }
        setup.complete()?;
        let gate = against.map(|(saved, tolerance)| Gate::new(saved, &setup, tolerance));
        let gate = gate.transpose()?;

        let (setup, workload, entries, watch) = (&setup, &workload, &entries, &mut watch);
        let mut race = Race { setup, workload, entries, watch, warnings: Vec::new() };
        let mut report = match gate {
            Some(gate) => gate.judge(|| race.run())?,
            None => race.run()?,
        };
        race.warn(warnings::afterwards(&report.results));
        race.warn(report.comparison.iter().flat_map(|it| warnings::of_gate(it, &report.origin)));
        report.warnings = race.warnings;
        Ok(report)
    }
}
