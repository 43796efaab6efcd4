use crate::{Config, Dialect, SyntaxError};

/// Why a node could not join or write, or why it is stale.
///
/// A write that fails has changed no binding, except with [`OutcomeUnknown`](Self::OutcomeUnknown)
/// and [`NotYetVisible`](Self::NotYetVisible).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The [`Options`](super::Options) cannot work.
    #[error("invalid etcd options: {reason}")]
    #[non_exhaustive]
    InvalidOptions {
        /// Which option, and what is wrong with it.
        reason: String,
    },

    /// A pattern is not valid in the table's dialect.
    #[error("invalid pattern in operation {operation}: {cause}")]
    #[non_exhaustive]
    Pattern {
        /// The operation's index in its batch.
        operation: usize,
        /// What is wrong with the pattern.
        cause: SyntaxError,
    },

    /// The batch changes over 6,000 bindings, clears over 20,000, or does not fit etcd's
    /// [`--max-txn-ops`](super::Options::with_max_txn_ops) even as nested transactions.
    #[error("the batch needs {needed} operations, over the limit of {limit} in one transaction")]
    #[non_exhaustive]
    TooManyOperations {
        /// How many it needs at least.
        needed: usize,
        /// The limit that it passes.
        limit: usize,
    },

    /// The batch does not fit in one etcd request.
    #[error(
        "the batch needs up to {needed} bytes, over the limit of {limit} a request \
         (etcd's --max-request-bytes)"
    )]
    #[non_exhaustive]
    TooManyBytes {
        /// An upper bound on the size of the request.
        needed: usize,
        /// The limit in the node's options.
        limit: usize,
    },

    /// The batch would take the table past this node's
    /// [`with_max_bindings`](Config::with_max_bindings).
    #[error("the batch would leave {bindings} bindings, over this node's limit of {limit}")]
    #[non_exhaustive]
    TooManyBindings {
        /// How many there would be.
        bindings: usize,
        /// The limit in the node's options.
        limit: usize,
    },

    /// The prefix holds a format that this release does not know, such as a newer one.
    #[error("the table in etcd has the format \"{found}\", and this release reads \"{supported}\"")]
    #[non_exhaustive]
    UnknownFormat {
        /// The start of the stored format record, escaped for printing.
        found: String,
        /// The record this node would have written.
        supported: String,
    },

    /// The prefix holds a table in another dialect.
    #[error("the table in etcd holds {stored} patterns, and this node is set to {wanted}")]
    #[non_exhaustive]
    OtherDialect {
        /// The table's dialect.
        stored: Dialect,
        /// The dialect in the node's options.
        wanted: Dialect,
    },

    /// The prefix holds a table with other limits on patterns.
    #[error(
        "the table in etcd allows patterns of {}, and this node is set to {}",
        pattern_limits(.stored),
        pattern_limits(.wanted)
    )]
    #[non_exhaustive]
    OtherLimits {
        /// A configuration with the table's dialect, symbols and limits.
        stored: Config,
        /// The configuration in the node's options.
        wanted: Config,
    },

    /// etcd turned the request down, for example for a wrong password or a missing permission.
    #[error("etcd refused the request: {reason}")]
    #[non_exhaustive]
    Refused {
        /// etcd's own words.
        reason: String,
    },

    /// etcd could not be reached in time, or the node was still catching up with it.
    #[error("etcd is unavailable: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The latest obstacle.
        reason: String,
    },

    /// The write was sent and not confirmed. It may have been applied, whole, or may yet be, but never
    /// after a later write or `sync` of this node has succeeded.
    #[error("the outcome of the write is unknown, it may or may not take effect: {reason}")]
    #[non_exhaustive]
    OutcomeUnknown {
        /// What came in place of a confirmation.
        reason: String,
    },

    /// etcd committed the write, but this node did not catch up with it in time.
    #[error("etcd committed the write at revision {revision}, but this node does not show it yet")]
    #[non_exhaustive]
    NotYetVisible {
        /// The write is visible once [`Status::revision`](super::Status::revision) reaches this.
        revision: u64,
    },

    /// The local router cannot hold the table.
    #[error("the local router refused etcd's table: {cause}")]
    #[non_exhaustive]
    Router {
        /// The router's refusal.
        cause: crate::Error,
    },

    /// The node has left, or the Tokio runtime it joined on has shut down.
    #[error("the node has stopped following etcd")]
    Stopped,

    /// A group's name is empty, or longer than a pattern may be.
    #[error("invalid group name in operation {operation}: {cause}")]
    #[non_exhaustive]
    Group {
        /// The operation's index in its batch.
        operation: usize,
        /// What is wrong with the name.
        cause: SyntaxError,
    },

    /// The batch would take a destination past this node's
    /// [`with_max_bindings_per_destination`](Config::with_max_bindings_per_destination).
    #[error(
        "the destination of operation {operation} would have {bindings} bindings, \
         over this node's limit of {limit} per destination"
    )]
    #[non_exhaustive]
    TooManyBindingsPerDestination {
        /// The index in its batch of the last operation that gives the destination a binding.
        operation: usize,
        /// How many it would have.
        bindings: usize,
        /// The limit in the node's options.
        limit: usize,
    },

    /// The prefix holds a table whose patterns are spelt with other
    /// [symbols](Config::with_symbols).
    #[error(
        "the table in etcd spells patterns with {}, and this node is set to {}",
        symbols(.stored),
        symbols(.wanted)
    )]
    #[non_exhaustive]
    OtherSymbols {
        /// A configuration with the table's dialect, symbols and limits.
        stored: Box<Config>,
        /// The configuration in the node's options.
        wanted: Box<Config>,
    },
}

fn symbols(config: &Config) -> String {
    let (separator, one, many) = config.symbols();
    format!("the separator `{}` and the wildcards `{one}` and `{many}`", char::from(separator))
}

fn pattern_limits(config: &Config) -> String {
    format!("{} bytes and {} words", config.syntax.max_bytes, config.syntax.max_words)
}

impl Error {
    pub(super) fn invalid_options(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::InvalidOptions { reason }
    }

    pub(super) fn unavailable(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::Unavailable { reason }
    }
}
