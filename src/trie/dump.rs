//! A readable picture of one version, for `{:#?}` on a snapshot and for failing tests.

use std::fmt;

use super::format::{Bucket, Edge, Inner, Kind, Link, List, View};
use crate::store::born;
use crate::syntax::Grammar;

impl View<'_> {
    /// A line for each block and each row. `@` comes before a block's address, which shows what two
    /// versions share.
    pub fn dump(&self, grammar: Grammar, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pending = vec![(self.root, "root".to_owned(), 0)];
        while let Some((link, label, depth)) = pending.pop() {
            if link == Link::NONE {
                continue;
            }
            // A chain of thousands of nodes must not make each line as long.
            let (indent, block) = (" ".repeat(2 * usize::min(depth, 40)), link.address());
            let kind = format!("{:?}", link.kind()).to_lowercase();
            writeln!(
                f,
                "{indent}{label}: {kind} @{:x}, born {}",
                block.0,
                born(self.blocks.get(block))
            )?;
            if link.is_bucket() {
                self.dump_rows(Bucket::read(self.blocks, link), grammar, &indent, f)?;
                continue;
            }
            let inner = Inner::read(self.blocks, link);
            let runs = (0..inner.slots()).rev().map(|slot| (slot, inner.run(slot)));
            for (slot, run) in runs.filter(|(slot, run)| *slot == run.start) {
                let label = match link.kind() {
                    Kind::Node => format!("{:?}", Edge::ALL[slot]).to_lowercase(),
                    _ => format!("slots {run:?} of {}", inner.slots()),
                };
                pending.push((inner.child(slot), label, depth + 1));
            }
        }
        Ok(())
    }

    fn dump_rows(
        &self,
        bucket: Bucket<'_>,
        grammar: Grammar,
        indent: &str,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        for row in bucket.rows() {
            let text = row.text(grammar);
            write!(f, "{indent}  \"{}\"", text.escape_ascii())?;
            if let Some(group) = row.group() {
                write!(f, " in group {group}")?;
            }
            match row.list() {
                List::Short(run) => {
                    let ids: Vec<_> = run.entries().map(|entry| entry.destination()).collect();
                    writeln!(f, " -> ids {ids:?}")?;
                }
                List::Long(list) => {
                    writeln!(f, " -> {} ids under chunk @{:x}", list.len, list.chunk.0)?
                }
            }
        }
        Ok(())
    }
}
