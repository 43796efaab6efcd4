//! A contender whose type is hidden, so that a race can hold several kinds. The dynamic call is made
//! once a turn, not once a route.

use std::time::Duration;

use super::crew::{Crew, deliveries};
use super::memory::{self, Meter};
use super::setup::Setup;
use super::trial::{Outcome, Trial};
use super::turns::sprint;
use crate::bench::contender::Contender;
use crate::bench::input::{churn::Churn, turnover::Turnover, workload::Workload};

/// Made to every table alike before the last comparison, in two batches.
const COMMON_CHANGES: usize = 1_000;

/// A contender that is not loaded yet.
#[derive(Debug)]
pub struct Entry {
    pub name: String,
    /// Whether past changes leave a mark on the table.
    pub ages: bool,
    /// Without a turnover, the table stays as it was loaded.
    pub load: for<'w> fn(&Setup, &'w Workload, Option<&Turnover>) -> Box<dyn Entrant + 'w>,
}

impl Entry {
    pub fn new<C: Contender + 'static>(name: &str) -> Self {
        Self { name: name.to_owned(), ages: true, load: load::<C> }
    }
}

fn load<'w, C: Contender + 'static>(
    setup: &Setup,
    workload: &'w Workload,
    turnover: Option<&Turnover>,
) -> Box<dyn Entrant + 'w> {
    let mut meter = Meter::default();
    let mut table = meter.run(|| C::with_bindings(workload.dialect, workload.bindings.iter()));
    let loaded_bytes = meter.held();
    if let Some(turnover) = turnover {
        drop(table);
        meter = Meter::default();
        table = meter.run(|| turnover.aged(setup.age));
    }
    let crew = Crew::new(&table, workload, setup.largest(), setup.batch);
    Box::new(Loaded { table, crew, meter, loaded_bytes })
}

/// A table that is loaded, with its crew.
pub trait Entrant {
    /// The bytes that it held just after loading.
    fn loaded_bytes(&self) -> f64;

    /// Also returns the most bytes that the table held meanwhile.
    fn run(&mut self, trial: &Trial) -> (Outcome, f64);

    /// Routes a second and then changes a second, on this thread and for so long each.
    fn sprint(&mut self, length: Duration) -> [f64; 2];

    fn deliveries(&self, key: &[u8]) -> Vec<u32>;

    /// Brings every table to the same bindings, however far its writers got.
    fn settle(&mut self, workload: &Workload);
}

struct Loaded<'w, C: Contender> {
    table: C,
    crew: Crew<'w, C>,
    meter: Meter,
    loaded_bytes: f64,
}

impl<C: Contender> Entrant for Loaded<'_, C> {
    fn loaded_bytes(&self) -> f64 {
        self.loaded_bytes
    }

    fn run(&mut self, trial: &Trial) -> (Outcome, f64) {
        (trial.run(&self.table, &mut self.crew, Some(&mut self.meter)), self.meter.peak())
    }

    fn sprint(&mut self, length: Duration) -> [f64; 2] {
        let Self { table, crew: Crew { readers, writers, storm }, meter, .. } = self;
        let route = || readers[0].route_next(table);
        let write = || match storm {
            Some(storm) => storm.write(table, 0, 1),
            None => writers[0].write(table),
        };
        meter.run(|| memory::batched(|| [sprint(length, route), sprint(length, write)]))
    }

    fn deliveries(&self, key: &[u8]) -> Vec<u32> {
        deliveries(&self.table, key)
    }

    fn settle(&mut self, workload: &Workload) {
        self.crew.undo(&self.table);
        let mut common = Churn::new(&workload.churn, COMMON_CHANGES / 2, 0, 1);
        common.write(&self.table);
        common.write(&self.table);
    }
}
