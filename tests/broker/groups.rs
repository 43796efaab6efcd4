//! Shared subscriptions and queue groups.

use std::hint::black_box;

use mockalloc::record_allocs;
use topicswap::{Batch, Config, Dialect, Error, Outcome, Router, SyntaxError};

use crate::{DIALECTS, destinations, router, sorted, spelled};

fn join_all(router: &Router<u32>, pattern: &str, members: std::ops::Range<u32>) {
    let mut batch = Batch::new();
    members.for_each(|member| batch.join(pattern, "crew", member, ()));
    router.commit(batch).unwrap();
}

/// Each group that `key` matches, with its members.
fn groups(router: &Router<u32>, key: &str) -> Vec<(String, Vec<u32>)> {
    sorted(router.matches(key).unwrap().groups().map(|group| {
        assert!(group.get(group.len()).is_none() && group.get(usize::MAX).is_none());
        let members = (0..group.len()).map(|index| group.get(index).unwrap());
        assert!(members.clone().all(|member| member.group() == Some(group.name())));
        (group.name().to_owned(), destinations(members))
    }))
}

/// Every one of `0..members` gets its share of `key`, to within seven standard deviations.
fn assert_even(router: &Router<u32>, key: &str, members: usize) {
    let mut counts = vec![0; members];
    for _ in 0..400 * members {
        let routes = router.route(key).unwrap();
        assert_eq!(routes.len(), 1);
        counts[*routes.iter().next().unwrap() as usize] += 1;
    }
    assert!(counts.iter().all(|count| (260..540).contains(count)), "{counts:?}");
}

#[test]
fn messages_spread_evenly_over_small_large_and_thinned_groups() {
    for members in [1, 2, 7, 500] {
        let router = router(Dialect::Amqp);
        join_all(&router, "job.*", 0..3000);
        for member in members..3000 {
            router.leave("job.*", "crew", &member).unwrap();
        }
        assert_even(&router, "job.a", members as usize);
    }
}

#[test]
fn a_nats_group_spreads_evenly_over_members_and_not_over_subjects() {
    let router = router(Dialect::Nats);
    join_all(&router, "job.a", 0..1);
    join_all(&router, "job.*", 1..4);
    join_all(&router, ">", 4..100);
    assert_even(&router, "job.a", 100);
}

#[test]
fn each_protocol_says_what_one_group_is() {
    for dialect in DIALECTS {
        let (router, key) = (router(dialect), spelled("job.a", dialect));
        for (pattern, name, member) in
            [("job.*", "crew", 1), ("job.*", "audit", 2), ("job.#", "crew", 3), ("x", "crew", 4)]
        {
            router.join(spelled(pattern, dialect), name, member, ()).unwrap();
        }
        let group = |name: &str, members: &[u32]| (name.to_owned(), members.to_vec());
        let expected = match dialect {
            Dialect::Nats => vec![group("audit", &[2]), group("crew", &[1, 3])],
            _ => vec![group("audit", &[2]), group("crew", &[1]), group("crew", &[3])],
        };
        assert_eq!(groups(&router, &key), expected);
        router.snapshot().route_many(&[&key; 40], |_, routes| {
            let routes = routes.unwrap();
            let reached = |members: &[u32]| routes.iter().filter(|to| members.contains(to)).count();
            assert_eq!(routes.len(), expected.len());
            assert!(expected.iter().all(|(_, members)| reached(members) == 1));
        });
    }
}

#[test]
fn a_group_is_reached_once_however_many_ways_its_pattern_matches() {
    let router = router(Dialect::Amqp);
    join_all(&router, "#.a.#.a.#", 0..50);
    assert_eq!(groups(&router, "a.a.a.a.a").len(), 1);
    assert_even(&router, "a.a.a.a.a", 50);
}

#[test]
fn every_member_of_a_large_group_has_one_index() {
    let router = router(Dialect::Mqtt);
    join_all(&router, "job", 0..20_000);
    assert_eq!(groups(&router, "job"), [("crew".to_owned(), (0..20_000).collect())]);
}

