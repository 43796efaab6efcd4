//! The three syntaxes of patterns and keys, and the few ways in which they differ.

use std::fmt;

/// The syntax of patterns and keys.
///
/// ```
/// use topicswap::{Config, Dialect, Router};
///
/// let router: Router<u32> = Router::with_config(Config::new(Dialect::Mqtt));
/// router.bind("barn/+/temperature", 1)?;
/// assert!(router.has_match("barn/north/temperature")?);
/// # Ok::<(), topicswap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// RabbitMQ's topic exchange: `.` separates, `*` is one word, `#` zero or more, anywhere.
    #[default]
    Amqp,
    /// MQTT: `/` separates, `+` is one word, a final `#` zero or more. A leading wildcard does not
    /// match a key that starts with `$`.
    Mqtt,
    /// NATS: `.` separates, `*` is one word, a final `>` one or more.
    Nats,
}

impl Dialect {
    /// The ASCII character between the words of a key or a pattern.
    ///
    /// ```
    /// use topicswap::Dialect::Mqtt;
    ///
    /// assert_eq!(&[Mqtt.single_wildcard(), Mqtt.separator(), Mqtt.multi_wildcard()], b"+/#");
    /// ```
    #[inline]
    #[must_use]
    pub const fn separator(self) -> u8 {
        match self {
            Self::Amqp | Self::Nats => b'.',
            Self::Mqtt => b'/',
        }
    }

    /// The ASCII character that, as a whole word of a pattern, stands for exactly one word.
    #[inline]
    #[must_use]
    pub const fn single_wildcard(self) -> u8 {
        match self {
            Self::Amqp | Self::Nats => b'*',
            Self::Mqtt => b'+',
        }
    }

    /// The ASCII character that, as a whole word of a pattern, stands for a run of words.
    #[inline]
    #[must_use]
    pub const fn multi_wildcard(self) -> u8 {
        match self {
            Self::Amqp | Self::Mqtt => b'#',
            Self::Nats => b'>',
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amqp => "AMQP",
            Self::Mqtt => "MQTT",
            Self::Nats => "NATS",
        })
    }
}
