//! What a cache keeps, and what it takes. The engine's own tests check its answers at random.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use mockalloc::record_allocs;
use topicswap::{Binding, Config, Dialect, RouteCache, Router};

fn reached(router: &Router<u32>, key: &str, cache: &mut RouteCache) -> BTreeSet<u32> {
    router.route_cached(key, cache).unwrap().iter().copied().collect()
}

fn warm(router: &Router<u32>, key: &str, cache: &mut RouteCache) {
    let hits = cache.hits();
    let tries = (0..100).position(|_| {
        reached(router, key, cache);
        cache.hits() > hits
    });
    assert!(tries.is_some(), "{key} is never kept");
}

#[test]
fn a_change_is_seen_wherever_its_literal_words_are() {
    let key = "a.b.c.d.e.f.g.h.i.j.k";
    for pattern in [
        key,
        "a.#",
        "a.b.c.#.k",
        "*.b.#",
        "*.*.*.*.*.*.*.*.*.j.*",
        "#.k",
        "#.j.*",
        "#.a.#",
        "*.#.i.#",
        "a.b.c.d.e.f.g.h.i.j.*",
        "a.*.c.#.f.#.j.k",
        "#",
        "*.#",
    ] {
        let (router, cache) = (Router::new(), &mut RouteCache::new(8));
        warm(&router, key, cache);
        router.bind(pattern, 1).unwrap();
        assert_eq!(reached(&router, key, cache), [1].into(), "{pattern}");
        router.unbind(pattern, &1).unwrap();
        assert_eq!(reached(&router, key, cache), [].into(), "{pattern}");
    }
}

#[test]
fn churn_on_other_topics_leaves_most_answers_in_the_cache() {
    for shape in ["other.N", "order.N.#", "*.N", "#.N"] {
        let (router, cache) = (Router::new(), &mut RouteCache::new(8));
        router.bind("order.*", 0).unwrap();
        warm(&router, "order.paid", cache);
        let before = cache.misses();
        for client in 1..500 {
            router.bind(shape.replace('N', &client.to_string()), client).unwrap();
            assert_eq!(reached(&router, "order.paid", cache), [0].into());
        }
        assert!(cache.misses() - before < 50, "{shape}: {cache:?}");
    }
}

/// The share of hits on 300 users' keys, while a stranger logs in and out between every 1,000 routes.
/// The stranger binds `patterns`, in which `N` stands for the number that `stranger` gives.
fn hits_beside_strangers(key: &str, patterns: &[&str], stranger: fn(u32) -> u32) -> f64 {
    let (router, cache) = (Router::<u32>::new(), &mut RouteCache::new(16_384));
    let of = |text: &str, user: u32| text.replace('N', &user.to_string());
    let log_in = |user| patterns.iter().map(|pattern| (of(pattern, user), user)).collect();
    (0..300).for_each(|user| drop(router.commit(log_in(user)).unwrap()));
    let keys: Vec<_> = (0..300).map(|user| of(key, user)).collect();
    for login in 0..100 {
        router.commit(log_in(1000 + stranger(login))).unwrap();
        router.unbind_all(&(1000 + stranger(login))).unwrap();
        for (key, user) in keys.iter().zip(0..).cycle().take(1000) {
            assert!(router.route_cached(key, cache).unwrap().iter().eq(&[user]));
        }
    }
    cache.hits() as f64 / 100_000.0
}

#[test]
fn a_strangers_login_spares_the_keys_that_share_some_of_its_words() {
    for (key, patterns) in [
        ("user.eu.N", &["user.*.N"][..]),
        ("fleet.eu.N.cfg", &["fleet.*.N.cfg"]),
        ("user.N.eu.inbox", &["user.N.*.inbox"]),
        ("app.user.N.x", &["*.user.N.#"]),
        ("user.eu.N.inbox", &["user.#.N.inbox", "#.N.sent", "user.*.N.*.inbox"]),
        ("a.b.c.d.e.N.f", &["a.b.c.d.e.N.f"]),
    ] {
        for stranger in [|login| login, |_| 0] {
            // Under about one router's seed in a thousand, a lone stranger shares a common word's stamp.
            let hits = || hits_beside_strangers(key, patterns, stranger);
            assert!(hits() > 0.9 || hits() > 0.9, "{patterns:?}");
        }
    }
}

