//! The `--dialect` option, and the spelling of each dialect.

use std::sync::LazyLock;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use topicswap::{Config, Dialect, Pattern};

/// Reads a dialect's name on the command line.
pub fn parser() -> impl TypedValueParser<Value = Dialect> {
    const NAMES: [&str; 3] = ["amqp", "mqtt", "nats"];
    let place = |name: String| NAMES.iter().position(|it| it.eq_ignore_ascii_case(&name));
    PossibleValuesParser::new(NAMES).map(move |it| SYNTAXES[place(it).unwrap_or(0)].dialect)
}

/// The option that chooses `dialect`.
pub fn option(dialect: Dialect) -> String {
    format!("--dialect {dialect}").to_lowercase()
}

/// A dialect's symbols as words. The library does the matching; this is for talking about
/// patterns word by word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Syntax {
    pub config: &'static Config,
    pub dialect: Dialect,
    pub separator: &'static str,
    /// The wildcard for exactly one word.
    pub one: &'static str,
    /// The wildcard for any number of words.
    pub many: &'static str,
}

/// Each dialect with its own symbols.
pub static SYNTAXES: LazyLock<[Syntax; 3]> = LazyLock::new(|| {
    [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats].map(|it| Syntax::new(Config::new(it)))
});

/// RabbitMQ's.
impl Default for Syntax {
    fn default() -> Self {
        SYNTAXES[0]
    }
}

impl Syntax {
    pub fn new(config: Config) -> Self {
        let config = &*Box::leak(Box::new(config));
        let (separator, one, many) = config.symbols();
        let separator = char::from(separator).to_string().leak();
        Self { config, dialect: config.dialect(), separator, one, many }
    }

    /// The words of a key or pattern. The empty string has none.
    pub fn words(self, text: &str) -> impl Iterator<Item = &str> {
        text.split(char::from(self.separator.as_bytes()[0])).skip(usize::from(text.is_empty()))
    }

    /// `text` with each word replaced.
    pub fn map_words<'a>(self, text: &'a str, replace: impl FnMut(&'a str) -> &'a str) -> String {
        self.words(text).map(replace).collect::<Vec<_>>().join(self.separator)
    }

    /// The separator of the other dialects.
    pub fn other_separator(self) -> char {
        if self.separator == "." { '/' } else { '.' }
    }

    pub fn is_wildcard(self, word: &str) -> bool {
        word == self.one || word == self.many
    }

    /// Whether `word` is a wildcard that can take no words, which NATS's `>` cannot.
    pub fn may_be_empty(self, word: &str) -> bool {
        word == self.many && self.dialect != Dialect::Nats
    }

    pub fn has_wildcard(self, pattern: &str) -> bool {
        self.words(pattern).any(|word| self.is_wildcard(word))
    }

    pub fn names_a_word(self, pattern: &str) -> bool {
        self.words(pattern).any(|word| !self.is_wildcard(word))
    }

    /// Whether a literal word holds a wildcard's character, as `cr*` does.
    pub fn is_partial_wildcard(self, word: &str) -> bool {
        !self.is_wildcard(word) && (word.contains(self.one) || word.contains(self.many))
    }

    /// For a word that is a wildcard only in other dialects, this dialect's equivalent.
    pub fn translate_wildcard(self, word: &str) -> Option<&'static str> {
        let other = SYNTAXES.iter().find(|it| it.is_wildcard(word) && !self.is_wildcard(word))?;
        Some(if word == other.one { self.one } else { self.many })
    }

    pub fn parse(self, pattern: &str) -> Option<Pattern> {
        self.config.parse_pattern(pattern).ok()
    }

    /// Whether `pattern` is valid and matches `key`.
    pub fn matches(self, pattern: &str, key: &str) -> bool {
        self.parse(pattern).is_some_and(|pattern| pattern.matches(key) == Ok(true))
    }
}
