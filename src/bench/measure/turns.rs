//! Racing on a noisy machine: contenders take short turns, so that they meet the same noise.

use std::time::{Duration, Instant};

/// The order of so many contenders in one round. Each round has another go first.
pub fn lineup(round: usize, contenders: usize) -> impl Iterator<Item = usize> {
    (0..contenders).map(move |place| (round + place) % contenders)
}

/// Gives each contender a turn in each round, and returns what each one's turns gave.
pub fn take_turns<T, const N: usize>(
    rounds: usize,
    contenders: [&mut dyn FnMut() -> T; N],
) -> [Vec<T>; N] {
    let mut results = [const { Vec::new() }; N];
    for contender in (0..rounds).flat_map(|round| lineup(round, N)) {
        results[contender].push(contenders[contender]());
    }
    results
}

/// A turn on this thread alone. It repeats `call`, which says how many things it did, and gives the
/// things done in a second.
///
/// On a shared machine, speed differs from core to core, and so from trial to trial. Sprints that
/// follow each other on one thread meet the same conditions, so their ratio is steadier.
pub fn sprint(length: Duration, mut call: impl FnMut() -> usize) -> f64 {
    // The processor's cache is full of the previous sprint's table, so the first run does not count.
    repeat_for(length, &mut call);
    repeat_for(length, &mut call)
}

fn repeat_for(length: Duration, call: &mut impl FnMut() -> usize) -> f64 {
    let (began, mut done, mut calls) = (Instant::now(), 0, 1);
    loop {
        done += (0..calls).map(|_| call()).sum::<usize>();
        let took = began.elapsed();
        if took >= length {
            return done as f64 / took.as_secs_f64();
        }
        // Quick calls come to share one reading of the clock.
        if took < length / 16 {
            calls *= 2;
        }
    }
}
