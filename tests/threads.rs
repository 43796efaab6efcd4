//! Which threads a router starts, and that they end. This needs a process to itself, so it is the
//! only test here. Only Linux makes threads easy to count, so elsewhere it is reported as ignored.

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};
use std::{fs, thread};

use futures::FutureExt;
use topicswap::{Batch, Config, Router};

const WORKERS: usize = 4;

fn count_threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

#[track_caller]
fn assert_returns_to(threads: usize) {
    let start = Instant::now();
    while count_threads() != threads {
        assert!(start.elapsed() < Duration::from_secs(60), "{} threads", count_threads());
        thread::sleep(Duration::from_millis(5));
    }
}

fn binds(count: u32) -> Batch<u32> {
    (0..count).map(|n| (n.to_string(), n)).collect()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "counts threads in /proc")]
fn only_queued_work_starts_a_thread_and_an_idle_router_keeps_none() {
    let at_first = count_threads();
    small_work_starts_none(at_first);
    threads_end_and_start_again(at_first);
    thousands_of_routers_share_a_few(at_first);
    the_threads_of_held_up_routers_end_afterwards(at_first);
    sweeping_ends_with_the_last_pinned_version(at_first);
    a_backlog_does_not_starve_another_router();
    Router::with_config(Config::default().with_rayon(false)).commit(binds(5000)).unwrap();
    // Not even the large batches above: a submitter must not wait for a busy pool.
    rayon::ThreadPoolBuilder::new().build_global().expect("rayon's pool was already started");
}

fn small_work_starts_none(at_first: usize) {
    let router = Router::<u32>::load(Default::default(), (0..10_000).map(|n| ("a", n))).unwrap();
    router.bind("#", 1).unwrap();
    router.commit(binds(4096)).unwrap();
    let snapshot = router.snapshot();
    snapshot.par_route_many(&["k"; 2048], |_, routes| assert_eq!(routes.unwrap().len(), 1));
    snapshot.route_many(&["k"; 5000], |_, routes| assert_eq!(routes.unwrap().len(), 1));
    router.reclaim();
    assert!(router.changed(&snapshot).now_or_never().is_none());
    router.commit_async(binds(8)).now_or_never().expect("done at the first poll").unwrap();
    assert_eq!(count_threads(), at_first);
}

fn threads_end_and_start_again(at_first: usize) {
    let router = Router::<u32>::new();
    for _ in 0..2 {
        // The thread ends by the clock, so it may be gone before it is counted.
        let counts = (0..5).map(|_| {
            let ticket = router.clone().submit(binds(5000)).unwrap();
            let threads = count_threads();
            ticket.wait().unwrap();
            threads
        });
        assert!(counts.max().unwrap() > at_first);
        assert_returns_to(at_first);
    }
}

fn thousands_of_routers_share_a_few(at_first: usize) {
    let routers: Vec<_> = (0..5000).map(|_| Router::<u32>::new()).collect();
    let counts = routers.iter().map(|router| {
        drop(router.submit(binds(1)).unwrap());
        count_threads()
    });
    // On a busy machine, workers that the system has stopped are taken to be held up, and replaced.
    let most = counts.max().unwrap() - at_first;
    assert!(most <= 8 * WORKERS, "{most} threads");
    assert_returns_to(at_first);
    assert!(routers.iter().all(|router| router.snapshot().len() == 1));
}

/// A value whose `Drop` waits until all the others are being dropped too.
#[derive(Clone)]
struct Meets(Arc<Barrier>);

impl Drop for Meets {
    fn drop(&mut self) {
        self.0.wait();
    }
}

fn the_threads_of_held_up_routers_end_afterwards(at_first: usize) {
    let routers = [(); 100].map(|()| Router::<u32, Meets>::new());
    let barrier = Arc::new(Barrier::new(routers.len() + 1));
    for router in &routers {
        router.bind_with("k", 1, Meets(barrier.clone())).unwrap();
        let mut batch = Batch::new();
        batch.unbind_all(1);
        drop(router.submit(batch).unwrap());
    }
    barrier.wait();
    assert_returns_to(at_first);
}

fn sweeping_ends_with_the_last_pinned_version(at_first: usize) {
    let router = Router::<Arc<str>>::new();
    router.bind("k", "first".into()).unwrap();
    let snapshot = router.snapshot();
    assert_eq!(count_threads(), at_first, "the current version needs no sweep");
    router.unbind("k", &"first".into()).unwrap();
    assert!(count_threads() > at_first);
    drop(snapshot);
    assert_returns_to(at_first);
    assert_eq!(router.stats().pinned_generations, 0);
}

/// As many routers as there are threads keep their queues from ever being empty.
fn a_backlog_does_not_starve_another_router() {
    let busy = [(); WORKERS].map(|()| Router::<u32>::new());
    let (quiet, mut ticket) = (Router::<u32>::new(), None);
    while !quiet.has_match("0").unwrap() {
        for router in &busy {
            while router.stats().pending_operations < 5000 {
                drop(router.submit(binds(500)).unwrap());
            }
        }
        ticket.get_or_insert_with(|| quiet.submit(binds(1)).unwrap());
    }
    assert!(busy.iter().any(|router| router.stats().pending_operations > 0));
}
