//! `topicswap route`: who gets each key.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use topicswap::Dialect;

use crate::input::Options;
use crate::keys::Stream;
use crate::publisher::Answer;
use crate::status::{self, Output, Status};
use crate::text::{self, Name};

const EXAMPLES: &str = r#"Examples:
  topicswap route examples/orders.tsv order.created.eu order.shipped.us
  topicswap route examples/sensors.csv --dialect mqtt home/kitchen/temperature
  topicswap route examples/definitions.json --exchange invoices --headers '{"format":"pdf"}' ''

Exit status: 0 when every key was routed, even to nobody; 2 on bad input."#;

/// Print the destinations of each key
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A bindings file (a pattern and a destination on each line), or RabbitMQ definitions
    file: PathBuf,

    #[command(flatten)]
    input: Options,

    /// The keys to route. With none, they are read from standard input, one a line
    #[arg(value_name = "KEY")]
    keys: Vec<String>,

    /// Print one {"key": ..., "destinations": [...]} a line, with "one_of" and "uncertain" if any
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    let (entrance, mut status) = (args.input.open(&args.file)?, Status::Success);
    // A bad key is reported and sets the status, but does not stop the others.
    let mut answer = |out: &mut Output, key: Result<&str>, line: Option<u64>| match key
        .and_then(|key| Ok((key, Answer::new(&entrance.publish(key)?))))
    {
        Ok((key, answer)) if args.json => text::write_json_line(out, &Line { key, answer }),
        Ok((key, answer)) => writeln!(out, "{} -> {answer}", Name(key)),
        Err(error) => {
            status = Status::BadInput;
            let place = line.map_or(String::new(), |it| format!("standard input, line {it}: "));
            out.flush().map(|()| text::diagnose("error", format_args!("{place}{error:#}")))
        }
    };
    status::print(|out| {
        const UNREADABLE: &str = "cannot read standard input";
        if !args.keys.is_empty() {
            return Ok(args.keys.iter().try_for_each(|key| answer(out, Ok(key), None))?);
        } else if io::stdin().is_terminal() {
            eprintln!("Type keys, one a line.");
        }
        let mut keys = Stream::new(io::stdin().lock()).context(UNREADABLE)?;
        for line in 1.. {
            // Answer before waiting, so that a program can hold a conversation with this one.
            if keys.may_wait() {
                out.flush()?;
            }
            match keys.next_key().context(UNREADABLE)? {
                None => break,
                // Only AMQP has an empty key.
                Some(Ok("")) if entrance.exchange.syntax.dialect != Dialect::Amqp => {}
                Some(key) => answer(out, key, Some(line))?,
            }
        }
        Ok(())
    })?;
    Ok(status)
}

#[derive(Serialize)]
struct Line<'a> {
    key: &'a str,
    #[serde(flatten)]
    answer: Answer,
}
