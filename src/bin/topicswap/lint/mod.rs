//! `topicswap lint`: the mistakes that lose messages silently, or waste a broker.

mod covered;
mod exchange;
mod graph;
mod names;
mod patterns;
mod traffic;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::contents::Fault;
use crate::findings::{Place, Report, Site};
use crate::flow::{Flow, reach};
use crate::input::Options;
use crate::model::Vhost;
use crate::publisher::Publisher;
use crate::rule::Rule;
use crate::status::Status;
use crate::{budget, text};

const EXAMPLES: &str = "\
Examples:
  topicswap lint examples/mistakes.tsv
  topicswap lint examples/definitions.json --json --allow dead-end-exchange
  topicswap lint examples/definitions.json --exchange orders --keys examples/keys.txt

Exit status: 0 when clean (advice aside), 1 on warnings, 2 on bad input or if an incomplete search
finds nothing.";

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
    // Another dialect's wildcard is a finding here, and no reason to refuse the file.
    let mut input = args.input.clone();
    input.dialect.get_or_insert_default();
    let is_apt = args.keys.is_some() || (input.exchange.is_none() && input.headers.is_none());
    ensure!(is_apt, "--exchange and --headers say how the keys of --keys are published");
    let contents = input.load_unless_empty(&args.file)?;
    let file = text::keep(&args.file.to_string_lossy());
    let mut silenced = args.allow.clone();
    silenced.extend((!args.convention).then_some(Rule::NamingConvention));
    let mut report = Report { silenced, folds: !args.all, ..Report::default() };
    if let Some(keys) = &args.keys {
        traffic::check(&mut report, file, &input.entrance(contents)?, keys)?;
    }
    let only = input.vhost.as_deref().map(|name| contents.choose_vhost(Some(name))).transpose()?;
    let is_checked = |name| only.is_none_or(|it| it.name == name);
    let faults = contents.faults.iter().filter(|it| is_checked(it.site.place.vhost));
    for Fault { rule, site, cause, fix } in faults {
        report.add(*rule, Site { place: Place { file, ..site.place }, ..*site }, cause, cause, fix);
    }
    for vhost in contents.vhosts.values().filter(|it| is_checked(it.name)) {
        check_vhost(&mut report, Place::of_vhost(file, vhost), vhost)?;
    }

    budget::ensure_settled(report.count(false) > 0)?;
    let warnings = text::count(report.count(false), "warning");
    let summary = match report.count(true) {
        0 if report.findings.is_empty() => "no findings".to_owned(),
        0 => warnings,
        advice => format!("{warnings}, {} of advice", text::count(advice, "piece")),
    };
    report.print(args.json, &summary)
}

fn check_vhost(report: &mut Report, place: Place, vhost: &'static Vhost) -> Result<()> {
    if vhost.name.is_some() {
        graph::check(report, place, &Flow::new(Publisher::new(vhost)?));
    }
    // RabbitMQ's MQTT plugin publishes to this exchange.
    let with_mqtt = reach(vec!["amq.topic"], |name, next| {
        next.extend(vhost.exchanges.get(name).into_iter().flat_map(|it| it.successors()));
    });
    let mut in_use = vhost.exchanges.values().filter(|it| it.is_in_use());
    in_use.try_for_each(|it| {
        exchange::check(report, place.exchange(it.name), it, with_mqtt.contains(it.name))
    })
}
