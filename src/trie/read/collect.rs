//! From the rows that matched to a list of destinations, each once. Nothing is sorted.

use std::hash::{BuildHasher, RandomState};
use std::hint::cold_path;

use smallvec::SmallVec;

use super::{is_too_large, room};
use crate::store::{Blocks, spread};
use crate::trie::format::{Chunk, List, Row, RowAt, Subtree, View};

const INLINE: usize = 16;
/// A mark for every id is twice as quick as a hash set, and up to here it is no larger.
const MARKS_PER_ID: usize = 32;

/// The ids of distinct destinations, in no particular order.
pub(crate) type Found = SmallVec<[u32; INLINE]>;

/// The working memory of one result. It is as large as the result, whatever the size of the table.
#[derive(Default)]
pub(crate) struct Collector {
    /// Destinations, with repeats.
    ids: Vec<u32>,
    lists: usize,
    /// A hash set of ids plus one. All zero between results.
    set: Vec<u32>,
    /// By id, whether it has been met. All false between results.
    marks: Vec<bool>,
    /// Where the distinct ids go. Writing them back over `ids` would stall each read behind a write.
    kept: Vec<u32>,
    /// The rows of groups, each with its group's id.
    groups: Vec<(u32, RowAt)>,
    random: Random,
}

impl Collector {
    /// Takes all destinations of a plain row, and puts a group's row aside.
    #[inline(always)]
    pub fn add(&mut self, view: &View<'_>, row: Row<'_>, at: RowAt) {
        if let Some(group) = row.group() {
            cold_path();
            return self.groups.push((group, at));
        }
        self.add_members(view, row);
    }

    /// Takes all destinations of any row.
    #[inline(always)]
    pub fn add_members(&mut self, view: &View<'_>, row: Row<'_>) {
        self.lists += 1;
        match row.list() {
            List::Short(run) => run.keys.iter().for_each(|key| self.ids.push(key.get() as u32)),
            List::Long(subtree) => self.add_subtree(view.blocks, subtree),
        }
    }

    /// Recurses only as deep as the B-tree.
    #[inline(never)]
    fn add_subtree(&mut self, blocks: &Blocks, subtree: Subtree) {
        let chunk = Chunk::read(blocks, subtree.chunk);
        if chunk.height == 0 {
            return self.ids.extend(chunk.run.keys.iter().map(|key| key.get() as u32));
        }
        chunk.children().for_each(|child| self.add_subtree(blocks, child));
    }

    /// Fills the empty `found` with what was added, and one member of each group. With `by_name`,
    /// the rows of one name make one group; otherwise each row does.
    #[inline(always)]
    pub fn finish(&mut self, view: &View<'_>, by_name: bool, found: &mut Found) {
        if !self.groups.is_empty() {
            self.pick_members(view, by_name);
        }
        if self.ids.len() > INLINE {
            self.finish_long(found);
        } else {
            *found = Found::from_buf([0; INLINE]);
            let count = distinct_few(&self.ids, found);
            found.truncate(count);
        }
        self.ids.clear();
        self.lists = 0;
    }

    #[inline(never)]
    fn pick_members(&mut self, view: &View<'_>, by_name: bool) {
        if by_name {
            self.groups.sort_unstable_by_key(|&(name, _)| name);
        }
        for rows in self.groups.chunk_by(|a, b| by_name && a.0 == b.0) {
            let rows = rows.iter().map(|&(_, at)| view.row(at));
            let rank = self.random.below(rows.clone().map(Row::len).sum());
            let (_, member) = view.nth_entry(rows, rank).expect("the rank is within the group");
            self.ids.push(member.destination());
            self.lists += 1;
        }
        self.groups.clear();
        if is_too_large(&self.groups) {
            self.groups = Vec::new();
        }
    }

    #[inline(never)]
    fn finish_long(&mut self, found: &mut Found) {
        let ids = &self.ids[..];
        *found = if self.lists == 1 {
            Found::from_slice(ids)
        } else {
            let (kept, id_bound) = (
                room(&mut self.kept, ids.len()),
                ids.iter().fold(0, |bits, id| bits | id) as usize + 1,
            );
            let count = match id_bound <= MARKS_PER_ID * ids.len() {
                true => distinct_by_marks(ids, kept, room(&mut self.marks, id_bound)),
                false => distinct_by_set(
                    ids,
                    kept,
                    room(&mut self.set, (4 * ids.len()).next_power_of_two()),
                ),
            };
            Found::from_slice(&kept[..count])
        };
        if is_too_large(&self.ids) || is_too_large(&self.set) || is_too_large(&self.marks) {
            (self.ids, self.kept, self.set, self.marks) = Default::default();
        }
    }
}

/// Copies the distinct `ids` to `kept`, and counts them. A bit set of one word, shared by ids that
/// are equal modulo 64, says when to search those kept so far.
#[inline(always)]
fn distinct_few(ids: &[u32], kept: &mut [u32]) -> usize {
    let (mut count, mut seen) = (0, 0_u64);
    for &id in ids {
        let bit = 1 << (id % 64);
        if seen & bit == 0 || !kept[..count].contains(&id) {
            kept[count] = id;
            count += 1;
            seen |= bit;
        }
    }
    count
}

/// The same for many, with a mark for every id.
fn distinct_by_marks(ids: &[u32], kept: &mut [u32], marks: &mut [bool]) -> usize {
    let mut count = 0;
    for &id in ids {
        // Always written and counted only if new: a branch here could not be predicted.
        kept[count] = id;
        count += usize::from(!std::mem::replace(&mut marks[id as usize], true));
    }
    marks.fill(false);
    count
}

/// The same for ids that lie far apart. They are handed out from the lowest, so an id is its own
/// first hash. After a collision each id goes on by a stride of its own.
fn distinct_by_set(ids: &[u32], kept: &mut [u32], set: &mut [u32]) -> usize {
    let (mask, mut count) = (set.len() - 1, 0);
    for &id in ids {
        let mut slot = id as usize & mask;
        // Nonzero only if the slot holds another id. One test, so that it can be predicted.
        while set[slot].min(set[slot] ^ (id + 1)) != 0 {
            cold_path();
            slot = (slot + (spread(id) as usize >> 8 | 1)) & mask;
        }
        kept[count] = id;
        count += usize::from(set[slot] == 0);
        set[slot] = id + 1;
    }
    set.fill(0);
    count
}

/// A thread's own dice, so that choosing a member writes nothing that another thread reads.
struct Random(u64);

impl Default for Random {
    fn default() -> Self {
        Self(RandomState::new().hash_one(0_u8))
    }
}

impl Random {
    /// The top of a linear congruential generator, with the constants of Knuth's MMIX.
    fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((u128::from(self.0) * bound as u128) >> 64) as usize
    }
}
