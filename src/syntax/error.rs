//! Why a text is not valid, or two patterns cannot be compared.

use super::Dialect;
use super::wildcard::Wildcard;

/// Why a pattern or a key is not valid. Offsets count bytes from 0.
///
/// ```
/// use topicswap::{Dialect, Pattern};
///
/// let error = Pattern::parse("barn/#/door", Dialect::Mqtt).unwrap_err();
/// assert_eq!(error.to_string(), "the wildcard `#` at byte 5 must be the last word");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SyntaxError {
    /// More bytes than [`Config::with_max_bytes`](crate::Config::with_max_bytes) allows.
    #[error("{length} bytes is over the limit of {limit} bytes")]
    #[non_exhaustive]
    TooLong {
        /// The text's length.
        length: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// More words than [`Config::with_max_words`](crate::Config::with_max_words) allows.
    #[error("{words} words is over the limit of {limit} words")]
    #[non_exhaustive]
    TooManyWords {
        /// The text's number of words.
        words: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The empty string, in MQTT or NATS.
    #[error("it is empty")]
    Empty,
    /// An empty word, in NATS.
    #[error("the word at byte {offset} is empty")]
    #[non_exhaustive]
    EmptyWord {
        /// Where the word would start.
        offset: usize,
    },
    /// NUL in MQTT, or white space in NATS.
    #[error("the character `{}` at byte {offset} is not allowed", byte.escape_ascii())]
    #[non_exhaustive]
    ForbiddenByte {
        /// Where it is.
        offset: usize,
        /// The byte.
        byte: u8,
    },
    /// Bytes that are not UTF-8, in MQTT.
    #[error("it is not UTF-8 from byte {offset}")]
    #[non_exhaustive]
    NotUtf8 {
        /// Where the valid part ends.
        offset: usize,
    },
    /// A wildcard in a key, where
    /// [`Config::with_wildcards_in_keys`](crate::Config::with_wildcards_in_keys) is off.
    #[error("the wildcard `{spelling}` at byte {offset} is allowed only in a pattern")]
    #[non_exhaustive]
    WildcardInKey {
        /// Where it is.
        offset: usize,
        #[doc(hidden)]
        spelling: Wildcard,
    },
    /// A wildcard that shares its word with other characters, in MQTT.
    #[error("the wildcard `{spelling}` at byte {offset} must be a whole word")]
    #[non_exhaustive]
    PartialWildcard {
        /// Where it is.
        offset: usize,
        #[doc(hidden)]
        spelling: Wildcard,
    },
    /// MQTT's `#` or NATS's `>` before the last word.
    #[error("the wildcard `{spelling}` at byte {offset} must be the last word")]
    #[non_exhaustive]
    WildcardNotLast {
        /// Where it is.
        offset: usize,
        #[doc(hidden)]
        spelling: Wildcard,
    },
    /// From [`Config::split_shared`](crate::Config::split_shared): `$share/` without a group name
    /// and a filter after it, or with another `$share/`.
    #[error(
        "a shared subscription is `$share/GROUP/FILTER`, with no wildcard in GROUP \
         and no second `$share/`"
    )]
    #[non_exhaustive]
    InvalidShare,
    /// An MQTT shared subscription where a pattern is wanted.
    #[error(
        "`$share/` starts a shared subscription; \
         take it apart with `Config::split_shared`, and use the group and the filter"
    )]
    #[non_exhaustive]
    UnsplitShare,
    /// A pattern that is plainly MQTT's or NATS's, under the default [`Config`](crate::Config).
    #[error(
        "it is written for {dialect}, and no dialect was chosen; use \
         `Config::new(Dialect::{dialect:?})`, or `Dialect::Amqp` to take it as AMQP text"
    )]
    #[non_exhaustive]
    DialectNotChosen {
        /// The dialect that it is written for.
        dialect: Dialect,
    },
    /// From [`Config::with_symbols`](crate::Config::with_symbols): symbols that clash.
    #[error("these symbols cannot be used: {reason}")]
    #[non_exhaustive]
    InvalidSymbols {
        /// What is wrong with them.
        reason: &'static str,
    },
    /// From [`Rewrite::new`](crate::Rewrite::new): a `$1` or `${1}` that names no wildcard.
    #[error("the `$` at byte {offset} must name one of {wildcards} wildcards, counting from `$1`")]
    #[non_exhaustive]
    InvalidReference {
        /// Where it is in the template.
        offset: usize,
        /// How many can be named: those of the pattern, up to 32.
        wildcards: usize,
    },
}

/// Why two patterns were not compared.
///
/// ```
/// use topicswap::{Dialect, Pattern};
///
/// let mqtt = Pattern::parse("barn/#", Dialect::Mqtt)?;
/// let nats = Pattern::parse("barn.>", Dialect::Nats)?;
/// let error = mqtt.covers(&nats).unwrap_err();
/// assert_eq!(error.to_string(), "the patterns are in different dialects, MQTT and NATS");
/// # Ok::<(), topicswap::SyntaxError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompareError {
    /// The patterns describe different kinds of key.
    #[error("the patterns are in different dialects, {left} and {right}")]
    #[non_exhaustive]
    DifferentDialects {
        /// The dialect of the pattern that was asked.
        left: Dialect,
        /// The dialect of the argument.
        right: Dialect,
    },
    /// The answer could take too long to find. For `covers` and `overlaps` that takes an AMQP
    /// pattern of over 1,024 words, so it never happens under the default limits.
    #[error("comparing the patterns could take more than the limit of {limit} steps")]
    #[non_exhaustive]
    TooCostly {
        /// The most comparisons of one word with another that are allowed.
        limit: usize,
    },
    /// The patterns have one dialect, but different [symbols](crate::Config::with_symbols).
    #[error("the patterns are written with different separators or wildcards")]
    #[non_exhaustive]
    DifferentSymbols,
}
