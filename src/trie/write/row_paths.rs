//! From a row's id back to the row, for `unbind_all` and for moving the pieces of a long list.
//!
//! The writer knows the ids of each destination's rows. But a row moves whenever its bucket is rewritten,
//! so keeping its address would mean forty updates for each change. This keeps the way down to it
//! instead, which never changes: the hash of each word of its pattern, at four bytes a word.

use smallvec::SmallVec;

use crate::store::{Hashed, Ids, Map, Work, spread};
use crate::trie::format::Step;

/// The rows whose records share one allocation. They are searched in turn, so that should be a few
/// cache lines.
const ROWS_TOGETHER: u32 = 16;

/// The records of rows with neighbouring ids. A record is one item with the row's place among them
/// and its number of steps, and then those steps. Every path starts with the root, and most end with
/// the same step, so those two are left out.
struct Records {
    number: u32,
    items: Vec<u32>,
}

impl Hashed for Records {
    fn hash(&self) -> u32 {
        spread(self.number)
    }
}

impl Records {
    /// Where the record of `id` starts and ends.
    #[inline]
    fn find(&self, id: u32) -> (usize, usize) {
        let mut start = 0;
        loop {
            let head = self.items[start];
            let end = start + 1 + (head / ROWS_TOGETHER) as usize;
            if head % ROWS_TOGETHER == id % ROWS_TOGETHER {
                return (start, end);
            }
            start = end;
        }
    }
}

#[derive(Default)]
pub(super) struct RowPaths {
    ids: Ids,
    by_number: Map<Records>,
    record_bytes: usize,
}

impl RowPaths {
    /// Gives an id to a new row.
    #[inline]
    pub fn add(&mut self, steps: &[Step]) -> u32 {
        let (id, steps) = (self.ids.take(), &steps[1..]);
        let steps = steps.strip_suffix(&[Step::end(None)]).unwrap_or(steps);
        if self.by_number.find(spread(id / ROWS_TOGETHER), |_| true).is_none() {
            self.by_number.insert(Records { number: id / ROWS_TOGETHER, items: Vec::new() });
        }
        self.change_records(id, |records| {
            if records.items.capacity() - records.items.len() <= steps.len() {
                // Room for four like this one, so that a full list has little to spare.
                records.items.reserve_exact((steps.len() + 1).max((4 * (steps.len() + 1)).min(32)));
            }
            records.items.push(steps.len() as u32 * ROWS_TOGETHER + id % ROWS_TOGETHER);
            records.items.extend(steps.iter().map(|step| step.0));
        });
        id
    }

    #[inline]
    pub fn remove(&mut self, id: u32) {
        self.ids.give_back(id);
        let is_empty = self.change_records(id, |records| {
            let (start, end) = records.find(id);
            Work::Entries.count(records.items.len() - end);
            records.items.drain(start..end);
            if records.items.capacity() > 2 * records.items.len() {
                // Not `shrink_to_fit`: glibc queues what that frees until the next allocation that
                // it must search for, which then spends milliseconds on the queue. This is such an
                // allocation, so the queue stays short.
                records.items = records.items.as_slice().into();
            }
            records.items.is_empty()
        });
        if is_empty {
            self.by_number.remove(spread(id / ROWS_TOGETHER), |_| true);
        }
    }

    /// The steps of the row that has this id.
    pub fn get(&self, id: u32) -> SmallVec<[Step; 12]> {
        let records =
            self.by_number.find(spread(id / ROWS_TOGETHER), |_| true).expect("a row has a record");
        let (start, end) = records.find(id);
        let stored = records.items[start + 1..end].iter().map(|&bits| Step(bits));
        // A group's own end is among the stored steps, and a descent stops there.
        [Step::ROOT].into_iter().chain(stored).chain([Step::end(None)]).collect()
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.ids.in_use()
    }

    pub fn bytes(&self) -> usize {
        self.record_bytes + self.by_number.bytes() + self.ids.bytes()
    }

    #[inline]
    fn change_records<T>(&mut self, id: u32, change: impl FnOnce(&mut Records) -> T) -> T {
        let records = self
            .by_number
            .find_mut(spread(id / ROWS_TOGETHER), |_| true)
            .expect("a row has a record");
        self.record_bytes -= 4 * records.items.capacity();
        let result = change(records);
        self.record_bytes += 4 * records.items.capacity();
        result
    }
}
