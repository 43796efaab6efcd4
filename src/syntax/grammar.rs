//! A dialect's rules together with the symbols that spell them.

use super::wildcard::Wildcard;
use super::{Dialect, SyntaxError};

/// All that decides what a valid pattern or key means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Grammar {
    pub dialect: Dialect,
    pub separator: u8,
    /// Stands for exactly one word.
    pub one: Wildcard,
    /// Stands for a run of words.
    pub many: Wildcard,
}

impl Grammar {
    /// `dialect` with its own symbols.
    pub const fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            separator: dialect.separator(),
            one: Wildcard::ascii(dialect.single_wildcard()),
            many: Wildcard::ascii(dialect.multi_wildcard()),
        }
    }

    /// The same rules with other symbols, if every text would still read in only one way.
    pub fn respelt(self, separator: u8, one: &str, many: &str) -> Result<Self, SyntaxError> {
        let either_has = |byte| one.bytes().chain(many.bytes()).any(|other| other == byte);
        let reason = if !separator.is_ascii_punctuation() {
            "the separator must be an ASCII punctuation mark"
        } else if separator == b'$' || either_has(b'$') {
            "`$` is kept for MQTT's special topics and for the templates of `Rewrite`"
        } else if either_has(separator) {
            "a wildcard contains the separator"
        } else if one == many {
            "the two wildcards are the same"
        } else if let (Some(one), Some(many)) = (Wildcard::new(one), Wildcard::new(many)) {
            return Ok(Self { separator, one, many, ..self });
        } else {
            "a wildcard must be 1 to 7 bytes, with no white space or control character"
        };
        Err(SyntaxError::InvalidSymbols { reason })
    }

    /// The wildcard that `word` is, if it is one.
    #[inline]
    pub fn wildcard(&self, word: &[u8]) -> Option<Wildcard> {
        [&self.one, &self.many].into_iter().find(|wildcard| wildcard.is(word)).copied()
    }

    /// The longest wildcard that `text` starts with.
    #[cold]
    pub fn wildcard_starting(&self, text: &[u8]) -> Option<Wildcard> {
        let found = [self.one, self.many].into_iter().filter(|wildcard| wildcard.starts(text));
        found.max_by_key(|wildcard| wildcard.as_bytes().len())
    }

    /// Whether the wildcard for a run of words needs at least one. It is then two tokens: one
    /// word, and any more.
    #[inline]
    pub fn many_needs_a_word(&self) -> bool {
        self.dialect == Dialect::Nats
    }

    /// Whether members that joined on different patterns under one name are one group. So it is
    /// with NATS's queue groups. An MQTT shared subscription is a name and a filter.
    #[inline]
    pub fn groups_by_name(&self) -> bool {
        self.dialect == Dialect::Nats
    }

    /// Whether only a pattern that starts with a literal word can match `key`.
    #[inline]
    pub fn hides_from_wildcards(&self, key: &[u8]) -> bool {
        self.dialect == Dialect::Mqtt && key.first() == Some(&b'$')
    }
}
