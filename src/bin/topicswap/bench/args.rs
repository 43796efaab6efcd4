//! The options of `topicswap bench`. The library checks their limits.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser};
use topicswap::bench::Run;

use crate::dialect;

pub(super) const SHAPES: [(&str, &str); 6] = [
    ("tenants", "tenant.context.entity.action, 20 bindings a tenant"),
    ("devices", "One very wide level, with a subtree for each device"),
    ("dense", "A small vocabulary, with wildcards anywhere"),
    ("broadcast", "Few patterns, with long and overlapping destination lists"),
    ("zipf", "The tenants table, with a few keys far hotter than the rest"),
    ("mqtt", "MQTT filters on site/number/area/sensor/metric"),
];

/// In the order of a report's rows, which a saved run must match.
const STRATEGIES: [(&str, &str); 9] = [
    ("topicswap", "This library"),
    ("topicswap-arc", "The same, with destinations that are Arcs"),
    ("cached", "This library, with a RouteCache for each reader in place of its thread's own"),
    ("cached-arc", "The same, with destinations that are Arcs"),
    (
        "left-right",
        "Two copies of a mutable trie in the left-right crate, whose readers never wait",
    ),
    ("sublist", "One such trie and a map of 1,024 results behind a lock, as in nats-server"),
    ("sublist-16k", "The same with 16,384 results, which joins the default for more hot keys"),
    ("rwlock", "One such trie behind a reader-writer lock"),
    ("rebuild", "The same trie, built anew for each commit and swapped in"),
];

/// The options that describe a generated table.
const GENERATED: [&str; 2] = ["workload", "size"];

const EXAMPLES: &str = "\
Counts may end in k or M, as 1.5k does. Every combination of the listed values is measured.

Examples:
  topicswap bench
      Race the strongest rivals on 100k bindings, in about 35 seconds
  topicswap bench --workload devices --size 1M --strategy topicswap,left-right
      A large table with one very wide level, against one rival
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
  topicswap bench --against saved.json
      Repeat a run that was made with --save saved.json, and fail if we are slower

Exit status: 0; 1 if a figure of --against is slower or unsure; 2 on bad input.";

/// Measure routing under churn, beside left-right, a map of results and a locked trie
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shape of the generated table and keys
    #[arg(long, value_name = "SHAPE", default_value = "tenants", value_parser = one_of(&SHAPES))]
    pub(super) workload: String,

    /// Bindings in the generated table, up to 10M
    #[arg(long, value_name = "N", default_value = "100k", value_parser = count::<usize>)]
    pub(super) size: usize,

    /// Your own table instead: a bindings file or RabbitMQ definitions, as `route` reads them
    #[arg(long, value_name = "FILE", requires = "keys", conflicts_with_all = GENERATED)]
    pub(super) bindings: Option<PathBuf>,

    /// The keys to route through your own table, one a line
    #[arg(long, value_name = "FILE", requires = "bindings", conflicts_with_all = GENERATED)]
    pub(super) keys: Option<PathBuf>,

    /// The syntax of your own table and keys [default: amqp]
    #[arg(long, value_name = "NAME", requires = "bindings", conflicts_with_all = GENERATED, value_parser = dialect::parser())]
    pub(super) dialect: Option<topicswap::Dialect>,

    /// Their separator and wildcards, if not the dialect's own
    #[arg(long, num_args = 3, action = clap::ArgAction::Set, value_names = ["SEPARATOR", "ONE", "MANY"], requires = "bindings")]
    pub(super) symbols: Vec<String>,

    /// The topic exchange to measure, if the definitions have several exchanges
    #[arg(long, value_name = "NAME", requires = "bindings", conflicts_with_all = GENERATED)]
    pub(super) exchange: Option<String>,

    /// Its virtual host, if they have several
    #[arg(long, value_name = "NAME", requires = "bindings", conflicts_with_all = GENERATED)]
    pub(super) vhost: Option<String>,

    /// Make the changes in reconnect storms: N destinations leave at once, and then bind again
    #[arg(long, value_name = "N", conflicts_with = "batch", value_parser = count::<usize>)]
    pub(super) storm: Option<usize>,

    /// Route only the first N different keys, drawn by Zipf's law, as a broker's traffic repeats
    #[arg(long, value_name = "N", value_parser = count::<usize>)]
    pub(super) hot_keys: Option<usize>,

    /// Times to replace every binding before measuring; 0 measures a table just loaded
    #[arg(long, value_name = "N", default_value = "1", value_parser = count::<usize>)]
    age: usize,

    /// Threads that route
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1", value_parser = count::<usize>)]
    readers: Vec<usize>,

    /// Time routes at this many a second, over all readers, from when each is due [default: flat out]
    #[arg(long, value_name = "RATE,...", value_delimiter = ',', value_parser = count::<u32>)]
    offered: Vec<u32>,

    /// Threads that bind and unbind
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1", value_parser = count::<usize>)]
    writers: Vec<usize>,

    /// Changes a second to try, over all writers; `max` is flat out [default: 0,100,1k,10k,100k,max]
    #[arg(long, value_name = "RATE,...", value_delimiter = ',', value_parser = pace)]
    churn: Vec<u32>,

    /// Changes in each commit
    #[arg(long, value_name = "N", default_value = "1", value_parser = count::<usize>)]
    batch: usize,

    /// Seconds to measure each strategy at each setting
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    duration: Duration,

    /// Decides the generated table, keys and changes
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) seed: u64,

    /// The strategies to compare [default: topicswap,left-right,sublist,rwlock]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = one_of(&STRATEGIES))]
    strategy: Vec<String>,

    /// Print JSON instead of a table
    #[arg(long)]
    pub(super) json: bool,

    /// Also draw throughput and tail latency, of readers and writers
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    pub(super) plot: Option<PathBuf>,

    /// Also write the JSON to a file, for a later --against
    #[arg(long, value_name = "FILE")]
    pub(super) save: Option<PathBuf>,

    /// Exit with 1 if our speed, as a ratio to a rival's, is lower than in this saved run.
    /// Options that you leave out are taken from it
    #[arg(long, value_name = "FILE")]
    pub(super) against: Option<PathBuf>,

    /// How far a ratio may fall before it is a regression
    #[arg(long, value_name = "PERCENT", default_value = "10", requires = "against", value_parser = percent)]
    pub(super) tolerance: f64,
}

