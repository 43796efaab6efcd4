//! `topicswap diff`: who gains or loses which messages.

mod report;
mod search;
mod shape;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};

use self::report::{Difference, Start};
use self::search::{Loss, Search};
use crate::budget::Budget;
use crate::input::{Contents, Options, choose_exchange};
use crate::model::{Exchange, Fields, Kind, Target, Vhost};
use crate::publisher::{self, Standing};
use crate::status::{self, Status};
use crate::{definitions, keys, text};

const EXAMPLES: &str = "\
Examples:
  topicswap diff examples/orders.tsv examples/orders-next.tsv
  topicswap diff examples/orders.tsv examples/orders-next.tsv --keys examples/keys.txt
  topicswap diff examples/definitions.json examples/definitions.json --json

Exact for bindings files. For definitions each key shown is proof, but a difference can be missed
if it needs CC or BCC, a mix of headers, a dead letter's own key, or a key that avoids an alternate.

Exit status: 0 for no difference, 1 for some, 2 on bad input.";

/// Show who gains or loses which messages between two files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The bindings file or definitions before the change
    old: PathBuf,

    /// The same after it
    new: PathBuf,

    #[command(flatten)]
    input: Options,

    /// Also count the effect on these published keys, one a line
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,

    /// Print one JSON object for each difference
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    let input = &args.input;
    let files = [input.load_unless_empty(&args.old)?, input.load_unless_empty(&args.new)?];
    let vhosts = || files.iter().flat_map(|it| it.vhosts.values());
    ensure!(
        vhosts().all(Vhost::is_bindings_file) || !vhosts().any(Vhost::is_bindings_file),
        "one file is a bindings file and the other holds definitions; compare two of a kind"
    );
    files.into_iter().for_each(Contents::warn_of_faults);
    let headers = input.headers()?.json;
    let budget = Budget::new("the comparison", vhosts().flat_map(Vhost::bindings).count());
    let absent = definitions::new_vhost("");

    let mut differences = Vec::new();
    for versions in pair_up(files, input.vhost.as_deref())? {
        let name = versions.iter().flatten().find_map(|it| it.name.as_deref());
        let versions = versions.map(|it| it.unwrap_or(&absent));
        versions.into_iter().try_for_each(publisher::validate)?;
        let choose = |wanted| {
            choose_exchange(versions[0], Some(wanted))
                .or_else(|_| choose_exchange(versions[1], Some(wanted)))
        };
        let only = input.exchange.as_deref().map(choose).transpose()?;
        compare(name, versions, only, &headers, &budget, &mut differences)?;
    }
    let traffic = args.keys.as_deref().map(|path| count_traffic(input, files, path)).transpose()?;
    let is_same = differences.is_empty() && traffic.as_ref().is_none_or(|(_, it)| it.is_empty());
    ensure!(
        !is_same || !budget.is_spent(),
        "no difference was found, but some could not be ruled out"
    );
    status::despite_closed_pipe(report::print(differences, traffic, args.json))?;
    Ok(if is_same { Status::Success } else { Status::Findings })
}

/// The old and new version of each virtual host.
fn pair_up<'a>(
    files: [&'a Contents; 2],
    wanted: Option<&str>,
) -> Result<Vec<[Option<&'a Vhost>; 2]>> {
    if wanted.is_some() || files.iter().any(|it| !it.names_a_vhost) {
        return match files.map(|it| it.choose_vhost(wanted)) {
            [Err(error), Err(_)] => Err(error),
            [Err(error), _] | [_, Err(error)] if wanted.is_none() => Err(error),
            versions => Ok(vec![versions.map(Result::ok)]),
        };
    }
    let names: BTreeSet<&String> = files.iter().flat_map(|it| it.vhosts.keys()).collect();
    Ok(names.into_iter().map(|name| files.map(|it| it.vhosts.get(name))).collect())
}

