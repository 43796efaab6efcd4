//! How the trie lies in memory. Each layout is drawn in the file that has all the code for it.
//!
//! The trie is made of *blocks*: runs of eight-byte *cells* that are copied and freed as a whole. They
//! refer to each other by 32-bit addresses and not by pointers, which is what lets the writer use them
//! again without `unsafe`. There are four kinds:
//!
//! | Block | Holds | File |
//! |---|---|---|
//! | Bucket | A few dozen *rows*. A row is a pattern with its list of destinations | [`bucket`], [`row`] |
//! | Node | Four links: on with a literal word, with `*`, with `#`, or ending here | [`inner`] |
//! | Branch | Up to 64 links, of which a word's hash chooses one | [`inner`] |
//! | Chunk | A piece of a list of destinations that is too long for its row | [`list`] |
//!
//! Every block starts with a [`tag`]. A [`link`] leads to a block of the first three kinds.

mod bucket;
mod compare;
mod inner;
mod link;
mod list;
mod path;
mod row;
mod tag;
mod words;

pub(super) use bucket::{Bucket, BucketBuilder, RowPlace};
pub(super) use inner::Inner;
pub(super) use link::{Kind, Link, MAX_WIDTH, link_to};
pub(super) use list::{Chunk, List, Run, Subtree};
pub(crate) use list::{Entries, Entry};
pub(crate) use path::Path;
pub(super) use path::{Edge, Shape, Signature, Step};
pub(crate) use row::{Row, RowAt, RowCopies};
pub(crate) use words::WordHasher;
pub(super) use words::{MANY, ONE, encode_word, ends_word};

use tag::{BODY, CHUNK, Tag};

use crate::store::Blocks;

/// One version of the trie.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) blocks: &'a Blocks,
    pub(super) root: Link,
    prefetches: u32,
    pub(super) hasher: &'a WordHasher,
}

/// What a table keeps of the trie beside its blocks.
#[derive(Clone, Copy)]
pub(crate) struct Root {
    link: Link,
    /// How many times [`PREFETCH_CELLS`] of a bucket to ask for, before its size is known.
    prefetches: u32,
}

/// Four cache lines.
const PREFETCH_CELLS: usize = 32;
/// A trie of fewer cells, 512 KiB, stays in the cache, and prefetching would only cost.
const CACHED_CELLS: usize = 1 << 16;

impl Root {
    /// For the writer, which goes on to copy a whole bucket.
    #[inline]
    pub(super) fn uncached(link: Link) -> Self {
        Self { link, prefetches: 5 }
    }

    /// The root of a trie that has so many cells and blocks.
    #[inline]
    pub(super) fn new(link: Link, cells: usize, blocks: usize) -> Self {
        // A third more than the mean block covers most buckets whole.
        let wanted = if cells < CACHED_CELLS { 0 } else { cells / blocks * 4 / 3 };
        Self { link, prefetches: wanted.div_ceil(PREFETCH_CELLS).min(8) as u32 }
    }
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn new(blocks: &'a Blocks, root: Root, hasher: &'a WordHasher) -> Self {
        Self { blocks, root: root.link, prefetches: root.prefetches, hasher }
    }

    /// Whether the trie is small enough to stay in the cache.
    #[inline]
    pub fn is_cached(&self) -> bool {
        self.prefetches == 0
    }

    /// The same trie, of whose buckets only the signatures are fetched ahead.
    #[inline]
    pub(super) fn fetching_signatures(self) -> Self {
        Self { prefetches: self.prefetches.min(1), ..self }
    }

    pub fn hasher(&self) -> &'a WordHasher {
        self.hasher
    }
}
