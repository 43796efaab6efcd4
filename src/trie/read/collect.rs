//! From the rows that matched to a list of destinations, each once.
//!
//! A destination that is bound to two of those rows must come only once, and a group gives only one of
//! its members. Sorting the ids would find the repeats, but costs more than the walk. So a short result
//! is checked with one word of bits, and a long one with a mark for each id or else with a hash set.
//!
//! ```text
//!   order.#  → 3 7      *.paid → 7 9      group "crew" → 4 5 6      gives      3 7 9 5
//! ```

use std::hint::cold_path;
use std::{iter, mem};

use fastrand::Rng;
use smallvec::SmallVec;

use super::{grown_to, is_too_large};
use crate::store::{Address, Blocks, spread};
use crate::trie::format::{Chunk, List, Row, RowAt, RowCopies, View};

/// The destinations that a result holds without allocating.
const INLINE: usize = 16;
/// A mark for every id is twice as quick as a hash set, and with this many for each id of the
/// result it is no larger. An id beyond the marks sends the whole result to the set.
const MARKS_PER_ID: usize = 16;

/// The ids of distinct destinations, in no particular order.
pub(crate) type Found = SmallVec<[u32; INLINE]>;

/// The working memory of one result. It is as large as the result, whatever the size of the table.
#[derive(Default)]
pub(crate) struct Collector {
    /// The destinations of short lists, with repeats.
    ids: Vec<u32>,
    /// The lowest chunks of long lists, and how many destinations those have.
    chunks: Vec<Address>,
    in_chunks: usize,
    /// How many lists those came from. One list has no repeats.
    lists: usize,
    /// By id, the mark of the last result that had it. Each result takes a new `mark`, so the array
    /// needs clearing only when all 255 have been used.
    marks: Vec<u8>,
    mark: u8,
    /// A hash set of ids plus one. All zero between results.
    set: Vec<u32>,
    /// The distinct ids, until it is known whether they need an allocation.
    kept: Vec<u32>,
    /// The rows of groups, each with its group's id.
    groups: Vec<(u32, RowAt)>,
    /// The thread's own, so that choosing a member writes nothing that another thread reads.
    random: Rng,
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
            List::Short(run) => {
                run.labels.iter().for_each(|label| self.ids.push(label.get() as u32))
            }
            List::Long(subtree) => {
                self.in_chunks += subtree.len;
                self.add_chunks(view.blocks, subtree.chunk);
            }
        }
    }

    /// Takes `ids`, which are distinct.
    #[inline]
    pub fn add_ids(&mut self, ids: &[u32]) {
        self.ids.extend_from_slice(ids);
        self.lists += 1;
    }

    /// Whether no destination has been taken.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.lists == 0
    }

    /// Takes the distinct `plain` destinations, and one member of each of `groups`.
    pub fn add_remembered(
        &mut self,
        view: &View<'_>,
        by_name: bool,
        plain: &[u32],
        mut groups: RowCopies<'_>,
    ) {
        self.add_ids(plain);
        while let Some(first) = groups.next() {
            let others = groups.clone().take_while(|row| by_name && row.group() == first.group());
            let rows = iter::once(first).chain(others.clone());
            self.ids.push(any_member(&mut self.random, view, rows));
            self.lists += 1;
            others.for_each(|_| _ = groups.next());
        }
    }

    /// Recurses only as deep as the B-tree.
    #[inline(never)]
    fn add_chunks(&mut self, blocks: &Blocks, address: Address) {
        let chunk = Chunk::read(blocks, address);
        match chunk.height {
            0 => self.chunks.push(address),
            1 => self.chunks.extend(chunk.children().map(|child| child.chunk)),
            _ => chunk.children().for_each(|child| self.add_chunks(blocks, child.chunk)),
        }
    }

    /// Fills the empty `found` with what was added, and one member of each group. With `by_name`,
    /// the rows of one name make one group; otherwise each row does.
    #[inline(always)]
    pub fn finish(&mut self, view: &View<'_>, by_name: bool, found: &mut Found) {
        if !self.groups.is_empty() {
            self.pick_members(view, by_name);
        }
        if self.ids.len() > INLINE || self.in_chunks > 0 {
            self.finish_long(view.blocks, found);
        } else {
            *found = Found::from_buf([0; INLINE]);
            let count = distinct_few(&self.ids, found);
            found.truncate(count);
        }
        self.ids.clear();
        self.lists = 0;
    }

    /// Takes one member of each group that was put aside.
    #[inline(never)]
    fn pick_members(&mut self, view: &View<'_>, by_name: bool) {
        if by_name {
            self.groups.sort_unstable_by_key(|&(name, _)| name);
        }
        for rows in self.groups.chunk_by(|a, b| by_name && a.0 == b.0) {
            let rows = rows.iter().map(|&(_, at)| view.row(at));
            self.ids.push(any_member(&mut self.random, view, rows));
            self.lists += 1;
        }
        self.groups.clear();
        if is_too_large(&self.groups) {
            self.groups = Vec::new();
        }
    }

    /// [`Self::finish`] for a result that may not fit inline.
    #[inline(never)]
    fn finish_long(&mut self, blocks: &Blocks, found: &mut Found) {
        let len = self.ids.len() + mem::take(&mut self.in_chunks);
        let all = Repeats { ids: &self.ids, chunks: &self.chunks, blocks };
        let kept = grown_to(&mut self.kept, len);
        let count = if self.lists == 1 {
            all.keep(kept, |_| Some(true))
        } else {
            if self.mark == u8::MAX {
                self.marks.fill(0);
            }
            self.mark = self.mark % u8::MAX + 1;
            let (marks, mark) = (grown_to(&mut self.marks, MARKS_PER_ID * len), self.mark);
            all.keep(kept, |id| Some(mem::replace(marks.get_mut(id as usize)?, mark) != mark))
        };
        let count = count.or_else(|| {
            let set = grown_to(&mut self.set, (4 * len).next_power_of_two());
            let count = all.keep(kept, |id| Some(insert(set, id)));
            set.fill(0);
            count
        });
        *found = Found::from_slice(&kept[..count.expect("the set has room for every id")]);
        self.chunks.clear();
        if is_too_large(&self.ids)
            || is_too_large(&self.kept)
            || is_too_large(&self.set)
            || is_too_large(&self.marks)
        {
            (self.ids, self.chunks, self.kept, self.set, self.marks) = Default::default();
        }
    }
}

