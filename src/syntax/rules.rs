//! Which texts are valid, and what a valid pattern means.

use std::ops::Range;

use wide::u8x16;

use super::split::positions;
use super::{Dialect, Grammar, STRIDE, SyntaxError, Words};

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

/// A grammar with its limits and settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Syntax {
    pub grammar: Grammar,
    pub max_bytes: u32,
    pub max_words: u32,
    /// Whether a key may have wildcard characters, as ordinary text.
    pub wildcards_in_keys: bool,
    /// Whether the dialect is AMQP only because nobody chose one.
    pub is_dialect_assumed: bool,
    /// Whether a pattern need only keep to the grammar, as one that is already stored.
    pub allows_mistakes: bool,
}

impl Syntax {
    #[inline]
    pub const fn new(dialect: Dialect) -> Self {
        let max_bytes = match dialect {
            Dialect::Amqp => 255,
            Dialect::Mqtt => 65_535,
            Dialect::Nats => 4_096,
        };
        Self {
            grammar: Grammar::new(dialect),
            max_bytes,
            max_words: 256,
            wildcards_in_keys: matches!(dialect, Dialect::Nats),
            is_dialect_assumed: false,
            allows_mistakes: false,
        }
    }

    pub const fn unlimited(dialect: Dialect) -> Self {
        Self { max_bytes: u32::MAX, max_words: u32::MAX, ..Self::new(dialect) }
    }

    /// Checks a pattern against the limits and the dialect's grammar, and nothing else.
    #[inline]
    pub fn check_grammar(&self, pattern: &[u8]) -> Result<(), SyntaxError> {
        self.check_size(pattern)?;
        match self.grammar.dialect {
            Dialect::Amqp => Ok(()),
            _ if self.is_simple_pattern(pattern) => Ok(()),
            _ => self.check_content(pattern, Role::Pattern),
        }
    }

    /// A group's name is any text that is not empty, and no longer than a pattern may be.
    pub fn check_group(&self, name: &[u8]) -> Result<(), SyntaxError> {
        match (name.len(), self.max_bytes as usize) {
            (0, _) => Err(SyntaxError::Empty),
            (length, limit) if length > limit => Err(SyntaxError::TooLong { length, limit }),
            _ => Ok(()),
        }
    }

    pub fn check_key(&self, key: &[u8]) -> Result<(), SyntaxError> {
        self.check_size(key)?;
        match self.grammar.dialect {
            Dialect::Amqp => Ok(()),
            _ => self.check_content(key, Role::Key),
        }
    }

    /// Whether `key` is so simple that it is surely valid. Any other needs [`Self::check_key`].
    #[inline(always)]
    pub fn is_simple_key(&self, key: &[u8]) -> bool {
        key.len() < self.max_bytes.min(self.max_words) as usize
            && (self.grammar.dialect == Dialect::Amqp || self.is_simple_and_literal(key))
    }

    #[inline]
    fn check_size(&self, text: &[u8]) -> Result<(), SyntaxError> {
        let (length, limit) = (text.len(), self.max_bytes as usize);
        if length > limit {
            return Err(SyntaxError::TooLong { length, limit });
        }
        // A text has at most one word more than it has bytes, so short ones need no counting.
        if length >= self.max_words as usize { self.check_words(text) } else { Ok(()) }
    }

    fn check_words(&self, text: &[u8]) -> Result<(), SyntaxError> {
        let (words, limit) =
            (Words::new(text, self.grammar.separator).count(), self.max_words as usize);
        if words > limit { Err(SyntaxError::TooManyWords { words, limit }) } else { Ok(()) }
    }

    fn is_simple_and_literal(&self, key: &[u8]) -> bool {
        self.is_simple(key, Role::Key)
    }

    fn is_simple_pattern(&self, pattern: &[u8]) -> bool {
        self.is_simple(pattern, Role::Pattern)
    }

    /// Whether `text` is printable ASCII with no empty word, and has wildcard characters only where
    /// its role allows them. Such a text is valid in both MQTT and NATS.
    #[inline(always)]
    fn is_simple(&self, mut text: &[u8], role: Role) -> bool {
        // A longer wildcard has a neighbour to its first byte, so it goes to the full check.
        let Grammar { separator, one, many, .. } = self.grammar;
        let (one, many) = (one.first_byte(), many.first_byte());
        if text.is_empty() || text[0] == separator || text[text.len() - 1] == separator {
            return false;
        }
        let is = |bytes: u8x16, byte| bytes.simd_eq(u8x16::splat(byte));
        let is_wildcard = |bytes| is(bytes, one) | is(bytes, many);
        let is_unprintable =
            |bytes: u8x16| !bytes.simd_eq(bytes.max(u8x16::splat(b'!')).min(u8x16::splat(b'~')));
        loop {
            // Each of these has a bit for each byte of the stride.
            let all = u64::MAX >> (STRIDE - text.len().min(STRIDE));
            let separators = positions(text, |bytes| is(bytes, separator));
            let suspects = match role {
                Role::Key => positions(text, |bytes| is_unprintable(bytes) | is_wildcard(bytes)),
                Role::Pattern => {
                    let letters = all & !separators;
                    positions(text, is_unprintable)
                        | positions(text, is_wildcard) & (letters << 1 | letters >> 1)
                        | positions(text, |bytes| is(bytes, many)) & all >> 1
                }
            };
            if suspects & all | separators & separators >> 1 != 0 {
                return false;
            }
            if text.len() <= STRIDE {
                return true;
            }
            // Strides overlap by a byte, so that any two neighbours are in one.
            text = &text[STRIDE - 1..];
        }
    }

