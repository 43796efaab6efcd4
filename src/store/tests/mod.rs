//! The store by itself. These tests are quick, so that they can be run for every mutant.

mod allocation;
mod collections;
mod dead;
mod objects;

use mockalloc::record_allocs;

/// The bytes that some calls have left allocated.
#[derive(Default)]
struct Heap(usize);

impl Heap {
    fn count<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let mut result = None;
        let used = record_allocs(|| result = Some(work()));
        self.0 = self.0 + used.mem_allocated() as usize - used.mem_freed() as usize;
        result.unwrap()
    }

    #[track_caller]
    fn assert_is_about(&self, said: usize, percent: usize) {
        assert!(said.abs_diff(self.0) * 100 <= self.0 * percent, "{said} bytes of {}", self.0);
    }
}
