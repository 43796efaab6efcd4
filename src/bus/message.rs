//! What a subscriber receives.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

/// A payload, and the key that it was published with. All who receive it share one copy.
#[derive(Clone)]
pub struct Message<T>(Owner<T>);

#[derive(Clone)]
enum Owner<T> {
    /// A message for one subscriber travels in the queue itself, and needs no allocation.
    One(Contents<T>),
    Many(Arc<Contents<T>>),
}

#[derive(Clone)]
pub(super) struct Contents<T> {
    key: SmallVec<[u8; 32]>,
    payload: T,
}

impl<T> Contents<T> {
    #[inline]
    pub fn new(key: &str, payload: T) -> Self {
        Self { key: SmallVec::from_slice(key.as_bytes()), payload }
    }

    #[inline]
    pub fn for_one(self) -> Message<T> {
        Message(Owner::One(self))
    }

    #[inline]
    pub fn for_many(self, subscribers: usize) -> impl Iterator<Item = Message<T>> {
        std::iter::repeat_n(Arc::new(self), subscribers).map(Owner::Many).map(Message)
    }
}

impl<T> Message<T> {
    /// The key that it was published with.
    #[must_use]
    pub fn key(&self) -> &str {
        str::from_utf8(&self.contents().key).expect("it was copied from a `str`")
    }

    /// What was published.
    #[must_use]
    pub fn payload(&self) -> &T {
        &self.contents().payload
    }

    fn contents(&self) -> &Contents<T> {
        match &self.0 {
            Owner::One(contents) => contents,
            Owner::Many(contents) => contents,
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Message<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("key", &self.key())
            .field("payload", self.payload())
            .finish()
    }
}
