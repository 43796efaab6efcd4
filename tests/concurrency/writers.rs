//! Writers that race, stop, and share swaps.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use topicswap::{Batch, Config, Error, Outcome, Router};

use crate::client::*;

/// Runs `check` over and over on another thread, from before `work` starts until it ends.
fn while_checking(check: impl Fn() + Sync, work: impl FnOnce() + Send) {
    let started = Barrier::new(2);
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            started.wait();
            work();
        });
        started.wait();
        while !worker.is_finished() {
            check();
        }
    });
    check();
}

#[test]
fn routing_goes_on_while_a_writer_is_stopped_mid_commit() {
    // `Hash` runs before the lock is taken, and `Eq` under it.
    for call in [Call::Hash, Call::Eq] {
        let (router, (gate, hook)) = (Router::new(), Gate::at(call));
        router.bind("old.#", client(1)).unwrap();
        let mut batch: Batch<_> = (2..100).map(|id| ("new.*", client(id))).collect();
        batch.unbind("old.#", hook.client(1));

        let writer = thread::spawn({
            let router = router.clone();
            move || router.commit(batch)
        });
        gate.wait_until_reached();
        // A thread's first route sets up its state, which must not wait either.
        thread::scope(|scope| {
            scope.spawn(|| {
                assert_eq!((reached(&router, "old"), reached(&router, "new.x")), (vec![1], vec![]));
                assert!(router.has_match("old").unwrap());
                assert_eq!(router.matches("old").unwrap().iter().count(), 1);
                assert_eq!((router.snapshot().version(), router.snapshot().len()), (1, 1));
            });
        });
        drop(gate);
        writer.join().unwrap().unwrap();
        assert_eq!((reached(&router, "old").len(), reached(&router, "new.x").len()), (0, 98));
    }
}

#[test]
fn a_slow_hash_holds_up_no_other_writer() {
    let (router, (gate, hook)) = (router(), Gate::at(Call::Hash));
    thread::scope(|scope| {
        scope.spawn(|| router.bind("k", hook.client(1)).unwrap());
        gate.wait_until_reached();
        router.bind("k", client(2)).unwrap();
        let meanwhile = reached(&router, "k");
        drop(gate);
        assert_eq!(meanwhile, [2]);
    });
    assert_eq!(reached(&router, "k"), [1, 2]);
}

#[test]
fn sixty_four_racing_writers_all_finish_and_lose_nothing() {
    let (router, start) = (&Router::<u32>::new(), &Barrier::new(64));
    thread::scope(|scope| {
        for writer in 0..64 {
            scope.spawn(move || {
                start.wait();
                for n in 0..1000 {
                    let change = router.bind(format!("w.{writer}.{n}"), writer).unwrap();
                    assert_eq!(change.outcome(), Outcome::Added);
                }
            });
        }
    });
    for (writer, n) in (0..64).flat_map(|writer| (0..1000).map(move |n| (writer, n))) {
        assert!(router.route(format!("w.{writer}.{n}")).unwrap().iter().eq([&writer]));
    }
    let stats = router.stats();
    // No batch was applied twice.
    assert_eq!((stats.bindings, stats.commits, stats.version), (64_000, 64_000, 64_000));
}

#[test]
fn writers_that_never_pause_starve_nobody() {
    let (router, stop) = (&Router::<u32>::new(), &AtomicBool::new(false));
    thread::scope(|scope| {
        for hog in 0..3 {
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    router.bind("hog", hog).unwrap();
                }
            });
        }
        let modest = scope.spawn(|| {
            for n in 0..100 {
                router.bind(format!("modest.{n}"), 9).unwrap();
                assert!(router.stats().bindings > n);
                assert_eq!(router.all_bindings_of(&9).len(), n + 1);
                router.reclaim();
            }
        });
        let finished = modest.join();
        stop.store(true, Relaxed);
        finished.unwrap();
    });
}

#[test]
fn a_change_is_visible_to_a_thread_that_is_told_of_it() {
    let (router, (tell, told)) = (&Router::<u32>::new(), mpsc::channel());
    thread::scope(|scope| {
        for writer in 0..4 {
            let tell = tell.clone();
            scope.spawn(move || {
                for n in 0..1000 {
                    let key = format!("w.{writer}.{n}");
                    router.bind(&key, writer).unwrap();
                    tell.send((key, writer)).unwrap();
                }
            });
        }
        drop(tell);
        for (key, writer) in told {
            assert!(router.route(&key).unwrap().iter().eq([&writer]), "{key}");
        }
    });
}

#[test]
fn an_unbind_and_bind_in_one_batch_is_never_seen_as_a_gap() {
    let router = router();
    router.bind("s", client(1)).unwrap();
    let check = || assert_eq!((reached(&router, "s"), reached(&router, "t")), (vec![1], vec![]));
    while_checking(check, || {
        for _ in 0..2000 {
            let mut batch = unbind("s", client(1));
            batch.bind("s", client(1));
            batch.bind("t", client(1));
            batch.unbind("t", client(1));
            let receipt = router.commit(batch).unwrap();
            assert!(
                receipt.changes().all(|(_, change)| !change.lost_last() && !change.gained_first())
            );
        }
    });
}

