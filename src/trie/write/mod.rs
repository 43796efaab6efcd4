//! The writer's trie: adding and removing bindings, without touching what readers can see.
//!
//! A change never writes to a published block. It writes a new bucket, and then new copies of the blocks
//! above it, up to a new root. That is *path copying*. Everything else is shared with the old version.
//!
//! ```text
//!   old root ─▶ branch ─┬─▶ bucket A           new root ─▶ branch' ─┬─▶ bucket A    (shared)
//!                       └─▶ bucket B                                └─▶ bucket B'
//! ```
//!
//! A [`Cursor`] remembers the way down and does the copying. [`split`] first divides the bucket if it is
//! full, and [`merge`] afterwards joins buckets that have become small.

mod cursor;
mod list;
mod merge;
mod row_counts;
mod row_paths;
mod split;
mod tuning;

use cursor::Cursor;
use list::{Edit, ListEditor, OwnedList};
use row_counts::RowCounts;
use row_paths::RowPaths;
pub(crate) use tuning::Tuning;

use super::format::{
    Bucket, BucketBuilder, Chunk, Entry, Inner, Link, Path, Root, Row, RowPlace, View, WordHasher,
    link_to,
};
use super::stamps::Stamper;
use crate::store::{Address, Store};

/// The trie that the writer changes, with the store of its blocks.
pub(crate) struct Trie {
    pub store: Store,
    pub stamper: Stamper,
    pub counts: RowCounts,
    root: Link,
    hasher: WordHasher,
    row_paths: RowPaths,
    /// Whether entries have values.
    valued: bool,
    tuning: Tuning,
}

/// What an edit found.
pub(crate) struct Edited {
    /// The id of the row.
    pub row: u32,
    /// The entry that had this label.
    pub previous: Option<Entry>,
    /// Whether the edit made the row, or ended it.
    pub is_only_entry: bool,
}

impl Trie {
    pub fn new(hasher: WordHasher, valued: bool, tuning: Tuning) -> Self {
        let (store, row_paths) = (Store::new(tuning.store), RowPaths::default());
        let stamper = Stamper::new(tuning.stamps);
        let counts = RowCounts::default();
        Self { store, stamper, counts, root: Link::NONE, hasher, row_paths, valued, tuning }
    }

    #[inline]
    pub fn root(&self) -> Root {
        Root::new(self.root, self.store.live_cells(), self.store.live_count())
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        View::new(self.store.blocks(), Root::uncached(self.root), &self.hasher)
    }

    /// Gives the row of `path` an entry with `label`, in place of any that it has. `value` makes the new
    /// entry's value from that of the old one.
    pub fn insert(
        &mut self,
        path: &Path,
        label: u64,
        value: impl FnOnce(Option<u64>) -> u64,
    ) -> Edited {
        let mut cursor = Cursor::new(self.root, &path.steps);
        if let Some(place) = self.find(&mut cursor, path) {
            let row = self.row_at(place);
            let (id, previous) = (row.id(), self.view().entry(row, label));
            let entry = Entry { label, value: value(previous.map(|previous| previous.value)) };
            if previous != Some(entry) {
                self.edit_row(&mut cursor, place, path, &[Edit::Put(entry)]);
            }
            return Edited { row: id, previous, is_only_entry: false };
        }
        self.stamp(path);
        self.counts = self.counts.with_row(self.view(), &cursor, path);
        let id = self.row_paths.add(&path.steps);
        let row = Row::encode(path, id, self.valued, &[Entry { label, value: value(None) }], None);
        let old = split::split_until_it_fits(
            &mut cursor,
            &mut self.store,
            &self.hasher,
            &self.tuning,
            path,
            row.len(),
        );
        let mut bucket = BucketBuilder::default();
        if let Some(old) = old {
            bucket.keep(self.store.blocks(), old, 0..Bucket::read(self.store.blocks(), old).len());
        }
        bucket.add(path, &row);
        cursor.replace_bucket(&mut self.store, old, &bucket);
        self.root = cursor.root();
        Edited { row: id, previous: None, is_only_entry: true }
    }

    /// Removes the entry with `label` from the row of `path`, if there is one.
    pub fn remove(&mut self, path: &Path, label: u64) -> Option<Edited> {
        let mut cursor = Cursor::new(self.root, &path.steps);
        let place = self.find(&mut cursor, path)?;
        let row = self.row_at(place);
        let previous = Some(self.view().entry(row, label)?);
        let edited = Edited { row: row.id(), previous, is_only_entry: row.len() == 1 };
        if edited.is_only_entry {
            self.stamp(path);
            self.counts = self.counts.without_row(self.view(), &cursor, path);
            self.row_paths.remove(edited.row);
            self.replace_row(&mut cursor, place, None);
            merge::merge_upwards(&mut cursor, &mut self.store, &self.tuning);
            self.root = cursor.root();
        } else {
            self.edit_row(&mut cursor, place, path, &[Edit::Remove(label)]);
        }
        Some(edited)
    }

    /// Moves the entry with the label `old` in the row of `path` to the label `new`, with its value. Gives
    /// the entry that `new` had.
    pub fn relabel(&mut self, path: &Path, old: u64, new: u64) -> Option<Entry> {
        let mut cursor = Cursor::new(self.root, &path.steps);
        let place = self.find(&mut cursor, path).expect("the path is a row's");
        let [moved, replaced] =
            [old, new].map(|label| self.view().entry(self.row_at(place), label));
        let entry = Entry { label: new, ..moved.expect("the row has the old label") };
        // In this order the list is never empty.
        self.edit_row(&mut cursor, place, path, &[Edit::Put(entry), Edit::Remove(old)]);
        replaced
    }

