//! `covered_by`, `covering` and `overlapping`.

use topicswap::{Config, Dialect, Router, Snapshot};

use crate::{DIALECTS, destinations, in_time, router, spelled};

/// Each pattern is bound to its index.
fn table<P: AsRef<[u8]>>(dialect: Dialect, patterns: impl IntoIterator<Item = P>) -> Snapshot<u32> {
    Router::load(Config::new(dialect), patterns.into_iter().zip(0..)).unwrap().snapshot()
}

fn answers(snapshot: &Snapshot<u32>, query: &str) -> [Vec<u32>; 3] {
    [snapshot.covered_by(query), snapshot.covering(query), snapshot.overlapping(query)]
        .map(|bindings| destinations(bindings.unwrap()))
}

#[test]
fn the_three_questions_in_each_dialect() {
    for dialect in DIALECTS {
        let patterns = ["a.b", "a.*", "a.#", "*.b", "b.b", "a.b.c"].map(|p| spelled(p, dialect));
        let found = answers(&table(dialect, patterns), &spelled("a.*", dialect));
        assert_eq!(found, [vec![0, 1], vec![1, 2], vec![0, 1, 2, 3]]);
    }
}

#[test]
fn a_leading_wildcard_does_not_reach_mqtt_dollar_topics() {
    let snapshot = table(Dialect::Mqtt, ["$SYS/up", "$SYS/#", "#", "+/up", "a/$b"]);
    assert_eq!(answers(&snapshot, "#"), [vec![2, 3, 4], vec![2], vec![2, 3, 4]]);
    assert_eq!(answers(&snapshot, "$SYS/+"), [vec![0], vec![1], vec![0, 1]]);
}

#[test]
fn members_of_groups_are_found_too() {
    let router = router(Dialect::Amqp);
    router.bind("a.*", 1).unwrap();
    router.join("a.*", "crew", 2, ()).unwrap();
    assert_eq!(answers(&router.snapshot(), "a.*"), [[1, 2], [1, 2], [1, 2]]);
}

#[test]
fn a_bad_pattern_gets_the_error_that_bind_gives() {
    let (long, deep) = ("a".repeat(70_000), "a/".repeat(300));
    let cases: [(_, &[u8]); 7] = [
        (Dialect::Amqp, long.as_bytes()),
        (Dialect::Mqtt, deep.as_bytes()),
        (Dialect::Mqtt, b""),
        (Dialect::Mqtt, b"#/a"),
        (Dialect::Mqtt, b"a/\xff"),
        (Dialect::Nats, b"a..b"),
        (Dialect::Nats, b"a b"),
    ];
    for (dialect, pattern) in cases {
        let router = router(dialect);
        let (snapshot, expected) = (router.snapshot(), router.bind(pattern, 1).unwrap_err());
        for ask in [Snapshot::covered_by, Snapshot::covering, Snapshot::overlapping] {
            assert_eq!(ask(&snapshot, pattern).unwrap_err(), expected);
        }
        assert_eq!(snapshot.value(pattern, &1).unwrap_err(), expected);
    }
}

/// Trying each way to share 60 words among 30 `#` would never end.
#[test]
fn many_wildcards_cause_no_exponential_work() {
    in_time(|| {
        let repeat = |part: &str, count, end: &str| part.repeat(count) + end;
        let mut patterns = Vec::new();
        for count in 1..=30 {
            for end in ["a", "b", "#"] {
                patterns
                    .extend(["#.a.", "#.*.", "a.a.", "#.#."].map(|part| repeat(part, count, end)));
            }
        }
        let (config, snapshot) = (Config::default(), table(Dialect::Amqp, &patterns));
        let parse = |text: &String| config.parse_pattern(text).unwrap();
        for part in ["#.a.", "#.*.", "a.a.", "#.#.", "*.*."] {
            let text = repeat(part, 30, "b");
            let (query, mut expected) = (parse(&text), [vec![], vec![], vec![]]);
            for (bound, id) in patterns.iter().map(parse).zip(0..) {
                let holds = [query.covers(&bound), bound.covers(&query), query.overlaps(&bound)];
                for (list, holds) in expected.iter_mut().zip(holds) {
                    list.extend(holds.unwrap().then_some(id));
                }
            }
            assert_eq!(answers(&snapshot, &text), expected, "{text}");
        }
    });
}
