//! A router's settings, and checking text against them without a router.

use crate::syntax::{Dialect, Pattern, Syntax, SyntaxError};
use crate::table::Threads;

/// A router's dialect and limits.
///
/// | Limit | Default |
/// |---|---|
/// | Bytes in a key or a pattern | 255 (AMQP), 65,535 (MQTT), 4,096 (NATS) |
/// | Words in a key or a pattern | 256 |
/// | Bindings | none |
/// | Bindings of one destination | none |
/// | Submitted operations that wait | 65,536 |
///
/// ```
/// use topicswap::{Config, Dialect, Error, Router};
///
/// let router: Router<u32> = Router::with_config(Config::new(Dialect::Nats).with_max_bindings(1));
/// router.bind("orders.>", 1)?;
/// assert!(matches!(router.bind("audit.>", 2), Err(Error::TooManyBindings { limit: 1, .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Config {
    pub(crate) syntax: Syntax,
    pub(crate) max_bindings: usize,
    pub(crate) max_per_destination: usize,
    pub(crate) max_pending: usize,
    pub(crate) commit_threads: Threads,
    pub(crate) uses_thread_cache: bool,
}

impl Config {
    /// The default limits of `dialect`.
    pub const fn new(dialect: Dialect) -> Self {
        Self {
            syntax: Syntax::new(dialect),
            max_bindings: usize::MAX,
            max_per_destination: usize::MAX,
            max_pending: 65_536,
            commit_threads: Threads::Own,
            uses_thread_cache: true,
        }
    }

    /// Keeps the dialect's rules, and spells them with another separator and other wildcards: `one`
    /// for exactly one word, and `many` for a run of words. The dialect's own symbols become text.
    ///
    /// ```
    /// use topicswap::{Config, Dialect, Router};
    ///
    /// let paths: Router<u32> = Router::with_config(Config::new(Dialect::Amqp).with_symbols(b'/', "*", "**")?);
    /// paths.bind("src/**/mod.rs", 1)?;
    /// assert!(paths.has_match("src/trie/read/mod.rs")?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`SyntaxError::InvalidSymbols`] unless the separator is an ASCII punctuation mark, and the
    /// wildcards are two different texts of 1 to 7 bytes without it, white space or control
    /// characters. No symbol may have a `$`.
    pub fn with_symbols(
        mut self,
        separator: u8,
        one: &str,
        many: &str,
    ) -> Result<Self, SyntaxError> {
        self.syntax.grammar = self.syntax.grammar.respelt(separator, one, many)?;
        self.syntax.is_dialect_assumed = false;
        Ok(self)
    }

    /// Limits the bytes in a key or a pattern.
    pub const fn with_max_bytes(mut self, bytes: u16) -> Self {
        self.syntax.max_bytes = bytes as u32;
        self
    }

    /// Limits the words in a key or a pattern.
    pub const fn with_max_words(mut self, words: u16) -> Self {
        self.syntax.max_words = words as u32;
        self
    }

    /// Refuses any batch that would leave the router with more bindings than this.
    pub const fn with_max_bindings(mut self, bindings: usize) -> Self {
        self.max_bindings = bindings;
        self
    }

    /// Refuses any batch that would leave one destination with more bindings than this, in groups
    /// or not. The check is part of the commit, so no race gets past it. Replacing a value always
    /// has room.
    ///
    /// ```
    /// use topicswap::{Config, Error, Router};
    ///
    /// let router: Router<&str> = Router::with_config(Config::default().with_max_bindings_per_destination(1));
    /// router.bind("order.#", "ann")?;
    /// router.bind("order.#", "bob")?;
    /// let refused = router.bind("invoice.#", "ann");
    /// assert!(matches!(refused, Err(Error::TooManyBindingsPerDestination { limit: 1, .. })));
    /// # Ok::<(), Error>(())
    /// ```
    pub const fn with_max_bindings_per_destination(mut self, bindings: usize) -> Self {
        self.max_per_destination = bindings;
        self
    }

    /// Limits the operations that [`Router::submit`](crate::Router::submit) lets wait. An empty
    /// queue takes one batch of any size.
    pub const fn with_max_pending(mut self, operations: usize) -> Self {
        self.max_pending = operations;
        self
    }

    /// Whether [`Router::commit`](crate::Router::commit) may prepare a batch of over 4,096 operations
    /// on rayon's threads. By default it does not.
    ///
    /// That pays only if a destination's `Hash` is slow. Such a commit waits for whatever else the
    /// pool is running.
    pub const fn with_rayon(mut self, allowed: bool) -> Self {
        self.commit_threads = if allowed { Threads::Pool } else { Threads::Own };
        self
    }

    /// Whether `route`, `matches` and `has_match` remember their answers, as they do by default.
    ///
    /// Each thread that routes has one cache for all routers, which grows to at most 4 MiB. Say no
    /// in a program that cannot spare that memory, or to time the walk through the trie. The
    /// answers are the same either way.
    pub const fn with_thread_cache(mut self, enabled: bool) -> Self {
        self.uses_thread_cache = enabled;
        self
    }

