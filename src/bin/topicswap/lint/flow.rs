//! Rules about where messages go that no client publishes: through internal exchanges, and as dead letters.

use std::collections::BTreeSet;
use std::ptr;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::report::{Place, Report};
use crate::budget::Budget;
use crate::model::{Exchange, Forward, Kind, Source, Target, Vhost};
use crate::publisher::{Keys, Message, Standing, Visit};
use crate::rule::Rule;
use crate::text::Code;

const ANY_KEY: Keys = Keys::Matching("#");

/// What sends messages to an exchange or a queue.
enum Feed<'a> {
    Selected(Keys<'a>),
    /// Whatever reaches this may be passed on, with its key.
    All(Target<'a>),
}

struct Flow<'a> {
    vhost: &'a Vhost,
    feeds: HashMap<Target<'a>, Vec<Feed<'a>>>,
    budget: Budget,
}

/// `delivering` are the exchanges that lead to a queue; the others have a finding already.
pub fn check<'a>(
    report: &mut Report<'a>,
    place: Place<'a>,
    vhost: &'a Vhost,
    delivering: &HashSet<&str>,
) -> Result<()> {
    let inner: Vec<_> =
        vhost.exchanges.values().filter(|it| is_closed(it) && it.kind.reads_keys()).collect();
    let queues = vhost.dead_lettering();
    if inner.is_empty() && queues.is_empty() {
        return Ok(());
    }
    let flow = Flow::new(vhost);
    for exchange in inner {
        flow.unreachable_bindings(report, place.exchange(&exchange.name), exchange)?;
    }
    for (name, queue) in queues {
        let Some(forward) =
            queue.dead_letter.certain().filter(|it| delivering.contains(&*it.exchange))
        else {
            continue;
        };
        let keys = flow.dead_letter_keys(name, forward);
        let site = place.queue(name).whole();
        if flow.are_lost(forward, &keys)? {
            report.add(Rule::UnroutableDeadLetter, site, &forward.exchange, || {
                let (subject, fix) = match &forward.key {
                    Some(key) => (format!("its dead-letter key {} reaches no queue", Code(key)), "bind that key, or correct it"),
                    None => (
                        "dead letters keep their own keys, and none that can come here reaches a queue".to_owned(),
                        "bind those keys, or set a dead-letter routing key that is bound",
                    ),
                };
                (format!("{subject} from {forward}, so rejected and expired messages are lost"), fix.to_owned())
            });
        } else if let Some(key) = flow.cycle(name, &keys)? {
            report.add(Rule::DeadLetterCycle, site, &forward.exchange, || {
                (
                    format!("a message with the key {} that expires or overflows comes back through {forward} without being rejected, so the broker drops it", Code(&key)),
                    "dead-letter it to a queue that has no limit, by another key or exchange".to_owned(),
                )
            });
        }
    }
    Ok(())
}

/// Whether the file shows all that can send to it.
fn is_closed(exchange: &Exchange) -> bool {
    exchange.internal && exchange.source == Source::Declared
}

fn exchange_named(name: &str) -> Target<'_> {
    Target { is_exchange: true, name }
}

impl<'a> Flow<'a> {
    fn new(vhost: &'a Vhost) -> Self {
        let mut feeds: HashMap<_, Vec<_>> = HashMap::default();
        for exchange in vhost.exchanges.values().filter(|it| !it.is_default()) {
            let source = exchange_named(&exchange.name);
            for binding in &exchange.bindings {
                let (pattern, syntax) = (binding.pattern.as_str(), vhost.syntax);
                feeds.entry(binding.target()).or_default().push(match exchange.kind {
                    Kind::Topic if syntax.takes_all(pattern) => Feed::All(source),
                    Kind::Topic if syntax.has_wildcard(pattern) => {
                        Feed::Selected(Keys::Matching(pattern))
                    }
                    Kind::Topic | Kind::Direct => Feed::Selected(Keys::Exactly(pattern)),
                    _ => Feed::All(source),
                });
            }
            for name in exchange.alternates() {
                feeds.entry(exchange_named(name)).or_default().push(Feed::All(source));
            }
        }
        for (name, queue) in vhost.dead_lettering() {
            for Forward { exchange, key, .. } in &queue.dead_letter.options {
                let own = Feed::All(Target { is_exchange: false, name });
                let feed = key.as_deref().map_or(own, |key| Feed::Selected(Keys::Exactly(key)));
                feeds.entry(exchange_named(exchange)).or_default().push(feed);
            }
        }
        let budget =
            Budget::new("following dead letters and internal exchanges", vhost.bindings().count());
        Self { vhost, feeds, budget }
    }

