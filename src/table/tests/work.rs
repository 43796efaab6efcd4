//! Guarantee 5: no single commit does much, whatever the size and the age of the table.

use fastrand::Rng;

use super::Alone;
use super::model::{Boxed, Object};
use crate::Batch;
use crate::store::Work;
use crate::trie::Tuning;

/// The most that one change may do. Of the cells, all but a few hundred are new segments of 8,192,
/// of which a change that also moves a block may need several.
const CELLS: usize = 5 * 8192;
const ENTRIES: usize = 2000;
/// A page of numbers that is unfolded and then copied, for a destination and for a value.
const OBJECTS: usize = 4 * 256;
/// Bindings enough that copying the trie, an index or all the objects would break those bounds.
const SIZE: u32 = 20_000;

/// Commits `batch`, and checks its work against the bound for so many changes.
#[track_caller]
fn commit<D: Object, V: Object>(alone: &mut Alone<D, V>, batch: Batch<D, V>) -> [usize; 3] {
    Work::take();
    let changes = alone.commit(batch).unwrap().changes().len();
    let [cells, entries, objects] = Work::take();
    assert!(
        cells <= CELLS + 1000 * (changes - 1)
            && entries <= ENTRIES + 200 * (changes - 1)
            && objects <= OBJECTS * changes,
        "{changes} changes among {}: {cells} cells, {entries} entries, {objects} objects",
        alone.table.len
    );
    [cells, entries, objects]
}

/// Grows a table from empty, replaces all of it, and shrinks it to nothing, a change at a time.
fn live_through<D: Object, V: Object>(
    size: u32,
    pattern: impl Fn(u32) -> String,
    destination: impl Fn(u32) -> u32,
) {
    let (mut alone, mut rng) = (Alone::<D, V>::new(Tuning::default()), Rng::with_seed(1));
    let (mut bound, mut total) = (Vec::new(), 0);
    for number in 0..3 * size {
        if number >= size {
            let old = bound.swap_remove(rng.usize(..bound.len()));
            let mut batch = Batch::new();
            batch.unbind(pattern(old), D::of(destination(old)));
            total += commit(&mut alone, batch)[Work::Cells as usize];
        }
        if number < 2 * size {
            bound.push(number);
            let batch =
                Batch::from_iter([(pattern(number), D::of(destination(number)), V::of(number))]);
            total += commit(&mut alone, batch)[Work::Cells as usize];
        }
        if number % size == size - 1 {
            assert_eq!(alone.writer.draft.trie.check().entries, bound.len());
        }
    }
    let mean = total / (4 * size as usize);
    assert!(
        (10..500).contains(&mean) && alone.writer.draft.trie.store.drained() > 0,
        "{mean} cells a commit"
    );
}

fn tenants(number: u32) -> String {
    format!("t{}.context{}.entity{number}.*", number / 20, number % 8)
}

#[test]
fn a_commit_does_little_among_many_patterns() {
    live_through::<u32, ()>(SIZE, tenants, |number| number / 3);
    live_through::<u32, u32>(SIZE, |number| format!("fleet.{number:036}.cmd.#"), |number| number);
}

#[test]
fn a_commit_does_little_on_one_popular_pattern_or_for_one_busy_destination() {
    live_through::<u32, ()>(SIZE, |_| "fleet.all".into(), |number| number);
    live_through::<u32, ()>(SIZE / 2, tenants, |_| 0);
}

#[test]
fn a_commit_does_little_with_objects_that_have_destructors() {
    live_through::<Boxed, Boxed>(SIZE / 2, tenants, |number| number / 3);
}

#[test]
fn unbind_all_and_batches_cost_what_they_change() {
    let mut alone = Alone::<u32, ()>::new(Tuning::default());
    alone.commit((0..SIZE).map(|number| (tenants(number), number % 400)).collect()).unwrap();
    for destinations in [0..1, 1..3, 3..100] {
        let mut batch = Batch::new();
        destinations.clone().for_each(|destination| batch.unbind_all(destination));
        commit(&mut alone, batch);
        commit(&mut alone, destinations.map(|number| (tenants(number * 997), number)).collect());
    }
}

#[test]
fn a_transfer_costs_what_it_moves() {
    let mut alone = Alone::<u32, u32>::new(Tuning::default());
    let own = (0..SIZE).map(|number| (tenants(number), number / 2, number));
    let popular = (0..SIZE / 2).map(|number| ("fleet.all".into(), number, number));
    alone.commit(own.chain(popular).collect()).unwrap();
    for (old, new) in [(0, SIZE), (1, 2), (3, 3)] {
        let mut batch = Batch::new();
        batch.transfer(old, new);
        commit(&mut alone, batch);
    }
}

#[test]
fn one_long_pattern_costs_the_same_in_a_large_table_as_in_a_small_one() {
    let cells = |size| {
        let mut alone = Alone::<u32, ()>::new(Tuning::default());
        alone.commit((0..size).map(|number| (tenants(number), number)).collect()).unwrap();
        commit(&mut alone, Batch::from_iter([("x".repeat(65_535), 0)]))[Work::Cells as usize]
    };
    let (small, large) = (cells(100), cells(SIZE));
    assert!(small > 8192 && large < small + small / 4, "{small} cells, and {large}");
}
