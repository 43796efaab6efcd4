//! When callers' values are dropped, on which thread, and what a snapshot holds back.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use topicswap::exchange::{Fields, Topology};
use topicswap::{Batch, Config, Router};

use crate::client::*;

/// Binds and unbinds a new client `rounds` times.
fn churn(router: &Router<Client>, hook: &Hook, rounds: u32) {
    for id in 1000..1000 + rounds {
        router.bind(format!("reply.{id}.*"), hook.client(id)).unwrap();
        router.unbind_all(&client(id)).unwrap();
    }
}

#[test]
fn every_value_is_dropped_once_and_none_under_the_lock() {
    let router =
        Arc::new(Router::<Client, Client>::with_config(Config::default().with_max_bindings(200)));
    let weak = Arc::downgrade(&router);
    // `all_bindings_of` takes the writer lock, so under it this would never return.
    let hook = Hook::on(Call::Drop, move || {
        let _ = weak.upgrade().map(|router| router.all_bindings_of(&client(u32::MAX)));
    });
    let binding = |pattern: &str, id| (pattern.to_owned(), hook.client(id), hook.client(id));

    for id in 0..150 {
        // New, replaced, and under a destination that the table has already.
        router.commit(Batch::from_iter([binding("a", id), binding("a", id)])).unwrap();
        drop(router.submit(Batch::from_iter([binding("b", id / 10)])).unwrap());
    }
    router.commit((0..99).map(|id| binding("too.many", id)).collect()).unwrap_err();
    router.commit(Batch::from_iter([binding("a", 1), binding(&"x".repeat(256), 1)])).unwrap_err();
    for id in 1..150 {
        router.unbind("a", &hook.client(id)).unwrap();
        router.unbind_all(&hook.client(id)).unwrap();
    }
    router.reclaim();
    // One destination and two values, once the background thread has finished its own dropping.
    while hook.clients() > 3 {
        thread::yield_now();
    }
    assert_eq!((router.snapshot().len(), hook.clients()), (2, 3));
    drop(router);
    while hook.clients() > 0 {
        thread::yield_now();
    }
}

#[test]
fn what_nothing_shows_is_dropped_before_the_call_that_removed_it_returns() {
    let (router, hook) = (Router::<Client, Client>::new(), Hook::counting());
    let resident = |id| (format!("resident.{id}"), client(id), client(id));
    router.commit((1000..6000).map(resident).collect()).unwrap();
    for id in 0..100 {
        router.bind_with("a", hook.client(id), hook.client(0)).unwrap();
        router.join("b", "group", hook.client(id), hook.client(0)).unwrap();
        assert_eq!(hook.clients(), 3, "one destination and two values");
        router.bind_with("a", client(id), client(0)).unwrap();
        assert_eq!(hook.clients(), 2, "a value was replaced");
        router.leave("b", "group", &client(id)).unwrap();
        assert_eq!(hook.clients(), 1, "the destination still has a binding");
        router.unbind_all(&client(id)).unwrap();
        assert_eq!(hook.clients(), 0);
    }
}

#[test]
fn stats_do_not_wait_for_a_writer() {
    let router = router();
    let writer = StoppedWriter::on(&router);
    let ticket = router.submit(bind("k", client(1))).unwrap();
    let stats = router.stats();
    assert_eq!((stats.bindings, stats.pending_operations), (1, 1));
    writer.resume();
    ticket.wait().unwrap();
}

#[test]
fn a_drop_may_unbind() {
    let router = Arc::new(router());
    for id in 1..=200 {
        router.bind("follower", client(1000 + id)).unwrap();
    }
    for id in 1..=200 {
        let weak = Arc::downgrade(&router);
        let hook = Hook::on(Call::Drop, move || {
            weak.upgrade().unwrap().unbind("follower", &client(1000 + id)).unwrap();
        });
        router.bind("owner", hook.client(id)).unwrap();
        router.unbind("owner", &client(id)).unwrap();
    }
    assert_eq!(reached(&router, "follower"), []);
}