/// A gain is a loss on the way back, so one search finds both.
fn compare<'a>(
    vhost: Option<&'a str>,
    [old, new]: [&'a Vhost; 2],
    only: Option<&Exchange>,
    headers: &Fields,
    budget: &'a Budget,
    differences: &mut Vec<Difference<'a>>,
) -> Result<()> {
    let is_compared = |it: &&Exchange| only.map_or(!it.internal, |only| only.name == it.name);
    for (name, before) in &old.exchanges {
        let Some(after) = new.exchanges.get(name) else { continue };
        let start = Start { vhost, exchange: Some(name), dead_letters_of: None };
        let [before, after] = [before, after].map(opaque_selectors);
        let changed = before
            .iter()
            .filter(|&(target, selectors)| after.get(target).is_some_and(|it| it != selectors));
        differences.extend(changed.map(|(target, _)| Difference::unknown(start, target.name)));
    }
    for (is_backwards, [first, second]) in [(false, [old, new]), (true, [new, old])] {
        let search = Search::new([first, second], budget);
        let mut add = |start, losses: Vec<Loss<'a>>| {
            differences
                .extend(losses.into_iter().map(|loss| Difference::new(start, loss, is_backwards)));
        };
        for exchange in first.exchanges.values().filter(is_compared) {
            let start = Start {
                vhost,
                exchange: vhost.map(|_| exchange.name.as_str()),
                dead_letters_of: None,
            };
            add(
                start,
                search.at(
                    exchange,
                    second.exchanges.get(&exchange.name).filter(is_compared),
                    headers,
                )?,
            );
        }

        let queues = first
            .dead_lettering()
            .into_keys()
            .filter(|&it| only.is_none() && second.queues.contains_key(it));
        let mut own_keys: BTreeMap<&str, Vec<&str>> =
            queues.map(|name| (name, Vec::new())).collect();
        // The default exchange sorts first, and its keys make the worst examples.
        for binding in
            first.exchanges.values().rev().flat_map(|it| &it.bindings).filter(|it| !it.to_exchange)
        {
            own_keys.entry(&binding.destination).and_modify(|keys| keys.push(&binding.pattern));
        }
        for (name, keys) in own_keys {
            add(
                Start { vhost, exchange: None, dead_letters_of: Some(name) },
                search.among_dead_letters(name, &keys)?,
            );
        }
    }
    Ok(())
}

/// How each destination is bound, if the exchange reads that by rules that are not modelled.
fn opaque_selectors(exchange: &Exchange) -> HashMap<Target<'_>, HashSet<(&str, &str, &Fields)>> {
    let mut selectors: HashMap<_, HashSet<_>> = HashMap::default();
    if exchange.kind == Kind::Unknown || exchange.type_name == "x-consistent-hash" {
        for it in &exchange.bindings {
            selectors.entry(it.target()).or_default().insert((
                &*exchange.type_name,
                &*it.pattern,
                &it.arguments,
            ));
        }
    }
    selectors
}

/// How many messages the file at `path` lists, and how many of them each destination gains or loses.
fn count_traffic<'a>(
    input: &Options,
    files: [&'a Contents; 2],
    path: &Path,
) -> Result<(usize, Vec<Difference<'a>>)> {
    let entrances = [input.entrance(files[0])?, input.entrance(files[1])?];
    let keys = keys::read_numbered(path)?;
    let mut repeats: HashMap<&str, usize> = HashMap::default();
    keys.iter().for_each(|(_, key)| *repeats.entry(key).or_default() += 1);
    let vhost = entrances[0].vhost.name.as_deref();
    let start = Start {
        vhost,
        exchange: vhost.map(|_| entrances[0].exchange.name.as_str()),
        dead_letters_of: None,
    };

    let mut counted = BTreeMap::new();
    for (line, key) in &keys {
        let Some(messages) = repeats.remove(key.as_str()) else { continue };
        let reached = |at: usize| {
            entrances[at]
                .publish(key)
                .map(|it| Standing::of_all(&it))
                .with_context(|| text::at(path, *line))
        };
        let (old, new) = (reached(0)?, reached(1)?);
        for (is_backwards, first, second) in [(false, &old, &new), (true, &new, &old)] {
            for (&queue, &standing) in first {
                let standings = [standing, second.get(queue).copied().unwrap_or_default()];
                if standings[0] > standings[1] {
                    let first_of_its_kind = || {
                        let headers = entrances[0].headers.json.clone();
                        Difference::new(
                            start,
                            Loss { queue, key: key.clone(), headers, standings, binding: None },
                            is_backwards,
                        )
                    };
                    let difference = counted
                        .entry((queue, is_backwards, standings))
                        .or_insert_with(first_of_its_kind);
                    *difference.messages.get_or_insert(0) += messages;
                }
            }
        }
    }
    Ok((keys.len(), counted.into_values().collect()))
}
