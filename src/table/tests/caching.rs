//! Caches against the walk and against the model, neither of which goes through a cache. The routers
//! are tiny: their blocks move and their ids are used again all the time, and an array of stamps
//! lasts forty commits.

use std::collections::BTreeSet;

use super::model::{Boxed, Dice, Object, listed};
use super::sorted;
use super::trial::Trial;
use crate::cache::{Owner, ThisThread};
use crate::{Config, Dialect, Matches, RouteCache, Router, Snapshot};

const DIALECTS: [Dialect; 4] = [Dialect::Amqp, Dialect::Amqp, Dialect::Mqtt, Dialect::Nats];

/// The hits and the misses of this thread's cache so far.
pub fn thread_counts() -> (u64, u64) {
    ThisThread { is_enabled: true }.with(|cache| (cache.hits(), cache.misses())).unwrap()
}

/// Mostly short, and now and then with more words or bytes than an entry has room for.
pub fn key(dice: &mut Dice) -> String {
    let parts = Vec::from_iter((0..dice.rng.usize(..6).max(3) - 2).map(|_| dice.text(false)));
    parts.join(&char::from(dice.dialect.separator()).to_string())
}

/// `snapshot` is of a router that does not use the thread's cache.
pub fn check<D: Object, V: Object>(snapshot: &Snapshot<D, V>, key: &str, cache: &mut RouteCache) {
    let expected = match snapshot.matches(key) {
        Ok(matches) => matches,
        Err(error) => {
            assert_eq!(snapshot.route_cached(key, cache).err(), Some(error.clone()));
            return assert_eq!(snapshot.matches_cached(key, cache).err(), Some(error));
        }
    };
    // Once a pattern has been asked for, the cache keeps another form of the key's answer.
    let delivered = |matches: &Matches<'_, D, V>| {
        sorted(matches.iter().map(|it| (it.destination().number(), it.value().number())))
    };
    let contents = |matches: &Matches<'_, D, V>| {
        let groups = matches.groups().map(|group| {
            let in_order: Vec<_> = group.iter().map(|it| it.destination().number()).collect();
            (in_order, listed(group.iter()))
        });
        let cursors = sorted(matches.iter().map(|binding| binding.cursor().to_string()));
        (listed(matches), Vec::from_iter(groups), cursors, matches.is_empty(), matches.version())
    };
    let (plain, groups, ..) = contents(&expected);
    let remembered = snapshot.matches_cached(key, cache).unwrap();
    assert_eq!(delivered(&remembered), delivered(&expected));
    if key.len() % 16 < snapshot.version() as usize / 4 {
        assert_eq!(contents(&remembered.most_specific()), contents(&expected.most_specific()));
        assert_eq!(contents(&remembered), contents(&expected));
    }

    let routes = sorted(snapshot.route_cached(key, cache).unwrap().iter().map(D::number));
    let plain: BTreeSet<_> = plain.iter().map(|((.., to), _)| *to).collect();
    let chosen: Vec<_> = routes.iter().filter(|to| !plain.contains(to)).collect();
    assert!(routes.is_sorted_by(|a, b| a < b) && routes.len() == plain.len() + chosen.len());
    assert!(chosen.len() <= groups.len(), "{key:?} reached {routes:?}");
    assert!(chosen.iter().all(|to| groups.iter().any(|(members, _)| members.contains(to))));
    assert!(groups.iter().all(|(members, _)| members.iter().any(|to| routes.contains(to))));
}

/// One cache serves two routers of different dialects, and their old snapshots. Gives its hits on
/// the first look after each commit.
fn run<D: Object, V: Object>(seed: u64, mask: u64, mut cache: RouteCache) -> u64 {
    let mut trials = [seed, seed + 1].map(|seed| {
        let config = Config::new(DIALECTS[seed as usize % 4]).with_thread_cache(false);
        Trial::<D, V>::with_config(seed, config, mask)
    });
    let keys: Vec<_> = (0..10).map(|n| key(&mut trials[n % 2].dice)).collect();
    let mut hits = 0;
    for bind_percent in [95, 60, 10].into_iter().flat_map(|percent| [percent; 35]) {
        for trial in &mut trials {
            trial.step(bind_percent);
            let (current, before) = (trial.router.snapshot(), cache.hits());
            keys.iter().for_each(|key| check(&current, key, &mut cache));
            hits += cache.hits() - before;
            let rng = &mut trial.dice.rng;
            let (_, old) = rng.choice(&trial.held).unwrap();
            keys.iter().filter(|_| rng.u8(..4) == 0).for_each(|key| check(old, key, &mut cache));
        }
    }
    assert_eq!(thread_counts(), (0, 0), "the oracle went through a cache");
    hits
}

