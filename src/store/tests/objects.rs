use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;
use std::rc::Rc;

use fastrand::Rng;

use super::Heap;
use crate::store::folding::{InUse, LARGEST_PAGE};
use crate::store::{Ids, ObjectWriter, Work};

/// The largest type that is inline.
type Wide = [u64; 4];

fn objects_done() -> usize {
    Work::take()[Work::Objects as usize]
}

/// Every version of the objects keeps what it had, while ids are used again and again. One more
/// version follows the writer by catching up.
fn versions_keep_their_objects<T: Clone + PartialEq + Debug>(make: impl Fn(usize) -> T) {
    let (mut rng, mut writer) = (Rng::with_seed(2), ObjectWriter::default());
    let (mut model, mut versions, mut ids) = (HashMap::new(), vec![], vec![]);
    let mut follower = writer.version();
    for round in 0..8000 {
        if ids.is_empty() || rng.u8(..10) < [8, 2][round / 2000 % 2] {
            ids.push(writer.insert(make(round)));
            assert_eq!(model.insert(ids[ids.len() - 1], round), None);
        } else {
            let id = ids.swap_remove(rng.usize(..ids.len()));
            model.remove(&id);
            if round % 8 == 0 {
                ids.push(writer.replace(id, make(round)));
                assert_eq!(model.insert(ids[ids.len() - 1], round), None);
            } else {
                writer.remove(id);
            }
        }
        assert!(
            round % 5 > 0 || writer.catch_up(&mut follower) && writer.missed_by(&follower) == 0
        );
        if round % 350 == 0 {
            let fresh = std::mem::replace(&mut follower, writer.version());
            versions.extend([fresh, writer.version()].map(|version| (version, model.clone())));
        }
    }
    assert!(!writer.catch_up(&mut versions[0].0), "the log has no end");
    for (objects, model) in versions {
        model.iter().for_each(|(&id, &round)| assert_eq!(objects.as_ref().get(id), &make(round)));
        assert!(model.keys().all(|&id| id < 2048), "ids were not used again");
    }
    ids.into_iter().for_each(|id| writer.remove(id));
    assert!(writer.bytes() < 256, "{} bytes", writer.bytes());
}

#[test]
fn versions_keep_their_inline_and_boxed_objects() {
    versions_keep_their_objects(|round| [round as u64; 4]);
    versions_keep_their_objects(|round| round.to_string());
}

#[test]
fn a_page_folds_to_the_fewest_slots_that_keep_its_ids_apart() {
    let mut rng = Rng::with_seed(1);
    let random = (0..500).map(|count| Vec::from_iter((0..count % 9).map(|_| rng.u32(..256))));
    for in_use in random.chain([vec![0, 64, 128, 192]]).map(BTreeSet::from_iter) {
        let mut ids = Ids::default();
        in_use.iter().for_each(|&id| ids.insert(id));
        let slots_used = |len| BTreeSet::from_iter(in_use.iter().map(|id| id % len)).len();
        let fewest = (0..9).map(|power| 1 << power).find(|&len| slots_used(len) == in_use.len());
        let expected = if in_use.is_empty() { 0 } else { fewest.unwrap() as usize };
        assert_eq!(InUse::on_page::<LARGEST_PAGE>(&ids, 0).folded_len(), expected, "{in_use:?}");
    }
}

/// Fills a writer, thins it out to a scattered hundredth, and empties it. Gives the bytes for each
/// object when it was full, and when it was thin.
fn bytes_for_each<T: Clone + Default>() -> [usize; 2] {
    const COUNT: usize = 20_000;
    let (mut writer, mut heap) = (ObjectWriter::<T>::default(), Heap::default());
    let mut ids = Vec::with_capacity(COUNT);
    heap.count(|| ids.extend((0..COUNT).map(|_| writer.insert(T::default()))));
    assert!((1000..5000).contains(&writer.version().path_bytes()));
    Rng::with_seed(1).shuffle(&mut ids);
    let each = [COUNT / 100, 0].map(|left| {
        heap.assert_is_about(writer.bytes(), 6);
        let each = heap.0 / ids.len();
        heap.count(|| {
            ids.drain(left..).for_each(|id| writer.remove(id));
            writer.take_removed();
        });
        each
    });
    assert!(heap.0 < 512 && writer.bytes() < 512, "{} bytes", heap.0);
    each
}

