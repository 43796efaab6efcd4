use std::collections::BTreeSet;

use fastrand::Rng;

use super::Heap;
use crate::store::pages::PageWriter;
use crate::store::{Hashed, Ids, Map, Work, fold, spread};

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
    assert_eq!((ids.in_use(), ids.take()), (0, 0));
    assert!(ids.bytes() <= 32);
}

#[test]
fn a_gap_is_found_among_many_ids_and_they_know_about_what_they_take() {
    let (mut ids, mut heap) = (Ids::default(), Heap::default());
    heap.count(|| (0..300_000).for_each(|id| assert_eq!(ids.take(), id)));
    heap.assert_is_about(ids.bytes(), 3);
    [299_999, 262_144, 4095, 64].into_iter().for_each(|id| ids.give_back(id));
    assert_eq!([(); 5].map(|()| ids.take()), [64, 4095, 262_144, 299_999, 300_000]);
    heap.count(|| (0..=300_000).rev().for_each(|id| ids.give_back(id)));
    assert!(entries_done() < 2 * 300_000 / 64, "each word is trimmed once");
    assert!(heap.0 < 64, "{} bytes", heap.0);
}

#[test]
fn a_fold_lays_the_halves_of_the_product_over_each_other() {
    // The upper half is 0b011, and the lower 0b110.
    assert_eq!(fold(1 << 63 | 1, 6), 0b101);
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
fn every_version_of_an_array_keeps_its_pages_whether_it_was_cloned_or_caught_up() {
    let (mut rng, mut writer) = (Rng::with_seed(1), PageWriter::<usize, 4>::default());
    let (mut model, mut held, mut caught_up) = ([None; 60], Vec::new(), 0);
    for round in 0..3000 {
        let (number, is_growing) = (rng.usize(..60), round / 300 % 2 == 0);
        if model[number].is_some() && is_growing {
            model[number] = Some(round);
            writer.edit(number)[0] = round;
        } else {
            model[number] = is_growing.then_some(round);
            writer.replace(number, model[number].into_iter().collect());
        }
        held.push((writer.pages().clone(), model));
        let oldest = rng.usize(..held.len());
        let (version, shown) = &mut held[oldest];
        let mut let_go = Vec::new();
        if writer.catch_up(version, |page| let_go.extend_from_slice(&page)) {
            let displaced = shown.iter().zip(model).filter(|(old, new)| *old != new);
            let mut displaced: Vec<_> = displaced.filter_map(|(old, _)| *old).collect();
            displaced.sort_unstable();
            let_go.sort_unstable();
            assert_eq!((let_go, writer.missed_by(version)), (displaced, 0));
            (*shown, caught_up) = (model, caught_up + 1);
        }
        if held.len() > 8 {
            let (version, shown) = held.swap_remove(rng.usize(..held.len()));
            let there = (0..60).filter_map(|number| Some((number, shown[number]?)));
            there.for_each(|(number, page)| assert_eq!(version.page(number), [page]));
        }
    }
    assert!((2000..3000).contains(&caught_up), "{caught_up} caught up");
}

#[test]
fn arrays_that_take_turns_copy_no_section_and_shrink_with_their_pages() {
    let (mut writer, mut heap) = (PageWriter::<u8, 100>::default(), Heap::default());
    heap.count(|| (0..400).for_each(|number| _ = writer.replace(number, [0].into())));
    heap.assert_is_about(writer.bytes(), 25);
    assert!(entries_done() < 10 * 400);

    let (held, mut path) = (writer.pages().clone(), Heap::default());
    path.count(|| writer.edit(250)[0] += 1);
    path.assert_is_about(held.path_bytes(), 5);
    drop(held);

    let (mut spare, _) = (writer.pages().clone(), entries_done());
    let work = [(); 2].map(|()| {
        writer.edit(150)[0] += 1;
        assert!(writer.catch_up(&mut spare, drop));
        entries_done()
    });
    assert_eq!((work, spare.page(150)), ([4 + 100 + 1, 1], &[2][..]));
    drop(spare);

    let mut remove = |numbers: std::ops::Range<usize>| {
        heap.count(|| numbers.rev().for_each(|number| _ = writer.replace(number, [].into())));
        writer.bytes()
    };
    assert!(remove(40..400) < 3000 && remove(0..40) < 256);
    assert!(entries_done() < 2 * 400);
}
