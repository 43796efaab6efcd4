//! `topicswap explain`: why a message went where it did, or nowhere.

mod align;
mod dot;
mod drawing;
mod explanation;
mod prose;
mod reasons;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;

use self::explanation::Explanation;
use crate::input::Options;
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  topicswap explain examples/orders.tsv order.shipped.us
  topicswap explain examples/sensors.csv --dialect mqtt home/kitchen/temperature
  topicswap explain examples/definitions.json --exchange orders Order.created.eu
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

    /// Draw the trie or the exchange graph with the key's path marked, for Graphviz
    #[arg(long)]
    dot: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    let contents = args.input.load(&args.file)?;
    contents.warn_of_faults();
    let entrance = args.input.entrance(contents)?;
    let explanation = Explanation::new(&entrance, &args.key)?;

    let mut out = BufWriter::new(io::stdout().lock());
    if args.dot {
        dot::write(&mut out, &explanation)?;
    } else {
        prose::write(&mut out, &explanation)?;
    }
    out.flush()?;
    Ok(Status::Success)
}
