//! Inputs that once cost far more than their size. Budgets count steps, so nothing here is timed.

use serde_json::{Value, json};

use crate::lint::findings;
use crate::support::{File, assert_mentions, definitions, file, json_file, random_name, run};

#[test]
fn dense_patterns_are_linted_within_the_budget() {
    let mut rng = fastrand::Rng::with_seed(2);
    for alphabet in [&["a", "b", "c", "d", "*", "*", "#"][..], &["*", "#"]] {
        let rows: String = (0..10_000)
            .map(|_| format!("*.*.{}\tq\n", random_name(&mut rng, alphabet, 12)))
            .collect();
        let outcome = run(&["lint", &file("b.tsv", rows).path]);
        assert_eq!((outcome.code, outcome.stderr.as_str()), (1, ""));
        assert_mentions(&outcome.stdout, &["covered-binding"]);
    }
}

fn with_policies(names: &[String], patterns: impl Iterator<Item = String>) -> Value {
    let exchanges = names.iter().map(String::as_str).chain(["spare"]);
    let exchanges = exchanges.map(|name| json!({"name": name, "type": "fanout"})).collect();
    let mut export = definitions(exchanges, &[("spare", "", "q")]);
    let policy = |pattern| json!({"name": pattern, "pattern": pattern, "definition": {"alternate-exchange": "spare"}});
    export["policies"] = patterns.map(policy).collect();
    export
}

#[test]
fn a_policy_for_each_exchange_is_not_tried_on_the_others() {
    let names: Vec<String> = (0..2_000).map(|n| format!("e{n}")).collect();
    let export = json_file(&with_policies(&names, names.iter().map(|name| format!("^{name}$"))));
    assert_eq!(run(&["route", &export.path, "--exchange", "e999", "k"]).answered(), "k -> q\n");
}

#[test]
fn a_pattern_that_backtracks_without_end_is_uncertain() {
    let names = [format!("{}x", "a".repeat(34)), "plain".to_owned()];
    let export =
        json_file(&with_policies(&names, [r"^(?!amq\.)([a-z]+-?)+(?<!x)$".to_owned()].into_iter()));
    let route =
        |name| run(&["route", &export.path, "--exchange", name, "k"]).warned(&["10000 backtracks"]);
    assert_mentions(&route(&names[0]), &["(uncertain: q, since"]);
    assert_eq!(route(&names[1]), "k -> q\n");
    run(&["lint", &export.path]).refused(&["incomplete"]);
    run(&["diff", &export.path, &export.path]).refused(&["incomplete"]);
}

/// Each of `size` queues dead-letters what `size` others take, and one more loses its dead letters.
/// With `is_indirect`, the takers are exchanges, so that no search ends at its first binding.
fn dead_letters(size: usize, is_indirect: bool) -> File {
    let mut rows =
        Vec::from_iter((0..size).map(|n| ("in", format!("job.s{n}.*"), format!("q{n}"))));
    rows.push(("in", "nowhere.#".into(), "lossy".into()));
    let taker = |n| if is_indirect { "out".to_owned() } else { format!("d{n}") };
    rows.extend((0..size).map(|n| ("dlx", format!("job.*.t{n}"), taker(n))));
    rows.push(("out", "job.#".into(), "dead".into()));
    let rows = Vec::from_iter(rows.iter().map(|(source, key, to)| (*source, &**key, &**to)));
    let exchanges = ["in", "dlx", "out"].map(|name| json!({"name": name, "type": "topic"}));
    let mut export = definitions(json!(exchanges), &rows);
    for queue in &mut export["queues"].as_array_mut().unwrap()[..=size] {
        queue["arguments"] = json!({"x-dead-letter-exchange": "dlx"});
    }
    json_file(&export)
}

#[test]
fn a_large_file_gets_the_finding_of_a_small_one() {
    for (size, is_indirect) in [(5, false), (5, true), (5_000, false)] {
        let found = findings(&dead_letters(size, is_indirect), &[]);
        let found =
            Vec::from_iter(found.iter().map(|it| json!([it["rule"], it["place"]["queue"]])));
        assert_eq!(found, [json!(["unroutable-dead-letter", "lossy"])]);
    }
}

#[test]
fn nothing_passes_once_a_budget_is_spent() {
    // Patterns with no literal text are each tried on every name.
    let names: Vec<String> = (0..1_600).map(|n| format!("e{n}")).collect();
    let mut export = with_policies(
        &names,
        (0..1_600).map(|n| format!("^[xy]{{{}}}[a-z]{{{}}}$", n / 40 + 1, n % 40)),
    );
    export["policies"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|it| it["apply-to"] = json!("streams"));
    let export = json_file(&export);
    run(&["lint", &export.path, "--allow", "dead-end-exchange"]).refused(&["budget", "incomplete"]);
    run(&["diff", &export.path, &export.path]).refused(&["budget", "incomplete"]);
}

#[test]
fn a_drawing_of_long_patterns_stops_at_its_budget() {
    let word = |n: usize, at: usize| if at < 9 && n >> at & 1 == 1 { "a" } else { "+" };
    let pattern = |n| (0..255).map(|at| word(n, at)).collect::<Vec<_>>().join("/");
    let rows: String = (0..500).map(|n| format!("{}\tq\n", pattern(n))).collect();
    let (bindings, key) = (file("b.tsv", rows), ["a"; 255].join("/"));
    let args = ["explain", &bindings.path, "--dialect", "mqtt", "--dot", &key];
    let dot = run(&args).warned(&["2000 nodes"]);
    assert!(dot.len() < 500_000 && dot.contains("not drawn: 49"), "{}", dot.len());
}
