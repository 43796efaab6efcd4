//! Making one key from another.

use mockalloc::record_allocs;
use topicswap::{Config, Dialect, Pattern, Rewrite, SyntaxError};

use crate::{DIALECTS, spelled};

fn rule(dialect: Dialect, pattern: &str, template: &str) -> Result<Rewrite, SyntaxError> {
    Rewrite::new(Pattern::parse(pattern, dialect).unwrap(), template)
}

fn applied(rewrite: &Rewrite, key: &str) -> Result<Option<String>, SyntaxError> {
    let mut out = b"stale".to_vec();
    let result = rewrite.apply(key, &mut out);
    assert!(result == Ok(true) || out.is_empty());
    Ok(result?.then(|| String::from_utf8(out).unwrap()))
}

#[test]
fn a_template_is_filled_in() {
    use Dialect::{Amqp, Mqtt, Nats};
    for (dialect, pattern, template, key, expected) in [
        (Mqtt, "shed/+/+/#", "farm/$2/$1/$3", "shed/a/b/c/d", Some("farm/b/a/c/d")),
        (Mqtt, "shed/+/#", "farm/$1", "barn/a", None),
        (Mqtt, "#", "up/$1", "$SYS/uptime", None),
        // A `#` that took nothing leaves no separator, wherever it is. An empty word stays.
        (Mqtt, "a/#", "$1/x/$1/y/$1", "a", Some("x/y")),
        (Mqtt, "a/#", "x/$1", "a/", Some("x/")),
        (Mqtt, "a/+", "/$1//x", "a/", Some("///x")),
        (Mqtt, "a/#", "x/v$1/y", "a", Some("x/v/y")),
        (Mqtt, "+/+", "$SYS/$$1/${1}0/$2$1/$", "a/b", Some("$SYS/$1/a0/ba/$")),
        (Mqtt, "+", "x/$1", "a$1", Some("x/a$1")),
        (Nats, "*.>", "$2.$1", "a.b.c", Some("b.c.a")),
        (Nats, "*.>", "$2.$1", "a", None),
        (Amqp, "#.x.#", "$2.$1", "a.x.b.x.c", Some("b.x.c.a")),
        (Amqp, "#", "$1", "", Some("")),
    ] {
        let rewrite = rule(dialect, pattern, template).unwrap();
        assert_eq!(applied(&rewrite, key).unwrap().as_deref(), expected, "{rewrite:?} on {key}");
    }
    let paths = Config::new(Nats).with_symbols(b':', "*", "**").unwrap();
    let rewrite = Rewrite::new(paths.parse_pattern("*:**").unwrap(), "$2:v1.2:$1").unwrap();
    assert_eq!(applied(&rewrite, "a:b:c").unwrap().unwrap(), "b:c:v1.2:a");
}

#[test]
fn a_bad_template_is_refused_when_the_rule_is_made() {
    for dialect in DIALECTS {
        for (template, cause) in [
            ("x.$3", "at byte 2 must name one of 2 wildcards"),
            ("$0", "must name"),
            ("$10", "must name"),
            ("$99999999999999999999999", "must name"),
            ("${1", "must name"),
            ("${id}", "must name"),
            ("x.*", "at byte 2 is allowed only in a pattern"),
            ("x.#", "at byte 2 is allowed only in a pattern"),
            (&"x".repeat(70_000), "over the limit"),
        ] {
            let refused = rule(dialect, &spelled("*.#", dialect), &spelled(template, dialect));
            let error = refused.unwrap_err().to_string();
            assert!(error.contains(cause), "{dialect} {template}: {error}");
        }
    }
    assert!(rule(Dialect::Nats, "*", "a..$1").is_err() && rule(Dialect::Mqtt, "+", "").is_err());
}

#[test]
fn the_result_is_a_valid_key_or_an_error() {
    let bare = rule(Dialect::Mqtt, "a/#", "$1").unwrap();
    assert_eq!(applied(&bare, "a"), Err(SyntaxError::Empty));
    assert!(matches!(applied(&bare, "a/+"), Err(SyntaxError::WildcardInKey { .. })));

    let (twice, key) = (rule(Dialect::Mqtt, "#", "$1/$1").unwrap(), ["a"; 200].join("/"));
    assert!(matches!(applied(&twice, &key), Err(SyntaxError::TooManyWords { words: 400, .. })));

    let (huge, mut out) = (rule(Dialect::Mqtt, "#", &"$1".repeat(10_000)).unwrap(), Vec::new());
    let refused = huge.apply("a".repeat(60_000), &mut out);
    assert!(matches!(refused, Err(SyntaxError::TooLong { length: 600_000_000, .. })));
    assert!(out.capacity() < 200_000);
}

#[test]
fn applying_allocates_nothing_however_many_words_and_wildcards() {
    let (pattern, key) =
        (["+"; 100].join("/") + "/#", Vec::from_iter((1..=250).map(|n| n.to_string())).join("/"));
    let (rewrite, mut out) = (rule(Dialect::Mqtt, &pattern, "$32/$1").unwrap(), vec![0; 10]);
    assert_eq!(
        record_allocs(|| assert_eq!(rewrite.apply(&key, &mut out), Ok(true))).num_allocs(),
        0
    );
    assert_eq!(out, b"32/1");
    assert!(rule(Dialect::Mqtt, &pattern, "$33").is_err());
}

#[test]
fn a_template_that_mirrors_its_pattern_gives_back_each_key_that_matches() {
    let (mut rng, mut matched) = (fastrand::Rng::with_seed(1), 0);
    for dialect in DIALECTS.into_iter().cycle().take(9000) {
        let mut words = |of: &[&'static str]| -> Vec<_> {
            (0..rng.usize(1..=5)).map(|_| *rng.choice(of).unwrap()).collect()
        };
        let (pattern, key) = (words(&["a", "", "*", "*", "#"]), words(&["a", "a", "", "b"]));
        let mut numbers = 1..;
        let mirror = pattern.iter().map(|&word| match word {
            "*" | "#" => format!("${}", numbers.next().unwrap()),
            _ => word.to_owned(),
        });
        let [template, pattern, key] =
            [Vec::from_iter(mirror).join("."), pattern.join("."), key.join(".")]
                .map(|text| spelled(&text, dialect));
        let Ok(pattern) = Pattern::parse(pattern, dialect) else { continue };
        let expected = pattern.matches(&key).map(|is_match| is_match.then(|| key.clone()));
        let rewrite = Rewrite::new(pattern, template).unwrap();
        assert_eq!(applied(&rewrite, &key), expected, "{rewrite:?} on {key}");
        matched += usize::from(matches!(expected, Ok(Some(_))));
    }
    assert!(matched > 1000, "{matched}");
}
