//! Wildcards in keys, read as text.

use topicswap::{Config, Dialect, Error, Router, SyntaxError};

use crate::{destinations, router, sorted, spelled};

fn lenient(dialect: Dialect) -> Config {
    Config::new(dialect).with_wildcards_in_keys(true)
}

#[test]
fn nats_routes_the_subjects_that_jetstream_clients_send() {
    let router = router(Dialect::Nats);
    router.bind("$JS.API.>", 1).unwrap();
    for filter in ["orders.*", "orders.>", "*.paid"] {
        let subject = format!("$JS.API.CONSUMER.CREATE.S.C.{filter}");
        assert!(router.route(subject).unwrap().iter().eq(&[1]));
    }
}

#[test]
fn mqtt_and_pedantic_nats_refuse_them() {
    let pedantic = Config::new(Dialect::Nats).with_wildcards_in_keys(false);
    for config in [Config::new(Dialect::Mqtt), pedantic] {
        let key = spelled("a.*", config.dialect());
        let error = Router::<u32>::with_config(config).route(key).unwrap_err();
        assert!(matches!(error, Error::Key { cause: SyntaxError::WildcardInKey { .. }, .. }));
    }
}

#[test]
fn only_a_wildcard_matches_one_and_each_binding_once() {
    for dialect in [Dialect::Mqtt, Dialect::Nats] {
        // Enough neighbours that the walk goes through nodes as well as rows.
        for neighbours in [0, 2000] {
            let patterns = ["a.*", "a.#", "a.b", "a.*.c", "*.b"].map(String::from).into_iter();
            let patterns = patterns.chain((0..neighbours).map(|n| format!("a.{n}")));
            let bindings = patterns.map(|pattern| spelled(&pattern, dialect)).zip(0..);
            let router: Router<u32> = Router::load(lenient(dialect), bindings).unwrap();
            let cases: [(_, &[u32]); 5] =
                [("a.*", &[0, 1]), ("a.#", &[0, 1]), ("a.#.c", &[1, 3]), ("*.b", &[4]), ("#", &[])];
            for (key, expected) in cases {
                let key = spelled(key, dialect);
                assert_eq!(sorted(router.route(&key).unwrap().iter().copied()), expected, "{key}");
                assert_eq!(destinations(&router.matches(&key).unwrap()), expected, "{key}");
                assert_eq!(router.has_match(&key), Ok(!expected.is_empty()));
            }
        }
    }
}

#[test]
fn all_other_rules_stay() {
    let (nats, mqtt) = (lenient(Dialect::Nats), lenient(Dialect::Mqtt));
    for key in ["", "*..a", "*. a"] {
        assert!(nats.check_key(key).is_err(), "{key}");
    }
    assert!(mqtt.check_key("a+/#b").is_ok() && mqtt.check_key("+/\0").is_err());
    assert!(nats.check_pattern(">.a").is_err() && mqtt.check_pattern("a+").is_err());
}

#[test]
fn a_pattern_reads_keys_as_its_router_does() {
    let router: Router<u32> = Router::load(lenient(Dialect::Nats), [("api.*.>", 1)]).unwrap();
    let pattern = router.snapshot().patterns().next().unwrap();
    assert_eq!(pattern.matches("api.>.orders.*"), Ok(true));
    let expected: Vec<Vec<&[u8]>> = vec![vec![b">"], vec![b"orders", b"*"]];
    assert_eq!(pattern.captures("api.>.orders.*"), Ok(Some(expected)));
}
