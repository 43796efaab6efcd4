//! Adds the entries of definitions to the model one by one, noting what is wrong with each.
//!
//! Where a broker would refuse the file, the model has what the author evidently meant.
//!
//! | In the file | How it is read |
//! |---|---|
//! | `amq.*` exchanges | They exist without being declared. |
//! | Any other binding from or to something undeclared, a misspelt field or argument, a direct or topic binding with no `routing_key`, a transient or auto-delete quorum queue or stream | Ignored with a warning, since it has no effect on a broker. |
//! | Two different declarations of a name | The first counts, or for a policy the last, with a warning. |
//! | A name or key over 255 bytes, or an unknown `x-match` | An error. |
//! | No `vhost` | The exported virtual host, or the only one listed, or `/`. |
//! | No `type` | Direct, with a warning. |
//! | No `destination_type` | A queue, unless only an exchange has that name. |
//! | No `arguments`, or `[]` | Empty. |

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::checks::Checks;
use super::export::{self, DestinationType, Export, Policy, string};
use super::{broker, policy};
use crate::budget::{self, Budget};
use crate::contents::{Contents, Fault};
use crate::findings::Place;
use crate::model::{Binding, Exchange, Forward, Forwarding, Kind, Origin, Queue, Source, Vhost};
use crate::rule::Rule;
use crate::text::{Code, Str};

/// The virtual host that every broker starts with.
pub const DEFAULT_VHOST: &str = "/";

/// The exchanges that a virtual host has without declaring them.
const BUILT_IN: [(&str, &[&str]); 4] = [
    ("direct", &["", "amq.direct"]),
    ("fanout", &["amq.fanout"]),
    ("headers", &["amq.headers", "amq.match"]),
    ("topic", &["amq.topic", EVENTS, LOGS, "amq.rabbitmq.trace"]),
];
// These two are in only one virtual host, and only if a plugin or a setting enables them.
const EVENTS: &str = "amq.rabbitmq.event";
const LOGS: &str = "amq.rabbitmq.log";

/// A broker as it imports one file, or one after another.
#[derive(Default)]
pub struct Import {
    vhosts: BTreeMap<Str, Vhost>,
    listed: BTreeMap<Str, &'static export::Vhost>,
    /// For each virtual host, by whether they are an operator's and by name.
    policies: BTreeMap<Str, BTreeMap<(bool, Str), &'static Policy>>,
    checks: Checks,
    /// The virtual host of the entries that name none.
    home: Str,
    /// The file is for a whole broker, not for importing into one virtual host.
    needs_vhosts: bool,
    /// No exchange has the field `internal`. Exports of that form leave out internal exchanges and
    /// exclusive queues, but not their bindings: `rabbitmqctl`'s, and from 4.2.9 and 4.3.3 the HTTP API's.
    may_omit_internal: bool,
    /// Another file came before this one.
    is_update: bool,
}

