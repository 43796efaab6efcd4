//! A long life of ever new patterns and destinations, against a plain map, with the heap flat.
//!
//! `SOAK_OPERATIONS` sets how many binds, unbinds and routes it makes. Nothing calls `reclaim`.
//! Set it to 20 million or more: the thread's cache takes about five million to reach its limit.

#[cfg(feature = "bus")]
mod bus;
mod model;
mod router;

use std::alloc::System;
use std::env;

use mockalloc::{Mockalloc, record_allocs};

#[global_allocator]
static ALLOCATOR: Mockalloc<System> = Mockalloc(System);

const PERIODS: u64 = 10;

fn operations() -> u64 {
    env::var("SOAK_OPERATIONS").map_or(150_000, |number| number.parse().unwrap())
}

/// Takes steps until they have made so many `operations`, and checks that the heap is hardly larger
/// in the second half than in the first. A step gives the operations that it made.
fn soak(name: &str, operations: u64, mut step: impl FnMut() -> u64) {
    let (mut done, mut heap, mut heaps) = (0, 0, Vec::new());
    for period in 1..=PERIODS {
        let counts = record_allocs(|| {
            while done < operations / PERIODS * period {
                done += step();
            }
        });
        heap = heap + counts.mem_allocated() - counts.mem_freed();
        heaps.push(heap);
        println!("{name}: {heap} bytes on the heap after {done} operations");
    }
    let (early, late) = heaps.split_at(heaps.len() / 2);
    assert!(late.iter().max().unwrap() * 10 < early.iter().max().unwrap() * 12, "{heaps:?}");
}
