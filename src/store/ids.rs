//! Handing out small numbers, and taking them back.
//!
//! The next number is always the lowest free one, which keeps the arrays that they index compact.
//! After 0, 1 and 2 have been taken and 1 has been given back, the next two are 1 and 3.

use super::Work;

/// A bit for each number. To find a clear one quickly, a second set of the same kind says which
/// words of the first are full, and so on: a million numbers need four levels.
#[derive(Default)]
pub(crate) struct Ids {
    /// The bits, 64 to a word. The last word is never 0.
    words: Vec<u64>,
    full_words: Option<Box<Ids>>,
    in_use: usize,
}

impl Ids {
    #[inline]
    pub fn take(&mut self) -> u32 {
        let id = self.lowest_free() as u32;
        self.insert(id);
        id
    }

    #[inline]
    pub fn give_back(&mut self, id: u32) {
        self.in_use -= 1;
        let word = &mut self.words[id as usize / 64];
        if *word == u64::MAX
            && let Some(full_words) = &mut self.full_words
        {
            full_words.give_back(id / 64);
        }
        *word ^= 1 << (id % 64);
        if *word == 0 {
            self.trim();
        }
    }

    /// A bit for each of the 64 numbers from `64 * index` on, set if it is in use.
    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    #[inline]
    pub fn in_use(&self) -> usize {
        self.in_use
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        size_of::<u64>() * self.words.capacity()
    }

    #[inline]
    fn lowest_free(&self) -> usize {
        let word = self.full_words.as_ref().map_or(0, |full_words| full_words.lowest_free());
        64 * word + self.word(word).trailing_ones() as usize
    }

    /// Takes `id`, which is free.
    #[inline]
    pub fn insert(&mut self, id: u32) {
        let id = id as usize;
        self.in_use += 1;
        if id / 64 >= self.words.len() {
            self.words.resize(id / 64 + 1, 0);
        }
        self.words[id / 64] |= 1 << (id % 64);
        if self.words[id / 64] == u64::MAX {
            self.full_words.get_or_insert_default().insert(id as u32 / 64);
        }
    }

    #[cold]
    fn trim(&mut self) {
        let used = self.words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        Work::Entries.count(self.words.len() - used);
        self.words.truncate(used);
        if self.words.capacity() > 4 * used + 4 {
            self.words.shrink_to(2 * used);
        }
        self.full_words.take_if(|full_words| full_words.in_use == 0);
    }
}