#[test]
fn a_reconnect_is_routed_to_the_new_handle() {
    /// Equal by client, whatever the connection.
    #[derive(Clone)]
    struct Handle {
        client: u32,
        connection: u64,
    }
    impl PartialEq for Handle {
        fn eq(&self, other: &Self) -> bool {
            self.client == other.client
        }
    }
    impl Eq for Handle {}
    impl std::hash::Hash for Handle {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            self.client.hash(state);
        }
    }

    let router = Router::new();
    router.bind("inbox", Handle { client: 7, connection: 1 }).unwrap();
    let check = || {
        let routes = router.route("inbox").unwrap();
        let connections: Vec<_> = routes.iter().map(|handle| handle.connection).collect();
        assert_eq!(connections, [routes.version()]);
    };
    while_checking(check, || {
        for connection in 2..2000 {
            let mut batch = Batch::new();
            batch.unbind_all(Handle { client: 7, connection });
            batch.bind("inbox", Handle { client: 7, connection });
            router.commit(batch).unwrap();
        }
    });
}

#[test]
fn waiting_batches_share_one_swap_and_a_refused_one_affects_no_other() {
    let router = router_with(Config::default().with_max_bindings(3));
    let before = router.stats();
    let writer = StoppedWriter::on(&router);
    let too_many = Batch::from_iter([("k", client(2)), ("k", client(3))]);
    let tickets = [bind("k", client(1)), too_many, bind("k", client(4))]
        .map(|batch| router.submit(batch).unwrap());
    writer.resume();

    let [first, refused, last] =
        tickets.map(|ticket| ticket.wait().map(|receipt| receipt.version()));
    assert_eq!((first, last), (Ok(2), Ok(3)));
    assert!(matches!(refused, Err(Error::TooManyBindings { bindings: 4, limit: 3, .. })));
    assert_eq!(reached(&router, "k"), [1, 4]);
    let after = router.stats();
    // The stopped writer's own batch is the third commit.
    assert_eq!((after.swaps - before.swaps, after.commits - before.commits), (1, 3));
}

#[test]
fn each_batch_in_a_shared_swap_is_told_its_own_outcome_and_interest() {
    let router = router();
    let writer = StoppedWriter::on(&router);
    let mut leave = Batch::new();
    leave.unbind_all(client(2));
    // Outcome, gained first, lost last, version.
    let steps = [
        (bind("k", client(1)), (Outcome::Added, true, false, 2)),
        (bind("k", client(2)), (Outcome::Added, false, false, 3)),
        (bind("k", client(2)), (Outcome::Replaced, false, false, 4)),
        (unbind("k", client(1)), (Outcome::Removed, false, false, 5)),
        (unbind("k", client(1)), (Outcome::Absent, false, false, 5)),
        (leave, (Outcome::Removed, false, true, 6)),
        (bind("k", client(3)), (Outcome::Added, true, false, 7)),
    ];
    let steps = steps.map(|(batch, expected)| (router.submit(batch).unwrap(), expected));
    writer.resume();

    for (ticket, expected) in steps {
        let receipt = ticket.wait().unwrap();
        let told = receipt
            .changes()
            .map(|(_, c)| (c.outcome(), c.gained_first(), c.lost_last(), c.version()));
        assert_eq!(told.collect::<Vec<_>>(), [expected]);
    }
    assert_eq!(router.stats().swaps, 2);
}

#[test]
fn a_leader_does_a_bounded_share_of_a_long_queue() {
    let (router, by_leader) = (router(), Arc::new(AtomicUsize::new(0)));
    let count = by_leader.clone();
    let hook = Hook::on(Call::Eq, move || {
        // The stopped writer's thread is the only one here without a name.
        count.fetch_add(usize::from(thread::current().name().is_none()), Relaxed);
    });
    let writer = StoppedWriter::on(&router);
    for _ in 0..5000 {
        drop(router.submit(unbind("absent", hook.client(RESIDENT))).unwrap());
    }
    writer.resume();
    assert_eq!(by_leader.load(Relaxed), 1024);
}

#[test]
fn stats_count_what_happened() {
    let router = Router::<u32>::new();
    router.commit(Batch::from_iter([("a", 1), ("b", 1), ("b", 2)])).unwrap();
    router.unbind("a", &1).unwrap();
    router.unbind("a", &1).unwrap();
    let stats = router.stats();
    assert_eq!((stats.bindings, stats.destinations, stats.version), (2, 2, 2));
    assert_eq!((stats.commits, stats.swaps), (3, 2));
    assert_eq!((stats.pending_operations, stats.pinned_generations), (0, 0));
    assert!(stats.live_bytes > 0 && stats.spare_bytes > 0 && stats.garbage_bytes == 0);

    router.reclaim();
    let reclaimed = router.stats();
    assert_eq!((reclaimed.version, reclaimed.spare_bytes), (2, 0));
    assert!(reclaimed.live_bytes < stats.live_bytes + stats.spare_bytes);
}
