use mockalloc::record_allocs;

use crate::cache::index::Index;

const SETS: usize = 64;

fn hash(set: u64, tag: u64) -> u64 {
    tag << 40 | set
}

fn place_of(index: &Index, hash: u64) -> Option<usize> {
    Some(index.find(hash)).filter(|&place| place < SETS)
}

#[test]
fn each_set_finds_four_keys_until_they_are_unlinked() {
    let mut index = Index::new(SETS);
    let linked = (0..SETS).map(|place| (hash(place as u64 / 4 * 3, place as u64 % 4), place));
    for (hash, place) in linked.clone() {
        assert_eq!((place_of(&index, hash), index.displaced_by(hash)), (None, None));
        index.link(hash, place);
    }
    for (hash, place) in linked {
        assert_eq!((place_of(&index, hash), index.displaced_by(hash)), (Some(place), Some(place)));
        index.unlink(hash, place);
        assert_eq!(place_of(&index, hash), None);
    }
}

#[test]
fn a_fifth_key_in_a_set_displaces_the_last_place() {
    let mut index = Index::new(SETS);
    for (tag, place) in [(7, 3), (1, 40), (6, 9), (5, 0)] {
        index.link(hash(5, tag), place);
    }
    assert_eq!(index.displaced_by(hash(5, 2)), Some(40));
    index.link(hash(5, 2), 20);
    let places = [7, 1, 6, 5, 2].map(|tag| place_of(&index, hash(5, tag)));
    assert_eq!(places, [Some(3), None, Some(9), Some(0), Some(20)]);

    index.unlink(hash(5, 1), 40);
    assert_eq!(place_of(&index, hash(5, 2)), Some(20));
}

#[test]
fn no_tag_looks_like_an_empty_way() {
    let index = Index::new(SETS);
    assert_eq!([0, 1 << 63].map(|hash| place_of(&index, hash)), [None, None]);
}

#[test]
fn an_index_knows_its_size() {
    let allocated = record_allocs(|| assert_eq!(Index::new(SETS).capacity(), SETS));
    assert_eq!(allocated.mem_allocated() as usize, Index::bytes_of(SETS));
    assert_eq!(place_of(&Index::default(), 0), None);
}
