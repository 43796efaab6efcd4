use super::encoding::MAX_BYTES;
use super::error::{Cause, check_key};
use super::fields::{Fields, Value};

/// What routing reads of a message.
pub(super) struct Message<'a> {
    pub key: &'a [u8],
    /// The items of `CC` and of `BCC`.
    copies: [&'a [Value]; 2],
    headers: &'a Fields,
}

impl<'a> Message<'a> {
    #[inline]
    pub fn new(key: &'a [u8], headers: &'a Fields) -> Result<Self, Cause> {
        check_key(key)?;
        let items = |name| match headers.get(name) {
            None => Ok(&[][..]),
            Some(Value::Array(items)) => Ok(&items[..]),
            Some(_) => Err(Cause::KeysNotAnArray { header: name }),
        };
        let copies = if headers.is_empty() { [&[][..]; 2] } else { [items("CC")?, items("BCC")?] };
        Ok(Self { key, copies, headers })
    }

    #[inline]
    pub fn has_copies(&self) -> bool {
        self.copies.iter().any(|items| !items.is_empty())
    }

    /// The keys in `CC` and `BCC`.
    #[inline]
    pub fn copies(&self) -> impl Iterator<Item = &'a [u8]> {
        self.copies.into_iter().flatten().filter_map(|item| match item {
            Value::String(key) => Some(&key[..]),
            _ => None,
        })
    }

    /// The headers that a condition can be about. The broker strips `BCC` before any exchange sees it.
    pub fn headers(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.headers.iter().filter(|(name, _)| *name != "BCC" && name.len() <= MAX_BYTES)
    }
}
