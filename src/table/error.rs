//! Why a router refuses a key or a change.

use crate::syntax::SyntaxError;

/// Why a key or a change was refused. A refused batch changes nothing.
///
/// ```
/// use topicswap::{Error, Router, SyntaxError};
///
/// let router: Router<u32> = Router::new();
/// let error = router.route("a".repeat(300)).unwrap_err();
/// assert_eq!(error.to_string(), "invalid key: 300 bytes is over the limit of 255 bytes");
/// assert!(matches!(error, Error::Key { cause: SyntaxError::TooLong { .. }, .. }));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A pattern is not valid.
    #[error("invalid pattern {excerpt:?} in operation {operation}: {cause}")]
    #[non_exhaustive]
    Pattern {
        /// Its place in the batch, from 0; 0 outside a batch.
        operation: usize,
        /// The pattern, cut short if it is long.
        excerpt: Box<str>,
        /// What is wrong with it.
        cause: SyntaxError,
    },
    /// A key is not valid.
    #[error("invalid key: {cause}")]
    #[non_exhaustive]
    Key {
        /// What is wrong with it.
        cause: SyntaxError,
    },
    /// The change would pass [`Config::with_max_bindings`](crate::Config::with_max_bindings).
    #[error("the change would leave {bindings} bindings, over the limit of {limit}")]
    #[non_exhaustive]
    TooManyBindings {
        /// How many there would be.
        bindings: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The trie might outgrow its 32-bit links. The check allows for twice what the batch adds, and
    /// for copying all that it touches, so a batch near the limit may still fit in parts.
    #[error("the change could grow the table past its limit of 14 GiB; try it in smaller batches")]
    #[non_exhaustive]
    TableFull,
    /// A group's name is empty, or longer than a pattern may be.
    #[error("invalid group name in operation {operation}: {cause}")]
    #[non_exhaustive]
    Group {
        /// Its place in the batch, from 0.
        operation: usize,
        /// What is wrong with it.
        cause: SyntaxError,
    },
    /// [`Snapshot::since`](crate::Snapshot::since) was given a snapshot of another router.
    #[error("the two snapshots are of different routers")]
    #[non_exhaustive]
    DifferentRouters,
    /// The change would pass
    /// [`Config::with_max_bindings_per_destination`](crate::Config::with_max_bindings_per_destination).
    #[error(
        "the destination of operation {operation} would have {bindings} bindings, \
         over the limit of {limit} per destination"
    )]
    #[non_exhaustive]
    TooManyBindingsPerDestination {
        /// The place in the batch, from 0, of the operation that takes it over the limit.
        operation: usize,
        /// How many it would have after the whole batch.
        bindings: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// A text is not one that a [`Cursor`](crate::Cursor) wrote.
    #[error(
        "invalid cursor: expected nothing, or an even number of hexadecimal digits, at least 40"
    )]
    #[non_exhaustive]
    Cursor,
    /// [`Snapshot::bindings_after`](crate::Snapshot::bindings_after) was given a cursor that this
    /// router did not make.
    #[error(
        "the cursor is another router's, from before a restart, or altered; start the listing again"
    )]
    #[non_exhaustive]
    ForeignCursor,
    /// A node of a table in etcd has been stale for too long to route from its copy.
    #[error(
        "the node refuses to route: its table has been stale since Unix time {}",
        .since.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs()
    )]
    #[non_exhaustive]
    Stale {
        /// When it became stale.
        since: std::time::SystemTime,
    },
    /// A node of a table in etcd has left, or its runtime has shut down.
    #[error("the node refuses to route: it has stopped following etcd")]
    #[non_exhaustive]
    Stopped,
}

impl Error {
    /// The error as it would be if `earlier` operations had come before its batch.
    pub(crate) fn after(mut self, earlier: usize) -> Self {
        if let Self::Pattern { operation, .. }
        | Self::Group { operation, .. }
        | Self::TooManyBindingsPerDestination { operation, .. } = &mut self
        {
            *operation += earlier;
        }
        self
    }

    #[cold]
    pub(crate) fn pattern(operation: usize, pattern: &[u8], cause: SyntaxError) -> Self {
        const SHOWN: usize = 64;
        let mut excerpt = String::from_utf8_lossy(&pattern[..pattern.len().min(SHOWN)]);
        if pattern.len() > SHOWN {
            excerpt += "…";
        }
        Self::Pattern { operation, excerpt: excerpt.into(), cause }
    }
}