#[test]
fn a_small_table_with_many_keys_gets_more_stamps() {
    let keys: Vec<_> = (0..3000).map(|user| format!("app.eu.u{user}.evt")).collect();
    let later_misses = |()| {
        let (router, cache) = (Router::<u32>::new(), &mut RouteCache::new(16_384));
        let (mut keys, mut misses) = (keys.iter().cycle(), Vec::new());
        for login in 0..200 {
            router.bind(format!("#.s{login}"), 1).and_then(|_| router.unbind_all(&1)).unwrap();
            keys.by_ref().take(1000).for_each(|key| drop(router.route_cached(key, cache).unwrap()));
            misses.push(cache.misses());
        }
        misses[199] - misses[99]
    };
    // Under about one router's seed in a hundred, several strangers share a common word's stamp.
    let mut misses = [(); 5].map(later_misses);
    misses.sort();
    assert!(misses[2] < 15_000, "{misses:?}");
}

#[test]
fn an_old_snapshot_leaves_the_current_answer_in_the_cache() {
    let (router, cache) = (Router::new(), &mut RouteCache::new(8));
    let old = router.snapshot();
    router.bind("a", 1).unwrap();
    warm(&router, "a", cache);
    let before = cache.hits();
    for _ in 0..10 {
        assert!(old.route_cached("a", cache).unwrap().is_empty());
        assert_eq!(reached(&router, "a", cache), [1].into());
    }
    assert_eq!(cache.hits() - before, 10);
}

#[test]
fn a_full_cache_admits_few_of_the_keys_that_come_only_twice() {
    let router = Router::load(Config::default(), (0..5).map(|to| ("reply.*", to))).unwrap();
    let (mut cache, keys) = (RouteCache::new(64), (0..10_000).map(|it| format!("reply.{it}")));
    let keys: Vec<_> = keys.collect();
    let twice = keys.iter().flat_map(|key| [key; 2]);
    // Each answer that is kept allocates, and nothing else does.
    let route = |key| drop(router.route_cached(key, &mut cache).unwrap());
    let admissions = record_allocs(|| twice.for_each(route)).num_allocs();
    assert!((64..500).contains(&admissions), "{admissions}");
}

#[test]
fn a_full_cache_seldom_exchanges_keys_that_all_keep_coming() {
    let router = Router::load(Config::default(), (0..5).map(|to| ("meter.*", to))).unwrap();
    let (mut cache, mut rng) = (RouteCache::new(256), fastrand::Rng::with_seed(1));
    let keys: Vec<_> = (0..400).map(|number| format!("meter.{number}")).collect();
    let mut route_some = || {
        (0..20_000).for_each(|_| drop(router.route_cached(rng.choice(&keys).unwrap(), &mut cache)));
    };
    route_some();
    let admissions = record_allocs(route_some).num_allocs();
    assert!((50..600).contains(&admissions), "{admissions}");
}

#[test]
fn patterns_are_remembered_once_they_have_been_asked_for() {
    // A walk that finds so many rows allocates.
    let patterns = (1..12).map(|words| format!("{}#", "a.".repeat(words)));
    let router = Router::load(Config::default(), patterns.zip(0..)).unwrap();
    let key = ["a"; 12].join(".");
    let ask = || {
        let matches = router.matches(&key).unwrap();
        matches.iter().for_each(|binding| binding.write_pattern(std::io::sink()).unwrap());
        assert!(matches.most_specific().iter().map(|it| *it.destination()).eq([10]));
    };
    assert_ne!(record_allocs(ask).num_allocs(), 0);
    for change in 0..3 {
        router.bind(&key, 0).and_then(|_| router.unbind(&key, &0)).unwrap();
        // The first time, the key must be kept, asked for a pattern, and kept again.
        (0..if change == 0 { 2 } else { 1 }).for_each(|_| ask());
        assert_eq!(record_allocs(ask).num_allocs(), 0);
    }
}

#[test]
fn a_remembered_match_of_any_length_gives_each_binding_once() {
    let router: Router<Arc<u32>, u32> = Router::new();
    for len in 1..150 {
        router.bind_with(["a.*", "*.b"][len as usize % 2], Arc::new(len), 2 * len).unwrap();
        let matches = [(); 3].map(|()| router.matches("a.b").unwrap());
        let read = |it: Binding<'_, Arc<u32>, u32>| (**it.destination(), *it.value());
        let mut rest = matches[2].iter();
        let mut all: Vec<_> = rest.by_ref().take(len as usize / 2).map(read).collect();
        all.extend(rest.clone().map(read));
        all.sort_unstable();
        assert!(all.into_iter().eq((1..=len).map(|to| (to, 2 * to))), "{len} bindings");
    }
}

