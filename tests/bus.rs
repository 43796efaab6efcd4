//! The bus, as a program sees it. A wait that never ends runs into the deadline of
//! `.cargo/config.toml`. `src/bus/tests.rs` has the tests that look at the router inside.

#[path = "../examples/orders.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod orders;

use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::{iter, ptr, thread};

use futures::executor::block_on;
use futures::{FutureExt, StreamExt};
use topicswap::bus::{Bus, Overflow, Subscription};
use topicswap::{Config, Dialect, Error};

const POLICIES: [Overflow; 3] = [Overflow::Wait, Overflow::DropOldest, Overflow::Disconnect];

fn open<T: Send + Sync>(bus: &Bus<T>, capacity: usize, overflow: Overflow) -> Subscription<T> {
    bus.subscription("k").capacity(capacity).overflow(overflow).open_blocking().unwrap()
}

fn join(bus: &Bus<u32>, capacity: usize) -> Subscription<u32> {
    bus.subscription("k").group("crew").capacity(capacity).open_blocking().unwrap()
}

/// The payloads that are in the queue now.
fn queued(subscription: &mut Subscription<u32>) -> Vec<u32> {
    iter::from_fn(|| subscription.recv().now_or_never()?).map(|it| *it.payload()).collect()
}

/// The payloads until the subscription ends.
fn all<T: Copy + Send + Sync>(subscription: &mut Subscription<T>) -> Vec<T> {
    iter::from_fn(|| subscription.recv_blocking()).map(|it| *it.payload()).collect()
}

#[test]
fn in_the_example_each_team_gets_the_orders_that_match_its_pattern() {
    let reports = [
        "europe handled:\n  1 order.placed.eu\n  2 order.paid.eu",
        "billing handled:\n  2 order.paid.eu\n  3 order.paid.us",
        "audit handled:\n  1 order.placed.eu\n  2 order.paid.eu\n  3 order.paid.us\n  4 order.cancelled.us",
    ];
    assert_eq!(orders::run().unwrap(), reports);
}

#[test]
fn subscribers_share_one_copy_of_a_payload_that_cannot_be_cloned() {
    struct Order;
    let (bus, long_key) = (Bus::new(), format!("order.{}.eu", "é".repeat(100)));
    let [mut eu, mut every, mut us] =
        ["order.*.eu", "order.#", "*.*.us"].map(|it| bus.subscribe_blocking(it).unwrap());
    assert_eq!(bus.publish_blocking(&long_key, Box::new((Order, 7))), Ok(2));
    assert_eq!(bus.publish_blocking("invoice", Box::new((Order, 8))), Ok(0));

    let [first, second] = [&mut eu, &mut every].map(|it| it.recv_blocking().unwrap());
    assert!(ptr::eq(first.payload(), second.payload()));
    assert_eq!((first.key(), first.payload().1), (&*long_key, 7));
    assert!(us.recv().now_or_never().is_none());
}

#[test]
fn a_lone_subscriber_is_told_the_key_whatever_its_pattern() {
    let symbols = Config::new(Dialect::Amqp).with_symbols(b'/', "?", "**").unwrap();
    for (config, pattern, key) in [
        (Config::new(Dialect::Amqp), "a.b", "a.b"),
        (Config::new(Dialect::Amqp), "a.*", "a.b"),
        (Config::new(Dialect::Amqp), "a.#", "a"),
        (Config::new(Dialect::Mqtt), "a/#", "a"),
        (Config::new(Dialect::Nats), "a.>", "a.b"),
        (symbols, "a/?", "a/b"),
    ] {
        let bus = Bus::with_config(config);
        let mut only = bus.subscribe_blocking(pattern).unwrap();
        bus.publish_blocking(key, ()).unwrap();
        assert_eq!(only.recv_blocking().unwrap().clone().key(), key, "{pattern}");
    }
}