/// A `Drop` that commits leads a turn, which finds more to drop among other writers' changes.
#[test]
fn drops_that_unbind_in_a_storm_do_not_nest_without_bound() {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let router = Arc::new(router_with(Config::default().with_max_pending(64)));
    let (weak, deepest) = (Arc::downgrade(&router), Arc::new(AtomicUsize::new(0)));
    let record = deepest.clone();
    let hook = Hook::on(Call::Drop, move || {
        DEPTH.set(DEPTH.get() + 1);
        record.fetch_max(DEPTH.get(), Relaxed);
        let _ = weak.upgrade().map(|router| router.unbind("absent", &client(1)));
        DEPTH.set(DEPTH.get() - 1);
    });

    for id in 1..5000 {
        // One value ends with its table, and one with a batch that nobody waits for.
        let mut batch = bind("k", hook.client(id));
        batch.unbind_all(hook.client(id));
        drop(router.submit(batch).unwrap_or_else(|full| block_on(full.into_future())));
    }
    while hook.clients() > 0 {
        router.reclaim();
        thread::yield_now();
    }
    // Two by the router, under one from dropping a ticket that had already completed.
    assert!((1..=3).contains(&deepest.load(Relaxed)), "nested {deepest:?} deep");
}

#[test]
fn a_drop_on_the_background_thread_may_wait_for_a_ticket_and_end_the_router() {
    let (router, (tell, told)) = (router(), mpsc::channel());
    let (gate, stops) = Gate::at(Call::Eq);
    let last_clone = Mutex::new(Some(router.clone()));
    let hook = Hook::on(Call::Drop, move || {
        let router = last_clone.lock().unwrap().take().unwrap();
        router.submit(bind("k", client(1))).unwrap().wait().unwrap();
        let found = reached(&router, "k");
        drop(router);
        tell.send((thread::current().name().map(str::to_owned), found)).unwrap();
    });
    let mut batch = unbind("absent", stops.client(RESIDENT));
    batch.unbind("absent", hook.client(2));
    drop(router.submit(batch).unwrap());
    gate.wait_until_reached();
    drop((router, gate));
    assert_eq!(told.recv().unwrap(), (Some("topicswap".to_owned()), vec![1]));
}

/// A hook, and the names of the threads that drop its clients.
fn droppers() -> (Hook, mpsc::Receiver<Option<String>>) {
    let (tell, told) = mpsc::channel();
    let report = move || tell.send(thread::current().name().map(str::to_owned)).unwrap();
    (Hook::on(Call::Drop, report), told)
}

#[track_caller]
fn assert_dropped_in_the_background(droppers: &mpsc::Receiver<Option<String>>, count: usize) {
    for _ in 0..count {
        let dropper = droppers.recv_timeout(Duration::from_secs(60)).expect("it was not dropped");
        assert_eq!(dropper.as_deref(), Some("topicswap"));
    }
}

#[test]
fn what_readers_kept_alive_is_dropped_in_the_background_with_no_further_call() {
    let (router, (hook, droppers)) = (Router::<Client, Client>::new(), droppers());
    // The second time, the sweeps of the first have ended.
    for _ in 0..2 {
        router.bind_with("k", hook.client(1), hook.client(2)).unwrap();
        // More than a thread has fast guards for.
        let routes: Vec<_> = (0..20).map(|_| router.route("k").unwrap()).collect();
        let held = (routes, router.matches("k").unwrap(), router.snapshot());
        router.unbind_all(&client(1)).unwrap();
        assert!(droppers.recv_timeout(Duration::from_millis(250)).is_err(), "it is still shown");
        assert!(held.0.iter().all(|routes| routes.iter().map(|client| client.id).eq([1])));

        drop(held);
        assert_dropped_in_the_background(&droppers, 2);
    }
}

#[test]
fn a_background_sweep_finds_the_released_versions_among_thousands_that_are_held() {
    let (router, (hook, droppers)) = (Router::<u32, Client>::new(), droppers());
    let hold = |id| {
        router.bind_with("k", 1, hook.client(id)).unwrap();
        router.snapshot()
    };
    let mut snapshots: Vec<_> = (0..3000).map(hold).collect();
    router.unbind_all(&1).unwrap();
    snapshots.retain(|snapshot| snapshot.version() % 300 > 0);
    assert_dropped_in_the_background(&droppers, 10);
    drop(snapshots);
    assert_dropped_in_the_background(&droppers, 2990);
}

