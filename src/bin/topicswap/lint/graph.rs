//! Rules about how a virtual host's exchanges and queues are joined, and the messages that are lost
//! past their first exchange.

use foldhash::HashSet;

use crate::dialect::Syntax;
use crate::findings::{Place, Report};
use crate::flow::{Flow, reach};
use crate::key_set::KeySet;
use crate::model::{Binding, Death, Exchange, Fields, Forward, Forwarding, Queue, Target};
use crate::publisher::Standing;
use crate::rule::Rule;
use crate::selectors::Selectors;
use crate::text::{Code, Str};

struct Graph<'a> {
    report: &'a mut Report,
    flow: &'a Flow,
    /// The exchanges that others or queues send to.
    fed: HashSet<Str>,
}

pub fn check(report: &mut Report, place: Place, flow: &Flow) {
    let vhost = flow.publisher.vhost;
    let in_use = vhost.exchanges.values().filter(|it| it.is_in_use());
    let mut graph = Graph { report, flow, fed: in_use.flat_map(Exchange::successors).collect() };
    for (name, queue) in vhost.queues_in_order() {
        graph.queue(place.queue(name), name, queue);
    }
    for at in flow.publisher.exchanges.iter().filter(|it| !it.exchange.is_default()) {
        graph.exchange(place.exchange(at.exchange.name), at);
    }
}

