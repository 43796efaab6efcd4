//! What RabbitMQ 4.2.5 refuses or ignores in one entry of definitions, whatever the others are.

use serde_json::Value;

use super::export::{self, Others, string};
use crate::model::{Fields, Kind, Problem};
use crate::rule::Rule;
use crate::spelling::likely_meant;
use crate::text::Code;

// Lists of names, separated by spaces.
const EXCHANGE_ARGUMENTS: &str = "alternate-exchange x-delayed-type hash-header hash-property";
/// Settings that a queue's arguments have with `x-` before them, and a policy without.
const COUNTS: &str = "message-ttl expires max-length max-length-bytes max-in-memory-length \
    max-in-memory-bytes delivery-limit consumer-timeout initial-cluster-size \
    stream-max-segment-size-bytes stream-filter-size-bytes";
const TEXTS: &str = "dead-letter-exchange dead-letter-routing-key dead-letter-strategy overflow \
    queue-mode max-age queue-leader-locator queue-master-locator";
const OTHER_POLICY_KEYS: &str = "alternate-exchange queue-version target-group-size \
    federation-upstream federation-upstream-set shards-per-node routing-key";
const APPLY_TO: &str = "all exchanges queues classic_queues quorum_queues streams";
pub const QUEUE_TYPES: &str = "classic quorum stream";

pub fn names(list: &'static str) -> impl Iterator<Item = &'static str> + Clone {
    list.split(' ')
}

/// The broker that a file is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    /// Also any file that does not say.
    RabbitMq3,
    RabbitMq4,
    LavinMq,
}

/// Gathers the problems of one entry.
pub struct Checks {
    pub product: Product,
    pub problems: Vec<Problem>,
}

impl Checks {
    pub fn refuse(&mut self, what: impl std::fmt::Display, fix: impl Into<String>) {
        self.problems.push(Problem::new(
            Rule::ImportRefused,
            format!("an import refuses {what}"),
            fix,
        ));
    }

    pub fn fields(&mut self, others: &Others, known: &'static str) {
        others.keys().for_each(|name| self.spelling(name, names(known)));
    }

    pub fn exchange(&mut self, entry: &export::Exchange, is_built_in: bool) {
        self.fields(&entry.others, "vhost type internal arguments");
        self.declaration(if is_built_in { "" } else { &entry.name }, &entry.arguments);
        for name in entry.arguments.keys() {
            if self.product != Product::LavinMq || name != "x-alternate-exchange" {
                self.spelling(name, names(EXCHANGE_ARGUMENTS));
            }
        }
        let type_name = match entry.type_name.as_deref() {
            None => return self.refuse("an exchange with no type", "give it a `type`"),
            Some("x-delayed-message") => string(&entry.arguments, "x-delayed-type"),
            other => other,
        };
        let Some(type_name) = type_name else {
            return self.refuse("a delayed exchange with no `x-delayed-type`", "add that argument");
        };
        // By custom a plugin's type starts with `x-`.
        let known = Kind::TYPES.iter().map(|&(name, _)| name).chain(["x-delayed-message"]);
        let meant = likely_meant(type_name, known);
        if meant.is_some()
            || (Kind::named(type_name) == Kind::Unknown && !type_name.starts_with("x-"))
        {
            let fix = write_instead(meant, "use `direct`, `fanout`, `topic` or `headers`");
            self.refuse(format_args!("the exchange type {}", Code(type_name)), fix);
        }
    }

    pub fn queue(&mut self, entry: &export::Queue, type_name: &str) {
        let arguments = &entry.arguments;
        self.fields(&entry.others, "vhost arguments");
        self.declaration(&entry.name, arguments);
        for (name, value) in arguments {
            let bare = name.strip_prefix("x-");
            if bare.is_some_and(|bare| self.setting(bare, name, value)) || name == "x-queue-type" {
                continue;
            }
            let known = names(COUNTS).chain(names(TEXTS)).chain(["queue-type"]);
            let known: Vec<String> = known.map(|it| format!("x-{it}")).collect();
            self.spelling(name, known.iter().map(String::as_str));
        }
        let has_exchange = arguments.contains_key("x-dead-letter-exchange");
        if self.product == Product::LavinMq {
            return;
        }
        if arguments.contains_key("x-dead-letter-routing-key") && !has_exchange {
            self.refuse(
                "`x-dead-letter-routing-key` without `x-dead-letter-exchange`",
                "add that argument, or set both in a policy",
            );
        }
        if has_exchange && type_name == "stream" {
            self.refuse("a stream with a dead-letter exchange", "remove the argument");
        }
        // Exports write `undefined` where no type was chosen.
        if let Some(stated) = string(arguments, "x-queue-type").filter(|&it| it != "undefined")
            && stated != type_name
        {
            let fix = "use `classic`, `quorum` or `stream`";
            self.refuse(format_args!("the queue type {}", Code(stated)), fix);
        }
    }

