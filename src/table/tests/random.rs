//! Random batches against the model, with the checker after every one.

use std::collections::BTreeSet;

use super::model::{Boxed, Dice, Model, Object, batch_of};
use super::writer;
use crate::trie::{Census, Tuning, WordHasher};
use crate::{Config, Dialect, Router};

pub fn tiny_router<D: Object, V: Object>(dialect: Dialect, words: WordHasher) -> Router<D, V> {
    let writer = writer(dialect, words, Tuning::tiny());
    let preparer = writer.preparer.clone();
    Router::with_writer(writer, preparer, Config::new(dialect).with_max_pending(8))
}

/// Grows a table, churns it and empties it, holding some versions on the way. Gives the most that
/// it had of each rare shape.
fn run<D: Object, V: Object>(seed: u64, dialect: Dialect, mask: u64) -> Census {
    let router = tiny_router::<D, V>(dialect, WordHasher::degraded(seed, mask));
    let (mut dice, mut model, mut most) =
        (Dice::new(seed, dialect), Model::default(), Census::default());
    let mut held = vec![(model.clone(), router.snapshot())];
    for round in 0.. {
        let bind_percent = match round {
            0..80 => 95,
            80..160 => 60,
            _ if model.0.is_empty() => break,
            _ => 0,
        };
        let size = *dice.rng.choice(&[1, 1, 1, 2, 20]).unwrap();
        let operations: Vec<_> = (0..size).map(|_| dice.operation(&model, bind_percent)).collect();
        let before = model.interests();
        let receipt = router.commit(batch_of(&operations)).unwrap();
        let outcomes: Vec<_> = receipt.changes().map(|(_, change)| change.outcome()).collect();
        assert_eq!(outcomes, model.apply::<V>(&operations));
        let changes = receipt.changes().zip(receipt.groups());
        let interest =
            changes.filter(|((_, change), _)| change.gained_first() || change.lost_last());
        let interest = interest.map(|((text, _), group)| {
            (String::from_utf8_lossy(text).into_owned(), group.map(str::to_owned))
        });
        assert_eq!(super::sorted(interest), super::sorted(&before ^ &model.interests()));

        let census = router.inspect(|writer| writer.trie.check());
        let destinations: BTreeSet<_> = model.0.keys().map(|identity| identity.2).collect();
        assert_eq!(
            (census.entries, router.stats().destinations),
            (model.0.len(), destinations.len())
        );
        most = most.max(census);

        let (snapshot, (old_model, old)) = (router.snapshot(), &held[dice.rng.usize(..held.len())]);
        model.check_key(&snapshot, dialect, &dice.text(false));
        old_model.check_key(old, dialect, &dice.text(false));
        let known = model.0.keys().nth(dice.rng.usize(..2 * model.0.len() + 1));
        model.check_queries(
            &snapshot,
            dialect,
            &known.map_or_else(|| dice.text(true), |identity| identity.0.clone()),
        );
        match dice.rng.u8(..12) {
            0 | 1 => model.check_since(&snapshot, (old_model, old)),
            2 => old_model.check_since(old, (&model, &snapshot)),
            3 | 4 => held.push((model.clone(), snapshot)),
            5 | 6 if held.len() > 1 => {
                let (old_model, old) = held.swap_remove(dice.rng.usize(..held.len()));
                old_model.check_listing(&old);
            }
            7 => router.reclaim(),
            _ => {}
        }
    }
    drop(held);
    router.reclaim();
    let stats = router.stats();
    assert!(
        (stats.garbage_bytes, stats.spare_bytes) == (0, 0) && stats.compactions > 0,
        "{stats:?}"
    );
    most
}

fn run_seeds<D: Object, V: Object>(seeds: std::ops::Range<u64>, mask: u64) -> Census {
    let dialects = [Dialect::Amqp, Dialect::Amqp, Dialect::Mqtt, Dialect::Nats];
    seeds
        .map(|seed| run::<D, V>(seed, dialects[seed as usize % 4], mask))
        .fold(Census::default(), Census::max)
}

#[test]
fn plain_destinations_without_values_agree_with_the_model() {
    let most = run_seeds::<u32, ()>(0..12, u64::MAX);
    assert!(most.nodes > 20 && most.nested_branches > 2 && most.tall_lists > 0, "{most:?}");
}

#[test]
fn boxed_destinations_with_values_agree_with_the_model() {
    let most = run_seeds::<Boxed, u32>(100..108, u64::MAX)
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
