//! The files that the commands ask about, and the options that say how to read them.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use topicswap::{Config, Dialect};

use crate::contents::Contents;
use crate::dialect::{self, Syntax};
use crate::model::Fields;
use crate::publisher::{Entrance, Publisher};
use crate::text::{self, Code};
use crate::{bindings_file, definitions};

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The pattern syntax of a bindings file [default: amqp, unless the file is plainly in another]
    #[arg(long, value_parser = dialect::parser(), ignore_case = true)]
    pub dialect: Option<Dialect>,

    /// Keep the dialect's rules, but spell them otherwise, as in --symbols : '*' '**'
    #[arg(long, num_args = 3, action = clap::ArgAction::Set, value_names = ["SEPARATOR", "ONE", "MANY"])]
    pub symbols: Vec<String>,

    /// The exchange to publish to ("" is the default exchange); needed if there are several
    #[arg(long, value_name = "NAME", help_heading = "Definitions")]
    pub exchange: Option<String>,

    /// The virtual host; needed to publish if there are several
    #[arg(long, value_name = "NAME", help_heading = "Definitions")]
    pub vhost: Option<String>,

    /// The message's headers, as a JSON object; CC and BCC hold further keys
    #[arg(long, value_name = "JSON", help_heading = "Definitions")]
    pub headers: Option<String>,
}

impl Options {
    /// Reads a file, and finds the exchange in it that the options name.
    pub fn open(&self, path: &Path) -> Result<Entrance> {
        let contents = self.parse(path, &text::read(path)?, false)?;
        contents.warn_of_faults();
        self.entrance(contents)
    }

    /// For a command whose success lets a change through, and which a failed export must not pass.
    pub fn load_unless_empty(&self, path: &Path) -> Result<&'static Contents> {
        let contents = self.parse(path, &text::read(path)?, true)?;
        let is_bare = contents.vhosts.get("").is_some_and(|it| it.bindings().next().is_none());
        ensure!(!is_bare, "{} is empty of bindings; did an export fail?", path.display());
        Ok(contents)
    }

    /// What is in a file, not its name, decides between the two kinds.
    fn parse(&self, path: &Path, contents: &str, is_gate: bool) -> Result<&'static Contents> {
        let file = path.display();
        if text::looks_like_json(contents) || text::has_extension(path, "json") {
            let is_amqp =
                self.dialect.unwrap_or_default() == Dialect::Amqp && self.symbols.is_empty();
            ensure!(
                is_amqp,
                "{file} holds definitions, which are always AMQP: drop --dialect and --symbols"
            );
            return definitions::parse(contents).with_context(|| file.to_string());
        }
        let is_plain = self.exchange.is_none() && self.vhost.is_none() && self.headers.is_none();
        ensure!(
            is_plain,
            "{file} is a bindings file, which has no --exchange, --vhost or --headers"
        );
        let (shown, fix) = (Code(contents.trim()), "If it is a binding, put a tab in it");
        let is_failure = is_message(contents, is_gate);
        ensure!(!is_failure, "{file} holds only {shown}; did an export fail? {fix}");
        let mut config = self.dialect.map_or_else(Config::default, Config::new);
        if let [separator, one, many] = &self.symbols[..] {
            let &[separator] = separator.as_bytes() else { bail!("a separator is one ASCII mark") };
            config = config.with_symbols(separator, one, many).context("invalid --symbols")?;
        }
        bindings_file::parse(path, contents, Syntax::new(config))
    }

    pub fn entrance(&self, contents: &'static Contents) -> Result<Entrance> {
        let publisher = Publisher::new(contents.choose_vhost(self.vhost.as_deref())?)?;
        Entrance::new(publisher, self.exchange.as_deref(), parse_headers(self.headers.as_deref())?)
    }
}

/// Whether `contents` is two words that read as a message, such as `Not found.` or `Bad Gateway`.
/// If a command `is_gate`, it also refuses those that only may be one.
fn is_message(contents: &str, is_gate: bool) -> bool {
    const FAILURES: [&str; 5] = ["denied", "refused", "failed", "found", "unavailable"];
    let Some((first, last)) = contents.trim().split_once(' ') else { return false };
    let is_title = !first.starts_with(char::is_lowercase) && last.starts_with(char::is_uppercase);
    let is_prose = is_title || last.ends_with(['.', '!']) || (is_gate && FAILURES.contains(&last));
    is_prose && first.chars().all(char::is_alphanumeric) && !last.contains(['\t', '\n'])
}

pub fn parse_headers(json: Option<&str>) -> Result<Fields> {
    serde_json::from_str(json.unwrap_or("{}")).map_err(|error| {
        let error = text::shorten(&error.to_string(), 200);
        anyhow!(r#"invalid headers: expected a JSON object such as {{"format": "pdf"}}: {error}"#)
    })
}
