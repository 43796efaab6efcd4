//! A long life of ever new patterns and destinations, against a plain map, with the heap flat.
//!
//! `SOAK_OPERATIONS` sets how many binds, unbinds and routes it makes. Nothing calls `reclaim`.

use std::alloc::System;
use std::collections::{HashMap, VecDeque};
use std::env;
use std::io::Write;

use fastrand::Rng;
use mockalloc::{Mockalloc, record_allocs};
use topicswap::{Batch, Outcome, Router, Snapshot};

#[global_allocator]
static ALLOCATOR: Mockalloc<System> = Mockalloc(System);

const BINDINGS: usize = 10_000;
const PERIODS: u64 = 10;

/// Stand for `*` and `#` among the numbered words.
const ONE: u64 = u64::MAX;
const MANY: u64 = u64::MAX - 1;

type Words = [u64; 3];

/// Every pattern that can be bound and that matches `key`.
fn patterns_of([a, b, c]: Words) -> [Words; 5] {
    [[a, b, c], [a, ONE, c], [a, b, MANY], [MANY, b, c], [ONE, ONE, ONE]]
}

fn spell(words: Words, text: &mut Vec<u8>) -> &[u8] {
    text.clear();
    for word in words {
        match word {
            ONE => text.extend(b"*."),
            MANY => text.extend(b"#."),
            _ => write!(text, "{word:012x}.").unwrap(),
        }
    }
    &text[..text.len() - 1]
}

struct Soak {
    router: Router<u64>,
    model: HashMap<Words, Vec<u64>, foldhash::fast::RandomState>,
    /// Each binding, with a key that it matches.
    bound: Vec<(Words, u64, Words)>,
    /// Earlier versions, each with a key and what that reached.
    held: VecDeque<(Snapshot<u64>, Words, Vec<u64>)>,
    rng: Rng,
    text: Vec<u8>,
    changes: u64,
    routes: u64,
}

impl Soak {
    /// Adds a change to `batch` and to the model, and gives the outcome that it must have.
    fn change(&mut self, batch: &mut Batch<u64>) -> Outcome {
        self.changes += 1;
        if self.bound.len() >= BINDINGS {
            let (pattern, to, _) = self.bound.swap_remove(self.rng.usize(..BINDINGS));
            batch.unbind(spell(pattern, &mut self.text), to);
            let list = self.model.get_mut(&pattern).unwrap();
            list.retain(|&other| other != to);
            if list.is_empty() {
                self.model.remove(&pattern);
            }
            return Outcome::Removed;
        }
        // The first word and the destination drift, so that neither ever comes back.
        let key = [self.changes / 200 + self.rng.u64(..50), self.rng.u64(..30), self.rng.u64(..9)];
        let shape = if self.rng.u16(..500) == 0 { 4 } else { self.rng.usize(..4) };
        let (pattern, to) = (patterns_of(key)[shape], self.changes / 6 + self.rng.u64(..100));
        batch.bind(spell(pattern, &mut self.text), to);
        let list = self.model.entry(pattern).or_default();
        if list.contains(&to) {
            return Outcome::Replaced;
        }
        list.push(to);
        self.bound.push((pattern, to, key));
        Outcome::Added
    }

    fn check_route(&mut self, snapshot: &Snapshot<u64>, key: Words, expected: &[u64]) {
        self.routes += 1;
        let routes = snapshot.route(spell(key, &mut self.text)).unwrap();
        let mut found: Vec<_> = routes.iter().copied().collect();
        found.sort_unstable();
        assert_eq!(found, expected, "{key:?} after {} changes", self.changes);
    }

    /// A commit and a route. Now and then it holds a version, and lets a much older one go.
    fn step(&mut self) {
        let (mut batch, size) = (Batch::new(), [1, 1, 2, 30][self.rng.usize(..4)]);
        let outcomes: Vec<_> = (0..size).map(|_| self.change(&mut batch)).collect();
        let receipt = self.router.commit(batch).unwrap();
        assert!(receipt.changes().map(|(_, change)| change.outcome()).eq(outcomes));

        let (snapshot, key) = (self.router.snapshot(), self.rng.choice(&self.bound).unwrap().2);
        let lists = patterns_of(key).map(|pattern| self.model.get(&pattern));
        let mut expected: Vec<_> = lists.into_iter().flatten().flatten().copied().collect();
        expected.sort_unstable();
        expected.dedup();
        self.check_route(&snapshot, key, &expected);
        assert_eq!(snapshot.len(), self.bound.len());

        if snapshot.version().is_multiple_of(300) {
            self.held.push_back((snapshot, key, expected));
            if self.held.len() > 3 {
                let (old, key, expected) = self.held.remove(self.rng.usize(..2)).unwrap();
                self.check_route(&old, key, &expected);
            }
        }
    }
}

#[test]
fn every_answer_is_right_and_the_heap_stays_flat() {
    let operations: u64 = env::var("SOAK_OPERATIONS").map_or(150_000, |n| n.parse().unwrap());
    let mut soak = Soak {
        router: Router::new(),
        model: HashMap::with_capacity_and_hasher(2 * BINDINGS, Default::default()),
        bound: Vec::with_capacity(BINDINGS),
        held: VecDeque::new(),
        rng: Rng::with_seed(1),
        text: Vec::new(),
        changes: 0,
        routes: 0,
    };
    let (mut heap, mut heaps) = (0, Vec::new());
    for period in 1..=PERIODS {
        let counts = record_allocs(|| {
            while soak.changes + soak.routes < operations / PERIODS * period {
                soak.step();
            }
        });
        heap = heap + counts.mem_allocated() - counts.mem_freed();
        heaps.push(heap);
        println!("{} changes, {} routes: {heap} bytes on the heap", soak.changes, soak.routes);
    }
    let (early, late) = heaps.split_at(heaps.len() / 2);
    assert!(late.iter().max().unwrap() * 10 < early.iter().max().unwrap() * 12, "{heaps:?}");
}
