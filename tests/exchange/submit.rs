//! Changes that do not block their caller.

use futures::FutureExt;
use futures::executor::block_on;
use topicswap::exchange::{Batch, Binding, Topology};

use super::handles::{Plain, during_a_commit, without_hanging};

fn declaring(queue: &str) -> Batch<Plain> {
    let mut batch = Batch::new();
    batch.declare_queue(queue, Plain(&|| ()));
    batch
}

fn binding(queue: &str) -> Batch<Plain> {
    let mut batch = Batch::new();
    batch.bind(Binding::to_queue("amq.topic", queue, "#"));
    batch
}

#[test]
fn submitted_batches_apply_in_order_and_are_refused_through_their_tickets() {
    without_hanging(|| {
        let topology = Topology::new();
        let [early, declared, bound] = during_a_commit(&topology, || {
            [binding("q"), declaring("q"), binding("q")]
                .map(|batch| topology.submit(batch).unwrap())
        });
        assert_eq!(early.wait().unwrap_err().reply_code(), 404);
        let version = block_on(bound).unwrap().version();
        assert_eq!(declared.wait().unwrap().version() + 1, version);
        assert_eq!(topology.snapshot().version(), version);
    });
}

#[test]
fn a_full_queue_gives_the_batch_back_or_waits_for_room() {
    without_hanging(|| {
        let (topology, mut filler) = (Topology::new(), Batch::new());
        (0..65_536).for_each(|_| filler.delete_queue(""));
        let [returned, waited, awaited] = during_a_commit(&topology, || {
            drop(topology.submit(filler).unwrap());
            assert_eq!(topology.stats().pending_operations, 65_536);
            ["a", "b", "c"].map(|queue| topology.submit(declaring(queue)).unwrap_err())
        });
        let message = "no room for a batch of 1 under the limit of 65536 pending operations";
        assert_eq!(returned.to_string(), message);
        assert_eq!(returned.into_batch().len(), 1);
        waited.wait().wait().unwrap();
        block_on(async { awaited.await.await }).unwrap();
        let snapshot = topology.snapshot();
        assert_eq!(
            ["a", "b", "c"].map(|queue| snapshot.queue(queue).is_some()),
            [false, true, true]
        );
    });
}

#[test]
fn commit_async_applies_a_small_batch_at_once_and_never_blocks() {
    without_hanging(|| {
        let topology = Topology::new();
        topology.commit_async(declaring("q")).now_or_never().unwrap().unwrap();
        let refused = topology.commit_async(binding("none")).now_or_never().unwrap();
        assert_eq!(refused.unwrap_err().reply_code(), 404);

        let mut queued = topology.commit_async(binding("q")).boxed();
        during_a_commit(&topology, || assert!((&mut queued).now_or_never().is_none()));
        assert_eq!(block_on(queued).unwrap().version(), topology.snapshot().version());

        let mut deleting = Batch::new();
        deleting.delete_queue("q");
        block_on(topology.commit_async(deleting)).unwrap();
        assert!(topology.snapshot().queue("q").is_none());
    });
}
