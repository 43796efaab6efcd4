//! `topicswap explain`: why a message went where it did, or nowhere.

mod align;
mod dead_letters;
mod dot;
mod drawing;
mod explanation;
mod prose;
mod reasons;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use self::explanation::Explanation;
use crate::input::Options;
use crate::publisher::Entrance;
use crate::status::{self, Status};
use crate::text::{self, Str};

const EXAMPLES: &str = "\
Examples:
  topicswap explain examples/orders.tsv order.shipped.us
  topicswap explain examples/logs.json --exchange topic_logs --dead-letters kern.info
  topicswap explain examples/orders.tsv order.created.eu --dot | dot -Tsvg > trie.svg

Exit status: 0 when the key was explained, even if it reaches nobody; 2 on bad input.";

/// Show why a key goes where it does, and what it only just misses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A bindings file (a pattern and a destination on each line), or RabbitMQ definitions
    file: PathBuf,

    #[command(flatten)]
    input: Options,

    /// The routing key
    key: String,

    /// Also follow the message from each queue, for when it is rejected or expires there
    #[arg(long, help_heading = "Definitions")]
    dead_letters: bool,

    /// Draw the trie or the exchange graph with the key's path marked, for Graphviz
    #[arg(long)]
    dot: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    let explanation = Explanation::new(args.input.open(&args.file)?, text::keep(&args.key))?;
    let mut legs = Vec::new();
    if args.dead_letters {
        let Explanation { entrance, key, .. } = &explanation;
        let has_queues = entrance.publisher.vhost.name.is_some();
        ensure!(has_queues, "--dead-letters is for RabbitMQ definitions");
        dead_letters::follow(entrance, key, &[], &mut legs)?;
    }
    let write = if args.dot { dot::write } else { prose::write };
    status::print(|out| Ok(write(out, &explanation, &legs)?))?;
    Ok(Status::Success)
}

/// What the command prints for this key.
pub fn text(entrance: Entrance, key: Str) -> Result<String> {
    let mut text = Vec::new();
    prose::write(&mut text, &Explanation::new(entrance, key)?, &[])?;
    Ok(String::from_utf8(text)?)
}
