//! `topicswap route`: who gets each key.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use topicswap::Dialect;

use crate::input::{Entrance, Options};
use crate::keys::Stream;
use crate::publisher::Answer;
use crate::status::{self, Status};
use crate::text::{self, Name};

const EXAMPLES: &str = r#"Examples:
  topicswap route examples/orders.tsv order.created.eu order.shipped.us
  topicswap route examples/orders.tsv --json < examples/keys.txt
  topicswap route examples/sensors.csv --dialect mqtt home/kitchen/temperature
  topicswap route examples/definitions.json --exchange orders order.created.eu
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
    let contents = args.input.load(&args.file)?;
    contents.warn_of_faults();
    let mut printer = Printer {
        entrance: args.input.entrance(contents)?,
        out: BufWriter::new(io::stdout().lock()),
        json: args.json,
        status: Status::Success,
    };
    let written = if args.keys.is_empty() {
        printer.route_stream()
    } else {
        args.keys.iter().try_for_each(|key| printer.route(key, None))
    };
    status::despite_closed_pipe(written.and_then(|()| Ok(printer.out.flush()?)))?;
    Ok(printer.status)
}

#[derive(Serialize)]
struct Line<'a> {
    key: &'a str,
    #[serde(flatten)]
    answer: Answer<'a>,
}

/// Prints answers. A bad key is reported and sets the status, but does not stop the others.
struct Printer<'a, W> {
    entrance: Entrance<'a>,
    out: W,
    json: bool,
    status: Status,
}

impl<W: Write> Printer<'_, W> {
    fn route_stream(&mut self) -> Result<()> {
        const UNREADABLE: &str = "cannot read standard input";
        if io::stdin().is_terminal() {
            eprintln!("Type keys, one a line.");
        }
        let mut keys = Stream::new(io::stdin().lock()).context(UNREADABLE)?;
        for line in 1.. {
            // Answer before waiting, so that a program can hold a conversation with this one.
            if keys.may_wait() {
                self.out.flush()?;
            }
            match keys.next_key().context(UNREADABLE)? {
                None => break,
                // Only AMQP has an empty key.
                Some(Ok("")) if self.entrance.vhost.syntax.dialect != Dialect::Amqp => {}
                Some(Ok(key)) => self.route(key, Some(line))?,
                Some(Err(error)) => self.refuse(error, Some(line))?,
            }
        }
        Ok(())
    }

    fn route(&mut self, key: &str, line: Option<u64>) -> Result<()> {
        match self.entrance.publish(key).map(|visits| Answer::new(&visits)) {
            Ok(answer) if self.json => {
                Ok(text::write_json_line(&mut self.out, &Line { key, answer })?)
            }
            Ok(answer) => Ok(writeln!(self.out, "{} -> {answer}", Name(key))?),
            Err(error) => self.refuse(error, line),
        }
    }

    fn refuse(&mut self, error: anyhow::Error, line: Option<u64>) -> Result<()> {
        self.status = Status::BadInput;
        self.out.flush()?;
        text::complain(&match line {
            Some(line) => error.context(format!("standard input, line {line}")),
            None => error,
        });
        Ok(())
    }
}
