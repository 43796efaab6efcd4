//! A pattern that has been checked, for callers that compare or match patterns without a router.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::algebra::{self, MAX_COMPARISONS, Terms};
use super::captures::{Run, capture, count_wildcards};
use super::intersection::intersection;
use super::{CompareError, Dialect, Grammar, Syntax, SyntaxError, Token, tokens};

/// A valid pattern, on its own: for retained messages, permissions and listings.
///
/// Two patterns are equal when their text, dialect and symbols are. `#` and `#.#` match the same keys, and
/// so [cover](Self::covers) each other, but are not equal.
///
/// ```
/// use topicswap::{Dialect, Pattern};
///
/// let pattern = Pattern::parse("order.*.eu", Dialect::Amqp)?;
/// assert_eq!(pattern.to_string(), "order.*.eu");
/// assert!(pattern.matches("order.created.eu")?);
/// # Ok::<(), topicswap::SyntaxError>(())
/// ```
#[derive(Clone)]
pub struct Pattern {
    text: Box<[u8]>,
    pub(super) syntax: Syntax,
}

impl Pattern {
    /// Reads a pattern under the dialect's default limits.
    ///
    /// # Errors
    /// If a router of that dialect would refuse it.
    pub fn parse(text: impl AsRef<[u8]>, dialect: Dialect) -> Result<Self, SyntaxError> {
        let (text, syntax) = (text.as_ref(), Syntax::new(dialect));
        syntax.check_pattern(text)?;
        Ok(Self::checked(text.into(), syntax))
    }

    /// Wraps `text`, which the caller has checked against `syntax`.
    pub(crate) fn checked(text: Box<[u8]>, syntax: Syntax) -> Self {
        Self { text, syntax }
    }

    /// The pattern exactly as it was written.
    #[must_use]
    pub fn as_bytes(&self) -> &[u8] {
        &self.text
    }

    /// Whether a router would send `key` to a destination bound with this pattern.
    ///
    /// ```
    /// use topicswap::{Dialect, Pattern};
    ///
    /// let filter = Pattern::parse("+/door/#", Dialect::Mqtt)?;
    /// assert!(filter.matches("barn/door")?);
    /// assert!(!filter.matches("$SYS/door")?);
    /// assert!(filter.matches("barn/+").is_err());
    /// # Ok::<(), topicswap::SyntaxError>(())
    /// ```
    ///
    /// # Errors
    /// If the key is not valid. A pattern applies the limits of the router or the `Config` that it
    /// came from, and otherwise the dialect's defaults.
    pub fn matches(&self, key: impl AsRef<[u8]>) -> Result<bool, SyntaxError> {
        let key = key.as_ref();
        self.syntax.check_key(key)?;
        Ok(algebra::matches(&self.terms(), key, self.syntax.grammar))
    }

