//! `transfer`, and the limit on each destination's bindings.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use futures::FutureExt;
use topicswap::{Batch, Config, Dialect, Error, Outcome, Router};

use crate::{in_time, router, sorted};

fn limited(each: usize) -> Router<u32> {
    Router::with_config(Config::default().with_max_bindings_per_destination(each))
}

#[test]
fn a_transfer_moves_bindings_and_memberships_and_the_moved_value_wins() {
    let router = router(Dialect::Mqtt);
    router.commit(Batch::from_iter([("a", 1, "old"), ("b", 1, "old"), ("b", 2, "new")])).unwrap();
    router.join("a", "crew", 1, "old").unwrap();
    let before = router.snapshot();

    let receipt = router.transfer(&1, 2).unwrap();
    let changes = receipt.changes().zip(receipt.groups());
    let changes = sorted(changes.map(|((pattern, change), group)| {
        assert!(!change.gained_first() && !change.lost_last());
        (pattern, group, change.outcome() == Outcome::Moved)
    }));
    assert_eq!(changes, [(&b"a"[..], None, true), (b"a", Some("crew"), true), (b"b", None, false)]);
    assert!(router.all_bindings_of(&2).iter().map(|binding| binding.value).eq(["old"; 3]));
    assert_eq!((router.count_of(&1), router.count_of(&2)), (0, 3));

    // The old connection's cleanup, and a second takeover from it, find nothing.
    assert_eq!(router.unbind_all(&1).unwrap().changes().len(), 0);
    assert_eq!(router.transfer(&1, 3).unwrap().version(), before.version() + 1);
    assert_eq!((router.stats().bindings, router.stats().destinations), (3, 1));
}

/// Equal to any other of its name.
#[derive(Clone)]
struct Handle(&'static str, Arc<u32>);

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Handle {}

impl Hash for Handle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

#[test]
fn a_transfer_to_an_equal_destination_replaces_the_handle() {
    let (router, old) = (Router::<Handle>::new(), Handle("ann", Arc::new(1)));
    router.bind("a", old.clone()).unwrap();
    router.join("b", "crew", old.clone(), ()).unwrap();
    let before = router.snapshot();
    router.transfer(&old, Handle("ann", Arc::new(2))).unwrap();

    for (snapshot, expected) in [(&before, 1), (&router.snapshot(), 2)] {
        assert!(snapshot.bindings().map(|binding| *binding.destination().1).eq([expected; 2]));
    }
    drop(before);
    router.reclaim();
    assert_eq!(Arc::strong_count(&old.1), 1);
}

#[test]
fn a_transfer_is_one_operation_of_its_batch() {
    let mut batch: Batch<u32> = Batch::new();
    batch.bind("a", 1);
    batch.transfer(1, 2);
    batch.unbind("a", 2);
    assert_eq!(batch.len(), 3);
    let receipt = router(Dialect::Mqtt).commit(batch.clone()).unwrap();
    let changes = receipt.changes().map(|(_, change)| (change.operation(), change.outcome()));
    assert!(changes.eq([(0, Outcome::Added), (1, Outcome::Moved), (2, Outcome::Removed)]));

    batch.bind("#/a", 2);
    let refused = router(Dialect::Mqtt).commit(batch);
    assert!(matches!(refused, Err(Error::Pattern { operation: 3, .. })));
}

#[test]
fn an_async_task_moves_a_few_bindings_itself() {
    let router = Router::<u32>::load(Config::default(), (0..32).map(|n| (n.to_string(), 1)));
    let (router, mut batch) = (router.unwrap(), Batch::new());
    batch.transfer(1, 2);
    assert_eq!(router.commit_async(batch).now_or_never().unwrap().unwrap().changes().len(), 32);
}

#[test]
fn no_route_sees_a_gap_or_a_double() {
    in_time(|| {
        let router = Router::<u32>::load(Config::default(), [("a.b", 0), ("a.*", 0)]).unwrap();
        router.join("#", "crew", 0, ()).unwrap();
        let stop = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                for old in (0..).take_while(|_| !stop.load(Relaxed)) {
                    router.transfer(&old, old + 1).unwrap();
                }
            });
            let (mut last, mut takeovers, mut size) = (0, 0, 1);
            while takeovers < 50 && size == 1 {
                let routes = router.route("a.b").unwrap();
                takeovers += usize::from(routes.version() != last);
                (last, size) = (routes.version(), routes.len());
            }
            stop.store(true, Relaxed);
            assert_eq!(size, 1);
        });
    });
}

#[test]
fn the_limit_is_on_what_a_batch_leaves_and_its_error_names_it() {
    let router = limited(2);
    router.commit(Batch::from_iter([("a", 1), ("b", 1), ("a", 2), ("a", 1)])).unwrap();
    let mut batch = Batch::from_iter([("b", 2), ("c", 1), ("d", 1)]);
    assert_eq!(
        router.commit(batch.clone()).unwrap_err().to_string(),
        "the destination of operation 1 would have 4 bindings, over the limit of 2 per destination"
    );
    assert!(router.join("a", "crew", 1, ()).is_err());
    assert_eq!(router.stats().version, 1);

    batch.unbind("a", 1);
    batch.unbind("c", 1);
    router.commit(batch).unwrap();
    // 1 has `b` and `d`, and 2 has `a` and `b`.
    let refused = router.transfer(&1, 2);
    assert!(matches!(refused, Err(Error::TooManyBindingsPerDestination { bindings: 3, .. })));
    router.unbind("a", &2).unwrap();
    router.transfer(&1, 2).unwrap();
    router.transfer(&2, 2).unwrap();
    assert!(limited(0).bind("a", 1).is_err());
}

#[test]
fn racing_subscribers_cannot_pass_the_limit() {
    let router = &limited(100);
    let subscribe = |thread| {
        move || (0..200).filter(|n| router.bind(format!("{thread}.{n}"), 7).is_ok()).count()
    };
    let accepted = thread::scope(|scope| {
        [0, 1, 2, 3].map(|thread| scope.spawn(subscribe(thread))).map(|it| it.join().unwrap())
    });
    assert_eq!((accepted.iter().sum(), router.count_of(&7)), (100, 100));
}

#[test]
fn a_load_keeps_to_the_limit() {
    let config = Config::default().with_max_bindings_per_destination(1000);
    let load =
        |count| Router::<u32>::load(config.clone(), (0..count).map(|n| (n.to_string(), n % 3)));
    assert_eq!(load(3000).unwrap().count_of(&2), 1000);
    let refused = load(3001);
    assert!(matches!(refused, Err(Error::TooManyBindingsPerDestination { operation: 3000, .. })));
}
