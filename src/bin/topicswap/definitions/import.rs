//! Adds the entries of definitions to the model one by one, noting what is wrong with each.

use std::collections::{BTreeMap, btree_map, hash_map};

use super::checks::{Checks, Product, QUEUE_TYPES, names};
use super::export::{self, DestinationType, string};
use super::policy;
use crate::dialect::Syntax;
use crate::model::{
    Binding, Exchange, Fault, Forward, Forwarding, Kind, Origin, Problem, Queue, Source, Subject,
    Vhost,
};
use crate::rule::Rule;
use crate::text::{self, Code};

/// The exchanges that a virtual host has without declaring them.
const BUILT_IN: [(&str, &str); 9] = [
    ("", "direct"),
    ("amq.direct", "direct"),
    ("amq.fanout", "fanout"),
    ("amq.headers", "headers"),
    ("amq.match", "headers"),
    ("amq.topic", "topic"),
    ("amq.rabbitmq.event", "topic"),
    ("amq.rabbitmq.log", "topic"),
    ("amq.rabbitmq.trace", "topic"),
];

/// The virtual hosts so far, and what the file as a whole says of its entries.
pub struct Import {
    pub vhosts: BTreeMap<String, Vhost>,
    pub listed: BTreeMap<String, export::Vhost>,
    /// The virtual host of the entries that name none.
    pub implied: String,
    /// The file is for a whole broker, not for importing into one virtual host.
    pub needs_vhosts: bool,
    /// The HTTP API says of every exchange whether it is internal. `rabbitmqctl` says it of none,
    /// and leaves out those that are, but not their bindings.
    pub may_omit_internal: bool,
    pub product: Product,
}

impl Import {
    /// The virtual host of an entry, and the start of the entry's checks.
    pub fn enter(&mut self, stated: Option<&str>) -> (&mut Vhost, Checks) {
        let mut checks = Checks { product: self.product, problems: Vec::new() };
        match stated {
            None if self.needs_vhosts => checks
                .refuse("an entry with no `vhost`, in a file for a whole broker", "add the field"),
            Some(name)
                if name != "/" && !self.listed.is_empty() && !self.listed.contains_key(name) =>
            {
                checks.refuse(
                    format_args!(
                        "the virtual host {}, which is not in `vhosts`, unless it exists already",
                        Code(name)
                    ),
                    "correct the name, or list it",
                )
            }
            _ => {}
        }
        let name = stated.unwrap_or(&self.implied);
        if !self.vhosts.contains_key(name) {
            self.vhosts.insert(name.to_owned(), new_vhost(name));
        }
        (self.vhosts.get_mut(name).expect("it was just added"), checks)
    }

    pub fn exchange(&mut self, entry: export::Exchange) {
        let (vhost, mut checks) = self.enter(entry.vhost.as_deref());
        checks.exchange(&entry, BUILT_IN.iter().any(|&(name, _)| name == entry.name));
        let is_lavinmq = checks.product == Product::LavinMq;
        let argument = |name| string(&entry.arguments, name);

        let type_name = entry.type_name.as_deref().unwrap_or("direct");
        let mut exchange = Exchange::new(&entry.name, type_name, Source::Declared);
        if let ("x-delayed-message" | "x-delayed-exchange", Some(routes_as)) =
            (type_name, argument("x-delayed-type"))
        {
            exchange.kind = Kind::named(routes_as);
            exchange.delays = type_name == "x-delayed-message" && !is_lavinmq;
        }
        let alternate = argument("x-alternate-exchange").filter(|_| is_lavinmq);
        exchange.alternate = by_argument(alternate.or(argument("alternate-exchange")), None);
        exchange.internal = entry.internal == true || entry.internal == "true";
        match vhost.exchanges.entry(entry.name.clone()) {
            btree_map::Entry::Vacant(slot) => {
                if entry.type_name.is_none() {
                    text::warn(format_args!(
                        "exchange {} has no type; it is read as direct",
                        Code(&entry.name)
                    ));
                }
                slot.insert(exchange);
            }
            btree_map::Entry::Occupied(known) => {
                let known = known.get();
                if (entry.type_name.is_some() && exchange.kind != known.kind)
                    || exchange.alternate.options != known.alternate.options
                {
                    checks.problems.push(conflict("exchange", &entry.name, "first"));
                }
            }
        }
        vhost.blame(checks.problems, || Subject::Exchange(entry.name.clone()));
    }