/// The ids of one result, in which some may be repeated.
struct Repeats<'a> {
    ids: &'a [u32],
    chunks: &'a [Address],
    blocks: &'a Blocks,
}

impl Repeats<'_> {
    /// Copies to `kept` each id that `is_new`, and counts them. Gives up if `is_new` does.
    #[inline(always)]
    fn keep(&self, kept: &mut [u32], mut is_new: impl FnMut(u32) -> Option<bool>) -> Option<usize> {
        // Always written and counted only if new: an `if` here would be mispredicted.
        let mut keep = |count: usize, id: u32| {
            kept[count] = id;
            Some(count + usize::from(is_new(id)?))
        };
        let count = self.ids.iter().copied().try_fold(0, &mut keep)?;
        self.chunks.iter().try_fold(count, |count, &chunk| {
            let labels = Chunk::read(self.blocks, chunk).run.labels;
            labels.iter().map(|label| label.get() as u32).try_fold(count, &mut keep)
        })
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

/// Puts `id` in a hash set, and says whether it is new. Ids are handed out from the lowest, so an
/// id is its own first hash. After a collision each id goes on by a stride of its own.
#[inline(always)]
fn insert(set: &mut [u32], id: u32) -> bool {
    let mask = set.len() - 1;
    let mut slot = id as usize & mask;
    // Nonzero only if the slot holds another id. One test, so that it can be predicted.
    while set[slot].min(set[slot] ^ (id + 1)) != 0 {
        cold_path();
        slot = (slot + (spread(id) as usize >> 8 | 1)) & mask;
    }
    mem::replace(&mut set[slot], id + 1) == 0
}

/// The destination of any member of the group that has these `rows`.
#[inline(always)]
fn any_member<'a>(
    random: &mut Rng,
    view: &View<'a>,
    rows: impl Iterator<Item = Row<'a>> + Clone,
) -> u32 {
    let rank = random.usize(..rows.clone().map(Row::len).sum::<usize>());
    view.nth_entry(rows, rank).expect("the rank is within the group").1.destination()
}
