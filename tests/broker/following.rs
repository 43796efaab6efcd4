//! `since` and `changed`: following a table from version to version.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use mockalloc::record_allocs;
use topicswap::{Binding, Config, Error, Pattern, Router, Snapshot};

use crate::{DEADLINE, destinations, in_time, sorted};

type Interest = (String, Option<String>);

fn interest((pattern, group): (Pattern, Option<&str>)) -> Interest {
    (pattern.to_string(), group.map(String::from))
}

fn entry(binding: Binding<'_, u32, u32>) -> ((Interest, u32), u32) {
    ((interest((binding.pattern(), binding.group())), *binding.destination()), *binding.value())
}

/// What a peer knows, who hears only the differences.
#[derive(Default)]
struct Peer {
    interests: BTreeSet<Interest>,
    bindings: BTreeMap<(Interest, u32), u32>,
}

impl Peer {
    fn follow(&mut self, older: &Snapshot<u32, u32>, newer: &Snapshot<u32, u32>) {
        let difference = newer.since(older).unwrap();
        difference.lost().for_each(|lost| assert!(self.interests.remove(&interest(lost))));
        difference.gained().for_each(|gained| assert!(self.interests.insert(interest(gained))));
        for (key, value) in difference.removed().map(entry) {
            assert_eq!(self.bindings.remove(&key), Some(value));
        }
        for (key, value) in difference.added().map(entry) {
            assert_eq!(self.bindings.insert(key, value), None);
        }
        assert_eq!(self.bindings, newer.bindings().map(entry).collect());
        assert_eq!(self.interests, self.bindings.keys().map(|key| key.0.clone()).collect());
    }
}

fn change_at_random(router: &Router<u32, u32>, random: &mut fastrand::Rng) {
    let (pattern, who) = (format!("{}.{}.#", random.u8(..8), random.u8(..8)), random.u32(..4));
    match random.u8(..41) {
        0..12 => _ = router.bind_with(pattern, who, random.u32(..)).unwrap(),
        12..20 => _ = router.unbind(pattern, &who).unwrap(),
        20..32 => _ = router.join(pattern, ["x", "y"][random.usize(..2)], who, 0).unwrap(),
        32..40 => _ = router.leave(pattern, ["x", "y"][random.usize(..2)], &who).unwrap(),
        _ => _ = router.unbind_all(&who).unwrap(),
    }
}

/// The writers race on until the bridge has looked often enough, and then one last change must wake it.
fn bridge(next: impl Fn(&Router<u32, u32>, &Snapshot<u32, u32>) -> Snapshot<u32, u32>) {
    let (router, looks) = (Router::new(), AtomicUsize::new(0));
    let (mut peer, mut seen, start) = (Peer::default(), router.snapshot(), Instant::now());
    let write = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        while looks.load(Relaxed) < 200 && start.elapsed() < DEADLINE {
            (0..5).for_each(|_| change_at_random(&router, &mut random));
            thread::yield_now();
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::scope(|writers| {
                (0..3).for_each(|seed| drop(writers.spawn(move || write(seed))))
            });
            router.bind_with("end", 0, 0).unwrap();
        });
        while !peer.interests.contains(&("end".into(), None)) {
            let newer = next(&router, &seen);
            assert!(newer.version() > seen.version());
            peer.follow(&seen, &newer);
            seen = newer;
            looks.fetch_add(1, Relaxed);
        }
    });
    assert_eq!(peer.bindings, router.snapshot().bindings().map(entry).collect());
}

#[test]
fn an_async_bridge_misses_no_gain_or_loss() {
    in_time(|| bridge(|router, seen| block_on(router.changed(seen))));
}

#[test]
fn a_blocking_bridge_misses_no_gain_or_loss() {
    in_time(|| bridge(|router, seen| router.wait_changed(seen, Duration::MAX).unwrap()));
}

#[test]
fn a_difference_is_net_and_can_be_taken_backwards() {
    let router: Router<u32> = Router::new();
    router.bind("kept", 1).unwrap();
    router.bind("lost", 2).unwrap();
    let older = router.snapshot();
    router.bind("passing", 3).unwrap();
    router.unbind_all(&3).unwrap();
    router.unbind_all(&1).unwrap();
    router.bind("kept", 1).unwrap();
    router.unbind("lost", &2).unwrap();
    router.join("kept", "crew", 4, ()).unwrap();
    let newer = router.snapshot();

    let (forward, back) = (newer.since(&older).unwrap(), older.since(&newer).unwrap());
    assert_eq!([forward.added().len(), forward.removed().len()], [1, 1]);
    assert_eq!([destinations(forward.added()), destinations(back.added())], [[4], [2]]);
    assert_eq!(sorted(forward.gained().map(interest)), [("kept".into(), Some("crew".into()))]);
    assert_eq!(sorted(forward.lost().map(interest)), [("lost".into(), None)]);
    assert!(back.lost().eq(forward.gained()) && back.gained().eq(forward.lost()));
}

