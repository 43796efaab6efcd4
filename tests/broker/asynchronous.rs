//! `commit_async`: what its first poll does, and the order of its changes.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures::executor::block_on;
use topicswap::{Batch, Config, Error, Outcome, Router};

use crate::in_time;
use crate::probe::{Calls, Probe, calls_in, probe, while_busy};

const HUGE: u32 = 20_000;

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn bind(pattern: &str, id: u32) -> Batch<Probe> {
    Batch::from_iter([(pattern, probe(id))])
}

#[test]
fn a_lone_small_commit_is_done_in_its_first_poll() {
    let router: Router<Probe, Probe> = Router::new();
    for id in 0..100 {
        let mut batch = Batch::new();
        batch.bind_with("a", probe(id), probe(id));
        batch.join("b", "group", probe(id), probe(id));
        let Poll::Ready(receipt) = poll(pin!(router.commit_async(batch))) else { panic!("{id}") };
        assert_eq!(router.route("a").unwrap().version(), receipt.unwrap().version());

        let mut batch = Batch::new();
        batch.unbind_all(probe(id));
        let calls = calls_in(|| assert!(poll(pin!(router.commit_async(batch))).is_ready()));
        // The destination and both values that were bound, and the batch's own destination.
        assert_eq!(calls, Calls { hashes: 1, drops: 4 });
    }
}

#[test]
fn nothing_happens_before_the_first_poll() {
    let router: Router<Probe> = Router::new();
    drop(router.commit_async(bind("a", 1)));
    assert_eq!(router.bind("b", probe(2)).unwrap().version(), 1);
}

#[test]
fn a_huge_batch_is_neither_hashed_nor_dropped_by_the_task() {
    in_time(|| {
        let router: Router<Probe> = Router::new();
        // The table takes one of these destinations, so all the others have to be dropped.
        let huge = || (0..HUGE).map(|n| (n.to_string(), probe(1))).collect::<Batch<_>>();
        let (valid, mut invalid) = (huge(), huge());
        invalid.bind("x".repeat(300), probe(1));

        let calls = calls_in(|| {
            let error = block_on(router.commit_async(invalid)).unwrap_err();
            assert!(
                matches!(error, Error::Pattern { operation, .. } if operation == HUGE as usize)
            );
            assert!(router.snapshot().is_empty());
            assert_eq!(
                block_on(router.commit_async(valid)).unwrap().changes().len(),
                HUGE as usize
            );
        });
        assert_eq!(calls, Calls { hashes: 0, drops: 0 });
    });
}

#[test]
fn a_huge_unbind_all_is_not_done_by_the_task() {
    in_time(|| {
        let bindings = (0..HUGE).map(|n| (n.to_string(), 1, probe(n)));
        let router: Router<u32, Probe> = Router::load(Config::default(), bindings).unwrap();
        let mut batch = Batch::new();
        batch.unbind_all(1);
        let calls = calls_in(|| {
            assert_eq!(
                block_on(router.commit_async(batch)).unwrap().changes().len(),
                HUGE as usize
            );
        });
        assert_eq!(calls.drops, 0);
        assert!(router.snapshot().is_empty());
    });
}

#[test]
fn a_poll_does_not_wait_for_a_busy_writer() {
    in_time(|| {
        let router: Router<Probe> = Router::new();
        let mut commit = pin!(router.commit_async(bind("a", 1)));
        while_busy(&router, || {
            assert!(poll(commit.as_mut()).is_pending());
            assert!(!router.has_match("a").unwrap());
        });
        block_on(commit).unwrap();
        assert!(router.has_match("a").unwrap());
    });
}

#[test]
fn with_a_full_queue_a_polled_commit_is_not_overtaken() {
    in_time(|| {
        let router: Router<Probe> = Router::with_config(Config::default().with_max_pending(1));
        for _ in 0..20 {
            let mut commit = pin!(router.commit_async(bind("a", 1)));
            let filler = while_busy(&router, || {
                let filler = router.submit(bind("filler", 2)).unwrap();
                assert!(router.submit(bind("refused", 2)).is_err());
                assert!(poll(commit.as_mut()).is_pending());
                filler
            });
            assert_eq!(router.unbind("a", &probe(1)).unwrap().outcome(), Outcome::Removed);
            block_on(commit).unwrap();
            filler.wait().unwrap();
            assert!(!router.has_match("a").unwrap());
        }
    });
}

#[test]
fn abandoned_commits_do_not_pile_up_past_the_limit() {
    in_time(|| {
        let router: Router<Probe, Arc<()>> =
            Router::with_config(Config::default().with_max_pending(10));
        let value = Arc::new(());
        while_busy(&router, || {
            for id in 0..1000 {
                let batch = ["a", "b"].map(|pattern| (pattern, probe(id), value.clone()));
                assert!(poll(pin!(router.commit_async(Batch::from_iter(batch)))).is_pending());
            }
            assert_eq!(Arc::strong_count(&value) - 1, 10);
        });

        // Those that found room are applied whole, and the rest not at all.
        block_on(router.commit_async(Batch::new())).unwrap();
        assert_eq!(["a", "b"].map(|key| router.route(key).unwrap().len()), [5, 5]);
        assert_eq!(router.stats().pending_operations, 0);
    });
}

#[test]
fn refusals_are_those_of_commit() {
    in_time(|| {
        let router: Router<u32> = Router::with_config(Config::default().with_max_bindings(1));
        for patterns in [["a", "b"], ["a", &"b".repeat(300)]] {
            let batch = Batch::from_iter(patterns.map(|pattern| (pattern, 1)));
            let expected = router.commit(batch.clone()).unwrap_err();
            assert_eq!(block_on(router.commit_async(batch)).unwrap_err(), expected);
        }
    });
}