    /// The words of `key` that each wildcard took, in the order of the wildcards, or `None` if the
    /// pattern does not match.
    ///
    /// Where several `#` could share the words in different ways, each takes as few as it can, from
    /// left to right. The cost is at most the product of the two numbers of words.
    ///
    /// ```
    /// use topicswap::{Dialect, Pattern};
    ///
    /// let pattern = Pattern::parse("order.*.#", Dialect::Amqp)?;
    /// let taken = pattern.captures("order.paid.eu.v2")?.unwrap();
    /// assert_eq!(taken[0], [b"paid"]);
    /// assert_eq!(taken[1], [b"eu", b"v2"]);
    /// assert_eq!(pattern.captures("invoice.paid")?, None);
    /// # Ok::<(), topicswap::SyntaxError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`matches`](Self::matches).
    pub fn captures<'k, K: AsRef<[u8]> + ?Sized>(
        &self,
        key: &'k K,
    ) -> Result<Option<Vec<Vec<&'k [u8]>>>, SyntaxError> {
        let key = key.as_ref();
        self.syntax.check_key(key)?;
        let (tokens, grammar) = (self.tokens(), self.syntax.grammar);
        let mut runs = vec![Run::default(); count_wildcards(&tokens, grammar)];
        let is_match = capture((&self.text, &tokens), key, grammar, &mut runs);
        let words = |run: Run| match run.place() {
            Some(place) => key[place].split(|&byte| byte == grammar.separator).collect(),
            None => Vec::new(),
        };
        Ok(is_match.then(|| runs.into_iter().map(words).collect()))
    }

    /// Whether this pattern matches every key that `other` does: may a client that is allowed
    /// this subscribe to that?
    ///
    /// The answer is exact over the dialect's valid keys, with no limit on their length.
    ///
    /// ```
    /// use topicswap::{Dialect, Pattern};
    ///
    /// let amqp = |text| Pattern::parse(text, Dialect::Amqp);
    /// assert!(amqp("order.#")?.covers(&amqp("order.*.eu")?)?);
    /// assert!(!amqp("order.*")?.covers(&amqp("order.#")?)?);
    /// assert!(amqp("*.#")?.covers(&amqp("#.eu")?)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the dialects or symbols differ, or the patterns are [too long](CompareError::TooCostly) to compare.
    pub fn covers(&self, other: &Self) -> Result<bool, CompareError> {
        let grammar = self.shared_grammar(other)?;
        algebra::covers(&self.terms(), &other.terms(), grammar, MAX_COMPARISONS)
    }

    /// Whether some key matches both patterns: could this subscription see a forbidden topic?
    ///
    /// The answer is exact over the dialect's valid keys, with no limit on their length.
    ///
    /// ```
    /// use topicswap::{Dialect, Pattern};
    ///
    /// let nats = |text| Pattern::parse(text, Dialect::Nats);
    /// assert!(nats("*.salary")?.overlaps(&nats("staff.>")?)?);
    /// assert!(!nats("staff")?.overlaps(&nats("staff.>")?)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the dialects or symbols differ, or the patterns are [too long](CompareError::TooCostly) to compare.
    pub fn overlaps(&self, other: &Self) -> Result<bool, CompareError> {
        let grammar = self.shared_grammar(other)?;
        algebra::overlaps(&self.terms(), &other.terms(), grammar, MAX_COMPARISONS)
    }

    /// Patterns that together match exactly the keys which match both: what may a client that
    /// subscribes to that be sent, if it is allowed only this?
    ///
    /// There is none if the two do not [overlap](Self::overlaps), and at most one in MQTT and NATS.
    /// In AMQP there can be several, sorted, and they may overlap each other. They have this
    /// pattern's limits for keys, but may themselves be longer than those allow.
    ///
    /// ```
    /// use topicswap::{Dialect, Pattern};
    ///
    /// let amqp = |text| Pattern::parse(text, Dialect::Amqp);
    /// assert_eq!(amqp("order.#")?.intersection(&amqp("*.*.eu")?)?, [amqp("order.*.eu")?]);
    /// assert_eq!(amqp("a.#")?.intersection(&amqp("#.a")?)?, [amqp("a")?, amqp("a.#.a")?]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the dialects or symbols differ, or if AMQP patterns with many `#` can be interleaved in
    /// [too many ways](CompareError::TooCostly) to list.
    pub fn intersection(&self, other: &Self) -> Result<Vec<Self>, CompareError> {
        let texts = intersection(&self.terms(), &other.terms(), self.shared_grammar(other)?)?;
        Ok(texts.into_iter().map(|text| Self::checked(text.into(), self.syntax)).collect())
    }

    fn shared_grammar(&self, other: &Self) -> Result<Grammar, CompareError> {
        match (self.dialect(), other.dialect()) {
            (left, right) if left != right => Err(CompareError::DifferentDialects { left, right }),
            _ if self.syntax.grammar != other.syntax.grammar => Err(CompareError::DifferentSymbols),
            _ => Ok(self.syntax.grammar),
        }
    }

    fn dialect(&self) -> Dialect {
        self.syntax.grammar.dialect
    }

    fn terms(&self) -> Terms<'_> {
        algebra::terms(&self.text, self.syntax.grammar)
    }

    pub(super) fn tokens(&self) -> SmallVec<[Token; 8]> {
        let mut all = SmallVec::new();
        tokens(&self.text, self.syntax.grammar, |token| all.push(token));
        all
    }

    /// What patterns are compared by. It leaves out the limits, so that a listed pattern equals the
    /// same one parsed.
    fn identity(&self) -> (&[u8], Grammar) {
        (&self.text, self.syntax.grammar)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Pattern {}

impl PartialOrd for Pattern {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Pattern {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl AsRef<[u8]> for Pattern {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}

/// Bytes that are not UTF-8 show as U+FFFD; [`Pattern::as_bytes`] has them all.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.text))
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pattern({}, \"{}\")", self.dialect(), self.text.escape_ascii())
    }
}