#[test]
fn objects_take_what_they_say_and_scattered_survivors_keep_no_whole_pages() {
    let [full, thin] = bytes_for_each::<u64>();
    assert!(full <= 17 && thin < 200, "{full} and {thin} bytes");
    assert!(bytes_for_each::<Wide>()[0] <= 41);
    let [full, thin] = bytes_for_each::<[u64; 5]>();
    assert!((64..72).contains(&full) && thin < 300, "{full} and {thin} bytes");
}

#[test]
fn a_boxed_object_goes_with_the_last_version_that_shows_it() {
    let (mut writer, object) = (ObjectWriter::default(), Rc::new(()));
    let ids: Vec<_> = (0..300).map(|_| writer.insert(object.clone())).collect();
    let (held, mut released, _) = (writer.version(), writer.version(), objects_done());
    writer.remove(ids[0]);
    assert_eq!(objects_done(), 16, "one page is copied");

    assert!(writer.catch_up(&mut released));
    drop(held);
    assert_eq!(Rc::strong_count(&object), 301, "the writer drops no object by itself");
    assert!(writer.has_removed());
    assert_eq!(writer.take_removed().len(), 2, "the writer's old page, and the version's");
    assert_eq!((Rc::strong_count(&object), writer.has_removed()), (300, false));

    writer.insert(object);
    assert_eq!(objects_done(), 16, "a page that has room is copied once");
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
    (0..2).for_each(|_| _ = writer.insert(Loud(count.clone())));
    drop(writer);
    assert_eq!(Rc::strong_count(&count), 1);
}

#[test]
fn a_panic_in_an_inline_objects_clone_loses_no_object() {
    thread_local!(static PANICS: Cell<bool> = const { Cell::new(false) });
    struct Fussy(usize);

    impl Clone for Fussy {
        fn clone(&self) -> Self {
            assert!(!PANICS.get(), "a caller's own");
            Self(self.0)
        }
    }
    let mut writer = ObjectWriter::default();
    let mut ids: Vec<_> = (0..20).map(|number| writer.insert(Fussy(number))).collect();
    let _held = writer.version();
    PANICS.set(true);
    ids.drain(2..).for_each(|id| writer.remove(id));
    ids.push(writer.insert(Fussy(2)));
    PANICS.set(false);
    ids.extend((3..30).map(|number| writer.insert(Fussy(number))));
    assert!(ids.iter().map(|&id| writer.as_ref().get(id).0).eq(0..30));
    assert!(ids.iter().all(|&id| id <= 32), "the ids that could not be freed then are freed later");
}

#[test]
fn an_object_whose_clone_always_panics_costs_no_ids_once_it_has_gone() {
    thread_local!(static PANICS: Cell<usize> = const { Cell::new(0) });
    struct Bomb(bool);

    impl Clone for Bomb {
        fn clone(&self) -> Self {
            PANICS.set(PANICS.get() + usize::from(self.0));
            assert!(!self.0, "a caller's own");
            Self(false)
        }
    }
    let mut writer = ObjectWriter::default();
    (0..100).for_each(|_| _ = writer.insert(Bomb(false)));
    for _ in 0..20 {
        let mut ids = vec![writer.insert(Bomb(true))];
        ids.extend((0..200).map(|_| writer.insert(Bomb(false))));
        assert!(ids.iter().all(|&id| id < 512), "{ids:?}");
        assert!(PANICS.take() <= 1, "a page that cannot grow is tried once");
        ids.into_iter().for_each(|id| writer.remove(id));
    }
}

#[test]
fn an_inline_page_that_is_nearly_full_is_not_copied_for_each_newcomer() {
    let mut writer = ObjectWriter::default();
    (0..127).for_each(|number| _ = writer.insert(number));
    objects_done();
    for number in 0..40 {
        let id = writer.insert(number);
        writer.remove(id);
    }
    assert_eq!(objects_done(), 256);
}

#[test]
fn inline_objects_come_and_go_without_a_copy_until_a_quarter_of_a_page_is_spent() {
    let mut writer = ObjectWriter::default();
    (0..192_u32).for_each(|id| assert_eq!(writer.insert(id), id));
    let (version, _) = (writer.version(), objects_done());
    for id in 192..255 {
        assert_eq!(writer.insert(id), id);
        writer.remove(id);
    }
    assert_eq!((writer.missed_by(&version), objects_done()), (0, 0));
    writer.remove(0);
    assert_eq!((writer.missed_by(&version), objects_done()), (1, 256));
    assert_eq!(writer.insert(7), 0);
    assert_eq!((*writer.as_ref().get(0), *version.as_ref().get(0)), (7, 0));
}
