//! From a key's hash to the place of its entry, with no probing and no rehashing.
//!
//! The index is an array of *sets*, each of four *ways*. The low bits of a hash choose the set, and
//! its high bits are the *tag*. A way holds a tag and a place. There are at least as many sets as
//! entries, so a set is seldom full, and a cache may simply forget a key when one is.
//!
//! ```text
//!   way   │ 1 │ the rest of the tag │ place │        0 is an empty way
//! ```

const WAYS: usize = 4;
const EMPTY: u32 = 0;

/// More sets would leave too few bits for a tag.
pub(super) const MOST_SETS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Index {
    /// A power of two of them, or none. A place has as many bits as a set's number.
    sets: Box<[[u32; WAYS]]>,
}

impl Index {
    /// An empty index. The system zeroes a large one a page at a time, as it is used.
    pub fn new(sets: usize) -> Self {
        Self { sets: vec![[EMPTY; WAYS]; sets].into() }
    }

    /// The most entries that it can tell apart.
    pub fn capacity(&self) -> usize {
        self.sets.len()
    }

    /// The place that has the tag of `hash`, or else a number that is beyond all places.
    #[inline(always)]
    pub fn find(&self, hash: u64) -> usize {
        let Some(set) = self.sets.get(hash as usize & self.mask()) else { return usize::MAX };
        // The tag cancels out in the way that has it, so that one gives the least.
        let [a, b, c, d] = set.map(|way| way ^ self.tag(hash));
        a.min(b).min(c.min(d)) as usize
    }

    /// The place whose way [`link`](Self::link) would take for `hash`.
    pub fn displaced_by(&mut self, hash: u64) -> Option<usize> {
        let (mask, way) = (self.mask(), *self.way_for(hash)?);
        (way != EMPTY).then_some(way as usize & mask)
    }

    pub fn link(&mut self, hash: u64, place: usize) {
        let linked = self.tag(hash) | place as u32;
        *self.way_for(hash).expect("an index with an entry has sets") = linked;
    }

    /// Forgets `place`, unless another has displaced it already.
    pub fn unlink(&mut self, hash: u64, place: usize) {
        let linked = self.tag(hash) | place as u32;
        if let Some(way) = self.way_for(hash).filter(|way| **way == linked) {
            *way = EMPTY;
        }
    }

    /// The way with the tag of `hash`, or else an empty one. In a full set it is the way with the
    /// last place, since the keys that came first are mostly the hot ones.
    fn way_for(&mut self, hash: u64) -> Option<&mut u32> {
        let (tag, mask) = (self.tag(hash), self.mask());
        let set = self.sets.get_mut(hash as usize & mask)?;
        let mask = mask as u32;
        set.iter_mut().max_by_key(|way| (**way & !mask == tag, **way == EMPTY, **way & mask))
    }

    #[inline(always)]
    fn tag(&self, hash: u64) -> u32 {
        ((hash >> 32) as u32 | 1 << 31) & !(self.mask() as u32)
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        self.sets.len().wrapping_sub(1)
    }

    pub fn bytes_of(sets: usize) -> usize {
        sets * size_of::<[u32; WAYS]>()
    }
}
