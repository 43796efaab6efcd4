//! What happens when the engine itself cannot go on.

use std::panic::{self, AssertUnwindSafe};

use super::{Alone, writer};
use crate::store::StoreTuning;
use crate::trie::{Tuning, WordHasher};
use crate::{Batch, Config, Dialect, Error, Router};

#[test]
fn a_fault_in_the_middle_of_a_batch_is_never_published_and_stops_no_reader() {
    // A chunk of no entries cannot be written, so the first list that outgrows its row fails.
    let broken = Tuning { chunk_entries: 0, ..Tuning::tiny() };
    let writer = writer::<u32, ()>(Dialect::Amqp, WordHasher::random(), broken);
    let preparer = writer.draft.preparer.clone();
    let router = Router::with_writer(writer, preparer, Config::default());
    router.bind("before", 0).unwrap();

    let half_applied = [("first", 1), ("k", 1), ("k", 2), ("k", 3)];
    let calls: [&dyn Fn() -> Result<_, Error>; 4] = [
        &|| router.commit(Batch::from_iter(half_applied)),
        &|| router.commit(Batch::from_iter([("later", 1)])),
        &|| router.submit(Batch::from_iter([("later", 1)])).unwrap().wait(),
        &|| futures::executor::block_on(router.commit_async(Batch::from_iter([("later", 1)]))),
    ];
    for call in calls {
        let panic = panic::catch_unwind(AssertUnwindSafe(call)).unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("in the middle of a commit"));
        router.reclaim();
        assert_eq!((router.snapshot().bindings().count(), router.stats().version), (1, 1));
        assert_eq!((router.has_match("before"), router.has_match("first")), (Ok(true), Ok(false)));
    }
}

#[test]
fn running_out_of_addresses_is_an_error_and_removals_still_work() {
    let store = StoreTuning { max_segments: 64, ..Tuning::tiny().store };
    let mut alone = Alone::<u32, ()>::new(Tuning { store, ..Tuning::tiny() });
    let bind = |number: u32| Batch::from_iter([(number.to_string(), number)]);
    let refused = (0..10_000).find(|&number| alone.commit(bind(number)).is_err()).unwrap();
    assert_eq!(alone.commit(bind(refused)).unwrap_err(), Error::TableFull);
    assert!(refused > 10 && alone.table.len == refused as usize);

    for number in 0..refused {
        let mut batch = Batch::new();
        batch.unbind_all(number);
        assert_eq!(alone.commit(batch).unwrap().changes().len(), 1);
    }
    alone.commit(bind(refused)).unwrap();
}
