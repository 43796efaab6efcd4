//! Finds messages that one version of a virtual host delivers and the other does not.
//!
//! It follows the paths of the first that cross something the second lacks. Each path to a queue
//! gives a [`Shape`]. If any key of that shape is lost, so is one whose wildcards are filled with a
//! word that no pattern names; then only the number of words in each `#` is left to try. Each key
//! is published to both versions, so what is reported is never a guess.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::Value;
use topicswap::Pattern;

use super::shape::Shape;
use crate::budget::Budget;
use crate::dialect::Syntax;
use crate::model::{Binding, Exchange, Fields, Kind, Vhost};
use crate::publisher::{Headers, Standing, Visit};

/// How many covers are remembered for a queue.
const MOST_COVERS: usize = 256;
/// How many matching patterns make a key cost one step more.
const MATCHES_IN_A_STEP: usize = 8;

/// A message that `queue` is surer to get in the first version than in the second.
pub struct Loss<'a> {
    pub queue: &'a str,
    pub key: String,
    pub headers: Fields,
    pub standings: [Standing; 2],
    /// The last binding on its way in the first version.
    pub binding: Option<&'a Binding>,
}

pub struct Search<'a> {
    versions: [&'a Vhost; 2],
    /// A word that no binding has.
    filler: String,
    /// No pattern tells a run of this many fillers from a longer one.
    enough: usize,
    changes: HashMap<&'a str, Changes<'a>>,
    /// By entrance and queue, the patterns that have lately shown the second version to lose nothing.
    covers: RefCell<HashMap<(&'a str, &'a str), Vec<Pattern>>>,
    budget: &'a Budget,
}

/// What matters of an exchange to a path that has crossed no change yet.
struct Changes<'a> {
    /// The bindings that the second version lacks (`true`), and the others that lead to exchanges.
    ways_on: Vec<(&'a Binding, bool)>,
    /// The bindings that only the second version has. They take messages from the alternate.
    added: Vec<&'a Binding>,
    has_other_alternate: bool,
}

/// The messages that come to an exchange by one path.
#[derive(Clone)]
struct Path<'a> {
    exchanges: Vec<&'a str>,
    shape: Shape<'a>,
    headers: Fields,
    has_changed: bool,
}

impl<'a> Search<'a> {
    pub fn new(versions: [&'a Vhost; 2], budget: &'a Budget) -> Self {
        let syntax = versions[0].syntax;
        let (mut short_words, mut most_ones) = (HashSet::default(), 0);
        for binding in versions.iter().flat_map(|it| it.bindings()) {
            let words = || syntax.words(binding.filter());
            short_words.extend(words().filter(|word| word.len() == 1 || word.starts_with('x')));
            most_ones = most_ones.max(words().filter(|&word| word == syntax.one).count());
        }
        let mut fillers =
            "xyzwvuXYZ_".chars().map(String::from).chain((0usize..).map(|n| format!("x{n}")));
        let filler = fillers.find(|it| !short_words.contains(it.as_str())).unwrap_or_default();
        let compare = |it: &'a Exchange| {
            (it.name.as_str(), Changes::new(it, versions[1].exchanges.get(&it.name)))
        };
        let changes = versions[0].exchanges.values().map(compare).collect();
        // NATS's `>` asks for one word more.
        Self {
            versions,
            filler,
            enough: most_ones + 2,
            changes,
            covers: RefCell::default(),
            budget,
        }
    }

