//! Who frees a table, and what a caller's `Drop` may do.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use crate::editors::journal::{Entry, Journal};
use crate::explore::{Preemptions, explore};
use crate::support::{block_on, block_on_poll, finish, letters, spawn, submit};
use crate::swap::{Swap, Watch};
use crate::sync::{Clock, thread};

/// A reader lets go of a table at any moment around the two commits that replace it. The writer
/// frees it, once, and by the end of a `reclaim` at the latest.
pub fn a_reader_never_frees() {
    explore(Preemptions::Unbounded, || {
        let swap = Journal::open();
        let freed_by = Arc::new(Mutex::new(Vec::new()));
        let witness = freed_by.clone();
        let record = move || witness.lock().unwrap().push(thread::current().id());
        swap.commit(Entry::new('a').on_free(record)).unwrap();

        let reader = spawn(&swap, |swap| drop(swap.load()));
        swap.commit(Entry::new('b')).unwrap();
        swap.commit(Entry::new('c')).unwrap();
        let reader_id = reader.thread().id();
        reader.join().unwrap();
        swap.reclaim();

        let freed_by = freed_by.lock().unwrap().clone();
        assert!(!freed_by.contains(&reader_id), "a reader freed a table");
        assert_eq!(freed_by.len(), 1, "a table outlived reclaim");
    });
}

/// Commits a table that runs `on_free` when it is freed, and replaces it. Gives a snapshot of it.
fn pin(swap: &Swap<Journal>, on_free: impl FnOnce() + Send + Sync + 'static) -> impl Sized {
    swap.commit(Entry::new('a').on_free(on_free)).unwrap();
    let snapshot = swap.load_full();
    swap.commit(Entry::new('b')).unwrap();
    snapshot
}

/// A snapshot goes before or after a background sweep looks at it. Either way the pool frees it.
pub fn what_a_reader_kept_is_dropped_with_no_further_call() {
    explore(Preemptions::AtMost(4), || {
        let (clock, swap) = (Clock::start(), Journal::open());
        let (freed, freed_by) = loom::sync::mpsc::channel();
        let snapshot = pin(&swap, move || freed.send(thread::current().id()).unwrap());
        clock.allow(1);
        drop(snapshot);
        clock.allow(2);
        assert_ne!(freed_by.recv().unwrap(), thread::current().id(), "a reader freed a table");
    });
}

/// A commit leaves a second table to its reader just as the sweep for the first ends, or the timer.
pub fn sweeps_start_again_after_they_end() {
    explore(Preemptions::AtMost(2), || {
        let (clock, swap) = (Clock::start(), Journal::open());
        for _ in 0..2 {
            let (freed, is_freed) = loom::sync::mpsc::channel();
            drop(pin(&swap, move || freed.send(()).unwrap()));
            clock.allow(2);
            is_freed.recv().unwrap();
        }
    });
}

/// A background sweep races `reclaim` for a table whose reader has left.
pub fn reclaim_waits_for_a_sweep() {
    explore(Preemptions::AtMost(3), || {
        let (clock, swap) = (Clock::start(), Journal::open());
        let is_freed = Arc::new(loom::sync::Mutex::new(false));
        let witness = is_freed.clone();
        drop(pin(&swap, move || *witness.lock().unwrap() = true));
        clock.allow(1);
        swap.reclaim();
        assert!(*is_freed.lock().unwrap(), "a table outlived reclaim");
    });
}

/// A `Drop` that a background sweep runs calls `reclaim`.
pub fn a_drop_in_a_sweep_may_reclaim() {
    explore(Preemptions::AtMost(2), || {
        let (clock, swap) = (Clock::start(), Journal::open());
        let (inner, (done, is_done)) = (swap.clone(), loom::sync::mpsc::channel());
        drop(pin(&swap, move || {
            inner.reclaim();
            done.send(()).unwrap();
        }));
        clock.allow(1);
        is_done.recv().unwrap();
    });
}

/// The `Drop` of a value in a table commits. A commit or a `reclaim` frees it, as a reader decides.
pub fn a_drop_may_commit() {
    explore(Preemptions::Unbounded, || {
        let swap = Journal::open();
        let inner = swap.clone();
        let commits = move || assert!(inner.commit(Entry::new('d')).is_ok());
        swap.commit(Entry::new('a').on_free(commits)).unwrap();

        let snapshot = swap.load_full();
        let rival = spawn(&swap, move |swap| {
            drop(snapshot);
            swap.reclaim();
        });
        swap.commit(Entry::new('b')).unwrap();
        rival.join().unwrap();
        assert_eq!(letters(&swap), "abd");
    });
}

