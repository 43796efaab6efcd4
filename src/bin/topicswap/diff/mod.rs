//! `topicswap diff`: who gains or loses which messages.

mod changes;
mod difference;
mod report;
mod search;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::difference::{Difference, Entry, Start, Trial};
use self::report::Traffic;
use self::search::Search;
use crate::budget::{self, Budget};
use crate::contents::{self, Contents};
use crate::flow::Flow;
use crate::input::{self, Options};
use crate::key_set::KeySet;
use crate::model::{Death, Fields, Queue, Target, Vhost};
use crate::publisher::{Publisher, Standing, choose_exchange};
use crate::status::{self, Status};
use crate::text::{self, Str};
use crate::{definitions, keys};

const REPLACES: &str = "this assumes that NEW replaces OLD; an import only adds, as --import shows";
const IMPORTS: &str = "an import removes nothing, and of what exists it replaces only policies";

const EXAMPLES: &str = "\
Examples:
  topicswap diff examples/orders.tsv examples/orders-next.tsv --keys examples/keys.txt
  topicswap diff examples/logs.json examples/logs-next.json
  topicswap diff examples/logs.json examples/logs-added.json --import

Exit status: 0 for no difference, 1 for some, 2 on bad input or if an incomplete search finds none.";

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

    /// Show what importing NEW does to a broker that has OLD, instead of replacing OLD
    #[arg(long, help_heading = "Definitions")]
    import: bool,

    /// Also count the effect on these published keys, one a line
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,

    /// Print one JSON object for each difference
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Status> {
    let (input, vhost) = (&args.input, args.input.vhost.as_deref().map(text::keep));
    let mut files = [input.load_unless_empty(&args.old)?, input.load_unless_empty(&args.new)?];
    let has_definitions = !files[0].is_bindings_file();
    let are_alike = files[0].is_bindings_file() == files[1].is_bindings_file();
    ensure!(are_alike, "only one of the files holds definitions; compare two of a kind");
    if args.import {
        ensure!(has_definitions, "--import is for RabbitMQ definitions");
        files = definitions::parse_import(&text::read(&args.old)?, &text::read(&args.new)?, vhost)?;
        contents::warn_of(files[1].refusals().skip(files[0].refusals().count()));
    }
    files.into_iter().for_each(Contents::warn_of_faults);
    let headers = input::parse_headers(input.headers.as_deref())?;
    let bindings = files.iter().flat_map(|it| it.vhosts.values()).flat_map(Vhost::bindings);
    let budget = Budget::new("the comparison", bindings.count());

    let mut differences = Vec::new();
    for [old, new] in pair_up(files, vhost)? {
        let choose = |name| choose_exchange(old, Some(name)).or(choose_exchange(new, Some(name)));
        let only = input.exchange.as_deref().map(choose).transpose()?.map(|it| it.name);
        let versions = [Publisher::new(old)?, Publisher::new(new)?];
        // Bad headers would only make every message reach nobody.
        versions[0].publish("", "_", &headers)?;
        differences.extend(compare(versions, only, &headers, &budget));
    }
    let traffic = args.keys.as_deref().map(|path| count_traffic(input, files, path)).transpose()?;
    let is_same = differences.is_empty() && traffic.as_ref().is_none_or(|(_, it)| it.is_empty());
    budget::ensure_settled(!is_same)?;
    let note = args.import.then_some(IMPORTS).or((has_definitions && !is_same).then_some(REPLACES));
    status::print(|out| report::write(out, differences, traffic, note, args.json))?;
    Ok(if is_same { Status::Success } else { Status::Findings })
}

