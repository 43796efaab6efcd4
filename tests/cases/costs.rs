//! What calls allocate. What a commit *copies* is counted in `src/table/tests/work.rs`: it goes to
//! blocks that are reused, which the allocator does not see.

use std::thread;

use mockalloc::record_allocs;
use topicswap::{Config, Router};

use crate::{DIALECTS, spelled};

#[test]
fn a_warm_route_allocates_nothing_up_to_16_destinations_and_once_beyond() {
    for (dialect, is_cached) in DIALECTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        // One list; and several, in which each destination comes up again and again.
        for patterns in [&["a.b.c"][..], &["a.b.c", "a.*.c", "*.b.*", "a.#", "#"]] {
            for destinations in [0, 1, 15, 16, 17, 1000] {
                let router: Router<u32> =
                    Router::with_config(Config::new(dialect).with_thread_cache(is_cached));
                for pattern in patterns {
                    let pattern = spelled(pattern, dialect);
                    router.commit((0..destinations).map(|id| (&pattern, id)).collect()).unwrap();
                }
                let (key, snapshot) = (spelled("a.b.c", dialect), router.snapshot());
                let count = |routes: topicswap::Routes<u32>| {
                    assert_eq!(routes.iter().count(), destinations as usize);
                };
                let calls: [&(dyn Fn() + Sync); 4] = [
                    &|| count(router.route(&key).unwrap()),
                    &|| count(snapshot.route(&key).unwrap()),
                    &|| snapshot.route_many(&[&key], |_, routes| count(routes.unwrap())),
                    &|| assert_eq!(router.has_match(&key), Ok(destinations > 0)),
                ];
                for (index, call) in calls.into_iter().enumerate() {
                    // A new thread's cache has no other keys, and keeps this one the second time.
                    let warm = || {
                        (0..=u8::from(is_cached)).for_each(|_| call());
                        record_allocs(call).num_allocs()
                    };
                    let made = thread::scope(|scope| scope.spawn(warm).join().unwrap());
                    let allowed = u64::from(destinations > 16 && !is_cached);
                    assert!(
                        made <= allowed,
                        "call {index}, {dialect} {patterns:?} × {destinations}: {made}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_million_unique_keys_leave_nothing_behind() {
    use std::io::Write;

    let router: Router<u32> = Router::new();
    router
        .commit([("order.*.paid", 1), ("#.paid", 2), ("#.x.#", 3)].into_iter().collect())
        .unwrap();
    let mut key = Vec::new();
    let mut route = |id: u32| {
        key.clear();
        write!(key, "order.{id:020}.paid").unwrap();
        assert_eq!(router.route(&key).unwrap().len(), 2);
    };
    route(0);
    let before = router.stats();
    assert_eq!(record_allocs(|| (1..=1_000_000).for_each(route)).num_allocs(), 0);
    assert_eq!(router.stats(), before);
}

#[test]
fn a_vast_walk_and_a_small_one_by_turns_allocate_nothing() {
    let router: Router<u32> = Router::with_config(Config::default().with_thread_cache(false));
    for words in 1..=10 {
        router.bind("a.".repeat(words) + &"#.".repeat(100) + "z", 1).unwrap();
    }
    router.bind("b.#.z", 1).unwrap();
    let keys = ["a.".repeat(10) + "z", "b.z".into()];
    let route_both = || keys.iter().for_each(|key| assert_eq!(router.route(key).unwrap().len(), 1));
    route_both();
    assert_eq!(record_allocs(|| (0..20).for_each(|_| route_both())).num_allocs(), 0);
}
