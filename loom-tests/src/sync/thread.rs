//! Loom's threads, on a system that can be told to refuse the protocol its background thread.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use loom::thread::{JoinHandle, current};

use super::clock;
pub use super::clock::sleep;
use crate::schedule;

/// In words. Loom's default is too small for the real table, or a `Drop` that commits.
const STACK: usize = 1 << 14;

static REFUSING: AtomicBool = AtomicBool::new(false);

/// Makes [`Builder::spawn`] fail, for the rest of the process.
pub fn refuse_background_threads() {
    REFUSING.store(true, Relaxed);
}

/// Starts one of a model's own threads.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let work = || {
        let result = work();
        schedule::end_thread();
        result
    };
    loom::thread::Builder::new().stack_size(STACK).spawn(work).unwrap()
}

/// Has what the library's name for the thread says after `topicswap-`, or else `pool`.
pub struct Builder(&'static str);

impl Builder {
    pub fn new() -> Self {
        Self("pool")
    }

    pub fn name(self, name: String) -> Self {
        ["timer", "watch"].into_iter().find(|role| name.ends_with(role)).map_or(self, Self)
    }

    pub fn spawn(self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        if REFUSING.load(Relaxed) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        // The others start by sleeping, so they would do nothing while time stands still.
        if self.0 == "pool" || clock::time().is_some() {
            spawn(move || {
                schedule::name_thread(self.0);
                work();
            });
        }
        Ok(())
    }
}