    /// At least the keys that can reach `end` by bindings, and perhaps more.
    fn keys_at(&self, end: Target<'a>) -> BTreeSet<Keys<'a>> {
        let (mut keys, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::from([end]), vec![end]);
        while let Some(target) = pending.pop() {
            let feeds = self.feeds.get(&target).map_or(&[][..], Vec::as_slice);
            let is_open =
                target.is_exchange && !self.vhost.exchanges.get(target.name).is_some_and(is_closed);
            if is_open || !self.budget.spend(feeds.len()) {
                return [ANY_KEY].into();
            }
            // The default exchange brings a queue its own name.
            keys.extend(
                (!target.is_exchange && target != end).then_some(Keys::Exactly(target.name)),
            );
            for feed in feeds {
                match *feed {
                    Feed::Selected(selected) => drop(keys.insert(selected)),
                    Feed::All(source) => pending.extend(seen.insert(source).then_some(source)),
                }
            }
        }
        keys
    }

    fn unreachable_bindings(
        &self,
        report: &mut Report<'a>,
        place: Place<'a>,
        exchange: &'a Exchange,
    ) -> Result<()> {
        let mut used = HashSet::default();
        for keys in self.keys_at(exchange_named(&exchange.name)) {
            let matched = exchange.matching(self.vhost.syntax, Message { keys, headers: None })?;
            if !self.budget.spend(cost(keys, exchange) + matched.len()) {
                return Ok(());
            }
            used.extend(matched.iter().map(|it| ptr::from_ref(it.selector)));
        }
        let unused = exchange.selectors().iter().filter(|&it| !used.contains(&ptr::from_ref(it)));
        for binding in unused.flat_map(|it| it.bindings(exchange)) {
            report.add(Rule::UnreachableBinding, place.of(binding), &exchange.name, || {
                (
                    "the exchange is internal, and no key that other exchanges or queues can send to it matches this".to_owned(),
                    "correct the pattern, or bind the exchange to a source of such keys".to_owned(),
                )
            });
        }
        Ok(())
    }

    fn dead_letter_keys(&self, queue: &'a str, forward: &'a Forward) -> BTreeSet<Keys<'a>> {
        if let Some(key) = &forward.key {
            return [Keys::Exactly(key)].into();
        }
        let mut keys = self.keys_at(Target { is_exchange: false, name: queue });
        // The default exchange would only bring its name back, which says nothing of bound keys.
        keys.extend(
            (keys.is_empty() || !forward.exchange.is_empty()).then_some(Keys::Exactly(queue)),
        );
        keys
    }

    /// `None` past the budget.
    fn trace(&self, forward: &Forward, keys: Keys) -> Result<Option<Vec<Visit<'a>>>> {
        if self.budget.is_spent() {
            return Ok(None);
        }
        let Some(entrance) = self.vhost.exchanges.get(&forward.exchange) else {
            return Ok(Some(Vec::new()));
        };
        let visits = self.vhost.trace(entrance, Message { keys, headers: None })?;
        let steps = visits.iter().map(|it| cost(keys, it.exchange) + it.matched.len()).sum();
        Ok(self.budget.spend(steps).then_some(visits))
    }

    fn are_lost(&self, forward: &Forward, all: &BTreeSet<Keys>) -> Result<bool> {
        // A sample usually gets through, which spares comparing patterns.
        let samples: Vec<String> = all.iter().map(|&keys| self.sample(keys)).collect();
        for keys in samples.iter().map(|key| Keys::Exactly(key)).chain(all.iter().copied()) {
            if self.trace(forward, keys)?.is_none_or(|visits| visits.iter().any(Visit::may_deliver))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A key with which a dead letter of `start` is sure to come back, through queues with limits.
    fn cycle(&self, start: &'a str, all: &BTreeSet<Keys>) -> Result<Option<String>> {
        for first in all.iter().map(|&keys| self.sample(keys)) {
            let (mut seen, mut pending) = (HashSet::default(), vec![(start, first.as_str())]);
            while let Some((name, key)) = pending.pop() {
                let queue = &self.vhost.queues[name];
                let Some(forward) = queue.dead_letter.certain().filter(|_| queue.has_limit) else {
                    continue;
                };
                let key = forward.key.as_deref().unwrap_or(key);
                let reached =
                    Standing::of_all(&self.trace(forward, Keys::Exactly(key))?.unwrap_or_default());
                self.budget.spend(reached.len());
                for (next, _) in reached.into_iter().filter(|&(_, it)| it == Standing::Certain) {
                    if next == start {
                        return Ok(Some(first.clone()));
                    }
                    pending.extend(seen.insert((next, key)).then_some((next, key)));
                }
            }
        }
        Ok(None)
    }

    fn sample(&self, keys: Keys) -> String {
        match keys {
            Keys::Exactly(key) => key.to_owned(),
            Keys::Matching(pattern) => self.vhost.syntax.sample(pattern),
        }
    }
}

/// A key is looked up, but a pattern is compared with each selector.
fn cost(keys: Keys, exchange: &Exchange) -> usize {
    if let Keys::Exactly(_) = keys { 1 } else { exchange.selectors().len() }
}