#[test]
fn a_cache_gives_the_uncached_answers_and_outlasts_commits() {
    for seed in 0..4 {
        let hits = run::<u32, ()>(seed, u64::MAX, RouteCache::new(64))
            + run::<Boxed, u32>(seed + 4, u64::MAX, RouteCache::new(64));
        assert!(hits > 1000, "{hits} hits");
    }
}

#[test]
fn a_cache_is_right_when_it_is_full_and_when_hashes_collide() {
    assert!(run::<u32, Boxed>(8, u64::MAX, RouteCache::new(12)) > 0);
    assert!(run::<u32, u32>(9, u64::MAX, RouteCache::new(64).with_max_bytes(8 << 10)) > 0);
    assert!(run::<u32, u32>(10, 3 << 62, RouteCache::new(64)) > 0);
    assert_eq!(run::<u32, u32>(11, u64::MAX, RouteCache::new(0)), 0);
}

/// Four routers share the thread's cache. Gives its hits.
fn run_plain_calls<D: Object, V: Object>(seed: u64) -> u64 {
    let mut trials = DIALECTS.map(|dialect| Trial::<D, V>::new(seed, dialect, u64::MAX));
    let keys = trials.each_mut().map(|trial| [(); 6].map(|()| key(&mut trial.dice)));
    let before = thread_counts().0;
    for bind_percent in [95, 60, 10].into_iter().flat_map(|percent| [percent; 25]) {
        for (trial, keys) in trials.iter_mut().zip(&keys) {
            trial.step(bind_percent);
            let Trial { router, dice, model, held, .. } = trial;
            keys.iter().for_each(|key| model.check_key(&router.snapshot(), dice.dialect, key));
            let (old_model, old) = dice.rng.choice(&*held).unwrap();
            old_model.check_key(old, dice.dialect, dice.rng.choice(keys).unwrap());
        }
    }
    thread_counts().0 - before
}

#[test]
fn the_plain_calls_give_the_models_answers_from_the_threads_cache() {
    let hits = run_plain_calls::<u32, ()>(1) + run_plain_calls::<Boxed, u32>(2);
    assert!(hits > 3000, "{hits} hits");
}

#[test]
fn thousands_of_routers_share_a_threads_cache() {
    let routers = (0..3000).map(|to| Router::load(Config::default(), [("a.*", to)]).unwrap());
    let routers: Vec<Router<u32>> = routers.collect();
    for _ in 0..50 {
        for (router, to) in routers.iter().zip(0..) {
            assert!(router.route("a.b").unwrap().iter().eq(&[to]));
        }
    }
    let (hits, misses) = thread_counts();
    assert!(hits > misses, "{hits} hits and {misses} misses");
}

#[test]
fn a_burst_keeps_its_order_whichever_keys_are_remembered_or_refused() {
    let bindings = (0..8).map(|to| (format!("k/{to}/#"), to));
    let router: Router<u32> = Router::load(Config::new(Dialect::Mqtt), bindings).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let (keys, expected): (Vec<_>, Vec<_>) = (0..500)
        .map(|number| match (rng.u8(..8), rng.u32(..8)) {
            (0, _) => ("k/+".to_owned(), None),
            (1..3, to) => (format!("k/{to}/{number}"), Some(to)),
            (_, to) => (format!("k/{to}"), Some(to)),
        })
        .unzip();
    let (mut routed, mut matched) = (Vec::new(), Vec::new());
    router.snapshot().route_many(&keys, |index, routes| {
        routed.push((index, routes.ok().map(|routes| *routes.iter().next().unwrap())));
    });
    router.snapshot().matches_many(&keys, |index, matches| {
        matched.push((index, matches.ok().map(|it| *it.iter().next().unwrap().destination())));
    });
    let expected = Vec::from_iter(expected.into_iter().enumerate());
    assert_eq!((&routed, &matched), (&expected, &expected));
    assert!(thread_counts().0 > 500);
}
