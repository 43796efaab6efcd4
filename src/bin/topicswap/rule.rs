//! The names of the rules of `lint` and `check`, as `--allow` takes them and findings give them.

use clap::ValueEnum;
use serde::Serialize;

/// Findings are listed in this order: what loses messages, then what wastes the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// A wildcard inside a word, as in `order.cr*`, is a literal
    PartialWildcard,
    /// Another dialect's wildcard is a literal
    ForeignWildcard,
    /// A comma or a bar in a pattern is text, and lists no keys
    KeyList,
    /// `/` in a binding on or behind `amq.topic`, where the MQTT topic `a/b` arrives as `a.b`
    MqttSeparator,
    /// `$queue/` or a misspelt `$share/`, which shares nothing
    SharePrefix,
    /// A direct exchange has no wildcards
    WildcardOnDirect,
    /// An empty word, as in `a..b` or `#.`; a leading dot is spared where MQTT topics arrive
    EmptyWord,
    /// A space or an invisible character at the edge of a word
    StraySpace,
    /// Patterns that differ only by case
    CaseClash,
    /// More than two `#`, which RabbitMQ refuses from 4.3.5
    TooManyHashes,
    /// An empty key on a topic exchange, which matches only the empty key
    EmptyKey,
    /// A key or `x-match` on an exchange that does not read it; keys count only if they differ or
    /// have a wildcard
    IgnoredSelector,
    /// A headers binding in which no condition counts; `x-` names need `all-with-x` or `any-with-x`
    NoConditions,
    /// Something that a broker refuses to import
    ImportRefused,
    /// Something that an import accepts, but does not make as it is written: a binding with no
    /// `routing_key`, a transient or auto-delete quorum queue or stream, a delivery limit in quotes,
    /// or a `default_queue_type` outside `metadata`
    ImportIgnored,
    /// A field or an argument that the broker ignores, since it is misspelt
    MisspeltName,
    /// Two different declarations of one name
    ConflictingDeclaration,
    /// A policy whose pattern cannot be compiled
    UnreadablePolicy,
    /// Two policies of one priority match, so either may apply
    PolicyTie,
    /// A policy hides the alternate or dead-letter exchange that a lower one sets
    PolicyShadowed,
    /// A binding from or to something undeclared
    DanglingBinding,
    /// A binding from or to what an export may have left out; the broker may be healthy
    NotExported,
    /// An alternate exchange that is not declared
    DanglingAlternate,
    /// A dead-letter exchange that is not declared
    DanglingDeadLetter,
    /// Dead letters whose key reaches no queue; without a dead-letter key, that must hold for every
    /// key that can reach the queue
    UnroutableDeadLetter,
    /// An expired message comes back to its queue, and is dropped; at-least-once dead-lettering is
    /// spared
    DeadLetterCycle,
    /// A delivery limit on a queue that has no dead-letter exchange; the default of quorum queues is
    /// spared
    DeliveryLimit,
    /// A binding to an exchange from which none of its keys goes on to a queue; allow it if consumers
    /// bind exclusive queues when they connect
    SwallowedKeys,
    /// An exchange that leads to no queue; allow it if consumers bind exclusive queues when they connect
    DeadEndExchange,
    /// A binding of an internal exchange that no message can use, leaving `CC` and `BCC` aside
    UnreachableBinding,
    /// A delayed exchange whose alternate gets every delayed message
    DelayedAlternate,
    /// With --keys: a key that reaches nobody
    UnroutableKey,
    /// With --keys: a binding that no key reaches, on a topic or direct exchange that some key
    /// reaches other than as an alternate
    UnusedBinding,
    /// With --keys: a key that carries an id, as for id-in-pattern
    IdInKey,
    /// An id inside a pattern: a UUID, five digits in a row, or 12 or more letters and digits with
    /// digits in three places
    IdInPattern,
    /// A binding that another to the same destination makes needless; all that are reported can be
    /// removed together
    CoveredBinding,
    /// An AMQP topic exchange with two or more bindings, of which 80% are `#`
    UseFanout,
    /// With --convention: a name that is not lower-case context.entity.action[.vN]; wildcards may
    /// stand for words
    NamingConvention,
    /// Advice: an AMQP topic exchange with two or more bindings, of which none has a wildcard
    UseDirect,
    // Only `check` has this one, which cannot be allowed.
    #[value(skip)]
    Unmet,
    /// With --keys: a key that may reach nobody, since the file does not settle it
    Uncertain,
}

impl Rule {
    /// Advice is shown, but does not change the exit status.
    pub fn is_advice(self) -> bool {
        self == Self::UseDirect
    }

    /// Whether a problem of this kind means that the file was not read as its author meant.
    pub fn bears_on_answers(self) -> bool {
        use Rule::*;
        matches!(self, SharePrefix | DanglingBinding | NotExported)
            || (ImportIgnored..=UnreadablePolicy).contains(&self)
    }

    /// Whether its fix can take from a binding a key that it matches now.
    pub fn narrows(self) -> bool {
        use Rule::*;
        let is_of_spelling = (PartialWildcard..=CaseClash).contains(&self);
        is_of_spelling || matches!(self, IgnoredSelector | NoConditions | MisspeltName)
    }
}
