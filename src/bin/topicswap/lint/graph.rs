//! Rules about how a virtual host's exchanges and queues are joined.

use foldhash::{HashMap, HashSet};

use super::report::{Place, Report};
use crate::model::{Exchange, Fault, Forward, Kind, Problem, Subject, Vhost};
use crate::rule::Rule;
use crate::text::Code;

/// Returns the exchanges that lead to a queue.
pub fn check<'a>(report: &mut Report<'a>, place: Place<'a>, vhost: &'a Vhost) -> HashSet<&'a str> {
    for Fault { subject, problem: Problem { rule, cause, fix } } in &vhost.faults {
        let site = match subject {
            Subject::Vhost => place.whole(),
            Subject::Exchange(name) => place.exchange(name).whole(),
            Subject::Queue(name) => place.queue(name).whole(),
            Subject::Policy(name) => Place { policy: Some(name), ..place }.whole(),
            Subject::Binding { source, index, key } => {
                Place { binding: Some(*index), ..place.exchange(source) }.with(key)
            }
        };
        report.add(*rule, site, cause, || (cause.clone(), fix.clone()));
    }

    let mut fed: HashSet<&str> = HashSet::default();
    let mut dangles = |rule, place: Place<'a>, what: &str, forward: &'a Forward| {
        let name = forward.exchange.as_str();
        let problem = match vhost.exchanges.get(name) {
            None => "is not declared",
            Some(_) if name.is_empty() && rule == Rule::DanglingAlternate => "routes nothing",
            Some(_) => return fed.extend([name]),
        };
        report.add(rule, place.whole(), name, || {
            (
                format!("its {what} {forward} {problem}, so the messages meant for it are lost"),
                "name a declared exchange that has a queue bound to it".to_owned(),
            )
        });
    };
    let in_use = || vhost.exchanges.values().filter(|it| it.is_in_use());
    for it in in_use() {
        for forward in &it.alternate.options {
            dangles(Rule::DanglingAlternate, place.exchange(&it.name), "alternate", forward);
        }
    }
    for (name, queue) in vhost.dead_lettering() {
        for forward in &queue.dead_letter.options {
            dangles(Rule::DanglingDeadLetter, place.queue(name), "dead-letter exchange", forward);
        }
    }
    fed.extend(in_use().flat_map(Exchange::successors));

    let delivering = exchanges_that_deliver(vhost);
    for exchange in vhost.exchanges.values() {
        let (name, site) = (exchange.name.as_str(), place.exchange(&exchange.name).whole());
        if let Some(alternate) = exchange.alternates().next().filter(|_| exchange.delays) {
            report.add(Rule::DelayedAlternate, site, alternate, || {
                (
                    format!("the plugin routes a delayed message nowhere at first, so the alternate {} gets each one at once, besides its real destinations later", Code(alternate)),
                    "bind this exchange to an ordinary one, and give that one the alternate".to_owned(),
                )
            });
        }
        if !delivering.contains(name) && (exchange.is_in_use() || fed.contains(name)) {
            let cause = if exchange.bindings.is_empty() {
                "it has no bindings"
            } else {
                "its bindings lead to no queue"
            };
            report.add(Rule::DeadEndExchange, site, cause, || {
                (
                    format!("{cause}, so what it receives is lost"),
                    "bind a queue to it, or delete it; allow this rule if consumers bind when they connect".to_owned(),
                )
            });
        }
    }
    delivering
}

/// Walks backwards from the exchanges that have a queue. A plugin may deliver in ways we cannot see.
fn exchanges_that_deliver(vhost: &Vhost) -> HashSet<&str> {
    let mut feeders: HashMap<&str, Vec<&str>> = HashMap::default();
    let mut pending: Vec<&str> = Vec::new();
    for exchange in vhost.exchanges.values() {
        for next in exchange.successors() {
            feeders.entry(next).or_default().push(&exchange.name);
        }
        if exchange.kind == Kind::Unknown || exchange.bindings.iter().any(|it| !it.to_exchange) {
            pending.push(&exchange.name);
        }
    }
    let mut delivering = HashSet::default();
    while let Some(name) = pending.pop() {
        if delivering.insert(name) {
            pending.extend(feeders.remove(name).unwrap_or_default());
        }
    }
    delivering
}
