//! The soak of a router, with its caches and with old snapshots held.

use std::collections::VecDeque;

use topicswap::{Batch, Outcome, RouteCache, Router, Routes, Snapshot};

use crate::model::{Change, Model, Words, distinct, spell};
use crate::{operations, soak};

struct Soak {
    router: Router<u64>,
    model: Model,
    /// Earlier versions, each with a key and what that reached.
    held: VecDeque<(Snapshot<u64>, Words, Vec<u64>)>,
    /// A cache beside the thread's own, whose hits can be counted.
    cache: RouteCache,
    /// Cold keys go through this one. It is small, so its growth is soon over.
    flooded_cache: RouteCache,
    text: String,
}

#[track_caller]
fn assert_reaches(routes: &Routes<'_, u64>, expected: &[u64], key: &str) {
    let found = (distinct(routes), routes.len());
    assert_eq!((&*found.0, found.1), (expected, expected.len()), "{key} at {}", routes.version());
}

impl Soak {
    /// Commits a few changes, and gives their number.
    fn commit(&mut self) -> u64 {
        let (mut batch, size) = (Batch::new(), [1, 1, 2, 30][self.model.rng.usize(..4)]);
        let mut outcomes = Vec::with_capacity(size);
        for _ in 0..size {
            let (pattern, to, outcome) = match self.model.change() {
                Change::Add(pattern, to) => (pattern, to, Outcome::Added),
                Change::Repeat(pattern, to) => (pattern, to, Outcome::Replaced),
                Change::Remove(pattern, to) => (pattern, to, Outcome::Removed),
            };
            match outcome {
                Outcome::Removed => batch.unbind(spell(pattern, &mut self.text), to),
                _ => batch.bind(spell(pattern, &mut self.text), to),
            }
            outcomes.push(outcome);
        }
        let receipt = self.router.commit(batch).unwrap();
        assert!(receipt.changes().map(|(_, change)| change.outcome()).eq(outcomes));
        size as u64
    }

    /// Routes a cold key. Now and then it holds the version, and lets a much older one go.
    fn route_cold_key(&mut self) {
        let (snapshot, key) = (self.router.snapshot(), self.model.cold_key());
        let (text, expected) = (spell(key, &mut self.text), self.model.route(key));
        assert_reaches(
            &snapshot.route_cached(text, &mut self.flooded_cache).unwrap(),
            &expected,
            text,
        );
        assert_eq!(snapshot.len(), self.model.bindings());

        let version = snapshot.version();
        if version.is_multiple_of(300) {
            let key = self.model.hot_key();
            self.held.push_back((snapshot, key, self.model.route(key)));
        }
        if self.held.len() > 3 {
            // The oldest and the second oldest by turns, so that they do not all go in order.
            let (old, key, expected) = self.held.remove(version as usize / 300 % 2).unwrap();
            let text = spell(key, &mut self.text);
            assert_reaches(&old.route(text).unwrap(), &expected, text);
        }
    }

    /// Asks for a hot key, by each of the calls that use a cache. If each came less often, its answer
    /// would seldom last until the next, and the caches would stop looking.
    fn ask_for_hot_key(&mut self) {
        let Self { router, model, cache, text, .. } = self;
        let key = model.hot_key();
        let (text, expected) = (spell(key, text), model.route(key));
        assert_reaches(&router.route(text).unwrap(), &expected, text);
        assert_reaches(&router.route_cached(text, cache).unwrap(), &expected, text);
        assert_eq!(router.has_match(text), Ok(!expected.is_empty()), "{text}");
        let matches = router.matches(text).unwrap();
        assert_eq!(distinct(matches.iter().map(|it| it.destination())), expected, "{text}");
    }
}

#[test]
fn every_answer_is_right_and_the_heap_stays_flat() {
    let mut state = Soak {
        router: Router::new(),
        model: Model::new(10_000),
        held: VecDeque::new(),
        cache: RouteCache::new(32),
        flooded_cache: RouteCache::new(256),
        text: String::new(),
    };
    soak("router", operations(), || {
        let changes = state.commit();
        state.route_cold_key();
        state.ask_for_hot_key();
        changes + 5
    });
    // A commit comes before each call, so every hit is an answer that has outlasted one.
    let (hits, misses) = (state.cache.hits(), state.cache.misses());
    println!("router: {hits} hits and {misses} misses");
    assert!(hits * 2 > misses);
}
