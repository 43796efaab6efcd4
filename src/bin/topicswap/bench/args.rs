//! The options of `topicswap bench`, and their limits.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use topicswap::bench::unstable::units::count_within;
use topicswap::bench::unstable::{
    MAX_AGE, MAX_CHANGES_IN_FLIGHT, MAX_RATE, MAX_SIZE, MAX_THREADS, Options, Pace, SECONDS, Shape,
    Strategy,
};

use crate::dialect;

/// Scripts read the rows by position, so a new strategy does not join these.
const DEFAULT_STRATEGIES: [Strategy; 3] =
    [Strategy::Topicswap, Strategy::Rwlock, Strategy::Rebuild];

const EXAMPLES: &str = "\
Counts may end in k or M, as 1.5k does. Every combination of the listed values is measured.

Examples:
  topicswap bench
      Compare three strategies on 100k bindings, in about 25 seconds
  topicswap bench --workload devices --size 1M --strategy topicswap,left-right
      A large table with one very wide level, against the strongest rival
  topicswap bench --readers 4 --writers 2 --churn 50k,max --batch 100
      Several threads, and changes committed a hundred at a time
  topicswap bench --bindings bindings.tsv --keys keys.txt --dialect mqtt --json
      Your own table and traffic, reported as JSON
  topicswap bench --offered 100k --plot churn.svg
      Time routes that arrive at a steady rate, and draw the results
  topicswap bench --storm 1k --strategy topicswap-arc,left-right
      A thousand clients reconnect at once, and our destinations are Arcs
  topicswap bench --readers 1,2,4,8 --churn 10k --plot readers.svg
      How routing scales with the readers
  topicswap bench --size 10k --strategy topicswap,rwlock --churn 0,max --against saved.json
      Fail if we are slower than when the same options ran with --save saved.json

Exit status: 0; 1 if --against finds a regression; 2 on bad input.";

/// Measure routing under churn, beside a locked trie, left-right and rebuild-and-swap
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shape of the generated table and keys
    #[arg(long, value_name = "SHAPE", default_value = "tenants", value_parser = shapes())]
    pub(super) workload: Shape,

    /// Bindings in the generated table, up to 10M
    #[arg(long, value_name = "N", default_value = "100k", value_parser = count_within(1, MAX_SIZE))]
    pub(super) size: usize,

    /// Your own table instead: a bindings file or RabbitMQ definitions, as `route` reads them
    #[arg(long, value_name = "FILE", requires = "keys", conflicts_with_all = ["workload", "size"])]
    pub(super) bindings: Option<PathBuf>,

    /// The keys to route through your own table, one a line
    #[arg(long, value_name = "FILE", requires = "bindings", conflicts_with_all = ["workload", "size"])]
    pub(super) keys: Option<PathBuf>,

    /// The syntax of your own table and keys [default: amqp]
    #[arg(long, value_name = "NAME", requires = "bindings", conflicts_with_all = ["workload", "size"], value_parser = dialect::parser())]
    pub(super) dialect: Option<topicswap::Dialect>,

    /// Their separator and wildcards, if not the dialect's own
    #[arg(long, num_args = 3, action = clap::ArgAction::Set, value_names = ["SEPARATOR", "ONE", "MANY"], requires = "bindings")]
    pub(super) symbols: Vec<String>,

    /// The topic exchange to measure, if the definitions have several exchanges
    #[arg(long, value_name = "NAME", requires = "bindings", conflicts_with_all = ["workload", "size"])]
    pub(super) exchange: Option<String>,

    /// Its virtual host, if they have several
    #[arg(long, value_name = "NAME", requires = "bindings", conflicts_with_all = ["workload", "size"])]
    pub(super) vhost: Option<String>,

    /// Make the changes in reconnect storms: N destinations leave at once, and then bind again
    #[arg(long, value_name = "N", conflicts_with = "batch", value_parser = count_within(1, MAX_SIZE))]
    pub(super) storm: Option<usize>,

    /// Route only the first N different keys, drawn by Zipf's law, as a broker's traffic repeats
    #[arg(long, value_name = "N", value_parser = count_within(1, MAX_SIZE))]
    pub(super) hot_keys: Option<usize>,

    /// Times to replace every binding before measuring; 0 measures a table just loaded
    #[arg(long, value_name = "N", default_value = "1", value_parser = count_within(0, MAX_AGE))]
    age: usize,

    /// Threads that route
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1", value_parser = count_within(1, MAX_THREADS))]
    readers: Vec<usize>,

    /// Time routes at this many a second, over all readers, from when each is due [default: flat out]
    #[arg(long, value_name = "RATE,...", value_delimiter = ',', value_parser = count_within(1, MAX_RATE))]
    offered: Vec<usize>,

    /// Threads that bind and unbind
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1", value_parser = count_within(1, MAX_THREADS))]
    writers: Vec<usize>,

    /// Changes a second to try, over all writers; `max` is flat out [default: 0,100,1k,10k,100k,max]
    #[arg(long, value_name = "RATE,...", value_delimiter = ',', value_parser = pace)]
    churn: Vec<Pace>,

    /// Changes in each commit
    #[arg(long, value_name = "N", default_value = "1", value_parser = count_within(1, MAX_CHANGES_IN_FLIGHT))]
    batch: usize,

    /// Seconds to measure each strategy at each setting
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    duration: Duration,

    /// Decides the generated table, keys and changes
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) seed: u64,

    /// The strategies to compare [default: topicswap,rwlock,rebuild; no rebuild in a storm]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = strategies())]
    strategy: Vec<Strategy>,

    /// Print JSON instead of a table
    #[arg(long)]
    pub(super) json: bool,

    /// Also draw throughput and tail latency, of readers and writers
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    pub(super) plot: Option<PathBuf>,

    /// Also write the JSON to a file, for a later --against
    #[arg(long, value_name = "FILE")]
    pub(super) save: Option<PathBuf>,

    /// Exit with 1 if our speed, as a ratio to a rival's, is lower than in this saved run
    #[arg(long, value_name = "FILE")]
    pub(super) against: Option<PathBuf>,

    /// How far a ratio may fall before it is a regression
    #[arg(long, value_name = "PERCENT", default_value = "10", requires = "against", value_parser = percent)]
    pub(super) tolerance: f64,
}

