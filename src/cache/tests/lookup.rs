use crate::cache::owners::Miss;
use crate::cache::{Call, Owner, ThisThread};
use crate::{Config, RouteCache, Router};

fn router(bindings: u32) -> Router<u32> {
    Router::load(Config::default(), (0..bindings).map(|to| (format!("{to}.#"), to))).unwrap()
}

/// Routes the keys of these numbers, and gives the hits.
fn hits(router: &Router<u32>, cache: &mut RouteCache, numbers: impl Iterator<Item = u32>) -> u64 {
    let before = cache.hits();
    numbers.for_each(|number| drop(router.route_cached(format!("0.{number}"), cache).unwrap()));
    cache.hits() - before
}

#[test]
fn a_cache_that_gains_nothing_looks_at_few_calls_and_counts_them_all() {
    fn looks(owner: &mut impl Owner, router: &Router<u32>) -> usize {
        let table = &*router.snapshot().table;
        let looks_at = |number: &u32| {
            let key = number.to_string();
            let (_, recalled) = owner.recall(table.router(), Call::Route, key.as_bytes(), || table);
            let miss = recalled.err().unwrap();
            assert!(owner.learn(table, Call::Route, key.as_bytes(), miss).is_none());
            matches!(miss, Miss::Looked)
        };
        (0..20_000).filter(looks_at).count()
    }
    let (router, mut cache) = (router(1), RouteCache::new(16_384));
    // A new cache looks at as many calls as it has room for keys.
    assert!((16_450..16_550).contains(&looks(&mut cache, &router)));
    assert!((16_450..16_550).contains(&looks(&mut ThisThread { is_enabled: true }, &router)));
    assert_eq!(looks(&mut ThisThread { is_enabled: false }, &router), 0);
    assert_eq!(format!("{cache:?}"), "RouteCache { keys: 0, hits: 0, misses: 20000, .. }");
}

#[test]
fn a_cache_that_is_larger_than_the_table_needs_most_keys_to_hit() {
    for (bindings, kept, is_worthwhile) in [(1, 1000, true), (1, 4500, false), (5000, 4500, true)] {
        let (router, mut cache) = (router(bindings), RouteCache::new(2 * kept as usize));
        hits(&router, &mut cache, (0..kept).flat_map(|number| [number; 4]));
        let mut half_of_them_new = (0..).flat_map(|number| [number % kept, 10_000 + number]);
        hits(&router, &mut cache, half_of_them_new.by_ref().take(30_000));
        let hits = hits(&router, &mut cache, half_of_them_new.take(4000));
        assert_eq!(hits > 1400, is_worthwhile, "{hits} hits of {kept} keys");
    }
}

#[test]
fn keys_that_repeat_are_learnt_after_a_long_flood_of_others() {
    let (router, mut cache) = (router(1), RouteCache::new(1024));
    let table = &*router.snapshot().table;
    for number in 0..600_000u32 {
        assert!(cache.answer(table, Call::Route, &number.to_le_bytes()).is_none());
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let mut route = |calls| hits(&router, &mut cache, (0..calls).map(|_| rng.u32(..300)));
    route(40_000);
    assert!(route(1000) > 950);
}

#[test]
fn a_key_is_answered_and_kept_from_its_second_call() {
    let (router, mut cache) = (router(1), RouteCache::new(16));
    let table = &*router.snapshot().table;
    let is_answered = [(); 3].map(|()| cache.answer(table, Call::Route, b"0.a").is_some());
    assert_eq!(is_answered, [false, true, true]);
    assert_eq!(format!("{cache:?}"), "RouteCache { keys: 1, hits: 1, misses: 2, .. }");
}

#[test]
fn a_stale_answer_earns_its_refresh_only_if_it_was_given() {
    // Each round changes the hot key's answer, routes that key so many times, and then some others.
    let hits_of_last_rounds = |times: usize, others: usize| {
        let (router, mut cache, mut new_keys) = (router(1), RouteCache::new(64), 1..);
        let mut round = |to: u32| {
            router.bind("0.0", to).unwrap();
            router.unbind("0.0", &to).unwrap();
            let keys = std::iter::repeat_n(0, times).chain(new_keys.by_ref().take(others));
            hits(&router, &mut cache, keys)
        };
        (1..=1100).for_each(|to| _ = round(to));
        let in_rounds: u64 = (1101..=1200).map(&mut round).sum();
        (in_rounds, hits(&router, &mut cache, [0; 20].into_iter()))
    };
    // A hit and a refresh together pay for six misses, which a hit alone does not.
    assert_eq!(hits_of_last_rounds(2, 5), (100, 20));
    // A key that is stale every time pays for nothing, so the cache comes to skip calls.
    assert!(hits_of_last_rounds(1, 1).1 < 20);
}
