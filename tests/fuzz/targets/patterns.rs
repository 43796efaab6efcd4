//! Two patterns and a key, a line each, in every dialect. The trie and the pattern algebra share no
//! matching code, and must agree.

#![no_main]

use topicswap::{Config, Dialect, Pattern, Router};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.splitn(3, |&byte| byte == b'\n');
    let texts = [(); 3].map(|()| lines.next().unwrap_or_default());
    for dialect in [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats] {
        check(dialect, texts);
    }
});

fn check(dialect: Dialect, [bound, query, key]: [&[u8]; 3]) {
    let (config, parse) = (Config::new(dialect), |text| Pattern::parse(text, dialect).ok());
    if let Ok(Ok((_, filter))) = str::from_utf8(bound).map(|text| config.split_shared(text)) {
        assert!(bound.ends_with(filter.as_bytes()) && config.check_pattern(filter).is_ok());
    }
    let router: Router<u8> = Router::with_config(config);
    assert_eq!(router.bind(bound, 0).is_ok(), parse(bound).is_some());
    let (Some(pattern), snapshot) = (parse(bound), router.snapshot()) else { return };
    assert!(snapshot.patterns().eq([pattern.clone()]));

    let is_match = pattern.matches(key).ok();
    assert_eq!(snapshot.route(key).ok().map(|routes| routes.len() == 1), is_match);
    assert_eq!(pattern.captures(key).ok().map(|words| words.is_some()), is_match);

    let Some(other) = parse(query) else { return assert!(snapshot.covering(query).is_err()) };
    // Past its budget the algebra gives an error, and then there is nothing to compare.
    let (Ok(covers), Ok(is_covered), Ok(overlaps)) =
        (pattern.covers(&other), other.covers(&pattern), pattern.overlaps(&other))
    else {
        return;
    };
    let found = [snapshot.covering(query), snapshot.covered_by(query), snapshot.overlapping(query)];
    assert_eq!(found.map(|found| found.unwrap().count() == 1), [covers, is_covered, overlaps]);
    match (is_match, other.matches(key).ok()) {
        (Some(true), Some(true)) => assert!(overlaps),
        (Some(true), Some(false)) => assert!(!is_covered),
        (Some(false), Some(true)) => assert!(!covers),
        _ => {}
    }
}