#[test]
fn bad_input_is_refused_and_leaves_the_bus_usable() {
    let bus = Bus::with_config(Config::new(Dialect::Mqtt).with_max_bindings(1));
    assert!(matches!(bus.subscribe_blocking("a/#/b"), Err(Error::Pattern { .. })));
    assert!(matches!(bus.subscription("a").group("").open_blocking(), Err(Error::Group { .. })));
    assert!(matches!(bus.publish_blocking("a/+", 1), Err(Error::Key { .. })));
    for capacity in [0, usize::MAX] {
        let mut only = open(&bus, capacity, Overflow::Wait);
        assert!(matches!(bus.subscribe_blocking("b"), Err(Error::TooManyBindings { .. })));
        assert_eq!(bus.publish_blocking("k", 1), Ok(1));
        assert_eq!(queued(&mut only), [1]);
    }
}

#[test]
fn by_default_nothing_is_lost_and_each_publishers_messages_keep_their_order() {
    const EACH: u32 = 5000;
    let bus = Bus::<(u32, u32)>::new();
    let [mut on_a_thread, in_a_task] = [1, 7].map(|capacity| open(&bus, capacity, Overflow::Wait));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let in_a_task = runtime.spawn(in_a_task.map(|it| *it.payload()).collect::<Vec<_>>());

    let (blocking, awaiting) = (bus.clone(), bus.clone());
    thread::spawn(move || {
        (0..EACH).for_each(|number| assert_eq!(blocking.publish_blocking("k", (0, number)), Ok(2)));
    });
    runtime.spawn(async move {
        for number in 0..EACH {
            assert_eq!(awaiting.publish("k", (1, number)).await, Ok(2));
        }
    });
    thread::spawn(move || (0..EACH).for_each(|_| drop(bus.subscribe_blocking("other.*"))));

    for received in [all(&mut on_a_thread), runtime.block_on(in_a_task).unwrap()] {
        for publisher in 0..2 {
            let own = received.iter().filter(|(from, _)| *from == publisher);
            assert!(own.map(|(_, number)| *number).eq(0..EACH));
        }
    }
}

/// Ids are used again all the time, so a stale answer from a publisher's cache would reach a stranger.
#[test]
fn subscribers_that_come_and_go_get_every_matching_message_from_then_on_and_no_other() {
    const KEYS: [&str; 4] = ["a.x", "a.y", "b.x", "b.y"];
    let matching: [(_, &[_]); 4] =
        [("a.x", &KEYS[..1]), ("b.*", &KEYS[2..]), ("*.y", &["a.y", "b.y"]), ("#", &KEYS)];
    let key_of = |number: usize| KEYS[number % KEYS.len()];
    let bus = &Bus::<(usize, usize)>::new();
    // For each publisher, the first number that it has not begun to publish.
    let (unpublished, stop) = (&[0, 0].map(AtomicUsize::new), &AtomicBool::new(false));

    let publish = |publisher: usize| {
        while !stop.load(SeqCst) {
            let number = unpublished[publisher].fetch_add(1, SeqCst);
            bus.publish_blocking(key_of(number), (publisher, number)).unwrap();
            thread::yield_now();
        }
    };
    let subscribe = |(pattern, keys): (&str, &[&str])| {
        let first_matching =
            |from| (from..).find(|&number| keys.contains(&key_of(number))).unwrap();
        let mut subscription = bus.subscription(pattern).capacity(2).open_blocking().unwrap();
        let owed = unpublished.each_ref().map(|number| first_matching(number.load(SeqCst)));
        let mut next = [None; 2];
        for message in iter::from_fn(|| subscription.recv_blocking()).take(12) {
            let (publisher, number) = *message.payload();
            assert!(message.key() == key_of(number) && keys.contains(&message.key()), "{pattern}");
            match next[publisher].replace(first_matching(number + 1)) {
                Some(expected) => assert_eq!(number, expected, "{pattern}"),
                None => assert!(number <= owed[publisher], "{pattern} started late"),
            }
        }
    };
    thread::scope(|scope| {
        let _publishers = [0, 1].map(|publisher| scope.spawn(move || publish(publisher)));
        let subscribers =
            matching.map(|it| scope.spawn(move || (0..100).for_each(|_| subscribe(it))));
        let ends = subscribers.map(|subscriber| subscriber.join());
        stop.store(true, SeqCst);
        assert!(ends.iter().all(Result::is_ok));
    });
}

