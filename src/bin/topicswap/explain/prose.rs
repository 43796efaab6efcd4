//! An explanation as text.

use std::io::{self, Write};

use foldhash::HashSet;

use super::explanation::{Explanation, Stop, Verdict};
use crate::model::{Forward, Kind, Vhost};
use crate::publisher::{Via, Visit};
use crate::text::{self, Name, Visible};

/// How many destinations of one pattern are named before the rest are counted.
const MOST_DESTINATIONS: usize = 30;

pub fn write(out: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    let Explanation { entrance, answer, stops, .. } = explanation;
    let reached = if answer.is_unroutable() { "nobody".to_owned() } else { answer.to_string() };
    writeln!(out, "{} reaches {}", Name(explanation.key().text), text::shorten(&reached, 4_000))?;
    let passed_on = stops.iter().filter_map(|stop| match stop.visit.via {
        Via::Alternate(source) => Some((source, stop.visit.exchange.name.as_str())),
        _ => None,
    });
    let passed_on: HashSet<_> = passed_on.collect();
    for stop in stops {
        writeln!(out)?;
        if entrance.vhost.is_bindings_file() {
            write_stop(out, stop)?;
            continue;
        }
        write_heading(out, &stop.visit)?;
        write_stop(out, stop)?;
        let Visit { exchange, matched, falls_back, .. } = &stop.visit;
        if exchange.delays && entrance.headers.ask_for_delay() {
            writeln!(
                out,
                "  these bindings apply after the delay; at first the plugin routes the message nowhere"
            )?;
        }
        // An unused alternate is worth a word only to someone who wonders why it did not save the message.
        for forward in
            exchange.alternate.options.iter().filter(|_| *falls_back || answer.is_unroutable())
        {
            let is_new = passed_on.contains(&(exchange.name.as_str(), forward.exchange.as_str()));
            writeln!(
                out,
                "  its alternate {forward} {}",
                fate(entrance.vhost, &stop.visit, forward, is_new)
            )?;
        }
        if *falls_back
            && let Some(note) =
                exchange.alternate.doubt.as_ref().or(exchange.alternate.shadowed.as_ref())
        {
            writeln!(out, "  {note}")?;
        }
        if matched.is_empty()
            && stop.visit.escapes.is_none()
            && exchange.alternate.options.is_empty()
            && !exchange.is_default()
        {
            writeln!(out, "  it has no alternate, so this path ends here")?;
        }
    }
    for syntax in explanation.likelier_dialects() {
        writeln!(out, "\nWith --dialect {} the key would match.", syntax.name)?;
    }
    Ok(())
}

fn write_heading(out: &mut impl Write, Visit { exchange, via, .. }: &Visit) -> io::Result<()> {
    if exchange.is_default() {
        return writeln!(out, "the default exchange, which routes by queue name");
    }
    write!(out, "exchange {} ({}), ", Name(&exchange.name), Visible(&exchange.type_name))?;
    match via {
        Via::Publisher => writeln!(out, "where it is published"),
        Via::Binding(source) => writeln!(out, "reached by a binding from {}", Name(source)),
        Via::Alternate(source) => writeln!(out, "reached as the alternate of {}", Name(source)),
    }
}

fn write_stop(out: &mut impl Write, stop: &Stop) -> io::Result<()> {
    if stop.matches.is_empty() {
        match stop.visit.exchange.bindings.len() {
            0 => writeln!(out, "  there are no bindings")?,
            1 => writeln!(out, "  the only binding does not match")?,
            total => writeln!(out, "  none of the {total} bindings matches")?,
        }
    }
    let mut verdicts = stop.matches.iter().chain(&stop.misses);
    verdicts.try_for_each(|verdict| write_verdict(out, stop.visit.exchange.kind, verdict))
}

fn write_verdict(out: &mut impl Write, kind: Kind, verdict: &Verdict) -> io::Result<()> {
    let label = verdict.label;
    let selector = verdict.bindings[0].selector(kind);
    match kind {
        Kind::Topic | Kind::Direct => write!(out, "  {label:<5}  {} -> ", Name(&selector))?,
        _ => write!(out, "  {label:<5}  {} -> ", Visible(&selector))?,
    }
    let named = verdict.bindings.iter().take(MOST_DESTINATIONS);
    let named: Vec<String> =
        named.map(|binding| format!("{} ({})", binding.target(), binding.origin)).collect();
    write!(out, "{}", named.join(", "))?;
    if verdict.bindings.len() > named.len() {
        write!(out, " and {} more", verdict.bindings.len() - named.len())?;
    }
    writeln!(out, "\n         {}", Visible(&verdict.reason))
}

/// What became of an alternate. `is_new` if the message first came to it from here.
fn fate(vhost: &Vhost, visit: &Visit, forward: &Forward, is_new: bool) -> &'static str {
    let is_sure = visit.exchange.alternate.doubt.is_none()
        && visit.escapes.is_none()
        && visit.matched.iter().all(|it| it.doubt.is_none());
    match forward.exchange.as_str() {
        _ if !visit.falls_back => "is not used, since a binding matched",
        "" => "routes nothing, so this path ends here",
        _ if is_new && is_sure => "takes the message",
        _ if is_new => "may take the message",
        name if vhost.exchanges.contains_key(name) => {
            "has had the message already, so this path ends here"
        }
        _ => "is not declared, so this path ends here",
    }
}
