use std::collections::BTreeSet;

use fastrand::Rng;

use super::Heap;
use crate::store::blocks::{MAX_SEGMENTS, SEGMENT_CELLS};
use crate::store::space::{Space, block_cells, class_for};
use crate::store::{Address, Blocks, CELL_BYTES, Epoch, Store, StoreTuning, Work, born};

/// A live block, its size, and the number that fills it.
type Block = (Address, usize, u64);

/// A store whose blocks are owned by a list, in place of a trie.
struct Owner {
    store: Store,
    live: Vec<Block>,
    heap: Heap,
}

impl Owner {
    fn new(segment_cells: usize, slack_cells: usize) -> Self {
        let tuning = StoreTuning { segment_cells, slack_cells, ..StoreTuning::default() };
        Self { store: Store::new(tuning), live: Vec::new(), heap: Heap::default() }
    }

    fn add(&mut self, cells: usize, mark: u64) {
        let contents = vec![mark; cells - 1];
        let (first, rest) = contents.split_at(cells / 2);
        let block = self.heap.count(|| self.store.write(&[first, rest]));
        assert_eq!(born(self.store.blocks().get(block)), self.store.epoch());
        self.live.push((block, cells, mark));
    }

    fn free(&mut self, index: usize) {
        let (block, ..) = self.live.swap_remove(index);
        self.heap.count(|| self.store.free(block));
    }

    /// Takes steps until the store is content, and gives the blocks that it had moved.
    fn shrink(&mut self, thorough: bool) -> usize {
        let mut moved = 0;
        for _ in 0..=self.store.steps_to_shrink() {
            if !self.store.should_shrink(thorough) {
                return moved;
            }
            moved += usize::from(self.step().is_some());
        }
        panic!("shrinking does not end");
    }

    /// Takes one step, and gives the number in the block that it has moved, if any.
    fn step(&mut self) -> Option<u64> {
        let old = self.heap.count(|| self.store.shrink())?;
        let block = self.live.iter_mut().find(|block| block.0 == old).unwrap();
        block.0 = self.heap.count(|| self.store.make_writable(old, block.1).0);
        assert_ne!(block.0.segment(), old.segment());
        Some(block.2)
    }

    fn release(&mut self, epoch: Epoch) {
        self.heap.count(|| {
            self.store.release(epoch);
            self.store.collect(usize::MAX);
        });
    }

    fn spare_cells(&self) -> usize {
        self.store.usage().spare / CELL_BYTES
    }
}

#[track_caller]
fn assert_shows(blocks: &Blocks, live: &[Block]) {
    for &(block, cells, mark) in live {
        assert!(blocks.get(block)[1..cells].iter().all(|cell| cell.get() == mark));
    }
}

#[test]
fn held_versions_keep_their_blocks_while_segments_come_and_go() {
    let (mut owner, mut rng) = (Owner::new(128, 0), Rng::with_seed(1));
    let mut held: Vec<(Epoch, Blocks, Vec<Block>)> = Vec::new();
    let mut current = None;
    for round in 0..2400 {
        if owner.live.is_empty() || rng.u8(..10) < [8, 2][round / 300 % 2] {
            owner.add(*rng.choice(&[2, 4, 7, 12, 39, 150]).unwrap(), round as u64);
        } else {
            owner.free(rng.usize(..owner.live.len()));
        }
        owner.shrink(false);
        if rng.u8(..4) == 0 {
            let version = (owner.store.seal(), owner.store.blocks().clone(), owner.live.clone());
            assert_eq!(owner.store.missed_by(&version.1), 0);
            held.extend(current.replace(version));
        }
        while held.len() > rng.usize(..6) {
            let (epoch, blocks, live) = held.swap_remove(rng.usize(..held.len()));
            assert_shows(&blocks, &live);
            // The count of the heap leaves out what this test's own tables own.
            owner.heap.0 += 1 << 20;
            owner.release(epoch);
        }
        assert_eq!(owner.store.live_count(), owner.live.len());
        assert_eq!(owner.store.held_tables(), held.len());
    }
    let live: BTreeSet<_> = owner.live.iter().map(|block| block.0.0).collect();
    assert!(owner.store.live_blocks().map(|block| block.0).eq(live));
    let rounded = |block: &Block| block_cells(class_for(block.1));
    assert_eq!(owner.store.live_cells(), owner.live.iter().map(rounded).sum::<usize>());

    while !owner.live.is_empty() {
        owner.free(0);
    }
    owner.store.seal();
    held.iter().chain(&current).for_each(|(epoch, ..)| owner.release(*epoch));
    owner.shrink(true);
    let emptied = owner.store.seal();
    owner.release(emptied - 1);
    let usage = owner.store.usage();
    assert!(usage.live <= 256 && (usage.garbage, usage.spare) == (0, 0));
    assert!(owner.store.drained() > 100 && owner.store.missed_by(&current.unwrap().1) > 0);
}

