//! The primitives under `swap/` and `store/`. `loom-tests` compiles those files against a module
//! of the same name that holds loom's models of these. There `AtomicU64`, which only the store's
//! cells use, fails on any access that nothing else orders.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
pub(crate) use std::sync::{Arc, Weak};
pub(crate) use std::{thread, thread_local};

pub(crate) use arc_swap::{ArcSwap, Guard};
pub(crate) use crossbeam_queue::SegQueue;
pub(crate) use crossbeam_utils::sync::WaitGroup;
pub(crate) use crossbeam_utils::{Backoff, CachePadded};
pub(crate) use parking_lot::{Condvar, Mutex, MutexGuard};

/// Locks that a forked child can rely on. parking_lot lists its sleepers in one table for the whole
/// process, where a child would find threads that it does not have.
pub(crate) mod os {
    pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
}

/// A static that is made on first use. Loom makes one for each execution of a model.
macro_rules! lazy_static {
    (static ref $name:ident: $type:ty = $value:expr;) => {
        static $name: std::sync::LazyLock<$type> = std::sync::LazyLock::new(|| $value);
    };
}
pub(crate) use lazy_static;
