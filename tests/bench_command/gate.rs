//! `--save` and `--against`.

use std::fs;

use serde_json::{Value, json};
use topicswap::bench::Report;

use crate::desk::Desk;

const GATED: &str = "--size 20 --duration 0.02 --strategy topicswap,rwlock --churn 0";

/// Writes a saved run in which our router was so many times as fast as the rival.
fn forge(desk: &Desk, mut saved: Value, ratio: f64) {
    for part in ["sprints", "results"] {
        for figure in ["routes_per_second_by_turn", "changes_per_second_by_turn"] {
            saved[part][0][figure] = json!(vec![ratio * 1e9; 50]);
            saved[part][1][figure] = json!(vec![1e9; 50]);
        }
    }
    // As PowerShell would save it.
    fs::write(desk.0.path().join("saved.json"), format!("\u{feff}{saved}\r\n")).unwrap();
}

#[test]
fn a_regression_against_a_saved_run_exits_with_1() {
    let desk = Desk::with(&[]);
    let saved = desk.json(&format!("{GATED} --save saved.json"));
    assert_eq!(serde_json::from_str::<Value>(&desk.read("saved.json")).unwrap(), saved);
    assert_eq!(saved["version"], env!("CARGO_PKG_VERSION"));
    assert!(!saved["processor"].as_str().unwrap().is_empty());
    assert!(humantime::parse_rfc3339(saved["date"].as_str().unwrap()).is_ok());

    forge(&desk, saved.clone(), 1e-9);
    let passed = desk.json(&format!("{GATED} --against saved.json --tolerance 5%"));
    assert_eq!(passed["comparison"]["figures"][0]["verdict"], "passed");
    assert_eq!(passed["comparison"]["tolerance"], 5.0);

    forge(&desk, saved, 1e9);
    let output = desk.run(&format!("{GATED} --against saved.json --save new.json"));
    let table = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(1), "{table}");
    for figure in ["routes/s of topicswap at churn 0", "changes/s of topicswap in sprints"] {
        assert!(table.contains(&format!("SLOWER   {figure}")), "{table}");
    }
    assert!(desk.read("new.json").contains(r#""regressed": true"#));
}

#[test]
fn runs_that_measured_different_things_are_not_compared() {
    let desk = Desk::with(&[("old.json", r#"{"results": []}"#), ("table.txt", "churn")]);
    let saved = desk.json(GATED);
    forge(&desk, saved.clone(), 1.0);
    for (options, cause) in [
        (GATED.replace("20", "21"), "bindings was 20 and is 21"),
        (GATED.replace("churn 0", "churn max"), "churn was 0 and is max"),
        (GATED.replace("topicswap", "cached"), "strategies was"),
        (GATED.replace(",rwlock", ""), "and a rival"),
        (GATED.replace("topicswap,", ""), "a strategy to judge"),
        (format!("{GATED} --workload dense"), "other bindings or keys"),
        (format!("{GATED} --readers 2"), "readers was 1 and is 2"),
        (format!("{GATED} --storm 2"), "storm was none"),
        (format!("{GATED} --tolerance 100"), "--tolerance must be"),
        (format!("{GATED} --save ./saved.json"), "an input of this run"),
    ] {
        desk.assert_refused(&format!("{options} --against saved.json"), cause);
    }
    desk.assert_refused(&format!("{GATED} --against old.json"), "save it again");
    desk.assert_refused(&format!("{GATED} --against table.txt"), "not a saved run");

    let [mut short, mut cut, mut foreign, mut huge] = [(); 4].map(|()| saved.clone());
    short["results"][0]["routes_per_second_by_turn"] = json!([]);
    cut["results"].as_array_mut().unwrap().pop();
    foreign["strategies"][0] = json!("mine");
    huge["bindings"] = json!(u64::MAX);
    for (saved, cause) in [
        (short, "lacks some"),
        (cut, "lacks some"),
        (foreign, "cannot repeat: invalid value 'mine'"),
        (huge, "--size must be"),
    ] {
        Desk::with(&[("s.json", &saved.to_string())]).assert_refused("--against s.json", cause);
    }
}

/// The release 3c59786 saved this with a debug build, while it compared one run with another.
const RELEASED: &str = include_str!("../data/bench_3c59786.json");

#[test]
fn a_run_that_the_last_release_saved_opens_whole() {
    let (report, mut saved): (Report, Value) =
        (serde_json::from_str(RELEASED).unwrap(), serde_json::from_str(RELEASED).unwrap());
    saved["comparison"]["measurements"] = json!(1);
    assert_eq!(json!(report), saved);
    assert!(report.to_string().contains("unsure") && report.svg().contains("rebuild"));
    assert!(!report.passed() && !report.regressed());
}

#[test]
fn what_is_not_given_is_taken_from_a_run_that_the_last_release_saved() {
    let mut saved: Value = serde_json::from_str(RELEASED).unwrap();
    saved["debug_build"] = json!(cfg!(debug_assertions));
    let desk = Desk::with(&[("saved.json", &saved.to_string())]);
    let as_released = "--workload mqtt --size 40 --hot-keys 30 --seed 7 --duration 0.02 \
        --churn 0,max --batch 2 --age 2 --offered 20k";
    for options in ["", as_released] {
        // The verdict depends on this machine, so it is not looked at.
        let output = desk.run(&format!("{options} --against saved.json --tolerance 99 --json"));
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        for field in ["workload", "fingerprint", "strategies", "churn", "offered", "age", "batch"] {
            assert_eq!(report[field], saved[field], "{field}");
        }
        assert_eq!(report["comparison"]["figures"].as_array().unwrap().len(), 4);
    }
    desk.assert_refused("--against saved.json --age 1", "age was 2 and is 1");
}

#[test]
fn own_files_are_given_again_and_the_other_options_are_remembered() {
    let desk = Desk::with(&[("b.tsv", "a/+\tq\nb/#\tr\n"), ("k.txt", "a/1\nb\n")]);
    let (files, options) = ("--bindings b.tsv --keys k.txt", "--duration 0.02 --churn 0 --seed 3");
    let more = "--strategy topicswap,rwlock --dialect mqtt --storm 1 --hot-keys 1";
    let saved = desk.json(&format!("{files} {options} {more}"));
    forge(&desk, saved.clone(), 1e-9);
    let report = desk.json(&format!("{files} --against saved.json"));
    for field in ["workload", "fingerprint", "dialect", "storm", "seed"] {
        assert_eq!(report[field], saved[field], "{field}");
    }
    desk.assert_refused("--against saved.json", "dialect was mqtt and is amqp");
}

#[test]
fn a_fall_that_the_turns_cannot_confirm_exits_with_1() {
    let desk = Desk::with(&[]);
    let mut saved = desk.json(GATED);
    // However fast this machine is, one saved turn is too few for the rank test.
    for part in ["sprints", "results"] {
        for figure in ["routes_per_second_by_turn", "changes_per_second_by_turn"] {
            saved[part][0][figure] = json!([1e18]);
        }
    }
    let output = Desk::with(&[("s.json", &saved.to_string())]).run("--against s.json");
    let [table, warnings] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert_eq!(output.status.code(), Some(1), "{table}");
    assert!(table.contains("unsure") && !table.contains("SLOWER"), "{table}");
    assert!(table.contains("of 4 measurements") && warnings.contains("fell past the tolerance"));
    assert_eq!(warnings.matches("debug build").count(), usize::from(cfg!(debug_assertions)));
}
