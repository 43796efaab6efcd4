//! The same lock and condition variable behind the standard library's interface.

use std::convert::Infallible;
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::parking_lot;
pub use super::parking_lot::MutexGuard;

static TIMING_OUT: AtomicBool = AtomicBool::new(false);

/// Loom has no clock. Normally a timed wait never ends by itself, so a lost wake-up is a deadlock.
/// After this call every timed wait times out, at whatever moment loom next runs its thread.
pub fn let_waits_time_out() {
    TIMING_OUT.store(true, Relaxed);
}

pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    pub fn timed_out(&self) -> bool {
        self.0
    }
}

pub struct Mutex<T>(parking_lot::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    #[track_caller]
    pub fn lock(&self) -> Result<MutexGuard<'_, T>, Infallible> {
        Ok(self.0.lock())
    }
}

pub struct Condvar(parking_lot::Condvar);

impl Condvar {
    pub fn new() -> Self {
        Self(parking_lot::Condvar::new())
    }

    #[track_caller]
    pub fn wait_timeout<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        _: Duration,
    ) -> Result<(MutexGuard<'a, T>, WaitTimeoutResult), Infallible> {
        let timed_out = TIMING_OUT.load(Relaxed);
        if !timed_out {
            self.wait(&mut guard);
        }
        Ok((guard, WaitTimeoutResult(timed_out)))
    }
}

impl Deref for Condvar {
    type Target = parking_lot::Condvar;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
