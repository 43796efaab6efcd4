//! The thread that applies submitted batches. It runs only while there are some, and a little longer.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::Editor;
use super::shared::Shared;
use crate::sync::{Arc, Mutex, thread};

/// How long the thread waits for more work. Starting one takes some 50 µs, so a router that is
/// used now and then spends at most a thousandth of a core on that.
const PATIENCE: Duration = Duration::from_millis(50);

/// The thread, while it has not decided to end.
pub(super) struct Background(Arc<Mutex<Option<thread::JoinHandle<()>>>>);

impl Background {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(None)))
    }

    /// Sees to it that the thread looks at the queue again. Says no if the system refuses a thread.
    pub fn wake<E: Editor>(&self, shared: &Arc<Shared<E>>) -> bool {
        let mut running = self.0.lock();
        if running.is_none() {
            let (shared, this) = (shared.clone(), Self(self.0.clone()));
            let builder = thread::Builder::new().name("topicswap".to_owned());
            *running = builder.spawn(move || this.serve(shared)).ok();
        }
        let is_running = running.is_some();
        drop(running);
        shared.submitted.notify();
        is_running
    }

    /// Returns once the thread has applied all that was submitted, and has let go of `shared`.
    pub fn stop<E: Editor>(&self, shared: &Shared<E>) {
        let Some(running) = self.0.lock().take() else { return };
        // Release, with the Acquire in `serve`: its last look at the queue sees every batch.
        // Model: `shutdown_applies_what_was_accepted`.
        shared.closing.store(true, Release);
        shared.submitted.notify();
        // A caller's `Drop` or waker can end the router from the background thread itself.
        if running.thread().id() != thread::current().id() {
            // It contains callers' panics, so there is nothing to pass on.
            let _ = running.join();
        }
    }

    fn serve<E: Editor>(self, shared: Arc<Shared<E>>) {
        loop {
            let has_work = || !shared.queue.is_empty() || shared.closing.load(Relaxed);
            if !shared.submitted.wait_a_while(PATIENCE, has_work) {
                // A submitter queues its batch and then takes this lock. So either the batch is seen
                // here, or the submitter finds no thread and starts one.
                // Model: `an_idle_thread_strands_no_batch`.
                let mut running = self.0.lock();
                if shared.queue.is_empty() {
                    // Under the lock, so that `stop` never leaves this thread the last owner.
                    // Model: `an_idle_thread_never_outlives_the_table`.
                    drop(shared);
                    *running = None;
                    return;
                }
            }
            // Acquire, with the Release in `stop`, and read before the queue is emptied, not after.
            // Model: `shutdown_applies_what_was_accepted`.
            let closing = shared.closing.load(Acquire);
            shared.work_until(|| shared.queue.is_empty());
            if closing {
                return;
            }
        }
    }
}
