//! `explain`: captures, near misses, paths and drawings.

use serde_json::json;
use topicswap::{Dialect, Pattern};

use crate::support::{
    ORDERS, SHOP, assert_mentions, definitions, file, json_file, random_name, run, table,
};

fn explain(dialect: &str, pattern: &str, key: &str) -> String {
    run(&["explain", &table(&[(pattern, "q")]).path, "--dialect", dialect, key]).clean()
}

#[test]
fn shows_what_each_wildcard_took() {
    for (dialect, pattern, key, reason) in [
        ("amqp", "order.*.#", "order.created.eu.v2", "`*` took `created`, `#` took `eu.v2`"),
        ("amqp", "#.b.#", "a.a.b", "`#` took `a.a`, `#` took no words"),
        ("amqp", "a.*.b", "a..b", "`*` took an empty word"),
        ("amqp", "#", "", "`#` took no words"),
        ("amqp", "a.cr*", "a.cr*", "the pattern equals the key"),
        ("mqtt", "home/+/#", "home/hall/a/b", "`+` took `hall`, `#` took `a/b`"),
        ("nats", "*.>", "a.b.c", "`*` took `a`, `>` took `b.c`"),
    ] {
        assert_mentions(&explain(dialect, pattern, key), &["reaches q", "q (line 1)", reason]);
    }
}

#[test]
fn gives_the_reason_for_a_near_miss() {
    for (dialect, pattern, key, reason, mended) in [
        ("amqp", "order.*", "order.created.eu", "`*` is one word", "order.#"),
        ("amqp", "sales.order", "sales.Order", "differ by case", "sales.Order"),
        ("amqp", "order.cr*", "order.created", "`cr*` is a literal", "order.*"),
        ("amqp", "order#", "order.created.eu", "`order#` is a literal", "order.#"),
        ("amqp", "order.*", "order", "`*` needs a word", "order.#"),
        ("amqp", "order", "order.created.eu", "goes on with `created.eu`", "order.#"),
        ("amqp", "order.eu", "order.created.eu", "the pattern lacks `created`", "order.created.eu"),
        ("amqp", "order..eu", "order.eu", "the key lacks an empty word", "order.eu"),
        ("amqp", "order.craeted", "order.created", "differ in spelling", "order.created"),
        ("amqp", "order.created ", "order.created", "by a space", "order.created"),
        (
            "amqp",
            "order.*.eu",
            "order.created.us",
            "has `us` where the pattern has `eu`",
            "order.*.us",
        ),
        ("amqp", "order.>", "order.a.b", "`>` is not a wildcard in AMQP", "order.#"),
        ("mqtt", "#", "$SYS/load", "starts with `$`", "$SYS/#"),
        ("mqtt", "a/+/z", "a/b/c/z", "`+` is one word", "a/+/+/z"),
        ("mqtt", "a/*/*", "a/b/c", "  `*` is not a wildcard in MQTT;", "a/+/+"),
        ("mqtt", "a/*", "a/b", "`*` is not a wildcard in MQTT", "a/+"),
        ("nats", "barn.>", "barn", "`>` needs a word", "barn"),
    ] {
        assert_mentions(
            &explain(dialect, pattern, key),
            &["reaches nobody", reason, &format!("`{mended}` would match")],
        );
    }
}

#[test]
fn notices_the_wrong_separator_or_dialect() {
    assert_mentions(&explain("amqp", "order.*", "order/created"), &["separates words with `.`"]);
    assert_mentions(&explain("amqp", "home.+.t", "home.hall.t"), &["not a wildcard in AMQP"]);
}

#[test]
fn a_list_of_keys_is_a_near_miss_of_each() {
    for pattern in
        ["kiln.fired,kiln.cooled", "oven.# | kiln.*", "kiln.(fired|cooled)", "kiln.{a,cooled}"]
    {
        assert_mentions(
            &explain("amqp", pattern, "kiln.cooled"),
            &["is ordinary text", "a binding of its own"],
        );
    }
}

#[test]
fn lists_only_the_nearest_misses_nearest_first() {
    let distant: String =
        (0..50).map(|n| format!("order.created.r{n}\tq\nbilling.x{n}.#\tq\n")).collect();
    let output = run(&[
        "explain",
        &file("b.tsv", distant + "order.Created.eu\tq\n").path,
        "order.created.eu",
    ])
    .clean();
    let misses: Vec<&str> = output.lines().filter(|line| line.starts_with("  miss")).collect();
    assert_eq!((misses.len(), misses[0]), (5, "  miss   order.Created.eu -> q (line 101)"));
    assert!(!output.contains("billing"), "{output}");
}