impl Graph<'_> {
    fn dangling(&mut self, rule: Rule, place: Place, what: &str, forwarding: &Forwarding) {
        for forward in &forwarding.options {
            self.fed.insert(forward.exchange);
            let problem = match self.flow.publisher.selectors(forward.exchange) {
                None => "is not declared",
                Some(_) if forward.exchange.is_empty() && place.queue.is_none() => "routes nothing",
                Some(_) => continue,
            };
            let message =
                format!("its {what} {forward} {problem}, so the messages meant for it are lost");
            let fix = "name a declared exchange that has a queue bound to it";
            self.report.add(rule, place.whole(), forward.exchange, message, fix);
        }
    }

    fn exchange(&mut self, place: Place, at: &Selectors) {
        let (exchange, alternate) = (at.exchange, at.exchange.alternates().next());
        if exchange.is_in_use() {
            self.dangling(Rule::DanglingAlternate, place, "alternate", &exchange.alternate);
        }
        if let Some(alternate) = alternate.filter(|_| exchange.delays) {
            let message = format!("{} gets each delayed message at once", Code(alternate));
            let message = message + ", since the plugin routes it nowhere until its delay is over";
            let fix = "bind this exchange to an ordinary one, and give that one the alternate";
            self.report.add(Rule::DelayedAlternate, place.whole(), alternate, message, fix);
        }
        let (Flow { delivering, budget, .. }, name) = (self.flow, exchange.name);
        if !delivering.contains(name) && (exchange.is_in_use() || self.fed.contains(name)) {
            let cause =
                at.list.first().map_or("it has no bindings", |_| "its bindings lead to no queue");
            let fix = "bind a queue to it, or delete it; allow this rule if consumers bind when they connect";
            let message = format!("{cause}, so what it receives is lost");
            self.report.add(Rule::DeadEndExchange, place.whole(), cause, message, fix);
        }
        if !exchange.kind.reads_keys() {
            return;
        }

        // An exchange that leads to no queue at all has a finding already.
        let leads_on = |it: &&Binding| it.to_exchange && delivering.contains(it.destination);
        for binding in exchange.bindings.iter().filter(leads_on) {
            if !self.flow.may_deliver(binding.destination, KeySet::of(exchange, binding)) {
                let also = alternate.map_or("", |_| ", and the alternate does not get them either");
                let next = Code(binding.destination);
                let message =
                    format!("none of its keys goes on from exchange {next} to a queue{also}");
                let fix = "bind them there, or remove this binding; allow this rule if consumers bind when they connect";
                self.report.add(Rule::SwallowedKeys, place.of(binding), next.0, message, fix);
            }
        }

        let keys = self.flow.keys_at(Target::Exchange(name));
        let crossed =
            keys.iter().filter(|it| **it != KeySet::Any).flat_map(|it| at.crossed_by(it, budget));
        let used: HashSet<_> = crossed.map(|(selector, _)| selector[0].origin).collect();
        let is_known = !keys.contains(&KeySet::Any) && !budget.is_spent();
        let unused = at.list.iter().filter(|it| is_known && !used.contains(&it[0].origin));
        for binding in unused.flat_map(|it| it.iter()) {
            let message = "the exchange is internal, and no key that other exchanges or queues can send to it matches this";
            let fix = "correct the pattern, or bind the exchange to a source of such keys";
            self.report.add(Rule::UnreachableBinding, place.of(binding), name, message, fix);
        }
    }

    fn queue(&mut self, place: Place, name: Str, queue: &Queue) {
        let (dead_letter, site) = (&queue.dead_letter, place.whole());
        self.dangling(Rule::DanglingDeadLetter, place, "dead-letter exchange", dead_letter);
        if queue.allows(Death::DeliveryLimit) && *dead_letter == Forwarding::default() {
            let message =
                "it has no dead-letter exchange, so a message is dropped at its delivery limit";
            let fix = "give it a dead-letter exchange that has a queue bound to it";
            self.report.add(Rule::DeliveryLimit, site, "", message, fix);
        }
        let leads_on = |it: &Forward| self.flow.delivering.contains(it.exchange);
        let Some(forward) = dead_letter.certain().filter(leads_on) else { return };

        let mut all = match forward.key {
            Some(key) => [KeySet::Exactly(key)].into(),
            None => self.flow.keys_at(Target::Queue(name)),
        };
        // The default exchange would only bring its name back, which says nothing of bound keys.
        if forward.key.is_none() && (all.is_empty() || !forward.exchange.is_empty()) {
            all.insert(KeySet::Exactly(name));
        }
        let mut samples = all.iter().map(|keys| keys.key(Syntax::default(), "_", true));
        if !all.iter().any(|keys| self.flow.may_deliver(forward.exchange, keys.clone())) {
            let subject = match forward.key {
                Some(key) => &format!("its dead-letter key {} reaches no", Code(key)),
                None => "dead letters keep their own keys, and none that can come here reaches a",
            };
            let message = format!("{subject} queue from {forward}, so its dead letters are lost");
            let fix = "bind it there, or set a dead-letter routing key that is bound";
            self.report.add(Rule::UnroutableDeadLetter, site, forward.exchange, message, fix);
        } else if let Some(key) = samples.find(|key| self.is_dropped_in_cycle(name, key)) {
            let message = format!("if {} expires or overflows, it comes back through", Code(&key));
            let message = format!("{message} {forward} unrejected, so the broker drops it");
            let fix = "dead-letter it to a queue that has no limit, by another key or exchange";
            self.report.add(Rule::DeadLetterCycle, site, forward.exchange, message, fix);
        }
    }

    /// Whether a dead letter of `start` is sure to come back through queues with limits, and be dropped.
    fn is_dropped_in_cycle(&self, start: Str, key: &str) -> bool {
        let (Flow { publisher, budget, .. }, mut is_dropped) = (self.flow, false);
        reach(vec![(start, key)], |(name, key), next| {
            let queue = &publisher.vhost.queues[name];
            let has_limit = queue.allows(Death::Expired) || queue.allows(Death::Maxlen);
            let goes_on = has_limit && !is_dropped && budget.spend(1);
            let Some(forward) = queue.dead_letter.certain().filter(|_| goes_on) else { return };
            let key = forward.key.unwrap_or(key);
            let visits =
                publisher.publish(forward.exchange, key, &Fields::new()).unwrap_or_default();
            let mut reached = Standing::of_all(&visits);
            reached.retain(|_, standing| budget.spend(1) && *standing == Standing::Certain);
            is_dropped = reached.remove(start).is_some() && !queue.keeps_dead_letters();
            next.extend(reached.into_keys().map(|name| (name, key)));
        });
        is_dropped
    }
}
