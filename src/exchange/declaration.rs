//! Exchanges and bindings, as plain values.

use std::fmt;

use super::fields::Fields;

/// The most bytes in a name or a key: AMQP's short string.
pub(super) const MAX_NAME_BYTES: usize = 255;

/// Takes CR and LF out of a name, as RabbitMQ does when a client declares, deletes or binds.
pub(super) fn strip_line_ends(name: &mut Box<str>) {
    if name.bytes().any(|byte| matches!(byte, b'\r' | b'\n')) {
        *name = name.replace(['\r', '\n'], "").into();
    }
}

/// How an exchange chooses among its bindings. It prints as, and parses from, AMQP's name for it.
///
/// ```
/// use topicswap::exchange::Kind;
///
/// assert_eq!("topic".parse(), Ok(Kind::Topic));
/// assert_eq!("Topic".parse::<Kind>().unwrap_err().reply_code(), 406);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Those whose key equals the message's.
    Direct,
    /// All of them.
    Fanout,
    /// Those whose key, an [AMQP pattern](crate::Dialect::Amqp), matches the message's.
    Topic,
    /// Those whose arguments match the message's headers.
    Headers,
}

impl Kind {
    pub(super) const ALL: [Self; 4] = [Self::Direct, Self::Fanout, Self::Topic, Self::Headers];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Fanout => "fanout",
            Self::Topic => "topic",
            Self::Headers => "headers",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The declaration of an exchange: those of its properties that bear on routing.
///
/// ```
/// use topicswap::exchange::{Exchange, Kind};
///
/// let orders = Exchange::new("orders", Kind::Topic).with_alternate("strays");
/// assert_eq!(orders.to_string(), r#"topic exchange "orders" with alternate "strays""#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Exchange {
    pub(super) name: Box<str>,
    kind: Kind,
    alternate: Option<Box<str>>,
    internal: bool,
}

impl Exchange {
    /// An exchange with no alternate, open to publishers.
    pub fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.into(), kind, alternate: None, internal: false }
    }

    /// Names the exchange that gets a message when none of this one's own bindings match. It is
    /// looked up at each publish, and need not exist.
    pub fn with_alternate(mut self, name: &str) -> Self {
        self.alternate = Some(name.into());
        self
    }

    /// An internal exchange takes messages only from other exchanges.
    pub fn with_internal(mut self, internal: bool) -> Self {
        self.internal = internal;
        self
    }

    /// Its name.
    #[inline]
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    #[inline]
    #[must_use]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The name of its alternate.
    #[inline]
    #[must_use]
    pub fn alternate(&self) -> Option<&str> {
        self.alternate.as_deref()
    }

    /// Whether a publish to it is refused.
    #[inline]
    #[must_use]
    pub fn is_internal(&self) -> bool {
        self.internal
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let internal = if self.internal { "internal " } else { "" };
        write!(f, "{internal}{} exchange {:?}", self.kind, self.name)?;
        match &self.alternate {
            Some(alternate) => write!(f, " with alternate {alternate:?}"),
            None => f.write_str(" with no alternate"),
        }
    }
}

/// Where a [`Binding`] leads. A queue and an exchange may have the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Destination<'a> {
    /// The queue of this name.
    Queue(&'a str),
    /// The exchange of this name.
    Exchange(&'a str),
}

/// A source exchange, a destination, a key and arguments. All four make its identity, even where
/// the source's type ignores the key or the arguments.
///
/// ```
/// use topicswap::exchange::{Binding, Destination, Fields};
///
/// let urgent = Binding::to_queue("amq.headers", "pager", "")
///     .with_arguments(Fields::from([("x-match", "any"), ("level", "fatal"), ("tier", "gold")]));
/// assert_eq!(urgent.destination(), Destination::Queue("pager"));
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
#[must_use]
pub struct Binding {
    pub(super) source: Box<str>,
    pub(super) destination: Box<str>,
    to_exchange: bool,
    key: Box<[u8]>,
    pub(super) arguments: Fields,
}

impl Binding {
    /// From the exchange `source` to a queue, with no arguments.
    pub fn to_queue(source: &str, queue: &str, key: impl AsRef<[u8]>) -> Self {
        Self {
            source: source.into(),
            destination: queue.into(),
            to_exchange: false,
            key: key.as_ref().into(),
            arguments: Fields::new(),
        }
    }

    /// From the exchange `source` to an exchange, which may be the same, with no arguments.
    pub fn to_exchange(source: &str, exchange: &str, key: impl AsRef<[u8]>) -> Self {
        Self { to_exchange: true, ..Self::to_queue(source, exchange, key) }
    }

    /// Sets the arguments, which a headers exchange reads as conditions.
    pub fn with_arguments(mut self, arguments: Fields) -> Self {
        self.arguments = arguments;
        self
    }

    /// The name of the exchange that it leads from.
    #[must_use]
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Where it leads.
    #[must_use]
    pub fn destination(&self) -> Destination<'_> {
        let name = &self.destination;
        if self.to_exchange { Destination::Exchange(name) } else { Destination::Queue(name) }
    }

    /// Its key.
    #[must_use]
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// Its arguments.
    #[must_use]
    pub fn arguments(&self) -> &Fields {
        &self.arguments
    }
}

impl fmt::Debug for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binding")
            .field("source", &self.source)
            .field("destination", &self.destination())
            .field("key", &format_args!("\"{}\"", self.key.escape_ascii()))
            .field("arguments", &self.arguments)
            .finish()
    }
}
