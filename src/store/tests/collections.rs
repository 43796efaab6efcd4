use std::collections::BTreeSet;

use fastrand::Rng;

use super::Heap;
use crate::store::pages::Pages;
use crate::store::{DeadLists, Hashed, Ids, Map, Work, spread};

fn entries_done() -> usize {
    Work::take()[Work::Entries as usize]
}

#[test]
fn ids_are_always_the_lowest_free_and_leave_nothing_behind() {
    let (mut rng, mut ids, mut taken) = (Rng::with_seed(1), Ids::default(), Vec::new());
    let mut free: BTreeSet<u32> = (0..1000).collect();
    for round in 0..4000 {
        if taken.is_empty() || rng.u8(..10) < [7, 3][round / 400 % 2] {
            taken.push(ids.take());
            assert_eq!(taken.last().copied(), free.pop_first());
        } else {
            let id = taken.swap_remove(rng.usize(..taken.len()));
            ids.give_back(id);
            free.insert(id);
        }
        assert_eq!(ids.in_use(), taken.len());
    }
    taken.into_iter().for_each(|id| ids.give_back(id));
    assert_eq!((ids.in_use(), ids.bytes(), ids.take()), (0, 0, 0));
}

#[test]
fn ids_know_about_what_their_gaps_take() {
    let (mut ids, mut heap) = (Ids::default(), Heap::default());
    let taken: Vec<_> = (0..2000).map(|_| ids.take()).collect();
    heap.count(|| taken.iter().step_by(2).for_each(|&id| ids.give_back(id)));
    heap.assert_is_about(ids.bytes(), 25);
}

struct Item(u32, u32);

impl Hashed for Item {
    fn hash(&self) -> u32 {
        self.0
    }
}

#[test]
fn a_map_grows_and_shrinks_in_small_steps_even_if_hashes_collide() {
    for (mask, count) in [(u32::MAX, 9000), (0, 470)] {
        let (mut map, mut heap) = (Map::default(), Heap::default());
        let hash = |key| spread(key) & mask;
        let mut moved = 0;
        let mut check = |map: &Map<Item>, len: u32| {
            let entries = entries_done();
            moved += entries;
            assert_eq!(map.len(), len as usize);
            assert!(mask == 0 || entries < 1200 && map.bytes() < 2000 + 60 * len as usize);
        };
        heap.count(|| {
            for key in 0..count {
                map.insert(Item(hash(key), key));
                check(&map, key + 1);
            }
        });
        heap.assert_is_about(map.bytes(), 0);
        heap.count(|| {
            for key in 0..count {
                assert_eq!(map.find(hash(key), |item| item.1 == key).unwrap().1, key);
                assert_eq!(map.find_mut(hash(key), |item| item.1 == key).unwrap().1, key);
                assert_eq!(map.remove(hash(key), |item| item.1 == key).1, key);
                assert!(map.find_mut(hash(key), |item| item.1 == key).is_none());
                check(&map, count - key - 1);
            }
        });
        heap.assert_is_about(map.bytes(), 0);
        assert!(map.bytes() < 128, "{} bytes", map.bytes());
        assert!(mask == 0 || (3 * count..8 * count).contains(&(moved as u32)), "{moved} moved");
    }
}

#[test]
fn a_map_shows_its_caller_only_entries_of_the_right_hash() {
    let mut map = Map::default();
    (0..400).for_each(|key| map.insert(Item(spread(key), key)));
    for absent in (400..3000).map(spread) {
        assert!(map.find(absent, |_| true).is_none() && map.find_mut(absent, |_| true).is_none());
    }
    (0..400).for_each(|key| assert_eq!(map.remove(spread(key), |_| true).1, key));

    (0..3).for_each(|key| map.insert(Item(7, key)));
    assert_eq!([1, 2, 0].map(|key| map.remove(7, |item| item.1 == key).1), [1, 2, 0]);
}

#[test]
fn a_map_under_churn_keeps_its_size_and_moves_little() {
    let mut map = Map::default();
    (0..300).for_each(|key| map.insert(Item(spread(key), key)));
    let (bytes, _) = (map.bytes(), entries_done());
    for key in 0..5000 {
        map.remove(spread(key), |_| true);
        map.insert(Item(spread(key + 300), key));
    }
    assert!(map.bytes() == bytes && entries_done() < 5000);
}

#[test]
fn every_version_of_a_page_table_keeps_its_pages() {
    let (mut rng, mut dead) = (Rng::with_seed(1), DeadLists::default());
    let (mut pages, mut model) = (Pages::<usize, 5>::default(), [None; 300]);
    let mut versions = Vec::new();
    for round in 0..600 {
        let (number, before) = (rng.usize(..=round.min(299)), pages.clone());
        dead.seal();
        assert!(pages.is_same(&before));
        model[number] = (rng.u8(..4) > 0).then_some(round);
        pages.set(number, model[number].into_iter().collect(), &mut dead);
        assert!(!pages.is_same(&before));
        versions.extend((round % 50 == 0).then(|| (pages.clone(), model)));
    }
    for (pages, model) in versions {
        let there = model.iter().enumerate().filter_map(|(number, page)| Some((number, (*page)?)));
        there.for_each(|(number, page)| assert_eq!(pages.get(number), [page]));
    }
}

#[test]
fn a_page_table_is_copied_a_few_times_an_epoch_and_shrinks_with_its_pages() {
    let (mut pages, mut dead) = (Pages::<u8, 100>::default(), DeadLists::default());
    let (mut heap, page) = (Heap::default(), std::sync::Arc::<[u8]>::from([0]));
    let count = 100 + 3 * 128;
    heap.count(|| (0..count).for_each(|number| pages.set(number, page.clone(), &mut dead)));
    heap.assert_is_about(16 * count, 3);
    assert!(entries_done() < 10 * count);

    dead.seal();
    [3, 4, 200, 201].into_iter().for_each(|number| pages.set(number, page.clone(), &mut dead));
    assert_eq!(entries_done(), 100 + 128 + 3);

    let mut dead = DeadLists::default();
    let mut drop_from = |first, end, heap: &mut Heap| {
        let numbers = (first..end).rev();
        heap.count(|| numbers.for_each(|number| pages.set(number, Default::default(), &mut dead)));
    };
    drop_from(50, count, &mut heap);
    heap.assert_is_about(16 * 50, 10);
    drop_from(0, 50, &mut heap);
    assert!(heap.0 <= 32 && entries_done() < 2 * count, "{} bytes", heap.0);
}
