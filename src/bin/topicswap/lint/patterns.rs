//! Rules that judge a pattern by itself.

use std::fmt::Display;

use topicswap::Dialect;

use super::names;
use crate::dialect::{self, SYNTAXES, Syntax};
use crate::findings::{Report, Site};
use crate::rule::Rule;
use crate::text::{Code, Str, is_blank};

/// One pattern under inspection, or a key for the rules that suit both.
pub struct Check<'r> {
    pub report: &'r mut Report,
    pub syntax: Syntax,
    pub site: Site,
    /// The `$share/GROUP/` before the pattern, if any.
    pub share: Str,
    pub pattern: Str,
    /// RabbitMQ's MQTT plugin may publish there. It turns `/a/b` into `.a.b`.
    pub has_mqtt: bool,
}

impl Check<'_> {
    pub fn on_topic_exchange(&mut self) {
        self.false_wildcard();
        self.empty_word();
        self.key_list();
        self.stray_space();
        self.id();
        self.convention();
    }

    pub fn on_direct_exchange(&mut self) {
        self.wildcard_on_direct();
        self.key_list();
        self.stray_space();
    }

    fn words(&self) -> impl Iterator<Item = Str> + use<> {
        self.syntax.words(self.pattern)
    }

    fn add(&mut self, rule: Rule, cause: &str, message: impl Display, fix: impl Display) {
        self.report.add(rule, self.site, cause, message, fix);
    }

    /// Another pattern, as it would be written in place of this one.
    fn show(&self, pattern: &str) -> String {
        Code(&format!("{}{pattern}", self.share)).to_string()
    }

    /// The fix for a slip: the mended pattern if there is one. If it `keeps_start`, an MQTT topic's
    /// leading separator stays.
    fn mended_or(&self, otherwise: &str, keeps_start: bool) -> String {
        let Some(mended) = self.syntax.mend(self.pattern) else { return otherwise.to_owned() };
        let is_mqtt = self.has_mqtt || self.syntax.dialect == Dialect::Mqtt;
        let is_kept = keeps_start && is_mqtt && self.pattern.starts_with(['.', '/']);
        let start = if is_kept { self.syntax.separator } else { "" };
        format!("bind {}, or {otherwise}", self.show(&format!("{start}{mended}")))
    }

    fn false_wildcard(&mut self) {
        const IN_FULL: &str = "name each key in full";
        let Self { syntax, pattern, .. } = *self;
        if let Some(word) = self.words().find(|word| syntax.foreign_parts(word).is_some()) {
            let (shown, dialect) = (Code(word), syntax.dialect);
            let message = format!("{shown} is no wildcard in {dialect}, so it matches only itself");
            let reads_it = |other: &&Syntax| {
                **other != syntax && other.has_wildcard(pattern) && other.parse(pattern).is_some()
            };
            let other = SYNTAXES.iter().find(reads_it).filter(|_| self.site.place.vhost.is_none());
            let option = other.map(|it| format!("use `{}`", dialect::option(it.dialect)));
            let fix = self.mended_or(option.as_deref().unwrap_or(IN_FULL), true);
            self.add(Rule::ForeignWildcard, word, message, fix);
        } else if let Some(word) = self.words().find(|word| syntax.is_partial_wildcard(word)) {
            let message = format!("{} matches only itself: a wildcard is a whole word", Code(word));
            let separate = syntax.likely_separator(word).map(|it| {
                format!(
                    "separate words with `{}` in keys too, or give --symbols for `{it}`",
                    syntax.separator
                )
            });
            let fix = self.mended_or(separate.as_deref().unwrap_or(IN_FULL), true);
            self.add(Rule::PartialWildcard, word, message, fix);
        } else if pattern.starts_with("$share/") && self.site.place.vhost.is_none() {
            self.add(Rule::SharePrefix, "", "only MQTT shares so", "use `--dialect mqtt`");
        } else if self.has_mqtt && pattern.contains('/') && !pattern.contains('.') {
            let message = "the MQTT plugin publishes a topic with `.` for each `/`, so no such topic matches this";
            let fix =
                format!("for MQTT clients, also bind {}", self.show(&pattern.replace('/', ".")));
            self.add(Rule::MqttSeparator, pattern, message, fix);
        }
    }

    pub fn empty_key(&mut self) {
        let fix = format!("bind `{}` for every key, or use a fanout exchange", self.syntax.many);
        self.add(Rule::EmptyKey, "", "the empty pattern matches only the empty key", fix);
    }

    fn wildcard_on_direct(&mut self) {
        let is_wild = |word: &str| word == "#" || word.starts_with('*') || word.ends_with('*');
        if self.words().any(is_wild) {
            let message =
                "a direct exchange compares whole keys, so this matches only a key spelt the same";
            let fix = "use a topic exchange, or bind each key in full";
            self.add(Rule::WildcardOnDirect, self.pattern, message, fix);
        }
    }

    fn key_list(&mut self) {
        if !self.syntax.listed(self.pattern).is_empty() {
            let message =
                "a comma, bar or semicolon is ordinary text, so this is one pattern and not a list";
            self.add(Rule::KeyList, self.pattern, message, "make a binding for each key");
        }
    }

    /// MQTT topics have empty words on purpose, above all at the start.
    fn empty_word(&mut self) {
        let mut words = self.words().enumerate().skip(usize::from(self.has_mqtt));
        let Some((position, _)) = words.find(|(_, word)| word.is_empty()) else { return };
        let cause = match position {
            0 => "starts with a separator",
            _ if position + 1 == self.words().count() => "ends with a separator",
            _ => "has two separators in a row",
        };
        let message =
            format!("the pattern {cause}, so it matches only keys with an empty word there");
        let is_mqtt = self.has_mqtt || self.syntax.dialect == Dialect::Mqtt;
        let keep = if is_mqtt { "keep it for MQTT topics like it; for others, also " } else { "" };
        let fix = self.mended_or("fill in the missing word", position > 0);
        self.add(Rule::EmptyWord, cause, message, format!("{keep}{fix}"));
    }

    pub fn stray_space(&mut self) {
        let Self { syntax, pattern, .. } = *self;
        let Some(word) = self.words().find(|word| word.trim_matches(is_blank) != *word) else {
            return;
        };
        let trimmed = syntax.map_words(pattern, |word| word.trim_matches(is_blank));
        let message = format!("{} has a space or an invisible character at its edge", Code(word));
        let fix = format!("write {}, for publishers and subscribers together", self.show(&trimmed));
        let fix = if syntax.parse(&trimmed).is_some() { &fix } else { "remove it" };
        self.add(Rule::StraySpace, word, message, fix);
    }

    fn id(&mut self) {
        let Self { syntax, pattern, .. } = *self;
        let Some(shape) = names::shape_without_ids(pattern) else { return };
        let general = syntax
            .map_words(&shape, |word| if word.contains(names::ID) { syntax.one } else { word });
        let (wide, narrow) = (syntax.parse(&general), syntax.parse(pattern));
        let is_wider = wide.zip(narrow).is_some_and(|(wide, it)| wide.covers(&it) == Ok(true));
        let bind = if is_wider && syntax.names_a_word(&general) {
            self.show(&general)
        } else {
            "a wildcard".to_owned()
        };
        let message = format!("the table grows with each new id in {}", Code(&shape));
        let fix = format!("bind {bind} and read the id from the message, or unbind ids when done");
        self.add(Rule::IdInPattern, &shape, message, fix);
    }

    pub fn convention(&mut self) {
        if self.report.wants(Rule::NamingConvention)
            && let Some(breach) = names::breach_of_convention(self.syntax, self.pattern)
        {
            let names = ["context.entity.action[.vN]", "sales.order.created.v2"];
            let [form, example] = names.map(|name| name.replace('.', self.syntax.separator));
            let fix = format!("name it like `{example}`, for publishers and subscribers together");
            let message = format!("this is not `{form}`: {breach}");
            self.add(Rule::NamingConvention, breach, message, fix);
        }
    }
}
