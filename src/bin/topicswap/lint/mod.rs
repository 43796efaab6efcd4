//! `topicswap lint`: the mistakes that lose messages silently, or waste a broker.

mod covered;
mod exchange;
mod flow;
mod graph;
mod names;
mod patterns;
mod report;
mod traffic;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use self::report::{Place, Report};
use crate::input::Options;
use crate::model::Vhost;
use crate::rule::Rule;
use crate::status::{self, Status};
use crate::{keys, publisher};

const EXAMPLES: &str = "\
Examples:
  topicswap lint examples/mistakes.tsv
  topicswap lint examples/orders.tsv --keys examples/keys.txt
  topicswap lint examples/definitions.json --json --allow dead-end-exchange
  topicswap lint examples/definitions.json --exchange orders --keys examples/keys.txt

Exit status: 0 when clean (advice aside), 1 on warnings, 2 on bad input.";

/// Find bindings that lose messages silently, or waste a broker
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A bindings file (a pattern and a destination on each line), or RabbitMQ definitions
    file: PathBuf,

    #[command(flatten)]
    input: Options,

    /// Also check the bindings against the keys that are published, one a line
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,

    /// Also check that names are lower-case context.entity.action[.vN]
    #[arg(long)]
    convention: bool,

    /// Print one JSON object for each finding
    #[arg(long)]
    json: bool,

    /// List every occurrence instead of folding repeats
    #[arg(long)]
    all: bool,

    /// Do not report this rule; may be repeated, or a list with commas
    #[arg(long, value_name = "RULE", value_enum, value_delimiter = ',')]
    allow: Vec<Rule>,
}

pub fn run(args: &Args) -> Result<Status> {
    let Args { input, .. } = args;
    ensure!(
        args.keys.is_some() || (input.exchange.is_none() && input.headers.is_none()),
        "--exchange and --headers say how the keys of --keys are published; without it, every exchange is checked"
    );
    let keys = args.keys.as_deref().map(keys::read_numbered).transpose()?;
    let contents = input.load_unless_empty(&args.file)?;
    let file = args.file.to_string_lossy();
    let keys_file = args.keys.as_deref().map(|path| path.to_string_lossy());
    let place = Place { file: &file, ..Place::default() };

    let mut silenced = args.allow.clone();
    silenced.extend((!args.convention).then_some(Rule::NamingConvention));
    let mut report = Report::new(silenced, !args.all);
    match input.vhost.as_deref() {
        None => contents.vhosts.values().try_for_each(|it| check_vhost(&mut report, place, it))?,
        wanted => check_vhost(&mut report, place, contents.choose_vhost(wanted)?)?,
    }
    if let (Some(keys), Some(keys_file)) = (&keys, &keys_file) {
        traffic::check(&mut report, place, &input.entrance(contents)?, keys_file, keys)?;
    }

    status::despite_closed_pipe(print(&report, args.json))?;
    Ok(if report.has_warnings() { Status::Findings } else { Status::Success })
}

fn check_vhost<'a>(report: &mut Report<'a>, file: Place<'a>, vhost: &'a Vhost) -> Result<()> {
    publisher::validate(vhost)?;
    let place = Place { vhost: vhost.name.as_deref(), ..file };
    for it in vhost.exchanges.values().filter(|it| it.is_in_use()) {
        exchange::check(report, vhost.syntax, place.exchange(&it.name), it)?;
    }
    if vhost.is_bindings_file() {
        return Ok(());
    }
    let delivering = graph::check(report, place, vhost);
    flow::check(report, place, vhost, &delivering)
}

fn print(report: &Report, json: bool) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    if json {
        report.write_json(&mut out)?;
    } else {
        report.write_text(&mut out)?;
    }
    Ok(out.flush()?)
}
