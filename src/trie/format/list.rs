//! The destinations that are bound to one pattern: a sorted list, with an *entry* for each.
//!
//! A short list lies beside its pattern. A long one is a B-tree of blocks called *chunks*, so that
//! binding one more client to a pattern that has a million copies a few chunks and not the list.
//!
//! An entry has a *label*, which names its destination and by which it is sorted, and a value.
//!
//! ```text
//! run     each entry's label │ each entry's value, if the table has values
//! chunk   header │ tag: the height, the count, and the id of the row that owns it │ a run
//! ```
//!
//! Above height 0 an entry stands for a child: the label is the child's first, and the value is a
//! [`Subtree`]. Those carry counts, so that a group's nth member is found in logarithmic time.

use std::slice;

use smallvec::SmallVec;

use super::{BODY, CHUNK, Tag};
use crate::store::{Address, Blocks, Cell, Store};

/// One binding, as the trie has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    /// The destination's hash, then its id. Sorting by hash lets a reader, who has no index of
    /// destinations, find one in a long list.
    pub label: u64,
    /// Names the binding's value. The trie only stores it. Always 0 in a table without values.
    pub value: u64,
}

impl Entry {
    #[inline(always)]
    pub fn label_of(hash: u32, destination: u32) -> u64 {
        u64::from(hash) << 32 | u64::from(destination)
    }

    #[inline(always)]
    pub fn destination(self) -> u32 {
        self.label as u32
    }

    #[inline]
    pub fn hash(self) -> u32 {
        (self.label >> 32) as u32
    }
}

/// Entries that lie side by side.
#[derive(Clone, Copy)]
pub(in crate::trie) struct Run<'a> {
    pub labels: &'a [Cell],
    values: &'a [Cell],
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub(super) fn read(cells: &'a [Cell], count: usize, valued: bool) -> Self {
        let (labels, rest) = cells.split_at(count);
        Self { labels, values: &rest[..if valued { count } else { 0 }] }
    }

    #[inline]
    pub(super) fn encode(entries: &[Entry], valued: bool, mut put: impl FnMut(u64)) {
        entries.iter().for_each(|entry| put(entry.label));
        entries.iter().filter(|_| valued).for_each(|entry| put(entry.value));
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Entry {
        Entry {
            label: self.labels[index].get(),
            value: self.values.get(index).map_or(0, Cell::get),
        }
    }

    #[inline]
    pub fn entries(self) -> impl ExactSizeIterator<Item = Entry> {
        (0..self.labels.len()).map(move |index| self.get(index))
    }

    /// How many labels are less than `label`.
    #[inline]
    fn rank(self, label: u64) -> usize {
        self.labels.partition_point(|cell| cell.get() < label)
    }
}

/// A chunk, and the number of bindings under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::trie) struct Subtree {
    pub chunk: Address,
    pub len: usize,
}

impl Subtree {
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self { chunk: Address(bits as u32), len: (bits >> 32) as usize }
    }

    /// The run that has the entry of this rank, and its index there.
    fn run_at(self, blocks: &Blocks, mut rank: usize) -> (Run<'_>, usize) {
        let mut chunk = Chunk::read(blocks, self.chunk);
        while chunk.height > 0 {
            let child = chunk.children().find(|child| {
                let is_here = rank < child.len;
                rank -= if is_here { 0 } else { child.len };
                is_here
            });
            chunk = Chunk::read(blocks, child.expect("the rank is within the list").chunk);
        }
        (chunk.run, rank)
    }

    pub fn bits(self) -> u64 {
        (self.len as u64) << 32 | u64::from(self.chunk.0)
    }
}

#[derive(Clone, Copy)]
pub(in crate::trie) struct Chunk<'a> {
    pub height: u8,
    pub owner: u32,
    pub run: Run<'a>,
}

/// The other bits of a chunk's flags are its height.
const VALUED: u8 = 0x80;

impl<'a> Chunk<'a> {
    #[inline(always)]
    pub fn read(blocks: &'a Blocks, address: Address) -> Self {
        let block = blocks.get(address);
        let Tag { flags, count, extra, .. } = Tag::of(block);
        let run = Run::read(&block[BODY..], count, flags & VALUED != 0);
        Self { height: flags & !VALUED, owner: extra, run }
    }

    /// Writes a chunk, and gives the entry that stands for it in its parent.
    pub fn write(
        store: &mut Store,
        owner: u32,
        height: u8,
        valued: bool,
        entries: &[Entry],
    ) -> Entry {
        let valued = valued || height > 0;
        let flags = height | if valued { VALUED } else { 0 };
        let mut cells = SmallVec::<[u64; 129]>::new();
        cells.push(Tag { kind: CHUNK, flags, count: entries.len(), extra: owner }.bits());
        Run::encode(entries, valued, |cell| cells.push(cell));
        let len = match height {
            0 => entries.len(),
            _ => entries.iter().map(|entry| Subtree::from_bits(entry.value).len).sum(),
        };
        Entry {
            label: entries[0].label,
            value: Subtree { chunk: store.write(&[&cells]), len }.bits(),
        }
    }

    /// The children of a chunk above height 0.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = Subtree> {
        self.run.values.iter().map(|cell| Subtree::from_bits(cell.get()))
    }
}

#[derive(Clone, Copy)]
pub(in crate::trie) enum List<'a> {
    Short(Run<'a>),
    Long(Subtree),
}

impl<'a> List<'a> {
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::Short(run) => run.labels.len(),
            Self::Long(subtree) => subtree.len,
        }
    }

    /// How many labels are less than `label`.
    #[inline]
    pub(super) fn rank(self, blocks: &Blocks, label: u64) -> usize {
        let mut chunk = match self {
            Self::Short(run) => return run.rank(label),
            Self::Long(subtree) => Chunk::read(blocks, subtree.chunk),
        };
        let mut before = 0;
        while chunk.height > 0 {
            let index = chunk.run.rank(label).saturating_sub(1);
            before += chunk.children().take(index).map(|child| child.len).sum::<usize>();
            chunk = Chunk::read(blocks, Subtree::from_bits(chunk.run.get(index).value).chunk);
        }
        before + chunk.run.rank(label)
    }
}

/// A row's entries, in order of label.
#[derive(Clone)]
pub(crate) struct Entries<'a> {
    blocks: &'a Blocks,
    list: List<'a>,
    /// What is left of the current run.
    labels: slice::Iter<'a, Cell>,
    values: slice::Iter<'a, Cell>,
    /// The rank of the first entry after those.
    rank: usize,
}

impl Iterator for Entries<'_> {
    type Item = Entry;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry> {
        if self.labels.len() == 0 && !self.next_run() {
            return None;
        }
        Some(Entry {
            label: self.labels.next()?.get(),
            value: self.values.next().map_or(0, Cell::get),
        })
    }
}

impl<'a> Entries<'a> {
    /// The entries of `list`, from the one of this rank on.
    #[inline]
    pub(super) fn new(blocks: &'a Blocks, list: List<'a>, rank: usize) -> Self {
        Self { blocks, list, labels: [].iter(), values: [].iter(), rank }
    }

    /// Goes on to the next run, if there is one.
    #[inline(always)]
    fn next_run(&mut self) -> bool {
        if self.rank >= self.list.len() {
            return false;
        }
        let (run, index) = match self.list {
            List::Short(run) => (run, self.rank),
            List::Long(subtree) => subtree.run_at(self.blocks, self.rank),
        };
        self.labels = run.labels[index..].iter();
        self.values = run.values.get(index..).unwrap_or_default().iter();
        self.rank += self.labels.len();
        true
    }
}
