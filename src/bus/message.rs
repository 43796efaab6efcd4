//! What a subscriber receives, and the form in which it waits in the queue.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

/// A message in a queue. It is kept to a word or two, since a channel moves it several times.
pub(super) enum Parcel<T> {
    /// For a lone subscriber whose pattern is the key itself. It needs no allocation.
    Bare(T),
    Shared(Arc<Contents<T>>),
}

pub(super) struct Contents<T> {
    key: SmallVec<[u8; 32]>,
    payload: T,
}

impl<T> Parcel<T> {
    /// So many parcels that share one copy of `key` and `payload`.
    #[inline]
    pub fn shared(key: &str, payload: T, count: usize) -> impl Iterator<Item = Self> + use<T> {
        let contents = Contents { key: SmallVec::from_slice(key.as_bytes()), payload };
        std::iter::repeat_n(Arc::new(contents), count).map(Self::Shared)
    }

    /// The message, for the subscriber to `pattern`.
    #[inline]
    pub fn open(self, pattern: &Arc<String>) -> Message<T> {
        Message(match self {
            Self::Bare(payload) => Form::Own { key: pattern.clone(), payload },
            Self::Shared(contents) => Form::Shared(contents),
        })
    }
}

/// A payload, and the key that it was published with. All who receive it share one copy.
#[derive(Clone)]
pub struct Message<T>(Form<T>);

#[derive(Clone)]
enum Form<T> {
    Own { key: Arc<String>, payload: T },
    Shared(Arc<Contents<T>>),
}

impl<T> Message<T> {
    /// The key that it was published with.
    #[must_use]
    pub fn key(&self) -> &str {
        match &self.0 {
            Form::Own { key, .. } => key,
            Form::Shared(contents) => str::from_utf8(&contents.key).expect("it was a `str`"),
        }
    }

    /// What was published.
    #[must_use]
    pub fn payload(&self) -> &T {
        match &self.0 {
            Form::Own { payload, .. } => payload,
            Form::Shared(contents) => &contents.payload,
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
