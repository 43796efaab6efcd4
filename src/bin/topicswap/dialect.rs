//! The `--dialect` option, and the spelling of each dialect.

use std::sync::LazyLock;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use topicswap::{Dialect, Pattern};

/// Reads a dialect's name on the command line.
pub fn parser() -> impl TypedValueParser<Value = Dialect> {
    let named =
        |name: String| SYNTAXES.iter().find(|it| it.dialect.to_string() == name.to_uppercase());
    PossibleValuesParser::new(["amqp", "mqtt", "nats"])
        .map(move |it| named(it).expect("it is listed").dialect)
}

/// A dialect's characters as words. The library does the matching; this is for talking about
/// patterns word by word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Syntax {
    pub dialect: Dialect,
    pub separator: &'static str,
    /// The wildcard for exactly one word.
    pub one: &'static str,
    /// The wildcard for any number of words.
    pub many: &'static str,
}

pub static SYNTAXES: LazyLock<[Syntax; 3]> = LazyLock::new(|| {
    [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats].map(|dialect| {
        let bytes = [dialect.separator(), dialect.single_wildcard(), dialect.multi_wildcard()];
        let [separator, one, many] = bytes.map(|byte| &*char::from(byte).to_string().leak());
        Syntax { dialect, separator, one, many }
    })
});

impl Syntax {
    pub fn of(dialect: Dialect) -> Self {
        *SYNTAXES.iter().find(|it| it.dialect == dialect).expect("every dialect is listed")
    }

    /// The option that chooses it.
    pub fn option(self) -> String {
        format!("--dialect {}", self.dialect).to_lowercase()
    }

    /// The words of a key or pattern. The empty string has none.
    pub fn words(self, text: &str) -> impl Iterator<Item = &str> {
        text.split(char::from(self.dialect.separator())).skip(usize::from(text.is_empty()))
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
        Pattern::parse(pattern, self.dialect).ok()
    }

    /// Whether `pattern` is valid and matches `key`.
    pub fn matches(self, pattern: &str, key: &str) -> bool {
        self.parse(pattern).is_some_and(|pattern| pattern.matches(key) == Ok(true))
    }
}
