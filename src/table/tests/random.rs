//! Random batches against the model, with the checker after every one.

use super::model::{Boxed, Object};
use super::trial::Trial;
use crate::trie::Census;
use crate::{Config, Dialect, Error};

/// Grows a table, churns it and empties it.
fn run<D: Object, V: Object>(seed: u64, dialect: Dialect, mask: u64) -> Census {
    let mut trial = Trial::<D, V>::new(seed, dialect, mask);
    (0..80).for_each(|_| trial.step(95));
    (0..80).for_each(|_| trial.step(60));
    while !trial.model.0.is_empty() {
        trial.step(0);
    }
    assert!(trial.pager.checked > 100);
    let router = trial.router.clone();
    let most = trial.finish();
    let stats = router.stats();
    let drained = router.inspect(|writer| writer.draft.trie.store.drained());
    assert!(stats.spare_bytes == 0 && drained > 0, "{stats:?}");
    most
}

fn run_seeds<D: Object, V: Object>(seeds: std::ops::Range<u64>, mask: u64) -> Census {
    let dialects = [Dialect::Amqp, Dialect::Amqp, Dialect::Mqtt, Dialect::Nats];
    seeds
        .map(|seed| run::<D, V>(seed, dialects[seed as usize % 4], mask))
        .fold(Census::default(), Census::max)
}

#[test]
fn inline_destinations_without_values_agree_with_the_model() {
    let most = run_seeds::<u32, ()>(0..8, u64::MAX);
    assert!(most.nodes > 20 && most.nested_branches > 2 && most.tall_lists > 0, "{most:?}");
}

#[test]
fn boxed_destinations_with_values_agree_with_the_model() {
    let most = run_seeds::<Boxed, u32>(100..104, u64::MAX)
        .max(run_seeds::<u32, Boxed>(200..204, u64::MAX));
    assert!(most.nodes > 20 && most.nested_branches > 2 && most.tall_lists > 0, "{most:?}");
}

#[test]
fn words_whose_hashes_collide_agree_with_the_model() {
    // No bits at all, only the first that a branch takes, and only the last.
    for mask in [0, 3 << 62, 3 << 34] {
        assert!(run_seeds::<u32, u32>(300..304, mask).nodes > 0);
    }
}

#[test]
fn limits_refuse_just_the_batches_that_would_leave_too_many() {
    let mut refusals = Vec::new();
    for (seed, total, each) in [(0, usize::MAX, 1), (1, usize::MAX, 3), (2, 60, 4), (3, 30, 1000)] {
        let config = Config::default().with_max_bindings(total);
        let config = config.with_max_bindings_per_destination(each);
        let mut trial = Trial::<Boxed, u32>::with_config(seed, config, u64::MAX);
        (0..300).for_each(|_| trial.step(70));
        assert!((30..270).contains(&trial.refusals.len()), "{}", trial.refusals.len());
        refusals.append(&mut trial.refusals);
        trial.finish();
    }
    let is_total = |error: &&Error| matches!(error, Error::TooManyBindings { .. });
    let (total, each): (Vec<_>, Vec<_>) = refusals.iter().partition(is_total);
    assert!(total.len() > 30 && each.len() > 30);
}