#[test]
fn a_commit_that_has_returned_is_seen_by_another_threads_cache() {
    let (router, bound) = (Router::<u32>::new(), AtomicU32::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            for client in 0..500 {
                router.bind(["a.*", "#.b", "a.b"][client as usize % 3], client).unwrap();
                bound.store(client + 1, SeqCst);
            }
        });
        let (mut cache, mut least) = (RouteCache::new(8), 0);
        while least < 500 {
            least = bound.load(SeqCst) as usize;
            let routes = router.route_cached("a.b", &mut cache).unwrap();
            assert!(routes.len() >= least && routes.len() as u64 == routes.version());
        }
    });
}

#[test]
fn a_member_is_chosen_anew_for_each_message() {
    for (dialect, groups) in [(Dialect::Nats, 1), (Dialect::Amqp, 2)] {
        let (router, cache) = (Router::with_config(Config::new(dialect)), &mut RouteCache::new(8));
        for member in 0..24 {
            router.join(["jobs.*", "*.print"][member as usize % 2], "crew", member, ()).unwrap();
        }
        let chosen: Vec<_> = (0..1000).map(|_| reached(&router, "jobs.print", cache)).collect();
        assert!(chosen.iter().all(|members| members.len() == groups));
        assert!(chosen.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().eq(0..24));
        assert_eq!((cache.hits(), cache.misses()), (998, 2));
    }
}

#[test]
fn an_idle_cache_keeps_no_table_and_no_destination() {
    let (router, client) = (Router::<Arc<u32>, Arc<u32>>::new(), Arc::new(1));
    router.bind_with("a", client.clone(), client.clone()).unwrap();
    let mut cache = RouteCache::new(8);
    for _ in 0..50 {
        assert_eq!(router.route_cached("a", &mut cache).unwrap().len(), 1);
        assert_eq!(router.matches_cached("a", &mut cache).unwrap().iter().count(), 1);
    }
    router.unbind_all(&client).unwrap();
    assert_eq!((Arc::strong_count(&client), router.stats().pinned_generations), (1, 0));
    // It can go to another thread, and so can be held across an `.await`.
    assert!(thread::spawn(move || cache.hits()).join().unwrap() > 50);
}

#[test]
fn an_empty_cache_and_a_hit_allocate_nothing() {
    assert!(size_of::<RouteCache>() <= 136);
    assert_eq!(record_allocs(|| drop(RouteCache::new(usize::MAX))).num_allocs(), 0);

    let router = Router::load(Config::default(), (0..1000).map(|to| ("all", to))).unwrap();
    let mut cache = RouteCache::new(64);
    warm(&router, "all", &mut cache);
    (0..2).for_each(|_| drop(router.matches_cached("all", &mut cache)));
    let hit = || {
        assert_eq!(router.route_cached("all", &mut cache).unwrap().len(), 1000);
        for binding in &router.matches_cached("all", &mut cache).unwrap() {
            binding.write_pattern(std::io::sink()).unwrap();
        }
    };
    assert_eq!(record_allocs(hit).num_allocs(), 0);
}

/// The bytes that `cache` holds after each of `keys` has come so many times.
fn held_after(mut cache: RouteCache, keys: &[String], times: usize) -> (usize, u64) {
    let router: Router<u32> = Router::with_config(Config::new(Dialect::Mqtt));
    router.commit((0..3000).map(|to| (format!("{}/#", to % 3 * to % 7), to)).collect()).unwrap();
    let route_all = |cache: &mut RouteCache| {
        for key in keys.iter().flat_map(|key| std::iter::repeat_n(key, times)) {
            drop(router.route_cached(key, cache).unwrap());
            drop(router.matches_cached(key, cache).unwrap());
        }
    };
    // The thread's own working memory is not the cache's.
    route_all(&mut RouteCache::new(0));
    (record_allocs(|| route_all(&mut cache)).mem_leaked() as usize, cache.hits())
}

