//! What a file describes: virtual hosts as a broker would have them after importing it.
//!
//! A bindings file is a virtual host with one topic exchange, called `""`. What is read is never
//! freed: the process ends soon after, and freeing a large file is slow.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use foldhash::HashMap;
use serde::Serialize;
use serde_json::Value;

use crate::dialect::Syntax;
use crate::text::{Code, Name, Str};

/// Binding arguments or message headers.
pub type Fields = serde_json::Map<String, Value>;

/// The exchanges and queues of one virtual host, by name.
#[derive(Default)]
pub struct Vhost {
    /// A bindings file has none.
    pub name: Option<Str>,
    /// In definitions, includes the default exchange, with a binding for each queue, and `amq.*`.
    pub exchanges: BTreeMap<Str, Exchange>,
    pub queues: HashMap<Str, Queue>,
    /// What moves messages in ways that are not followed, such as shovels and federation, by kind
    /// and name. It may hold passwords, so it is only ever compared.
    pub opaque: BTreeMap<(Str, Str), Value>,
}

impl Vhost {
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.exchanges.values().flat_map(|exchange| &exchange.bindings)
    }

    /// In the file's order.
    pub fn queues_in_order(&self) -> impl Iterator<Item = (Str, &Queue)> {
        let names = self.exchanges[""].bindings.iter().map(|it| it.destination);
        names.filter_map(|name| Some((name, self.queues.get(name)?)))
    }
}

#[derive(Default)]
pub struct Exchange {
    pub name: Str,
    /// Its type as the file has it.
    pub type_name: Str,
    pub kind: Kind,
    pub syntax: Syntax,
    pub source: Source,
    pub alternate: Forwarding,
    /// Only other exchanges and dead-lettering may publish to it.
    pub internal: bool,
    /// It holds back a message that has `x-delay`, and tells the broker that nothing matched.
    pub delays: bool,
    pub arguments: Fields,
    pub bindings: Vec<Binding>,
}

/// How we know of an exchange.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Source {
    #[default]
    Declared,
    /// Every virtual host has it.
    BuiltIn,
    /// Bindings name it, in a file that may leave out internal exchanges.
    Presumed,
}

impl Exchange {
    pub fn new(name: Str, type_name: Str, source: Source, internal: bool) -> Self {
        Self { name, type_name, kind: Kind::named(type_name), source, internal, ..Self::default() }
    }

    pub fn is_default(&self) -> bool {
        self.source == Source::BuiltIn && self.name.is_empty()
    }

    /// Whether the file declares it, or binds something to one that is built in.
    pub fn is_in_use(&self) -> bool {
        match self.source {
            Source::BuiltIn => !self.is_default() && !self.bindings.is_empty(),
            source => source == Source::Declared,
        }
    }

    /// The names that its alternate may have. An alternate of `""` routes nothing.
    pub fn alternates(&self) -> impl Iterator<Item = Str> {
        self.alternate.options.iter().map(|it| it.exchange).filter(|name| !name.is_empty())
    }

    /// The names of the exchanges that it can hand a message to.
    pub fn successors(&self) -> impl Iterator<Item = Str> {
        let bound = self.bindings.iter().filter(|binding| binding.to_exchange);
        bound.map(|binding| binding.destination).chain(self.alternates())
    }
}

/// How an exchange chooses among its bindings.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    Direct,
    Fanout,
    #[default]
    Topic,
    Headers,
    /// It takes one of them, by a hash or by chance.
    OneOf,
    Unknown,
}

impl Kind {
    pub const TYPES: [(&str, Self); 8] = [
        ("direct", Self::Direct),
        ("fanout", Self::Fanout),
        ("topic", Self::Topic),
        ("headers", Self::Headers),
        ("x-recent-history", Self::Fanout),
        ("x-consistent-hash", Self::OneOf),
        ("x-modulus-hash", Self::OneOf),
        ("x-random", Self::OneOf),
    ];

    pub fn named(name: &str) -> Self {
        Self::TYPES.iter().find(|it| it.0 == name).map_or(Self::Unknown, |it| it.1)
    }

    pub fn reads_keys(self) -> bool {
        matches!(self, Self::Direct | Self::Topic)
    }
}

#[derive(PartialEq)]
pub struct Queue {
    pub type_name: Str,
    pub dead_letter: Forwarding,
    /// Once policies are applied.
    pub limits: Limits,
}

/// The settings that decide when a queue gives a message up, by the names that policies use.
pub type Limits = BTreeMap<Str, &'static Value>;

/// Why a queue gives a message up, by the names in RabbitMQ's `x-death` header.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Death {
    Rejected,
    Expired,
    Maxlen,
    DeliveryLimit,
}

