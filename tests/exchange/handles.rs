//! When and where the caller's `Clone` and `Drop` run, and what their panics leave behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use topicswap::exchange::{Batch, Binding, Topology};

use super::support::NO_HEADERS;

const PATIENCE: Duration = Duration::from_secs(60);

type Hook = Arc<dyn Fn() + Send + Sync>;

/// A handle that runs hooks, and counts its copies.
struct Hooked {
    on_clone: Hook,
    on_drop: Hook,
    copies: Arc<AtomicIsize>,
}

impl Hooked {
    fn new(
        on_clone: impl Fn() + Send + Sync + 'static,
        on_drop: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self {
            on_clone: Arc::new(on_clone),
            on_drop: Arc::new(on_drop),
            copies: Arc::new(1.into()),
        }
    }
}

impl Clone for Hooked {
    fn clone(&self) -> Self {
        (self.on_clone)();
        self.copies.fetch_add(1, Relaxed);
        let Self { on_clone, on_drop, copies } = self;
        Self { on_clone: on_clone.clone(), on_drop: on_drop.clone(), copies: copies.clone() }
    }
}

impl Drop for Hooked {
    fn drop(&mut self) {
        self.copies.fetch_sub(1, Relaxed);
        (self.on_drop)();
    }
}

fn subscribe<Q>(name: &str, handle: Q) -> Batch<Q> {
    let mut batch = Batch::new();
    batch.declare_queue(name, handle);
    batch.bind(Binding::to_queue("amq.fanout", name, ""));
    batch.bind(Binding::to_queue("amq.topic", name, "#"));
    batch
}

/// Turns a deadlock into a failure.
fn without_hanging(work: impl FnOnce() + Send + 'static) {
    let (alive, ended) = channel::<()>();
    let worker = thread::spawn(move || (work(), drop(alive)));
    assert_eq!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
    worker.join().unwrap();
}

#[test]
fn every_copy_of_a_handle_is_dropped_outside_the_lock() {
    without_hanging(|| {
        let (topology, commits) = (Topology::new(), Arc::new(AtomicIsize::new(0)));
        let (writer, counter) = (topology.clone(), commits.clone());
        let commit = move || counter.fetch_add(writer.delete_queue("none").is_ok().into(), Relaxed);
        let handle = Hooked::new(|| (), move || _ = commit());

        for queue in (0..60).map(|queue| queue.to_string()) {
            topology.commit(subscribe(&queue, handle.clone())).unwrap();
            topology.declare_queue(&queue, handle.clone()).unwrap();

            let mut passing = subscribe("passing", handle.clone());
            passing.delete_queue("passing");
            topology.commit(passing).unwrap();

            let mut refused = subscribe("refused", handle.clone());
            refused.delete_queue(&queue);
            refused.delete_exchange("");
            refused.declare_queue("unreached", handle.clone());
            topology.commit(refused).unwrap_err();
        }
        assert_eq!(topology.route("amq.topic", "", NO_HEADERS).unwrap().len(), 60);
        (0..60).for_each(|queue| _ = topology.delete_queue(&queue.to_string()).unwrap());
        assert_eq!(handle.copies.load(Relaxed), 1);
        assert!(commits.load(Relaxed) >= 60 * 5);
    });
}

#[test]
fn a_reader_keeps_a_handle_but_never_drops_it() {
    let (topology, handle) = (Topology::new(), Arc::new(()));
    topology.commit(subscribe("q", handle.clone())).unwrap();
    let routes = topology.route("amq.fanout", "", NO_HEADERS).unwrap();
    topology.delete_queue("q").unwrap();
    topology.reclaim();
    assert!(routes.iter().all(|reached| Arc::ptr_eq(reached, &handle)) && routes.len() == 1);

    drop(routes);
    assert_eq!(Arc::strong_count(&handle), 2);
    topology.reclaim();
    assert_eq!(Arc::strong_count(&handle), 1);
}

#[test]
fn a_handle_with_a_destructor_is_never_cloned_and_goes_with_its_queue() {
    let topology = Topology::new();
    let copies = Vec::from_iter((0..300).map(|queue| {
        let handle = Hooked::new(|| panic!("a handle was cloned"), || ());
        let copies = handle.copies.clone();
        topology.commit(subscribe(&queue.to_string(), handle)).unwrap();
        copies
    }));
    for (queue, copies) in copies.iter().enumerate() {
        assert_eq!(copies.load(Relaxed), 1);
        topology.delete_queue(&queue.to_string()).unwrap();
        assert_eq!(copies.load(Relaxed), 0);
    }
}

#[test]
fn a_panic_in_the_clone_of_a_small_handle_loses_no_queue() {
    struct Plain(u32);

    impl Clone for Plain {
        fn clone(&self) -> Self {
            panic!("a caller's own");
        }
    }
    let topology = Topology::new();
    for queue in 0..12 {
        topology.commit(subscribe(&queue.to_string(), Plain(queue))).unwrap();
    }
    let routes = topology.route("amq.fanout", "", NO_HEADERS).unwrap();
    let mut reached = Vec::from_iter(routes.iter().map(|handle| handle.0));
    reached.sort_unstable();
    assert!(reached.into_iter().eq(0..12));
}

#[test]
fn panics_in_drop_go_no_further() {
    let handle = Hooked::new(|| (), || panic!("a handle that cannot be dropped"));
    let (topology, copies) = (Topology::new(), handle.copies.clone());
    let mut refused = subscribe("a", handle.clone());
    refused.declare_queue("b", handle.clone());
    let accepted = refused.clone();
    refused.declare_queue("", handle);

    topology.commit(refused).unwrap_err();
    topology.commit(accepted).unwrap();
    assert_eq!(topology.route("", "b", NO_HEADERS).unwrap().len(), 1);
    drop(topology);
    assert_eq!(copies.load(Relaxed), 0);
}
