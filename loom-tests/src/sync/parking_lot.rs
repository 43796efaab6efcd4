//! Loom's lock and condition variable behind parking_lot's interface.

use std::ops::{Deref, DerefMut};

use crate::schedule::{About, note, note_on, wait};

pub struct Mutex<T>(loom::sync::Mutex<T>);

/// Empty only inside [`Condvar::wait`].
pub struct MutexGuard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

pub struct Condvar(loom::sync::Condvar);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let held = wait("waits to lock {it}", || self.0.lock().unwrap());
        note_on(self, || "locks {it}".to_owned());
        MutexGuard(Some(held))
    }

    #[track_caller]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let held = self.0.try_lock().ok();
        note_on(self, || {
            if held.is_some() { "locks {it}" } else { "fails to lock {it}" }.to_owned()
        });
        held.map(|held| MutexGuard(Some(held)))
    }
}

impl<T> MutexGuard<'_, T> {
    /// Loom tries every next owner, the fair one among them.
    pub fn unlock_fair(guard: Self) {
        drop(guard);
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl Condvar {
    pub fn new() -> Self {
        Self(loom::sync::Condvar::new())
    }

    #[track_caller]
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        let sleep = || guard.0.take().map(|held| self.0.wait(held).unwrap());
        guard.0 = wait("sleeps on {it}", sleep);
        note_on(self, || "has slept on {it}, and wakes".to_owned());
    }

    #[track_caller]
    pub fn notify_one(&self) {
        self.0.notify_one();
        note(About::WakeUp, || "wakes one who sleeps on {it}".to_owned());
    }

    #[track_caller]
    pub fn notify_all(&self) {
        self.0.notify_all();
        note(About::WakeUp, || "wakes all who sleep on {it}".to_owned());
    }
}