impl Death {
    pub const ALL: [Self; 4] = [Self::Rejected, Self::Expired, Self::Maxlen, Self::DeliveryLimit];

    /// What a message does.
    pub fn verb(self) -> Str {
        ["is rejected", "expires", "overflows", "reaches the delivery limit"][self as usize]
    }
}

impl Queue {
    /// Whether its own settings, or for a rejection any consumer, can end a message's stay so.
    pub fn allows(&self, death: Death) -> bool {
        let has = |name| self.limits.get(name).is_some_and(|it| it.is_u64());
        let drops_oldest = !self.is_set("overflow", "reject-publish");
        match death {
            Death::Rejected => true,
            Death::Expired => has("message-ttl"),
            Death::Maxlen => (has("max-length") || has("max-length-bytes")) && drops_oldest,
            Death::DeliveryLimit => has("delivery-limit"),
        }
    }

    /// Whether it holds on to a dead letter that no queue takes, instead of dropping it.
    pub fn keeps_dead_letters(&self) -> bool {
        self.is_set("dead-letter-strategy", "at-least-once")
            && self.is_set("overflow", "reject-publish")
    }

    fn is_set(&self, name: &str, value: &str) -> bool {
        self.limits.get(name).is_some_and(|&it| it == value)
    }
}

/// An exchange's alternate or a queue's dead-letter exchange, once policies are applied.
#[derive(Default, PartialEq)]
pub struct Forwarding {
    /// At most one, unless there is doubt.
    pub options: Vec<Forward>,
    /// Why it is not known which option holds, or whether any does.
    pub doubt: Option<String>,
    /// Says which policy would set it, if another did not apply instead.
    pub shadowed: Option<String>,
}

impl Forwarding {
    pub fn certain(&self) -> Option<Forward> {
        self.options.first().copied().filter(|_| self.doubt.is_none())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Forward {
    pub exchange: Str,
    /// Replaces the message's key.
    pub key: Option<Str>,
    /// The policy that names the exchange, unless an argument does.
    pub policy: Option<Str>,
}

impl Display for Forward {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Code(self.exchange).fmt(out)?;
        self.policy.map_or(Ok(()), |policy| write!(out, " (set by policy {})", Code(policy)))
    }
}

#[derive(Default)]
pub struct Binding {
    pub origin: Origin,
    /// As written, with any `$share/GROUP/`.
    pub pattern: Str,
    /// The length of that prefix.
    pub share: usize,
    /// Of the bindings that match a message and have the same group, only one gets it.
    pub group: Option<Str>,
    pub destination: Str,
    pub to_exchange: bool,
    /// Whether the export lacks its queue, which was either exclusive or is gone.
    pub is_doubtful: bool,
    pub arguments: Fields,
}

impl Binding {
    /// The pattern that keys are matched against.
    pub fn filter(&self) -> Str {
        &self.pattern[self.share..]
    }

    /// The part of it that an exchange of this kind looks at.
    pub fn selector(&self, kind: Kind) -> Cow<'_, str> {
        match kind {
            Kind::Direct | Kind::Topic => self.pattern.into(),
            Kind::Headers => serde_json::to_string(&self.arguments).unwrap_or_default().into(),
            Kind::Fanout | Kind::OneOf | Kind::Unknown => "(any key)".into(),
        }
    }

    pub fn target(&self) -> Target {
        let of_its_kind = if self.to_exchange { Target::Exchange } else { Target::Queue };
        of_its_kind(self.destination)
    }

    pub fn match_mode(&self) -> &str {
        self.arguments.get("x-match").and_then(Value::as_str).unwrap_or("all")
    }

    /// The arguments that a headers exchange holds against a message, for talking about them.
    pub fn conditions(&self) -> impl Iterator<Item = (&String, &Value)> {
        let with_x = self.match_mode().ends_with("-with-x");
        let counts = move |name: &str| name != "x-match" && (with_x || !name.starts_with("x-"));
        self.arguments.iter().filter(move |(name, _)| counts(name))
    }
}

/// Where a binding leads. A queue and an exchange may share a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Queue(Str),
    Exchange(Str),
}

impl Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => Name(name).fmt(out),
            Self::Exchange(name) => write!(out, "exchange {}", Name(name)),
        }
    }
}

/// Where a binding is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    Line(usize),
    /// An index into the `bindings` array of definitions.
    Entry(usize),
    /// Nowhere: the default exchange is bound to every queue.
    #[default]
    Implicit,
}

impl Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(out, "line {line}"),
            Self::Entry(index) => write!(out, "bindings[{index}]"),
            Self::Implicit => out.write_str("implicit"),
        }
    }
}