#[test]
fn members_keep_their_order_while_the_rest_of_the_table_changes() {
    let router = router(Dialect::Nats);
    join_all(&router, "job.a", 0..5);
    join_all(&router, "job.*", 5..200);
    let order = || {
        let matches = router.matches("job.a").unwrap();
        let group = matches.groups().next().unwrap();
        (0..200).map(|index| *group.get(index).unwrap().destination()).collect::<Vec<_>>()
    };
    let before = order();
    router.commit((0..2000).map(|n| (format!("job.{n}"), n)).collect()).unwrap();
    assert_eq!(order(), before);
}

#[test]
fn a_membership_is_apart_from_a_plain_binding() {
    let router = router(Dialect::Mqtt);
    router.join("a", "crew", 1, "shared").unwrap();
    let matches = router.matches("a").unwrap();
    assert!(router.has_match("a").unwrap() && !matches.is_empty() && matches.iter().count() == 0);
    assert_eq!(router.unbind("a", &1).unwrap().outcome(), Outcome::Absent);

    router.bind_with("a", 1, "plain").unwrap();
    assert!(router.route("a").unwrap().iter().eq(&[1]));
    let snapshot = router.snapshot();
    let both = sorted(snapshot.bindings_at("a").unwrap().map(|b| (b.group(), *b.value())));
    assert_eq!(both, [(None, "plain"), (Some("crew"), "shared")]);

    assert_eq!(router.leave("a", "other", &1).unwrap().outcome(), Outcome::Absent);
    assert_eq!(router.leave("a", "crew", &1).unwrap().outcome(), Outcome::Removed);
    assert_eq!(router.snapshot().value("a", &1), Ok(Some(&"plain")));
}

#[test]
fn each_group_has_an_interest_of_its_own() {
    let router = router(Dialect::Amqp);
    assert!(router.bind("a", 1).unwrap().gained_first());
    assert!(router.join("a", "crew", 1, ()).unwrap().gained_first());
    assert!(!router.join("a", "crew", 2, ()).unwrap().gained_first());
    assert_eq!(router.join("a", "crew", 2, ()).unwrap().outcome(), Outcome::Replaced);
    assert!(!router.leave("a", "crew", &1).unwrap().lost_last());

    // Within a batch a gain cancels a loss only in the same group.
    let mut batch = Batch::new();
    batch.leave("a", "crew", 2);
    batch.join("a", "audit", 2, ());
    batch.unbind("a", 1);
    batch.join("a", "crew", 3, ());
    let receipt = router.commit(batch).unwrap();
    let moves = receipt.changes().map(|(_, change)| (change.gained_first(), change.lost_last()));
    assert!(moves.eq([(false, false), (true, false), (false, true), (false, false)]));
    assert!(receipt.groups().eq([Some("crew"), Some("audit"), None, Some("crew")]));
}

#[test]
fn unbind_all_leaves_groups_and_its_receipt_names_them() {
    let router = router(Dialect::Amqp);
    router.bind("a", 1).unwrap();
    router.join("a", "audit", 1, ()).unwrap();
    join_all(&router, "b", 1..3);

    let receipt = router.unbind_all(&1).unwrap();
    let changes = receipt.changes().zip(receipt.groups());
    assert_eq!(
        sorted(changes.map(|((pattern, change), group)| (pattern, group, change.lost_last()))),
        [(&b"a"[..], None, true), (b"a", Some("audit"), true), (b"b", Some("crew"), false)]
    );
    assert!(!router.has_match("a").unwrap());
    assert_eq!(groups(&router, "b"), [("crew".to_owned(), vec![2])]);
}

#[test]
fn a_snapshot_keeps_a_name_that_has_gone_and_the_router_does_not() {
    let router = router(Dialect::Nats);
    router.join("a", "first", 1, ()).unwrap();
    let snapshot = router.snapshot();
    router.unbind_all(&1).unwrap();
    let live_after = |names: std::ops::Range<u32>| {
        for name in names.map(|name| name.to_string()) {
            router.join("a", &name, 1, ()).unwrap();
            router.leave("a", &name, &1).unwrap();
        }
        router.stats().live_bytes
    };
    assert!(live_after(0..100) + 1024 > live_after(100..5000));
    assert_eq!(snapshot.matches("a").unwrap().groups().next().unwrap().name(), "first");
}