impl Import {
    pub fn all(files: &[&'static Export], home: Str, names_a_vhost: bool) -> &'static Contents {
        let mut import = Self { home, ..Self::default() };
        files.iter().for_each(|export| import.file(export));
        let Self { mut vhosts, policies, mut checks, .. } = import;
        let names = vhosts.values().map(|it| it.exchanges.len() + it.queues.len());
        let budget = Budget::new("matching policies", names.sum());
        for (name, own) in policies {
            let vhost = vhosts.get_mut(name).expect("its policies entered it");
            policy::apply(vhost, &Vec::from_iter(own.into_values()), &mut checks, &budget);
        }
        Box::leak(Box::new(Contents { vhosts, names_a_vhost, faults: checks.faults }))
    }

    fn file(&mut self, export: &'static Export) {
        let version = export.rabbit_version.as_ref().and_then(Value::as_str).unwrap_or_default();
        self.checks.release = broker::release(version);
        self.checks.is_lavinmq = export.lavinmq_version.is_some();
        self.may_omit_internal = export.exchanges.iter().flatten().all(|it| it.internal.is_none());
        let first = export.stated_vhosts().next();
        self.needs_vhosts = first.is_some() && export.original_vhost_name.is_none();
        self.listed.extend(export.vhosts.iter().flatten().map(|it| (&*it.name, it)));
        for name in self.listed.keys().copied().chain([first.unwrap_or(self.home)]) {
            self.vhosts.entry(name).or_insert_with(|| new_vhost(name));
        }
        self.checks.site = Place { vhost: first.or(Some(self.home)), ..Place::default() }.whole();
        self.checks.fields(&export.others, "vhosts policies exchanges queues bindings");

        export.exchanges.iter().flatten().for_each(|entry| self.exchange(entry));
        export.queues.iter().flatten().for_each(|entry| self.queue(entry));
        let bindings = export.bindings.iter().flatten().enumerate();
        bindings.for_each(|(index, entry)| self.binding(Origin::Entry(index), entry));
        export.policies.iter().flatten().for_each(|entry| self.policy(entry));
        export.parameters.as_array().into_iter().flatten().for_each(|it| self.parameter(it));
        self.is_update = true;
    }

    /// Finds the virtual host of an entry, and starts the checks of the entry, which is `at` a place there.
    fn enter(
        &mut self,
        stated: Option<Str>,
        at: impl Fn(Place) -> Place,
    ) -> (&mut Vhost, &mut Checks) {
        let (name, checks) = (stated.unwrap_or(self.home), &mut self.checks);
        checks.site = at(Place { vhost: Some(name), ..Place::default() }).whole();
        let is_listed = self.listed.is_empty() || self.listed.contains_key(name);
        if stated.is_none() && self.needs_vhosts {
            checks.refuse("an entry with no `vhost`, in a file for a whole broker", "add it");
        } else if stated.is_some() && name != DEFAULT_VHOST && !is_listed {
            let what = format!("the virtual host {}, which is not in `vhosts`", Code(name));
            checks.refuse(what + ", unless it exists already", "correct the name, or list it");
        }
        (self.vhosts.entry(name).or_insert_with(|| new_vhost(name)), checks)
    }

    fn conflict(&mut self, what: &str, name: &str, winner: &str) {
        let effect = match self.is_update {
            true => "exists, so the import ignores the change to it",
            false => &format!("is declared twice, differently, and only the {winner} is imported"),
        };
        let cause = format!("{what} {} {effect}", Code(name));
        self.checks.add(Rule::ConflictingDeclaration, cause, "keep one, or rename the other");
    }

    fn exchange(&mut self, entry: &'static export::Exchange) {
        let (name, argument) = (&*entry.name, |name| string(&entry.arguments, name));
        let (vhost, checks) = self.enter(entry.vhost.as_deref(), |it| it.exchange(name));
        let known = vhost.exchanges.get(name);
        checks.exchange(entry, known.is_some_and(|it| it.source == Source::BuiltIn));

        let type_name = entry.type_name.as_deref().unwrap_or("direct");
        let internal = entry.internal.as_ref().is_some_and(|it| it == true || it == "true");
        let mut exchange = Exchange::new(name, type_name, Source::Declared, internal);
        if let ("x-delayed-message" | "x-delayed-exchange", Some(routes_as)) =
            (type_name, argument("x-delayed-type"))
        {
            exchange.kind = Kind::named(routes_as);
            exchange.delays = type_name == "x-delayed-message" && !checks.is_lavinmq;
        }
        let alternate = argument("x-alternate-exchange").filter(|_| checks.is_lavinmq);
        exchange.alternate = by_argument(alternate.or(argument("alternate-exchange")), None);
        exchange.arguments = entry.arguments.clone();
        let Some(known) = known else {
            if entry.type_name.is_none() {
                warning!("exchange {} has no type; it is read as direct", Code(name));
            }
            vhost.exchanges.insert(name, exchange);
            return;
        };
        if (entry.type_name.is_some() && exchange.kind != known.kind)
            || (entry.internal.is_some() && internal != known.internal)
            || exchange.arguments != known.arguments
        {
            self.conflict("exchange", name, "first");
        }
    }

    fn queue(&mut self, entry: &'static export::Queue) {
        let (name, argument) = (&*entry.name, |name| string(&entry.arguments, name));
        let is_transient =
            entry.durable == Some(false.into()) || entry.auto_delete == Some(true.into());
        // Exports write `undefined` where no type was chosen.
        let is_chosen = |it: &Str| *it != "undefined";
        let stated = argument("x-queue-type").filter(is_chosen);
        let listed = self.listed.get(entry.vhost.as_deref().unwrap_or(self.home)).copied();
        let listed = listed.filter(|_| stated.is_none() && !is_transient);
        let default = listed.and_then(|it| it.metadata["default_queue_type"].as_str());
        let type_name = stated.or(default.filter(is_chosen)).unwrap_or("classic");
        let unread = listed.and_then(|it| it.default_queue_type.as_ref()?.as_str());
        let dead_letter =
            by_argument(argument("x-dead-letter-exchange"), argument("x-dead-letter-routing-key"));
        let mut limits = broker::limits(&entry.arguments, "x-");
        limits.extend(is_transient.then_some(("durable or auto_delete", &Value::Null)));
        let queue = Queue { type_name, dead_letter, limits };

        let (vhost, checks) = self.enter(entry.vhost.as_deref(), |it| it.queue(name));
        checks.queue(entry, type_name);
        if unread.filter(is_chosen).is_some_and(|it| it != type_name) {
            let cause = "an import reads `default_queue_type` only from the host's `metadata`";
            checks.add(Rule::ImportIgnored, cause, "put it there, or give the queue a type");
        }
        match vhost.queues.get(name) {
            Some(known) if *known != queue => self.conflict("queue", name, "first"),
            Some(_) => {}
            None if is_transient && broker::REPLICATED.contains(&type_name) => {
                let cause = format!("a transient or auto-delete {type_name} queue is never made");
                checks.add(Rule::ImportIgnored, cause, "make it `durable`, and not `auto_delete`");
            }
            None => {
                vhost.queues.insert(name, queue);
                let implicit = Binding { pattern: name, destination: name, ..Binding::default() };
                vhost.exchanges.get_mut("").expect("it is built in").bindings.push(implicit);
            }
        }
    }

    fn binding(&mut self, origin: Origin, entry: &'static export::Binding) {
        let (stated, source, destination) =
            (entry.vhost.as_deref(), &*entry.source, &*entry.destination);
        let (key, may_omit_internal) = (entry.routing_key.as_deref(), self.may_omit_internal);
        let (vhost, checks) = self.enter(stated, |it| it.exchange(source).at(origin));
        let (pattern, known) = (key.unwrap_or_default(), vhost.exchanges.get(source));
        let (type_name, kind) = known.map_or(("", Kind::Unknown), |it| (it.type_name, it.kind));
        checks.site.pattern = Some(pattern);
        checks.binding(entry, pattern, type_name);
        let is_limited = kind == Kind::Topic && !checks.is_lavinmq;
        checks.faults.extend(Fault::too_many_hashes(checks.site).filter(|_| is_limited));
        if [EVENTS, LOGS].contains(&source) && vhost.name != Some(DEFAULT_VHOST) {
            let what = format!("a binding from `{source}`, unless it is set up in this host");
            checks.refuse(what, "bind it in the default virtual host, and enable it there");
        }
        let is_queue = vhost.queues.contains_key(destination);
        let to_exchange = match entry.destination_type {
            Some(stated) => stated == DestinationType::Exchange,
            None => !is_queue && vhost.exchanges.contains_key(destination),
        };

        let lacks_key = key.is_none() && kind.reads_keys() && !checks.is_lavinmq;
        // What an export lacks may well be on the broker. A file written by hand states no release.
        let is_export = may_omit_internal && checks.release != [0; 3];
        let rule = if is_export { Rule::NotExported } else { Rule::DanglingBinding };
        let mut lacks = |what: &str, name: &str, omitted: &str| {
            let mut fix = "declare it in this virtual host, or correct the name".to_owned();
            if may_omit_internal {
                fix += "; if the broker has it, allow this rule: an export leaves out ";
                fix += omitted;
            }
            checks.add(rule, format!("{what} {} is not declared", Code(name)), fix);
        };
        let is_doubtful = !to_exchange && !is_queue;
        if source.is_empty() && !to_exchange && pattern == destination && is_queue {
            // Some tools write out the default exchange's implicit bindings.
            return;
        } else if source.is_empty() || (to_exchange && destination.is_empty()) {
            let fix = "remove the binding: the default exchange reaches each queue by its name";
            let cause = "the default exchange takes no bindings";
            return checks.add(Rule::DanglingBinding, cause, fix);
        } else if lacks_key {
            let cause = "a binding with no `routing_key` matches no key, not even the empty one";
            return checks.add(Rule::ImportIgnored, cause, r#"add the field; "" is the empty key"#);
        } else if is_doubtful {
            lacks("queue", destination, "exclusive queues");
            if !is_export {
                return;
            }
        }
        for name in [source].into_iter().chain(to_exchange.then_some(destination)) {
            if vhost.exchanges.get(name).is_none_or(|it| it.source == Source::Presumed) {
                lacks("exchange", name, "internal exchanges");
                if !may_omit_internal {
                    return;
                }
                let presumed = Exchange::new(name, "not declared", Source::Presumed, true);
                vhost.exchanges.entry(name).or_insert(presumed);
            }
        }
        let (group, arguments) = ((kind == Kind::OneOf).then_some(""), entry.arguments.clone());
        let plain = Binding { origin, pattern, destination, arguments, ..Binding::default() };
        let binding = Binding { group, to_exchange, is_doubtful, ..plain };
        vhost.exchanges.get_mut(source).expect("it is declared or presumed").bindings.push(binding);
    }

    /// Setting a policy replaces the one of that name.
    fn policy(&mut self, entry: &'static Policy) {
        let (stated, name) = (entry.vhost.as_deref(), &*entry.name);
        self.enter(stated, |it| it.policy(name)).1.policy(entry);
        let identity = (entry.is_operators, if name.is_empty() { &entry.pattern } else { name });
        let known = self.policies.entry(stated.unwrap_or(self.home)).or_default();
        let earlier = known.insert(identity, entry).filter(|_| !self.is_update);
        if earlier
            .is_some_and(|it| it.pattern != entry.pattern || it.definition != entry.definition)
        {
            self.conflict("policy", name, "last");
        }
    }

    fn parameter(&mut self, entry: &'static Value) {
        let (vhost, name) = (entry["vhost"].as_str(), entry["name"].as_str().unwrap_or_default());
        let component = entry["component"].as_str().unwrap_or_default();
        if component == "shovel" || component.starts_with("federation-") {
            self.enter(vhost, |it| it).0.opaque.insert((component, name), entry["value"].clone());
        } else if component == "operator_policy" {
            let Ok(mut policy) = Policy::deserialize(&entry["value"]) else {
                return budget::give_up(format!("operator policy {} cannot be read", Code(name)));
            };
            (policy.vhost, policy.name, policy.is_operators) =
                (vhost.map(From::from), name.into(), true);
            self.policy(Box::leak(Box::new(policy)));
        }
    }
}

pub fn new_vhost(name: Str) -> Vhost {
    let all = BUILT_IN.iter().flat_map(|(kind, names)| names.iter().map(move |name| (kind, *name)));
    let new =
        |kind, name: Str| Exchange::new(name, kind, Source::BuiltIn, name.contains("rabbitmq"));
    let exchanges = all.map(|(kind, name)| (name, new(kind, name))).collect();
    Vhost { name: Some(name), exchanges, ..Vhost::default() }
}

fn by_argument(exchange: Option<Str>, key: Option<Str>) -> Forwarding {
    let forward = exchange.map(|exchange| Forward { exchange, key, policy: None });
    Forwarding { options: Vec::from_iter(forward), ..Forwarding::default() }
}