/// A batch whose ticket was dropped may end on the background thread. There its `Drop` submits, and
/// waits for what only that thread was expected to do.
pub fn a_drop_may_wait_for_a_ticket() {
    explore(Preemptions::AtMost(3), || {
        let swap = Journal::open();
        let (inner, (done, is_done)) = (swap.clone(), loom::sync::mpsc::channel());
        let waits = move || done.send(submit(&inner, Entry::new('b')).wait()).unwrap();
        drop(submit(&swap, Entry::new('a').on_drop(waits)));
        assert_eq!(is_done.recv().unwrap(), Ok(2));
    });
}

/// The same, where the `Drop` blocks on the ticket's future.
pub fn a_drop_may_await_a_ticket() {
    explore(Preemptions::AtMost(2), || {
        let swap = Journal::open();
        let (inner, (done, is_done)) = (swap.clone(), loom::sync::mpsc::channel());
        let waits = move || done.send(block_on(&submit(&inner, Entry::new('b')))).unwrap();
        drop(submit(&swap, Entry::new('a').on_drop(waits)));
        assert_eq!(is_done.recv().unwrap(), Ok(2));
    });
}

/// A `Drop` on the background thread waits for a change that is then submitted.
pub fn a_drop_may_wait_for_a_change() {
    explore(Preemptions::AtMost(1), || {
        let swap = Journal::open();
        let (inner, (done, is_done)) = (swap.clone(), loom::sync::mpsc::channel());
        let waits = move || {
            let mut watch = Watch::default();
            block_on_poll(|waker| inner.poll_table(&mut watch, waker, |it| it.text == "ab"));
            done.send(()).unwrap();
        };
        swap.inspect(|_| drop(submit(&swap, Entry::heavy('a').on_drop(waits))));
        drop(submit(&swap, Entry::new('b')));
        is_done.recv().unwrap();
    });
}

/// An async commit finds that a snapshot has gone, which is more than it should drop by itself.
pub fn a_task_leaves_slow_drops_to_the_background() {
    explore(Preemptions::AtMost(3), || {
        let (swap, (freed, freed_by)) = (Journal::open(), loom::sync::mpsc::channel());
        let tell = move || freed.send(thread::current().id()).unwrap();
        swap.commit(Entry::new('a').on_free(tell)).unwrap();
        let snapshot = swap.load_full();
        swap.commit(Entry::new('b')).unwrap();
        drop(snapshot);
        finish(swap.commit_or_queue(Entry::new('c'))).unwrap();
        assert_ne!(freed_by.recv().unwrap(), thread::current().id(), "a task did the slow drop");
    });
}

/// A batch holds the last handle to the router, so the background thread may be the one to end it.
pub fn a_drop_may_end_the_router() {
    explore(Preemptions::AtMost(3), || {
        // Loom's own `Arc`, so that it knows that the last owner comes after all the others.
        let swap = loom::sync::Arc::new(Journal::open());
        let handle = swap.clone();
        drop(submit(&swap, Entry::heavy('a').on_drop(move || drop(handle))));
        let ticket = submit(&swap, Entry::new('b'));
        drop(swap);
        assert_eq!(block_on(&ticket), Ok(2));
    });
}

/// Each value's `Drop` commits the next value and then replaces its table, as other writers might in
/// a storm, while a rival reclaims. The chain never nests deep, and still completes.
pub fn drops_nest_at_most_two_deep() {
    const LINKS: usize = 3;
    loom::thread_local!(static DEPTH: Cell<usize> = Cell::new(0));

    fn add_link(swap: &Arc<Swap<Journal>>, left: usize) {
        let inner = swap.clone();
        let on_free = move || {
            let depth = DEPTH.with(|depth| depth.replace(depth.get() + 1));
            assert!(depth < 2, "drops nested too deep");
            if left > 1 {
                add_link(&inner, left - 1);
            }
            inner.commit(Entry::new('d')).unwrap();
            DEPTH.with(|current| current.set(depth));
        };
        swap.commit(Entry::new('a').on_free(on_free)).unwrap();
    }

    explore(Preemptions::AtMost(3), || {
        let swap = Journal::open();
        add_link(&swap, LINKS);
        let rival = spawn(&swap, Swap::reclaim);
        swap.commit(Entry::new('b')).unwrap();
        rival.join().unwrap();
        assert_eq!(letters(&swap), "aaabddd", "the chain was cut short");
    });
}
