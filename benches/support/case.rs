//! The tables that the benchmarks run on, and the turns that a table takes.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use topicswap::Router;
use topicswap::bench::unstable::units::Count;
use topicswap::bench::unstable::{
    Crew, Locked, Reader, Setting, Trial, Turnover, deliveries, sprint,
};
use topicswap::bench::{Contender, Edit, Workload};

/// Long enough to route a workload's keys about once on the largest tables.
pub const SPRINT: Duration = Duration::from_millis(60);
pub const TRIAL: Duration = Duration::from_millis(125);

/// A shape at a size. Each part is made when it is first asked for.
#[derive(Default)]
pub struct Case {
    pub shape: String,
    pub size: usize,
    workload: OnceLock<Workload>,
    turnover: OnceLock<Turnover>,
    router: OnceLock<Router<u32>>,
    baseline: OnceLock<Locked>,
}

impl Case {
    pub fn new(shape: &str, size: usize) -> Self {
        Self { shape: shape.to_owned(), size, ..Self::default() }
    }

    pub fn workload(&self) -> &Workload {
        self.workload.get_or_init(|| Workload::generate(&self.shape, self.size, 1).unwrap())
    }

    pub fn turnover(&self) -> &Turnover {
        self.turnover.get_or_init(|| Turnover::new(self.workload()))
    }

    /// Our router, aged. Whoever changes it must leave it with the same bindings.
    pub fn router(&self) -> &Router<u32> {
        self.router.get_or_init(|| self.turnover().aged(self.passes()))
    }

    /// The baseline, likewise.
    pub fn baseline(&self) -> &Locked {
        self.baseline.get_or_init(|| self.aged())
    }

    /// Another aged table, which has been checked against our router.
    pub fn aged<C: Contender>(&self) -> C {
        let table = self.turnover().aged(self.passes());
        assert_agreement(self.router(), &table, self.workload());
        table
    }

    pub fn just_loaded<C: Contender>(&self) -> C {
        C::with_bindings(self.workload().dialect, self.workload().bindings.iter())
    }

    /// The passes of the turnover that age a table: a million changes, but from 1 to 20 passes.
    pub fn passes(&self) -> usize {
        (500_000 / self.size).clamp(1, 20)
    }

    /// Those changes, for a table that was just loaded.
    pub fn replacements(&self) -> impl Iterator<Item = Edit<'_>> {
        (0..self.passes()).flat_map(|before| self.turnover().pass_after(before))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.shape, Count(self.size)).trim_start())
    }
}

/// A figure means nothing unless both tables deliver the same.
pub fn assert_agreement(one: &impl Contender, other: &impl Contender, workload: &Workload) {
    for key in workload.keys.iter().take(2_000) {
        assert_eq!(deliveries(one, key), deliveries(other, key), "{}", key.escape_ascii());
    }
}

/// Each turn gives the routes a second of one thread.
pub fn routing(table: &impl Contender, workload: &Workload) -> impl FnMut() -> f64 + Send {
    let mut reader = Reader::new(table, &workload.keys);
    move || sprint(SPRINT, || reader.route_next(table))
}

/// Each turn gives the routes and the changes a second, and leaves the table's bindings as they were.
pub fn threads(
    table: &impl Contender,
    on: &Workload,
    setting: Setting,
) -> impl FnMut() -> [f64; 2] {
    let mut crew = Crew::new(table, on, setting, 1);
    move || {
        let outcome = Trial::new(setting, TRIAL).run(table, &mut crew, None);
        crew.undo(table);
        [outcome.routes.rate(), outcome.changes.rate()]
    }
}