#[test]
fn members_count_against_the_limit_on_bindings() {
    let router: Router<u32> = Router::with_config(Config::default().with_max_bindings(2));
    router.bind("a", 1).unwrap();
    router.join("a", "crew", 1, ()).unwrap();
    let refused = router.join("a", "audit", 1, ());
    assert!(matches!(refused, Err(Error::TooManyBindings { bindings: 3, limit: 2, .. })));
    router.join("a", "crew", 1, ()).unwrap();

    let mut batch = Batch::new();
    batch.join("a", "audit", 1, ());
    batch.leave("a", "crew", 1);
    router.commit(batch).unwrap();
    assert_eq!(router.stats().bindings, 2);
}

#[test]
fn a_bad_name_or_pattern_refuses_the_whole_batch() {
    let router: Router<u32> = Router::with_config(Config::new(Dialect::Mqtt).with_max_bytes(8));
    let mut batch = Batch::new();
    batch.join("a", "8 bytes.", 1, ());
    batch.leave("a", "", 1);
    let error = router.commit(batch).unwrap_err();
    assert_eq!(error.to_string(), "invalid group name in operation 1: it is empty");

    let long = router.join("a", "n".repeat(70_000), 1, ());
    assert!(matches!(long, Err(Error::Group { cause: SyntaxError::TooLong { limit: 8, .. }, .. })));
    let expected = router.bind("#/a", 1).unwrap_err();
    assert_eq!(router.join("#/a", "crew", 1, ()).unwrap_err(), expected);
    assert_eq!(router.leave("#/a", "crew", &1).unwrap_err(), expected);
    assert_eq!(router.snapshot().version(), 0);
}

#[test]
fn choosing_a_member_allocates_nothing() {
    for (dialect, is_cached) in DIALECTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let router = Router::with_config(Config::new(dialect).with_thread_cache(is_cached));
        join_all(&router, "job", 0..10_000);
        router.join("job", "audit", 1, ()).unwrap();
        router.bind("job", 2).unwrap();
        let choose = || {
            black_box(router.route("job").unwrap().len());
            let matches = router.matches("job").unwrap();
            assert_eq!(matches.groups().filter_map(|group| group.get(group.len() / 2)).count(), 2);
        };
        // A cache keeps a key when it comes for the second time.
        (0..=u8::from(is_cached)).for_each(|_| choose());
        assert_eq!(record_allocs(|| (0..100).for_each(|_| choose())).num_allocs(), 0);
    }
}

#[test]
fn choose_is_even_among_those_accepted_whether_they_are_many_or_few() {
    let router = router(Dialect::Nats);
    join_all(&router, "job.a", 0..2);
    join_all(&router, "job.*", 2..30);
    let matches = router.matches("job.a").unwrap();
    let group = matches.groups().next().unwrap();
    for accepted in [1, 3, 25] {
        let mut counts = vec![0; accepted as usize];
        for _ in 0..400 * accepted {
            let chosen = group.choose(|member| *member.destination() < accepted).unwrap();
            counts[*chosen.destination() as usize] += 1;
        }
        assert!(counts.iter().all(|count| (260..540).contains(count)), "{counts:?}");
    }
}

#[test]
fn choose_asks_once_if_all_are_accepted_and_little_more_than_once_each_if_none_is() {
    for members in [1, 2, 4000] {
        let router = router(Dialect::Mqtt);
        join_all(&router, "job", 0..members);
        let matches = router.matches("job").unwrap();
        for (answer, most) in [(true, 1), (false, members + 8 + members / 8)] {
            let mut asked = 0;
            let chosen = matches.groups().next().unwrap().choose(|_| {
                asked += 1;
                answer
            });
            assert!(chosen.is_some() == answer && asked <= most, "asked {asked} times");
        }
    }
}

#[test]
fn a_group_keeps_its_id_while_its_members_change() {
    for (dialect, distinct) in [(Dialect::Amqp, 3), (Dialect::Nats, 2)] {
        let router = router(dialect);
        join_all(&router, "a.x", 0..1);
        join_all(&router, "b.x", 0..1);
        router.join("c.x", "other", 0, ()).unwrap();
        let id = |key| router.matches(key).unwrap().groups().next().unwrap().id();
        let before = ["a.x", "b.x", "c.x"].map(id);
        assert_eq!(std::collections::HashSet::from(before).len(), distinct);

        router.transfer(&0, 1).unwrap();
        join_all(&router, "a.x", 2..100);
        router.leave("a.x", "crew", &1).unwrap();
        assert_eq!(["a.x", "b.x", "c.x"].map(id), before);
    }
}
