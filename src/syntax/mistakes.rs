//! Patterns that the grammar allows, but that cannot mean what their author meant.
//!
//! Each would match none of the keys that it was written for. A subscriber would hear nothing, and a
//! rule that denies would let everything pass.

use super::{Dialect, Syntax, SyntaxError};

/// The first word of a shared subscription in MQTT 5 (section 4.8.2): `$share/GROUP/FILTER`.
const SHARE: &[u8] = b"$share";

impl Syntax {
    /// Checks a pattern that a caller has written, to bind it or to ask about it.
    #[inline]
    pub fn check_pattern(&self, pattern: &[u8]) -> Result<(), SyntaxError> {
        self.check_grammar(pattern)?;
        if self.allows_mistakes {
            Ok(())
        } else if self.strip_share(pattern).is_some() {
            Err(SyntaxError::UnsplitShare)
        } else if self.is_dialect_assumed
            && let Some(dialect) = evident_dialect_of(pattern)
        {
            Err(SyntaxError::DialectNotChosen { dialect })
        } else {
            Ok(())
        }
    }

    /// What follows the prefix, if `text` is a shared subscription.
    #[inline]
    fn strip_share<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let rest = text.strip_prefix(SHARE).filter(|_| self.grammar.dialect == Dialect::Mqtt)?;
        rest.strip_prefix(&[self.grammar.separator])
    }

    pub fn split_shared(self, filter: &str) -> Result<(Option<&str>, &str), SyntaxError> {
        let Some(shared) = self.strip_share(filter.as_bytes()) else {
            return self.check_pattern(filter.as_bytes()).map(|()| (None, filter));
        };
        // The whole text first, so that offsets count from its start. Only the real filter is
        // bound, so only its words count.
        Self { max_words: u32::MAX, ..self }.check_grammar(filter.as_bytes())?;
        match filter[filter.len() - shared.len()..].split_once(char::from(self.grammar.separator)) {
            None | Some(("", _) | (_, "")) => Err(SyntaxError::InvalidShare),
            Some((group, real))
                if self.grammar.one.is(group.as_bytes())
                    || self.strip_share(real.as_bytes()).is_some() =>
            {
                Err(SyntaxError::InvalidShare)
            }
            Some((group, real)) => {
                self.check_pattern(real.as_bytes()).map(|()| (Some(group), real))
            }
        }
    }
}

/// The dialect other than AMQP in which `pattern` is plainly written, if there is one.
#[inline]
fn evident_dialect_of(pattern: &[u8]) -> Option<Dialect> {
    let is_valid_in = |dialect| Syntax::unlimited(dialect).check_grammar(pattern).is_ok();
    if pattern == b">" || pattern.ends_with(b".>") {
        return is_valid_in(Dialect::Nats).then_some(Dialect::Nats);
    }
    let has_mqtt_mark =
        pattern.contains(&b'+') || pattern.ends_with(b"/#") || pattern.starts_with(b"$share/");
    (has_mqtt_mark && is_valid_in(Dialect::Mqtt) && !has_amqp_wildcard(pattern))
        .then_some(Dialect::Mqtt)
}

fn has_amqp_wildcard(pattern: &[u8]) -> bool {
    pattern.split(|&byte| byte == b'.').any(|word| word == b"*" || word == b"#")
}
