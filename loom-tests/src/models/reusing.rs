//! The real table under running readers: its blocks, ids, pages and segments are used again.
//!
//! In all of these, loom also fails any access to a cell that is not ordered against the others.

use std::ops::Range;
use std::sync::Arc;

use crate::editors::real::Change::{Bind, Unbind};
use crate::editors::real::{Broker, MANY, ONE, OTHER, Unhashed, WORD, route};
use crate::explore::{Preemptions, explore_with_a_large_stack as explore};

const WRONG: &str = "reached the wrong clients";
/// Enough clients that the table keeps spares.
const RESIDENTS: Range<u8> = 100..132;
const CHANGED: &str = "a snapshot changed";

/// A batch changes two buckets and the node above them, while a reader routes.
pub fn a_batch_is_seen_whole() {
    explore(Preemptions::Unbounded, || {
        let broker = Broker::<u8>::open();
        let reader = broker.spawn(Broker::route);
        broker.commit(&[Bind(WORD, 4), Bind(MANY, 5)]);
        broker.check(&reader.join().unwrap(), "saw part of a batch");
    });
}

/// The reader has only the swap to order it after the writes of two writers, which may share a turn
/// and then edit the same node in place.
pub fn cells_are_visible_through_the_swap() {
    explore(Preemptions::AtMost(3), || {
        let broker = Broker::<u8>::open();
        let writers = [Bind(WORD, 4), Bind(ONE, 5)]
            .map(|change| broker.spawn(move |broker| broker.commit(&[change])));
        let delivery = broker.route();
        for writer in writers {
            writer.join().unwrap();
        }
        broker.check(&delivery, WRONG);
    });
}

/// Three commits rewrite one bucket, each in the blocks that the last one freed if it can. A reader
/// comes and goes twice, and tells the writer nothing except by letting go of its table.
pub fn a_block_is_reused_only_after_its_readers_leave() {
    explore(Preemptions::AtMost(4), || {
        let broker = Broker::<u8>::open();
        let reader = broker.spawn(|broker| [broker.route(), broker.route()]);
        for (old, new) in [(1, 4), (4, 5), (5, 6)] {
            broker.replace(WORD, old, new);
        }
        reader.join().unwrap().iter().for_each(|delivery| broker.check(delivery, WRONG));
    });
}

/// A snapshot is held while later tables, which share a bucket with it, come and go. Then that
/// bucket is replaced too, and blocks and the ids of the clients that have left are used again.
pub fn a_held_snapshot_keeps_its_blocks() {
    explore(Preemptions::AtMost(4), || {
        let broker = Broker::<Box<u8>>::open();
        let reader = broker.spawn(|broker| broker.swap.load_full());
        for (pattern, old, new) in [(WORD, 1, 4), (ONE, 2, 5), (WORD, 4, 6), (ONE, 5, 7)] {
            broker.replace(pattern, old, new);
        }
        let snapshot = reader.join().unwrap();
        broker.commit(&[Bind(MANY, 8)]);
        broker.check(&route(&snapshot), CHANGED);
    });
}

/// Once all that a snapshot shows has been replaced, more commits add nothing to the garbage.
pub fn a_held_snapshot_pins_only_what_it_shows() {
    explore(Preemptions::AtMost(4), || {
        let broker = Broker::<u8>::open();
        let reader = broker.spawn(|broker| broker.swap.load_full());
        broker.replace(WORD, 1, 4);
        let snapshot = reader.join().unwrap();

        let garbage = [4, 5, 6, 7, 8].map(|old| {
            broker.replace(WORD, old, old + 1);
            broker.stats().garbage_bytes
        });
        assert_eq!(garbage[3], garbage[4], "a snapshot pinned more than it shows");
        broker.check(&route(&snapshot), CHANGED);
    });
}