#[test]
fn a_cache_keeps_to_its_bytes_however_long_the_keys_and_answers() {
    let key = |number: usize| format!("{}/{}", number % 9, "x".repeat(number * 997 % 30_000));
    let keys: Vec<_> = (0..100).map(key).collect();
    for (cache, limit) in [
        (RouteCache::new(64), 64 << 10),
        (RouteCache::new(usize::MAX).with_max_bytes(100_000), 100_000),
    ] {
        let (held, hits) = held_after(cache, &keys, 4);
        assert!((limit / 4..=limit).contains(&held) && hits > 0, "{held} of {limit} bytes");
    }
    for limit in [400, 2000, 2600, 5000] {
        let (held, _) = held_after(RouteCache::new(64).with_max_bytes(limit), &keys, 4);
        assert!(held <= limit, "{held} of {limit} bytes");
    }
}

#[test]
fn keys_that_never_repeat_take_about_two_bytes_for_each_key_of_the_limit() {
    let keys: Vec<_> = (0..20_000).map(|number| format!("reply/{number}")).collect();
    let (held, hits) = held_after(RouteCache::new(1024), &keys, 1);
    assert!(held <= 3 * 1024 && hits == 0, "{held} bytes");
}

#[test]
fn a_full_cache_keeps_the_keys_that_are_in_use() {
    let (router, cache) = (Router::new(), &mut RouteCache::new(32));
    warm(&router, "hot", cache);
    let mut misses = 0;
    for number in 0..1000 {
        (0..2).for_each(|_| drop(reached(&router, &number.to_string(), cache)));
        let before = cache.misses();
        reached(&router, "hot", cache);
        misses += cache.misses() - before;
    }
    assert_eq!(misses, 0);
    assert!(format!("{cache:?}").contains("keys: 32"), "{cache:?}");
}

#[test]
fn keys_that_come_in_turn_are_learnt_even_after_a_flood_of_others() {
    let (router, cache) = (Router::new(), &mut RouteCache::new(16_384));
    (0..20_000).for_each(|number| drop(reached(&router, &format!("reply.{number}"), cache)));
    let keys: Vec<_> = (0..5000).map(|number| format!("meter.{number}")).collect();
    let hits_in_pass = |_| {
        let before = cache.hits();
        keys.iter().for_each(|key| drop(reached(&router, key, cache)));
        cache.hits() - before
    };
    let hits: Vec<_> = (0..16).map(hits_in_pass).collect();
    assert!(hits[15] > 4500, "{hits:?}");
}

/// What a new thread holds after it has routed each of `keys` so many times.
fn held_by_thread(config: Config, keys: usize, times: usize) -> u64 {
    let router: Router<u32> = Router::load(config, (0..200).map(|to| ("wide.#", to))).unwrap();
    let route = |number: usize| {
        let key = format!("{}.{number}", ["wide", "narrow"][number % 2]);
        (0..times).for_each(|_| drop(router.route(&key).unwrap()));
    };
    let work = || {
        // The thread's working memory is not the cache's.
        (keys..keys + 2).for_each(route);
        record_allocs(|| (0..keys).for_each(route)).mem_leaked()
    };
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn a_threads_cache_grows_only_with_keys_that_repeat_and_only_to_its_limit() {
    let (on, off) = (Config::default(), Config::default().with_thread_cache(false));
    assert!((3 << 20..=4 << 20).contains(&held_by_thread(on.clone(), 20_000, 3)));
    assert!(held_by_thread(on.clone(), 100, 3) < 100 << 10);
    assert!(held_by_thread(on, 20_000, 1) < 1000);
    assert!(held_by_thread(off, 1000, 3) < 1000);
}

#[test]
fn a_result_borrows_nothing_from_the_cache_so_a_handler_may_route_again() {
    let router = Router::load(Config::default(), (0..50).map(|to| ("a.*", to))).unwrap();
    let results = [(); 4].map(|()| (router.route("a.b").unwrap(), router.matches("a.b").unwrap()));
    for to in &results[3].0 {
        router.unbind("a.*", to).unwrap();
        assert!(!router.route("a.b").unwrap().iter().any(|other| other == to));
    }
    // They outlive the answers that they came from, and go to another thread.
    let check = move || {
        for (routes, matches) in results {
            assert!(routes.iter().copied().collect::<BTreeSet<u32>>().into_iter().eq(0..50));
            assert_eq!(matches.iter().filter(|it| it.pattern().to_string() == "a.*").count(), 50);
        }
    };
    thread::spawn(check).join().unwrap();
}
