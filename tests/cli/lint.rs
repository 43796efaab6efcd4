//! `lint` on bindings files: each rule fires where it should, and only there.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use topicswap::{Dialect, Pattern};

use crate::support::{File, ORDERS, assert_mentions, file, json_lines, random_name, run, table};

/// The findings for a file, after checking that each is complete and that the exit status fits them.
pub fn findings(file: &File, options: &[&str]) -> Vec<Value> {
    let outcome = run(&[&["lint", &file.path, "--json"], options].concat());
    let findings = json_lines(&outcome.stdout);
    for finding in &findings {
        assert!(
            finding["place"]["file"].is_string()
                && finding["message"].is_string()
                && finding["fix"].is_string()
        );
    }
    let warns = findings.iter().any(|finding| finding["level"] == "warning");
    assert_eq!(outcome.code, i32::from(warns), "{outcome:#?}");
    findings
}

/// Each finding as its rule and its pattern.
pub fn summary(file: &File, options: &[&str]) -> Vec<String> {
    let summarise = |finding: &Value| {
        let pattern = finding["pattern"].as_str().or(finding["place"]["exchange"].as_str());
        format!("{} {}", finding["rule"].as_str().unwrap(), pattern.unwrap_or("-"))
    };
    findings(file, options).iter().map(summarise).collect()
}

#[test]
fn the_sample_is_clean() {
    assert_eq!(run(&["lint", ORDERS]).clean(), "no findings\n");
}

#[test]
fn each_bad_pattern_gets_its_rule_and_a_fix() {
    for (dialect, pattern, rule, fix) in [
        ("amqp", "order.cr*", "partial-wildcard", "`order.*`"),
        ("amqp", "order.**", "partial-wildcard", "`order.#`"),
        ("nats", "dock.crane>", "partial-wildcard", "`dock.crane.>`"),
        ("nats", "dock>.up", "partial-wildcard", "`*.up`"),
        ("amqp", "#eu", "partial-wildcard", "`#.eu`"),
        ("amqp", "barn/#", "foreign-wildcard", "`barn.#`, or use `--dialect mqtt`"),
        ("mqtt", "barn.*.door", "foreign-wildcard", "`barn/+/door`"),
        ("mqtt", "$share/g/barn/*", "foreign-wildcard", "`$share/g/barn/+`"),
        ("amqp", "order.>", "foreign-wildcard", "`order.#`"),
        ("amqp", "home/+/t", "foreign-wildcard", "`home.*.t`"),
        ("mqtt", "home/*/t", "foreign-wildcard", "`home/+/t`"),
        ("mqtt", "/home/*", "foreign-wildcard", "`/home/+`"),
        ("amqp", "a.b,a.c", "key-list", "a binding for each key"),
        ("mqtt", "a/b|c", "key-list", "a binding for each key"),
        ("mqtt", "$queue/a", "share-prefix", "`$share/GROUP/FILTER`"),
        ("amqp", "a..b", "empty-word", "`a.b`"),
        ("amqp", "#.", "empty-word", "`#`"),
        (
            "mqtt",
            "/a/+",
            "empty-word",
            "keep it for MQTT topics like it; for others, also bind `a/+`",
        ),
        ("amqp", "order. *", "stray-space", "`order.*`"),
        ("amqp", "order\u{a0}.*", "stray-space", "`order.*`"),
        ("amqp", "#.a.#.b.#", "too-many-hashes", "`#.#`"),
        ("amqp", "user.3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c.#", "id-in-pattern", "`user.*.#`"),
        ("amqp", "order.id-1234567.*", "id-in-pattern", "`order.*.*`"),
        ("amqp", "doc.507f1f77bcf86cd799439011", "id-in-pattern", "`doc.*`"),
        ("nats", "job.01HQ3V7Z9K2M4N6P8R0S1T3W5X", "id-in-pattern", "`job.*`"),
    ] {
        let found = findings(&table(&[(pattern, "q")]), &["--dialect", dialect]);
        let found = found
            .iter()
            .find(|finding| finding["rule"] == rule)
            .unwrap_or_else(|| panic!("{pattern}: {found:?}"));
        assert_eq!((&found["pattern"], &found["place"]["line"]), (&json!(pattern), &json!(1)));
        assert_mentions(found["fix"].as_str().unwrap(), &[fix]);
    }
}

#[test]
fn sound_patterns_are_left_alone() {
    for pattern in [
        "",
        "#",
        "#.a.#",
        "wire transfer",
        "http.404.v2",
        "report.2024.*",
        "s3.base64EncodedV2",
        "eu-west-1.decade",
    ] {
        assert_eq!(summary(&table(&[(pattern, "q")]), &[]), [""; 0], "{pattern}");
    }
}

