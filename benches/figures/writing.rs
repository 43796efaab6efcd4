//! What changes cost on average, with no readers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use topicswap::bench::unstable::{Crew, Locked, Meter, Pace, Setting, Trial, batch_of, take_turns};
use topicswap::bench::{Contender, Edit};
use topicswap::{Config, Dialect, Router, Ticket};

use crate::support::case::{Case, TRIAL, assert_agreement, threads};
use crate::support::report::{BYTES, NANOS, PER_SECOND, Report};
use crate::support::settle_allocator;

const ROUNDS: usize = 10;
const IN_FLIGHT: usize = 1_000;

/// The nanoseconds that `work` takes. What it returns is dropped afterwards.
pub fn nanos<T>(work: impl FnOnce() -> T) -> f64 {
    let (began, _kept) = (Instant::now(), work());
    began.elapsed().as_nanos() as f64
}

/// The changes that one call makes.
type Step<'s> = &'s [Edit<'s>];

/// Two tables take the same steps, a part in each round. It gives each one's nanoseconds a change.
fn race_steps(steps: &[Step<'_>], tables: [&dyn Fn(Step<'_>); 2]) -> [Vec<f64>; 2] {
    let parts = steps.chunks(steps.len().div_ceil(ROUNDS));
    let [mut ours, mut other] = tables.map(|apply| {
        let mut parts = parts.clone();
        move || {
            let part = parts.next().unwrap();
            let changes = part.iter().map(|step| step.len()).sum::<usize>();
            nanos(|| part.iter().for_each(|step| apply(step))) / changes as f64
        }
    });
    take_turns(parts.len(), [&mut ours, &mut other])
}

/// Both tables start with the workload's bindings, and have them all replaced.
pub fn race_commits(
    ours: &impl Contender,
    other: &impl Contender,
    case: &Case,
    batch_size: usize,
) -> [Vec<f64>; 2] {
    let edits = Vec::from_iter(case.replacements());
    let batches = Vec::from_iter(edits.chunks(batch_size));
    let times = race_steps(&batches, [&|batch| ours.commit(batch), &|batch| other.commit(batch)]);
    assert_agreement(ours, other, case.workload());
    times
}

pub fn one_change(case: &Case, report: &mut Report) {
    let (ours, baseline): (Router<u32>, Locked) = (case.just_loaded(), case.just_loaded());
    let times = race_commits(&ours, &baseline, case, 1);
    report.means("one-change commit: mean time over the baseline's", times);
}

pub fn batches(case: &Case, report: &mut Report) {
    let (ours, baseline): (Router<u32>, Locked) = (case.just_loaded(), case.just_loaded());
    let times = race_commits(&ours, &baseline, case, 1_000);
    report.means("a change in batches of 1k: mean time over the baseline's", times);
}

/// Half the destinations of a table leave. The baseline has no index by destination, so it
/// is handed each one's patterns.
pub fn departures(case: &Case, report: &mut Report) {
    let (ours, baseline): (Router<u32>, Locked) = (case.just_loaded(), case.just_loaded());
    let clients = case.workload().bindings.clients(1);
    let leaving = Vec::from_iter(clients.iter().step_by(2).map(|it| Vec::from_iter(it.unbinds())));
    let leave = |unbinds: &[Edit<'_>]| {
        let (Edit::Bind(_, client) | Edit::Unbind(_, client)) = unbinds[0];
        ours.unbind_all(&client).unwrap();
    };
    let steps = Vec::from_iter(leaving.iter().map(Vec::as_slice));
    let times = race_steps(&steps, [&leave, &|unbinds| baseline.commit(unbinds)]);
    assert_agreement(&ours, &baseline, case.workload());
    report.means("a binding removed: mean time over the baseline's", times);
}

pub fn bulk_load(case: &Case, report: &mut Report) {
    fn load<C: Contender>(case: &Case) -> f64 {
        let _made_before_timing = case.workload();
        settle_allocator();
        nanos(|| case.just_loaded::<C>())
    }
    let times = take_turns(3, [&mut || load::<Router<u32>>(case), &mut || load::<Locked>(case)]);
    report.ratio("load in one batch: time over the baseline's", NANOS, times);
}

