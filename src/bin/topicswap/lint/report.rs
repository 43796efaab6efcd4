//! Collects findings, folds their repeats, and prints them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};

use serde::Serialize;

use crate::model::{Binding, Origin};
use crate::rule::Rule;
use crate::text::{self, Code, Name, Visible};

/// After this many different findings of a rule, one more stands for all the rest.
const MOST_FINDINGS: usize = 20;
/// How many places of a finding's repeats are named.
const MOST_PLACES: usize = 3;

/// Where a finding is.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Place<'a> {
    pub file: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exchange: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<&'a str>,
    /// An index into the `bindings` array of definitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<usize>,
}

impl<'a> Place<'a> {
    /// The site of a binding of the exchange that is here.
    pub fn of(self, binding: &'a Binding) -> Site<'a> {
        let place = match binding.origin {
            Origin::Line(line) => Self { line: Some(line), ..self },
            Origin::Entry(index) => Self { binding: Some(index), ..self },
            Origin::Implicit => self,
        };
        place.with(&binding.pattern)
    }

    pub fn with(self, pattern: &'a str) -> Site<'a> {
        Site { place: self, pattern: Some(pattern) }
    }

    /// A bindings file has no virtual host, and its one exchange needs no naming.
    pub fn exchange(self, name: &'a str) -> Self {
        Self { exchange: self.vhost.and(Some(name)), ..self }
    }

    pub fn queue(self, name: &'a str) -> Self {
        Self { queue: Some(name), ..self }
    }

    /// The site of a finding that concerns no one pattern.
    pub fn whole(self) -> Site<'a> {
        Site { place: self, pattern: None }
    }
}

impl Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Visible(self.file).fmt(out)?;
        if let Some(line) = self.line {
            write!(out, ":{line}")?;
        }
        for (label, name) in [
            ("vhost", self.vhost),
            ("exchange", self.exchange),
            ("queue", self.queue),
            ("policy", self.policy),
        ] {
            if let Some(name) = name {
                write!(out, ", {label} {}", Name(name))?;
            }
        }
        self.binding.map_or(Ok(()), |index| write!(out, ", {}", Origin::Entry(index)))
    }
}

/// A place, and the offending pattern or key.
#[derive(Clone, Copy, Serialize)]
pub struct Site<'a> {
    pub place: Place<'a>,
    pub pattern: Option<&'a str>,
}

impl Display for Site<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(out)?;
        self.pattern.map_or(Ok(()), |pattern| write!(out, ": {}", Code(pattern)))
    }
}

#[derive(Serialize)]
struct Finding<'a> {
    rule: Rule,
    level: &'static str,
    #[serde(flatten)]
    site: Site<'a>,
    message: String,
    fix: String,
    /// This occurrence and those folded into it.
    count: usize,
    /// The first few of those folded into it.
    also: Vec<Site<'a>>,
    #[serde(skip)]
    cause: String,
}

pub struct Report<'a> {
    silenced: Vec<Rule>,
    folds: bool,
    findings: BTreeMap<Rule, Vec<Finding<'a>>>,
}

impl<'a> Report<'a> {
    pub fn new(silenced: Vec<Rule>, folds: bool) -> Self {
        Self { silenced, folds, findings: BTreeMap::new() }
    }

    /// Lets a costly check be skipped.
    pub fn wants(&self, rule: Rule) -> bool {
        !self.silenced.contains(&rule)
    }

    /// Records an occurrence. Those with the same rule and `cause` fold into one finding, so
    /// `describe`, which gives the message and the fix, runs only for the first.
    pub fn add(
        &mut self,
        rule: Rule,
        site: Site<'a>,
        cause: &str,
        describe: impl FnOnce() -> (String, String),
    ) {
        if !self.wants(rule) {
            return;
        }
        let findings = self.findings.entry(rule).or_default();
        let absorbs = |(index, finding): &(usize, &mut Finding)| {
            *index == MOST_FINDINGS || finding.cause == cause
        };
        if self.folds
            && let Some((_, first)) = findings.iter_mut().enumerate().find(absorbs)
        {
            first.count += 1;
            if first.also.len() < MOST_PLACES {
                first.also.push(site);
            }
            return;
        }
        let (message, fix) = describe();
        let (level, cause) = (rule.level(), cause.to_owned());
        findings.push(Finding {
            rule,
            level,
            site,
            message,
            fix,
            count: 1,
            also: Vec::new(),
            cause,
        });
    }

    pub fn has_warnings(&self) -> bool {
        self.findings.keys().any(|rule| !rule.is_advice())
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        self.iter().try_for_each(|finding| text::write_json_line(out, finding))
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        for finding in self.iter() {
            writeln!(out, "{}[{}] {}", finding.level, finding.rule.name(), finding.site)?;
            writeln!(out, "  {}", Visible(&finding.message))?;
            writeln!(out, "  fix: {}", Visible(&finding.fix))?;
            for site in &finding.also {
                writeln!(out, "  also {site}")?;
            }
            let unnamed = finding.count - 1 - finding.also.len();
            if unnamed > 0 {
                writeln!(out, "  and {unnamed} more; --all lists them")?;
            }
            writeln!(out)?;
        }
        let total = |advice| {
            self.iter().filter(|it| it.rule.is_advice() == advice).map(|it| it.count).sum()
        };
        match (total(false), total(true)) {
            (0, 0) => writeln!(out, "no findings"),
            (warnings, 0) => writeln!(out, "{}", text::count(warnings, "warning")),
            (warnings, advice) => writeln!(
                out,
                "{}, {} of advice",
                text::count(warnings, "warning"),
                text::count(advice, "piece")
            ),
        }
    }

    fn iter(&self) -> impl Iterator<Item = &Finding<'a>> {
        self.findings.values().flatten()
    }
}