#[test]
fn the_handle_of_a_deleted_queue_is_dropped_with_no_further_call() {
    let (topology, (hook, droppers)) = (Topology::new(), droppers());
    topology.declare_queue("audit", Arc::new(hook.client(1))).unwrap();
    let routes = topology.route("", "audit", &Fields::new()).unwrap();
    topology.delete_queue("audit").unwrap();
    drop(routes);
    assert_dropped_in_the_background(&droppers, 1);
}

#[test]
fn reclaim_returns_only_once_a_background_sweep_has_dropped_what_it_took() {
    let (router, (gate, hook)) = (router(), Gate::at(Call::Drop));
    router.bind("k", hook.client(1)).unwrap();
    let snapshot = router.snapshot();
    router.unbind_all(&client(1)).unwrap();
    drop(snapshot);
    gate.wait_until_reached();

    // The sweep holds up no change.
    block_on(router.submit(bind("k", client(2))).unwrap()).unwrap();
    thread::scope(|scope| {
        let reclaimer = scope.spawn(|| {
            router.reclaim();
            hook.clients()
        });
        thread::sleep(Duration::from_millis(20));
        drop(gate);
        assert_eq!(reclaimer.join().unwrap(), 0);
    });
}

#[test]
fn racing_readers_never_run_a_drop() {
    thread_local!(static IS_READER: Cell<bool> = const { Cell::new(false) });
    static DROPS_BY_WRITER_AND_READER: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    let hook = Hook::on(Call::Drop, || {
        DROPS_BY_WRITER_AND_READER[usize::from(IS_READER.get())].fetch_add(1, Relaxed);
    });
    let (router, stop) = (router(), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                IS_READER.set(true);
                while !stop.load(Relaxed) {
                    let _held = (router.route("resident").unwrap(), router.snapshot());
                    thread::yield_now();
                }
            });
        }
        let churned = scope.spawn(|| churn(&router, &hook, 3000)).join();
        stop.store(true, Relaxed);
        churned.unwrap();
    });
    router.reclaim();
    assert_eq!(DROPS_BY_WRITER_AND_READER.each_ref().map(|drops| drops.load(Relaxed)), [3000, 0]);
}

#[test]
fn a_held_snapshot_pins_only_what_it_shows() {
    let (router, shown, passing) = (router(), Hook::counting(), Hook::counting());
    router.bind("k", shown.client(1)).unwrap();
    let snapshot = router.snapshot();
    router.unbind_all(&client(1)).unwrap();

    for _ in 0..50 {
        churn(&router, &passing, 100);
        let stats = router.stats();
        assert_eq!(stats.pinned_generations, 1);
        assert!(passing.clients() == 0 && stats.garbage_bytes < 4 << 10, "{stats:?}");
    }
    assert!(snapshot.route("k").unwrap().iter().map(|client| client.id).eq([1]));
    assert_eq!(shown.clients(), 1);

    drop(snapshot);
    router.reclaim();
    assert_eq!((shown.clients(), router.stats().pinned_generations), (0, 0));
}

/// Numbers have no destructor, so no background sweep helps the commits.
#[test]
fn a_thousand_released_snapshots_are_freed_by_ten_commits() {
    let router = Router::<u32>::new();
    let hold = |id| {
        let snapshot = router.snapshot();
        router.bind("k", id).unwrap();
        snapshot
    };
    drop(Vec::from_iter((0..1000).map(hold)));
    assert_eq!(router.stats().pinned_generations, 1000);
    (0..10).for_each(|id| _ = router.unbind("k", &id).unwrap());
    assert_eq!(router.stats().pinned_generations, 0);
}

#[test]
fn snapshots_and_routes_outlive_the_router_and_a_ticket_does_not_keep_its_table() {
    let (router, hook) = (router(), Hook::counting());
    let mut ticket = router.submit(bind("k", hook.client(1))).unwrap();
    block_on(&mut ticket).unwrap();
    let (snapshot, routes) = (router.snapshot(), router.route("k").unwrap());
    drop(router);

    assert_eq!((snapshot.route("k").unwrap().len(), routes.len(), hook.clients()), (1, 1, 1));
    thread::spawn(move || drop((snapshot, routes))).join().unwrap();
    assert_eq!(hook.clients(), 0);
}