    /// The row that has this id.
    pub fn row(&self, id: u32) -> Row<'_> {
        let bucket = self.view().bucket_for(&self.row_paths.get(id));
        let row = bucket.and_then(|bucket| {
            Bucket::read(self.store.blocks(), bucket).rows().find(|row| row.id() == id)
        });
        row.expect("a row's id is given up with the row")
    }

    /// Takes `cursor` down to the place of `path`, and gives its row if there is one.
    #[inline]
    fn find(&self, cursor: &mut Cursor<'_>, path: &Path) -> Option<RowPlace> {
        let bucket = Some(cursor.descend(self.store.blocks())).filter(|link| link.is_bucket())?;
        self.prefetch_bucket(bucket);
        Some(RowPlace { bucket, index: Bucket::read(self.store.blocks(), bucket).find(path)? })
    }

    /// Starts loading what a change to `path` will rewrite.
    #[inline]
    pub fn prefetch(&self, path: &Path) {
        if let Some(bucket) = self.view().bucket_for(&path.steps) {
            self.prefetch_bucket(bucket);
        }
    }

    #[inline]
    fn prefetch_bucket(&self, bucket: Link) {
        self.view().prefetch_bucket(bucket);
        self.store.prefetch_for_free(bucket.address());
    }

    #[inline]
    fn row_at(&self, place: RowPlace) -> Row<'_> {
        Bucket::read(self.store.blocks(), place.bucket).row(place.index)
    }

    /// Tells caches that the row of `path` is about to be made, changed or removed.
    #[inline]
    fn stamp(&mut self, path: &Path) {
        self.stamper.stamp(path, self.store.epoch(), self.row_paths.len());
    }

    /// Changes a row's list, which keeps at least one entry.
    fn edit_row(&mut self, cursor: &mut Cursor<'_>, place: RowPlace, path: &Path, edits: &[Edit]) {
        // Even a chunk that only moves needs a stamp, since a cache's copy of the row has its address.
        self.stamp(path);
        let row = self.row_at(place);
        let (id, list) = (row.id(), OwnedList::of(row));
        let mut editor = ListEditor {
            store: &mut self.store,
            tuning: &self.tuning,
            owner: id,
            valued: self.valued,
        };
        let (entries, subtree) = editor.edit(list, edits);
        let row = Row::encode(path, id, self.valued, &entries, subtree);
        self.replace_row(cursor, place, Some((path, &row)));
    }

    /// Rewrites the bucket at `place` without that row, and with the `new` one if there is any.
    fn replace_row(
        &mut self,
        cursor: &mut Cursor<'_>,
        place: RowPlace,
        new: Option<(&Path, &[u64])>,
    ) {
        let (RowPlace { bucket: old, index }, blocks) = (place, self.store.blocks());
        let mut bucket = BucketBuilder::default();
        bucket.keep(blocks, old, 0..index);
        bucket.keep(blocks, old, index + 1..Bucket::read(blocks, old).len());
        // A row that has just changed is likely to change again, and the last row is the cheapest to change.
        if let Some((path, row)) = new {
            bucket.add(path, row);
        }
        cursor.replace_bucket(&mut self.store, Some(old), &bucket);
        self.root = cursor.root();
    }

    /// Takes up to `steps` steps towards giving free memory back, and says whether any was due. With
    /// `thorough`, the store keeps no free blocks in reserve.
    #[inline]
    pub fn shrink(&mut self, steps: usize, thorough: bool) -> bool {
        for step in 0..steps {
            if !self.store.should_shrink(thorough) {
                return step > 0;
            }
            if let Some(block) = self.store.shrink() {
                self.relocate(block);
            }
        }
        true
    }

    /// Moves a block out of a sparse segment that the store wants to give back. Its parent must be
    /// changed too, and a block does not know its parent. But any row below it leads the way there
    /// from the root, as does the row that owns it, if it is a piece of a list.
    #[cold]
    fn relocate(&mut self, block: Address) {
        let blocks = self.store.blocks();
        let Some(mut link) = link_to(blocks, block) else {
            let chunk = Chunk::read(blocks, block);
            let (path, label) =
                (Path::of_row(self.row(chunk.owner), &self.hasher), chunk.run.get(0).label);
            let mut cursor = Cursor::new(self.root, &path.steps);
            let place = self.find(&mut cursor, &path).expect("the row was just found by its id");
            return self.edit_row(&mut cursor, place, &path, &[Edit::Rewrite(label)]);
        };
        while !link.is_bucket() {
            link = Inner::read(blocks, link).children().next().expect("no block is empty");
        }
        let bucket = Bucket::read(blocks, link);
        let (path, rows) = (Path::of_row(bucket.row(0), &self.hasher), 0..bucket.len());
        let mut cursor = Cursor::new(self.root, &path.steps);
        cursor.descend(blocks);
        if link.address() == block {
            let mut copy = BucketBuilder::default();
            copy.keep(blocks, link, rows);
            cursor.replace_bucket(&mut self.store, Some(link), &copy);
        } else {
            cursor.move_parent(&mut self.store, block);
        }
        self.root = cursor.root();
    }

    /// The bytes that the writer keeps beside the blocks.
    #[inline]
    pub fn index_bytes(&self) -> usize {
        self.row_paths.bytes() + self.stamper.bytes()
    }

    #[cfg(test)]
    pub(super) fn tuning(&self) -> &Tuning {
        &self.tuning
    }
}
