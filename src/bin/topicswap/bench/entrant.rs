//! One strategy's table, with the readers and writers that work on it.

use anyhow::{Result, ensure};

use super::harness::churn::Churn;
use super::harness::contender::Contender;
use super::harness::memory::Meter;
use super::harness::reader::{Reader, deliveries};
use super::harness::trial::{Outcome, Trial};
use super::harness::turnover::Turnover;
use super::harness::workload::Workload;
use super::report::Strategy;
use super::session::Plan;
use super::traffic::Traffic;

/// Made to every table alike before the last comparison.
const COMMON_CHANGES: usize = 1_000;

pub struct Entrant<'w> {
    pub strategy: Strategy,
    /// Held just after loading.
    pub loaded_bytes: f64,
    meter: Meter,
    table: Box<dyn Table + 'w>,
}

impl<'w> Entrant<'w> {
    /// Without a turnover, the table stays as it was loaded.
    pub fn load<C: Contender + 'w>(
        strategy: Strategy,
        plan: &Plan,
        workload: &'w Workload,
        turnover: Option<&Turnover>,
    ) -> Self {
        let mut meter = Meter::default();
        let mut contender = meter.run(|| C::of(workload));
        let loaded_bytes = meter.held();
        if let Some(turnover) = turnover.filter(|_| C::AGES) {
            drop(contender);
            meter = Meter::default();
            contender = meter.run(|| turnover.aged(plan.age));
        }
        let table = Box::new(Staffed {
            readers: Reader::spaced(&contender, &workload.keys, plan.readers),
            writers: Churn::shared(&workload.churn, plan.batch_size, plan.writers),
            contender,
        });
        Self { strategy, loaded_bytes, meter, table }
    }

    /// Also returns the most bytes that the table held meanwhile.
    pub fn run(&mut self, trial: &Trial) -> (Outcome, f64) {
        (self.table.run(trial, &mut self.meter), self.meter.peak())
    }

    pub fn deliveries(&self, key: &[u8]) -> Vec<u32> {
        self.table.deliveries(key)
    }

    /// Brings every table to the same bindings, however far its writers got.
    pub fn settle(&mut self, workload: &Workload) {
        self.table.settle(workload);
    }
}

/// Routes a sample of the keys through all the entrants, of which there is at least one. It is an
/// error if they disagree.
pub fn compare(entrants: &[Entrant<'_>], workload: &Workload) -> Result<Traffic> {
    let (first, others) = (&entrants[0], &entrants[1..]);
    Traffic::sample(&workload.keys, |key| {
        let expected = first.deliveries(key);
        for other in others {
            ensure!(
                other.deliveries(key) == expected,
                "{} and {} deliver the key \"{}\" differently, which is a bug",
                first.strategy,
                other.strategy,
                key.escape_ascii(),
            );
        }
        Ok(expected.len())
    })
}

/// Hides a contender's type. The dynamic call is made once a trial, not once a route.
trait Table {
    fn run(&mut self, trial: &Trial, meter: &mut Meter) -> Outcome;

    fn deliveries(&self, key: &[u8]) -> Vec<u32>;

    fn settle(&mut self, workload: &Workload);
}

struct Staffed<'w, C: Contender> {
    contender: C,
    readers: Vec<Reader<'w, C>>,
    writers: Vec<Churn<'w>>,
}

impl<C: Contender> Table for Staffed<'_, C> {
    fn run(&mut self, trial: &Trial, meter: &mut Meter) -> Outcome {
        trial.run(&self.contender, &mut self.readers, &mut self.writers, Some(meter))
    }

    fn deliveries(&self, key: &[u8]) -> Vec<u32> {
        deliveries(&self.contender, key)
    }

    fn settle(&mut self, workload: &Workload) {
        for writer in &mut self.writers {
            writer.undo(&self.contender);
        }
        Churn::new(&workload.churn, COMMON_CHANGES / 2).apply(&self.contender, COMMON_CHANGES);
    }
}
