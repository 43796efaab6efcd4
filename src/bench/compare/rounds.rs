//! Comparing on a noisy machine: contenders take short turns, so that they meet the same noise.

use std::time::{Duration, Instant};

use crate::bench::contender::Contender;
use crate::bench::input::workload::Workload;
use crate::bench::measure::reader::Reader;
use crate::bench::output::spread::Spread;

/// Long enough that refilling the cache after another's turn is a small part of it.
const TURN: Duration = Duration::from_millis(100);
const CALLS_PER_CLOCK_READ: u32 = 64;

/// Takes a sample from each contender in turn, `rounds` times, and returns each one's samples.
pub fn take_turns<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut() -> f64; N],
) -> [Vec<f64>; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.push(contender());
        }
    }
    samples
}

/// The median of each contender's turns.
pub fn medians<const N: usize>(
    rounds: usize,
    contenders: [&mut dyn FnMut() -> f64; N],
) -> [f64; N] {
    take_turns(rounds, contenders).map(|samples| Spread::of(samples).median)
}

/// Repeats `call` for one turn.
pub fn nanos_per_call(mut call: impl FnMut()) -> f64 {
    let (began, mut calls) = (Instant::now(), 0);
    while began.elapsed() < TURN {
        (0..CALLS_PER_CLOCK_READ).for_each(|_| call());
        calls += CALLS_PER_CLOCK_READ;
    }
    began.elapsed().as_nanos() as f64 / f64::from(calls)
}

/// A contender for [`take_turns`] whose samples are nanoseconds a route.
pub fn route_timer(table: &impl Contender, workload: &Workload) -> impl FnMut() -> f64 + Send {
    let mut reader = Reader::new(table, &workload.keys);
    move || nanos_per_call(|| reader.route_next(table))
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
