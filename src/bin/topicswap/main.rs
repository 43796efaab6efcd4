//! The `topicswap` command, which is a crate of its own beside the library.
//!
//! `input` reads a file, through `bindings_file` or `definitions`, into the `model`. `publisher`
//! takes single messages through the model, and `flow` whole sets of keys. `route`, `explain`,
//! `check`, `lint` and `diff` ask them questions.

#![forbid(unsafe_code)]

#[macro_use]
mod text;

mod bench;
mod bindings_file;
mod budget;
mod check;
mod contents;
mod definitions;
mod dialect;
mod diff;
mod expectations;
mod explain;
mod findings;
mod flow;
mod input;
mod key_set;
mod keys;
mod lint;
mod mend;
mod model;
mod publisher;
mod route;
mod rule;
mod selectors;
mod spelling;
mod status;
mod table;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  topicswap route examples/orders.tsv order.created.eu
  topicswap check examples/logs.json examples/logs-expected.tsv
  topicswap lint examples/definitions.json

`topicswap COMMAND --help` has more.";

/// Who gets this message? Routes, explains, checks and compares AMQP, MQTT and NATS bindings, offline.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Route(route::Args),
    Explain(explain::Args),
    Check(check::Args),
    Lint(lint::Args),
    Diff(diff::Args),
    Bench(Box<bench::Args>),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Route(args) => route::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Lint(args) => lint::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Bench(args) => bench::run(&args),
    };
    let status = outcome.unwrap_or_else(|error| {
        text::diagnose("error", format_args!("{error:#}"));
        Status::BadInput
    });
    ExitCode::from(status as u8)
}