#[test]
fn a_version_gains_new_segments_unless_it_is_too_far_behind() {
    let mut owner = Owner::new(4, 0);
    let [mut recent, mut old] = [(); 2].map(|()| owner.store.blocks().clone());
    for mark in 0..5000 {
        owner.add(4, mark);
        assert!(mark % 10 < 9 || owner.store.catch_up(&mut recent));
    }
    assert_shows(&recent, &owner.live);
    assert!(!owner.store.catch_up(&mut old));
}

#[test]
fn a_held_table_pins_the_blocks_that_it_shows_and_no_others() {
    let mut store = Store::default();
    let shown = store.write(&[&[7]]);
    assert_eq!(store.make_writable(shown, 2).0, shown);
    let held = store.seal();
    let (mut last, mut seen) = (store.make_writable(shown, 2).0, BTreeSet::new());
    store.seal();
    for round in 1..100 {
        store.free(last);
        last = store.write(&[&[round]]);
        seen.insert(last.0);
        let replaced = store.seal() - 1;
        store.release(replaced);
        store.collect(usize::MAX);
    }
    assert_eq!((store.blocks().get(shown)[1].get(), seen.len()), (7, 2));

    store.release(held);
    store.collect(usize::MAX);
    assert_eq!(store.usage().garbage, 0);
    assert_eq!(store.write(&[&[8]]), shown);

    // No table ever showed that one.
    store.free(shown);
    assert_eq!(store.write(&[&[9]]), shown);
}

#[test]
fn memory_follows_the_live_blocks_and_usage_says_so() {
    let (mut owner, mut rng) = (Owner::new(SEGMENT_CELLS, 0), Rng::with_seed(1));
    let check = |owner: &Owner, percent| {
        let usage = owner.store.usage();
        owner.heap.assert_is_about(usage.live + usage.garbage + usage.spare, percent);
        assert!(owner.spare_cells() <= owner.store.live_cells() / 5);
    };
    (0..2000).for_each(|mark| owner.add(32, mark));
    assert_eq!((owner.shrink(false), owner.store.drained()), (0, 0), "growing drains nothing");
    assert!(Work::take()[Work::Cells as usize] == 2 * 2000 * 32 + owner.spare_cells());
    check(&owner, 2);

    let mut moved = 0;
    while owner.live.len() > 200 {
        owner.free(rng.usize(..owner.live.len()));
        moved += owner.shrink(false);
    }
    assert!(moved < 3 * 1800, "{moved} blocks moved");
    check(&owner, 6);
    assert_shows(owner.store.blocks(), &owner.live);

    while !owner.live.is_empty() {
        owner.free(0);
    }
    owner.shrink(false);
    assert!(owner.heap.0 < 512, "{} bytes", owner.heap.0);
}

#[test]
fn dead_blocks_are_garbage_and_so_are_the_segments_that_a_held_table_keeps() {
    let mut owner = Owner::new(SEGMENT_CELLS, 0);
    (0..1000).for_each(|mark| owner.add(64, mark));
    let (table, blocks) = (owner.store.seal(), owner.store.blocks().clone());
    (0..1000).for_each(|_| owner.free(0));
    let usage = owner.store.usage();
    assert_eq!(usage.garbage, 1000 * 64 * CELL_BYTES);
    owner.heap.assert_is_about(usage.live + usage.garbage + usage.spare, 5);

    owner.shrink(false);
    owner.add(64, 0);
    assert_eq!(owner.spare_cells(), 0, "a new segment is not sized by what was dropped");
    owner.free(0);
    owner.shrink(false);
    owner.store.seal();
    let usage = owner.store.usage();
    assert_eq!(usage.spare, 0);
    owner.heap.assert_is_about(usage.live + usage.garbage, 5);
    owner.heap.count(|| drop(blocks));
    owner.release(table);
    assert!(owner.heap.0 < 1024 && owner.store.usage().garbage == 0, "{} bytes", owner.heap.0);
}

#[test]
fn blocks_that_held_tables_pin_get_large_segments_and_set_off_no_draining() {
    let mut owner = Owner::new(SEGMENT_CELLS, 64);
    owner.add(4, 0);
    for mark in 1..1000 {
        owner.store.seal();
        owner.free(0);
        owner.add(4, mark);
        owner.shrink(false);
    }
    assert!(owner.live[0].0.segment() < 60 && owner.store.drained() == 0);
}

