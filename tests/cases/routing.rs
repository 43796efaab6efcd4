//! Who a key reaches.

use topicswap::Dialect::{Amqp, Mqtt, Nats};
use topicswap::{Config, Router};

use crate::{DIALECTS, reached, router_with, spelled};

#[test]
fn a_star_takes_exactly_one_word() {
    for dialect in DIALECTS {
        let spell = |text| spelled(text, dialect);
        let router = router_with(dialect, &[(spell("eu.*"), 'A'), (spell("eu.*.paid"), 'B')]);
        for (key, expected) in [("eu.x", "A"), ("eu.x.paid", "B"), ("eu.x.y.paid", ""), ("eu", "")]
        {
            assert_eq!(reached(&router, spell(key)), expected, "{dialect} {key}");
        }
    }
}

#[test]
fn a_final_hash_needs_no_word_but_the_wildcard_of_nats_does() {
    assert_eq!(reached(&router_with(Amqp, &[("job.*.done.#", 'A')]), "job.7.done"), "A");
    assert_eq!(reached(&router_with(Mqtt, &[("barn/#", 'A')]), "barn"), "A");
    let nats = router_with(Nats, &[("barn.>", 'A')]);
    assert_eq!(reached(&nats, "barn"), "");
    assert_eq!(reached(&nats, "barn.door"), "A");
}

#[test]
fn the_empty_key_has_no_words_and_stays_in_its_router() {
    let x = router_with(Amqp, &[("", 'A'), ("*", 'B'), ("#", 'C')]);
    let y = router_with(Amqp, &[("", 'D')]);
    assert_eq!(reached(&x, ""), "AC");
    assert_eq!(reached(&y, ""), "D");
    assert_eq!(reached(&x, "."), "C");
}

#[test]
fn empty_levels_count() {
    for dialect in [Amqp, Mqtt] {
        let spell = |text| spelled(text, dialect);
        let router = router_with(dialect, &[(spell("p.*.q"), 'A'), (spell("p.*"), 'B')]);
        for (key, expected) in [("p..q", "A"), ("p.", "B"), ("p", ""), ("p...q", "")] {
            assert_eq!(reached(&router, spell(key)), expected, "{dialect} {key}");
        }
    }
}

#[test]
fn dollar_topics_hide_from_leading_wildcards_in_mqtt_alone() {
    for (dialect, expected) in [(Mqtt, "C"), (Amqp, "ABC"), (Nats, "ABC")] {
        let spell = |text| spelled(text, dialect);
        let bindings = [(spell("#"), 'A'), (spell("*.up"), 'B'), (spell("$int.#"), 'C')];
        let router = router_with(dialect, &bindings);
        assert_eq!(reached(&router, spell("$int.up")), expected, "{dialect}");
        assert_eq!(reached(&router, spell("n.$int")), "A", "{dialect}");
    }
}

#[test]
fn a_word_that_starts_with_a_star_is_literal() {
    for dialect in [Nats, Amqp] {
        let router = router_with(dialect, &[("k.*x", 'A'), ("k.*", 'B')]);
        assert_eq!(reached(&router, "k.z"), "B");
        assert_eq!(reached(&router, "k.*x"), "AB");
        router.unbind("k.*x", &'A').unwrap();
        assert_eq!(reached(&router, "k.z"), "B");
        assert_eq!(reached(&router, "k.*x"), "B");
    }
}

#[test]
fn overlapping_patterns_deliver_once() {
    for (dialect, everything) in [(Amqp, "#.#"), (Mqtt, "#"), (Nats, "#")] {
        let bindings = ["u.*", "*.v", everything].map(|text| (spelled(text, dialect), 'A'));
        let (router, key) = (router_with(dialect, &bindings), spelled("u.v", dialect));
        assert_eq!(reached(&router, &key), "A");
        assert_eq!(router.matches(&key).unwrap().iter().count(), 3);
    }
}

#[test]
fn overlapping_filters_show_every_qos_in_either_order() {
    for bindings in [[("t/1", 0), ("t/+", 2)], [("t/+", 2), ("t/1", 0)]] {
        let router: Router<char, u8> = Router::with_config(Config::new(Mqtt));
        for (filter, qos) in bindings {
            router.bind_with(filter, 'A', qos).unwrap();
        }
        let matches = router.matches("t/1").unwrap();
        let mut seen: Vec<_> =
            matches.iter().map(|found| (*found.value(), found.pattern().to_string())).collect();
        seen.sort();
        assert_eq!(seen, [(0, "t/1".into()), (2, "t/+".into())]);
    }
}

/// Backtracking would try some 10^20 ways to share out the words, so finishing is the check.
#[test]
fn many_hashes_do_not_multiply_the_work() {
    let router = router_with(Amqp, &[("#.a.".repeat(20) + "z", 'A')]);
    let key = ["a"; 100].join(".");
    assert_eq!(reached(&router, &key), "");
    assert_eq!(reached(&router, key + ".z"), "A");
}

#[test]
fn amqp_compares_any_bytes_exactly() {
    let words: [&[u8]; 9] = [
        b"\xff",
        b"\xfe",
        "\u{fffd}".as_bytes(),
        b"a",
        b"a\0",
        b"A",
        b"a ",
        "\u{e9}".as_bytes(),
        "e\u{301}".as_bytes(),
    ];
    let bindings: Vec<_> =
        words.map(|word| [word, b".*"].concat()).into_iter().zip('A'..).collect();
    let router = router_with(Amqp, &bindings);
    for (word, (pattern, destination)) in words.iter().zip(&bindings) {
        assert_eq!(reached(&router, [word, &b".\x80"[..]].concat()), destination.to_string());
        assert_eq!(router.all_bindings_of(destination)[0].pattern.as_bytes(), pattern);
    }
}
