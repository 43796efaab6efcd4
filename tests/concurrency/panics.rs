//! A panic in a caller's `Hash`, `Eq`, `Clone` or `Drop`.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use futures::executor::block_on;
use topicswap::{Batch, Config, Router};

use crate::client::*;

struct Planned;

/// Unwinds without the panic hook, which would print thousands of messages.
fn fail() {
    panic::resume_unwind(Box::new(Planned));
}

/// `None` if `work` ended in the planned panic. Any other is a failure.
fn attempt<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|panic| assert!(panic.is::<Planned>())).ok()
}

/// Once lit, lets so many calls pass and fails the next.
struct Fuse(Arc<AtomicIsize>);

impl Fuse {
    fn on(call: Call) -> (Self, Hook) {
        let left = Arc::new(AtomicIsize::new(-1));
        let fuse = Self(left.clone());
        let hook = Hook::on(call, move || {
            if left.fetch_sub(1, Relaxed) == 0 {
                fail();
            }
        });
        (fuse, hook)
    }

    fn light(&self, calls: isize) {
        self.0.store(calls, Relaxed);
    }

    /// Says whether it had blown.
    fn put_out(&self) -> bool {
        self.0.swap(-1, Relaxed) < 0
    }
}

type Table = Router<Client, Client>;
type Changes = Batch<Client, Client>;

fn listing(router: &Table) -> Vec<(String, u32, u32)> {
    let snapshot = router.snapshot();
    let mut all: Vec<_> = snapshot
        .bindings()
        .map(|b| (b.pattern().to_string(), b.destination().id, b.value().id))
        .collect();
    all.sort();
    let by_destination: usize = (0..200).map(|id| router.all_bindings_of(&client(id)).len()).sum();
    assert_eq!([snapshot.len(), router.stats().bindings, by_destination], [all.len(); 3]);
    all
}

/// Commits `change` with a panic at each `call` in turn. Gives how often the panic reached the caller.
fn fail_at_every(call: Call, residents: u32, change: impl Fn(&Hook) -> Changes) -> usize {
    let (fuse, hook) = Fuse::on(call);
    let start = || {
        let router = Table::new();
        let residents = (0..residents).map(|id| ("old", hook.client(id), hook.client(id)));
        router.commit(residents.collect()).unwrap();
        router
    };
    let (before, undisturbed) = (listing(&start()), start());
    undisturbed.commit(change(&hook)).unwrap();
    let after = listing(&undisturbed);
    drop(undisturbed);

    let mut reached_caller = 0;
    for calls in 0.. {
        let (router, batch) = (start(), change(&hook));
        fuse.light(calls);
        let acknowledged = attempt(|| router.commit(batch).unwrap()).is_some();
        if !fuse.put_out() {
            assert!(calls > 0, "the batch never called {call:?}");
            break;
        }
        if !acknowledged {
            reached_caller += 1;
            assert_eq!(listing(&router), before, "{call:?} {calls} left part of a batch");
            router.commit(change(&hook)).unwrap();
        }
        assert_eq!(listing(&router), after, "{call:?} {calls}");
        drop(router);
        assert_eq!(hook.clients(), 0, "{call:?} {calls} leaked");
    }
    reached_caller
}

/// Every kind of operation.
fn grow(hook: &Hook) -> Changes {
    let mut batch = Changes::new();
    batch.unbind("old", hook.client(0));
    batch.bind_with("old", hook.client(1), hook.client(99));
    batch.unbind_all(hook.client(2));
    batch.extend((0..40).map(|n| (format!("new.{n}"), hook.client(n % 12), hook.client(n))));
    batch
}

/// Enough removals that pages and segments are given back.
fn shrink(hook: &Hook) -> Changes {
    let mut batch = Changes::new();
    (3..100).for_each(|id| batch.unbind_all(hook.client(id)));
    batch
}

#[test]
fn a_panic_in_hash_or_eq_fails_the_whole_batch_and_no_more() {
    for call in [Call::Hash, Call::Eq] {
        assert!(fail_at_every(call, 8, grow) >= 16, "{call:?}");
    }
}

#[test]
fn a_panic_after_a_batch_is_applied_is_not_taken_for_its_failure() {
    assert_eq!(fail_at_every(Call::Drop, 100, shrink), 0);
    assert_eq!(fail_at_every(Call::Drop, 8, grow), 0);
}