/// Client 3 leaves and a newcomer gets its id. Then client 1 gives up one of two bindings, and keeps
/// its id from a second newcomer. A reader routes at any moment, and takes a snapshot.
pub fn a_reused_id_reaches_the_right_client() {
    explore(Preemptions::AtMost(4), || {
        let broker = Broker::<Box<u8>>::open();
        broker.commit(&[Bind(ONE, 1)]);
        // Leaves free blocks, so that the next table differs in its page and in no segment.
        broker.replace(MANY, 3, 3);
        let id = broker.id_of(3);
        let reader = broker.spawn(|broker| (broker.route(), broker.swap.load_full()));
        for (pattern, old, new) in [(MANY, 3, 4), (WORD, 1, 5)] {
            broker.replace(pattern, old, new);
            broker.check(&broker.route(), WRONG);
        }

        let (delivery, snapshot) = reader.join().unwrap();
        broker.check(&delivery, WRONG);
        broker.check(&route(&snapshot), CHANGED);
        assert_eq!(broker.id_of(4), id, "the model reuses no id");
    });
}

/// A table large enough to keep spares. A reader routes at any moment and takes a snapshot, while
/// clients are replaced and the storages that nobody holds are published again.
pub fn a_spare_catches_up_before_it_is_published() {
    explore(Preemptions::AtMost(2), || {
        let broker = Broker::<Unhashed>::open();
        broker.commit(&RESIDENTS.map(|n| Bind(OTHER, n)).collect::<Vec<_>>());
        let reader = broker.spawn(|broker| (broker.route(), broker.swap.load_full()));
        for (old, new) in [(1, 4), (4, 5), (5, 6)] {
            broker.replace(WORD, old, new);
            broker.check(&broker.route(), WRONG);
        }
        let (delivery, snapshot) = reader.join().unwrap();
        broker.check(&delivery, WRONG);
        broker.check(&route(&snapshot), CHANGED);
    });
}

/// A client leaves such a table. Once the reader has gone too, one more commit drops it.
pub fn a_spare_keeps_no_removed_client_alive() {
    explore(Preemptions::AtMost(2), || {
        let broker = Broker::<Arc<u8>>::open();
        broker.commit(&RESIDENTS.map(|n| Bind(OTHER, n)).collect::<Vec<_>>());
        let client = broker.swap.load().destinations().get(broker.id_of(2)).clone();
        let reader = broker.spawn(|broker| drop(broker.swap.load()));
        broker.commit(&[Unbind(ONE, 2)]);
        reader.join().unwrap();
        broker.commit(&[Bind(ONE, 1)]);
        assert_eq!(Arc::strong_count(&client), 1, "a removed client was kept alive");
    });
}

/// Most of a crowd leaves, `reclaim` moves the last blocks out of some segments and drops them, and
/// the next commit adds new ones. A reader routes at any moment, and takes a snapshot.
pub fn a_dropped_segment_stays_with_its_readers() {
    /// Enough that their list has dozens of blocks, since only then do blocks share segments.
    const CROWD: Range<u8> = 4..84;

    explore(Preemptions::AtMost(2), || {
        let broker = Broker::<Unhashed>::open();
        broker.commit(&CROWD.map(|n| Bind(MANY, n)).collect::<Vec<_>>());
        let reader = broker.spawn(|broker| (broker.route(), broker.swap.load_full()));
        let leavers = CROWD.filter(|n| n % 4 != 0);
        broker.commit(&leavers.map(|n| Unbind(MANY, n)).collect::<Vec<_>>());
        broker.swap.reclaim();
        broker.commit(&[Bind(WORD, 2), Bind(ONE, 1)]);

        let (delivery, snapshot) = reader.join().unwrap();
        broker.check(&delivery, WRONG);
        broker.check(&route(&snapshot), CHANGED);
        drop(snapshot);
        broker.swap.reclaim();
        broker.check(&broker.route(), WRONG);
        let drained = broker.swap.inspect(|writer| writer.draft.trie.store.drained());
        assert!(drained > 0, "the model drops no segment");
    });
}
