use std::collections::HashMap;
use std::fmt::Debug;
use std::rc::Rc;

use fastrand::Rng;

use super::Heap;
use crate::store::{DeadLists, ObjectWriter, Work};

/// The largest type that lies inline, so that a page has few slots.
type Wide = [u64; 4];
const PAGE: usize = 512;

fn objects_done() -> usize {
    Work::take()[Work::Objects as usize]
}

/// Every version of the objects keeps what it had, while ids are used again and again.
fn versions_keep_their_objects<T: Clone + PartialEq + Debug>(make: impl Fn(usize) -> T) {
    let (mut rng, mut dead) = (Rng::with_seed(2), DeadLists::default());
    let (mut writer, mut model, mut versions) = (ObjectWriter::default(), HashMap::new(), vec![]);
    let mut ids = Vec::new();
    for round in 0..8000 {
        if ids.is_empty() || rng.u8(..10) < [8, 2][round / 2000 % 2] {
            ids.push(writer.insert(make(round), &mut dead));
            assert_eq!(model.insert(ids[ids.len() - 1], round), None);
        } else {
            let id = ids.swap_remove(rng.usize(..ids.len()));
            writer.remove(id, &mut dead);
            model.remove(&id);
        }
        if round % 701 == 0 {
            versions.push((writer.objects().clone(), model.clone()));
            dead.seal();
        }
    }
    assert!(!versions[0].0.is_same(writer.objects()) && versions[0].0.is_same(&versions[0].0));
    for (objects, model) in versions {
        model.iter().for_each(|(&id, &round)| assert_eq!(objects.get(id), &make(round)));
        assert!(model.keys().all(|&id| id < 2048), "ids were not used again");
    }
    ids.into_iter().for_each(|id| writer.remove(id, &mut dead));
    assert!(writer.bytes() < 1024, "{} bytes", writer.bytes());
}

#[test]
fn versions_keep_their_inline_and_boxed_objects() {
    versions_keep_their_objects(|round| [round as u64; 4]);
    versions_keep_their_objects(|round| round.to_string());
}

/// Fills a writer, thins it out, and empties it. Gives the bytes that it took when full.
fn bytes_are_true<T: Clone + Default>(count: usize, percent: usize) -> usize {
    let (mut writer, mut dead) = (ObjectWriter::<T>::default(), DeadLists::default());
    let (mut heap, mut ids) = (Heap::default(), Vec::with_capacity(count));
    heap.count(|| ids.extend((0..count).map(|_| writer.insert(T::default(), &mut dead))));
    let full = heap.0;
    let (last_half, gaps) = (count / 2..count, (0..count / 2).step_by(2));
    for leaving in
        [Vec::from_iter(last_half.rev().chain(gaps)), (1..count / 2).step_by(2).collect()]
    {
        heap.assert_is_about(writer.bytes(), percent);
        heap.count(|| {
            leaving.iter().for_each(|&index| writer.remove(ids[index], &mut dead));
            writer.take_removed();
        });
    }
    assert!(heap.0 < 1024 && writer.bytes() < 1024, "{} bytes", heap.0);
    full
}

#[test]
fn objects_take_what_they_say_and_give_it_back() {
    assert!(bytes_are_true::<u8>(10, 80) < 512);
    assert!(bytes_are_true::<u8>(3000, 3) < 5 * 3000 * 4);
    assert!(bytes_are_true::<Wide>(20 * PAGE + 1, 1) < 21 * PAGE * 42);
    assert!(bytes_are_true::<[u64; 5]>(1000, 5) > 1000 * 64);
    assert!(bytes_are_true::<Wide>(40, 15) < 80 * 40);
}

