//! `topicswap check`: fails unless messages reach the destinations that a table says they must.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};

use crate::contents::warn_of;
use crate::expectations::{self, Expectation};
use crate::explain;
use crate::findings::{Place, Report};
use crate::input::{self, Options};
use crate::model::Origin;
use crate::publisher::{Answer, Entrance, Publisher, Standing, Visit};
use crate::rule::Rule;
use crate::status::Status;
use crate::text::{self, Code, Str};

const EXAMPLES: &str = "\
Each line of EXPECTATIONS has a key and destinations: NAME must get the message, !NAME must not,
A|B is either, and !* is nobody else. A header may add the columns vhost, exchange and headers.

Examples:
  topicswap check examples/logs.json examples/logs-expected.tsv
  topicswap check examples/logs-next.json examples/logs-expected.tsv
  topicswap check examples/logs-next.json examples/logs-expected.tsv --json

Exit status: 0 when all expectations hold, 1 if one fails or is uncertain, 2 on bad input.";

/// As one that must not get a message, this stands for every destination that its line does not name.
const OTHERS: &str = "*";
/// An explanation looks at every binding for near misses, so only so many failures get one.
const MOST_EXPLAINED: usize = 50;

/// Fail unless each key reaches the destinations that it must, and none that it must not
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A bindings file (a pattern and a destination on each line), or RabbitMQ definitions
    file: PathBuf,

    /// A table of messages and their destinations
    expectations: PathBuf,

    #[command(flatten)]
    input: Options,

    /// Print one JSON object for each failure
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    let Args { input, expectations: path, .. } = args;
    let contents = input.load_unless_empty(&args.file)?;
    contents.warn_of_faults();
    warn_of(contents.refusals());
    let (expectations, file) = (expectations::read(path)?, text::keep(&path.to_string_lossy()));
    let known = contents.vhosts.values().flat_map(|vhost| {
        vhost.bindings().filter(|it| !it.to_exchange).map(|it| (vhost.name, it.destination))
    });
    let known: HashSet<(_, &str)> = known.collect();
    let (mut report, mut publishers) = (Report::default(), HashMap::default());
    let mut check = |expected: &Expectation| {
        let Expectation { line, key, vhost, exchange, headers, .. } = *expected;
        let is_misplaced = vhost.or(exchange).or(headers).is_some() && contents.is_bindings_file();
        ensure!(!is_misplaced, "a bindings file has no virtual hosts, exchanges or headers");
        let vhost = contents.choose_vhost(vhost.or(input.vhost.as_deref()))?;
        let publisher =
            publishers.get(&vhost.name).map_or_else(|| Publisher::new(vhost), |&it| Ok(it))?;
        publishers.insert(vhost.name, publisher);
        let headers = input::parse_headers(headers.or(input.headers.as_deref()))?;
        let entrance = Entrance::new(publisher, exchange.or(input.exchange.as_deref()), headers)?;
        let visits = entrance.publish(key)?;
        if visits.iter().any(|it| it.exchange.kind.reads_keys()) {
            expected.ensure_one_key(entrance.exchange.syntax)?;
        }

        let is_one = |name: &str| name == OTHERS || known.contains(&(vhost.name, name));
        let is_known = |names: &str| is_one(names) || names.split('|').all(is_one);
        let demands = expected.demands(is_known);
        let mut failures = judge(&demands, &visits);
        // Nothing reaches a misspelt name, so to forbid one would always hold.
        for &(name, _) in demands.iter().filter(|&&(name, must)| !must && !is_known(name)) {
            let message = format!("{} is no destination in the file; is it misspelt?", Code(name));
            failures.push((Rule::Uncertain, message));
        }
        let Some(rule) = failures.iter().map(|it| it.0).min() else { return Ok(()) };
        let place = Place::of_vhost(file, vhost).exchange(entrance.exchange.name);
        let message = text::first_of(failures.iter().map(|it| &it.1), 20);
        let fix = "correct the file, or the expectation if the change is meant";
        report.add(rule, place.at(Origin::Line(line)).with(key), "", message, fix);
        let is_explained = report.findings.values().map(Vec::len).sum::<usize>() <= MOST_EXPLAINED;
        if let Some(finding) = report.findings.entry(rule).or_default().last_mut() {
            finding.explanation = is_explained.then(|| explain::text(entrance, key)).transpose()?;
        }
        Ok(())
    };
    expectations.iter().try_for_each(|it| check(it).with_context(|| text::at(path, it.line)))?;
    let total = text::count(expectations.len(), "expectation");
    report.print(args.json, &format!("{total}, {} failed", report.count(false)))
}

/// Each way in which a message falls short of the demands on it.
fn judge(demands: &[(Str, bool)], visits: &[Visit]) -> Vec<(Rule, String)> {
    if visits[0].exchange.internal && demands.iter().any(|&(_, must)| must) {
        return vec![(Rule::Unmet, "it is refused, since the exchange is internal".to_owned())];
    }
    let (mut standings, one_of) = (Standing::of_all(visits), Answer::new(visits).one_of);
    // If it may go where the file does not show, then it may reach anyone.
    let escapes = visits.iter().any(|it| it.escapes.is_some());
    standings.extend(escapes.then_some((OTHERS, Standing::Uncertain)));
    let standing =
        |name| standings.get(name).or(standings.get(OTHERS)).copied().unwrap_or_default();

    // A destination may have a bar in its name.
    let choices = |names: Str| Vec::from_iter(names.split('|').chain([names]));
    let mut listed = Vec::from_iter(demands.iter().copied().filter(|&it| it != (OTHERS, false)));
    if listed.len() < demands.len() {
        let named: HashSet<_> = listed.iter().flat_map(|it| choices(it.0)).collect();
        listed.extend(standings.keys().filter(|it| !named.contains(*it)).map(|&it| (it, false)));
    }
    let failure = |(names, must)| {
        let choices = choices(names);
        let has_group = one_of.iter().any(|group| group.iter().all(|it| choices.contains(it)));
        let best = choices.into_iter().map(standing).max()?;
        let (rule, verb) = match (must, if has_group { Standing::Certain } else { best }) {
            (true, Standing::Certain) | (false, Standing::Never) => return None,
            (true, Standing::Never) => (Rule::Unmet, "does not reach"),
            (false, Standing::Certain) => (Rule::Unmet, "wrongly reaches"),
            (true, _) => (Rule::Uncertain, "is not sure to reach"),
            (false, _) => (Rule::Uncertain, "is not sure to miss"),
        };
        Some((rule, format!("it {verb} {}", Code(names))))
    };
    listed.into_iter().filter_map(failure).collect()
}
