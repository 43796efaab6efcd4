//! How many patterns and groups' rows a trie has, kept up as rows come and go.
//!
//! A pattern has a row for its plain bindings and one for each group. It counts from when the first
//! of them is made until the last has ended.

use super::cursor::Cursor;
use crate::trie::format::{Bucket, Edge, Path, Row, View};
use crate::trie::read::{Relation, Search};

#[derive(Clone, Copy, Default)]
pub(crate) struct RowCounts {
    pub patterns: usize,
    /// The rows of groups.
    pub grouped: usize,
}

impl RowCounts {
    /// The counts with the row of `path`, which is about to be made at the cursor.
    #[inline]
    pub(super) fn with_row(mut self, view: View<'_>, cursor: &Cursor<'_>, path: &Path) -> Self {
        self.grouped += usize::from(path.group.is_some());
        self.patterns += usize::from(self.is_only_row(view, cursor, path));
        self
    }

    /// The counts without the row of `path`, which is at the cursor and about to end.
    #[inline]
    pub(super) fn without_row(mut self, view: View<'_>, cursor: &Cursor<'_>, path: &Path) -> Self {
        self.patterns -= usize::from(self.is_only_row(view, cursor, path));
        self.grouped -= usize::from(path.group.is_some());
        self
    }

    #[inline]
    fn is_only_row(self, view: View<'_>, cursor: &Cursor<'_>, path: &Path) -> bool {
        self.grouped == 0 || !has_other_row(view, cursor, path)
    }
}

/// Whether the pattern of `path` has a row beside that of `path`, whose place is at the cursor.
#[inline(never)]
fn has_other_row(view: View<'_>, cursor: &Cursor<'_>, path: &Path) -> bool {
    let is_other = |row: Row<'_>| row.group() != path.group && row.has_pattern_of(path);
    // A pattern's rows differ only in their last step, so above that they share a bucket.
    if path.steps[cursor.depth()].edge() == Edge::End {
        return Search::new(view, path, Relation::Same).any(is_other);
    }
    let link = cursor.get(view.blocks);
    if !link.is_bucket() {
        return false;
    }
    let bucket = Bucket::read(view.blocks, link);
    let mut signatures = bucket.signatures().iter().enumerate();
    signatures.any(|(index, it)| it.get() == path.signature.0 && is_other(bucket.row(index)))
}
