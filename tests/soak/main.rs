//! A long life of ever new patterns and destinations, against a plain map, with the heap flat.
//!
//! `SOAK_OPERATIONS` sets how many binds, unbinds and routes it makes. Nothing calls `reclaim`.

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
const OPERATIONS_THAT_FILL_THE_CACHE: u64 = 6_000_000;

fn operations() -> u64 {
    env::var("SOAK_OPERATIONS").map_or(150_000, |number| number.parse().unwrap())
}

/// Whether the heap is hardly larger in the second half of the periods than in the first.
fn is_flat(heaps: &[u64]) -> bool {
    let (early, late) = heaps.split_at(heaps.len() / 2);
    late.iter().max().unwrap() * 10 < early.iter().max().unwrap() * 12
}

/// Takes steps until they have made so many `operations`, and checks that the heap is flat. If the
/// thread's cache may still be filling, it goes on to find out. A step gives the operations that it made.
fn soak(name: &str, operations: u64, mut step: impl FnMut() -> u64) {
    let (mut done, mut heap, mut heaps) = (0, 0, Vec::new());
    for period in 1.. {
        let counts = record_allocs(|| {
            while done < operations.div_ceil(PERIODS).max(1) * period {
                done += step();
            }
        });
        heap = heap + counts.mem_allocated() - counts.mem_freed();
        heaps.push(heap);
        println!("{name}: {heap} bytes on the heap after {done} operations");
        if period >= PERIODS {
            if is_flat(&heaps) {
                return;
            }
            assert!(done < 2 * OPERATIONS_THAT_FILL_THE_CACHE, "{heaps:?}");
        }
    }
}
