//! The text of a wildcard.

use std::fmt;

/// A few bytes of UTF-8, padded with zeros. They lie in place, so settings and errors are `Copy`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wildcard([u8; 7]);

impl Wildcard {
    pub(super) const fn ascii(byte: u8) -> Self {
        Self([byte, 0, 0, 0, 0, 0, 0])
    }

    /// Gives nothing if `text` is empty, too long, or has a character that cannot be seen.
    pub(super) fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; 7];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        let is_visible = text.chars().all(|it| !it.is_whitespace() && !it.is_control());
        (is_visible && !text.is_empty()).then_some(Self(bytes))
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            [_, 0, ..] => &self.0[..1],
            bytes => &bytes[..bytes.iter().take_while(|&&byte| byte != 0).count()],
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("it was made from text")
    }

    #[inline]
    pub(super) fn first_byte(self) -> u8 {
        self.0[0]
    }

    #[inline]
    pub(super) fn is(&self, word: &[u8]) -> bool {
        match (word, &self.0) {
            ([byte], [first, second, ..]) => byte == first && *second == 0,
            (_, [_, 0, ..]) => false,
            _ => self.is_several_bytes(word),
        }
    }

    /// Out of line, so that the dialects' own wildcards do not pay for it.
    #[cold]
    fn is_several_bytes(&self, word: &[u8]) -> bool {
        word == self.as_bytes()
    }

    #[inline]
    pub(super) fn starts(&self, text: &[u8]) -> bool {
        text.first() == Some(&self.first_byte()) && text.starts_with(self.as_bytes())
    }
}

impl fmt::Display for Wildcard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Wildcard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
