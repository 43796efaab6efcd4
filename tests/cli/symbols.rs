//! `--symbols`: every command treats a respelt file as it treats the original.

use crate::support::{
    File, Outcome, SHOP, assert_mentions, file, json_lines, random_name, run, table,
};

const COLONS: [&str; 4] = ["--symbols", ":", "*", "**"];

fn with_colons(args: &[&str]) -> Outcome {
    run(&[args, &COLONS].concat())
}

#[test]
fn the_answers_are_those_of_the_dialects_own_symbols() {
    let mut rng = fastrand::Rng::with_seed(3);
    // The dialect's own symbols change places, so that any use of them shows.
    for (dialect, many, own) in [("amqp", "#", ["*", "#"]), ("nats", ">", ["*", ">"])] {
        let respell = |text: &str| {
            let swap = |word| {
                if word == own[0] {
                    own[1]
                } else if word == own[1] {
                    own[0]
                } else {
                    word
                }
            };
            Vec::from_iter(text.split('.').map(swap)).join(":")
        };
        for _ in 0..15 {
            let mut pattern = || {
                let start = random_name(&mut rng, &["a", "b", "*"], 2);
                if rng.bool() { format!("{start}.{many}") } else { start }
            };
            let versions = [(); 2].map(|()| [(); 4].map(|()| pattern()));
            let key = random_name(&mut rng, &["a", "b"], 3);
            let answers = |spell: &dyn Fn(&str) -> String, options: &[&str]| {
                let to_file = |patterns: &[String; 4]| -> File {
                    file("b.tsv", String::from_iter(patterns.iter().map(|it| spell(it) + "\tq\n")))
                };
                let [old, new] = versions.each_ref().map(to_file);
                let ask = |args: &[&str], field: &str| {
                    let found = run(&[args, &["--json", "--dialect", dialect], options].concat());
                    assert!(found.code < 2, "{found:?}");
                    let values =
                        json_lines(&found.stdout).into_iter().map(|it| it[field].to_string());
                    let mut values = Vec::from_iter(values.map(|it| it.replace(':', ".")));
                    values.sort();
                    values
                };
                let expected = file("e.txt", spell(&key) + " q");
                [
                    ask(&["route", &old.path, &spell(&key)], "destinations"),
                    ask(&["check", &old.path, &expected.path], "rule"),
                    ask(&["lint", &old.path, "--allow", "use-direct"], "rule"),
                    ask(&["diff", &old.path, &new.path], "key"),
                ]
            };
            let respelt = answers(&respell, &["--symbols", ":", own[1], own[0]]);
            assert_eq!(respelt, answers(&str::to_owned, &[]), "{versions:?}");
        }
    }
}

#[test]
fn reasons_and_fixes_use_the_symbols() {
    let bindings = table(&[("inbox:**", "all"), ("inbox:#", "typo"), ("a.b:*", "dots")]);
    let explained = with_colons(&["explain", &bindings.path, "inbox:ann:read"]).clean();
    assert_mentions(
        &explained,
        &["reaches all\n", "`**` took `ann:read`", "`inbox:**` would match"],
    );
    let linted = with_colons(&["lint", &bindings.path]).stdout;
    assert_mentions(&linted, &["foreign-wildcard", "bind `inbox:**`", "1 warning"]);
    with_colons(&["check", &bindings.path, &file("e.txt", "inbox:** !dots").path])
        .refused(&["wildcard"]);
    assert_mentions(&run(&["lint", "examples/channels.tsv"]).stdout, &["--symbols"]);
    let unspelt = run(&["explain", "examples/channels.tsv", "inbox:ann:read"]).clean();
    assert!(
        !unspelt.contains("read` is a literal, since a wildcard must be a whole word; "),
        "{unspelt}"
    );
}

#[test]
fn the_filler_of_a_proof_is_never_a_wildcard() {
    let (old, new) = (table(&[("a.x", "q")]), table(&[("b", "q")]));
    let found =
        run(&["diff", &old.path, &new.path, "--dialect", "mqtt", "--symbols", ".", "x", "y"]);
    assert_mentions(&found.stdout, &["q loses a.z"]);
}

#[test]
fn a_benchmark_matches_what_route_matches() {
    let bindings = table(&[("a:**", "p"), ("#:*", "q"), ("a.b", "r")]);
    for (key, matches_none) in [("a:b:c", false), ("#:b", false), ("b:c", true), ("a.c", true)] {
        let keys = file("keys", key);
        let files = ["bench", "--bindings", &bindings.path, "--keys", &keys.path];
        let brief =
            ["--duration", "0.02", "--strategy", "rwlock", "--churn", "0", "--readers", "1"];
        let outcome = with_colons(&[&files[..], &brief].concat());
        assert_eq!(
            (outcome.code, outcome.stderr.contains("match")),
            (0, matches_none),
            "{outcome:?}"
        );
    }
}

#[test]
fn symbols_that_clash_or_cannot_apply_are_refused() {
    for (symbols, cause) in
        [([":", "*", "*"], "invalid --symbols"), (["::", "*", "#"], "one ASCII")]
    {
        run(&[&["route", "examples/channels.tsv", "k", "--symbols"][..], &symbols].concat())
            .refused(&[cause]);
    }
    with_colons(&["lint", SHOP]).refused(&["always AMQP"]);
}
