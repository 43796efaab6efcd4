//! When may a replaced block be used again? As soon as no table that a reader holds shows it.
//!
//! Tables are numbered by epoch. A block born in epoch 3 and replaced in epoch 8 is shown by tables
//! 3 to 7. It goes on the *dead list* of table 7, the last to show it. When readers have left that
//! table, the writer goes through its list. If table 5 is still held, the block moves to the list
//! of table 5. If only table 2 is, the block is free, since it was born later.
//!
//! So a held table keeps what it shows, and nothing that came afterwards. ZFS frees the blocks of
//! its snapshots in the same way.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use super::{Address, Epoch, Work};

/// Items in one piece of a list. A held table's list can get long, and as one `Vec` it would be
/// copied whole each time that it grew.
const PIECE: usize = 256;

#[derive(Clone, Copy)]
struct Dead {
    born: Epoch,
    block: Address,
}

/// The dead list of one table.
#[derive(Default)]
struct List {
    /// The piece that is being filled. Most lists have no other.
    last: Vec<Dead>,
    full: Vec<Vec<Dead>>,
}

impl List {
    #[inline]
    fn push(&mut self, dead: Dead) {
        if self.last.len() == PIECE {
            self.full.push(mem::take(&mut self.last));
        }
        self.last.push(dead);
    }

    #[inline]
    fn pop(&mut self) -> Option<Dead> {
        if self.last.is_empty() {
            self.last = self.full.pop()?;
        }
        self.last.pop()
    }
}

#[derive(Default)]
pub(super) struct DeadLists {
    epoch: Epoch,
    /// What has been replaced in this epoch: the list of the table that is still the current one.
    dying: List,
    /// The lists of replaced tables that readers may still hold.
    held: BTreeMap<Epoch, List>,
    /// The list of the latest replaced table. Most are released before the next swap, and never
    /// enter `held`.
    latest: Option<(Epoch, List)>,
    /// The lists of released tables, yet to be gone through.
    released: VecDeque<(Epoch, List)>,
    /// An emptied piece, so that a steady writer does not allocate one for each epoch.
    spare: Vec<Dead>,
}

impl DeadLists {
    /// The epoch of what is made now.
    #[inline]
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Lists a published `block` that the next table will not show.
    #[inline]
    pub fn add(&mut self, born: Epoch, block: Address) {
        self.dying.push(Dead { born, block });
    }

    /// Ends the epoch, whose table is about to replace the one before it. Gives that epoch.
    #[inline]
    pub fn seal(&mut self) -> Epoch {
        let next = List { last: mem::take(&mut self.spare), full: Vec::new() };
        if let Some(replaced) = self.epoch.checked_sub(1) {
            let earlier = self.latest.replace((replaced, mem::replace(&mut self.dying, next)));
            self.held.extend(earlier);
        }
        self.epoch += 1;
        self.epoch - 1
    }

    /// Queues the list of the table of `epoch`, which no reader holds or can get again.
    #[inline]
    pub fn release(&mut self, epoch: Epoch) {
        let latest = self.latest.take_if(|(latest, _)| *latest == epoch);
        let list = latest.or_else(|| self.held.remove_entry(&epoch));
        self.released.push_back(list.expect("a replaced table is released once"));
    }

    /// Goes through at most `budget` items of released tables, and shows `free` each block that no
    /// table shows any more.
    #[inline]
    pub fn collect(&mut self, mut budget: usize, mut free: impl FnMut(Address)) {
        while let Some((epoch, list)) = self.released.front_mut() {
            // The next older table that is still held. It is never `latest`, which is the newest.
            let mut older =
                if self.held.is_empty() { None } else { self.held.range_mut(..*epoch).next_back() };
            while budget > 0
                && let Some(dead) = list.pop()
            {
                budget -= 1;
                Work::Entries.count(1);
                if let Some((older_epoch, older_list)) = &mut older
                    // [older-shows-it] The block died after that table. Was it born in time for it?
                    // Model: `a_held_snapshot_keeps_its_blocks`.
                    && dead.born <= **older_epoch
                {
                    older_list.push(dead);
                    continue;
                }
                free(dead.block);
            }
            if budget == 0 {
                return;
            }
            budget -= 1;
            if list.last.capacity() <= 16 {
                self.spare = mem::take(&mut list.last);
            }
            self.released.pop_front();
        }
        if self.released.capacity() > 8 {
            self.released = VecDeque::new();
        }
    }

    /// Replaced tables that have not been released.
    pub fn held_tables(&self) -> usize {
        self.held.len() + usize::from(self.latest.is_some())
    }

    /// About what the lists take. Most epochs replace a handful of blocks.
    #[inline]
    pub fn bytes(&self) -> usize {
        (self.held_tables() + self.released.len()) * (2 * size_of::<List>() + 8 * size_of::<Dead>())
    }
}
