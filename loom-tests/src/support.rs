//! What several models do.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use crate::editors::journal::{Entry, Journal, Refused};
use crate::swap::{Editor, Started, Swap, Ticket};
use crate::sync::thread::{self, JoinHandle};

/// Starts a thread with its own handle to `swap`.
pub fn spawn<E: Editor, T: Send + 'static>(
    swap: &Arc<Swap<E>>,
    work: impl FnOnce(&Swap<E>) -> T + Send + 'static,
) -> JoinHandle<T> {
    let swap = swap.clone();
    thread::spawn(move || work(&swap))
}

/// Submits to a queue that has room.
pub fn submit(swap: &Swap<Journal>, entry: Entry) -> Ticket<Journal> {
    swap.submit(entry).unwrap_or_else(|_| panic!("refused by a queue that has room"))
}

/// Awaits `ticket`, which unlike `wait` never helps: it relies on being woken.
pub fn block_on(ticket: &Ticket<Journal>) -> Result<usize, Refused> {
    loom::future::block_on(std::future::poll_fn(|context| ticket.poll(context.waker())))
}

/// Awaits what `commit_or_queue` began.
pub fn finish(started: Started<Journal>) -> Result<usize, Refused> {
    match started {
        Started::Done(outcome) => outcome,
        Started::Queued(ticket) => block_on(&ticket),
    }
}

/// What `work` gives, unless it panics.
pub fn unless_it_panics<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// The letters in the table now, in alphabetical order.
pub fn letters(swap: &Swap<Journal>) -> String {
    let mut letters: Vec<_> = swap.load().text.chars().collect();
    letters.sort_unstable();
    letters.into_iter().collect()
}