#[test]
fn each_queue_gets_a_message_as_soon_as_it_has_room() {
    for first_to_read in 0..2 {
        let bus = Bus::new();
        let mut full = [(); 2].map(|()| open(&bus, 1, Overflow::Wait));
        let mut roomy = open(&bus, 2, Overflow::Wait);
        bus.publish_blocking("k", 1).unwrap();
        let mut waiting = pin!(bus.publish("k", 2));
        assert!(waiting.as_mut().now_or_never().is_none());

        assert_eq!(queued(&mut roomy), [1, 2]);
        assert_eq!(queued(&mut full[first_to_read]), [1, 2]);
        assert!(waiting.as_mut().now_or_never().is_none());
        assert_eq!(queued(&mut full[1 - first_to_read]), [1, 2]);
        assert_eq!(block_on(waiting), Ok(3));
    }
}

#[test]
fn a_cancelled_publish_stays_with_those_that_had_room_and_never_reaches_the_rest() {
    let bus = Bus::new();
    let [mut full, mut roomy] = [1, 3].map(|capacity| open(&bus, capacity, Overflow::Wait));
    bus.publish_blocking("k", 1).unwrap();
    assert!(bus.publish("k", 2).now_or_never().is_none());
    assert_eq!(queued(&mut full), [1]);
    bus.publish_blocking("k", 3).unwrap();
    assert_eq!((queued(&mut full), queued(&mut roomy)), (vec![3], vec![1, 2, 3]));
}

#[test]
fn a_cancelled_recv_loses_neither_a_message_nor_a_wake_up() {
    let bus = Bus::new();
    let mut subscription = open(&bus, 1, Overflow::Wait);
    thread::scope(|scope| {
        scope.spawn(|| (0..2000).for_each(|number| _ = bus.publish_blocking("k", number)));
        for number in 0..2000 {
            let at_once = subscription.recv().now_or_never();
            let message = at_once.unwrap_or_else(|| subscription.recv_blocking());
            assert_eq!(message.unwrap().payload(), &number);
        }
    });
}

#[test]
fn drop_oldest_keeps_the_newest_and_counts_the_others() {
    let bus = Bus::new();
    let mut latest = open(&bus, 3, Overflow::DropOldest);
    (0..10).for_each(|number| assert_eq!(bus.publish("k", number).now_or_never(), Some(Ok(1))));
    assert_eq!((queued(&mut latest), latest.missed()), (vec![7, 8, 9], 7));
}

#[test]
fn under_drop_oldest_every_message_is_received_or_counted() {
    const EACH: u64 = 20_000;
    let bus = Bus::new();
    let mut latest = open(&bus, 1, Overflow::DropOldest);
    let reader = thread::spawn(move || {
        let mut received = 0;
        while block_on(latest.recv()).unwrap().payload() != &"last" {
            received += 1;
        }
        received + latest.missed()
    });
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..EACH).for_each(|_| _ = bus.publish_blocking("k", "early")));
        }
    });
    bus.publish_blocking("k", "last").unwrap();
    assert_eq!(reader.join().unwrap(), 2 * EACH);
}

#[test]
fn disconnect_ends_a_subscription_that_falls_behind_after_what_it_has() {
    let bus = Bus::new();
    let [mut slow, mut quick] = [2, 9].map(|capacity| open(&bus, capacity, Overflow::Disconnect));
    let reached = [1, 2, 3].map(|number| bus.publish("k", number).now_or_never().unwrap().unwrap());
    assert_eq!((reached, slow.recv_blocking().unwrap().payload()), ([2, 2, 1], &1));
    assert_eq!(bus.publish_blocking("k", 4), Ok(1), "room does not bring it back");
    assert_eq!((all(&mut slow), slow.missed()), (vec![2], 1));
    drop(bus);
    assert_eq!((all(&mut quick), quick.missed()), (vec![1, 2, 3, 4], 0));
}

#[test]
fn a_dropped_subscription_lets_a_waiting_publisher_go() {
    let bus = Bus::new();
    let full = open(&bus, 1, Overflow::Wait);
    bus.publish_blocking("k", 1).unwrap();
    let (polled, is_waiting) = mpsc::channel();
    thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let mut waiting = pin!(bus.publish("k", 2));
            block_on(futures::future::poll_fn(|task| {
                let poll = waiting.poll_unpin(task);
                polled.send(()).unwrap();
                poll
            }))
        });
        is_waiting.recv().unwrap();
        drop(full);
        assert_eq!(publisher.join().unwrap(), Ok(0));
    });
}

