//! What the bus leaves in its router. `tests/bus.rs` checks all that a program can see.

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use futures::executor::block_on;
use mockalloc::record_allocs;

use super::{Bus, Subscriber};
use crate::{Batch, Config};

/// The number of bindings, once all that is queued has been applied.
fn bindings(bus: &Bus<u32>) -> usize {
    bus.router.commit(Batch::new()).unwrap();
    bus.router.stats().bindings
}

/// Runs `work` while no change can be applied.
fn while_locked<R>(bus: &Bus<u32>, work: impl FnOnce() -> R) -> R {
    bus.router.inspect(|_| work())
}

#[test]
fn subscribers_to_the_same_text_are_different_destinations() {
    let (patterns, hasher) = (["k", "k"].map(|it| Arc::new(it.to_owned())), RandomState::new());
    let [one, same, other] = [0, 0, 1].map(|at| Subscriber::<u32>::equal_to(&patterns[at]));
    assert!(one == same && one != other);
    assert_eq!(hasher.hash_one(&one), hasher.hash_one(same));
    assert_ne!(hasher.hash_one(one), hasher.hash_one(other));
}

#[test]
fn a_message_for_a_lone_subscriber_to_its_key_allocates_nothing() {
    let bus = Bus::with_config(Config::default().with_thread_cache(false));
    let mut lone = bus.subscribe_blocking("k").unwrap();
    let mut pass = || {
        bus.publish_blocking("k", 1).unwrap();
        assert_eq!(lone.recv_blocking().unwrap().key(), "k");
    };
    pass();
    assert_eq!(record_allocs(pass).num_allocs(), 0);
}

#[test]
fn a_publisher_that_waits_holds_no_table() {
    let bus = Bus::new();
    let mut slow = bus.subscription("k").capacity(1).open_blocking().unwrap();
    bus.publish_blocking("k", 1).unwrap();
    let mut waiting = pin!(bus.publish("k", 2));
    assert!(waiting.as_mut().now_or_never().is_none());

    let _replaces_the_table = bus.subscribe_blocking("other").unwrap();
    assert_eq!(bus.router.stats().pinned_generations, 0);
    slow.recv_blocking().unwrap();
    assert_eq!(block_on(waiting), Ok(1));
}

#[test]
fn dropping_200_000_subscriptions_waits_for_no_writer_and_unbinds_them_all() {
    let bus = Bus::with_config(Config::default().with_max_pending(1));
    let subscribe = |number| bus.subscribe_blocking(format!("user.{number}")).unwrap();
    let subscriptions: Vec<_> = (0..200_000).map(subscribe).collect();
    while_locked(&bus, || {
        drop(subscriptions);
        assert_eq!(bus.router.stats().bindings, 200_000);
        assert_eq!(bus.publish_blocking("user.7", 1), Ok(0));
    });
    assert_eq!(bindings(&bus), 0);
}

#[test]
fn a_dropped_member_that_is_still_bound_takes_no_share() {
    use super::Overflow::{Disconnect, DropOldest, Wait};
    use crate::Dialect::{Amqp, Nats};

    // In AMQP the same name on another pattern is another group. In NATS it is the same one.
    let dialects = [(Amqp, "jobs.#", 2), (Nats, "jobs.>", 1)];
    for ((dialect, other_pattern, groups), left) in
        dialects.into_iter().flat_map(|dialect| [0, 1, 2].map(|left| (dialect, left)))
    {
        let bus = Bus::with_config(Config::new(dialect));
        let join = |(pattern, name)| bus.subscription(pattern).group(name);
        let memberships = [("jobs.*", "crew"), (other_pattern, "crew"), ("jobs.*", "audit")];
        let [mut same, mut other, mut audit] =
            memberships.map(|membership| join(membership).open_blocking().unwrap());
        let leaving = [Wait, DropOldest, Disconnect]
            .map(|overflow| join(memberships[left]).overflow(overflow).open_blocking().unwrap());
        while_locked(&bus, || {
            drop(leaving);
            (0..100)
                .for_each(|job| assert_eq!(bus.publish_blocking("jobs.a", job), Ok(groups + 1)));
        });
        drop(bus);
        let [same, other, audit] = [&mut same, &mut other, &mut audit]
            .map(|member| std::iter::from_fn(|| member.recv_blocking()).count());
        assert_eq!((same + other, audit), (100 * groups, 100));
        assert!(same <= 100 && other <= 100);
    }
}

#[test]
fn a_cancelled_subscribe_leaves_nothing_bound() {
    let bus = Bus::new();
    while_locked(&bus, || assert!(bus.subscribe("queued").now_or_never().is_none()));
    assert_eq!(bindings(&bus), 0);

    let mut applied = Box::pin(bus.subscribe("applied"));
    while_locked(&bus, || assert!(applied.as_mut().now_or_never().is_none()));
    assert_eq!(bindings(&bus), 1);
    drop(applied);
    assert_eq!(bindings(&bus), 0);
}

#[test]
fn a_member_that_closes_gets_all_that_it_was_sent_and_the_rest_goes_to_the_others() {
    use super::Overflow::{Disconnect, DropOldest, Wait};

    for overflow in [Wait, DropOldest, Disconnect] {
        let bus = Bus::new();
        let join = || bus.subscription("jobs").group("crew").overflow(overflow).open_blocking();
        let publish = |job| assert_eq!(bus.publish_blocking("jobs", job), Ok(1));
        let mut leaving = join().unwrap();
        (0..10).for_each(publish);
        let mut staying = join().unwrap();

        // It stays bound until the lock is free, so it may be sent some of these.
        while_locked(&bus, || {
            leaving.close();
            (10..100).for_each(publish);
        });
        let mut done = Vec::from_iter(std::iter::from_fn(|| leaving.recv_blocking()));
        assert_eq!(bindings(&bus), 1);
        (100..110).for_each(publish);
        drop(bus);
        done.extend(std::iter::from_fn(|| staying.recv_blocking()));

        let mut jobs = Vec::from_iter(done.iter().map(|it| *it.payload()));
        jobs.sort_unstable();
        assert_eq!(jobs, Vec::from_iter(0..110));
    }
}

#[test]
fn a_publisher_that_waits_for_a_closed_subscription_is_still_heard() {
    let bus = Bus::new();
    let mut slow = bus.subscription("k").capacity(1).open_blocking().unwrap();
    bus.publish_blocking("k", 1).unwrap();
    let mut waiting = Box::pin(bus.publish("k", 2));
    assert!(waiting.as_mut().now_or_never().is_none());

    slow.close();
    assert_eq!(slow.recv_blocking().unwrap().payload(), &1);
    assert_eq!(slow.recv_blocking().unwrap().payload(), &2);
    assert_eq!(block_on(waiting), Ok(1));
    assert!(slow.recv_blocking().is_none());
}
