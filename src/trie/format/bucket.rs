//! A bucket: a leaf of the trie. It holds a few dozen rows, in no order, each a pattern with its list
//! of destinations.
//!
//! A key that reaches a bucket matches few of its rows. So each row has a *signature* of one cell, with
//! bits for the words that a key must have, and the signatures lie side by side. A walk tests them all
//! without a branch, and reads only the rows that pass.
//!
//! ```text
//! header │ tag │ a signature for each row │ where each row starts, four to a cell │ the rows
//! ```
//!
//! The tag has the number of rows, the cells that they take, and the costliest [`Shape`] among them.
//! A published bucket never changes: [`BucketBuilder`] writes a new one from parts of the old.

use std::hint::cold_path;
use std::ops::{ControlFlow, Range};

use prefetch_index::prefetch_index;
use smallvec::SmallVec;

use super::link::BUCKET;
use super::{BODY, Link, PREFETCH_CELLS, Path, Row, RowAt, Shape, Signature, Tag, View};
use crate::store::{Address, Blocks, Cell, HEADER_CELLS, Store, copy_cells};

#[derive(Clone, Copy)]
pub(in crate::trie) struct Bucket<'a> {
    address: Address,
    tag: Tag,
    block: &'a [Cell],
}

/// A row's bucket, and its index there.
#[derive(Clone, Copy)]
pub(in crate::trie) struct RowPlace {
    pub bucket: Link,
    pub index: usize,
}

impl<'a> Bucket<'a> {
    #[inline(always)]
    pub fn read(blocks: &'a Blocks, link: Link) -> Self {
        let block = blocks.get(link.address());
        Self { address: link.address(), tag: Tag::of(block), block }
    }

    /// The number of rows. Never 0.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.tag.count
    }

    /// The cells that the rows take.
    #[inline]
    pub fn row_cells(self) -> usize {
        self.tag.extra as usize
    }

    /// The costliest shape among its rows, which says what bits a key's signature needs here. `Fixed`
    /// counts as `Open`, since both need the same.
    #[inline(always)]
    pub fn shape(self) -> Shape {
        Shape::from_bits(self.tag.flags)
    }

    #[inline(always)]
    pub fn signatures(self) -> &'a [Cell] {
        &self.block[BODY..BODY + self.len()]
    }

    #[cfg(test)]
    pub fn signature(self, index: usize) -> Signature {
        Signature(self.signatures()[index].get())
    }

    #[inline(always)]
    pub fn row(self, index: usize) -> Row<'a> {
        self.row_and_place(index).0
    }

    #[inline(always)]
    pub fn row_and_place(self, index: usize) -> (Row<'a>, RowAt) {
        let offset = rows_start(self.len()) + self.start_of(index);
        (Row::read(&self.block[offset..]), RowAt { bucket: self.address, offset: offset as u32 })
    }

    /// Starts loading a row, and says where it is.
    #[inline(always)]
    pub fn prefetch_row(self, index: usize) -> RowAt {
        let offset = rows_start(self.len()) + self.start_of(index);
        prefetch_index(self.block, offset);
        prefetch_index(self.block, offset + 8);
        RowAt { bucket: self.address, offset: offset as u32 }
    }

    pub fn rows(self) -> impl Iterator<Item = Row<'a>> {
        (0..self.len()).map(move |index| self.row(index))
    }

    /// Shows `visit` the index of each row whose signature `passes`.
    #[inline(always)]
    pub fn for_each_passing<B>(
        self,
        passes: impl Fn(Signature) -> bool,
        mut visit: impl FnMut(usize) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let add = |bits: u64, cell: &Cell| 2 * bits + u64::from(passes(Signature(cell.get())));
        let mut first = 0;
        loop {
            // Four at a time, with no `if` on what they hold. Even a bucket of one row has three
            // more cells after its signature, so the last four stay within what was written.
            let rows = (self.len() - first).min(64);
            let (fours, _) = self.block[BODY + first..][..(rows + 3) & !3].as_chunks::<4>();
            let mut bits = fours.iter().rfold(0, |bits, four| four.iter().rfold(bits, add));
            bits &= u64::MAX >> (64 - rows);
            while bits != 0 {
                visit(first + bits.trailing_zeros() as usize)?;
                bits &= bits - 1;
            }
            first += 64;
            if first >= self.len() {
                return ControlFlow::Continue(());
            }
            // Only rows whose hashes all collide share so large a bucket.
            cold_path();
        }
    }

    /// The index of the row of `path`.
    #[inline]
    pub fn find(self, path: &Path) -> Option<usize> {
        let mut signatures = self.signatures().iter().enumerate();
        let found = signatures.find(|(index, signature)| {
            signature.get() == path.signature.0 && self.row(*index).is_at(path)
        });
        found.map(|(index, _)| index)
    }

    /// Where row `index` starts, counted from the first.
    #[inline(always)]
    fn start_of(self, index: usize) -> usize {
        let starts = self.block[BODY + self.len() + index / 4].get();
        usize::from((starts >> (index % 4 * 16)) as u16)
    }
}

#[inline(always)]
fn rows_start(rows: usize) -> usize {
    BODY + rows + rows.div_ceil(4)
}