    /// The losses among messages published to `entrance` with at least these headers. The second
    /// version takes them at `second`, if anywhere.
    pub fn at(
        &self,
        entrance: &'a Exchange,
        second: Option<&'a Exchange>,
        headers: &Fields,
    ) -> Result<Vec<Loss<'a>>> {
        let (mut losses, mut seen) = (Vec::new(), HashSet::default());
        let start = Path {
            exchanges: vec![&entrance.name],
            shape: Shape::any(),
            headers: headers.clone(),
            has_changed: second.is_none(),
        };
        let mut pending = vec![start];
        while let Some(path) = pending.pop() {
            let name = path.exchanges[path.exchanges.len() - 1];
            let Some(exchange) = self.versions[0].exchanges.get(name) else { continue };
            let changes = &self.changes[name];
            let mut go_to = |name: &'a str, mut next: Path<'a>| {
                let state = (name, next.shape.clone(), next.headers.clone(), next.has_changed);
                if !next.exchanges.contains(&name) && seen.insert(state) {
                    next.exchanges.push(name);
                    pending.push(next);
                }
            };

            let all = exchange.bindings.iter().map(|it| (it, true));
            let ways_on: Vec<_> =
                if path.has_changed { all.collect() } else { changes.ways_on.clone() };
            for (binding, is_change) in ways_on {
                for next in self.narrow(&path, exchange.kind, binding, is_change) {
                    if binding.to_exchange {
                        go_to(&binding.destination, next);
                    } else {
                        losses.extend(self.witness([Some(entrance), second], binding, next)?);
                    }
                }
            }
            for alternate in exchange.alternates() {
                let has_changed = path.has_changed || changes.has_other_alternate;
                let mut next = Path { has_changed, ..path.clone() };
                go_to(alternate, next.clone());
                if exchange.delays {
                    next.headers.entry("x-delay").or_insert(1000.into());
                    go_to(alternate, next);
                }
                for binding in &changes.added {
                    let kind = self.versions[1].exchanges[name].kind;
                    self.narrow(&path, kind, binding, true)
                        .into_iter()
                        .for_each(|it| go_to(alternate, it));
                }
            }
        }
        Ok(losses)
    }

    /// The messages of `path` that cross a binding of an exchange of this kind.
    fn narrow(
        &self,
        path: &Path<'a>,
        kind: Kind,
        binding: &'a Binding,
        is_change: bool,
    ) -> Vec<Path<'a>> {
        if !self.budget.spend(path.exchanges.len()) {
            return Vec::new();
        }
        let syntax = self.versions[0].syntax;
        let selected = match kind {
            Kind::Topic => Shape::of_pattern(syntax, binding.filter()),
            Kind::Direct => Shape::of_key(syntax, &binding.pattern),
            _ => Shape::any(),
        };
        let conditions: Vec<_> = binding.conditions().collect();
        let ways = match kind {
            Kind::Headers if binding.match_mode().starts_with("any") => {
                conditions.chunks(1).collect()
            }
            Kind::Headers => vec![&conditions[..]],
            _ => vec![&[][..]],
        };
        let mut paths = Vec::new();
        for shape in path.shape.meet(&selected, self.budget) {
            for &conditions in &ways {
                let mut next = Path {
                    shape: shape.clone(),
                    has_changed: path.has_changed || is_change,
                    ..path.clone()
                };
                for &(name, value) in conditions {
                    let filler = || Value::from(self.filler.as_str());
                    next.headers
                        .entry(name)
                        .or_insert_with(|| if value.is_null() { filler() } else { value.clone() });
                }
                paths.push(next);
            }
        }
        paths
    }

    /// A message of `path`, which ends with `binding`, that its queue loses.
    fn witness(
        &self,
        entrances: [Option<&'a Exchange>; 2],
        binding: &'a Binding,
        path: Path<'a>,
    ) -> Result<Option<Loss<'a>>> {
        let (syntax, queue) = (self.versions[0].syntax, binding.destination.as_str());
        let headers = Headers::new(path.headers);
        if !headers.json.is_empty() && headers.check().is_err() {
            return Ok(None);
        }
        let mut covers = self.covers.borrow_mut();
        let covers = covers.entry((path.exchanges[0], queue)).or_default();
        // A word in each `#` makes a better example than none, so that is tried first.
        let mut pending = vec![(path.shape.clone(), false), (path.shape, true)];
        while let Some((shape, is_long)) = pending.pop().filter(|_| self.budget.spend(1)) {
            let narrow = shape.pattern(syntax);
            let is_cover =
                |wide: &Pattern| narrow.as_ref().is_some_and(|it| wide.covers(it) == Ok(true));
            if let Some(at) = covers.iter().position(is_cover) {
                covers.swap(at, at / 2);
                continue;
            }
            let key = shape.key(syntax, &self.filler, is_long);
            if syntax.config().check_key(&key).is_ok() {
                let [first, second] = self.publish(entrances, [&key, &key], &headers)?;
                let standings = [&first, &second].map(|visits| Standing::of(queue, visits));
                if standings[0] > standings[1] {
                    return Ok(Some(Loss {
                        queue,
                        key,
                        headers: headers.json,
                        standings,
                        binding: Some(binding),
                    }));
                }
                if let Some(cover) =
                    second.first().and_then(|it| sure_patterns(syntax, it, queue).find(is_cover))
                {
                    covers.truncate(MOST_COVERS - 1);
                    covers.push(cover);
                    continue;
                }
            }
            let halves = shape.split(self.enough).filter(|_| !is_long);
            pending.extend(halves.into_iter().flatten().map(|half| (half, false)));
        }
        Ok(None)
    }

    /// The losses among the dead letters of a queue that both versions have.
    pub fn among_dead_letters(&self, name: &str, own_keys: &[&str]) -> Result<Vec<Loss<'a>>> {
        let forwards = self.versions.map(|it| it.queues.get(name)?.dead_letter.options.first());
        let entrances = [0, 1].map(|at| self.versions[at].exchanges.get(&forwards[at]?.exchange));
        let cap = |at: usize| match self.versions[at].queues[name].dead_letter.doubt {
            Some(_) => Standing::Uncertain,
            None => Standing::Certain,
        };
        let mut losses = BTreeMap::new();
        for pattern in own_keys {
            let syntax = self.versions[0].syntax;
            let key = Shape::of_pattern(syntax, pattern).key(syntax, &self.filler, true);
            let keys = forwards.map(|it| it.and_then(|it| it.key.as_deref()).unwrap_or(&key));
            if keys.iter().any(|key| syntax.config().check_key(key).is_err()) {
                continue;
            }
            let [first, second] = self.publish(entrances, keys, &Headers::default())?;
            let reached = Standing::of_all(&first);
            if !self.budget.spend(1 + reached.len()) {
                break;
            }
            for (queue, standing) in reached {
                let standings = [standing.min(cap(0)), Standing::of(queue, &second).min(cap(1))];
                if standings[0] > standings[1] {
                    let loss = Loss {
                        queue,
                        key: key.clone(),
                        headers: Fields::new(),
                        standings,
                        binding: None,
                    };
                    losses.entry(queue).or_insert(loss);
                }
            }
        }
        Ok(losses.into_values().collect())
    }

    fn publish(
        &self,
        entrances: [Option<&'a Exchange>; 2],
        keys: [&str; 2],
        headers: &Headers,
    ) -> Result<[Vec<Visit<'a>>; 2]> {
        let to = |at: usize| {
            entrances[at]
                .map_or(Ok(Vec::new()), |it| self.versions[at].publish(it, keys[at], headers))
        };
        let visits = [to(0)?, to(1)?];
        let matches: usize = visits.iter().flatten().map(|it| it.matched.len()).sum();
        self.budget.spend(matches / MATCHES_IN_A_STEP);
        Ok(visits)
    }
}

