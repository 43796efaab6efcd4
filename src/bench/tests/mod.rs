//! The measuring equipment must be right before its figures mean anything.

mod contenders;
mod gate;
mod measuring;
mod workloads;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::Dialect;
use crate::bench::{Contender, Edit, Workload};

fn small(shape: &str) -> Workload {
    Workload::generate(shape, 60, 7).unwrap()
}

fn loaded<C: Contender>(workload: &Workload) -> C {
    C::with_bindings(workload.dialect, workload.bindings.iter())
}

/// Delivers nothing, and counts what it is asked to do.
#[derive(Default)]
struct Counting {
    routes: AtomicUsize,
    edits: AtomicUsize,
    /// How long the first commit takes, at least.
    stall: Duration,
}

impl Contender for Counting {
    type Local = ();

    fn with_bindings<'p>(_: Dialect, _: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self::default()
    }

    fn local(&self) {}

    fn route(&self, _: &[u8], (): &mut (), _: impl FnMut(u32)) {
        self.routes.fetch_add(1, Relaxed);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        if self.edits.fetch_add(edits.len(), Relaxed) == 0 {
            thread::sleep(self.stall);
        }
    }
}
