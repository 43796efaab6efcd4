//! RabbitMQ definitions files, read into the model as a broker would import them.

mod checks;
mod export;
mod policy;
mod policy_search;

use std::collections::{BTreeMap, btree_map, hash_map};

use anyhow::{Result, anyhow, ensure};

use self::checks::{Checks, Product, QUEUE_TYPES, names};
use self::export::{DestinationType, Export, string};
use crate::budget::Budget;
use crate::dialect::Syntax;
use crate::input::Contents;
use crate::model::{
    Binding, Exchange, Fault, Forward, Forwarding, Kind, Origin, Problem, Queue, Source, Subject,
    Vhost,
};
use crate::rule::Rule;
use crate::text::{self, Code};

/// How to get a file that this module can read.
pub const HOW_TO_EXPORT: &str = "export definitions from the management interface (`GET /api/definitions`), \
    or with `rabbitmqctl export_definitions definitions.json`, which leaves out internal exchanges";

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

pub fn parse(json: &str) -> Result<Contents> {
    let export: Export = serde_json::from_str(json).map_err(|error| {
        anyhow!("not valid definitions: {}", text::shorten(&error.to_string(), 200))
    })?;
    let Export { vhosts, policies, exchanges, queues, bindings, .. } = export;
    ensure!(
        exchanges.is_some() || queues.is_some() || bindings.is_some() || vhosts.is_some(),
        "this JSON has no `exchanges`, `queues` or `bindings`; {HOW_TO_EXPORT}"
    );
    let listed = vhosts.unwrap_or_default();
    let (policies, exchanges) = (policies.unwrap_or_default(), exchanges.unwrap_or_default());
    let (queues, bindings) = (queues.unwrap_or_default(), bindings.unwrap_or_default());

    let major = export.rabbit_version.as_str().and_then(|it| it.split('.').next()?.parse().ok());
    let product = match (export.lavinmq_version, major) {
        (Some(_), _) => Product::LavinMq,
        (None, Some(4u32..)) => Product::RabbitMq4,
        _ => Product::RabbitMq3,
    };
    let has_vhosts = !listed.is_empty()
        || exchanges.iter().any(|it| it.vhost.is_some())
        || queues.iter().any(|it| it.vhost.is_some())
        || bindings.iter().any(|it| it.vhost.is_some());
    let names_a_vhost = has_vhosts || export.original_vhost_name.is_some();
    let only_listed = listed.first().filter(|_| listed.len() == 1).map(|it| it.name.clone());
    let mut import = Import {
        vhosts: listed.iter().map(|it| (it.name.clone(), new_vhost(&it.name))).collect(),
        needs_vhosts: has_vhosts && export.original_vhost_name.is_none(),
        implied: export.original_vhost_name.or(only_listed).unwrap_or_else(|| "/".to_owned()),
        listed: listed.into_iter().map(|it| (it.name.clone(), it)).collect(),
        may_omit_internal: exchanges.iter().all(|it| it.internal.is_null()),
        product,
    };
    let budget = Budget::new("matching policies", exchanges.len() + queues.len());
    exchanges.into_iter().for_each(|entry| import.exchange(entry));
    queues.into_iter().for_each(|entry| import.queue(entry));
    bindings.into_iter().enumerate().for_each(|(index, entry)| import.binding(index, entry));
    let mut by_vhost: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for entry in policies {
        let (vhost, mut checks) = import.enter(entry.vhost.as_deref());
        checks.policy(&entry);
        vhost.blame(checks.problems, || Subject::Policy(entry.name.clone()));
        by_vhost.entry(vhost.name.clone().unwrap_or_default()).or_default().push(entry);
    }

    let Import { mut vhosts, implied, .. } = import;
    if vhosts.is_empty() {
        vhosts.insert(implied.clone(), new_vhost(&implied));
    }
    for (index, (name, vhost)) in vhosts.iter_mut().enumerate() {
        if index == 0 {
            let mut checks = Checks { product, problems: Vec::new() };
            checks.fields(&export.others, "vhosts policies exchanges queues bindings");
            vhost.blame(checks.problems, || Subject::Vhost);
        }
        policy::apply(vhost, by_vhost.remove(name).unwrap_or_default(), &budget);
    }
    Ok(Contents { vhosts, names_a_vhost })
}

struct Import {
    vhosts: BTreeMap<String, Vhost>,
    listed: BTreeMap<String, export::Vhost>,
    /// The virtual host of the entries that name none.
    implied: String,
    /// The file is for a whole broker, not for importing into one virtual host.
    needs_vhosts: bool,
    /// The HTTP API says of every exchange whether it is internal. `rabbitmqctl` says it of none,
    /// and leaves out those that are, but not their bindings.
    may_omit_internal: bool,
    product: Product,
}

impl Import {
    /// The virtual host of an entry, and the start of the entry's checks.
    fn enter(&mut self, stated: Option<&str>) -> (&mut Vhost, Checks) {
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

    fn exchange(&mut self, entry: export::Exchange) {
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

    fn queue(&mut self, entry: export::Queue) {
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

    fn binding(&mut self, index: usize, entry: export::Binding) {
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
    fn blame(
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

fn conflict(what: &str, name: &str, winner: &str) -> Problem {
    let cause = format!(
        "{what} {} is declared twice, differently, and an import keeps only the {winner}",
        Code(name)
    );
    Problem::new(Rule::ConflictingDeclaration, cause, "keep one declaration, or rename the other")
}