    /// `source` is the type of the binding's exchange.
    pub fn binding(&mut self, entry: &export::Binding, source: &str) {
        self.fields(&entry.others, "vhost routing_key destination_type arguments");
        self.declaration("", &entry.arguments);
        for (name, value) in &entry.arguments {
            // A header may well be called `match`, so the value has to fit too.
            if value.as_str().is_some_and(|mode| mode.starts_with("all") || mode.starts_with("any"))
            {
                self.spelling(name, names("x-match"));
            }
        }
        if self.product == Product::LavinMq {
            return;
        }
        if entry.destination_type.is_none() {
            self.refuse("a binding with no `destination_type`", "set it to `queue` or `exchange`");
        }
        let key = entry.routing_key.as_deref().unwrap_or_default();
        let needs = match source {
            "x-consistent-hash" if !key.parse::<u64>().is_ok_and(|weight| weight > 0) => {
                "a weight, such as `1`"
            }
            "x-local-random" if !key.is_empty() => "empty",
            _ => return,
        };
        let what = format_args!("the key {} on an `{source}` exchange", Code(key));
        self.refuse(what, format!("the key must be {needs}"));
    }

    pub fn policy(&mut self, entry: &export::Policy) {
        self.fields(&entry.others, "vhost name apply-to priority definition");
        if self.product == Product::LavinMq {
            return;
        }
        if entry.name.is_empty() || entry.definition.is_empty() {
            self.refuse("a policy with no name or no definition", "give it both");
        }
        if let Some(stated) =
            entry.apply_to.as_deref().filter(|it| !names(APPLY_TO).any(|known| known == *it))
        {
            let fix = write_instead(
                likely_meant(stated, names(APPLY_TO)),
                "use `queues`, `exchanges` or `all`",
            );
            self.refuse(format_args!("a policy that applies to {}", Code(stated)), fix);
        }
        for (name, value) in &entry.definition {
            let is_mirroring = name.starts_with("ha-") && self.product == Product::RabbitMq3;
            if !self.setting(name, name, value)
                && !is_mirroring
                && !names(OTHER_POLICY_KEYS).any(|it| it == name)
            {
                let known = names(COUNTS).chain(names(TEXTS)).chain(names(OTHER_POLICY_KEYS));
                let fix =
                    write_instead(likely_meant(name, known), "remove it, unless a plugin adds it");
                self.refuse(format_args!("the policy key {}", Code(name)), fix);
            }
        }
    }

    /// Whether `bare` is a setting of queues. If so, checks the type of its value.
    fn setting(&mut self, bare: &str, written: &str, value: &Value) -> bool {
        let is_in = |list| names(list).any(|name| name == bare);
        let (fits, needs) = match (is_in(COUNTS), is_in(TEXTS)) {
            (true, _) => (value.is_i64(), "a whole number, without quotes"),
            (_, true) => (value.is_string(), "a string"),
            _ => return false,
        };
        if !fits {
            self.refuse(
                format_args!("this value of {}", Code(written)),
                format!("make it {needs}"),
            );
        }
        true
    }

    fn declaration(&mut self, name: &str, arguments: &Fields) {
        fn has_null(value: &Value) -> bool {
            match value {
                Value::Array(items) => items.iter().any(has_null),
                Value::Object(table) => table.values().any(has_null),
                _ => value.is_null(),
            }
        }
        if self.product == Product::LavinMq {
            return;
        }
        if name.starts_with("amq.") {
            self.refuse("a name that starts with `amq.`", "choose another name");
        }
        if let Some((name, _)) = arguments.iter().find(|(_, value)| has_null(value)) {
            let fix = "give it a value, or let a client declare this";
            self.refuse(format_args!("the `null` in the argument {}", Code(name)), fix);
        }
    }

    fn spelling<'k>(&mut self, name: &str, known: impl Iterator<Item = &'k str> + Clone) {
        if let Some(meant) = likely_meant(name, known) {
            let cause = format!("the broker does not read {} as `{meant}`", Code(name));
            self.problems.push(Problem::new(Rule::MisspeltName, cause, format!("write `{meant}`")));
        }
    }
}

fn write_instead(meant: Option<&str>, otherwise: &str) -> String {
    meant.map_or_else(|| otherwise.to_owned(), |meant| format!("write `{meant}`"))
}
