//! What differs between two versions, found without looking inside the blocks that they share.
//!
//! A block of the newer version that was born by the epoch of the older is in the older too, with
//! all that is under it. So the newer is walked down to such blocks, and then the older down to the
//! same ones. What the walks passed on the way holds every difference, however the shape changed.

use hashbrown::HashSet;

use crate::store::{Address, Blocks, Epoch, born};
use crate::trie::format::{Bucket, Chunk, Entry, Inner, Link, List, Row, View};

/// The rows of the buckets that only the older version has, and those that only the newer has.
pub(crate) fn changed_rows<'a>(
    [older, newer]: [View<'a>; 2],
    older_epoch: Epoch,
) -> [Vec<Row<'a>>; 2] {
    let mut shared = HashSet::new();
    let new = rows_until(newer, |block| is_shared(newer.blocks, block, older_epoch, &mut shared));
    [rows_until(older, |block| shared.contains(&block)), new]
}

/// The same for the entries of one pattern and group, which either version may lack.
pub(crate) fn changed_entries(
    [older, newer]: [View<'_>; 2],
    [old_row, new_row]: [Option<Row<'_>>; 2],
    older_epoch: Epoch,
) -> [Vec<Entry>; 2] {
    // A row that was emptied and filled again shares no chunk with its former self, so the rule holds.
    let mut shared = HashSet::new();
    let new = entries_until(newer, new_row, |block| {
        is_shared(newer.blocks, block, older_epoch, &mut shared)
    });
    [entries_until(older, old_row, |block| shared.contains(&block)), new]
}

fn is_shared(
    blocks: &Blocks,
    block: Address,
    older_epoch: Epoch,
    shared: &mut HashSet<Address>,
) -> bool {
    let is_old = born(blocks.get(block)) <= older_epoch;
    shared.extend(is_old.then_some(block));
    is_old
}

fn rows_until<'a>(view: View<'a>, mut stops_at: impl FnMut(Address) -> bool) -> Vec<Row<'a>> {
    let (mut rows, mut pending) = (Vec::new(), vec![view.root]);
    while let Some(link) = pending.pop() {
        if link == Link::NONE || stops_at(link.address()) {
            continue;
        }
        if link.is_bucket() {
            rows.extend(Bucket::read(view.blocks, link).rows());
        } else {
            let children = Inner::read(view.blocks, link).children();
            pending.extend(children.inspect(|child| child.prefetch(view.blocks)));
        }
    }
    rows
}

fn entries_until(
    view: View<'_>,
    row: Option<Row<'_>>,
    mut stops_at: impl FnMut(Address) -> bool,
) -> Vec<Entry> {
    let mut pending = match row.map(Row::list) {
        None => return Vec::new(),
        Some(List::Short(run)) => return run.entries().collect(),
        Some(List::Long(subtree)) => vec![subtree],
    };
    let mut entries = Vec::new();
    while let Some(subtree) = pending.pop() {
        if stops_at(subtree.chunk) {
            continue;
        }
        match Chunk::read(view.blocks, subtree.chunk) {
            Chunk { height: 0, run, .. } => entries.extend(run.entries()),
            chunk => pending.extend(chunk.children()),
        }
    }
    entries
}
