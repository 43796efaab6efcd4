//! A cache on the real table. It shares two things with the writer: the stamps, which both use with
//! no ordering of their own, and the flag by which it asks for them. Its reports of misses only steer
//! the writer's choice of an anchor, so they are ordinary atomics that loom does not explore.

use crate::cache::{RouteCache, ThisThread};
use crate::editors::real::Change::{Bind, Unbind};
use crate::editors::real::{
    BOTH_ENDS, Broker, MANY, ONE, OTHER, STAMP_LIFETIME, WORD, route_cached,
};
use crate::explore::{Preemptions, explore_with_a_large_stack as explore};

const STALE: &str = "a cache gave another version's answer";

/// A cache that has the key, and has asked for stamps.
fn warm_cache(broker: &Broker<u8>) -> RouteCache {
    let mut cache = RouteCache::new(1);
    for _ in 0..2 {
        route_cached(&broker.swap.load(), &mut cache);
    }
    cache
}

/// A reader routes twice through its cache, while two commits change the answer.
pub fn a_cached_route_sees_every_commit() {
    explore(Preemptions::AtMost(3), || {
        let broker = Broker::<u8>::open();
        let mut cache = warm_cache(&broker);
        let reader = broker
            .spawn(move |broker| [(); 2].map(|()| route_cached(&broker.swap.load(), &mut cache)));
        broker.commit(&[Bind(ONE, 4)]);
        broker.commit(&[Bind(WORD, 5)]);
        reader.join().unwrap().iter().for_each(|delivery| broker.check(delivery, STALE));
    });
}

/// Two threads route through their own caches, as the plain calls do, while a pattern with a choice
/// of anchors comes and goes. A miss that either reports makes the writer stamp the other anchor.
pub fn each_threads_cache_sees_every_commit() {
    explore(Preemptions::AtMost(2), || {
        let broker = Broker::<u8>::open();
        let route = |broker: &Broker<u8>| {
            route_cached(&broker.swap.load(), &mut ThisThread { is_enabled: true })
        };
        let mut deliveries = vec![route(&broker), route(&broker)];
        let reader = broker.spawn(move |broker| [(); 3].map(|()| route(broker)));
        for change in [Bind(BOTH_ENDS, 4), Unbind(BOTH_ENDS, 4)] {
            broker.commit(&[change]);
            deliveries.push(route(&broker));
        }
        deliveries.extend(reader.join().unwrap());
        deliveries.iter().for_each(|delivery| broker.check(delivery, STALE));
    });
}

/// A cache asks for stamps at any moment of a batch, whose first change alone concerns its key.
pub fn stamps_may_be_asked_for_at_any_moment() {
    explore(Preemptions::AtMost(3), || {
        let broker = Broker::<u8>::open();
        let writer = broker.spawn(|broker| broker.commit(&[Bind(ONE, 4), Bind(OTHER, 5)]));
        let mut cache = warm_cache(&broker);
        writer.join().unwrap();
        broker.check(&route_cached(&broker.swap.load(), &mut cache), STALE);
    });
}

/// One cache goes between the current table and a snapshot from any moment. Meanwhile the array of
/// stamps grows old, and the commit that changes the answer replaces it.
pub fn a_cache_serves_snapshots_of_any_age() {
    explore(Preemptions::AtMost(2), || {
        let broker = Broker::<u8>::open();
        let mut cache = warm_cache(&broker);
        let reader = broker.spawn(|broker| broker.swap.load_full());
        (0..STAMP_LIFETIME).for_each(|client| broker.commit(&[Bind(OTHER, 10 + client as u8)]));
        broker.commit(&[Unbind(MANY, 3)]);
        broker.commit(&[Unbind(WORD, 1)]);

        let snapshot = reader.join().unwrap();
        broker.check(&route_cached(&broker.swap.load(), &mut cache), STALE);
        broker.check(&route_cached(&snapshot, &mut cache), STALE);
    });
}