#[test]
fn a_case_clash_blames_the_capitals() {
    let bindings = table(&[
        ("sales.Order.*", "a"),
        ("sales.order.*", "b"),
        ("Other.*", "c"),
        ("Other.*", "d"),
    ]);
    assert_eq!(summary(&bindings, &[]), ["case-clash sales.Order.*"]);
    assert_eq!(summary(&table(&[("Ab.*", "a"), ("AB.*", "b")]), &[]), ["case-clash AB.*"]);
}

#[test]
fn suggests_a_simpler_exchange_type() {
    let mostly_all = [("#", "a"), ("#", "b"), ("#", "c"), ("#", "d"), ("x.*", "e")];
    assert_eq!(summary(&table(&mostly_all), &[]), ["use-fanout #"]);
    assert_eq!(summary(&table(&mostly_all[2..]), &[]), [""; 0]);

    let literal = table(&[("a.b", "a"), ("a.c", "b")]);
    assert_mentions(&run(&["lint", &literal.path]).clean(), &["advice[use-direct]"]);
    assert_eq!(summary(&literal, &["--dialect", "nats"]), [""; 0]);
}

#[test]
fn a_binding_is_covered_only_by_one_to_the_same_destination() {
    let bindings = table(&[
        ("order.*.eu", "a"),
        ("order.#", "a"),
        ("order.*.eu", "b"),
        ("x.#.#", "c"),
        ("x.#", "c"),
        ("y", "d"),
        ("y", "d"),
    ]);
    let lines: Vec<Value> =
        findings(&bindings, &[]).iter().map(|finding| finding["place"]["line"].clone()).collect();
    assert_eq!(lines, [1, 4, 7]);
    let system = table(&[("#", "a"), ("$SYS/+", "a"), ("up/+", "a")]);
    assert_eq!(summary(&system, &["--dialect", "mqtt"]), ["covered-binding up/+"]);
}

#[test]
fn covered_bindings_are_those_that_comparing_all_pairs_finds() {
    let mut rng = fastrand::Rng::with_seed(11);
    let alphabet = ["a", "b", "c", "d", "*", "*", "#"];
    // Destinations have from two patterns to dozens, which are searched in different ways.
    let mut rows = Vec::new();
    for destination in 2..40 {
        rows.extend((0..destination).map(|_| (random_name(&mut rng, &alphabet, 5), destination)));
    }
    let parsed: Vec<Pattern> =
        rows.iter().map(|(text, _)| Pattern::parse(text, Dialect::Amqp).unwrap()).collect();
    let covers = |wide: usize, narrow: usize| {
        rows[wide].1 == rows[narrow].1 && parsed[wide].covers(&parsed[narrow]).unwrap()
    };
    let rank = |row: usize| (rows[row].0.len(), &rows[row].0, row);
    let is_needless = |&row: &usize| {
        (0..rows.len())
            .any(|other| covers(other, row) && (!covers(row, other) || rank(other) < rank(row)))
    };
    let expected: BTreeSet<usize> = (0..rows.len()).filter(is_needless).collect();

    let contents: String =
        rows.iter().map(|(pattern, destination)| format!("{pattern}\tq{destination}\n")).collect();
    let found = findings(&file("b.tsv", contents), &["--all"]);
    let covered = found.iter().filter(|finding| finding["rule"] == "covered-binding");
    let covered: BTreeSet<usize> =
        covered.map(|finding| finding["place"]["line"].as_u64().unwrap() as usize - 1).collect();
    assert_eq!(covered, expected);
    assert!(!expected.is_empty() && expected.len() < rows.len() - 100);
}

#[test]
fn keys_show_what_is_lost_and_what_is_idle() {
    let bindings = table(&[("order.*", "a"), ("order.*", "b"), ("refund.*", "c")]);
    let keys = file(
        "keys.txt",
        "\u{feff}order.created\r\n\r\ninvoice.paid\r\ninvoice.paid\r\norder.8812345\r\n",
    );
    let options = ["--keys", keys.path.as_str()];
    assert_eq!(
        summary(&bindings, &options),
        ["unroutable-key invoice.paid", "unused-binding refund.*", "id-in-key order.8812345"]
    );
    assert_eq!(findings(&bindings, &options)[0]["place"], json!({"file": keys.path, "line": 3}));
    let padded = file("keys.txt", "order.created \nrefund.Paid\n");
    assert_eq!(summary(&bindings, &["--keys", &padded.path]), ["stray-space order.created "]);
}

