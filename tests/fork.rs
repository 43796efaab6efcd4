//! A forked child has none of its parent's background threads, and must start its own. Forking
//! needs a process to itself, so this is the only test here.

#![cfg(unix)]

use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;
use std::{panic, process, thread};

use fork::Fork;
use futures::executor::block_on;
use topicswap::{Batch, Config, Router};

/// Runs its code when it is dropped.
struct OnDrop(Box<dyn Fn() + Send + Sync>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

type Table = Router<u32, Option<Arc<OnDrop>>>;

fn bind(router: &Table, on_drop: impl Fn() + Send + Sync + 'static) {
    router.bind_with("k", 1, Some(Arc::new(OnDrop(Box::new(on_drop))))).unwrap();
}

/// Has a background thread replace the value of [`bind`], since a future never helps.
fn submit(router: &Table) {
    block_on(router.submit(Batch::from_iter([("k", 1, None)])).unwrap()).unwrap();
}

/// Leaves a value to a background sweep. Gives a channel that says when it has been dropped.
fn leave_to_a_sweep(router: &Table) -> mpsc::Receiver<()> {
    let (tell, told) = mpsc::channel();
    bind(router, move || _ = tell.send(()));
    let _snapshot = router.snapshot();
    router.unbind_all(&1).unwrap();
    told
}

#[track_caller]
fn in_a_child(work: impl FnOnce()) {
    if let Fork::Parent(child) = fork::fork().unwrap() {
        return assert_eq!(fork::waitpid(child).unwrap(), 0, "the child failed or hung");
    }
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(60));
        process::exit(2);
    });
    process::exit(panic::catch_unwind(panic::AssertUnwindSafe(work)).is_err().into());
}

#[test]
fn a_child_does_its_own_background_work() {
    // The parent has a thread that waits for more work, and so has the child.
    let router = Table::new();
    submit(&router);
    in_a_child(|| {
        let router = Table::new();
        submit(&router);
        in_a_child(|| submit(&Table::new()));
    });

    // The parent has started rayon's pool.
    let use_rayon = || {
        let router = Router::<u32>::with_config(Config::default().with_rayon(true));
        router.commit((0..5000).map(|to| (to.to_string(), to)).collect()).unwrap();
        router.snapshot().par_route_many(&["7"; 5000], |_, routes| {
            assert!(routes.unwrap().iter().eq(&[7]));
        });
    };
    use_rayon();
    in_a_child(use_rayon);

    // The parent has a job for this very router, and a sweep that is due.
    let (router, meeting) = (Table::new(), Arc::new(Barrier::new(2)));
    let in_drop = meeting.clone();
    bind(&router, move || (0..2).for_each(|_| _ = in_drop.wait()));
    submit(&router);
    meeting.wait();
    drop(leave_to_a_sweep(&router));
    let mut inherited = Some(router);
    in_a_child(|| {
        let router = inherited.take().unwrap();
        submit(&router);
        leave_to_a_sweep(&router).recv().unwrap();
    });
    meeting.wait();
}
