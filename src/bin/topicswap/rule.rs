//! The names of `lint`'s rules, as `--allow` takes them and findings give them.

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
    /// An alternate exchange that is not declared
    DanglingAlternate,
    /// A dead-letter exchange that is not declared
    DanglingDeadLetter,
    /// Dead letters whose key reaches no queue
    UnroutableDeadLetter,
    /// An expired message comes back to its queue, and is dropped
    DeadLetterCycle,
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
}

impl Rule {
    /// Advice is shown, but does not change the exit status.
    pub fn is_advice(self) -> bool {
        self == Self::UseDirect
    }

    /// Whether a fault of this kind means that the file was not read as its author meant.
    pub fn bears_on_answers(self) -> bool {
        matches!(
            self,
            Self::DanglingBinding
                | Self::MisspeltName
                | Self::ConflictingDeclaration
                | Self::UnreadablePolicy
        )
    }

    pub fn level(self) -> &'static str {
        if self.is_advice() { "advice" } else { "warning" }
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}
