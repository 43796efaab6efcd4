//! `ArcSwap`'s contract: a load acquires, a swap releases, and what a load gives is kept alive.

use std::ops::Deref;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use loom::sync::atomic::AtomicUsize;

use super::arc::{Arc, Weak};
use super::promised;

/// A real guard is not counted until a swap makes it so, but nothing can tell the difference.
pub struct Guard<T>(T);

impl<T> Guard<T> {
    pub fn from_inner(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for Guard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub struct ArcSwap<T> {
    /// The pointer, as a place in `history`.
    pointer: AtomicUsize,
    history: Mutex<Vec<Weak<T>>>,
    current: Mutex<Arc<T>>,
}

impl<T> ArcSwap<T> {
    pub fn new(value: Arc<T>) -> Self {
        let history = Mutex::new(vec![Arc::downgrade(&value)]);
        Self { pointer: AtomicUsize::new(0), history, current: Mutex::new(value) }
    }

    /// May give any value that the memory model allows, as long as somebody has kept it alive.
    pub fn load(&self) -> Guard<Arc<T>> {
        let mut place = self.pointer.load(promised(Acquire, "relaxed_load"));
        loop {
            if let Some(value) = self.history.lock().unwrap()[place].upgrade_in_the_same_step() {
                return Guard(value);
            }
            // The real one checks that it was in time, and tries again. This reads the latest.
            place = self.pointer.fetch_add(0, Acquire);
        }
    }

    pub fn load_full(&self) -> Arc<T> {
        self.load().0
    }

    pub fn swap(&self, value: Arc<T>) -> Arc<T> {
        self.pointer.fetch_add(1, promised(AcqRel, "relaxed_swap"));
        self.history.lock().unwrap().push(Arc::downgrade(&value));
        std::mem::replace(&mut self.current.lock().unwrap(), value)
    }
}
