use std::collections::HashSet;

use crate::cache::answer::Call;
use crate::cache::entry::Question;
use crate::cache::key::{Key, KeyHasher};

/// Every text of `len` bytes that has one bit set or none, and every one that has two neighbours set.
fn sparse_texts(len: usize) -> impl Iterator<Item = Vec<u8>> {
    let with = move |bits: &[usize]| {
        let mut text = vec![0; len];
        bits.iter().for_each(|bit| text[bit / 8] |= 1 << (bit % 8));
        text
    };
    let ones = (0..8 * len).map(move |bit| with(&[bit]));
    let pairs = (8..8 * len).step_by(8).map(move |bit| with(&[bit - 8, bit]));
    ones.chain(pairs).chain([with(&[])])
}

#[test]
fn every_byte_and_the_length_tell_a_key_from_others() {
    let is_same = |one: &[u8], other: &[u8]| {
        let (one, other) = (Key::new(one), Key::new(other));
        one.has(other.len, &other.pieces) && one.long_text == other.long_text
    };
    for len in 0..140 {
        let (zeros, longer) = (vec![0; len], vec![0; len + 1]);
        assert!(!is_same(&zeros, &longer) && !is_same(&longer, &zeros));
        for text in sparse_texts(len) {
            assert!(is_same(&text, &text));
            assert_eq!(is_same(&zeros, &text), zeros == text, "{text:?}");
        }
    }
    assert!(!is_same(&[0; 8], &[1, 0, 0, 0, 0, 0, 0, 0, 0]));
}

#[test]
fn only_a_key_of_over_64_bytes_needs_its_text() {
    assert!(Key::new(&[1; 64]).long_text.is_empty());
    assert_eq!(Key::new(&[1; 65]).long_text, [1; 65]);
}

#[test]
fn every_bit_of_a_key_and_of_its_question_goes_into_the_hash() {
    let (hasher, mut hashes) = (KeyHasher::random(), HashSet::new());
    for text in (0..10).chain([31, 32, 33, 64, 65, 130]).flat_map(sparse_texts) {
        for question in 0..3 {
            assert!(hashes.insert(hasher.hash(question, &Key::new(&text))), "{text:?}");
        }
    }
    assert!(hashes.insert(KeyHasher::random().hash(0, &Key::new(b""))), "the seeds are the same");
}

#[test]
fn no_seed_crowds_numbered_routers_or_keys_into_a_few_sets() {
    /// Those of a thousand hashes that find no room in as many sets of four. Chance leaves about four.
    fn left_out(hash: impl Fn(u64) -> u64) -> usize {
        let mut sets = [0_usize; 1024];
        (0..1000).for_each(|number| sets[hash(number) as usize % 1024] += 1);
        sets.iter().map(|hashes| hashes.saturating_sub(4)).sum()
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for len in [3, 20, 50, 100].repeat(50) {
        let (hasher, text) = (KeyHasher { seeds: [(); 4].map(|()| rng.u64(..)) }, vec![b'a'; len]);
        let routers =
            left_out(|router| hasher.hash(Question::new(router, Call::Route).0, &Key::new(&text)));
        let at = rng.usize(..len - 1);
        let keys = left_out(|number| {
            let mut text = text.clone();
            text[at..at + 2].copy_from_slice(&(number as u16).to_le_bytes());
            hasher.hash(1, &Key::new(&text))
        });
        assert!(routers < 25 && keys < 25, "{routers} routers and {keys} keys of {len} bytes");
    }
}