/// The reasons come from an alignment of the command's own, so it must agree with the library.
#[test]
fn every_match_and_miss_has_a_true_reason() {
    let mut rng = fastrand::Rng::with_seed(7);
    let (mut matches, mut misses) = (0, 0);
    for _ in 0..60 {
        let patterns: Vec<String> = (0..8)
            .map(|_| random_name(&mut rng, &["a", "b", "A", "*", "#", "", "a*", "+"], 4))
            .collect();
        let key = random_name(&mut rng, &["a", "b", "", "*"], 4);
        let bindings: Vec<(&str, &str)> =
            patterns.iter().map(|pattern| (pattern.as_str(), "q")).collect();
        let output = run(&["explain", &table(&bindings).path, "--dialect", "amqp", &key]).clean();
        let lines: Vec<&str> = output.lines().collect();
        for pair in lines.windows(2) {
            let is_match = pair[0].starts_with("  match");
            if is_match {
                assert!(pair[1].contains("took") || pair[1].contains("equals"), "{output}");
                matches += 1;
            } else if pair[0].starts_with("  miss") {
                assert!(!pair[1].trim_start().starts_with(';'), "a miss without a fault: {output}");
                // For the empty key the advice may be the empty pattern, which is shown as `""`.
                let Some(advice) = pair[1].strip_suffix("` would match") else {
                    assert!(key.is_empty(), "{output}");
                    continue;
                };
                let mended =
                    Pattern::parse(advice.rsplit('`').next().unwrap(), Dialect::Amqp).unwrap();
                assert!(mended.matches(&key).unwrap(), "{output}");
                misses += 1;
            }
        }
    }
    assert!(matches > 20 && misses > 100, "{matches} matches, {misses} misses");
}

#[test]
fn follows_exchanges_and_alternates() {
    let output = run(&[
        "explain",
        SHOP,
        "--exchange",
        "orders",
        "order.invoiced.us",
        "--headers",
        r#"{"format":"csv"}"#,
    ])
    .clean();
    assert_mentions(
        &output,
        &[
            "reaches lost_and_found",
            "order.invoiced.# -> exchange invoices (bindings[2])",
            "exchange invoices (headers), reached by a binding from orders",
            r#"`format` is "csv", not "pdf""#,
            "its alternate `unrouted` (set by policy `keep-unrouted`) takes the message",
            "exchange unrouted (fanout), reached as the alternate of invoices",
        ],
    );
}

#[test]
fn says_why_a_message_is_lost() {
    let exchanges = json!([
        {"name": "in", "type": "direct", "arguments": {"alternate-exchange": "absent"}},
        {"name": "void", "type": "fanout"},
        {"name": "own", "type": "direct", "arguments": {"alternate-exchange": "own"}},
    ]);
    let export = json_file(&definitions(
        exchanges,
        &[("in", "order.*", "q"), ("in", "drop", "void"), ("void", "", "in")],
    ));
    let explain =
        |exchange, key| run(&["explain", &export.path, "--exchange", exchange, key]).answered();
    assert_mentions(
        &explain("in", "order.created"),
        &["a direct exchange compares whole keys", "`absent` is not declared"],
    );
    assert_mentions(
        &explain("in", "drop"),
        &["reaches nobody", "is not used, since a binding matched"],
    );
    assert_mentions(&explain("own", "k"), &["has had the message already"]);
    assert_mentions(&explain("", "Q"), &["the default exchange", "differ by case"]);
}

#[test]
fn names_the_copy_that_matched() {
    let output = run(&[
        "explain",
        SHOP,
        "--exchange",
        "orders",
        "x",
        "--headers",
        r#"{"BCC":["order.paid.eu"]}"#,
    ])
    .clean();
    assert_mentions(
        &output,
        &["x reaches eu_team", "for the copy to `order.paid.eu`: `*` took `paid`"],
    );
}

#[test]
fn refuses_an_invalid_key() {
    run(&["explain", ORDERS, &"k".repeat(256)]).refused(&["255"]);
}

/// The labels of the nodes on the marked path.
fn marked_nodes(dot: &str) -> Vec<&str> {
    let marked = dot.lines().filter(|line| line.contains("shape=") && line.contains("penwidth"));
    let mut labels: Vec<&str> = marked.map(|line| line.split('"').nth(1).unwrap()).collect();
    labels.sort_unstable();
    labels
}

#[test]
fn draws_the_path_through_the_trie() {
    let dot = run(&["explain", ORDERS, "order.shipped.eu", "--dot"]).clean();
    assert_eq!(marked_nodes(&dot), ["#", "*", "audit", "eu", "eu_team", "order", "root"]);
    assert_mentions(&dot, &["digraph", "took `shipped`", "new_orders"]);
}

#[test]
fn draws_the_path_through_the_exchanges() {
    let dot = run(&["explain", SHOP, "--exchange", "orders", "refund", "--dot"]).clean();
    assert_eq!(
        marked_nodes(&dot),
        ["lost_and_found", r"orders\n(topic)", "publisher", r"unrouted\n(fanout)"]
    );
    assert_mentions(&dot, &["(alternate)", "printer"]);
}

#[test]
fn a_drawing_stays_small_and_its_labels_stay_text() {
    let others: String = (0..2000).map(|n| format!("other.n{n}\tq{n}\n")).collect();
    let dot =
        run(&["explain", &file("b.tsv", others + "key\ta\"];\\N&lt;\n").path, "key", "--dot"])
            .clean();
    assert_mentions(&dot, &[r#"label="a\"];\\N&amp;lt;""#, "not drawn: 1941 bindings"]);
}