#[test]
fn a_replaced_value_is_removed_and_added_and_moves_no_interest() {
    let router: Router<u32, &str> = Router::new();
    router.bind_with("a", 1, "old").unwrap();
    let older = router.snapshot();
    router.bind_with("a", 1, "new").unwrap();
    let newer = router.snapshot();

    let difference = newer.since(&older).unwrap();
    assert!(difference.removed().chain(difference.added()).map(|b| *b.value()).eq(["old", "new"]));
    assert_eq!(difference.gained().len() + difference.lost().len(), 0);
}

#[test]
fn one_change_takes_little_memory_to_find_in_a_large_table_or_list() {
    for pattern in [|n: u32| format!("device.{n}"), |_| "all".to_owned()] {
        let bindings = (0..50_000).map(|n| (pattern(n), n));
        let router: Router<u32> = Router::load(Config::default(), bindings).unwrap();
        let older = router.snapshot();
        router.unbind(pattern(77), &77).unwrap();
        let newer = router.snapshot();
        let used = record_allocs(|| {
            assert_eq!(destinations(newer.since(&older).unwrap().removed()), [77])
        });
        assert!(used.mem_allocated() < 64 << 10, "{used:?}");
    }
}

#[test]
fn snapshots_of_different_routers_have_no_difference() {
    let (one, other) = (Router::<u32>::new(), Router::<u32>::new());
    let error = one.snapshot().since(&other.snapshot()).unwrap_err();
    assert!(matches!(error, Error::DifferentRouters { .. }));
    assert!(one.wait_changed(&other.snapshot(), Duration::ZERO).is_some());
    assert!(one.clone().snapshot().since(&one.snapshot()).is_ok());
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_change_wakes_each_wait_once_through_its_latest_waker() {
    let router: Router<u32> = Router::new();
    let (seen, wakes) = (router.snapshot(), [(); 3].map(|()| Arc::<Wakes>::default()));
    let wakers = wakes.clone().map(Waker::from);
    let (mut moved, mut other) = (pin!(router.changed(&seen)), pin!(router.changed(&seen)));
    assert!(moved.as_mut().poll(&mut Context::from_waker(&wakers[0])).is_pending());
    assert!(moved.as_mut().poll(&mut Context::from_waker(&wakers[1])).is_pending());
    assert!(other.as_mut().poll(&mut Context::from_waker(&wakers[2])).is_pending());

    router.bind("a", 1).unwrap();
    router.bind("b", 1).unwrap();
    assert_eq!(wakes.each_ref().map(|wakes| wakes.0.load(Relaxed)), [0, 1, 1]);
    let next = moved.poll(&mut Context::from_waker(Waker::noop()));
    assert_eq!(next.map(|next| next.version()), Poll::Ready(2));
}

#[test]
fn a_dropped_wait_leaves_nothing() {
    let router: Router<u32> = Router::new();
    let (seen, wakes) = (router.snapshot(), Arc::<Wakes>::default());
    let give_up = || {
        let waker = Waker::from(wakes.clone());
        assert!(pin!(router.changed(&seen)).poll(&mut Context::from_waker(&waker)).is_pending());
        assert!(router.wait_changed(&seen, Duration::ZERO).is_none());
    };
    give_up();
    let used = record_allocs(|| (0..1000).for_each(|_| give_up()));
    assert_eq!((used.mem_allocated(), Arc::strong_count(&wakes)), (used.mem_freed(), 1));
    router.bind("a", 1).unwrap();
    assert_eq!(wakes.0.load(Relaxed), 0);
}

#[test]
fn a_wait_times_out_unless_the_version_moves() {
    in_time(|| {
        let router: Router<u32> = Router::new();
        let (seen, timeout, start) = (router.snapshot(), Duration::from_millis(30), Instant::now());
        router.unbind("absent", &1).unwrap();
        router.reclaim();
        // A stray wake-up must not cut it short.
        thread::current().unpark();
        assert!(router.wait_changed(&seen, timeout).is_none());
        assert!(start.elapsed() >= timeout);

        router.bind("a", 1).unwrap();
        assert_eq!(router.wait_changed(&seen, Duration::ZERO).unwrap().version(), 1);
    });
}
