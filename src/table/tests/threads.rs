//! Writers, readers and a reclaimer at once, on a trie whose every threshold is tiny, so that blocks
//! are split, merged, moved and reused under the readers. A reader that got to a reused block would
//! find poison, or an answer that the model does not give for its version.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use super::caching::thread_counts;
use super::model::{Boxed, Dice, Identity, Model, Object, Operation, batch_of, listed};
use super::trial::tiny_router;
use crate::trie::{Census, WordHasher};
use crate::{Dialect, Router};

const WRITERS: u64 = 3;
const BATCHES: usize = 1200;
const SIGHTINGS: usize = 1500;
/// A reader goes on for so many, even if it has had no processor until the writers were done.
const LEAST_READS: usize = 200;

/// A key, or none for the whole table, and the plain bindings that it showed.
type Sighting = (Option<String>, Vec<(Identity, u32)>);

/// The writers wait for a count of sightings, so a reader that panics must not leave them waiting.
struct LetWritersGo<'a>(&'a AtomicUsize);

impl Drop for LetWritersGo<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(SIGHTINGS, Relaxed);
    }
}

fn write<D: Object>(
    router: &Router<D, u32>,
    seed: u64,
    seen: &AtomicUsize,
) -> (Vec<(u64, Vec<Operation>)>, Census) {
    let (mut dice, mut mine) = (Dice::new(seed, Dialect::Amqp), Model::default());
    let (mut applied, mut most) = (Vec::new(), Census::default());
    for round in (0..).take_while(|&round| round < BATCHES || seen.load(Relaxed) < SIGHTINGS) {
        let bind_percent = [95, 10][round / 100 % 2];
        let operations: Vec<_> =
            (0..dice.rng.usize(1..4)).map(|_| dice.operation(&mine, bind_percent)).collect();
        mine.apply::<u32>(&operations);
        let receipt = match dice.rng.u8(..3) {
            0 => router.commit(batch_of(&operations)),
            1 => futures::executor::block_on(router.commit_async(batch_of(&operations))),
            _ => router.submit(batch_of(&operations)).unwrap_or_else(|full| full.wait()).wait(),
        };
        let receipt = receipt.unwrap();
        if receipt.changes().any(|(_, change)| change.outcome() != crate::Outcome::Absent) {
            applied.push((receipt.version(), operations));
        }
        if round % 50 == 49 {
            router.reclaim();
            most = most.max(router.inspect(|writer| writer.draft.trie.check()));
        }
    }
    (applied, most)
}

fn read<D: Object>(
    router: &Router<D, u32>,
    seed: u64,
    seen: &AtomicUsize,
    stop: &AtomicBool,
) -> Vec<(u64, Sighting)> {
    let _on_exit = LetWritersGo(seen);
    let (mut dice, mut sightings, mut held) =
        (Dice::new(seed, Dialect::Amqp), Vec::new(), router.snapshot());
    // Half of the keys repeat, so that the thread's cache answers for them.
    let hot_keys = [(); 4].map(|()| dice.text(false));
    for _ in (0..).take_while(|&round| round < LEAST_READS || !stop.load(Relaxed)) {
        let key = hot_keys.get(dice.rng.usize(..8)).cloned().unwrap_or_else(|| dice.text(false));
        let matches = router.matches(&key).unwrap();
        // Let writers replace what this result shows before it is read.
        thread::yield_now();
        if sightings.last().is_none_or(|(version, _)| *version != matches.version()) {
            sightings.push((matches.version(), (Some(key), listed(&matches))));
            seen.fetch_add(1, Relaxed);
        }
        if dice.rng.u8(..50) == 0 && held.version() < matches.version() {
            let old = std::mem::replace(&mut held, router.snapshot());
            sightings.push((
                old.version(),
                (None, listed(old.bindings().filter(|it| it.group().is_none()))),
            ));
        }
    }
    assert!(thread_counts().0 > 0, "the cache never answered");
    sightings
}

fn race<D: Object>() {
    let router = &tiny_router::<D, u32>(Dialect::Amqp, WordHasher::random());
    let (seen, stop) = (&AtomicUsize::new(0), &AtomicBool::new(false));
    let (written, mut sightings) = thread::scope(|scope| {
        let readers = [7, 8].map(|seed| scope.spawn(move || read(router, seed, seen, stop)));
        let writers: Vec<_> =
            (0..WRITERS).map(|seed| scope.spawn(move || write(router, seed, seen))).collect();
        let written: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        stop.store(true, Relaxed);
        let sightings: Vec<_> =
            readers.into_iter().flat_map(|reader| reader.join().unwrap()).collect();
        (written.into_iter().map(Result::unwrap).collect::<Vec<_>>(), sightings)
    });
    let most = written.iter().fold(Census::default(), |most, (_, census)| most.max(*census));
    let drained = router.inspect(|writer| writer.draft.trie.store.drained());
    assert!(most.nested_branches > 0 && most.tall_lists > 0 && drained > 100, "{most:?}");

    let mut batches = written
        .into_iter()
        .flat_map(|(applied, _)| applied)
        .collect::<BTreeMap<_, _>>()
        .into_iter();
    let (mut model, mut version) = (Model::default(), 0);
    sightings.sort();
    for (wanted, (key, found)) in sightings {
        while version < wanted {
            let (next, operations) = batches.next().unwrap();
            assert_eq!(next, version + 1);
            model.apply::<u32>(&operations);
            version = next;
        }
        assert_eq!(found, model.plain_bindings(key.as_deref()), "{key:?} at {version}");
    }
}

#[test]
fn every_answer_is_right_for_its_version_while_blocks_and_ids_are_reused() {
    race::<u32>();
    race::<Boxed>();
}
