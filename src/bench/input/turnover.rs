//! Replacing every binding and destination of a table, which is how a table is aged.

use super::bindings::Bindings;
use super::workload::Workload;
use crate::Dialect;
use crate::bench::contender::{Contender, Edit};

/// Two sets of bindings of the same size and kind, with no destination in common: a workload's
/// own, and a second. A *pass* turns one into the other. Destinations leave and arrive one after
/// another, as clients do, and unbinds alternate with binds, so the size stays level.
pub struct Turnover {
    dialect: Dialect,
    /// The workload's own, then the second; each in order of destination.
    sets: [Bindings; 2],
}

impl Turnover {
    /// Draws the second set.
    pub fn new(workload: &Workload) -> Self {
        let sets = [&workload.bindings, &workload.second_bindings()];
        Self { dialect: workload.dialect, sets: sets.map(Bindings::by_destination) }
    }

    /// What a table that began with the workload's bindings holds after this many passes.
    pub fn bindings_after(&self, passes: usize) -> &Bindings {
        &self.sets[passes % 2]
    }

    /// The changes that follow `passes` earlier passes: two for each binding.
    pub fn pass_after(&self, passes: usize) -> impl Iterator<Item = Edit<'_>> {
        let (old, new) = (self.bindings_after(passes), self.bindings_after(passes + 1));
        old.unbinds().zip(new.binds()).flat_map(<[_; 2]>::from)
    }

    /// A table of exactly the workload's bindings, reached through `passes` passes of one-change
    /// commits. After an odd number, it is the second set that was loaded.
    pub fn aged<C: Contender>(&self, passes: usize) -> C {
        let table = C::with_bindings(self.dialect, self.bindings_after(passes).iter());
        let edits = (passes..2 * passes).flat_map(|before| self.pass_after(before));
        edits.for_each(|edit| table.commit(&[edit]));
        table
    }
}
