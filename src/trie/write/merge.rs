//! Undoing splits, once removals have left little to keep apart.
//!
//! Two small buckets that are the halves of one split become one bucket again. A node whose children are
//! all small buckets gives way to one bucket, and a branch with one child to that child. The limits are
//! well under those for splitting, so that a binding that comes and goes does not do both each time.

use smallvec::SmallVec;

use super::cursor::{Cursor, Parent};
use super::tuning::Tuning;
use crate::store::{Blocks, Store};
use crate::trie::format::{Bucket, BucketBuilder, Inner, Kind, Link};

/// Joins what is at the cursor with its neighbours, and so on upwards, while they are small.
#[inline]
pub(super) fn merge_upwards(cursor: &mut Cursor<'_>, store: &mut Store, tuning: &Tuning) {
    while let Some(parent) = cursor.parent() {
        let only_child = match parent.link.kind() {
            Kind::Node => join_node(store, tuning, parent.link),
            _ => join_runs(cursor, store, tuning),
        };
        let (Some(child), Some(parent)) = (only_child, cursor.parent()) else { return };
        cursor.ascend();
        cursor.set(store, child);
        store.free(parent.link.address());
    }
}

/// Joins all that is under `node` into one bucket, if it is small.
fn join_node(store: &mut Store, tuning: &Tuning, node: Link) -> Option<Link> {
    let children = Inner::read(store.blocks(), node).edges();
    let (rows, cells) = size_of_buckets(store.blocks(), &children)?;
    let is_small = rows <= tuning.bucket_rows / 2 && cells <= tuning.bucket_cells / 2;
    (is_small || rows <= 1).then(|| join(store, &children))
}

/// Joins the cursor's run of a branch with its *buddy*, the other half of the run that is twice as
/// long, again and again. Gives the branch's child if only one is left.
fn join_runs(cursor: &mut Cursor<'_>, store: &mut Store, tuning: &Tuning) -> Option<Link> {
    loop {
        let Parent { link, slot, .. } = cursor.parent()?;
        let branch = Inner::read(store.blocks(), link);
        let (run, child) = (branch.run(slot), branch.child(slot));
        if run.len() == branch.slots() {
            return Some(child);
        }
        let buddy = run.start ^ run.len();
        let pair = [child, branch.child(buddy)];
        let limit = tuning.mixed_bucket_cells * 3 / 4;
        let is_small = |links: &[Link]| {
            size_of_buckets(store.blocks(), links)
                .is_some_and(|(rows, cells)| cells <= limit && rows <= tuning.bucket_rows)
        };
        // Measuring this bucket first often saves the cache miss on its buddy.
        let can_join = branch.run(buddy).len() == run.len()
            && !pair.iter().any(|link| link.is_branch())
            && (pair.contains(&Link::NONE) || is_small(&pair[..1]) && is_small(&pair));
        if !can_join {
            narrow(cursor, store, link);
            return None;
        }
        let (joined, start) = (join(store, &pair), run.start.min(buddy));
        cursor.set_slots(store, start..start + 2 * run.len(), joined);
    }
}

/// Halves the cursor's branch for as long as each child has two slots or more.
fn narrow(cursor: &mut Cursor<'_>, store: &mut Store, link: Link) {
    let branch = Inner::read(store.blocks(), link);
    if !branch.comes_in_pairs() {
        return;
    }
    let comes_in = |len: &usize| {
        (0..branch.slots()).all(|slot| branch.child(slot) == branch.child(slot & !(len - 1)))
    };
    let lengths = (1..link.width()).map(|bits| 1 << bits);
    if let Some(len) = lengths.take_while(comes_in).last() {
        let children: SmallVec<[Link; 32]> =
            (0..branch.slots()).step_by(len).map(|slot| branch.child(slot)).collect();
        cursor.replace_branch(store, &children);
    }
}

/// The rows and their cells under `links`, if each is a bucket or nothing.
#[inline]
fn size_of_buckets(blocks: &Blocks, links: &[Link]) -> Option<(usize, usize)> {
    let present = links.iter().filter(|&&link| link != Link::NONE);
    present.clone().all(|link| link.is_bucket()).then(|| {
        let buckets = present.map(|&link| Bucket::read(blocks, link));
        buckets
            .fold((0, 0), |(rows, cells), bucket| (rows + bucket.len(), cells + bucket.row_cells()))
    })
}

/// Joins `links` into one. If several lead anywhere, they lead to buckets, which are freed.
fn join(store: &mut Store, links: &[Link]) -> Link {
    let mut present = links.iter().copied().filter(|&link| link != Link::NONE);
    if present.clone().count() < 2 {
        return present.next().unwrap_or(Link::NONE);
    }
    let mut bucket = BucketBuilder::default();
    for link in present.clone() {
        bucket.keep(store.blocks(), link, 0..Bucket::read(store.blocks(), link).len());
    }
    let joined = bucket.write(store);
    present.for_each(|link| store.free(link.address()));
    joined
}
