//! What is refused, with which words; and that whatever is allowed works.

use topicswap::Dialect::{Amqp, Mqtt, Nats};
use topicswap::{Batch, Config, Dialect, Error, Pattern, Router, SyntaxError};

use crate::{DIALECTS, reached, router_with, spelled};

/// Why `text` is no pattern. Everything that takes a pattern must give the same cause.
#[track_caller]
fn bad_pattern(config: &Config, text: impl AsRef<[u8]>) -> String {
    let (text, router) = (text.as_ref(), Router::<char>::with_config(config.clone()));
    let expected = config.check_pattern(text).unwrap_err();
    for error in [
        router.bind(text, 'A').unwrap_err(),
        router.unbind(text, &'A').unwrap_err(),
        router.submit(Batch::from_iter([(text, 'A')])).unwrap().wait().unwrap_err(),
        router.snapshot().bindings_at(text).unwrap_err(),
    ] {
        assert!(matches!(error, Error::Pattern { cause, .. } if cause == expected), "{error}");
    }
    if *config == Config::new(config.dialect()) {
        assert_eq!(Pattern::parse(text, config.dialect()), Err(expected));
    }
    assert_eq!(router.snapshot().version(), 0);
    expected.to_string()
}

/// Why `text` is no key. Everything that takes a key must give the same cause.
#[track_caller]
fn bad_key(config: &Config, text: impl AsRef<[u8]>) -> String {
    let (text, router) = (text.as_ref(), Router::<char>::with_config(config.clone()));
    let expected = config.check_key(text).unwrap_err();
    let mut errors = vec![
        router.route(text).unwrap_err(),
        router.matches(text).unwrap_err(),
        router.has_match(text).unwrap_err(),
    ];
    router.snapshot().route_many(&[text], |_, routes| errors.push(routes.unwrap_err()));
    for error in errors {
        assert!(matches!(error, Error::Key { cause, .. } if cause == expected), "{error}");
    }
    expected.to_string()
}

#[track_caller]
fn refused_in_both(config: &Config, text: impl AsRef<[u8]>, message: &str) {
    assert_eq!([bad_pattern(config, &text), bad_key(config, &text)], [message; 2]);
}

#[track_caller]
fn allowed_in_both(config: &Config, text: impl AsRef<[u8]>) {
    let router = Router::with_config(config.clone());
    router.bind(&text, 'A').unwrap();
    assert_eq!(reached(&router, text), "A");
}

#[test]
fn the_byte_limit_is_exact() {
    let defaults =
        [(Amqp, 255), (Mqtt, 65_535), (Nats, 4096)].map(|(d, limit)| (Config::new(d), limit));
    let chosen = [1, 1000].map(|limit| (Config::new(Amqp).with_max_bytes(limit), limit.into()));
    for (config, limit) in defaults.into_iter().chain(chosen) {
        allowed_in_both(&config, "x".repeat(limit));
        let message = format!("{} bytes is over the limit of {limit} bytes", limit + 1);
        refused_in_both(&config, "x".repeat(limit + 1), &message);
    }
    refused_in_both(
        &Config::new(Amqp),
        "é".repeat(128),
        "256 bytes is over the limit of 255 bytes",
    );
}

#[test]
fn the_word_limit_is_exact() {
    for dialect in DIALECTS {
        let default = Config::new(dialect).with_max_bytes(1000);
        for (config, limit) in [(default.clone(), 256), (default.with_max_words(3), 3)] {
            let words = |count| spelled(&vec!["w"; count].join("."), dialect);
            allowed_in_both(&config, words(limit));
            let message = format!("{} words is over the limit of {limit} words", limit + 1);
            refused_in_both(&config, words(limit + 1), &message);
        }
    }
    allowed_in_both(&Config::new(Amqp), ".".repeat(255));
    refused_in_both(
        &Config::new(Mqtt),
        "/".repeat(256),
        "257 words is over the limit of 256 words",
    );
}

