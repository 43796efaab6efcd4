use super::Heap;
use crate::store::Address;
use crate::store::dead::DeadLists;

/// Lists in which table 0 has been replaced, and `blocks` have died with it.
fn with_dead(blocks: u32) -> DeadLists {
    let mut dead = DeadLists::default();
    assert_eq!(dead.seal(), 0);
    (0..blocks).for_each(|block| dead.add(0, Address(block)));
    assert_eq!(dead.seal(), 1);
    dead
}

fn collect(dead: &mut DeadLists, budget: usize) -> usize {
    let mut freed = 0;
    dead.collect(budget, |_| freed += 1);
    freed
}

#[test]
fn a_long_list_is_freed_within_each_budget_and_never_doubles() {
    let mut heap = Heap::default();
    let mut dead = heap.count(|| with_dead(2100));
    heap.assert_is_about(2100 * 16, 15);
    assert_eq!((collect(&mut dead, 100), dead.held_tables()), (0, 1));
    heap.count(|| dead.release(0));
    let freed = heap.count(|| [0, 1, 1000, 2000].map(|budget| collect(&mut dead, budget)));
    assert_eq!((freed, dead.held_tables(), dead.bytes()), ([0, 1, 1000, 1099], 0, 0));
    assert!(heap.0 < 512, "{} bytes", heap.0);
}

#[test]
fn released_tables_count_against_the_budget_though_their_lists_are_empty() {
    let (mut dead, mut heap) = (with_dead(0), Heap::default());
    heap.count(|| (1..1000).for_each(|_| _ = dead.seal()));
    assert_eq!(dead.held_tables(), 1000);

    let each = dead.bytes() / 1000;
    heap.count(|| (0..1000).for_each(|epoch| dead.release(epoch)));
    collect(&mut dead, 400);
    assert_eq!(dead.bytes(), 600 * each);
    heap.count(|| collect(&mut dead, 1000));
    assert!(dead.bytes() == 0 && heap.0 < 1024, "{} bytes", heap.0);
}

#[test]
fn the_lists_of_small_commits_take_about_what_they_say() {
    let (mut dead, mut heap) = (with_dead(0), Heap::default());
    heap.count(|| {
        for epoch in 1..500 {
            (0..6).for_each(|block| dead.add(epoch, Address(block)));
            dead.seal();
        }
    });
    heap.assert_is_about(dead.bytes(), 10);
}

#[test]
fn a_steady_writer_allocates_no_lists() {
    let mut dead = with_dead(0);
    let mut commit = |epoch| {
        dead.release(epoch);
        collect(&mut dead, 100);
        (0..8).for_each(|block| dead.add(epoch, Address(block)));
        dead.seal();
    };
    (0..4).for_each(&mut commit);
    assert_eq!(mockalloc::record_allocs(|| (4..10).for_each(commit)).num_allocs(), 0);
}
