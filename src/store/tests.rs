use std::collections::{BTreeSet, HashMap};

use super::*;

#[test]
fn ids_are_always_the_lowest_free_and_leave_nothing_behind() {
    let (mut rng, mut ids, mut taken) = (fastrand::Rng::with_seed(1), Ids::default(), Vec::new());
    for round in 0..20_000 {
        if taken.is_empty() || rng.u8(..10) < [7, 3][round / 1000 % 2] {
            let in_use: BTreeSet<u32> = taken.iter().copied().collect();
            taken.push(ids.take());
            assert_eq!(taken.last().copied(), (0..).find(|id| !in_use.contains(id)));
        } else {
            ids.give_back(taken.swap_remove(rng.usize(..taken.len())));
        }
    }
    taken.into_iter().for_each(|id| ids.give_back(id));
    assert_eq!((ids.in_use(), ids.bytes(), ids.take()), (0, 0, 0));
}

struct Item(u32, u32);

impl Hashed for Item {
    fn hash(&self) -> u32 {
        self.0
    }
}

#[test]
fn a_map_grows_and_shrinks_in_small_steps_even_if_hashes_collide() {
    for (mask, count) in [(u32::MAX, 100_000), (0, 1000)] {
        let (mut map, hash) = (Map::default(), |key| spread(key) & mask);
        let bounded = || assert!(mask == 0 || Work::take()[Work::Entries as usize] < 1500);
        for key in 0..count {
            map.insert(Item(hash(key), key));
            bounded();
        }
        assert!(map.bytes() >= count as usize * size_of::<Item>());
        for key in 0..count {
            assert!(map.find(hash(key), |item| item.1 == key).is_some());
            assert_eq!(map.remove(hash(key), |item| item.1 == key).1, key);
            assert!(map.find_mut(hash(key), |item| item.1 == key).is_none());
            bounded();
        }
        assert!(map.len() == 0 && map.bytes() < 128, "{} bytes", map.bytes());
    }
}

/// Every version of `objects` keeps what it had, while ids are used again and again.
fn versions_keep_their_objects<T: Clone + PartialEq + std::fmt::Debug>(make: impl Fn(usize) -> T) {
    let (mut rng, mut dead) = (fastrand::Rng::with_seed(2), DeadLists::default());
    let (mut writer, mut model, mut versions) = (ObjectWriter::default(), HashMap::new(), vec![]);
    let mut ids = Vec::new();
    for round in 0..30_000 {
        if ids.is_empty() || rng.u8(..10) < [7, 3][round / 3000 % 2] {
            ids.push(writer.insert(make(round), &mut dead));
            assert_eq!(model.insert(ids[ids.len() - 1], make(round)), None);
        } else {
            let id = ids.swap_remove(rng.usize(..ids.len()));
            writer.remove(id, &mut dead);
            model.remove(&id);
        }
        if round % 301 == 0 {
            versions.push((writer.objects().clone(), model.clone()));
            dead.seal();
        }
    }
    for (objects, model) in versions {
        model.iter().for_each(|(&id, object)| assert_eq!(objects.get(id), object));
        assert!(model.keys().all(|&id| id < 4096), "ids were not used again");
    }
    ids.into_iter().for_each(|id| writer.remove(id, &mut dead));
    assert!(writer.bytes() < 1024, "{} bytes", writer.bytes());
}

#[test]
fn versions_keep_their_inline_and_boxed_objects() {
    versions_keep_their_objects(|round| round);
    versions_keep_their_objects(|round| round.to_string());
}

#[test]
fn a_held_table_pins_the_blocks_that_it_shows_and_no_others() {
    let mut store = Store::default();
    let shown = store.write(&[&[7]]);
    let held = store.seal();
    store.free(shown);
    let (mut last, mut seen) = (store.write(&[&[0]]), BTreeSet::new());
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
}
