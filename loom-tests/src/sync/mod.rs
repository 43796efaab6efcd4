//! What the production files get for `crate::sync` here.
//!
//! Loom cannot see inside arc-swap, crossbeam or parking_lot, so each is replaced by a model of its
//! contract. A model keeps its data where loom does not look (loom runs one thread at a time, and
//! switches only at its own operations) and tells loom of no more ordering than the contract gives.
//! A loom `Mutex` around the data would order everything, and hide the bugs that we are looking for.
//!
//! Each also notes what it does in the [schedule](crate::schedule).

mod arc;
mod arc_swap;
mod atomic;
mod cell;
mod clock;
mod crossbeam;
pub mod os;
mod parking_lot;
pub mod thread;

use std::sync::atomic::Ordering::{self, Relaxed};

pub use loom::lazy_static;

pub use arc::{Arc, Weak};
pub use arc_swap::{ArcSwap, Guard};
pub use atomic::{AtomicBool, AtomicU32, AtomicUsize};
pub use cell::AtomicU64;
pub use clock::Clock;
pub use crossbeam::{Backoff, CachePadded, SegQueue, WaitGroup};
pub use os::let_waits_time_out;
pub use parking_lot::{Condvar, Mutex, MutexGuard};

/// An ordering that a dependency promises, unless `variant` is running and takes it away.
fn promised(ordering: Ordering, variant: &str) -> Ordering {
    if crate::is_running(variant) { Relaxed } else { ordering }
}

/// Loom's threads share one real thread, so they need its macro, which does not know `const`.
macro_rules! loom_thread_local {
    (static $name:ident: $type:ty = const $value:block) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use loom_thread_local as thread_local;