/// Patterns that matched at an entrance, all of whose keys `queue` certainly gets from there.
fn sure_patterns(syntax: Syntax, visit: &Visit, queue: &str) -> impl Iterator<Item = Pattern> {
    let exchange = visit.exchange;
    let sure = visit.matched.iter().filter(move |it| {
        it.standing() == Standing::Certain && it.selector.leads_to(exchange, queue)
    });
    let patterns = sure.filter_map(move |it| match exchange.kind {
        Kind::Topic => Some(it.selector.first(exchange).filter()),
        Kind::Fanout => Some(syntax.many),
        _ => None,
    });
    patterns.filter_map(move |pattern| syntax.config().parse_pattern(pattern).ok())
}

impl<'a> Changes<'a> {
    fn new(first: &'a Exchange, second: Option<&'a Exchange>) -> Self {
        // A binding means something else when others come to compete with it, or cease to.
        let meanings = |exchange: &'a Exchange| {
            exchange.selectors().iter().flat_map(move |selector| {
                let is_choice = selector.is_choice(exchange);
                let meaning = move |it: &'a Binding| {
                    (exchange.kind, it.selector(exchange.kind), it.target(), is_choice)
                };
                selector.bindings(exchange).map(move |it| (it, meaning(it)))
            })
        };
        let [in_first, in_second] = [Some(first), second].map(|it| {
            it.into_iter().flat_map(meanings).map(|(_, meaning)| meaning).collect::<HashSet<_>>()
        });
        let ways_on = meanings(first).map(|(it, meaning)| (it, !in_second.contains(&meaning)));
        let added = second
            .into_iter()
            .flat_map(meanings)
            .filter(|(_, meaning)| !in_first.contains(meaning));
        let alternate = |it: &'a Exchange| {
            (it.alternates().collect::<Vec<_>>(), it.alternate.doubt.is_some(), it.delays, it.kind)
        };
        Self {
            ways_on: ways_on.filter(|&(it, is_change)| is_change || it.to_exchange).collect(),
            added: added.map(|(it, _)| it).collect(),
            has_other_alternate: second.map(alternate) != Some(alternate(first)),
        }
    }
}
