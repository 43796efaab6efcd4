//! The parts by themselves. `loom-tests` and `tests/concurrency` check the protocol.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, mpsc};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use mockalloc::record_allocs;

use super::garbage::{Garbage, is_in_callers_code, run_callers_code};
use super::reply::Reply;
use super::retired::{Retired, SweepLimit};
use super::signal::Signal;
use super::{Editor, EditorTypes, Swap, WaitForLastOwner, Watch};
use crate::sync::{Arc, WaitGroup};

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
    assert_eq!(retired.len(), 13);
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

/// Garbage that says when it is dropped, and then panics.
struct Loud(mpsc::Sender<()>);

impl Drop for Loud {
    fn drop(&mut self) {
        self.0.send(()).unwrap();
        panic!("a caller's own");
    }
}

/// Publishes an empty table for every batch, which is just its weight, and counts its work.
#[derive(Default)]
struct Counter {
    applied: usize,
    released: usize,
    next_outcome: Option<Loud>,
}

impl EditorTypes for Counter {
    type Table = ();
    type Batch = usize;
    type Outcome = Option<Loud>;
    type Garbage = Loud;
}

impl Editor for Counter {
    const HAS_DESTRUCTORS: bool = false;

    fn is_quick_to_drop(_: &Loud) -> bool {
        true
    }

    fn weight(batch: &usize) -> usize {
        *batch
    }

    fn is_quick(&self, batch: &usize) -> bool {
        *batch == 1
    }

    fn apply(&mut self, batch: &mut usize) -> thread::Result<Option<Loud>> {
        self.applied += *batch;
        Ok(self.next_outcome.take())
    }

    fn tidy(&mut self) {}

    fn seal(&mut self) -> Option<()> {
        Some(())
    }

    fn release(&mut self, (): ()) {
        self.released += 1;
    }

    fn end_turn(&mut self) -> Option<Loud> {
        None
    }
}

/// Queues a batch without telling the pool, so that only the test's own threads can apply it.
fn enqueue(swap: &Swap<Counter>) -> Arc<Reply<Counter>> {
    swap.shared.pending.fetch_add(1, Relaxed);
    swap.shared.enqueue(1)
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
    assert_eq!(swap.shared.with_lock(|writer| writer.slices()), 8);
    swap.commit(300);
    assert_eq!(swap.inspect(|counter| counter.released), 600 + 1);
}

#[test]
fn only_a_quick_batch_is_applied_by_a_caller_that_must_not_wait() {
    let swap = Swap::new(Counter::default(), 10);
    let is_done = |batch| matches!(swap.commit_or_queue(batch), super::Started::Done(_));
    assert_eq!([1, 2].map(is_done), [true, false]);
}

#[test]
fn garbage_that_is_found_too_deep_waits_for_the_outermost_call_and_its_panic_goes_no_further() {
    let (tell, told) = mpsc::channel();
    run_callers_code(|| {
        run_callers_code(|| Garbage::<Counter>::of(Loud(tell)).dispose());
        assert!(is_in_callers_code() && told.try_recv().is_err());
    });
    assert!(!is_in_callers_code() && told.try_recv().is_ok());
}

#[test]
fn a_leader_drops_the_outcome_that_nobody_waits_for_and_its_panic_goes_no_further() {
    let (tell, told) = mpsc::channel();
    let swap = Swap::new(Counter { next_outcome: Some(Loud(tell)), ..Counter::default() }, 1);
    drop(enqueue(&swap));
    assert!(swap.commit(1).is_none() && told.try_recv().is_ok());
}

#[test]
fn the_end_of_a_router_waits_for_the_last_turn_unless_it_may_be_inside_that() {
    let (alive, (tell, told)) = (WaitGroup::new(), mpsc::channel());
    let [inside, outside] =
        [(); 2].map(|()| WaitForLastOwner { alive: Some(alive.clone()), birth: forkguard::new() });
    run_callers_code(|| drop(inside));
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(10));
        tell.send(()).unwrap();
        drop(alive);
    });
    drop(outside);
    assert_eq!(told.try_recv(), Ok(()));
}

#[test]
fn a_sleeper_returns_once_its_condition_holds_and_no_sooner() {
    let (signal, ready) = (Signal::new(), OnceLock::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(50));
            ready.get_or_init(|| ());
            signal.notify();
        });
        signal.wait_until(|| ready.get().is_some());
        assert!(ready.get().is_some());
    });
}

#[test]
fn a_writer_sleeps_while_another_leads_and_takes_over_when_that_resigns() {
    let swap = Swap::new(Counter::default(), 1);
    let (shared, looks) = (&swap.shared, Cell::new(0));
    assert_eq!([(); 2].map(|()| shared.try_lead_alone()), [true, false]);
    let reply = enqueue(&swap);
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(50));
            shared.resign();
        });
        shared.work_until(|| {
            looks.set(looks.get() + 1);
            reply.is_ready()
        });
    });
    assert!(looks.get() < 100, "{} looks", looks.get());
}

#[test]
fn a_router_has_one_job_in_the_pool_however_often_it_asks() {
    let swap = Swap::new(Counter::default(), 1);
    swap.inspect(|_| {
        // Its job cannot end while the lock is held.
        drop(swap.submit(1));
        assert_eq!(record_allocs(|| swap.shared.wake_background()).num_allocs(), 0);
    });
}

#[test]
fn each_watch_keeps_one_waker_until_it_ends() {
    let (swap, mut watches) = (Swap::new(Counter::default(), 1), <[Watch; 3]>::default());
    for index in [0, 1, 2, 1] {
        assert!(swap.poll_table(&mut watches[index], Waker::noop(), |()| false).is_pending());
    }
    swap.end_watch(&mut watches[0]);
    assert_eq!([(); 2].map(|()| swap.shared.watchers.take().len()), [2, 0]);
}

#[test]
fn a_ticket_is_ready_once_its_batch_is_published_and_a_revocable_one_takes_it_back() {
    let swap = Swap::new(Counter::default(), 3);
    let ticket = swap.inspect(|_| {
        let ticket = swap.submit(2).ok().unwrap();
        assert!(!ticket.is_ready() && ticket.poll(Waker::noop()).is_pending());
        assert!(swap.submit(2).is_err());
        drop(swap.commit_or_queue(2));
        assert_eq!(swap.pending(), 4);
        ticket
    });
    swap.commit(1);
    assert!(ticket.is_ready() && ticket.poll(Waker::noop()).is_ready());
    assert_eq!(swap.inspect(|counter| counter.applied), 2 + 1);
}
