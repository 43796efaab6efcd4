//! What RabbitMQ refuses or ignores in one entry of definitions, whatever the others are.
//!
//! Plugins and later releases add names, so one that is unknown is reported only if it is nearly a
//! known one. What is marked † is not reported in a file from after 4.3, and nothing is in LavinMQ's.
//! "From" spares a file that states an earlier `rabbit_version`.
//!
//! | In | Refused |
//! |---|---|
//! | Any entry | No `vhost` in a file for a whole broker, or one that `vhosts` does not list; `null` in an argument |
//! | An exchange | No type, or a misspelt one; a delayed one with no `x-delayed-type`; `hash-header` with `hash-property`; a property that cannot be hashed† |
//! | An exchange or queue | A name that starts with `amq.` |
//! | A queue | A misspelt type; an argument of another type of queue†; a dead-letter key with no dead-letter exchange; from 4.3 by default, not being durable |
//! | A binding | No `destination_type`; a consistent-hash key that is no weight, or from 4.2.6 is over 10,000; any key on `x-local-random`; `amq.rabbitmq.event` or `amq.rabbitmq.log` outside `/`, unless the broker is set up so |
//! | A policy | No name or definition; a misspelt `apply-to` or key; a key that is only an argument†; from 4.0, `ha-mode` and its like |
//! | A setting | A value of the wrong type, or a misspelt one; one out of range or not among the choices†; from 4.3 by default, a master locator |

use std::fmt::Display;

use serde_json::Value;

use super::broker::{self, Values};
use super::export::{self, Others, string};
use crate::contents::Fault;
use crate::findings::Site;
use crate::model::{Fields, Kind};
use crate::rule::Rule;
use crate::spelling::likely_meant;
use crate::text::{Code, Str};

// Lists of names, separated by spaces.
const EXCHANGE_ARGUMENTS: &str = "alternate-exchange x-delayed-type hash-header hash-property";
const HASHED_PROPERTIES: &str = "correlation_id message_id timestamp";
const APPLY_TO: &str = "all exchanges queues classic_queues quorum_queues streams";

/// Gathers faults.
#[derive(Default)]
pub struct Checks {
    pub is_lavinmq: bool,
    /// RabbitMQ's release. A file that does not say has zeros.
    pub release: [u32; 3],
    /// The place of the entry being read.
    pub site: Site,
    pub faults: Vec<Fault>,
}

impl Checks {
    pub fn add(&mut self, rule: Rule, cause: impl Display, fix: impl Display) {
        let (cause, fix) = (cause.to_string(), fix.to_string());
        self.faults.push(Fault { rule, site: self.site, cause, fix });
    }

    /// What LavinMQ refuses is not known.
    pub fn refuse(&mut self, what: impl Display, fix: impl Display) {
        if !self.is_lavinmq {
            self.add(Rule::ImportRefused, format_args!("an import refuses {what}"), fix);
        }
    }

    /// For what only the table of settings forbids, and a later release may accept.
    fn refuse_so_far(&mut self, what: impl Display, fix: impl Display) {
        if self.release <= broker::RELEASE {
            self.refuse(what, fix);
        }
    }

    /// Refuses `what` if the file is for `release` or later. One that states no release may be for any.
    fn refuse_from(&mut self, release: &str, what: &str, fix: &str) {
        if self.release >= broker::release(release) || self.release == [0; 3] {
            self.refuse(format_args!("{what} from {release}"), fix);
        }
    }

    /// Refuses `name` if it is nearly a known one.
    fn refuse_slip(&mut self, what: &str, name: &str, known: impl IntoIterator<Item = Str>) {
        if let Some(meant) = likely_meant(name, known) {
            self.refuse(format_args!("{what} {}", Code(name)), format_args!("write `{meant}`"));
        }
    }