    /// The rules of MQTT and NATS; AMQP accepts any bytes.
    fn check_content(&self, text: &[u8], role: Role) -> Result<(), SyntaxError> {
        if text.is_empty() {
            return Err(SyntaxError::Empty);
        }
        let mqtt = self.grammar.dialect == Dialect::Mqtt;
        if mqtt && let Err(error) = str::from_utf8(text) {
            return Err(SyntaxError::NotUtf8 { offset: error.valid_up_to() });
        }
        let (grammar, mut start) = (&self.grammar, 0);
        let has_wildcards = role == Role::Pattern || !self.wildcards_in_keys;
        for word in text.split(|&byte| byte == grammar.separator) {
            if word.is_empty() && !mqtt {
                return Err(SyntaxError::EmptyWord { offset: start });
            }
            match grammar.wildcard(word).filter(|_| has_wildcards) {
                Some(spelling) if role == Role::Key => {
                    return Err(SyntaxError::WildcardInKey { offset: start, spelling });
                }
                Some(spelling) if spelling == grammar.many && start + word.len() < text.len() => {
                    return Err(SyntaxError::WildcardNotLast { offset: start, spelling });
                }
                Some(_) => {}
                // In NATS a wildcard inside a longer word is ordinary text.
                None => self.check_literal(word, start, role, has_wildcards && mqtt)?,
            }
            start += word.len() + 1;
        }
        Ok(())
    }

    /// Checks the bytes of a word that is not a wildcard, and is at `start` in its text.
    #[inline]
    fn check_literal(
        &self,
        word: &[u8],
        start: usize,
        role: Role,
        refuses_wildcards: bool,
    ) -> Result<(), SyntaxError> {
        let Grammar { dialect, one, many, .. } = self.grammar;
        for (at, &byte) in word.iter().enumerate() {
            let offset = start + at;
            let is_forbidden =
                if dialect == Dialect::Mqtt { byte == 0 } else { byte.is_ascii_whitespace() };
            if is_forbidden {
                return Err(SyntaxError::ForbiddenByte { offset, byte });
            }
            if refuses_wildcards
                && (byte == one.first_byte() || byte == many.first_byte())
                && let Some(spelling) = self.grammar.wildcard_starting(&word[at..])
            {
                return Err(match role {
                    Role::Key => SyntaxError::WildcardInKey { offset, spelling },
                    Role::Pattern => SyntaxError::PartialWildcard { offset, spelling },
                });
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Pattern,
    Key,
}

/// The tokens of a pattern that is valid in `grammar`. Different patterns give different tokens.
#[inline]
pub(crate) fn tokens(pattern: &[u8], grammar: Grammar, mut visit: impl FnMut(Token)) {
    Words::new(pattern, grammar.separator).for_each(|place| match &pattern[place.clone()] {
        word if grammar.one.is(word) => visit(Token::One),
        word if grammar.many.is(word) => {
            if grammar.many_needs_a_word() {
                visit(Token::One);
            }
            visit(Token::Many);
        }
        _ => visit(Token::Word(place)),
    });
}

#[cfg(test)]
#[test]
fn the_quick_check_passes_just_the_ordinary_texts_that_the_full_one_does() {
    let (mut rng, mut passed) = (fastrand::Rng::with_seed(1), 0);
    for dialect in [Dialect::Mqtt, Dialect::Nats] {
        let (syntax, separator) = (Syntax::new(dialect), dialect.separator());
        let unusual = [
            dialect.single_wildcard(),
            dialect.multi_wildcard(),
            separator,
            0,
            b' ',
            b'!',
            b'~',
            0x7f,
            0xff,
        ];
        for length in (1..140).cycle().take(10_000) {
            // Words of one letter, at even places or at odd ones, so that a wildcard can be valid.
            let parity = rng.usize(..2);
            let letter = |at| if at > 0 && at % 2 == parity { separator } else { b'a' };
            let mut text: Vec<u8> = (0..length).map(letter).collect();
            for _ in 0..rng.usize(..3) {
                let at = [rng.usize(..length), rng.usize(62..66), length][rng.usize(..3)];
                text[at.min(length - 1)] = rng.choice(unusual).unwrap();
            }
            let is_ordinary = text.iter().all(u8::is_ascii_graphic)
                && text.split(|&byte| byte == separator).all(|word| !word.is_empty());
            let has_wildcard = text.iter().any(|byte| unusual[..2].contains(byte));
            assert_eq!(syntax.is_simple_and_literal(&text), is_ordinary && !has_wildcard);

            let as_mqtt = text.iter().map(|byte| {
                unusual[..3].iter().position(|it| it == byte).map_or(*byte, |at| b"+#/"[at])
            });
            // MQTT is the stricter: it allows no wildcard character inside a word.
            let in_mqtt =
                Syntax::new(Dialect::Mqtt).check_content(&Vec::from_iter(as_mqtt), Role::Pattern);
            let is_simple = syntax.is_simple_pattern(&text);
            assert_eq!(is_simple, is_ordinary && in_mqtt.is_ok(), "{}", text.escape_ascii());
            assert!(!is_simple || syntax.check_content(&text, Role::Pattern).is_ok());
            passed += usize::from(is_simple && has_wildcard);
        }
    }
    assert!(passed > 500, "{passed} simple patterns had wildcards");
}
