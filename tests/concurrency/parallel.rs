//! The router and rayon.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;

use rayon::prelude::*;
use topicswap::{Batch, Config, Error, Router};

use crate::client::*;

/// Enough operations or keys to be shared out.
const LARGE: u32 = 5000;

fn pooled() -> Config {
    Config::default().with_rayon(true)
}

fn large_batch(owner: u32) -> Batch<u32> {
    (0..LARGE).map(|n| (format!("{owner}.{n}"), owner)).collect()
}

/// Large and small commits and waits from every thread of the current pool.
fn commit_from_tasks(router: &Router<u32>) {
    (0..6).into_par_iter().with_max_len(1).for_each(|owner| {
        router.commit(large_batch(owner)).unwrap();
        (0..50).into_par_iter().for_each(|n| {
            router.bind(format!("small.{n}"), owner).unwrap();
            let batch = Batch::from_iter([(format!("submitted.{n}"), owner)]);
            router.submit(batch).unwrap().wait().unwrap();
        });
    });
}

#[test]
fn commits_from_inside_rayon_tasks_never_deadlock() {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for private_pool in [None, Some(pool(1)), Some(pool(4))] {
        let router = Router::with_config(pooled());
        thread::scope(|scope| {
            // An outsider, which needs the global pool while its threads wait to write.
            scope.spawn(|| router.commit(large_batch(99)).unwrap());
            match &private_pool {
                Some(pool) => pool.install(|| commit_from_tasks(&router)),
                None => commit_from_tasks(&router),
            }
        });
        assert_eq!(router.snapshot().len(), 7 * LARGE as usize + 6 * 100);
    }
}

#[test]
fn a_large_batch_is_prepared_on_the_pool_before_the_lock_is_taken() {
    let (router, (gate, stops)) = (router_with(pooled()), Gate::at(Call::Hash));
    let on_pool = Arc::new(AtomicBool::new(false));
    let witness = on_pool.clone();
    let notes = Hook::on(Call::Hash, move || {
        witness.store(rayon::current_thread_index().is_some(), Relaxed)
    });
    let mut batch: Batch<_> = (1..LARGE).map(|id| ("k", notes.client(id))).collect();
    batch.bind("k", stops.client(LARGE));

    thread::scope(|scope| {
        scope.spawn(|| router.commit(batch).unwrap());
        gate.wait_until_reached();
        let meanwhile = router.bind("other", client(1));
        drop(gate);
        assert_eq!(meanwhile.unwrap().version(), 2);
    });
    assert!(on_pool.load(Relaxed));
    assert_eq!(reached(&router, "k"), Vec::from_iter(1..=LARGE));
}

#[test]
fn a_large_batch_is_refused_for_its_first_bad_pattern() {
    let is_bad = |n| n == LARGE || n > 2 * LARGE;
    let patterns = (0..3 * LARGE).map(|n| if is_bad(n) { "x".repeat(256) } else { n.to_string() });
    let router = Router::<u32>::with_config(pooled());
    let error = router.commit(patterns.map(|pattern| (pattern, 1)).collect()).unwrap_err();
    assert!(matches!(error, Error::Pattern { operation, .. } if operation == LARGE as usize));
    assert!(router.snapshot().is_empty());
}

#[test]
fn par_route_many_answers_every_key_once_from_its_snapshot() {
    let router = Router::<u32>::new();
    router.commit((0..LARGE).map(|n| (format!("{n}.*"), n)).collect()).unwrap();
    let snapshot = router.snapshot();
    let mut keys: Vec<_> = (0..LARGE).map(|n| format!("{n}.x")).collect();
    keys[4321] = "x".repeat(256);

    for count in [0, 1, 2048, 2049, keys.len()] {
        let answers = Mutex::new(Vec::new());
        snapshot.par_route_many(&keys[..count], |index, routes| {
            if index % 500 == 0 {
                router.bind("#", LARGE).unwrap();
            }
            let found = routes.ok().map(|routes| routes.iter().copied().collect::<Vec<_>>());
            answers.lock().unwrap().push((index, found));
        });
        let mut answers = answers.into_inner().unwrap();
        answers.sort();
        let expected = (0..count).map(|index| (index, (index != 4321).then(|| vec![index as u32])));
        assert!(answers.into_iter().eq(expected), "{count} keys");
    }
}
