//! Which texts are valid, and what a valid pattern means.

use std::ops::Range;

use super::{Dialect, SyntaxError, Words};

/// One step of a pattern, in terms that all dialects share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    /// The word at this place in the pattern.
    Word(Range<usize>),
    /// Any one word.
    One,
    /// Zero or more words.
    Many,
}

/// A dialect with its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Syntax {
    pub dialect: Dialect,
    pub max_bytes: u16,
    pub max_words: u16,
    /// Whether a key may have wildcard characters, as ordinary text.
    pub wildcards_in_keys: bool,
}

impl Syntax {
    pub const fn new(dialect: Dialect) -> Self {
        let max_bytes = match dialect {
            Dialect::Amqp => 255,
            Dialect::Mqtt => 65_535,
            Dialect::Nats => 4_096,
        };
        Self { dialect, max_bytes, max_words: 256, wildcards_in_keys: false }
    }

    #[inline]
    pub fn check_pattern(&self, pattern: &[u8]) -> Result<(), SyntaxError> {
        self.check_size(pattern)?;
        match self.dialect {
            Dialect::Amqp => Ok(()),
            _ => self.check_content(pattern, Role::Pattern),
        }
    }

    /// A group's name is any text that is not empty, and no longer than a pattern may be.
    pub fn check_group(&self, name: &[u8]) -> Result<(), SyntaxError> {
        match (name.len(), usize::from(self.max_bytes)) {
            (0, _) => Err(SyntaxError::Empty),
            (length, limit) if length > limit => Err(SyntaxError::TooLong { length, limit }),
            _ => Ok(()),
        }
    }

    pub fn check_key(&self, key: &[u8]) -> Result<(), SyntaxError> {
        self.check_size(key)?;
        match self.dialect {
            Dialect::Amqp => Ok(()),
            _ => self.check_content(key, Role::Key),
        }
    }

    /// A quick yes for ordinary keys; a no says nothing.
    #[inline(always)]
    pub fn is_plain_key(&self, key: &[u8]) -> bool {
        key.len() < usize::from(self.max_bytes.min(self.max_words))
            && (self.dialect == Dialect::Amqp || self.is_plain(key))
    }

    #[inline]
    fn check_size(&self, text: &[u8]) -> Result<(), SyntaxError> {
        let (length, limit) = (text.len(), usize::from(self.max_bytes));
        if length > limit {
            return Err(SyntaxError::TooLong { length, limit });
        }
        // A text has at most one word more than it has bytes, so short ones need no counting.
        if length >= usize::from(self.max_words) { self.check_words(text) } else { Ok(()) }
    }

    fn check_words(&self, text: &[u8]) -> Result<(), SyntaxError> {
        let (words, limit) =
            (Words::new(text, self.dialect.separator()).count(), usize::from(self.max_words));
        if words > limit { Err(SyntaxError::TooManyWords { words, limit }) } else { Ok(()) }
    }

    /// Whether `key` is printable ASCII with no wildcard character and no empty word. Folds without
    /// an early exit, so that it compiles to vector instructions.
    fn is_plain(&self, key: &[u8]) -> bool {
        let (one, many, separator) =
            (self.dialect.one(), self.dialect.many(), self.dialect.separator());
        let is_special = |byte: u8| (byte.cast_signed() <= 0x20) | (byte == one) | (byte == many);
        let [first, rest @ ..] = key else { return false };
        let suspect = key.iter().zip(rest).fold(false, |suspect, (&before, &byte)| {
            suspect | is_special(byte) | ((before == separator) & (byte == separator))
        });
        !suspect && !is_special(*first) && *first != separator && rest.last() != Some(&separator)
    }

    /// The rules of MQTT and NATS; AMQP accepts any bytes.
    fn check_content(&self, text: &[u8], role: Role) -> Result<(), SyntaxError> {
        if text.is_empty() {
            return Err(SyntaxError::Empty);
        }
        let mqtt = self.dialect == Dialect::Mqtt;
        if mqtt && let Err(error) = str::from_utf8(text) {
            return Err(SyntaxError::NotUtf8 { offset: error.valid_up_to() });
        }
        let mut start = 0;
        for word in text.split(|&byte| byte == self.dialect.separator()) {
            if word.is_empty() && !mqtt {
                return Err(SyntaxError::EmptyWord { offset: start });
            }
            for (offset, &byte) in (start..).zip(word) {
                let is_forbidden = if mqtt { byte == 0 } else { byte.is_ascii_whitespace() };
                if is_forbidden {
                    return Err(SyntaxError::ForbiddenByte { offset, byte });
                }
                // In NATS a wildcard character inside a longer word is ordinary text.
                let special = byte == self.dialect.one() || byte == self.dialect.many();
                let is_text = role == Role::Key && self.wildcards_in_keys;
                if !special || is_text || (!mqtt && word.len() > 1) {
                    continue;
                }
                let wildcard = char::from(byte);
                if role == Role::Key {
                    return Err(SyntaxError::WildcardInKey { offset, wildcard });
                }
                if word.len() > 1 {
                    return Err(SyntaxError::PartialWildcard { offset, wildcard });
                }
                if byte == self.dialect.many() && offset + 1 < text.len() {
                    return Err(SyntaxError::WildcardNotLast { offset, wildcard });
                }
            }
            start += word.len() + 1;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Pattern,
    Key,
}

/// The tokens of a pattern that is valid in `dialect`. Different patterns give different tokens.
#[inline]
pub(crate) fn tokens(pattern: &[u8], dialect: Dialect, mut visit: impl FnMut(Token)) {
    Words::new(pattern, dialect.separator()).for_each(|word| match pattern[word.clone()] {
        [byte] if byte == dialect.one() => visit(Token::One),
        [byte] if byte == dialect.many() => {
            // `>` is one word or more.
            if dialect == Dialect::Nats {
                visit(Token::One);
            }
            visit(Token::Many);
        }
        _ => visit(Token::Word(word)),
    });
}
