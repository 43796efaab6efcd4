//! The `--dialect` option, and the spelling of each dialect.

use clap::ValueEnum;
use topicswap::{Config, Dialect, Pattern};

/// A pattern syntax, as it is named on the command line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum DialectName {
    /// RabbitMQ topics: `order.*.eu`, `order.#`
    #[default]
    Amqp,
    /// MQTT filters: `order/+/eu`, `order/#`
    Mqtt,
    /// NATS subjects: `order.*.eu`, `order.>`
    Nats,
}

impl From<DialectName> for Dialect {
    fn from(name: DialectName) -> Self {
        Syntax::of(name).dialect
    }
}

/// How a dialect is spelt. The library does the matching; this is for talking about patterns word by word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Syntax {
    pub name: &'static str,
    pub dialect: Dialect,
    pub separator: &'static str,
    /// The wildcard for exactly one word.
    pub one: &'static str,
    /// The wildcard for any number of words.
    pub many: &'static str,
}

impl Syntax {
    pub const AMQP: Self =
        Self { name: "amqp", dialect: Dialect::Amqp, separator: ".", one: "*", many: "#" };
    pub const MQTT: Self =
        Self { name: "mqtt", dialect: Dialect::Mqtt, separator: "/", one: "+", many: "#" };
    pub const NATS: Self =
        Self { name: "nats", dialect: Dialect::Nats, separator: ".", one: "*", many: ">" };
    pub const ALL: [Self; 3] = [Self::AMQP, Self::MQTT, Self::NATS];

    pub fn of(name: DialectName) -> Self {
        match name {
            DialectName::Amqp => Self::AMQP,
            DialectName::Mqtt => Self::MQTT,
            DialectName::Nats => Self::NATS,
        }
    }

    pub fn config(self) -> Config {
        Config::new(self.dialect)
    }

    /// The words of a key or pattern. The empty string has none.
    pub fn words(self, text: &str) -> impl Iterator<Item = &str> {
        let separator = char::from(self.separator.as_bytes()[0]);
        text.split(separator).skip(usize::from(text.is_empty()))
    }

    /// `text` with each word replaced.
    pub fn map_words<'a>(self, text: &'a str, replace: impl FnMut(&'a str) -> &'a str) -> String {
        self.words(text).map(replace).collect::<Vec<_>>().join(self.separator)
    }

    /// A key that `pattern` matches, with a word for each wildcard.
    pub fn sample(self, pattern: &str) -> String {
        self.map_words(pattern, |word| if self.is_wildcard(word) { "_" } else { word })
    }

    /// The separator of the other dialects.
    pub fn other_separator(self) -> char {
        if self.separator == "." { '/' } else { '.' }
    }

    /// Whether `pattern` is nothing but `#`.
    pub fn takes_all(self, pattern: &str) -> bool {
        pattern.split(self.separator).all(|word| word == self.many)
    }

    pub fn is_wildcard(self, word: &str) -> bool {
        word == self.one || word == self.many
    }

    pub fn has_wildcard(self, pattern: &str) -> bool {
        self.words(pattern).any(|word| self.is_wildcard(word))
    }

    /// Whether a literal word holds a wildcard's character, as `cr*` does.
    pub fn is_partial_wildcard(self, word: &str) -> bool {
        !self.is_wildcard(word) && (word.contains(self.one) || word.contains(self.many))
    }

    /// For a word that is a wildcard only in other dialects, this dialect's equivalent.
    pub fn translate_wildcard(self, word: &str) -> Option<&'static str> {
        match word {
            _ if self.is_wildcard(word) => None,
            "*" | "+" => Some(self.one),
            "#" | ">" => Some(self.many),
            _ => None,
        }
    }

    /// Whether `pattern` is valid and matches `key`.
    pub fn matches(self, pattern: &str, key: &str) -> bool {
        Pattern::parse(pattern, self.dialect)
            .is_ok_and(|pattern| pattern.matches(key).unwrap_or(false))
    }
}
