//! The names of groups. Each is kept once, so rows of the same name have the same id.
//!
//! A name keeps its id to the end of the batch that removes its last member. The id is part of a
//! row's place in a listing, which must not move if that batch also adds the member again.

use std::hash::BuildHasher;
use std::mem;

use foldhash::quality::RandomState;

use crate::store::{Hashed, Map, ObjectWriter};

struct Name {
    hash: u32,
    id: u32,
    /// Members, over all patterns.
    members: usize,
}

impl Hashed for Name {
    fn hash(&self) -> u32 {
        self.hash
    }
}

#[derive(Default)]
pub(super) struct Groups {
    pub names: ObjectWriter<Box<str>>,
    index: Map<Name>,
    hasher: RandomState,
    text_bytes: usize,
    /// The names that have been without a member during this batch.
    emptied: Vec<u32>,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn name(&self, id: u32) -> &[u8] {
        self.names.as_ref().get(id).as_bytes()
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.index.find(self.hash(name), |known| self.name(known.id) == name).map(|known| known.id)
    }

    /// The id of `name`, which is UTF-8. If the name is new, the caller must add a member next.
    pub fn find_or_add(&mut self, name: &[u8]) -> u32 {
        self.find(name).unwrap_or_else(|| {
            let id = self.names.insert(String::from_utf8_lossy(name).into());
            self.index.insert(Name { hash: self.hash(name), id, members: 0 });
            self.text_bytes += name.len();
            id
        })
    }

    pub fn add_member(&mut self, id: u32) {
        self.known(id).members += 1;
    }

    pub fn remove_member(&mut self, id: u32) {
        let known = self.known(id);
        known.members -= 1;
        if known.members == 0 {
            self.emptied.push(id);
        }
    }

    /// Gives up the names that the batch has left without a member.
    #[inline]
    pub fn end_batch(&mut self) {
        if !self.emptied.is_empty() {
            self.remove_unused();
        }
    }

    fn remove_unused(&mut self) {
        let mut emptied = mem::take(&mut self.emptied);
        emptied.sort_unstable();
        emptied.dedup();
        for id in emptied {
            if let Name { hash, members: 0, .. } = *self.known(id) {
                self.text_bytes -= self.name(id).len();
                self.index.remove(hash, |known| known.id == id);
                self.names.remove(id);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.names.bytes() + self.index.bytes() + self.text_bytes
    }

    fn known(&mut self, id: u32) -> &mut Name {
        let hash = self.hash(self.name(id));
        self.index.find_mut(hash, |known| known.id == id).expect("a name outlives its members")
    }

    fn hash(&self, name: &[u8]) -> u32 {
        self.hasher.hash_one(name) as u32
    }
}
