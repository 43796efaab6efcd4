//! Differences as text and as JSON.

use std::fmt::{self, Display};
use std::io::Write;

use anyhow::Result;
use serde_json::Value;

use super::difference::{Difference, Fate, Start};
use crate::publisher::Standing;
use crate::text::{self, Name, Visible};

impl Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (destination, cause) = (Name(self.destination), Visible(&self.cause));
        let Some(key) = &self.key else {
            return write!(out, "{destination}: the effect is unknown ({cause})");
        };
        write!(out, "{destination} {} ", self.change)?;
        if let Some(messages) = self.messages {
            write!(out, "{}, such as ", text::count(messages, "message"))?;
        }
        Name(key).fmt(out)?;
        if !self.headers.is_empty() {
            write!(out, " with {}", Visible(&Value::from(self.headers.clone()).to_string()))?;
        }
        let say = |it: Standing| ["never", "uncertain", "one of several", "certain"][it as usize];
        let (old, new) = (self.old, self.new);
        if (old.min(new), old.max(new)) != (Standing::Never, Standing::Certain) {
            write!(out, ", from {} to {}", say(old), say(new))?;
        }
        write!(out, " ({cause})")?;
        let others = text::list(self.reaches.iter().copied());
        match self.fate {
            None => Ok(()),
            Some(Fate::Lost) => write!(out, "; it now reaches nobody"),
            Some(Fate::Uncertain) => write!(out, "; it may now reach nobody"),
            Some(Fate::Moved) => write!(out, "; it moves to {others}"),
            Some(Fate::Kept) => write!(out, "; it still reaches {others}"),
        }
    }
}

/// The number of messages in `--keys`, and the differences among them.
pub type Traffic = (usize, Vec<Difference>);

/// The `note` says what the comparison assumes.
pub fn write(
    out: &mut impl Write,
    mut differences: Vec<Difference>,
    traffic: Option<Traffic>,
    note: Option<&str>,
    json: bool,
) -> Result<()> {
    // From here on, which way a difference was found does not matter.
    differences.iter_mut().for_each(|it| it.start.is_backwards = false);
    fn identity(it: &Difference) -> impl Ord {
        let headers = Value::from(it.headers.clone()).to_string();
        (it.start, it.destination, it.old < it.new, &it.key, headers)
    }
    differences.sort_by(|a, b| identity(a).cmp(&identity(b)));
    differences.dedup_by(|a, b| identity(a).cmp(&identity(b)).is_eq());
    if json {
        note.inspect(|note| text::diagnose("note", note));
        let mut all = differences.iter().chain(traffic.iter().flat_map(|(_, it)| it));
        return Ok(all.try_for_each(|it| text::write_json_line(out, it))?);
    }
    for section in differences.chunk_by(|a, b| a.start == b.start) {
        let Start { vhost, dead_letters_of, reason, exchange, .. } = section[0].start;
        if let Some(vhost) = vhost {
            write!(out, "vhost {}", Name(vhost))?;
            exchange.map_or(Ok(()), |it| write!(out, ", published to exchange {}", Name(it)))?;
            dead_letters_of
                .map_or(Ok(()), |it| write!(out, ", dead letters of queue {}", Name(it)))?;
            reason.map_or(Ok(()), |it| write!(out, ", when a message {}", it.verb()))?;
            writeln!(out)?;
        }
        let indent = vhost.map_or("", |_| "  ");
        section.iter().try_for_each(|it| writeln!(out, "{indent}{it}"))?;
        writeln!(out)?;
    }
    note.map_or(Ok(()), |note| writeln!(out, "note: {note}"))?;
    match differences.len() {
        0 => writeln!(out, "no differences")?,
        total => writeln!(out, "{}", text::count(total, "difference"))?,
    }
    if let Some((messages, affected)) = traffic {
        let verdict = if affected.is_empty() { " none is affected" } else { "" };
        writeln!(out, "\nof {} in --keys:{verdict}", text::count(messages, "message"))?;
        affected.iter().try_for_each(|it| writeln!(out, "  {it}"))?;
    }
    Ok(())
}
