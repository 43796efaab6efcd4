//! A router with tiny thresholds beside its model, for the random tests and for the fuzzer.

use std::collections::BTreeSet;

use super::model::{Dice, Model, Object, batch_of};
use super::writer;
use crate::trie::{Census, Tuning, WordHasher};
use crate::{Config, Dialect, Router, Snapshot};

pub fn tiny_router<D: Object, V: Object>(dialect: Dialect, words: WordHasher) -> Router<D, V> {
    let writer = writer(dialect, words, Tuning::tiny());
    let preparer = writer.preparer.clone();
    Router::with_writer(writer, preparer, Config::new(dialect).with_max_pending(8))
}

pub struct Trial<D: Object, V: Object> {
    pub router: Router<D, V>,
    pub dice: Dice,
    pub model: Model,
    /// Earlier versions, each with what it must go on showing.
    held: Vec<(Model, Snapshot<D, V>)>,
    most: Census,
}

impl<D: Object, V: Object> Trial<D, V> {
    /// The words' hashes keep only the bits of `mask`.
    pub fn new(seed: u64, dialect: Dialect, mask: u64) -> Self {
        let router = tiny_router(dialect, WordHasher::degraded(seed, mask));
        let held = vec![(Model::default(), router.snapshot())];
        let (dice, model, most) = (Dice::new(seed, dialect), Model::default(), Census::default());
        Self { router, dice, model, held, most }
    }

    /// Commits a random batch, runs the checker, and asks this version and a held one questions.
    pub fn step(&mut self, bind_percent: u8) {
        let Self { router, dice, model, held, most } = self;
        let dialect = dice.dialect;
        let size = *dice.rng.choice(&[1, 1, 1, 2, 20]).unwrap();
        let operations: Vec<_> = (0..size).map(|_| dice.operation(model, bind_percent)).collect();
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
        *most = most.max(census);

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
            2 => old_model.check_since(old, (model, &snapshot)),
            3 | 4 => held.push((model.clone(), snapshot)),
            5 | 6 if held.len() > 1 => {
                let (old_model, old) = held.swap_remove(dice.rng.usize(..held.len()));
                old_model.check_listing(&old);
            }
            7 => router.reclaim(),
            _ => {}
        }
    }

    /// Checks that nothing is left over, and gives the most that the trie had of each rare shape.
    pub fn finish(self) -> Census {
        drop(self.held);
        self.router.reclaim();
        let stats = self.router.stats();
        assert_eq!((stats.garbage_bytes, stats.pinned_generations), (0, 0), "{stats:?}");
        assert!(stats.spare_bytes <= stats.live_bytes / 5, "{stats:?}");
        self.most
    }
}