#[test]
fn mqtt_wants_utf8_without_nul_and_whole_wildcards() {
    let mqtt = &Config::new(Mqtt);
    refused_in_both(mqtt, "", "it is empty");
    refused_in_both(mqtt, "a/b\0", r"the character `\x00` at byte 3 is not allowed");
    // A stray byte, a character cut short, an overlong `/`, a surrogate.
    for bytes in [&b"\xff"[..], b"\xc3", b"\xc0\xaf", b"\xed\xa0\x80"] {
        refused_in_both(mqtt, [b"a/", bytes].concat(), "it is not UTF-8 from byte 2");
    }
    assert_eq!(bad_pattern(mqtt, "a/b+"), "the wildcard `+` at byte 3 must be a whole word");
    assert_eq!(bad_pattern(mqtt, "a#"), "the wildcard `#` at byte 1 must be a whole word");
    assert_eq!(bad_pattern(mqtt, "a/#/"), "the wildcard `#` at byte 2 must be the last word");
    assert_eq!(bad_key(mqtt, "a/+"), "the wildcard `+` at byte 2 is allowed only in a pattern");
    assert_eq!(bad_key(mqtt, "a#b"), "the wildcard `#` at byte 1 is allowed only in a pattern");
    for text in ["/", " ", "a b/\t", "küche/温度", "a.*.>", "\u{feff}a"] {
        allowed_in_both(mqtt, text);
    }
}

#[test]
fn nats_wants_words_without_white_space() {
    let nats = &Config::new(Nats);
    refused_in_both(nats, "", "it is empty");
    for (text, offset) in [(".a", 0), ("a..b", 2), ("a.", 2), (".", 0)] {
        refused_in_both(nats, text, &format!("the word at byte {offset} is empty"));
    }
    for (space, shown) in
        [(' ', " "), ('\t', r"\t"), ('\r', r"\r"), ('\n', r"\n"), ('\x0c', r"\x0c")]
    {
        for offset in 0..=3 {
            let mut text = String::from("a.b");
            text.insert(offset, space);
            let message = format!("the character `{shown}` at byte {offset} is not allowed");
            refused_in_both(nats, text, &message);
        }
    }
    assert_eq!(bad_pattern(nats, "a.>.b"), "the wildcard `>` at byte 2 must be the last word");
    let pedantic = &nats.clone().with_wildcards_in_keys(false);
    assert_eq!(bad_key(pedantic, "a.*"), "the wildcard `*` at byte 2 is allowed only in a pattern");
    assert_eq!(bad_key(pedantic, ">"), "the wildcard `>` at byte 0 is allowed only in a pattern");
    for text in [&b"a*.>b"[..], b"a/+/#", b"\xff.\x0b", "no\u{a0}break".as_bytes()] {
        allowed_in_both(nats, text);
    }
}

#[test]
fn a_bad_pattern_refuses_its_whole_batch_and_is_named() {
    let router = router_with(Mqtt, &[("kept", 'A')]);
    let mut batch = Batch::new();
    batch.unbind_all('A');
    batch.bind("fine", 'B');
    batch.bind("barn/#/\x1b[0m", 'B');
    batch.bind("also#bad", 'B');
    assert_eq!(
        router.commit(batch).unwrap_err().to_string(),
        r#"invalid pattern "barn/#/\u{1b}[0m" in operation 2: the wildcard `#` at byte 5 must be the last word"#
    );
    assert_eq!([reached(&router, "kept"), reached(&router, "fine")], ["A", ""]);

    let error = router.bind("/".repeat(65_535), 'A').unwrap_err();
    let excerpt = "/".repeat(64);
    assert_eq!(
        error.to_string(),
        format!(
            "invalid pattern \"{excerpt}…\" in operation 0: 65536 words is over the limit of 256 words"
        )
    );
    assert_eq!(router.route("").unwrap_err().to_string(), "invalid key: it is empty");
}

#[test]
fn a_bad_key_in_a_burst_spoils_no_other() {
    let snapshot = router_with(Nats, &[("a.*", 'A')]).snapshot();
    let keys = ["a.b", "a..b", "b"].repeat(40);
    let mut results = Vec::new();
    snapshot.route_many(&keys, |index, routes| results.push((index, routes.ok().map(|r| r.len()))));
    let expected = [Some(1), None, Some(0)].repeat(40);
    assert_eq!(results, expected.into_iter().enumerate().collect::<Vec<_>>());
}

