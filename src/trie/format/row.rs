//! A row: one pattern, in one group or none, and who is bound to it. A row means the same in any
//! bucket, so it moves between them as it is.
//!
//! ```text
//! row     head │ the pattern's cells │ its list │ the group's id, if it has one
//!
//! head    63        32 31           12 11       4   3         2        1     0
//!         │    id     │ pattern cells │ entries  │ valued │ grouped │  shape  │
//! ```
//!
//! *Valued* says that each entry has a value beside it, and *grouped* that a group's id ends the row.
//! A short list lies in the row. A long one counts as 0 entries, and is one cell: a [`Subtree`].

use std::hash::Hash;

use smallvec::SmallVec;

use super::words::decode;
use super::{Entries, Entry, List, Path, Run, Shape, Subtree, View, WordHasher};
use crate::store::{Address, Cell};
use crate::syntax::Grammar;

const GROUPED: u64 = 1 << 2;
const VALUED: u64 = 1 << 3;
const MAX_PATTERN_CELLS: usize = (1 << 20) - 1;

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    head: u64,
    /// From the head on, and past the row's end.
    cells: &'a [Cell],
}

/// Where a row is, in a form that borrows nothing.
#[derive(Clone, Copy)]
pub(crate) struct RowAt {
    pub(super) bucket: Address,
    pub(super) offset: u32,
}

/// A row on its way into a bucket.
pub(in crate::trie) type RowCells = SmallVec<[u64; 40]>;

impl<'a> Row<'a> {
    #[inline(always)]
    pub(super) fn read(cells: &'a [Cell]) -> Self {
        Self { head: cells[0].get(), cells }
    }

    /// A row with these `entries`, or else with the list at `subtree`.
    pub(in crate::trie) fn encode(
        path: &Path,
        id: u32,
        valued: bool,
        entries: &[Entry],
        subtree: Option<Subtree>,
    ) -> RowCells {
        assert!(path.cells.len() <= MAX_PATTERN_CELLS, "a pattern's length was checked");
        let head = u64::from(id) << 32
            | (path.cells.len() as u64) << 12
            | u64::from(u8::try_from(entries.len()).expect("a list in a row is short")) << 4
            | if valued { VALUED } else { 0 }
            | if path.group.is_some() { GROUPED } else { 0 }
            | path.shape as u64;
        let mut cells = RowCells::new();
        cells.push(head);
        cells.extend_from_slice(&path.cells);
        Run::encode(entries, valued, |cell| cells.push(cell));
        cells.extend(subtree.map(Subtree::bits));
        cells.extend(path.group.map(u64::from));
        cells
    }

    /// Names the row for as long as it has a binding, wherever it moves.
    #[inline(always)]
    pub fn id(self) -> u32 {
        (self.head >> 32) as u32
    }

    #[inline(always)]
    pub(in crate::trie) fn shape(self) -> Shape {
        Shape::from_bits(self.head as u8)
    }

