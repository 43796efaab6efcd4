//! The command's subcommands, called in this process on a file that holds the fuzzer's input.

use std::io::Write;

use clap::Parser;

#[path = "../../../src/bin/topicswap"]
#[allow(dead_code, reason = "`main` and `bench` are left out")]
pub mod sources {
    #[macro_use]
    pub mod text;

    pub mod bindings_file;
    pub mod budget;
    pub mod check;
    pub mod contents;
    pub mod definitions;
    pub mod dialect;
    pub mod diff;
    pub mod expectations;
    pub mod explain;
    pub mod findings;
    pub mod flow;
    pub mod input;
    pub mod key_set;
    pub mod keys;
    pub mod lint;
    pub mod mend;
    pub mod model;
    pub mod publisher;
    pub mod route;
    pub mod rule;
    pub mod selectors;
    pub mod spelling;
    pub mod status;
    pub mod table;
}

use sources::status::Status;
use sources::{check, diff, explain, lint, route};

#[derive(Parser)]
enum Command {
    Route(route::Args),
    Explain(explain::Args),
    Check(check::Args),
    Lint(lint::Args),
    Diff(diff::Args),
}

/// Runs each of `commands`, in which `FILE` stands for the file. None may panic or flood the
/// terminal with its error, and a file never differs from itself.
pub fn check(input: &[u8], commands: &[&str]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let path = file.path().to_str().unwrap();
    for command in commands {
        let words = command.split(' ').map(|word| if word == "FILE" { path } else { word });
        let outcome = match Command::parse_from(["topicswap"].into_iter().chain(words)) {
            Command::Route(args) => route::run(&args),
            Command::Explain(args) => explain::run(&args),
            Command::Check(args) => check::run(&args),
            Command::Lint(args) => lint::run(&args),
            Command::Diff(args) => {
                diff::run(&args).inspect(|status| assert!(matches!(status, Status::Success)))
            }
        };
        if let Err(error) = outcome {
            assert!(format!("{error:#}").len() < 4000, "{error:#}");
        }
    }
}