#[test]
fn no_fix_loses_a_key_that_is_published() {
    for key in [".studio.heat", "a..b", "a.cr*", "a.>", "a,b", "a. b", "A.c"] {
        let (bindings, keys) =
            (table(&[(key, "q"), ("a.c", "q"), ("z.*", "q")]), file("keys", key));
        let found = findings(&bindings, &["--keys", &keys.path, "--allow", "unused-binding"]);
        let of_bindings = found.iter().filter(|it| it["place"]["file"] == bindings.path);
        let fixes: Vec<_> = of_bindings.map(|it| it["fix"].as_str().unwrap()).collect();
        assert_eq!(
            fixes,
            [format!("keep it as it is while `{key}` is published, which comes this way")]
        );
    }
}

#[test]
fn the_convention_is_opt_in() {
    let kept = [
        "sales.order.created",
        "sales.order.created.v2",
        "sales.*.paid.*",
        "sales.order.shipped.#",
        "billing.#",
    ];
    let broken = [
        "Sales.user.created",
        "sales.order",
        "sales.order.v2",
        "sales.order.created.eu",
        "a.b.c.v1.d",
        "sales.9.x",
    ];
    let bindings: Vec<(&str, &str)> =
        kept.iter().chain(&broken).map(|&pattern| (pattern, pattern)).collect();
    assert_eq!(summary(&table(&bindings), &[]), [""; 0]);
    assert_eq!(
        summary(&table(&bindings), &["--convention"]),
        broken.map(|pattern| format!("naming-convention {pattern}"))
    );
}

#[test]
fn repeats_are_folded_and_counted() {
    let contents: String =
        (0..500).map(|n| format!("user.{}.#\tq{n}\nk{n}*\tq{n}\n", 1_000_000 + n)).collect();
    let bindings = file("b.tsv", contents);
    let counts = |rule: &str| -> Vec<u64> {
        let found = findings(&bindings, &[]);
        found
            .iter()
            .filter(|finding| finding["rule"] == rule)
            .map(|finding| finding["count"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(counts("id-in-pattern"), [500]);
    assert_eq!(counts("partial-wildcard"), [vec![1; 20], vec![480]].concat());
    assert_eq!(findings(&bindings, &["--all"]).len(), 1000);
    assert_mentions(&run(&["lint", &bindings.path]).stdout, &["and 496 more", "1000 warnings"]);
}

#[test]
fn allowed_rules_are_silent() {
    let bindings = table(&[("a*", "a"), ("b..*", "b")]);
    assert_eq!(summary(&bindings, &["--allow", "empty-word"]), ["partial-wildcard a*"]);
    assert_eq!(summary(&bindings, &["--allow", "empty-word,partial-wildcard"]), [""; 0]);
}

#[test]
fn bad_input_exits_with_2() {
    run(&["lint", ORDERS, "--allow", "nonsense"]).refused(&["partial-wildcard"]);
    run(&["lint", &file("b.tsv", "lonely\n").path]).refused(&["b.tsv:1"]);
    run(&["lint", ORDERS, "--keys", ORDERS]).refused(&["orders.tsv:1", "one key a line"]);
    run(&["lint", ORDERS, "--keys", &file("k", "\n").path]).refused(&["no keys"]);
    run(&["lint", ORDERS, "--keys", &file("k", format!("a\n{}", "k".repeat(256))).path])
        .refused(&["k:2", "255"]);
}

#[test]
fn one_slip_is_one_finding_and_no_fix_is_invalid() {
    assert_eq!(summary(&table(&[("barn/+/#", "vet")]), &[]), ["foreign-wildcard barn/+/#"]);
    let found = findings(&table(&[("barn.#.door", "vet")]), &["--dialect", "nats"]);
    assert!(!found[0]["fix"].as_str().unwrap().contains("bind"), "{found:?}");
}

#[test]
fn a_shared_subscription_is_judged_by_its_filter_and_its_group() {
    let bindings = table(&[
        ("$share/g/well/+", "a"),
        ("$share/g/well/+", "b"),
        ("$share/g/well/#", "a"),
        ("well/#", "a"),
    ]);
    let keys = file("keys", "well/east\n");
    assert_eq!(summary(&bindings, &["--dialect", "mqtt", "--keys", &keys.path]), [""; 0]);
}

#[test]
fn no_fix_widens_a_pattern_to_keys_of_every_kind() {
    for pattern in ["inbox:*:read", "inbox:#", "eu.inbox:*:read", "inbox*", "user-1234567"] {
        let found = findings(&table(&[(pattern, "q")]), &[]);
        assert!(!found[0]["fix"].as_str().unwrap().contains("bind `"), "{found:?}");
    }
}