#[test]
fn a_value_whose_clone_always_panics_harms_no_other_bind() {
    /// Small and with no destructor, so it lies in a page that commits copy.
    struct Plain(Option<&'static AtomicIsize>);
    impl Clone for Plain {
        fn clone(&self) -> Self {
            if let Some(attempts) = self.0 {
                attempts.fetch_add(1, Relaxed);
                fail();
            }
            Self(None)
        }
    }
    fn churn_beside<V: Clone + Send + Sync + 'static>(faulty: V, other: impl Fn() -> V) {
        let router = Router::new();
        router.bind_with("faulty", 0, faulty).unwrap();
        for id in 1..=5000 {
            router.bind_with("k", id, other()).unwrap();
            router.unbind("k", &(id - 1)).unwrap();
        }
        router.reclaim();
        assert!(router.route("faulty").unwrap().iter().eq(&[0]));
        assert!(router.route("k").unwrap().iter().eq(&[5000]));
    }
    static ATTEMPTS: AtomicIsize = AtomicIsize::new(0);
    churn_beside(Plain(Some(&ATTEMPTS)), || Plain(None));
    assert!(ATTEMPTS.load(Relaxed) > 0, "no commit copied the faulty value's page");
    churn_beside(Hook::on(Call::Clone, fail).client(0), || client(1));
}

#[test]
fn a_panic_in_a_listing_loses_nothing() {
    for call in [Call::Eq, Call::Clone] {
        let (router, (fuse, hook)) = (Table::new(), Fuse::on(call));
        router.commit((1..4).map(|id| ("k", hook.client(id), hook.client(id))).collect()).unwrap();
        fuse.light(0);
        assert!(attempt(|| router.all_bindings_of(&client(1))).is_none());

        router.bind_with("k", client(5), client(5)).unwrap();
        assert_eq!((reached(&router, "k"), hook.clients()), (vec![1, 2, 3, 5], 6));
    }
}

#[test]
fn a_panic_under_the_lock_goes_to_the_ticket_and_not_to_the_leader_or_a_neighbour() {
    let (router, hook) = (router(), Hook::on(Call::Eq, fail));
    let writer = StoppedWriter::on(&router);
    let clients = [client(1), hook.client(RESIDENT), hook.client(RESIDENT), client(2)];
    let [first, waited, awaited, last] =
        clients.map(|client| router.submit(bind("k", client)).unwrap());
    writer.resume();

    assert!(attempt(|| waited.wait()).is_none() && attempt(|| block_on(awaited)).is_none());
    assert_eq!([first, last].map(|ticket| ticket.wait().unwrap().version()), [2, 3]);
    assert_eq!(reached(&router, "k"), [1, 2]);
}

#[test]
fn a_panic_in_hash_on_rayons_threads_reaches_the_caller() {
    let router = router_with(Config::default().with_rayon(true));
    let mut batch: Batch<_> = (1..10_000).map(|id| ("k", client(id))).collect();
    batch.bind("k", Hook::on(Call::Hash, fail).client(1));
    assert!(attempt(|| router.commit(batch)).is_none());
    assert_eq!(router.bind("k", client(1)).unwrap().version(), 2);
}

#[test]
fn the_background_thread_survives_panics_that_nobody_waits_for() {
    let router = router();
    for call in [Call::Eq, Call::Drop] {
        let (gate, stops) = Gate::at(Call::Eq);
        drop(router.submit(unbind("absent", stops.client(RESIDENT))).unwrap());
        gate.wait_until_reached();
        drop(router.submit(unbind("absent", Hook::on(call, fail).client(RESIDENT))).unwrap());
        drop(gate);
        // Awaiting leaves the work to that thread.
        for id in [1, 2] {
            block_on(router.submit(bind("k", client(id))).unwrap()).unwrap();
        }
    }
    assert_eq!(reached(&router, "k"), [1, 2]);
}

#[test]
fn values_whose_every_drop_panics_are_all_dropped_and_abort_nothing() {
    let router = Table::with_config(Config::default().with_max_bindings(100));
    let hook = Hook::on(Call::Drop, fail);
    let binds = |pattern: &str, count| {
        (0..count).map(|id| (pattern, hook.client(id), hook.client(id))).collect()
    };
    for _ in 0..5 {
        router.commit(binds("k", 50)).unwrap();
    }
    router.commit(binds("too.many", 51)).unwrap_err();
    router.commit(binds(&"x".repeat(256), 5)).unwrap_err();
    router.reclaim();
    assert_eq!((reached(&router, "k").len(), hook.clients()), (50, 100));
    drop(router);
    assert_eq!(hook.clients(), 0);
}

#[test]
fn among_racing_writers_exactly_the_acknowledged_changes_are_there() {
    let (router, hook) = (&router(), &Hook::on(Call::Eq, fail));
    thread::scope(|scope| {
        for writer in 1..=8 {
            scope.spawn(move || {
                for n in 0..300 {
                    let (key, panics) = (format!("{writer}.{n}"), (writer + n) % 3 == 0);
                    let mut batch = bind(&key, client(writer));
                    batch.unbind(
                        "absent",
                        if panics { hook.client(RESIDENT) } else { client(RESIDENT) },
                    );
                    assert_eq!(attempt(|| router.commit(batch).unwrap()).is_none(), panics);
                    assert_eq!(router.has_match(&key).unwrap(), !panics);
                }
            });
        }
    });
    assert_eq!(router.snapshot().len(), 1 + 8 * 200);
}