#[test]
fn a_small_store_keeps_as_much_free_as_it_has_live_unless_it_is_thorough() {
    for (slack, live, kept) in [(8192, 0, 2), (8192, 10, 12), (128, 10, 6)] {
        let mut owner = Owner::new(32, slack);
        (0..40).for_each(|mark| owner.add(32, mark));
        (live..40).for_each(|_| owner.free(0));
        owner.shrink(false);
        assert_eq!(owner.spare_cells(), 32 * kept);
        owner.shrink(true);
        assert_eq!(owner.spare_cells(), 32 * (live / 5));
    }
}

#[test]
fn an_empty_segment_is_dropped_first_and_a_full_one_never() {
    let mut owner = Owner::new(16, 0);
    (0..301).for_each(|mark| owner.add(4, mark));
    // Blocks 0 to 15 have a segment each, and the next eight are in twos. From 33 on they are in fours.
    let marks = [5, 16, 41, 42, 43].into_iter().chain((200..300).step_by(2));
    marks.for_each(|mark| owner.free(owner.live.iter().position(|it| it.2 == mark).unwrap()));
    let mut moved = Vec::new();
    while moved.len() < 2 {
        assert!(owner.store.should_shrink(false));
        moved.extend(owner.step().map(|mark| (mark, owner.store.drained())));
    }
    // The search takes one segment from each stretch, and the second stretch has only full ones.
    assert!(matches!(moved[..], [(197.., 1), (197.., 1)]), "{moved:?}");
}

#[test]
fn among_segments_of_different_sizes_the_share_that_is_live_decides() {
    let mut owner = Owner::new(16, 0);
    (0..45).for_each(|mark| owner.add(4, mark));
    let marks = [16, 18, 20, 22, 33, 34, 37, 38, 41, 42, 43].into_iter();
    marks.for_each(|mark| owner.free(owner.live.iter().position(|it| it.2 == mark).unwrap()));
    assert!(owner.store.should_shrink(false));
    assert_eq!([owner.step(), owner.step()], [None, Some(44)]);
}

#[test]
fn batches_that_each_replace_half_the_blocks_drain_nothing() {
    let (mut owner, mut rng) = (Owner::new(SEGMENT_CELLS, 0), Rng::with_seed(1));
    (0..1000).for_each(|mark| owner.add(32, mark));
    owner.store.seal();
    for _ in 0..5 {
        rng.shuffle(&mut owner.live);
        for index in 0..500 {
            let (block, cells, _) = owner.live[index];
            owner.live[index].0 = owner.store.make_writable(block, cells).0;
            assert!(!owner.store.should_shrink(false));
        }
        let replaced = owner.store.seal() - 1;
        owner.store.release(replaced);
        owner.store.collect(usize::MAX);
    }
    // Once they stop, their room is given back.
    owner.store.seal();
    assert!(owner.store.should_shrink(false));
}

#[test]
fn usage_counts_the_books_of_each_segment() {
    let mut owner = Owner::new(4, 0);
    (0..1024).for_each(|mark| owner.add(4, mark));
    owner.heap.assert_is_about(owner.store.usage().live, 2);
}

#[test]
fn the_list_of_a_held_table_is_garbage_though_no_block_has_died() {
    let mut store = Store::default();
    (0..3).for_each(|_| _ = store.seal());
    assert!((1..1000).contains(&store.usage().garbage));
}

#[test]
fn a_class_counts_the_blocks_of_the_segments_that_are_left() {
    let mut space = Space::default();
    let [_, dropped] = [5, 3].map(|blocks| space.add(0, blocks));
    space.drop_segment(dropped);
    assert_eq!(space.classes[0].blocks, 5);
}

#[test]
fn an_eighth_of_the_addresses_are_kept_back() {
    let mut store =
        Store::new(StoreTuning { segment_cells: 4, max_segments: 80, ..StoreTuning::default() });
    (0..60).for_each(|_| _ = store.allocate(4));
    assert!(store.has_room(40) && !store.has_room(41));
}

#[test]
fn every_address_fits_its_bits_and_none_is_all_ones() {
    let (segment, unit) = (MAX_SEGMENTS - 1, SEGMENT_CELLS / 4 - 1);
    let last = Address::new(segment, unit);
    assert_eq!((last.segment(), last.unit()), (segment, unit));
    assert_eq!(Address::new(segment + 1, unit).0, (1 << Address::BITS) - 1);
}

#[test]
#[should_panic = "outside any live block"]
fn reading_a_free_block_fails_in_tests() {
    let mut store = Store::default();
    let block = store.write(&[&[7]]);
    store.free(block);
    store.blocks().get(block)[1].get();
}