#[test]
fn a_dropped_subscription_drops_the_messages_that_it_had() {
    let (bus, payload) = (Bus::new(), Arc::new(()));
    for overflow in POLICIES {
        let subscription = open(&bus, 2, overflow);
        bus.publish_blocking("k", payload.clone()).unwrap();
        drop(subscription);
        assert_eq!(Arc::strong_count(&payload), 1, "{overflow:?}");
    }
}

#[test]
fn a_group_shares_its_messages_and_waits_only_when_every_member_is_full() {
    let bus = Bus::new();
    let mut members = [1, 20, 79].map(|capacity| join(&bus, capacity));
    (0..100).for_each(|job| assert_eq!(bus.publish("k", job).now_or_never(), Some(Ok(1))));
    assert!(bus.publish("k", 100).now_or_never().is_none());
    let mut jobs: Vec<_> = members.iter_mut().flat_map(queued).collect();
    jobs.sort_unstable();
    assert!(jobs.into_iter().eq(0..100));
}

#[test]
fn a_message_that_waits_for_a_member_goes_to_another_if_that_one_leaves() {
    let bus = Bus::new();
    let leaving = join(&bus, 1);
    bus.publish_blocking("k", 1).unwrap();
    let mut waiting = pin!(bus.publish("k", 2));
    assert!(waiting.as_mut().now_or_never().is_none());
    let mut staying = join(&bus, 1);
    drop(leaving);
    assert_eq!((block_on(waiting), queued(&mut staying)), (Ok(1), vec![2]));
}

#[test]
fn streams_end_when_the_last_bus_has_gone_and_they_are_drained() {
    for overflow in POLICIES {
        let bus = Bus::new();
        let (last, mut subscription) = (bus.clone(), open(&bus, 2, overflow));
        drop(bus);
        assert!(subscription.next().now_or_never().is_none(), "a clone is left");
        let reader = thread::spawn(move || {
            let payloads: Vec<_> =
                block_on(subscription.by_ref().map(|it| *it.payload()).collect());
            (payloads, subscription.recv_blocking().is_none())
        });
        (1..=2).for_each(|number| _ = last.publish_blocking("k", number));
        drop(last);
        assert_eq!(reader.join().unwrap(), (vec![1, 2], true), "{overflow:?}");
    }
}

#[test]
fn the_drop_of_a_lost_payload_may_use_the_bus() {
    struct Reports(Option<Bus<Reports>>);

    impl Drop for Reports {
        fn drop(&mut self) {
            if let Some(bus) = &self.0 {
                drop(bus.subscribe_blocking("other"));
                bus.publish_blocking("k", Reports(None)).unwrap();
            }
        }
    }

    let bus = Bus::new();
    let latest = open(&bus, 1, Overflow::DropOldest);
    bus.publish_blocking("k", Reports(Some(bus.clone()))).unwrap();
    bus.publish_blocking("k", Reports(None)).unwrap();
    assert_eq!(latest.missed(), 2);
    bus.publish_blocking("k", Reports(Some(bus.clone()))).unwrap();
    drop(latest);
}

#[test]
fn debug_output_shows_the_state_that_helps_to_find_a_stall() {
    let bus = Bus::new();
    let builder = bus.subscription("k").capacity(2).overflow(Overflow::DropOldest);
    assert_eq!(
        format!("{builder:?}"),
        r#"SubscriptionBuilder { pattern: "k", group: None, capacity: 2, overflow: DropOldest }"#
    );
    let mut slow = builder.open_blocking().unwrap();
    (1..=3).for_each(|number| assert_eq!(bus.publish_blocking("k", number), Ok(1)));

    assert_eq!(format!("{bus:?}"), "Bus { subscriptions: 1 }");
    assert_eq!(format!("{slow:?}"), r#"Subscription { pattern: "k", queued: 2, missed: 1, .. }"#);
    let message = slow.recv_blocking().unwrap();
    assert_eq!(format!("{message:?}"), r#"Message { key: "k", payload: 2 }"#);
}
