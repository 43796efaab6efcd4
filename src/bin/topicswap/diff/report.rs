//! Differences as text and as JSON.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde::Serialize;

use super::search::Loss;
use crate::model::{Binding, Fields, Origin};
use crate::publisher::Standing;
use crate::text::{self, Code, Name, Visible};

/// Where a message enters. A bindings file has only one place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Start<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letters_of: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exchange: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Difference<'a> {
    #[serde(flatten)]
    start: Start<'a>,
    destination: &'a str,
    change: &'static str,
    key: Option<String>,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    headers: Fields,
    old: Standing,
    new: Standing,
    /// How many of the messages of `--keys` it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<usize>,
    #[serde(skip)]
    binding: Option<&'a Binding>,
}

impl<'a> Difference<'a> {
    pub fn new(start: Start<'a>, loss: Loss<'a>, is_backwards: bool) -> Self {
        let Loss { queue, key, headers, standings: [first, second], binding } = loss;
        let (change, old, new) =
            if is_backwards { ("gains", second, first) } else { ("loses", first, second) };
        Self {
            start,
            destination: queue,
            change,
            key: Some(key),
            headers,
            old,
            new,
            messages: None,
            binding,
        }
    }

    /// A binding differs in a way that only its exchange's plugin can judge.
    pub fn unknown(start: Start<'a>, destination: &'a str) -> Self {
        let (old, new) = (Standing::Uncertain, Standing::Uncertain);
        Self {
            start,
            destination,
            change: "unknown",
            key: None,
            headers: Fields::new(),
            old,
            new,
            messages: None,
            binding: None,
        }
    }
}

impl Display for Difference<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(key) = &self.key else {
            return write!(
                out,
                "{} is bound differently, and the file does not tell to what effect",
                Name(self.destination)
            );
        };
        write!(out, "{} {} ", Name(self.destination), self.change)?;
        if let Some(messages) = self.messages {
            write!(out, "{}, such as ", text::count(messages, "message"))?;
        }
        Name(key).fmt(out)?;
        if !self.headers.is_empty() {
            write!(
                out,
                " with {}",
                Visible(&serde_json::Value::from(self.headers.clone()).to_string())
            )?;
        }
        let say = |standing| match standing {
            Standing::Never => "never",
            Standing::Uncertain => "uncertain",
            Standing::OneOf => "one of several",
            Standing::Certain => "certain",
        };
        if (self.old.min(self.new), self.old.max(self.new)) != (Standing::Never, Standing::Certain)
        {
            write!(out, ", from {} to {}", say(self.old), say(self.new))?;
        }
        let file = if self.old > self.new { "old" } else { "new" };
        match self.binding.filter(|it| it.origin != Origin::Implicit) {
            Some(Binding { pattern, origin: line @ Origin::Line(_), .. }) => {
                write!(out, " ({}, {file} {line})", Code(pattern))
            }
            Some(Binding { origin, .. }) => write!(out, " ({file} {origin})"),
            None => Ok(()),
        }
    }
}

/// `traffic` is the number of messages in `--keys`, and the differences among them.
pub fn print(
    mut differences: Vec<Difference>,
    traffic: Option<(usize, Vec<Difference>)>,
    json: bool,
) -> Result<()> {
    fn identity<'d>(it: &'d Difference) -> impl Ord + 'd {
        let headers: Vec<_> =
            it.headers.iter().map(|(name, value)| (name, value.to_string())).collect();
        (it.start, it.destination, it.old < it.new, &it.key, headers)
    }
    differences.sort_by(|a, b| identity(a).cmp(&identity(b)));
    differences.dedup_by(|a, b| identity(a).cmp(&identity(b)).is_eq());
    let mut out = BufWriter::new(io::stdout().lock());
    if json {
        let mut all = differences.iter().chain(traffic.iter().flat_map(|(_, it)| it));
        all.try_for_each(|it| text::write_json_line(&mut out, it))?;
        return Ok(out.flush()?);
    }
    for section in differences.chunk_by(|a, b| a.start == b.start) {
        let Start { vhost, dead_letters_of, exchange } = section[0].start;
        match (vhost.map(Name), dead_letters_of.map(Name), exchange.map(Name)) {
            (Some(vhost), Some(queue), _) => {
                writeln!(out, "vhost {vhost}, dead letters of queue {queue}")?
            }
            (Some(vhost), _, Some(exchange)) => {
                writeln!(out, "vhost {vhost}, published to exchange {exchange}")?
            }
            _ => {}
        }
        let indent = if vhost.is_some() { "  " } else { "" };
        section.iter().try_for_each(|it| writeln!(out, "{indent}{it}"))?;
        writeln!(out)?;
    }
    match differences.len() {
        0 => writeln!(out, "no differences")?,
        total => writeln!(out, "{}", text::count(total, "difference"))?,
    }
    if let Some((messages, affected)) = traffic {
        let verdict = if affected.is_empty() { " none is affected" } else { "" };
        writeln!(out, "\nof {} in --keys:{verdict}", text::count(messages, "message"))?;
        affected.iter().try_for_each(|it| writeln!(out, "  {it}"))?;
    }
    Ok(out.flush()?)
}
