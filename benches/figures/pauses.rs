//! The longest one-change commit in a table's life: as it grows from empty, as every binding and
//! destination is replaced, and as it shrinks to nothing.
//!
//! The host stalls a thread now and then, for longer than any commit should take. So the same life
//! is lived several times, and each commit is given the least of its times. That would also hide a
//! real pause that moves between lives, as one that depends on a random hash seed does, so each
//! life's own longest commit is shown too.

use std::iter;
use std::time::Instant;

use topicswap::Router;
use topicswap::bench::unstable::{Locked, deliveries, take_turns};
use topicswap::bench::{Contender, Edit};

use crate::support::case::Case;
use crate::support::report::{NANOS, Report};
use crate::support::settle_allocator;

const LIVES: usize = 3;

pub fn longest_commit(case: &Case, report: &mut Report) {
    let grow = Vec::from_iter(case.workload().bindings.binds());
    let replace = Vec::from_iter(case.turnover().pass_after(0));
    let mut shrink = Vec::from_iter(case.turnover().bindings_after(1).unbinds());
    fastrand::Rng::with_seed(1).shuffle(&mut shrink);
    let phases = [&*grow, &replace, &shrink];
    let (mut ours, mut other) =
        (|| live::<Router<u32>>(case, phases), || live::<Locked>(case, phases));
    let tables = take_turns(LIVES, [&mut ours, &mut other]);

    for (phase, name) in ["growing", "replacing", "shrinking"].into_iter().enumerate() {
        let [ours, other] =
            tables.each_ref().map(|lives| Vec::from_iter(lives.iter().map(|life| &*life[phase])));
        let each =
            |lives: &[&[f32]], of: fn(&[f32]) -> f64| Vec::from_iter(lives.iter().map(|it| of(it)));
        let figure = format!("{name}: mean commit, over the baseline's");
        report.means(&figure, [each(&ours, mean), each(&other, mean)]);
        for (whose, lives) in [("our", ours), ("the baseline's", other)] {
            let least = |commit: usize| lives.iter().map(|it| it[commit]).fold(f32::MAX, f32::min);
            let least = Vec::from_iter((0..lives[0].len()).map(least));
            let figure = format!("{name}: {whose} longest over the mean");
            report.once(&format!("{figure}, at its least"), NANOS, [longest(&least), mean(&least)]);
            let as_it_was = [each(&lives, longest), each(&lives, mean)];
            report.ratio(&format!("{figure}, with stalls"), NANOS, as_it_was);
        }
    }
}

/// The nanoseconds of each commit of each phase. They include one reading of the clock.
fn live<C: Contender>(case: &Case, [grow, replace, shrink]: [&[Edit<'_>]; 3]) -> [Vec<f32>; 3] {
    settle_allocator();
    let (table, keys) =
        (C::with_bindings(case.workload().dialect, iter::empty()), &case.workload().keys);
    let delivers = || keys.iter().take(100).any(|key| !deliveries(&table, key).is_empty());
    let time = |edits: &[Edit<'_>]| {
        // Filled beforehand, so that no commit is charged for a new page of it.
        let (mut times, mut now) = (vec![f32::MAX; edits.len()], Instant::now());
        for (edit, nanos) in edits.chunks(1).zip(&mut times) {
            table.commit(edit);
            let before = std::mem::replace(&mut now, Instant::now());
            *nanos = (now - before).as_secs_f32() * 1e9;
        }
        times
    };
    let growing = time(grow);
    assert!(delivers(), "the table has grown");
    let times = [growing, time(replace), time(shrink)];
    assert!(!delivers(), "the table has shrunk to nothing");
    times
}

fn longest(times: &[f32]) -> f64 {
    times.iter().copied().fold(0.0, f32::max).into()
}

fn mean(times: &[f32]) -> f64 {
    times.iter().copied().map(f64::from).sum::<f64>() / times.len() as f64
}
