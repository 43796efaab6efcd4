//! Changing a row's list. A long one is a copy-on-write B-tree: each chunk on the way to the label is
//! read out, freed, changed and written again, as two if it is full or with a neighbour if it is
//! nearly empty.

use smallvec::SmallVec;

use super::tuning::Tuning;
use crate::store::Store;
use crate::trie::format::{Chunk, Entry, List, Row, Subtree};

#[derive(Clone, Copy)]
pub(super) enum Edit {
    /// Adds the entry, in place of any with its label.
    Put(Entry),
    /// Removes the entry with this label, which is in the list.
    Remove(u64),
    /// Changes nothing, but writes the chunks on the way to this label anew.
    Rewrite(u64),
}

type Items = SmallVec<[Entry; 12]>;

/// What a row holds of its list, copied out so that the store can be changed.
pub(super) enum OwnedList {
    Short(Items),
    Long(Subtree),
}

impl OwnedList {
    pub fn of(row: Row<'_>) -> Self {
        match row.list() {
            List::Short(run) => Self::Short(run.entries().collect()),
            List::Long(subtree) => Self::Long(subtree),
        }
    }
}

pub(super) struct ListEditor<'a> {
    pub store: &'a mut Store,
    pub tuning: &'a Tuning,
    /// The id of the row.
    pub owner: u32,
    pub valued: bool,
}

impl ListEditor<'_> {
    /// Applies `edits` to `list`, and gives what the row is to hold: the entries, or else a subtree.
    pub fn edit(&mut self, list: OwnedList, edits: &[Edit]) -> (Items, Option<Subtree>) {
        let (mut height, mut items) = match list {
            OwnedList::Short(items) => (0, items),
            OwnedList::Long(subtree) => self.take(subtree),
        };
        edits.iter().for_each(|&edit| self.apply(height, &mut items, edit));
        while height > 0 && items.len() == 1 {
            (height, items) = self.take(Subtree::from_bits(items[0].value));
        }
        if height == 0 && items.len() <= self.tuning.row_entries {
            return (items, None);
        }
        while items.len() > 1 {
            (items, height) = (self.write(height, &items), height + 1);
        }
        (Items::new(), Some(Subtree::from_bits(items[0].value)))
    }

    /// Applies `edit` to the `items` of a chunk of this height, which may end up with too many or few.
    fn apply(&mut self, height: u8, items: &mut Items, edit: Edit) {
        let (Edit::Put(Entry { label, .. }) | Edit::Remove(label) | Edit::Rewrite(label)) = edit;
        let found = items.binary_search_by_key(&label, |item| item.label);
        if height == 0 {
            return match (edit, found) {
                (Edit::Put(entry), Ok(index)) => items[index] = entry,
                (Edit::Put(entry), Err(index)) => items.insert(index, entry),
                (Edit::Remove(_), Ok(index)) => _ = items.remove(index),
                _ => {}
            };
        }
        let mut index = found.unwrap_or_else(|after| after.saturating_sub(1));
        let (_, mut child) = self.take(Subtree::from_bits(items.remove(index).value));
        self.apply(height - 1, &mut child, edit);
        if child.len() <= self.tuning.chunk_entries / 4 && !items.is_empty() {
            let is_first = index == 0;
            index -= usize::from(!is_first);
            let (_, neighbour) = self.take(Subtree::from_bits(items.remove(index).value));
            child.insert_from_slice(if is_first { child.len() } else { 0 }, &neighbour);
        }
        let written = self.write(height - 1, &child);
        items.insert_from_slice(index, &written);
    }

    /// Frees a chunk, and gives its height and contents.
    fn take(&mut self, subtree: Subtree) -> (u8, Items) {
        let Chunk { height, run, .. } = Chunk::read(self.store.blocks(), subtree.chunk);
        let mut items = Items::with_capacity(run.labels.len() + 1);
        items.extend(run.entries());
        self.store.free(subtree.chunk);
        (height, items)
    }

    /// Writes one or more `items` as one chunk or as two halves, and gives the parent's items for them.
    fn write(&mut self, height: u8, items: &[Entry]) -> Items {
        let each = items.len().div_ceil(items.len().div_ceil(self.tuning.chunk_entries));
        let chunks = items.chunks(each);
        chunks.map(|part| Chunk::write(self.store, self.owner, height, self.valued, part)).collect()
    }
}