#[test]
fn a_boxed_object_goes_with_the_last_version_that_shows_it() {
    let (mut writer, mut dead) = (ObjectWriter::default(), DeadLists::default());
    let object = Rc::new(());
    let ids: Vec<_> = (0..300).map(|_| writer.insert(object.clone(), &mut dead)).collect();
    let (version, _, _) = (writer.objects().clone(), dead.seal(), objects_done());
    writer.remove(ids[0], &mut dead);
    writer.remove(ids[1], &mut dead);
    assert_eq!(objects_done(), 3 * 16, "one path of pages is copied, once");

    let removed = writer.take_removed();
    drop(version);
    assert_eq!(Rc::strong_count(&object), 301);
    drop(removed);
    assert_eq!(Rc::strong_count(&object), 299);
}

#[test]
fn a_panic_in_one_objects_drop_goes_no_further() {
    #[derive(Clone)]
    struct Loud(#[expect(dead_code, reason = "it counts the drops")] Rc<()>);

    impl Drop for Loud {
        fn drop(&mut self) {
            panic!("a caller's own");
        }
    }
    let (mut writer, count) = (ObjectWriter::default(), Rc::new(()));
    writer.insert(Loud(count.clone()), &mut DeadLists::default());
    drop(writer);
    assert_eq!(Rc::strong_count(&count), 1);
}

#[test]
fn a_page_is_copied_only_when_that_wins_a_quarter_of_it() {
    for (removed, is_copied) in [(PAGE / 4 - 1, false), (PAGE / 4, true)] {
        let (mut writer, mut dead) = (ObjectWriter::<Wide>::default(), DeadLists::default());
        (0..3 * PAGE).for_each(|_| _ = writer.insert([0; 4], &mut dead));
        assert!(objects_done() < PAGE, "only the first page is copied as it grows");
        (PAGE..PAGE + removed).for_each(|id| writer.remove(id as u32, &mut dead));
        let id = writer.insert([0; 4], &mut dead) as usize;
        let expected = if is_copied { (PAGE, PAGE - removed) } else { (3 * PAGE, 0) };
        assert_eq!((id, objects_done()), expected);
    }
}

#[test]
fn a_client_that_comes_and_goes_gets_no_new_page_each_time() {
    for others in [0, PAGE] {
        let (mut writer, mut dead) = (ObjectWriter::<Wide>::default(), DeadLists::default());
        (0..others).for_each(|_| _ = writer.insert([0; 4], &mut dead));
        let mut come_and_go = |writer: &mut ObjectWriter<Wide>| {
            let id = writer.insert([0; 4], &mut dead);
            writer.remove(id, &mut dead);
            dead.seal();
        };
        come_and_go(&mut writer);
        let before = writer.objects().clone();
        (0..14).for_each(|_| come_and_go(&mut writer));
        assert!(writer.objects().is_same(&before));
        (0..2 * PAGE).for_each(|_| come_and_go(&mut writer));
        assert!(writer.bytes() < 1024 + 2 * others * 44, "{} bytes", writer.bytes());
    }
}

#[test]
fn a_page_that_is_nearly_worth_keeping_is_still_used_again() {
    for live in PAGE / 4 * 3 - 2..=PAGE / 4 * 3 {
        let (mut writer, mut dead) = (ObjectWriter::<Wide>::default(), DeadLists::default());
        (0..PAGE + live).for_each(|_| _ = writer.insert([0; 4], &mut dead));
        for _ in 0..PAGE {
            let id = writer.insert([0; 4], &mut dead);
            assert!((id as usize) < 2 * PAGE);
            writer.remove(id, &mut dead);
        }
    }
}

#[test]
fn the_first_page_shrinks_no_further_than_its_last_object() {
    let (mut writer, mut dead) = (ObjectWriter::default(), DeadLists::default());
    (0..=32_u32).for_each(|id| assert_eq!(writer.insert(id, &mut dead), id));
    (0..32).for_each(|id| writer.remove(id, &mut dead));
    for _ in 0..100 {
        let id = writer.insert(0, &mut dead);
        writer.remove(id, &mut dead);
    }
    assert_eq!(*writer.objects().get(32), 32);
}
