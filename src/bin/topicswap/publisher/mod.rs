//! Takes a message through a virtual host. The library matches it at each exchange; this module
//! adds what a file leaves open, which a `Topology` has no way to hold.

mod answer;
mod headers;
mod index;

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::ptr;

use anyhow::{Context, Result};
use foldhash::HashSet;

pub use self::answer::{Answer, Standing};
pub use self::headers::Headers;
pub use self::index::{Index, Selector, validate};
use crate::model::{Exchange, Kind, Source, Vhost};
use crate::text::Code;

/// One message, or all that fit a description.
#[derive(Clone, Copy)]
pub struct Message<'m> {
    pub keys: Keys<'m>,
    /// `None` stands for any headers.
    pub headers: Option<&'m Headers>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keys<'m> {
    Exactly(&'m str),
    /// Any key that matches this pattern.
    Matching(&'m str),
}

/// A message's stay at one exchange.
pub struct Visit<'a> {
    pub exchange: &'a Exchange,
    pub via: Via<'a>,
    /// In the file's order.
    pub matched: Vec<Match<'a>>,
    /// Whether the message is offered to the alternate, or may be.
    pub falls_back: bool,
    /// Why it may go on to somewhere that the file does not show.
    pub escapes: Option<Doubt<'a>>,
}

/// How a message first came to an exchange, and from which.
#[derive(Clone, Copy)]
pub enum Via<'a> {
    Publisher,
    Binding(&'a str),
    Alternate(&'a str),
}

pub struct Match<'a> {
    pub selector: &'a Selector,
    /// Why the message may not cross these bindings after all.
    pub doubt: Option<Doubt<'a>>,
    /// Exactly one of several queues gets it.
    pub is_choice: bool,
}

/// Why the file does not settle where a message goes.
#[derive(Clone, Copy)]
pub enum Doubt<'a> {
    UnknownType(&'a Exchange),
    Choice(&'a Exchange),
    Void(&'a Exchange),
    Policy(&'a str),
    /// The [`Message`] stands for many.
    Unstated,
}

impl Display for Doubt<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownType(Exchange { name, source: Source::Presumed, .. }) => write!(
                out,
                "exchange {} is not declared, so its type is unknown; `rabbitmqctl export_definitions` leaves out internal exchanges, and the HTTP API's export keeps them",
                Code(name)
            ),
            Self::UnknownType(Exchange { name, type_name, .. }) => write!(
                out,
                "exchange {} has the type {}, whose routing cannot be told from the file",
                Code(name),
                Code(type_name)
            ),
            Self::Choice(it) => {
                write!(out, "exchange {} takes one of its bindings", Code(&it.name))
            }
            Self::Void(it) => write!(
                out,
                "a condition on exchange {} is \"undefined\", which is how exports write both that string and a void condition, which any value meets",
                Code(&it.name)
            ),
            Self::Policy(reason) => out.write_str(reason),
            Self::Unstated => out.write_str("it depends on the message"),
        }
    }
}

impl Vhost {
    /// The exchanges that a key reaches from `entrance`.
    pub fn publish<'a>(
        &'a self,
        entrance: &'a Exchange,
        key: &str,
        headers: &Headers,
    ) -> Result<Vec<Visit<'a>>> {
        let checked = self.syntax.config().check_key(key);
        checked.with_context(|| format!("cannot route {}", Code(key)))?;
        self.trace(entrance, Message { keys: Keys::Exactly(key), headers: Some(headers) })
    }

    /// Visits each exchange once: breadth-first those that are certainly reached, then the others.
    pub fn trace<'a>(&'a self, entrance: &'a Exchange, message: Message) -> Result<Vec<Visit<'a>>> {
        let mut visits = Vec::new();
        let mut seen = HashSet::default();
        let mut waiting = [VecDeque::new(), VecDeque::new()];
        let mut next = Some((entrance, Via::Publisher, None));
        while let Some((exchange, via, doubt)) = next {
            let mut go_on = |name: &str, via, doubt: Option<Doubt<'a>>| {
                let found = self.exchanges.get(name).map(|exchange| (exchange, via, doubt));
                waiting[usize::from(doubt.is_some())].extend(found);
            };
            let mut matched = exchange.matching(self.syntax, message)?;
            let is_held = exchange.delays && message.headers.is_none_or(Headers::ask_for_delay);
            let falls_back = is_held || matched.iter().all(|it| it.doubt.is_some());
            let may_match = matched.first().and_then(|it| it.doubt).filter(|_| !is_held);

            for it in &mut matched {
                it.doubt = doubt.or(it.doubt);
                if it.is_choice && it.selector.exchanges(exchange).next().is_some() {
                    it.doubt.get_or_insert(Doubt::Choice(exchange));
                }
                for name in it.selector.exchanges(exchange) {
                    go_on(name, Via::Binding(&exchange.name), it.doubt);
                }
            }
            let mut escapes =
                (exchange.kind == Kind::Unknown).then_some(Doubt::UnknownType(exchange));
            if falls_back {
                let by_policy = exchange.alternate.doubt.as_deref().map(Doubt::Policy);
                let doubt = doubt.or(may_match).or(escapes).or(by_policy);
                for name in exchange.alternates() {
                    go_on(name, Via::Alternate(&exchange.name), doubt);
                }
                escapes = escapes.or(by_policy.filter(|_| exchange.alternate.options.is_empty()));
            }
            visits.push(Visit { exchange, via, matched, falls_back, escapes });

            next = std::iter::from_fn(|| waiting.iter_mut().find_map(VecDeque::pop_front))
                .find(|&(it, ..)| !ptr::eq(it, entrance) && seen.insert(ptr::from_ref(it)));
        }
        Ok(visits)
    }
}

impl Visit<'_> {
    /// Whether a queue gets the message from here, or may.
    pub fn may_deliver(&self) -> bool {
        self.escapes.is_some() || self.matched.iter().any(|it| it.selector.has_queue())
    }
}