/// Writers that each make one change to a batch, flat out. The fewest come first, so that the lone
/// writer is not yet slowed by the slots that many threads leave in arc-swap.
pub fn many_writers(case: &Case, report: &mut Report) {
    let (workload, queue) = (case.workload(), case.just_loaded::<Submitting>());
    let flat_out = |writers| Setting { churn: Pace::FlatOut, readers: 0, writers, offered: None };
    let mut lone = threads(&queue.0, workload, flat_out(1));
    for writers in [1, 2, 8, 64] {
        let mut committers = threads(&queue.0, workload, flat_out(writers));
        let mut crew = Crew::new(&queue, workload, flat_out(writers), 1);
        // The clock runs on until the last change is visible.
        let mut submitters = || {
            let done = Trial::new(flat_out(writers), TRIAL).run(&queue, &mut crew, None).changes;
            let draining = nanos(|| queue.submit(crew.writers[0].next_batch()).wait().unwrap());
            crew.writers.iter_mut().for_each(|writer| writer.undo(&queue.0));
            done.done as f64 / (done.took.as_secs_f64() + draining / 1e9)
        };
        let [commit, submit, lone] =
            take_turns(5, [&mut || committers()[1], &mut submitters, &mut || lone()[1]]);
        for (call, rates) in [("commit", &commit), ("submit", &submit)] {
            let figure = format!("changes by {call} on {writers} threads, over a lone commit's");
            report.ratio(&figure, PER_SECOND, [rates, &lone]);
        }
    }
}

/// A router whose writers wait only for room in its queue.
struct Submitting(Router<u32>);

impl Submitting {
    fn submit(&self, edits: &[Edit<'_>]) -> Ticket<u32, ()> {
        self.0.submit(batch_of(edits)).unwrap_or_else(|full| full.wait())
    }
}

impl Contender for Submitting {
    type Local = ();

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self(Router::with_bindings(dialect, all))
    }

    fn local(&self) {}

    fn route(&self, key: &[u8], local: &mut (), deliver: impl FnMut(u32)) {
        Contender::route(&self.0, key, local, deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        let _dropped_ticket = self.submit(edits);
    }
}

/// Each pattern has one value, as a retained message does, and they are replaced in random order.
pub fn replacing_values(case: &Case, report: &mut Report) {
    let (workload, payload) = (case.workload(), Arc::<[u8]>::from([0; 64]));
    let (mut bindings, plain) =
        (Vec::from_iter(workload.bindings.iter()), case.just_loaded::<Router<u32>>());
    let topics = bindings.iter().map(|&(topic, _)| (topic, (), payload.clone()));
    let retained: Router<(), _> = Router::load(Config::new(workload.dialect), topics).unwrap();
    fastrand::Rng::with_seed(1).shuffle(&mut bindings);
    let replace = report.time("replacing an Arc value", &bindings, |(topic, _)| {
        retained.bind_with(topic, (), payload.clone()).unwrap()
    });
    let rebind = report.time("a bind or an unbind", &bindings, |(pattern, to)| {
        plain.unbind(pattern, to).and_then(|_| plain.bind(pattern, *to)).unwrap()
    });
    report.compare(&replace, &rebind.per(2));
}

/// Commits while many results are held, each of another version, as by tasks across an `.await`.
pub fn with_results_in_flight(case: &Case, report: &mut Report) {
    fn measure<C: Contender, R>(case: &Case, kind: &str, route: fn(&C) -> R, report: &mut Report) {
        let router: C = case.just_loaded();
        let mut crew = Crew::new(&router, case.workload(), Setting::QUIET, 1);
        let mut results = VecDeque::new();
        let mut commit = |held: &usize| {
            crew.writers[0].write(&router);
            results.push_back(route(&router));
            results.drain(..results.len().saturating_sub(*held));
        };
        let free = report.time(&format!("one of {kind} with none"), &[0], &mut commit);
        let mut meter = Meter::default();
        meter.run(|| (0..50 * IN_FLIGHT).for_each(|_| commit(&IN_FLIGHT)));
        let held =
            report.time(&format!("a commit of {kind} with 1,000 held"), &[IN_FLIGHT], commit);
        report.compare(&held, &free);
        report.alone(&format!("more memory with {kind}, at its peak"), &BYTES(meter.peak()));
    }
    measure(case, "numbers", |it: &Router<u32>| it.route("t0.billing.a.b").unwrap(), report);
    measure(case, "Arcs", |it: &Router<Arc<u32>>| it.route("t0.billing.a.b").unwrap(), report);
}