impl Args {
    pub(super) fn apply_to(&self, run: Run) -> Run {
        let run = self.strategies().fold(run, Run::strategy);
        let run = run.readers(self.readers.clone()).writers(self.writers.clone());
        let run = run.offered(self.offered.clone()).churn(self.churn.clone());
        run.batch(self.batch).age(self.age).duration(self.duration)
    }

    /// Each once, and always in the same order.
    fn strategies(&self) -> impl Iterator<Item = &str> {
        STRATEGIES.into_iter().map(|(name, _)| name).filter(|&name| match name {
            _ if !self.strategy.is_empty() => self.strategy.iter().any(|named| named == name),
            // The smaller map would miss keys that our cache keeps.
            "sublist-16k" => self.hot_keys > Some(1_024),
            _ => ["topicswap", "left-right", "sublist", "rwlock"].contains(&name),
        })
    }
}

/// Reads `2500`, `1.5k` or `1M`, without rounding.
fn count<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    let text = text.trim();
    let scaled = |(suffix, zeros)| Some((text.strip_suffix::<[char; 2]>(suffix)?, zeros));
    let suffixes = [(['M', 'm'], 6), (['k', 'K'], 3)];
    let (number, zeros) = suffixes.into_iter().find_map(scaled).unwrap_or((text, 0));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (digits, rest) = fraction.split_at_checked(zeros).unwrap_or((fraction, ""));
    let is_whole = number.contains(char::is_numeric) && rest.bytes().all(|digit| digit == b'0');
    let count = format!("0{whole}{digits:0<zeros$}").parse::<u64>().ok().filter(|_| is_whole);
    count.ok_or("expected a whole number")?.try_into().map_err(|_| "the number is too large")
}

fn pace(text: &str) -> Result<u32, String> {
    if text.trim() == "max" {
        return Ok(Run::FLAT_OUT);
    }
    count(text).map_err(|expected| format!("{expected}, or max"))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).ok_or("expected seconds")
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.strip_suffix('%').unwrap_or(text).parse().map_err(|_| "expected a percentage")
}

fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    let is_svg = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("svg"));
    is_svg.then_some(path).ok_or("the plot is SVG, so the name must end in .svg")
}

fn one_of(described: &[(&'static str, &'static str)]) -> PossibleValuesParser {
    described.iter().map(|&(name, help)| PossibleValue::new(name).help(help)).into()
}

#[test]
fn a_count_may_have_a_fraction_if_it_comes_out_whole() {
    let whole = [("1.5k", 1_500), ("4.35M", 4_350_000), (".5k", 500), ("2.0", 2), ("7K", 7_000)];
    for (text, number) in whole {
        assert_eq!(count(text), Ok(number));
    }
    for text in ["1.5", "1.0005k", "1.2.3k", "k", ".", "-1k", "1e3", "1.+5k", ".+5k", "5000M"] {
        assert!(count::<u32>(text).is_err(), "{text}");
    }
}
