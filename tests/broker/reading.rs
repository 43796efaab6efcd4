//! `matches_many`, `value` and `patterns`.

use topicswap::{Config, Dialect, Matches, Router};

use crate::probe::{Calls, calls_in, probe};
use crate::{router, sorted};

#[test]
fn matches_many_gives_what_matches_does_in_order() {
    let bindings = (0..3000).map(|n| (format!("site/{}/+", n % 500), n, n * 2));
    let router: Router<u32, u32> = Router::load(Config::new(Dialect::Mqtt), bindings).unwrap();
    router.join("site/+/temp", "crew", 1, 0).unwrap();
    let snapshot = router.snapshot();
    let key = |n: usize| format!("site/{}/{}", n * 7, ["temp", "door", "#", "temp", "a/b"][n % 5]);
    let summary = |matches: Matches<u32, u32>| {
        let plain = sorted(matches.iter().map(|b| (b.pattern(), *b.destination(), *b.value())));
        (plain, matches.groups().count(), matches.version())
    };
    for count in [0, 1, 15, 16, 17, 100] {
        let keys: Vec<_> = (0..count).map(key).collect();
        let mut found = Vec::new();
        snapshot.matches_many(&keys, |index, matches| found.push((index, matches.map(summary))));
        let one_by_one = keys.iter().map(|key| snapshot.matches(key).map(summary));
        assert_eq!(found, one_by_one.enumerate().collect::<Vec<_>>());
    }
    assert_eq!(summary(snapshot.matches(key(0)).unwrap()).0.len(), 6);
}

#[test]
fn value_is_that_of_exactly_one_plain_binding_in_its_version() {
    let router = router(Dialect::Amqp);
    router.bind_with("a.*", 1, "old").unwrap();
    router.bind_with("b", 2, "other").unwrap();
    router.join("a.*", "crew", 3, "shared").unwrap();
    let older = router.snapshot();
    router.bind_with("a.*", 1, "new").unwrap();
    let newer = router.snapshot();

    assert_eq!(
        [older.value("a.*", &1), newer.value("a.*", &1)],
        [Ok(Some(&"old")), Ok(Some(&"new"))]
    );
    for (pattern, destination) in [("a.b", 1), ("a.#", 1), ("a.*", 2), ("a.*", 3), ("a.*", 4)] {
        assert_eq!(newer.value(pattern, &destination), Ok(None), "{pattern} {destination}");
    }
}

#[test]
fn value_finds_each_of_a_long_list_with_one_hash() {
    let bindings = (0..20_000).map(|n| ("all", probe(2 * n), n));
    let snapshot = Router::load(Config::default(), bindings).unwrap().snapshot();
    for n in 0..20_000 {
        let (bound, absent) = (probe(2 * n), probe(2 * n + 1));
        let calls = calls_in(|| assert_eq!(snapshot.value("all", &bound), Ok(Some(&n))));
        assert_eq!(calls, Calls { hashes: 1, drops: 0 });
        assert_eq!(snapshot.value("all", &absent), Ok(None));
    }
}

#[test]
fn patterns_gives_each_once_whatever_its_groups() {
    let router = router(Dialect::Amqp);
    assert_eq!(router.snapshot().patterns().count(), 0);
    let mut expected = Vec::new();
    for n in 0..1000 {
        let pattern = format!("{n}.#");
        // The bits of `n` say which of the four it has.
        for (bit, group) in [None, None, Some("crew"), Some("audit")].into_iter().enumerate() {
            match group {
                _ if n >> bit & 1 == 0 => continue,
                None => router.bind(&pattern, bit as u32).unwrap(),
                Some(group) => router.join(&pattern, group, 0, ()).unwrap(),
            };
        }
        expected.extend((n % 16 != 0).then_some(pattern));
    }
    let found = sorted(router.snapshot().patterns().map(|pattern| pattern.to_string()));
    assert_eq!(found, sorted(expected));
}