impl<'a> View<'a> {
    #[inline]
    pub fn row(&self, at: RowAt) -> Row<'a> {
        Row::read(&self.blocks.get(at.bucket)[at.offset as usize..])
    }

    /// The row of exactly this pattern and group.
    #[inline]
    pub fn find(&self, path: &Path) -> Option<Row<'a>> {
        let bucket = Bucket::read(self.blocks, self.bucket_for(&path.steps)?);
        bucket.find(path).map(|index| bucket.row(index))
    }

    /// Starts loading about as much as a bucket of this trie has.
    #[inline(always)]
    pub(in crate::trie) fn prefetch_bucket(&self, bucket: Link) {
        if self.prefetches > 0 {
            let block = self.blocks.get(bucket.address());
            for start in (0..self.prefetches as usize).map(|part| part * PREFETCH_CELLS) {
                (0..PREFETCH_CELLS / 8).for_each(|line| prefetch_index(block, start + 8 * line));
            }
        }
    }
}

/// A list of the rows for a new bucket. They are copied once, straight to their new block.
#[derive(Default)]
pub(in crate::trie) struct BucketBuilder<'a> {
    parts: SmallVec<[Part<'a>; 4]>,
    rows: usize,
    cells: usize,
    shape: Shape,
}

enum Part<'a> {
    /// These rows of a bucket, and where their cells are among its rows.
    Old(Link, Range<usize>, Range<usize>),
    New(Signature, &'a [u64]),
}

impl<'a> BucketBuilder<'a> {
    /// Adds some rows of `link`, which must stay as it is until [`Self::write`].
    #[inline(always)]
    pub fn keep(&mut self, blocks: &Blocks, link: Link, rows: Range<usize>) {
        if rows.is_empty() {
            return;
        }
        let bucket = Bucket::read(blocks, link);
        let end =
            if rows.end == bucket.len() { bucket.row_cells() } else { bucket.start_of(rows.end) };
        let cells = bucket.start_of(rows.start)..end;
        if bucket.shape() > self.shape.max(Shape::Open) {
            let shapes = rows.clone().map(|index| bucket.row(index).shape());
            self.shape = shapes.fold(self.shape, Shape::max);
        }
        (self.rows, self.cells) = (self.rows + rows.len(), self.cells + cells.len());
        self.parts.push(Part::Old(link, rows, cells));
    }

    /// Adds a new row, which has the pattern of `path`.
    #[inline]
    pub fn add(&mut self, path: &Path, row: &'a [u64]) {
        self.shape = self.shape.max(path.shape);
        (self.rows, self.cells) = (self.rows + 1, self.cells + row.len());
        self.parts.push(Part::New(path.signature, row));
    }

    /// The new bucket, or no link if it would have no rows.
    pub fn write(&self, store: &mut Store) -> Link {
        if self.rows == 0 {
            return Link::NONE;
        }
        // Only rows whose hashes all collide share a bucket that is not small.
        assert!(self.rows == 1 || self.cells <= 1 << 16, "a bucket is split long before this");
        let (address, block, blocks) = store.allocate(rows_start(self.rows) + self.cells);
        let flags = self.shape.max(Shape::Open) as u8;
        let tag = Tag { kind: BUCKET, flags, count: self.rows, extra: self.cells as u32 };
        block[HEADER_CELLS].set(tag.bits());

        let (signatures, rest) = block[BODY..].split_at(self.rows);
        let (starts, body) = rest.split_at(self.rows.div_ceil(4));
        let mut starts = StartsWriter { cells: starts, count: 0, pending: 0 };
        let mut at = 0;
        for part in &self.parts {
            match part {
                Part::New(signature, cells) => {
                    signatures[starts.count].set(signature.0);
                    starts.push(at);
                    body[at..].iter().zip(*cells).for_each(|(to, &from)| to.set(from));
                    at += cells.len();
                }
                Part::Old(link, rows, cells) => {
                    let old = Bucket::read(blocks, *link);
                    copy_cells(
                        &old.signatures()[rows.start..],
                        &signatures[starts.count..][..rows.len()],
                    );
                    starts.push_moved(old, rows.clone(), at as isize - cells.start as isize);
                    copy_cells(
                        &old.block[rows_start(old.len()) + cells.start..],
                        &body[at..][..cells.len()],
                    );
                    at += cells.len();
                }
            }
        }
        starts.finish();
        Link::with_code(address, BUCKET)
    }
}

/// Packs the starts of rows, four to a cell.
struct StartsWriter<'a> {
    cells: &'a [Cell],
    count: usize,
    /// The cell that is being filled.
    pending: u64,
}

impl StartsWriter<'_> {
    #[inline(always)]
    fn push(&mut self, start: usize) {
        self.push_packed(start as u64, 1);
    }

    /// Pushes the starts of some rows of `old`, which have all moved by `distance`.
    #[inline(always)]
    fn push_moved(&mut self, old: Bucket<'_>, mut rows: Range<usize>, distance: isize) {
        // One addition moves all the starts in a cell, since none of them leaves its sixteen bits.
        let distances = (distance as u64).wrapping_mul(0x0001_0001_0001_0001);
        for cell in &old.block[BODY + old.len()..][rows.start / 4..rows.end.div_ceil(4)] {
            let skipped = rows.start % 4;
            let count = (4 - skipped).min(rows.end - rows.start);
            let moved = (cell.get() >> (16 * skipped)).wrapping_add(distances);
            self.push_packed(moved & u64::MAX >> (64 - 16 * count), count);
            rows.start += count;
        }
    }

    /// Pushes one to four starts, which are packed from the low end.
    #[inline(always)]
    fn push_packed(&mut self, starts: u64, count: usize) {
        let (index, filled) = (self.count / 4, self.count % 4);
        self.pending |= starts << (16 * filled);
        self.count += count;
        if filled + count >= 4 {
            self.cells[index].set(self.pending);
            self.pending = starts >> 1 >> (63 - 16 * filled);
        }
    }

    #[inline(always)]
    fn finish(self) {
        self.cells.get(self.count / 4).inspect(|last| last.set(self.pending));
    }
}
