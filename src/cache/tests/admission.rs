use std::collections::BTreeSet;

use crate::cache::admission::{Sampler, Sightings};
use crate::cache::entries::Admission;

#[test]
fn a_key_is_noted_once_and_recognised_once() {
    let (mut sightings, mut rng) = (Sightings::new(1 << 16), fastrand::Rng::with_seed(1));
    let hashes = Vec::from_iter((0..100).map(|_| rng.u64(..)).chain([0, 1]));
    for is_second in [false, true, false] {
        assert!(hashes.iter().all(|&hash| sightings.is_second(hash) == is_second));
    }
}

#[test]
fn a_noted_key_outlasts_about_half_of_those_that_want_its_slot() {
    let (mut sightings, mut rng) = (Sightings::new(0), fastrand::Rng::with_seed(1));
    let outlasts = |_: &u32| {
        let [ours, theirs] = [(); 2].map(|()| rng.u64(..) << 32);
        let [_, _, stayed] = [ours, theirs, ours].map(|hash| sightings.is_second(hash));
        // This leaves the slot empty.
        while !stayed && !sightings.is_second(ours) {}
        stayed
    };
    let stays = (0..1000).filter(outlasts).count();
    assert!((400..600).contains(&stays), "{stays}");
}

#[test]
fn sightings_take_two_bytes_for_each_key_within_bounds() {
    let bytes = [0, 1024, usize::MAX].map(|max_keys| Sightings::new(max_keys).bytes());
    assert_eq!(bytes, [64, 2048, 4 << 20]);
}

/// The misses that `sampler` allows before it skips any calls.
fn paid_misses(sampler: &mut Sampler, are_hits_slow: bool) -> usize {
    (0..).take_while(|_| sampler.missed(0, are_hits_slow) == 0).count()
}

/// The misses that `earn` pays for.
fn worth(are_hits_slow: bool, earn: impl FnOnce(&mut Sampler)) -> usize {
    let mut sampler = Sampler::new(0);
    sampler.hits += 1;
    paid_misses(&mut sampler, false);
    earn(&mut sampler);
    paid_misses(&mut sampler, are_hits_slow)
}

#[test]
fn hits_long_answers_and_useful_admissions_pay_for_misses() {
    assert_eq!(paid_misses(&mut Sampler::new(5000), false), 5000);
    assert_eq!(worth(false, |sampler| sampler.hits += 3), 12);
    assert_eq!(worth(true, |sampler| sampler.hits += 7), 3);
    assert_eq!(worth(false, |sampler| sampler.hits += 1_000_000), 1024);
    assert_eq!(worth(false, |sampler| sampler.saved(50)), 3);
    for (is_wasted, may_hit, misses) in [(false, true, 4), (false, false, 0), (true, true, 0)] {
        let admission = Admission { is_wasted, spared: 0 };
        assert_eq!(worth(false, |sampler| sampler.admitted(admission, 1, may_hit)), misses);
    }
}

#[test]
fn an_admission_that_gained_little_delays_the_next() {
    for (is_wasted, spared, calls) in [(false, 0, 0), (false, 3, 24), (true, 0, 60), (true, 3, 84)]
    {
        let mut sampler = Sampler::new(0);
        (sampler.hits, sampler.misses) = (100, 30);
        sampler.admitted(Admission { is_wasted, spared }, 50, true);
        while !sampler.may_admit() {
            sampler.hits += 1;
        }
        assert_eq!(sampler.hits - 100, calls);
    }
}

#[test]
fn more_calls_are_skipped_after_half_a_million_that_gained_nothing() {
    let mut sampler = Sampler::new(0);
    for _ in 0..2 {
        sampler.hits += 1_000_000;
        let start = sampler.misses;
        paid_misses(&mut sampler, false);
        let (mut early, mut late) = (BTreeSet::new(), BTreeSet::new());
        for hash in (0..20_000).map(|high| high << 32) {
            let (before, skips) = (sampler.misses, sampler.missed(hash, false));
            assert_eq!(sampler.misses, before + 1 + u64::from(skips));
            if before - start < 500_000 { &mut early } else { &mut late }.insert(skips);
        }
        assert!(early.into_iter().eq(24..40) && late.into_iter().eq(96..160));
    }
}
