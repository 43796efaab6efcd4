//! The pool's books. Each test has a pool of its own, and most play a worker on their own thread.

use std::sync::{Barrier, mpsc};
use std::time::Instant;

use super::*;

const FOR_EVER: Duration = Duration::from_secs(1 << 20);

/// A pool whose books show so many workers, one of them idle. It starts no timer and no watchdog.
fn pool_with(workers: usize) -> Arc<Pool> {
    let pool = Pool::new(1);
    *pool.lock() =
        State { workers, idle: 1, has_timer: true, has_watchdog: true, ..State::default() };
    pool
}

fn join(pool: &Arc<Pool>) -> Member {
    pool.lock().members += 1;
    Member(pool.clone())
}

/// The workers, those that are idle, and those that are held up.
fn books(pool: &Pool) -> [usize; 3] {
    let state = pool.lock();
    [state.workers, state.idle, state.held_up]
}

#[track_caller]
fn wait_until(pool: &Pool, is_done: impl Fn(&State) -> bool) {
    let start = Instant::now();
    while !is_done(&pool.lock()) {
        assert!(start.elapsed() < Duration::from_secs(60), "{:?}", books(pool));
        thread::sleep(Duration::from_millis(1));
    }
}

/// Queues a job that tells its `name`, and does `first` the first time. After that it is done.
fn queue(
    pool: &Pool,
    (name, tell): (char, &mpsc::Sender<char>),
    first: impl FnOnce() -> Next + Send + 'static,
) {
    let (first, tell) = (Mutex::new(Some(first)), tell.clone());
    pool.lock().jobs.push_back(Arc::new(move || {
        assert!(is_this_thread());
        tell.send(name).unwrap();
        first.lock().unwrap().take().map_or(Next::Done, |first| first())
    }));
}

#[test]
fn a_job_goes_to_the_back_or_is_put_off_as_it_asks_unless_it_has_been_handed_over() {
    let (pool, (tell, told)) = (pool_with(WORKERS), mpsc::channel());
    queue(&pool, ('a', &tell), || Next::Again);
    queue(&pool, ('b', &tell), || Next::Later);
    queue(&pool, ('c', &tell), || Next::Done);
    queue(&pool, ('d', &tell), || {
        hand_over_job();
        Next::Later
    });
    pool.serve(Duration::ZERO);
    assert_eq!(String::from_iter(told.try_iter()), "abcdad");
    assert_eq!((books(&pool), is_this_thread()), ([WORKERS - 1, 0, 0], false));

    let put_off = mem::take(&mut pool.lock().put_off);
    pool.lock().jobs.extend(put_off);
    pool.lock().idle = 1;
    pool.serve(Duration::ZERO);
    assert_eq!(String::from_iter(told.try_iter()), "b");
}

#[test]
fn a_worker_that_was_held_up_stays_only_if_it_is_needed() {
    for (workers, held_up, jobs_run) in [(3, 0, "ab"), (4, 0, "a"), (5, 2, "ab"), (6, 2, "a")] {
        let (pool, (tell, told)) = (pool_with(1), mpsc::channel());
        let watched = pool.clone();
        queue(&pool, ('a', &tell), move || {
            let mut state = watched.lock();
            (state.stalls, state.workers, state.held_up) = (1, workers, held_up + 1);
            Next::Done
        });
        queue(&pool, ('b', &tell), || Next::Done);
        pool.serve(Duration::ZERO);
        assert_eq!(String::from_iter(told.try_iter()), jobs_run);
        assert_eq!(books(&pool), [workers, 0, held_up]);
    }
}

#[test]
fn a_worker_waits_for_work_unless_there_are_too_many_or_no_router_is_left() {
    let (short, start) = (Duration::from_millis(20), Instant::now());
    for (workers, members, timeout) in [(WORKERS, 1, short), (9, 1, FOR_EVER), (1, 0, FOR_EVER)] {
        let pool = pool_with(workers);
        pool.lock().members = members;
        assert!(pool.next_job(timeout).is_none() && start.elapsed() >= short);
        assert_eq!(books(&pool), [workers - 1, 0, 0]);
        assert_eq!(pool.lock().asleep, 0);
    }
}

#[test]
fn a_sleeping_worker_is_woken_for_a_job_and_by_the_end_of_the_last_router() {
    let (pool, (tell, told)) = (pool_with(1), mpsc::channel());
    let ([first, last], served) = ([join(&pool), join(&pool)], pool.clone());
    let worker = thread::spawn(move || served.serve(FOR_EVER));
    drop(first);
    assert_eq!(pool.lock().members, 1);
    wait_until(&pool, |state| state.asleep == 1);
    last.schedule(move || {
        tell.send(thread::current().id()).unwrap();
        Next::Done
    });
    assert_eq!(told.recv(), Ok(worker.thread().id()));

    wait_until(&pool, |state| state.asleep == 1);
    drop(last);
    worker.join().unwrap();
}

#[test]
fn a_job_that_finds_no_idle_worker_starts_one_unless_there_are_enough() {
    let (pool, (tell, told)) = (pool_with(WORKERS - 1), mpsc::channel());
    let (member, gate) = (join(&pool), Arc::new(Barrier::new(2)));
    let (seen, passed) = (pool.clone(), gate.clone());
    pool.lock().idle = 0;
    member.schedule(move || {
        tell.send(books(&seen)).unwrap();
        passed.wait();
        Next::Done
    });
    assert_eq!(books(&pool)[0], WORKERS);
    assert_eq!(told.recv(), Ok([WORKERS, 0, 0]));
    member.schedule(|| Next::Done);
    assert_eq!(books(&pool), [WORKERS, 0, 0]);
    gate.wait();
}

#[test]
fn the_watchdog_replaces_no_worker_while_one_only_lacks_a_processor() {
    let pool = pool_with(WORKERS);
    pool.lock().jobs.push_back(Arc::new(|| Next::Done));
    thread::scope(|scope| {
        scope.spawn(|| pool.watch());
        thread::sleep(5 * PATIENCE);
        pool.lock().jobs.clear();
    });
    let state = pool.lock();
    assert_eq!((state.stalls, state.has_watchdog), (0, false));
}

#[test]
fn a_timer_that_ends_lets_the_next_one_start() {
    let pool = pool_with(1);
    pool.keep_time();
    assert!(!pool.lock().has_timer);
}

#[test]
fn jobs_that_all_block_each_get_a_worker_and_afterwards_no_thread_is_left() {
    let (pool, gate) = (Pool::new(1), Arc::new(Barrier::new(21)));
    let member = join(&pool);
    for _ in 0..20 {
        let gate = gate.clone();
        member.schedule_later(move || {
            gate.wait();
            Next::Done
        });
    }
    gate.wait();
    wait_until(&pool, |it| it.workers + it.held_up == 0 && !it.has_watchdog && !it.has_timer);
    assert_eq!(books(&pool), [0, 0, 0]);
}
