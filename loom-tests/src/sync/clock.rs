//! Time, which loom does not have. It stands still unless a model has a [`Clock`].

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Condvar, Mutex};

/// The clock of this execution. Loom does not see this lock.
static CURRENT: std::sync::Mutex<Weak<Time>> = std::sync::Mutex::new(Weak::new());

pub(super) struct Time {
    /// How many more sleeps may end.
    sleeps: Mutex<usize>,
    passed: Condvar,
}

/// Lets sleeps end. Once it is dropped, they all end at once.
pub struct Clock(Arc<Time>);

impl Clock {
    pub fn start() -> Self {
        let time = Arc::new(Time { sleeps: Mutex::new(0), passed: Condvar::new() });
        *CURRENT.lock().unwrap() = Arc::downgrade(&time);
        Self(time)
    }

    /// Lets so many more sleeps end, each at whatever moment loom next runs its thread.
    pub fn allow(&self, sleeps: usize) {
        let mut allowed = self.0.sleeps.lock();
        *allowed = allowed.saturating_add(sleeps);
        self.0.passed.notify_all();
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.allow(usize::MAX);
    }
}

pub(super) fn time() -> Option<Arc<Time>> {
    CURRENT.lock().unwrap().upgrade()
}

#[track_caller]
pub fn sleep(_: Duration) {
    let Some(time) = time() else { return };
    let mut allowed = time.sleeps.lock();
    while *allowed == 0 {
        time.passed.wait(&mut allowed);
    }
    *allowed -= 1;
}
