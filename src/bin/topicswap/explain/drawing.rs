//! A graph with a marked path, written in Graphviz's DOT language.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use crate::text::{self, Name, Str, Visible};

/// What the message had to do with a node or an edge. Of several marks, the first here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Taken,
    Dead,
    Near,
    Plain,
}

impl Mark {
    fn attributes(self) -> Str {
        match self {
            Self::Taken => r##"color="#0060a8", fontcolor="#004478", penwidth=2.5"##,
            Self::Dead => r##"color="#9c2f8f", fontcolor="#74206a", penwidth=2.5"##,
            Self::Near => r##"color="#d55e00", fontcolor="#a34700", style=dashed"##,
            Self::Plain => r##"color="#999999", fontcolor="#666666""##,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Start(Str),
    /// A word of a pattern, under the node with this number.
    Word(usize, Str),
    /// A name and a type.
    Exchange(Str, Str),
    Queue(Str),
}

/// Nodes are numbered, so that users' text appears only in labels.
#[derive(Default)]
pub struct Drawing {
    numbers: HashMap<Node, usize>,
    pub nodes: Vec<(Node, Mark)>,
    /// The lines of each edge's label, by its ends and its mark.
    edges: BTreeMap<(usize, usize, Mark), Vec<String>>,
}

impl Drawing {
    pub fn node(&mut self, node: Node, mark: Mark) -> usize {
        let number = *self.numbers.entry(node).or_insert(self.nodes.len());
        self.nodes.extend((number == self.nodes.len()).then_some((node, mark)));
        self.nodes[number].1 = mark.min(self.nodes[number].1);
        number
    }

    /// Edges with the same ends and mark become one. So does a shared prefix, which has no label of its own.
    pub fn edge(&mut self, from: Node, to: Node, mark: Mark, label: Option<String>) {
        let (from, to) = (self.node(from, mark), self.node(to, mark));
        let mut stronger = self.edges.range((from, to, Mark::Taken)..(from, to, mark));
        if label.is_some() || stronger.next().is_none() {
            let lines = self.edges.entry((from, to, mark)).or_default();
            lines.extend(label.filter(|label| !lines.contains(label)));
        }
    }

    pub fn write(&self, out: &mut dyn Write, title: &[String]) -> io::Result<()> {
        writeln!(out, "digraph topicswap {{")?;
        let title = label(title);
        writeln!(out, "  graph [rankdir=LR, labelloc=t, fontname=Helvetica, label={title}];")?;
        writeln!(out, "  node [fontname=Helvetica];")?;
        writeln!(out, "  edge [fontname=Helvetica, fontsize=11];")?;
        for (number, &(node, mark)) in self.nodes.iter().enumerate() {
            let (shape, lines) = match node {
                Node::Start(name) => ("plaintext", vec![name.into()]),
                Node::Word(_, word) => ("ellipse", vec![Name(word).to_string()]),
                Node::Exchange("", _) => ("ellipse", vec!["default exchange".into()]),
                Node::Exchange(name, kind) => ("ellipse", vec![name.into(), format!("({kind})")]),
                Node::Queue(name) => ("box", vec![name.into()]),
            };
            let (label, attributes) = (label(&lines), mark.attributes());
            writeln!(out, "  n{number} [label={label}, shape={shape}, {attributes}];")?;
        }
        for ((from, to, mark), lines) in &self.edges {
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
        let shown = text::shorten(&Visible(line).to_string(), WIDEST);
        shown.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    let mut shown: Vec<String> = lines.iter().take(MOST_LINES).map(escape).collect();
    if lines.len() > MOST_LINES {
        shown.push(format!("and {} more", lines.len() - MOST_LINES));
    }
    format!("\"{}\"", shown.join(r"\n"))
}