    /// Whether a key may have wildcard characters, as ordinary text that only a pattern's wildcard
    /// matches. AMQP always reads keys so. MQTT by default does not, since the protocol forbids it.
    ///
    /// NATS by default does, as nats-server does: JetStream's clients publish to such subjects. Say
    /// no to check keys as the server does for a client in pedantic mode.
    ///
    /// ```
    /// use topicswap::{Config, Dialect};
    ///
    /// let (nats, key) = (Config::new(Dialect::Nats), "$JS.API.CONSUMER.CREATE.S.C.orders.*");
    /// assert!(nats.check_key(key).is_ok());
    /// assert!(nats.with_wildcards_in_keys(false).check_key(key).is_err());
    /// ```
    pub const fn with_wildcards_in_keys(mut self, allowed: bool) -> Self {
        self.syntax.wildcards_in_keys = allowed;
        self
    }

    /// The syntax of patterns and keys.
    #[must_use]
    pub const fn dialect(&self) -> Dialect {
        self.syntax.grammar.dialect
    }

    /// The separator and the two wildcards, as [`with_symbols`](Self::with_symbols) takes them.
    #[must_use]
    pub fn symbols(&self) -> (u8, &str, &str) {
        let grammar = &self.syntax.grammar;
        (grammar.separator, grammar.one.as_str(), grammar.many.as_str())
    }

    /// Whether `text` is one word that stands only for itself, and so is safe to put in a pattern.
    /// It must not be empty or a wildcard, nor have the separator or anything that the dialect forbids.
    ///
    /// ```
    /// let mqtt = topicswap::Config::new(topicswap::Dialect::Mqtt);
    /// assert!(mqtt.is_word("pump7"));
    /// assert!(!mqtt.is_word("+") && !mqtt.is_word("pump7/#") && !mqtt.is_word(""));
    /// ```
    #[must_use]
    pub fn is_word(&self, text: impl AsRef<[u8]>) -> bool {
        let (text, grammar) = (text.as_ref(), &self.syntax.grammar);
        !text.is_empty()
            && !text.contains(&grammar.separator)
            && grammar.wildcard(text).is_none()
            && self.check_pattern(text).is_ok()
    }

    /// Checks a pattern without binding it.
    ///
    /// # Errors
    /// If a router with this configuration would refuse it.
    pub fn check_pattern(&self, pattern: impl AsRef<[u8]>) -> Result<(), SyntaxError> {
        self.syntax.check_pattern(pattern.as_ref())
    }

    /// Reads a pattern under these limits, where [`Pattern::parse`] has the default ones.
    ///
    /// # Errors
    /// If a router with this configuration would refuse it.
    pub fn parse_pattern(&self, pattern: impl AsRef<[u8]>) -> Result<Pattern, SyntaxError> {
        self.check_pattern(&pattern)?;
        Ok(Pattern::checked(pattern.as_ref().into(), self.syntax))
    }

    /// Checks an MQTT subscription, and splits `$share/GROUP/FILTER` into the group's name and the
    /// real filter. Any other valid pattern, and any in another dialect, comes back with no group.
    ///
    /// Every call that takes a pattern refuses one that still has the prefix.
    ///
    /// ```
    /// use topicswap::{Config, Dialect};
    ///
    /// let mqtt = Config::new(Dialect::Mqtt);
    /// assert_eq!(mqtt.split_shared("$share/pumps/well/+")?, (Some("pumps"), "well/+"));
    /// assert_eq!(mqtt.split_shared("well/+")?, (None, "well/+"));
    /// assert!(mqtt.split_shared("$share/pumps").is_err());
    /// # Ok::<(), topicswap::SyntaxError>(())
    /// ```
    ///
    /// # Errors
    /// If the filter is missing or not valid, or the group's name is empty or has a wildcard.
    /// Offsets and the limit on bytes are about the whole text; the limit on words, the real filter.
    pub fn split_shared<'a>(
        &self,
        filter: &'a str,
    ) -> Result<(Option<&'a str>, &'a str), SyntaxError> {
        self.syntax.split_shared(filter)
    }

    /// Checks a key without routing it.
    ///
    /// # Errors
    /// If a router with this configuration would refuse it.
    pub fn check_key(&self, key: impl AsRef<[u8]>) -> Result<(), SyntaxError> {
        self.syntax.check_key(key.as_ref())
    }
}

/// AMQP, except that a pattern which is plainly MQTT's or NATS's is
/// [refused](SyntaxError::DialectNotChosen), since as AMQP it would match nothing.
impl Default for Config {
    fn default() -> Self {
        let mut config = Self::new(Dialect::default());
        config.syntax.is_dialect_assumed = true;
        config
    }
}