#[test]
fn the_cap_on_bindings_counts_what_a_batch_leaves() {
    let router: Router<char> = Router::with_config(Config::default().with_max_bindings(2));
    router.commit(Batch::from_iter([("a", 'A'), ("b", 'A'), ("b", 'A')])).unwrap();
    let error = router.commit(Batch::from_iter([("c", 'B'), ("d", 'B')])).unwrap_err();
    assert_eq!(error.to_string(), "the change would leave 4 bindings, over the limit of 2");
    assert!(matches!(
        router.bind("c", 'A'),
        Err(Error::TooManyBindings { bindings: 3, limit: 2, .. })
    ));
    assert_eq!(reached(&router, "c"), "");

    router.bind("a", 'A').unwrap();
    let mut exchange = Batch::from_iter([("c", 'B'), ("d", 'B')]);
    exchange.unbind_all('A');
    router.commit(exchange).unwrap();
    assert_eq!([reached(&router, "a"), reached(&router, "d")], ["", "B"]);
}

#[test]
fn limits_of_zero_refuse_and_do_not_panic() {
    for config in [Config::default().with_max_bytes(0), Config::default().with_max_words(0)] {
        allowed_in_both(&config, "");
        assert!(matches!(
            config.check_key("a"),
            Err(SyntaxError::TooLong { limit: 0, .. } | SyntaxError::TooManyWords { limit: 0, .. })
        ));
    }
    let router: Router<char> = Router::with_config(Config::default().with_max_bindings(0));
    assert!(matches!(router.bind("a", 'A'), Err(Error::TooManyBindings { limit: 0, .. })));
}

/// Binds, routes, lists, reclaims, unbinds and drops, on a stack of 2 MiB.
fn whole_life(config: Config, pattern: String, key: String) {
    let life = move || {
        let router: Router<char> = Router::with_config(config);
        router.bind(&pattern, 'A').unwrap();
        router.submit(Batch::from_iter([(&pattern, 'B')])).unwrap().wait().unwrap();
        router.bind(&pattern, 'C').unwrap();
        assert_eq!(reached(&router, &key), "ABC");
        assert_eq!(router.snapshot().bindings_at(&pattern).unwrap().count(), 3);
        let listed = router.all_bindings_of(&'A').remove(0).pattern;
        assert_eq!((listed.as_bytes(), listed.covers(&listed)), (pattern.as_bytes(), Ok(true)));

        router.unbind(&pattern, &'A').unwrap();
        router.reclaim();
        assert_eq!(reached(&router, &key), "BC");

        let full = router.snapshot();
        router.unbind_all(&'B').unwrap();
        router.unbind_all(&'C').unwrap();
        assert_eq!(reached(&router, &key), "");
        drop(router);
        assert_eq!(full.bindings().count(), 2);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(life).unwrap().join().unwrap();
}

fn widest(dialect: Dialect) -> Config {
    Config::new(dialect).with_max_bytes(u16::MAX).with_max_words(u16::MAX)
}

#[test]
fn the_deepest_default_patterns_fit_the_stack() {
    whole_life(Config::new(Amqp), ".".repeat(255), ".".repeat(255));
    whole_life(Config::new(Amqp), ["#"; 128].join("."), ".".repeat(255));
    whole_life(Config::new(Mqtt), "/".repeat(255), "/".repeat(255));
    whole_life(Config::new(Nats), "*.".repeat(255) + ">", ["a"; 256].join("."));
}

#[test]
fn the_deepest_patterns_of_any_setting_fit_the_stack() {
    let too_deep = "/".repeat(65_535);
    refused_in_both(&widest(Mqtt), too_deep, "65536 words is over the limit of 65535 words");

    whole_life(widest(Mqtt), "/".repeat(65_534), "/".repeat(65_534));
    whole_life(widest(Amqp), ".".repeat(65_534), ".".repeat(65_534));
    whole_life(widest(Amqp), "#.".repeat(32_767) + "#", "a.b.c".into());
    whole_life(widest(Amqp), "#.z".into(), ".".repeat(65_534) + "z");
    for dialect in DIALECTS {
        let [pattern, key] = ["*.".repeat(32_767) + "#", "a.".repeat(32_767) + "a"];
        whole_life(widest(dialect), spelled(&pattern, dialect), spelled(&key, dialect));
        whole_life(widest(dialect), "x".repeat(65_535), "x".repeat(65_535));
    }
}