    #[inline(always)]
    pub(in crate::trie) fn pattern(self) -> &'a [Cell] {
        &self.cells[1..self.list_start()]
    }

    /// Equal for rows of the same pattern, whatever their versions and groups.
    pub fn pattern_key(self) -> impl Eq + Hash + use<> {
        self.pattern().iter().map(Cell::get).collect::<SmallVec<[u64; 8]>>()
    }

    /// Gives `put` the pattern's text, in pieces.
    pub fn spell(self, grammar: Grammar, put: impl FnMut(&[u8])) {
        decode(self.pattern().iter().map(Cell::get), grammar, put);
    }

    /// A copy of the pattern's text.
    #[inline]
    pub fn text(self, grammar: Grammar) -> SmallVec<[u8; 64]> {
        let mut text = SmallVec::new();
        // Most pieces are one byte, which is quicker to push than to copy.
        self.spell(
            grammar,
            #[inline(always)]
            |bytes| match *bytes {
                [byte] => text.push(byte),
                _ => text.extend_from_slice(bytes),
            },
        );
        text
    }

    #[inline(always)]
    pub(in crate::trie) fn list(self) -> List<'a> {
        let cells = &self.cells[self.list_start()..];
        match self.entries_in_row() {
            0 => List::Long(Subtree::from_bits(cells[0].get())),
            count => List::Short(Run::read(cells, count, self.head & VALUED != 0)),
        }
    }

    /// The number of bindings.
    #[inline]
    pub fn len(self) -> usize {
        self.list().len()
    }

    #[inline(always)]
    pub fn is_grouped(self) -> bool {
        self.head & GROUPED != 0
    }

    #[inline]
    pub fn group(self) -> Option<u32> {
        self.is_grouped().then(|| self.cells[self.size() - 1].get() as u32)
    }

    /// Whether this is the row of `path`.
    #[inline]
    pub(in crate::trie) fn is_at(self, path: &Path) -> bool {
        self.has_pattern_of(path) && self.group() == path.group
    }

    #[inline]
    pub fn has_pattern_of(self, path: &Path) -> bool {
        self.pattern().iter().map(Cell::get).eq(path.cells.iter().copied())
    }

    #[inline]
    pub(in crate::trie) fn has_same_pattern(self, other: Self) -> bool {
        self.pattern().iter().map(Cell::get).eq(other.pattern().iter().map(Cell::get))
    }

    /// The cells that the row takes.
    #[inline]
    pub(super) fn size(self) -> usize {
        let list = self.entries_in_row() << usize::from(self.head & VALUED != 0);
        self.list_start() + list.max(1) + usize::from(self.is_grouped())
    }

    #[inline(always)]
    fn list_start(self) -> usize {
        1 + (self.head as u32 >> 12) as usize
    }

    #[inline(always)]
    fn entries_in_row(self) -> usize {
        usize::from((self.head >> 4) as u8)
    }
}

/// Whole rows, end to end, outside any bucket.
#[derive(Clone, Default)]
pub(crate) struct RowCopies<'a>(&'a [Cell]);

impl<'a> RowCopies<'a> {
    /// `cells` come from [`View::copy_rows`].
    #[inline(always)]
    pub fn new(cells: &'a [Cell]) -> Self {
        Self(cells)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The cells of the first row, and of those straight after it that have its pattern.
    pub fn cells_of_first_pattern(self) -> usize {
        let first = self.clone().next();
        let alike = self.take_while(|row| first.is_some_and(|first| first.has_same_pattern(*row)));
        alike.map(Row::size).sum()
    }
}

impl<'a> Iterator for RowCopies<'a> {
    type Item = Row<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Row<'a>> {
        let row = (!self.is_empty()).then(|| Row::read(self.0))?;
        self.0 = &self.0[row.size()..];
        Some(row)
    }
}

impl Path {
    /// The path that leads to `row`.
    pub fn of_row(row: Row<'_>, hasher: &WordHasher) -> Self {
        let mut path = Self {
            cells: row.pattern().iter().map(|cell| cell.get()).collect(),
            ..Self::default()
        };
        path.find_steps(hasher);
        path.set_group(row.group());
        path
    }
}

impl<'a> View<'a> {
    /// The entries of `row`, from the one of this rank on.
    #[inline]
    pub fn entries(&self, row: Row<'a>, rank: usize) -> Entries<'a> {
        Entries::new(self.blocks, row.list(), rank)
    }

    /// The entries of `row` whose labels are `label` or more.
    #[inline]
    pub fn entries_from(&self, row: Row<'a>, label: u64) -> Entries<'a> {
        self.entries(row, row.list().rank(self.blocks, label))
    }

    #[inline]
    pub fn entry(&self, row: Row<'a>, label: u64) -> Option<Entry> {
        self.entries_from(row, label).next().filter(|entry| entry.label == label)
    }

    /// The entry of this rank among all those of `rows`, and its row.
    #[inline(always)]
    pub fn nth_entry(
        &self,
        rows: impl IntoIterator<Item = Row<'a>>,
        mut rank: usize,
    ) -> Option<(Row<'a>, Entry)> {
        for row in rows {
            match rank.checked_sub(row.len()) {
                Some(rest) => rank = rest,
                None => return Some((row, self.entries(row, rank).next()?)),
            }
        }
        None
    }

    /// Copies `rows` out of the trie. A copy holds for as long as its row does not change.
    #[inline]
    pub fn copy_rows(&self, rows: &[RowAt]) -> Box<[Cell]> {
        let rows = rows.iter().map(|&at| self.row(at));
        let mut cells = Vec::with_capacity(rows.clone().map(Row::size).sum());
        for row in rows {
            cells.extend(row.cells[..row.size()].iter().map(|cell| Cell::new(cell.get())));
        }
        cells.into()
    }
}
