//! Sequences of operations on a router and its caches, and on a bus, each against a plain model.

use std::thread;

use crate::subscriptions::BusTrial;
use crate::table::tests::caching;
use crate::table::tests::model::{Boxed, Object};
use crate::table::tests::trial::Trial;
use crate::{Config, Dialect, RouteCache};

/// A seed of two bytes, and the percentage of binds.
type Step = [u8; 3];

/// The first byte chooses the dialect, the hashes, the types and the cache. The rest are steps.
pub fn check(input: &[u8]) {
    let Some((&choice, steps)) = input.split_first() else { return };
    let steps = steps.as_chunks().0;
    let dialect = [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats][usize::from(choice % 3)];
    let mask = [u64::MAX, 0, 3 << 62, 3 << 34][usize::from(choice / 3 % 4)];
    let play = [play::<u32, ()>, play::<Boxed, u32>, play::<u32, Boxed>];
    let cache_keys = [None, Some(6), None, Some(64)][usize::from(choice / 36 % 4)];
    // A new thread has an empty cache, so a failure does not depend on earlier inputs.
    thread::scope(|scope| {
        scope.spawn(|| {
            let config = Config::new(dialect).with_thread_cache(cache_keys.is_none());
            let cache = cache_keys.map(RouteCache::new);
            play[usize::from(choice / 12 % 3)](choice.into(), config, mask, cache, steps);
            play_on_a_bus(BusTrial::new(choice.into(), dialect), steps);
        });
    });
}

/// Each step has its own seed, so a mutation of one leaves the others much as they were.
fn seed_of(&[low, high, _]: &Step) -> u64 {
    u16::from_le_bytes([low, high]).into()
}

/// After each step it asks for the same few keys, through `cache` or else the thread's own.
fn play<D: Object, V: Object>(
    seed: u64,
    config: Config,
    mask: u64,
    mut cache: Option<RouteCache>,
    steps: &[Step],
) {
    let mut trial = Trial::<D, V>::with_config(seed, config, mask);
    let keys = [(); 4].map(|()| caching::key(&mut trial.dice));
    for step in steps {
        trial.dice.rng.seed(seed_of(step));
        trial.step(step[2]);
        let Trial { router, dice, model, held, .. } = &mut trial;
        let (current, (old_model, old)) = (router.snapshot(), dice.rng.choice(&*held).unwrap());
        let questions = keys.iter().map(|key| (&*model, &current, key));
        let of_the_past = (old_model, old, dice.rng.choice(&keys).unwrap());
        for (model, snapshot, key) in questions.chain([of_the_past]) {
            match &mut cache {
                Some(cache) => caching::check(snapshot, key, cache),
                None => model.check_key(snapshot, dice.dialect, key),
            }
        }
    }
    trial.finish();
}

fn play_on_a_bus(mut trial: BusTrial, steps: &[Step]) {
    steps.iter().for_each(|step| trial.step(seed_of(step), step[2]));
    trial.finish();
}
