//! A compact list of keys or patterns, and the words of one.

use crate::Dialect;

/// Byte strings laid end to end, so that reading them in order costs no cache misses of its own.
#[derive(Clone, Default)]
pub struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Texts {
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len());
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut all = Self::default();
        texts.into_iter().for_each(|text| all.push(text.as_ref()));
        all
    }
}

/// The empty text has no words, rather than one empty word.
#[inline]
pub fn words(dialect: Dialect, text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let separator = dialect.separator();
    let mut words = text.split(move |&byte| byte == separator);
    if text.is_empty() {
        words.next();
    }
    words
}
