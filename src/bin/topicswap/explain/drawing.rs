//! A graph with a marked path, written in Graphviz's DOT language.

use std::collections::HashMap;
use std::io::{self, Write};

use crate::model::Vhost;
use crate::text::Visible;

/// What the message had to do with a node or an edge. The strongest mark wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Plain,
    Near,
    Taken,
}

impl Mark {
    fn attributes(self) -> &'static str {
        match self {
            Self::Plain => r##"color="#999999", fontcolor="#666666""##,
            Self::Near => r##"color="#d55e00", fontcolor="#a34700", style=dashed"##,
            Self::Taken => r##"color="#0060a8", fontcolor="#004478", penwidth=2.5"##,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node<'a> {
    Root,
    /// A word of a pattern, under the node with this number.
    Word(usize, &'a str),
    Exchange(&'a str),
    Queue(&'a str),
}

/// Nodes are numbered, so that users' text appears only in labels.
#[derive(Default)]
pub struct Drawing<'a> {
    numbers: HashMap<Node<'a>, usize>,
    nodes: Vec<(Node<'a>, Mark, Vec<String>)>,
    edges: Vec<Edge>,
    /// The places in `edges` of those with these ends: at most one for each mark.
    between: HashMap<(usize, usize), Vec<usize>>,
}

struct Edge {
    ends: (usize, usize),
    mark: Mark,
    lines: Vec<String>,
}

impl<'a> Drawing<'a> {
    pub fn node(
        &mut self,
        node: Node<'a>,
        mark: Mark,
        lines: impl FnOnce() -> Vec<String>,
    ) -> usize {
        let number = *self.numbers.entry(node).or_insert(self.nodes.len());
        match self.nodes.get_mut(number) {
            Some((_, strongest, _)) => *strongest = mark.max(*strongest),
            None => self.nodes.push((node, mark, lines())),
        }
        number
    }

    pub fn queue(&mut self, name: &'a str, mark: Mark) -> usize {
        self.node(Node::Queue(name), mark, || vec![name.to_owned()])
    }

    pub fn exchange(&mut self, vhost: &Vhost, name: &'a str, mark: Mark) -> usize {
        let kind = vhost.exchanges.get(name).map_or("not declared", |exchange| &exchange.type_name);
        let shown = if name.is_empty() { "default exchange" } else { name };
        self.node(Node::Exchange(name), mark, || vec![shown.to_owned(), format!("({kind})")])
    }

    /// Edges with the same ends and mark become one. So does a shared prefix, which has no label of its own.
    pub fn edge(&mut self, from: usize, to: usize, mark: Mark, label: Option<String>) {
        let parallel = self.between.entry((from, to)).or_default();
        let is_same = |other: Mark| other == mark || (label.is_none() && other > mark);
        match parallel.iter().find(|&&at| is_same(self.edges[at].mark)) {
            Some(&at) => {
                let lines = &mut self.edges[at].lines;
                lines.extend(label.filter(|label| !lines.contains(label)));
            }
            None => {
                parallel.push(self.edges.len());
                self.edges.push(Edge {
                    ends: (from, to),
                    mark,
                    lines: label.into_iter().collect(),
                });
            }
        }
    }

    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    pub fn write(&self, out: &mut impl Write, title: &[String]) -> io::Result<()> {
        writeln!(out, "digraph topicswap {{")?;
        writeln!(
            out,
            "  graph [rankdir=LR, labelloc=t, fontname=Helvetica, label={}];",
            label(title)
        )?;
        writeln!(out, "  node [fontname=Helvetica];")?;
        writeln!(out, "  edge [fontname=Helvetica, fontsize=11];")?;
        for (number, (node, mark, lines)) in self.nodes.iter().enumerate() {
            let shape = match node {
                Node::Root => "plaintext",
                Node::Word(..) | Node::Exchange(_) => "ellipse",
                Node::Queue(_) => "box",
            };
            writeln!(
                out,
                "  n{number} [label={}, shape={shape}, {}];",
                label(lines),
                mark.attributes()
            )?;
        }
        for Edge { ends: (from, to), mark, lines } in &self.edges {
            writeln!(out, "  n{from} -> n{to} [label={}, {}];", label(lines), mark.attributes())?;
        }
        writeln!(out, "}}")
    }
}

/// A quoted DOT string. Graphviz would otherwise expand `\N` and `&amp;`, and it refuses very long strings.
fn label(lines: &[String]) -> String {
    const MOST_LINES: usize = 8;
    const WIDEST: usize = 100;
    let escape = |line: &String| {
        let mut shown = Visible(line).to_string();
        if let Some((end, _)) = shown.char_indices().nth(WIDEST) {
            shown.replace_range(end.., "...");
        }
        shown.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    let mut shown: Vec<String> = lines.iter().take(MOST_LINES).map(escape).collect();
    if lines.len() > MOST_LINES {
        shown.push(format!("and {} more", lines.len() - MOST_LINES));
    }
    format!("\"{}\"", shown.join(r"\n"))
}
