//! The bounds on freeing retired tables. `loom-tests` and `tests/concurrency` check the protocol.

use std::thread;

use mockalloc::record_allocs;

use super::retired::{Retired, SweepLimit};
use super::{Editor, EditorTypes, Swap};
use crate::sync::Arc;

fn sweep(retired: &mut Retired<u8>, limit: SweepLimit) -> usize {
    let mut freed = 0;
    retired.sweep(limit, |_| freed += 1);
    freed
}

#[test]
fn a_sweep_stops_at_its_limit_and_the_next_goes_on_from_there() {
    let (mut retired, held) = (Retired::new(), [0, 1, 2].map(Arc::new));
    held.iter().for_each(|table| retired.add(table.clone()));
    (0..10).for_each(|_| retired.add(Arc::new(3)));
    let freed = [(); 5].map(|()| sweep(&mut retired, SweepLimit { held: 2, freed: 4 }));
    assert_eq!(freed, [1, 4, 4, 1, 0]);
}

#[test]
fn the_retired_list_gives_its_memory_back_but_not_after_every_table() {
    let (mut retired, all) = (Retired::new(), SweepLimit { held: usize::MAX, freed: usize::MAX });
    let after_many = record_allocs(|| {
        (0..1000).for_each(|_| retired.add(Arc::new(0)));
        assert_eq!(sweep(&mut retired, all), 1000);
    });
    assert_eq!(after_many.mem_leaked(), 0);

    let [first, second] = [0, 1].map(Arc::new);
    let mut come_and_go = |table| {
        retired.add(table);
        assert_eq!(sweep(&mut retired, all), 1);
    };
    come_and_go(first);
    assert_eq!(record_allocs(|| come_and_go(second)).num_allocs(), 0);
}

/// Publishes an empty table for every batch, which is just its weight, and counts the releases.
#[derive(Default)]
struct Counter {
    released: usize,
}

impl EditorTypes for Counter {
    type Table = ();
    type Batch = usize;
    type Outcome = ();
    type Garbage = ();
}

impl Editor for Counter {
    const HAS_DESTRUCTORS: bool = false;

    fn is_quick_to_drop((): &()) -> bool {
        true
    }

    fn weight(batch: &usize) -> usize {
        *batch
    }

    fn is_quick(&self, batch: &usize) -> bool {
        *batch == 1
    }

    fn apply(&mut self, _: &mut usize) -> thread::Result<()> {
        Ok(())
    }

    fn tidy(&mut self) {}

    fn seal(&mut self) -> Option<()> {
        Some(())
    }

    fn release(&mut self, (): ()) {
        self.released += 1;
    }

    fn end_turn(&mut self) -> Option<()> {
        None
    }
}

#[test]
fn a_large_batch_frees_two_retired_tables_for_each_operation() {
    let swap = Swap::new(Counter::default(), 1);
    let hold_and_replace = |_| {
        let table = swap.load_full();
        swap.commit(1);
        table
    };
    drop(Vec::from_iter((0..1000).map(hold_and_replace)));
    swap.commit(300);
    assert_eq!(swap.inspect(|counter| counter.released), 600 + 1);
}

#[test]
fn only_a_quick_batch_is_applied_by_a_caller_that_must_not_wait() {
    let swap = Swap::new(Counter::default(), 10);
    let is_done = |batch| matches!(swap.commit_or_queue(batch), super::Started::Done(()));
    assert_eq!([1, 2].map(is_done), [true, false]);
}
