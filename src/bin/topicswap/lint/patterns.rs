//! Rules that judge a pattern by itself.

use topicswap::Dialect;

use super::names;
use super::report::{Report, Site};
use crate::dialect::Syntax;
use crate::mend::is_blank;
use crate::rule::Rule;
use crate::text::Code;

/// RabbitMQ refuses a pattern with more `#` than this, from 4.3.5.
const MOST_HASHES: usize = 2;

/// One pattern under inspection, or a key for the rules that suit both.
pub struct Check<'r, 'a> {
    pub report: &'r mut Report<'a>,
    pub syntax: Syntax,
    pub site: Site<'a>,
    /// The `$share/GROUP/` before the pattern, if any.
    pub share: &'a str,
    pub pattern: &'a str,
}

impl<'a> Check<'_, 'a> {
    pub fn on_topic_exchange(&mut self) {
        self.false_wildcard();
        self.empty_word();
        self.stray_space();
        self.too_many_hashes();
        self.id();
        self.convention();
    }

    pub fn on_direct_exchange(&mut self) {
        self.wildcard_on_direct();
        self.stray_space();
    }

    fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.syntax.words(self.pattern)
    }

    /// Reports a slip, with the mended pattern if there is one.
    fn slip(&mut self, rule: Rule, cause: &str, message: impl FnOnce() -> String, otherwise: &str) {
        let Self { syntax, share, pattern, .. } = *self;
        self.report.add(rule, self.site, cause, || {
            let fix = match syntax.mend(pattern) {
                Some(mended) => {
                    format!("bind {}, or {otherwise}", Code(&format!("{share}{mended}")))
                }
                None => otherwise.to_owned(),
            };
            (message(), fix)
        });
    }

    fn false_wildcard(&mut self) {
        let Self { syntax, pattern, .. } = *self;
        if let Some(word) = self.words().find(|word| syntax.foreign_parts(word).is_some()) {
            let message = || {
                format!(
                    "{} is no wildcard in {}, so it matches only itself",
                    Code(word),
                    syntax.dialect
                )
            };
            let reads_it = |other: &Syntax| {
                *other != syntax
                    && other.has_wildcard(pattern)
                    && other.matches(pattern, &other.sample(pattern))
            };
            let otherwise = match Syntax::ALL
                .into_iter()
                .find(reads_it)
                .filter(|_| self.site.place.vhost.is_none())
            {
                Some(other) => {
                    format!("use `--dialect {}` if the file is in that dialect", other.name)
                }
                None => "name each key in full".to_owned(),
            };
            self.slip(Rule::ForeignWildcard, word, message, &otherwise);
        } else if let Some(word) = self.words().find(|word| syntax.is_partial_wildcard(word)) {
            let message = || {
                format!("{} matches only itself, since a wildcard must be a whole word", Code(word))
            };
            self.slip(Rule::PartialWildcard, word, message, "name each key in full");
        }
    }

    pub fn empty_key(&mut self) {
        self.report.add(Rule::EmptyKey, self.site, "", || {
            (
                "the empty pattern matches only the empty key".to_owned(),
                "bind `#` for every key, or use a fanout exchange".to_owned(),
            )
        });
    }

    fn wildcard_on_direct(&mut self) {
        let syntax = self.syntax;
        if self
            .words()
            .any(|word| syntax.is_wildcard(word) || word.starts_with('*') || word.ends_with('*'))
        {
            self.report.add(Rule::WildcardOnDirect, self.site, self.pattern, || {
                (
                    "a direct exchange compares whole keys, so this matches only a key spelt the same".to_owned(),
                    "use a topic exchange, or bind each key in full".to_owned(),
                )
            });
        }
    }

    fn empty_word(&mut self) {
        let Some(position) = self.words().position(str::is_empty) else { return };
        let cause = match position {
            0 => "starts with a separator",
            _ if position + 1 == self.words().count() => "ends with a separator",
            _ => "has two separators in a row",
        };
        let message =
            || format!("the pattern {cause}, so it matches only keys with an empty word there");
        self.slip(Rule::EmptyWord, cause, message, "fill in the missing word");
    }

    pub fn stray_space(&mut self) {
        let Self { syntax, share, pattern, .. } = *self;
        let Some(word) =
            self.words().find(|word| word.starts_with(is_blank) || word.ends_with(is_blank))
        else {
            return;
        };
        self.report.add(Rule::StraySpace, self.site, word, || {
            let trimmed = syntax.map_words(pattern, |word| word.trim_matches(is_blank));
            let is_valid = syntax.matches(&trimmed, &syntax.sample(&trimmed));
            (
                format!("{} has a space or an invisible character at its edge, which counts in matching", Code(word)),
                if is_valid { format!("write {}", Code(&format!("{share}{trimmed}"))) } else { "remove it".to_owned() },
            )
        });
    }

    fn too_many_hashes(&mut self) {
        let hashes = self.words().filter(|&word| word == "#").count();
        if self.syntax.dialect == Dialect::Amqp && hashes > MOST_HASHES {
            self.report.add(Rule::TooManyHashes, self.site, "", || {
                (
                    format!("the pattern has {hashes} `#`; from 4.3.5 RabbitMQ refuses more than {MOST_HASHES}"),
                    "write `#.#` as `#`, and `*` where there is always one word".to_owned(),
                )
            });
        }
    }

    fn id(&mut self) {
        let Self { syntax, share, pattern, .. } = *self;
        let Some(shape) = names::shape_without_ids(self.pattern) else { return };
        self.report.add(Rule::IdInPattern, self.site, &shape, || {
            let general = syntax.map_words(&shape, |word| if word.contains(names::ID) { syntax.one } else { word });
            let bind = match syntax.matches(&general, &syntax.sample(pattern)) {
                true => Code(&format!("{share}{general}")).to_string(),
                false => "a wildcard".to_owned(),
            };
            (
                format!("the pattern holds an id ({}), so the table grows with every new one", Code(&shape)),
                format!("bind {bind} and read the id from the message, or unbind each id when it is done with"),
            )
        });
    }

    pub fn convention(&mut self) {
        let syntax = self.syntax;
        if self.report.wants(Rule::NamingConvention)
            && let Some(breach) = names::breach_of_convention(syntax, self.pattern)
        {
            self.report.add(Rule::NamingConvention, self.site, breach, || {
                let spell = |name: &str| name.replace('.', syntax.separator);
                (
                    format!("this is not `{}`: {breach}", spell("context.entity.action[.vN]")),
                    format!(
                        "name it like `{}`, for publishers and subscribers together",
                        spell("sales.order.created.v2")
                    ),
                )
            });
        }
    }
}
