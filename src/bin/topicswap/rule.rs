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
    /// `/` in a binding of `amq.topic`, where MQTT topics arrive with dots
    MqttSeparator,
    /// `$queue/` or a misspelt `$share/`, which shares nothing
    SharePrefix,
    /// A direct exchange has no wildcards
    WildcardOnDirect,
    /// An empty word, as in `a..b` or `#.`
    EmptyWord,
    /// A space or an invisible character at the edge of a word
    StraySpace,
    /// Patterns that differ only by case
    CaseClash,
    /// More than two `#`, which RabbitMQ refuses from 4.3.5
    TooManyHashes,
    /// An empty key on a topic exchange, which matches only the empty key
    EmptyKey,
    /// A key or `x-match` on an exchange that does not read it
    IgnoredSelector,
    /// A headers binding in which no condition counts
    NoConditions,
    /// Something that a broker refuses to import
    ImportRefused,
    /// Something that an import accepts, but does not make as it is written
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
    /// A binding from or to what an export may have left out
    NotExported,
    /// An alternate exchange that is not declared
    DanglingAlternate,
    /// A dead-letter exchange that is not declared
    DanglingDeadLetter,
    /// Dead letters whose key reaches no queue
    UnroutableDeadLetter,
    /// An expired message comes back to its queue, and is dropped
    DeadLetterCycle,
    /// A delivery limit on a queue that has no dead-letter exchange
    DeliveryLimit,
    /// A binding to an exchange from which none of its keys goes on to a queue
    SwallowedKeys,
    /// An exchange that leads to no queue
    DeadEndExchange,
    /// A binding of an internal exchange that no message can use
    UnreachableBinding,
    /// A delayed exchange whose alternate gets every delayed message
    DelayedAlternate,
    /// With --keys: a key that reaches nobody
    UnroutableKey,
    /// With --keys: a binding that no key reaches
    UnusedBinding,
    /// With --keys: a key that carries an id
    IdInKey,
    /// A UUID or another id inside a pattern
    IdInPattern,
    /// A binding that another to the same destination makes needless
    CoveredBinding,
    /// A topic exchange where nearly everything is bound with `#`
    UseFanout,
    /// With --convention: a name that is not lower-case context.entity.action[.vN]
    NamingConvention,
    /// Advice: a topic exchange where nothing has a wildcard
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