    fn spelling<'k>(&mut self, name: &str, known: impl IntoIterator<Item = &'k str>) {
        if let Some(meant) = likely_meant(name, known) {
            let cause = format!("the broker does not read {} as `{meant}`", Code(name));
            self.add(Rule::MisspeltName, cause, format_args!("write `{meant}`"));
        }
    }

    pub fn fields(&mut self, others: &Others, known: &str) {
        others.keys().for_each(|name| self.spelling(name, known.split(' ')));
    }

    pub fn exchange(&mut self, entry: &export::Exchange, is_built_in: bool) {
        let arguments = &entry.arguments;
        self.fields(&entry.others, "vhost type internal arguments");
        self.declaration(if is_built_in { "" } else { &entry.name }, arguments);
        let of_lavinmq = self.is_lavinmq.then_some("x-alternate-exchange");
        for name in arguments.keys() {
            self.spelling(name, EXCHANGE_ARGUMENTS.split(' ').chain(of_lavinmq));
        }
        let type_name = match (entry.type_name.as_deref(), string(arguments, "x-delayed-type")) {
            (None, _) => return self.refuse("an exchange with no type", "give it a `type`"),
            (Some("x-delayed-message"), None) => {
                return self.refuse("a delayed exchange with no `x-delayed-type`", "add it");
            }
            (Some("x-delayed-message"), Some(name)) | (Some(name), _) => name,
        };
        let known = Kind::TYPES.iter().map(|&(name, _)| name).chain(["x-delayed-message"]);
        self.refuse_slip("the exchange type", type_name, known);
        if let ("x-consistent-hash", Some(property)) = (type_name, arguments.get("hash-property")) {
            self.value("hash-property", property, Values::Among(HASHED_PROPERTIES));
            if arguments.contains_key("hash-header") {
                self.refuse("`hash-header` together with `hash-property`", "remove one of them");
            }
        }
    }

    pub fn queue(&mut self, entry: &export::Queue, type_name: &str) {
        self.fields(&entry.others, "vhost arguments");
        self.declaration(&entry.name, &entry.arguments);
        self.refuse_slip("the queue type", type_name, broker::ALL.iter().copied());
        for (name, value) in &entry.arguments {
            match name.strip_prefix("x-").and_then(broker::setting) {
                Some(&(_, _, types, ..)) if broker::excludes(types, type_name) => {
                    let fix = format!("remove it, or use a {} queue", types.join(" or "));
                    self.refuse_so_far(format!("{} on a {type_name} queue", Code(name)), fix);
                }
                Some((_, _, [], ..)) => {}
                Some(&(_, values, ..)) => self.value(name, value, values),
                None => {
                    let known: Vec<String> = broker::names().map(|it| format!("x-{it}")).collect();
                    self.spelling(name, known.iter().map(String::as_str));
                }
            }
        }
        let has = |name| entry.arguments.contains_key(name);
        if entry.durable == Some(false.into()) && type_name == "classic" {
            let fix = "make it `durable`, with `x-expires` if it should not last";
            self.refuse_from("4.3", "a transient queue, by default,", fix);
        }
        if has("x-dead-letter-routing-key") && !has("x-dead-letter-exchange") {
            let fix = "add that argument, or set both in a policy";
            self.refuse("`x-dead-letter-routing-key` without `x-dead-letter-exchange`", fix);
        }
    }

    /// `source` is the type of the binding's exchange.
    pub fn binding(&mut self, entry: &export::Binding, key: &str, source: &str) {
        self.fields(&entry.others, "vhost routing_key destination_type arguments");
        self.declaration("", &entry.arguments);
        // A header may well be called `match`, so the value has to fit too.
        let is_mode = |value: &str| value.starts_with("all") || value.starts_with("any");
        for (name, _) in entry.arguments.iter().filter(|it| it.1.as_str().is_some_and(is_mode)) {
            self.spelling(name, ["x-match"]);
        }
        if entry.destination_type.is_none() {
            self.refuse("a binding with no `destination_type`", "set it to `queue` or `exchange`");
        }
        let fix = match (source, key.parse::<u64>()) {
            ("x-consistent-hash", Err(_) | Ok(0)) => "the key must be a weight, such as `1`",
            ("x-consistent-hash", Ok(10_001..)) => {
                return self.refuse_from("4.2.6", "a weight over 10,000", "scale all weights down");
            }
            ("x-local-random", _) if !key.is_empty() => "the key must be empty",
            _ => return,
        };
        self.refuse(format_args!("the key {} on an `{source}` exchange", Code(key)), fix);
    }

    pub fn policy(&mut self, entry: &export::Policy) {
        self.fields(&entry.others, "vhost name apply-to priority definition");
        if entry.name.is_empty() || entry.definition.is_empty() {
            self.refuse("a policy with no name or no definition", "give it both");
        }
        self.refuse_slip("a policy that applies to", entry.applies_to(), APPLY_TO.split(' '));
        for (name, value) in &entry.definition {
            let what = format!("the policy key {}", Code(name));
            match broker::setting(name) {
                _ if name.starts_with("ha-") => self.refuse_from("4.0", &what, "use quorum queues"),
                Some((.., [], _)) => self.refuse_so_far(what, format!("give the queue `x-{name}`")),
                Some(&(_, values, ..)) => self.value(name, value, values),
                None => self.refuse_slip("the policy key", name, broker::names()),
            }
        }
    }

    fn value(&mut self, name: &str, value: &Value, values: Values) {
        let what = format_args!("this value of {}", Code(name));
        match (values, value.as_i64(), value.as_str()) {
            (Values::Whole(least, most), Some(number), _) if !(least..=most).contains(&number) => {
                self.refuse_so_far(what, format!("the nearest is {}", number.clamp(least, most)));
            }
            _ if name.ends_with("queue-master-locator") => {
                self.refuse_from("4.3", "a master locator, by default,", "use a leader locator");
            }
            // This is the one argument that an import does not check.
            (_, None, _) if name == "x-delivery-limit" => {
                self.add(Rule::ImportIgnored, "this limit is no number", "remove the quotes");
            }
            (Values::Whole(..), None, _) => self.refuse(what, "make it a whole number, unquoted"),
            (Values::Text | Values::Among(_), _, None) => self.refuse(what, "make it a string"),
            (Values::Among(known), _, Some(text)) => match likely_meant(text, known.split(' ')) {
                Some(meant) => self.refuse(what, format_args!("write `{meant}`")),
                None if known.split(' ').any(|it| it == text) => {}
                None => self.refuse_so_far(what, format_args!("use one of: {known}")),
            },
            (Values::Boolean, ..) if !value.is_boolean() => self.refuse(what, "use true or false"),
            _ => {}
        }
    }

    fn declaration(&mut self, name: &str, arguments: &Fields) {
        fn has_null(value: &Value) -> bool {
            match value {
                Value::Array(items) => items.iter().any(has_null),
                Value::Object(table) => table.values().any(has_null),
                _ => value.is_null(),
            }
        }
        if name.starts_with("amq.") {
            self.refuse("a name that starts with `amq.`", "choose another name");
        }
        if let Some((name, _)) = arguments.iter().find(|(_, value)| has_null(value)) {
            let fix = "give it a value, or let a client declare this";
            self.refuse(format_args!("the `null` in the argument {}", Code(name)), fix);
        }
    }
}
