//! A listing that takes one page from each version, over and over, and checks each time round that
//! every binding that stayed was listed exactly once.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Identity, Model, Object, Operation, listed};
use crate::{Cursor, Snapshot};

#[derive(Default)]
pub struct Pager {
    after: Cursor,
    /// The bindings that have stayed since the first page, and how often each was listed.
    stayed: BTreeMap<Identity, usize>,
    /// How many bindings have stayed through a listing of several pages.
    pub checked: usize,
}

impl Pager {
    /// `operations` have just made `snapshot`, which holds `model`.
    pub fn turn_page<D: Object, V: Object>(
        &mut self,
        snapshot: &Snapshot<D, V>,
        model: &Model,
        operations: &[Operation],
        size: usize,
    ) {
        let is_first = self.after == Cursor::default();
        if is_first {
            self.stayed = model.0.keys().map(|identity| (identity.clone(), 0)).collect();
        }
        // Where hashes collide the ids decide, and a destination that is stored anew has a new id.
        let stored_anew: BTreeSet<_> = operations.iter().filter_map(may_lose_its_id).collect();
        self.stayed.retain(|identity, _| {
            model.0.contains_key(identity) && !(D::COLLIDES && stored_anew.contains(&identity.2))
        });

        let page: Vec<_> = snapshot.bindings_after(&self.after).unwrap().take(size).collect();
        for (identity, value) in listed(page.iter().copied()) {
            assert_eq!(model.0.get(&identity), Some(&value));
            self.stayed.entry(identity).and_modify(|times| *times += 1);
        }
        if page.len() == size {
            self.after = page[size - 1].cursor().to_string().parse().unwrap();
        } else {
            assert!(self.stayed.values().all(|&times| times == 1), "{:?}", self.stayed);
            self.checked += if is_first { 0 } else { self.stayed.len() };
            self.after = Cursor::default();
        }
    }
}

fn may_lose_its_id(operation: &Operation) -> Option<u32> {
    match *operation {
        Operation::Bind(..) => None,
        Operation::Unbind((.., to)) | Operation::UnbindAll(to) | Operation::Transfer(to, _) => {
            Some(to)
        }
    }
}