/// The old and new version of each virtual host. One that a file lacks is empty there.
fn pair_up(files: [&'static Contents; 2], wanted: Option<Str>) -> Result<Vec<[&'static Vhost; 2]>> {
    if files.iter().any(|it| !it.names_a_vhost) {
        return Ok(vec![[files[0].choose_vhost(wanted)?, files[1].choose_vhost(wanted)?]]);
    } else if wanted.is_some() {
        files[0].choose_vhost(wanted).or(files[1].choose_vhost(wanted))?;
    }
    let names: BTreeSet<Str> = files.iter().flat_map(|it| it.vhosts.keys().copied()).collect();
    let absent = |name| &*Box::leak(Box::new(definitions::new_vhost(name)));
    let pair = |name| files.map(|it| it.vhosts.get(name).unwrap_or_else(|| absent(name)));
    Ok(names.into_iter().filter(|&name| wanted.is_none_or(|it| it == name)).map(pair).collect())
}

/// A gain is a loss on the way back, so one search finds both.
fn compare(
    versions: [&'static Publisher; 2],
    only: Option<Str>,
    headers: &Fields,
    budget: &Budget,
) -> Vec<Difference> {
    let ([old, new], mut found) = (versions.map(|it| it.vhost), Vec::new());
    let whole = Start { vhost: old.name, ..Start::default() };
    for (is_backwards, versions) in [(false, versions), (true, [versions[1], versions[0]])] {
        let (search, whole) = (Search::new(versions, budget), Start { is_backwards, ..whole });
        let names = versions[0].vhost.exchanges.keys().copied();
        for name in names.filter(|&name| only.is_none_or(|it| it == name)) {
            let entries = versions.map(|it| {
                let open = it.vhost.exchanges.get(name).filter(|it| !it.internal || only.is_some());
                Entry { exchange: open.map(|it| it.name), ..Entry::default() }
            });
            let start = Start { exchange: whole.vhost.and(Some(name)), ..whole };
            found.extend(search.losses(start, entries, || vec![KeySet::Any], headers));
        }
        found.extend(if only.is_none() { among_dead_letters(&search, whole) } else { Vec::new() });
    }

    // What no message has shown to matter is not thereby harmless.
    for key @ (kind, name) in BTreeSet::from_iter(old.opaque.keys().chain(new.opaque.keys())) {
        if old.opaque.get(key) != new.opaque.get(key) {
            found.push(Difference::unknown(whole, name, format!("this {kind} changes")));
        }
    }
    if only.is_some() {
        return found;
    }
    let shown: BTreeSet<_> = found.iter().filter_map(|it| it.start.dead_letters_of).collect();
    for (name, queue) in old.queues_in_order().filter(|(name, _)| !shown.contains(name)) {
        let start = Start { dead_letters_of: Some(name), ..whole };
        let cause = new.queues.get(name).and_then(|it| changes::of_queue(queue, it));
        found.extend(cause.map(|cause| Difference::unknown(start, name, cause)));
    }
    found
}

/// The losses among the dead letters of the queues that both versions have.
fn among_dead_letters(search: &Search, whole: Start) -> Vec<Difference> {
    let [first, second] = search.versions;
    let (flow, none, mut found) = (LazyCell::new(|| Flow::new(first)), Fields::new(), Vec::new());
    for (name, queue) in first.vhost.queues_in_order() {
        let Some(other) = second.vhost.queues.get(name) else { continue };
        let entries = [queue, other].map(|Queue { dead_letter, .. }| {
            let (to, is_doubtful) = (dead_letter.options.first(), dead_letter.doubt.is_some());
            Entry { exchange: to.map(|it| it.exchange), key: to.and_then(|it| it.key), is_doubtful }
        });
        let start = Start { dead_letters_of: Some(name), ..whole };
        // The default exchange brings a queue its name, which makes the worst example.
        let own = [KeySet::Exactly(name)];
        let keys = || flow.keys_at(Target::Queue(name)).into_iter().chain(own.clone()).collect();
        found.extend(search.losses(start, entries, keys, &none));
        let ended = Death::ALL.into_iter().filter(|&it| queue.allows(it) && !other.allows(it));
        for reason in ended.map(Some).filter(|_| entries[1].exchange.is_some()) {
            let (start, entries) = (Start { reason, ..start }, [entries[0], Entry::default()]);
            found.extend(search.losses(start, entries, keys, &none));
        }
    }
    found
}

/// How many messages the file at `path` lists, and how many of them each destination gains or loses.
fn count_traffic(input: &Options, files: [&'static Contents; 2], path: &Path) -> Result<Traffic> {
    let (old, new) = (input.entrance(files[0])?, input.entrance(files[1])?);
    let (keys, mut repeats) = (keys::read_numbered(path)?, BTreeMap::<_, usize>::new());
    keys.iter().for_each(|(_, key)| *repeats.entry(key).or_default() += 1);
    let (vhost, mut counted) = (old.publisher.vhost.name, BTreeMap::new());
    for (line, key) in &keys {
        let Some(messages) = repeats.remove(key) else { continue };
        old.publish(key).with_context(|| text::at(path, *line))?;
        for (is_backwards, sides) in [(false, [&old, &new]), (true, [&new, &old])] {
            let exchange = vhost.and(Some(old.exchange.name));
            let start = Start { vhost, exchange, is_backwards, ..Start::default() };
            let entries =
                sides.map(|it| Entry { exchange: Some(it.exchange.name), ..Entry::default() });
            let trial =
                Trial::new(sides.map(|it| it.publisher), entries, key.clone(), old.headers.clone());
            let queues = Standing::of_all(&trial.visits[0]).into_keys();
            for queue in queues.filter(|it| !trial.standings(it).is_sorted()) {
                let it = trial.difference(start, queue);
                let kind = (queue, is_backwards, it.old, it.new, it.fate);
                *counted.entry(kind).or_insert(it).messages.get_or_insert(0) += messages;
            }
        }
    }
    Ok((keys.len(), counted.into_values().collect()))
}