    pub fn queue(&mut self, entry: export::Queue) {
        let argument = |name| string(&entry.arguments, name);
        let listed = self.listed.get(entry.vhost.as_ref().unwrap_or(&self.implied));
        let default = listed.and_then(|it| {
            it.default_queue_type.as_str().or(it.metadata["default_queue_type"].as_str())
        });
        let stated = argument("x-queue-type").or(default);
        let queue = Queue {
            type_name: names(QUEUE_TYPES).find(|&it| Some(it) == stated).unwrap_or("classic"),
            dead_letter: by_argument(
                argument("x-dead-letter-exchange"),
                argument("x-dead-letter-routing-key"),
            ),
            has_limit: policy::sets_limit(&entry.arguments, "x-"),
        };
        let (vhost, mut checks) = self.enter(entry.vhost.as_deref());
        checks.queue(&entry, queue.type_name);
        match vhost.queues.entry(entry.name.clone()) {
            hash_map::Entry::Vacant(slot) => {
                slot.insert(queue);
                let implicit =
                    Binding::new(Origin::Implicit, entry.name.clone(), entry.name.clone());
                vhost.exchanges.get_mut("").expect("it is built in").bindings.push(implicit);
            }
            hash_map::Entry::Occupied(known) => {
                let known = known.get();
                if known.type_name != queue.type_name
                    || known.dead_letter.options != queue.dead_letter.options
                {
                    checks.problems.push(conflict("queue", &entry.name, "first"));
                }
            }
        }
        vhost.blame(checks.problems, || Subject::Queue(entry.name.clone()));
    }

    pub fn binding(&mut self, index: usize, entry: export::Binding) {
        let may_omit_internal = self.may_omit_internal;
        let (vhost, mut checks) = self.enter(entry.vhost.as_deref());
        checks.binding(&entry, vhost.exchanges.get(&entry.source).map_or("", |it| &it.type_name));
        let export::Binding { source, destination, routing_key, arguments, .. } = entry;
        let key = routing_key.unwrap_or_default();
        let is_queue = vhost.queues.contains_key(&destination);
        let to_exchange = match entry.destination_type {
            Some(stated) => stated == DestinationType::Exchange,
            None => !is_queue && vhost.exchanges.contains_key(&destination),
        };

        let mut dangles = |cause: String, fix: &str| {
            checks.problems.push(Problem::new(Rule::DanglingBinding, cause, fix));
            false
        };
        let mut is_made = if source.is_empty() && !to_exchange && key == destination && is_queue {
            // Some tools write out the default exchange's implicit bindings.
            false
        } else if source.is_empty() || (to_exchange && destination.is_empty()) {
            let fix = "remove the binding: the default exchange reaches each queue by its name";
            dangles("the default exchange takes no bindings".to_owned(), fix)
        } else if !to_exchange && !is_queue {
            let fix = "declare it in this virtual host, or remove the binding";
            dangles(format!("queue {} is not declared", Code(&destination)), fix)
        } else {
            true
        };
        for name in [Some(&source), to_exchange.then_some(&destination)].into_iter().flatten() {
            if !is_made || vhost.exchanges.get(name).is_some_and(|it| it.source != Source::Presumed)
            {
                continue;
            }
            let cause = format!("exchange {} is not declared", Code(name));
            if may_omit_internal {
                dangles(
                    cause,
                    "declare it; if this file is from `rabbitmqctl export_definitions`, which leaves out internal exchanges, export by the HTTP API instead",
                );
                let presumed = || Exchange::new(name, "not declared", Source::Presumed);
                vhost.exchanges.entry(name.clone()).or_insert_with(presumed);
            } else {
                is_made = dangles(cause, "declare it in this virtual host, or correct the name");
            }
        }
        vhost.blame(checks.problems, || Subject::Binding {
            source: source.clone(),
            index,
            key: key.clone(),
        });
        if let Some(source) = vhost.exchanges.get_mut(&source).filter(|_| is_made) {
            let binding = Binding::new(Origin::Entry(index), key, destination);
            source.bindings.push(Binding { to_exchange, arguments, ..binding });
        }
    }
}

impl Vhost {
    pub fn blame(
        &mut self,
        problems: impl IntoIterator<Item = Problem>,
        subject: impl Fn() -> Subject,
    ) {
        self.faults
            .extend(problems.into_iter().map(|problem| Fault { subject: subject(), problem }));
    }
}

pub fn new_vhost(name: &str) -> Vhost {
    let built_in = BUILT_IN.map(|(name, type_name)| {
        let internal = name.starts_with("amq.rabbitmq.");
        (name.to_owned(), Exchange { internal, ..Exchange::new(name, type_name, Source::BuiltIn) })
    });
    Vhost::new(Some(name), Syntax::AMQP, built_in.into())
}

fn by_argument(exchange: Option<&str>, key: Option<&str>) -> Forwarding {
    let forward = |exchange: &str| Forward {
        exchange: exchange.to_owned(),
        key: key.map(str::to_owned),
        policy: None,
    };
    Forwarding { options: exchange.map(forward).into_iter().collect(), ..Forwarding::default() }
}

pub fn conflict(what: &str, name: &str, winner: &str) -> Problem {
    let cause = format!(
        "{what} {} is declared twice, differently, and an import keeps only the {winner}",
        Code(name)
    );
    Problem::new(Rule::ConflictingDeclaration, cause, "keep one declaration, or rename the other")
}
