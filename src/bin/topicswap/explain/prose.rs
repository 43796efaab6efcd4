//! An explanation as text.

use std::io::{self, Write};

use foldhash::HashSet;
use topicswap::exchange::Arrival;

use super::dead_letters::Leg;
use super::explanation::{Explanation, Verdict};
use crate::model::{Forwarding, Target};
use crate::publisher::Visit;
use crate::text::{self, Name, Str, Visible};

/// How many destinations of one pattern are named before the rest are counted.
const MOST_DESTINATIONS: usize = 30;

pub fn write(out: &mut dyn Write, explanation: &Explanation, legs: &[Leg]) -> io::Result<()> {
    let Explanation { entrance, key, answer, stops } = explanation;
    let (vhost, is_lost) = (entrance.publisher.vhost, answer.is_unroutable());
    let reached = if is_lost { "nobody".to_owned() } else { answer.to_string() };
    writeln!(out, "{} reaches {}", Name(key), text::shorten(&reached, 4_000))?;
    if vhost.name.is_none() {
        writeln!(out)?;
        return write_verdicts(out, &stops[0].0, &stops[0].1);
    }
    let passed_on = stops.iter().filter_map(|(visit, _)| match visit.arrival {
        Arrival::AlternateOf(source) => Some((source, visit.exchange.name)),
        _ => None,
    });
    let passed_on: HashSet<_> = passed_on.collect();
    for (visit, verdicts) in stops {
        let Visit { exchange, arrival, matched, is_held, falls_back, escapes, .. } = visit;
        let how = match arrival {
            Arrival::BoundFrom(it) => &format!("reached by a binding from {}", Name(it)),
            Arrival::AlternateOf(it) => &format!("reached as the alternate of {}", Name(it)),
            _ => "where it is published",
        };
        match (exchange.name, Visible(exchange.type_name)) {
            ("", _) => writeln!(out, "\nthe default exchange, which routes by queue name")?,
            (name, kind) => writeln!(out, "\nexchange {} ({kind}), {how}", Name(name))?,
        }
        write_verdicts(out, visit, verdicts)?;
        if *is_held {
            writeln!(out, "  these apply after the delay; at first the plugin routes it nowhere")?;
        }
        let Forwarding { options, doubt, shadowed } = &exchange.alternate;
        // An unused alternate is worth a word only to someone who wonders why it did not save the message.
        for forward in options.iter().filter(|_| *falls_back || is_lost) {
            let is_new = passed_on.contains(&(exchange.name, forward.exchange));
            let fate = match forward.exchange {
                _ if !falls_back => "is not used, since a binding matched",
                "" => "routes nothing, so this path ends here",
                _ if is_new && visit.fallback_doubt.is_none() => "takes the message",
                _ if is_new => "may take the message",
                it if !vhost.exchanges.contains_key(it) => {
                    "is not declared, so this path ends here"
                }
                _ => "has had the message already, so this path ends here",
            };
            writeln!(out, "  its alternate {forward} {fate}")?;
        }
        let mut notes = doubt.iter().chain(shadowed).filter(|_| *falls_back);
        notes.try_for_each(|note| writeln!(out, "  {note}"))?;
        if matched.is_empty() && escapes.is_none() && options.is_empty() && !exchange.is_default() {
            writeln!(out, "  it has no alternate, so this path ends here")?;
        }
    }
    legs.iter().try_for_each(|leg| write_leg(out, leg))
}

fn write_verdicts(out: &mut dyn Write, visit: &Visit, verdicts: &[Verdict]) -> io::Result<()> {
    match visit.exchange.bindings.len() {
        _ if !visit.matched.is_empty() => {}
        0 => writeln!(out, "  there are no bindings in the file")?,
        1 => writeln!(out, "  the only binding does not match")?,
        total => writeln!(out, "  none of the {total} bindings matches")?,
    }
    for Verdict { label, selector, reason } in verdicts {
        let (kind, mut bindings) = (visit.exchange.kind, selector.to_vec());
        bindings.sort_by_key(|it| it.origin);
        let named = bindings.iter().map(|it| format!("{} ({})", it.target(), it.origin));
        let shown = selector[0].selector(kind);
        let shown =
            if kind.reads_keys() { Name(&shown).to_string() } else { Visible(&shown).to_string() };
        writeln!(out, "  {label:<5}  {shown} -> {}", text::first_of(named, MOST_DESTINATIONS))?;
        writeln!(out, "         {}", Visible(reason))?;
    }
    Ok(())
}

fn write_leg(out: &mut dyn Write, leg: &Leg) -> io::Result<()> {
    let Leg { name, trail, queue, deaths, forward, explanation, .. } = leg;
    let Forwarding { doubt, shadowed, .. } = &queue.dead_letter;
    let deaths = Vec::from_iter(deaths.iter().map(|it| it.verb())).join(" or ");
    let end = if queue.keeps_dead_letters() { "held back and tried again" } else { "dropped" };
    let goes = if doubt.is_some() { "may go" } else { "goes" };
    write!(out, "\nIf it {deaths} in queue {}, ", Name(name))?;
    match (forward, explanation) {
        (None, _) if doubt.is_some() => writeln!(out, "it is uncertain where it goes")?,
        (None, _) => writeln!(out, "it is dropped: the queue has no dead-letter exchange")?,
        (Some(forward), None) => writeln!(out, "it is {end}: exchange {forward} is not declared")?,
        (Some(forward), Some(_)) => writeln!(out, "it {goes} to exchange {forward}:")?,
    }
    doubt.iter().chain(shadowed).try_for_each(|note| writeln!(out, "  {note}"))?;
    let Some(explanation) = explanation else { return Ok(()) };
    write(out, explanation, &[])?;
    let is_reached = |name: &&Str| {
        explanation.stops.iter().any(|it| it.0.binding_to(Target::Queue(name)).is_some())
    };
    for name in trail.iter().filter(is_reached).map(|name| Name(name)) {
        writeln!(out, "\nIt is back at queue {name}: {end}, unless it was rejected on the way.")?;
    }
    Ok(())
}
