//! Sequences of operations against the plain model, with the checker after each.

use crate::Dialect;
use crate::table::tests::model::{Boxed, Object};
use crate::table::tests::trial::Trial;

/// The first byte chooses the dialect, the hashes and the types. Each three after it are one step.
pub fn check(input: &[u8]) {
    let Some((&choice, steps)) = input.split_first() else { return };
    let dialect = [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats][usize::from(choice % 3)];
    let mask = [u64::MAX, 0, 3 << 62, 3 << 34][usize::from(choice / 3 % 4)];
    match choice / 12 % 3 {
        0 => play(Trial::<u32, ()>::new(choice.into(), dialect, mask), steps),
        1 => play(Trial::<Boxed, u32>::new(choice.into(), dialect, mask), steps),
        _ => play(Trial::<u32, Boxed>::new(choice.into(), dialect, mask), steps),
    }
}

fn play<D: Object, V: Object>(mut trial: Trial<D, V>, steps: &[u8]) {
    for &[low, high, bind_percent] in steps.as_chunks().0 {
        // Each step has its own seed, so a mutation of one leaves the others much as they were.
        trial.dice.rng.seed(u16::from_le_bytes([low, high]).into());
        trial.step(bind_percent);
    }
    trial.finish();
}
