//! The format record, which says how to read a table.
//!
//! ```text
//! topicswap/1 <amqp|mqtt|nats>[ max-bytes=<n> max-words=<n>][ separator=<s> one=<s> many=<s>][ groups][ owners]
//! ```
//!
//! Limits and symbols may be left out if they are the dialect's own. No symbol has a space.
//!
//! A node refuses a record that it cannot read to the end. So a table names each of its [`Features`]
//! before it uses it, and a release without that feature refuses the table where it would have left
//! out some of the bindings.

use crate::etcd::error::Error;
use crate::{Config, Dialect};

const GROUPS: &str = " groups";
const OWNERS: &str = " owners";

/// The kinds of keys that a table may have besides plain bindings.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Features {
    /// Memberships of groups.
    pub groups: bool,
    /// Claims, and the records of their owners.
    pub owners: bool,
}

impl Features {
    pub fn union(self, other: Self) -> Self {
        Self { groups: self.groups || other.groups, owners: self.owners || other.owners }
    }
}

/// A format record that suits this node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Format {
    /// The part before the features, spelt as it is stored: older releases compare it byte for byte.
    syntax: String,
    pub features: Features,
}

impl Format {
    /// The record of a new table.
    pub fn new(config: &Config) -> Self {
        let has_own_limits = limits(config) != limits(&Config::new(config.dialect()));
        Self { syntax: spell(config, has_own_limits), features: Features::default() }
    }

    /// Refuses a record whose table a node with `config` would read differently.
    pub fn read(record: &[u8], config: &Config) -> Result<Self, Error> {
        const SHOWN_BYTES: usize = 64;
        let Some((format, stored)) = str::from_utf8(record).ok().and_then(parse) else {
            let found = record[..record.len().min(SHOWN_BYTES)].escape_ascii().to_string();
            return Err(Error::UnknownFormat { found, supported: Self::new(config).record() });
        };
        if stored.dialect() != config.dialect() {
            Err(Error::OtherDialect { stored: stored.dialect(), wanted: config.dialect() })
        } else if stored.symbols() != config.symbols() {
            Err(Error::OtherSymbols { stored: stored.into(), wanted: config.clone().into() })
        } else if limits(&stored) != limits(config) {
            Err(Error::OtherLimits { stored, wanted: config.clone() })
        } else {
            Ok(format)
        }
    }

    pub fn with(&self, features: Features) -> Self {
        Self { syntax: self.syntax.clone(), features: self.features.union(features) }
    }

    pub fn record(&self) -> String {
        let groups = if self.features.groups { GROUPS } else { "" };
        let owners = if self.features.owners { OWNERS } else { "" };
        [&self.syntax, groups, owners].concat()
    }
}

fn limits(config: &Config) -> (u32, u32) {
    (config.syntax.max_bytes, config.syntax.max_words)
}

fn spell(config: &Config, names_limits: bool) -> String {
    let mut text = String::from(match config.dialect() {
        Dialect::Amqp => "topicswap/1 amqp",
        Dialect::Mqtt => "topicswap/1 mqtt",
        Dialect::Nats => "topicswap/1 nats",
    });
    if names_limits {
        let (bytes, words) = limits(config);
        text += &format!(" max-bytes={bytes} max-words={words}");
    }
    if config.symbols() != Config::new(config.dialect()).symbols() {
        let (separator, one, many) = config.symbols();
        text += &format!(" separator={} one={one} many={many}", char::from(separator));
    }
    text
}

/// Accepts only what [`spell`] writes, followed by features.
fn parse(record: &str) -> Option<(Format, Config)> {
    let strip =
        |text, word| str::strip_suffix(text, word).map_or((text, false), |rest| (rest, true));
    let (rest, owners) = strip(record, OWNERS);
    let (syntax, groups) = strip(rest, GROUPS);
    let field = |name| syntax.split(' ').find_map(|field| field.strip_prefix(name));

    let limits = field("max-bytes=").zip(field("max-words="));
    let config = [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats].into_iter().find_map(|dialect| {
        let mut config = Config::new(dialect);
        if let Some((bytes, words)) = limits {
            config = config.with_max_bytes(bytes.parse().ok()?).with_max_words(words.parse().ok()?);
        }
        if let Some(&[separator]) = field("separator=").map(str::as_bytes) {
            config = config.with_symbols(separator, field("one=")?, field("many=")?).ok()?;
        }
        (spell(&config, limits.is_some()) == syntax).then_some(config)
    })?;
    Some((Format { syntax: syntax.into(), features: Features { groups, owners } }, config))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_to_its_end_and_keeps_its_spelling() {
        let nats = Config::new(Dialect::Nats);
        let wide = nats.clone().with_max_words(300);
        assert_eq!(Format::new(&wide).record(), "topicswap/1 nats max-bytes=4096 max-words=300");
        let awkward = nats.clone().with_symbols(b'-', "many=", "groups").unwrap();
        for (record, config) in [
            ("topicswap/1 nats separator=- one=many= many=groups", &awkward),
            ("topicswap/1 nats", &nats),
            ("topicswap/1 nats owners", &nats),
            ("topicswap/1 nats max-bytes=4096 max-words=256 groups", &nats),
            ("topicswap/1 nats max-bytes=4096 max-words=300 groups owners", &wide),
        ] {
            assert_eq!(Format::read(record.as_bytes(), config).unwrap().record(), record);
        }
        for record in [
            "topicswap/1 nats ",
            "topicswap/1 nats owners groups",
            "topicswap/1 nats separator=/ one=*",
            "topicswap/1 nats separator=/ one=* many=*",
            "topicswap/1 nats groups novelty",
            "topicswap/1 nats max-words=300",
            "topicswap/1 nats max-bytes=4096",
            "topicswap/1 nats max-bytes=4096 max-words=+300",
            "topicswap/1 nats max-bytes=65536 max-words=300",
            "topicswap/2 nats max-bytes=4096 max-words=300",
        ] {
            let outcome = Format::read(record.as_bytes(), &wide);
            assert!(matches!(outcome, Err(Error::UnknownFormat { .. })), "{record}");
        }
    }
}
