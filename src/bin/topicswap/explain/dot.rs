//! An explanation as a Graphviz drawing: the trie of a bindings file, or the graph of a virtual host.

use std::collections::HashSet;
use std::io::{self, Write};
use std::ptr;

use super::drawing::{Drawing, Mark, Node};
use super::explanation::{Explanation, Stop, Verdict};
use crate::model::{Binding, Exchange, Kind, Target, Vhost};
use crate::publisher::Answer;
use crate::text::{self, Name};

/// Bindings off the message's path are drawn only while the picture has fewer than this.
const READABLE: usize = 60;
/// Past this many even matching bindings are left out, since Graphviz would not finish.
const DRAWABLE: usize = 500;
/// Nor does a trie take another pattern once it has this many nodes.
const MOST_NODES: usize = 2_000;

pub fn write(out: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    let mut drawing = Drawing::default();
    let vhost = explanation.entrance.vhost;
    let omitted = match vhost.is_bindings_file() {
        true => draw_trie(&mut drawing, explanation),
        false => draw_exchanges(&mut drawing, explanation, vhost),
    };
    let Answer { destinations, one_of, uncertain } = &explanation.answer;
    let mut reached = text::count(destinations.len() + one_of.len(), "destination");
    reached += if uncertain.is_empty() { "" } else { " for certain, and perhaps more" };
    let mut title = vec![
        format!("{} reaches {reached}", Name(explanation.key().text)),
        "bold blue: the path taken; dashed orange: near misses".to_owned(),
    ];
    if omitted > 0 {
        title.push(format!("not drawn: {}", text::count(omitted, "binding")));
    }
    drawing.write(out, &title)
}

/// Draws each pattern as a path of words from the root. Returns how many bindings were left out.
fn draw_trie<'a>(drawing: &mut Drawing<'a>, explanation: &Explanation<'a>) -> usize {
    let entrance = explanation.entrance;
    let (chosen, omitted) = choose(&explanation.stops, [entrance.exchange]);
    let root = drawing.node(Node::Root, Mark::Taken, || vec!["root".to_owned()]);
    for (drawn, &(_, binding, mark)) in chosen.iter().enumerate() {
        if drawing.nodes() >= MOST_NODES {
            text::warn(format_args!("the drawing stopped at its budget of {MOST_NODES} nodes"));
            return omitted + chosen.len() - drawn;
        }
        let captures = explanation.key().captures(binding.filter()).unwrap_or_default();
        let mut parent = root;
        for (index, word) in entrance.vhost.syntax.words(binding.filter()).enumerate() {
            let child =
                drawing.node(Node::Word(parent, word), mark, || vec![Name(word).to_string()]);
            let took = captures.get(index).cloned().flatten().map(|words| format!("took {words}"));
            drawing.edge(parent, child, mark, took);
            parent = child;
        }
        let end = drawing.queue(&binding.destination, mark);
        let share = Some(&binding.pattern[..binding.share]).filter(|it| !it.is_empty());
        drawing.edge(parent, end, mark, share.map(str::to_owned));
    }
    omitted
}

/// Draws exchanges and queues, joined by bindings and alternates. Returns how many bindings were left out.
fn draw_exchanges<'a>(
    drawing: &mut Drawing<'a>,
    explanation: &Explanation<'a>,
    vhost: &'a Vhost,
) -> usize {
    let entrance = explanation.entrance.exchange;
    let relevant = vhost.exchanges.values().filter(|it| it.is_in_use() || ptr::eq(*it, entrance));
    let (chosen, omitted) = choose(&explanation.stops, relevant);

    let publisher = drawing.node(Node::Root, Mark::Taken, || vec!["publisher".to_owned()]);
    let first = drawing.exchange(vhost, &entrance.name, Mark::Taken);
    drawing.edge(publisher, first, Mark::Taken, Some(Name(explanation.key().text).to_string()));

    let mut sources: Vec<&Exchange> =
        explanation.stops.iter().take(DRAWABLE).map(|stop| stop.visit.exchange).collect();
    for (source, binding, mark) in chosen {
        let from = drawing.exchange(vhost, &source.name, mark);
        let to = match binding.target() {
            Target { is_exchange: true, name } => drawing.exchange(vhost, name, mark),
            Target { name, .. } => drawing.queue(name, mark),
        };
        let selector = binding.selector(source.kind);
        let label = match source.kind {
            Kind::Fanout | Kind::OneOf | Kind::Unknown => None,
            Kind::Headers => Some(selector.into_owned()),
            _ => Some(Name(&selector).to_string()),
        };
        drawing.edge(from, to, mark, label);
        sources.push(source);
    }

    let unmatched = explanation.stops.iter().filter(|stop| stop.visit.falls_back);
    let fell_back: HashSet<&str> =
        unmatched.map(|stop| stop.visit.exchange.name.as_str()).collect();
    for source in sources {
        for alternate in source.alternates() {
            let is_taken = fell_back.contains(source.name.as_str());
            let mark = if is_taken { Mark::Taken } else { Mark::Plain };
            let (from, to) = (
                drawing.exchange(vhost, &source.name, mark),
                drawing.exchange(vhost, alternate, mark),
            );
            drawing.edge(from, to, mark, Some("(alternate)".to_owned()));
        }
    }
    omitted
}

/// The bindings to draw, the most telling first, and how many are left out.
fn choose<'a>(
    stops: &[Stop<'a>],
    exchanges: impl IntoIterator<Item = &'a Exchange>,
) -> (Vec<(&'a Exchange, &'a Binding, Mark)>, usize) {
    let mut chosen = Vec::new();
    let mut add = |stop: &Stop<'a>, verdicts: &[Verdict<'a>], mark| {
        let bindings = verdicts.iter().flat_map(|verdict| &verdict.bindings);
        chosen.extend(bindings.map(|&binding| (stop.visit.exchange, binding, mark)));
    };
    stops.iter().for_each(|stop| add(stop, &stop.matches, Mark::Taken));
    stops.iter().for_each(|stop| add(stop, &stop.misses, Mark::Near));
    if chosen.len() > DRAWABLE {
        text::warn(format_args!("the drawing stopped at its budget of {DRAWABLE} bindings"));
    }
    chosen.truncate(DRAWABLE);

    let marked: HashSet<*const Binding> =
        chosen.iter().map(|&(_, binding, _)| ptr::from_ref(binding)).collect();
    let all = exchanges
        .into_iter()
        .flat_map(|it| it.bindings.iter().map(move |binding| (it, binding, Mark::Plain)));
    let mut others = all.filter(|&(_, binding, _)| !marked.contains(&ptr::from_ref(binding)));
    chosen.extend(others.by_ref().take(READABLE.saturating_sub(marked.len())));
    (chosen, others.count())
}
