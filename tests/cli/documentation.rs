//! The examples in `--help` and in the manual are run.

use crate::support::run;

/// Runs a line that starts with `topicswap`, up to any redirection. Its quoted words hold no spaces.
fn run_example(line: &str) -> String {
    let words = line.split_whitespace().skip(1).take_while(|word| !["|", "<", ">"].contains(word));
    let outcome = run(&words.map(|word| word.trim_matches('\'')).collect::<Vec<_>>());
    assert!(outcome.code < 2 && outcome.stderr.is_empty(), "{line}: {outcome:#?}");
    outcome.stdout
}

#[test]
fn the_examples_in_help_work() {
    for args in [
        &["--help"][..],
        &["route", "--help"],
        &["explain", "--help"],
        &["check", "--help"],
        &["lint", "--help"],
        &["diff", "--help"],
    ] {
        let help = run(args).clean();
        let examples: Vec<&str> = help
            .lines()
            .filter(|line| line.starts_with("  topicswap ") && !line.contains("bench"))
            .collect();
        assert!(examples.len() >= 3, "{help}");
        for example in examples {
            run_example(example);
        }
    }
}

#[test]
fn the_manual_shows_real_output() {
    for page in [include_str!("../../docs/command.md"), include_str!("../../docs/checks.md")] {
        let transcripts: Vec<&str> = page.split("\n$ ").skip(1).collect();
        assert!(!transcripts.is_empty());
        for transcript in transcripts {
            let (line, shown) = transcript.split("```").next().unwrap().split_once('\n').unwrap();
            assert_eq!(run_example(line).trim_end(), shown.trim_end(), "{line}");
        }
    }
}

#[test]
fn the_manual_lists_every_lint_rule() {
    let help = run(&["lint", "-h"]).clean();
    let rules = help
        .rsplit("[possible values: ")
        .find(|list| list.starts_with("partial-wildcard"))
        .unwrap();
    for rule in rules.split(']').next().unwrap().split(", ") {
        assert!(include_str!("../../docs/checks.md").contains(&format!(" `{rule}`")), "{rule}");
    }
}
