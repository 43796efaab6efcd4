//! A router with tiny thresholds beside its model, for the random tests and for the fuzzer.

use std::collections::BTreeMap;
use std::slice;

use super::model::{Dice, Model, Object, Operation, batch_of};
use super::pager::Pager;
use super::writer;
use crate::table::{Matched, Table};
use crate::trie::{Census, Tuning, WordHasher, untuned};
use crate::{Config, Dialect, Error, Outcome, Router, Snapshot};

pub fn tiny_router<D: Object, V: Object>(dialect: Dialect, words: WordHasher) -> Router<D, V> {
    limited_router(Config::new(dialect), words)
}

fn limited_router<D: Object, V: Object>(config: Config, words: WordHasher) -> Router<D, V> {
    let mut writer = writer(config.dialect(), words, Tuning::tiny());
    writer.limits.bindings = config.max_bindings;
    writer.limits.per_destination = config.max_per_destination;
    writer.draft.preparer.uses_thread_cache = config.uses_thread_cache;
    let preparer = writer.draft.preparer.clone();
    Router::with_writer(writer, preparer, config.with_max_pending(8))
}

pub struct Trial<D: Object, V: Object> {
    pub router: Router<D, V>,
    pub dice: Dice,
    pub model: Model,
    /// Earlier versions, each with what it must go on showing.
    pub held: Vec<(Model, Snapshot<D, V>)>,
    most: Census,
    pub pager: Pager,
    pub refusals: Vec<Error>,
}

impl<D: Object, V: Object> Trial<D, V> {
    /// The words' hashes keep only the bits of `mask`.
    pub fn new(seed: u64, dialect: Dialect, mask: u64) -> Self {
        Self::with_config(seed, Config::new(dialect), mask)
    }

    pub fn with_config(seed: u64, config: Config, mask: u64) -> Self {
        let dialect = config.dialect();
        let router = limited_router(config, WordHasher::degraded(seed, mask));
        let held = vec![(Model::default(), router.snapshot())];
        let (dice, model, most) = (Dice::new(seed, dialect), Model::default(), Census::default());
        Self { router, dice, model, held, most, pager: Pager::default(), refusals: Vec::new() }
    }

    /// Commits a random batch, runs the checker, and asks this version and a held one questions.
    pub fn step(&mut self, bind_percent: u8) {
        let Self { router, dice, model, held, most, pager, refusals } = self;
        let dialect = dice.dialect;
        let size = *dice.rng.choice(&[1, 1, 1, 2, 20]).unwrap();
        let operations: Vec<_> = (0..size).map(|_| dice.operation(model, bind_percent)).collect();
        let before = model.interests();
        let committed = router.commit(batch_of(&operations));
        assert_eq!(committed.as_ref().err(), refusal(model, &operations, router.config()).as_ref());
        let receipt = match committed {
            Ok(receipt) => receipt,
            Err(error) => return refusals.push(error),
        };
        // The changes of one operation are in no promised order.
        let in_order = |mut outcomes: Vec<(usize, Outcome)>| {
            outcomes.sort_by_key(|&(number, outcome)| (number, outcome as u8));
            outcomes
        };
        let outcomes = receipt.changes().map(|(_, change)| (change.operation(), change.outcome()));
        assert_eq!(in_order(outcomes.collect()), in_order(model.apply::<V>(&operations)));
        let changes = receipt.changes().zip(receipt.groups());
        let interest =
            changes.filter(|((_, change), _)| change.gained_first() || change.lost_last());
        let interest = interest.map(|((text, _), group)| {
            (String::from_utf8_lossy(text).into_owned(), group.map(str::to_owned))
        });
        assert_eq!(super::sorted(interest), super::sorted(&before ^ &model.interests()));

        let census = router.inspect(|writer| writer.draft.trie.check());
        assert_eq!(census.entries, model.0.len());
        model.check_stats(router.stats(), dialect);
        model.check_destination(router, dice.rng.u32(..60));
        pager.turn_page(&router.snapshot(), model, &operations, dice.rng.usize(1..40));
        *most = most.max(census);

        let (snapshot, (old_model, old)) = (router.snapshot(), &held[dice.rng.usize(..held.len())]);
        let key = dice.text(false);
        model.check_key(&snapshot, dialect, &key);
        check_against_untuned_walk(&snapshot.table, key.as_bytes());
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

pub fn check_against_untuned_walk<D, V>(table: &Table<D, V>, key: &[u8]) {
    let (view, mut rows) = (table.view(), Matched::new());
    table.matching_rows(key, &mut rows);
    let expected = untuned::matching_rows(view, table.syntax().grammar, key).into_keys();
    assert_eq!(super::sorted(rows.iter().map(|&at| view.row(at).id())), Vec::from_iter(expected));
}

/// Why a router that holds `model` must refuse these operations, if it must.
fn refusal(model: &Model, operations: &[Operation], config: &Config) -> Option<Error> {
    let limit = config.max_per_destination;
    if (config.max_bindings, limit) == (usize::MAX, usize::MAX) {
        return None;
    }
    let (mut model, mut over_since) = (model.clone(), BTreeMap::new());
    for (number, operation) in operations.iter().enumerate() {
        model.apply::<()>(slice::from_ref(operation));
        over_since.retain(|&to, _| model.count_of(to) > limit);
        if let Operation::Bind((.., to), _) | Operation::Transfer(_, to) = *operation
            && model.count_of(to) > limit
        {
            over_since.entry(to).or_insert(number);
        }
    }
    if model.0.len() > config.max_bindings {
        return Some(Error::TooManyBindings {
            bindings: model.0.len(),
            limit: config.max_bindings,
        });
    }
    let (to, operation) = over_since.into_iter().min_by_key(|&(_, since)| since)?;
    Some(Error::TooManyBindingsPerDestination { operation, bindings: model.count_of(to), limit })
}
