//! An explanation as a Graphviz drawing: the trie of a bindings file, or the graph of a virtual host.

use std::collections::HashSet;
use std::io::{self, Write};
use std::ptr;

use super::dead_letters::Leg;
use super::drawing::{Drawing, Mark, Node};
use super::explanation::{Explanation, Stop};
use super::reasons::Key;
use crate::model::{Binding, Exchange, Kind};
use crate::publisher::{Answer, Entrance};
use crate::text::{self, Name};

/// Bindings off the message's path are drawn only while the picture has fewer than this.
const READABLE: usize = 60;
/// Past this many even matching bindings are left out, since Graphviz would not finish.
const DRAWABLE: usize = 500;
/// Nor does a trie take another pattern once it has this many nodes.
const MOST_NODES: usize = 2_000;

/// Bindings with their exchanges, and what the message had to do with each.
type Chosen = Vec<(&'static Exchange, &'static Binding, Mark)>;

pub fn write(out: &mut dyn Write, explanation: &Explanation, legs: &[Leg]) -> io::Result<()> {
    let dead = legs.iter().flat_map(|leg| &leg.explanation).flat_map(|it| &it.stops);
    let taken = explanation.stops.iter().map(|stop| (stop, Mark::Taken));
    let stops: Vec<_> = taken.chain(dead.map(|stop| (stop, Mark::Dead))).collect();
    let (chosen, mut omitted) = choose(&explanation.entrance, &stops);
    let mut drawing = Drawing::default();
    if explanation.entrance.publisher.vhost.name.is_none() {
        omitted += draw_trie(&mut drawing, explanation, chosen);
    } else {
        let offered = stops.iter().filter(|((visit, _), _)| visit.falls_back).take(DRAWABLE);
        let offered = offered.map(|&((visit, _), mark)| (visit.exchange, mark)).collect();
        drawing = draw_exchanges(explanation, legs, chosen, offered);
    }
    let Answer { destinations, one_of, uncertain } = &explanation.answer;
    let mut reached = text::count(destinations.len() + one_of.len(), "destination");
    reached += if uncertain.is_empty() { "" } else { " for certain, and perhaps more" };
    let mut title = vec![
        format!("{} reaches {reached}", Name(explanation.key)),
        "bold blue: the path taken; dashed orange: near misses".to_owned(),
    ];
    title.extend(legs.first().map(|_| "bold purple: its path as a dead letter".to_owned()));
    title.extend((omitted > 0).then(|| format!("not drawn: {}", text::count(omitted, "binding"))));
    drawing.write(out, &title)
}

/// Draws each pattern as a path of words from the root. Returns how many it had no room for.
fn draw_trie(drawing: &mut Drawing, explanation: &Explanation, chosen: Chosen) -> usize {
    let syntax = explanation.entrance.exchange.syntax;
    drawing.node(Node::Start("root"), Mark::Taken);
    for (drawn, &(_, binding, mark)) in chosen.iter().enumerate() {
        if drawing.nodes.len() >= MOST_NODES {
            warning!("the drawing stopped at its budget of {MOST_NODES} nodes");
            return chosen.len() - drawn;
        }
        let captures = Key::new(syntax, explanation.key).captures(binding.filter());
        let (mut parent, mut captures) = (Node::Start("root"), captures.into_iter().flatten());
        for word in syntax.words(binding.filter()) {
            let child = Node::Word(drawing.node(parent, mark), word);
            let took = captures.next().flatten().map(|words| format!("took {words}"));
            drawing.edge(parent, child, mark, took);
            parent = child;
        }
        let group = binding.group.map(|it| it.strip_suffix(binding.filter()).unwrap_or(it));
        drawing.edge(parent, Node::Queue(binding.destination), mark, group.map(str::to_owned));
    }
    0
}

/// Draws exchanges and queues, joined by bindings, alternates and dead letters. `sources` are the
/// exchanges that offer the message to their alternates.
fn draw_exchanges(
    first: &Explanation,
    legs: &[Leg],
    chosen: Chosen,
    mut sources: Vec<(&Exchange, Mark)>,
) -> Drawing {
    let (mut drawing, all) = (Drawing::default(), &first.entrance.publisher.vhost.exchanges);
    let exchange = |it| Node::Exchange(it, all.get(it).map_or("not declared", |it| it.type_name));
    let (entrance, key) = (exchange(first.entrance.exchange.name), Name(first.key).to_string());
    drawing.edge(Node::Start("publisher"), entrance, Mark::Taken, Some(key));
    for (leg, to) in legs.iter().filter_map(|leg| Some((leg, leg.forward?))) {
        let key = to.key.map_or(String::new(), |key| format!(" as {}", Name(key)));
        let label = Some(format!("(dead letter{key})"));
        drawing.edge(Node::Queue(leg.name), exchange(to.exchange), Mark::Dead, label);
    }
    for (source, binding, mark) in chosen {
        let name = binding.destination;
        let to = if binding.to_exchange { exchange(name) } else { Node::Queue(name) };
        let label = match source.kind {
            Kind::Fanout | Kind::OneOf | Kind::Unknown => None,
            Kind::Headers => Some(binding.selector(source.kind).into_owned()),
            _ => Some(Name(binding.pattern).to_string()),
        };
        drawing.edge(exchange(source.name), to, mark, label);
        sources.push((source, Mark::Plain));
    }
    let mut seen = HashSet::new();
    for (source, mark) in sources.into_iter().filter(|(it, _)| seen.insert(it.name)) {
        for alternate in source.alternates().map(exchange) {
            drawing.edge(exchange(source.name), alternate, mark, Some("(alternate)".to_owned()));
        }
    }
    drawing
}

/// The bindings to draw, the most telling first, and how many are left out.
fn choose(entrance: &Entrance, stops: &[(&Stop, Mark)]) -> (Chosen, usize) {
    let mut chosen = Chosen::new();
    for &((visit, verdicts), mark) in stops {
        for verdict in verdicts {
            let mark = if verdict.label == "miss" { Mark::Near } else { mark };
            chosen.extend(verdict.selector.iter().map(|&binding| (visit.exchange, binding, mark)));
        }
    }
    chosen.sort_by_key(|&(.., mark)| mark);
    if chosen.len() > DRAWABLE {
        warning!("the drawing stopped at its budget of {DRAWABLE} bindings");
    }
    chosen.truncate(DRAWABLE);

    let marked: HashSet<_> = chosen.iter().map(|&(_, binding, _)| ptr::from_ref(binding)).collect();
    let exchanges = entrance.publisher.vhost.exchanges.values();
    let relevant = exchanges.filter(|it| it.is_in_use() || it.name == entrance.exchange.name);
    let all =
        relevant.flat_map(|it| it.bindings.iter().map(move |binding| (it, binding, Mark::Plain)));
    let mut others = all.filter(|&(_, binding, _)| !marked.contains(&ptr::from_ref(binding)));
    chosen.extend(others.by_ref().take(READABLE.saturating_sub(marked.len())));
    (chosen, others.count())
}