impl Args {
    pub(super) fn options(&self) -> Options {
        Options {
            readers: self.readers.clone(),
            writers: self.writers.clone(),
            offered: self.offered.iter().map(|&rate| rate as u32).collect(),
            churn: self.churn.clone(),
            batch_size: self.batch,
            age: self.age,
            duration: self.duration,
        }
    }

    /// Each once, and always in the same order.
    pub(super) fn strategies(&self) -> impl Iterator<Item = Strategy> {
        let chosen = match (&self.strategy[..], self.storm) {
            ([], None) => &DEFAULT_STRATEGIES[..],
            // `rebuild` would copy the whole table twice for each client.
            ([], Some(_)) => &[Strategy::Topicswap, Strategy::Rwlock],
            (named, _) => named,
        };
        Strategy::ALL.into_iter().filter(|strategy| chosen.contains(strategy))
    }
}

fn pace(text: &str) -> Result<Pace, String> {
    if text.trim() == "max" {
        return Ok(Pace::FlatOut);
    }
    let rate = count_within(0, MAX_RATE)(text).map_err(|expected| expected + ", or max")?;
    Ok(Pace::PerSecond(rate as u32))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    seconds
        .filter(|seconds| SECONDS.contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected seconds, from 0.01 to 3600")
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse().ok();
    percent
        .filter(|percent| (0.0..100.0).contains(percent))
        .ok_or("expected a percentage, from 0 to under 100")
}

fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    let is_svg = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("svg"));
    is_svg.then_some(path).ok_or("the plot is SVG, so the name must end in .svg")
}

fn shapes() -> impl TypedValueParser<Value = Shape> {
    let described = Shape::ALL.map(|shape| {
        PossibleValue::new(shape.name()).help(match shape {
            Shape::Tenants => "tenant.context.entity.action, 20 bindings a tenant",
            Shape::Devices => "One very wide level, with a subtree for each device",
            Shape::Dense => "A small vocabulary, with wildcards anywhere",
            Shape::Broadcast => "Few patterns, with long and overlapping destination lists",
            Shape::Zipf => "The tenants table, with a few keys far hotter than the rest",
            Shape::Mqtt => "MQTT filters on site/number/area/sensor/metric",
        })
    });
    PossibleValuesParser::new(described).try_map(|name| Shape::named(&name).ok_or("no such shape"))
}

fn strategies() -> impl TypedValueParser<Value = Strategy> {
    let described = Strategy::ALL.map(|strategy| {
        PossibleValue::new(strategy.name()).help(match strategy {
            Strategy::Topicswap => "This library",
            Strategy::TopicswapArc => "The same, with destinations that are Arcs",
            Strategy::Cached => "This library, with a RouteCache for each reader in place of its thread's own",
            Strategy::CachedArc => "The same, with destinations that are Arcs",
            Strategy::LeftRight => "Two copies of a mutable trie in the left-right crate, whose readers never wait either",
            Strategy::Rwlock => "One such trie behind a reader-writer lock",
            Strategy::Rebuild => "The same trie, built anew for each commit and swapped in",
        })
    });
    PossibleValuesParser::new(described)
        .try_map(|name| Strategy::named(&name).ok_or("no such strategy"))
}
