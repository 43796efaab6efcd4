//! Dropping a caller's object, whose `Drop` may panic.

use std::mem;
use std::panic::{self, AssertUnwindSafe};

/// Drops `object`. If that panics, the panic hook has reported it and it goes no further: the
/// thread that happens to free an object is rarely the one that made it.
#[inline]
pub(crate) fn drop_quietly<T>(object: T) {
    if mem::needs_drop::<T>() {
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(object)));
    }
}
