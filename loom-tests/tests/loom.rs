//! A test for each model, which must pass, and for each broken variant, which must be caught.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

include!(concat!(env!("OUT_DIR"), "/tests.rs"));

/// The slowest model takes some ten seconds.
const DEADLINE: Duration = Duration::from_secs(600);

struct Run {
    status: Option<i32>,
    report: String,
    failure: String,
}

fn run(name: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_loom-tests"));
    let mut child =
        command.arg(name).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if start.elapsed() > DEADLINE {
            child.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(10));
    }
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code().is_some(), "{name} crashed or ran out of time: {output:?}");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { status: output.status.code(), report: text(output.stdout), failure: text(output.stderr) }
}

fn listing() -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_loom-tests")).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn passes(model: &str) {
    let Run { status, report, failure } = run(model);
    assert_eq!(status, Some(0), "{failure}");
    assert!(report.starts_with("passed: "), "the model did not call `explore`");
    assert!(!report.starts_with("passed: 1 "), "the model has no race to explore");
    print!("{model} {report}");
}

fn fails(variant: &str, symptom: &str) {
    let Run { status, report, failure } = run(variant);
    assert_eq!(status, Some(1), "not caught\n{report}{failure}");
    assert!(failure.contains(symptom), "caught for the wrong reason\n{report}{failure}");
    let names_a_line = |row: &str| row.contains("  src/") && row.contains(".rs:");
    assert!(failure.lines().any(names_a_line), "no schedule\n{failure}");
}

#[test]
fn an_unknown_name_is_not_taken_for_a_pass_or_a_catch() {
    let Run { status, failure, .. } = run("no_such_model");
    assert_eq!(status, Some(2));
    assert!(failure.contains("\"no_such_model\" is no model or variant"), "{failure}");
}

#[test]
fn every_model_has_a_variant_to_show_that_it_can_fail() {
    let listing = listing();
    let models: Vec<_> = listing.split("\n\n").skip(1).collect();
    assert!(!models.is_empty(), "{listing}");
    for model in models {
        assert!(model.lines().count() > 1, "{model} catches no variant");
    }
}

#[test]
fn the_comments_name_models_that_exist() {
    let (listing, root) = (listing(), Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let models: Vec<_> = listing.split("\n\n").skip(1).flat_map(|it| it.lines().next()).collect();
    let files = ["src/cache", "src/store", "src/swap", "src/table", "src/trie"]
        .map(|module| fs::read_dir(root.join(module)).unwrap());
    let mut comments = 0;
    for file in files.into_iter().flatten().map(|entry| entry.unwrap().path()) {
        let text = if file.is_file() { fs::read_to_string(&file).unwrap() } else { continue };
        for name in text.split("Model: `").skip(1).flat_map(|rest| rest.split('`').next()) {
            assert!(models.contains(&name), "{} names {name}", file.display());
            comments += 1;
        }
    }
    assert!(comments > 0);
}

#[test]
fn every_marker_in_the_engine_has_a_variant() {
    assert_eq!(UNUSED_MARKERS, [""; 0]);
}

/// Line numbers move with every edit, and the guide's need not follow each time.
fn without_line_numbers(text: &str) -> String {
    let parts = text.split(".rs:").map(|part| part.trim_start_matches(|it: char| it.is_numeric()));
    Vec::from_iter(parts).join(".rs")
}

/// `UPDATE_GUIDE=1 cargo test -p loom-tests guide` writes today's output into the guide.
#[test]
fn the_guide_shows_the_schedules_that_the_program_prints() {
    const PROMPT: &str = "```console\n$ cargo run -q -p loom-tests -- ";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/concurrency.md");
    let guide = fs::read_to_string(&path).unwrap().replace('\r', "");
    let mut parts = guide.split(PROMPT);
    let (mut current, mut stories) = (parts.next().unwrap().to_owned(), 0);
    for part in parts {
        let (variant, rest) = (part.lines().next().unwrap(), part.split_once("```").unwrap().1);
        let Run { report, failure, .. } = run(variant);
        current += &format!("{PROMPT}{variant}\n{report}{failure}```{rest}");
        stories += 1;
    }
    assert!(stories >= 2);
    if std::env::var_os("UPDATE_GUIDE").is_some() {
        return fs::write(path, current).unwrap();
    }
    let [shown, printed] = [guide, current].map(|text| without_line_numbers(&text));
    let difference = shown.lines().zip(printed.lines()).find(|(shown, printed)| shown != printed);
    assert_eq!(difference, None, "run UPDATE_GUIDE=1 cargo test -p loom-tests guide");
}

/// An exercise has the reader make by hand the mistake of a variant, whose own test then covers it.
#[test]
fn each_exercise_of_the_guide_names_its_variants_line_and_model() {
    let guide = include_str!("../../docs/concurrency.md");
    let exercises = guide.split("\n## ").find(|section| section.starts_with("Exercises")).unwrap();
    let (mut count, root) = (0, Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    for exercise in exercises.split("\n### ").skip(1) {
        let after =
            |text: &str, end| exercise.split_once(text).unwrap().1.split(end).next().unwrap();
        let (marker, model) = (after("`[", ']'), after("loom-tests -- ", '\n').trim());
        let Run { report, .. } = run(after("The variant is `", '`'));
        assert!(report.contains(&format!("Running {model},")), "{report}");

        let (file, line) = report.split_once("\nIn ").unwrap().1.split_once(':').unwrap();
        let line = line.lines().next().unwrap().parse().unwrap();
        let source = fs::read_to_string(root.join(file)).unwrap();
        let nearest = source.lines().take(line).filter(|it| it.contains(" // [")).last().unwrap();
        assert!(exercise.contains(file) && nearest.contains(&format!("[{marker}]")), "{report}");
        count += 1;
    }
    assert_eq!(count, 5);
}
