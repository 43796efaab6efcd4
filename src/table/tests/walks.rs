//! What a walk visits, and that it tells all words apart.

use super::trial::check_against_untuned_walk;
use super::{Alone, sorted};
use crate::syntax::Grammar;
use crate::trie::{Relation, Search, Tuning, Walk, WordHasher};
use crate::{Batch, Dialect};

/// A table in which nearly every step of every pattern is a node.
fn burst(patterns: impl IntoIterator<Item = String>) -> Alone<u32, ()> {
    let mut alone = Alone::new(Tuning { bucket_rows: 1, ..Tuning::tiny() });
    alone.commit(patterns.into_iter().zip(0..).collect()).unwrap();
    alone
}

/// The nodes visited, and the rows found.
fn visits(alone: &Alone<u32, ()>, key: &str) -> (usize, usize) {
    let (mut walk, view, mut rows) = (Walk::default(), alone.table.view(), 0);
    walk.start(&view, &Grammar::new(Dialect::Amqp), key.as_bytes());
    let visits = walk.visits();
    walk.for_each(&view, |_, _| rows += 1);
    (visits, rows)
}

#[test]
fn each_node_is_visited_at_most_once_for_each_word() {
    let alone = burst(["y", "z"].map(|end| "#.a.".repeat(20) + end + ".#"));
    let nodes = alone.writer.draft.trie.check().nodes;
    for (key, rows) in [("a.".repeat(100) + "a", 0), ("a.".repeat(100) + "z", 1)] {
        let (visits, found) = visits(&alone, &key);
        assert!(
            nodes >= 40 && visits <= nodes * 102 && found == rows,
            "{visits} visits to {nodes} nodes"
        );
    }
}

#[test]
fn a_run_of_hashes_is_walked_in_linear_time() {
    for words in [100, 1000] {
        let alone = burst((words - 3..words).map(|count| "#.".repeat(count) + "#"));
        let (visits, rows) = visits(&alone, &"a.".repeat(words));
        assert!((words - 3..words + 3).contains(&visits) && rows == 3, "{visits} visits");
    }
}

#[test]
fn what_follows_the_only_hash_is_tried_only_at_the_end_of_the_key() {
    let alone = burst(["#.a.a.x", "#.a.a.a", "#.b.a.a"].map(String::from));
    assert_eq!(visits(&alone, &("a.".repeat(200) + "a")), (4, 1));
}

#[test]
fn long_keys_match_floating_patterns_as_in_the_untuned_walk() {
    let mut rng = fastrand::Rng::with_seed(1);
    // One word ends with the cell that another is, which a search by cells must not mistake for it.
    let mut word = move || match rng.u8(..12) {
        0 => "eight888w1".to_owned(),
        _ => format!("w{}", rng.u8(..40)),
    };
    for tuning in [Tuning::tiny(), Tuning::default()] {
        let mut alone = Alone::<u32, ()>::new(tuning);
        let shapes =
            ["#.W.#", "#.W.W.#", "#.W.#.W.#", "#.*.W.#", "W.#.W.*.#", "#.W.#.W"].iter().cycle();
        let mut fill = |shape: &str| {
            let words = shape.split('.').map(|it| if it == "W" { word() } else { it.to_owned() });
            Vec::from_iter(words).join(".")
        };
        alone.commit(shapes.take(400).map(|shape| fill(shape)).zip(0..).collect()).unwrap();
        for words in (1..60).step_by(3) {
            let key = fill(&["W"].repeat(words).join("."));
            check_against_untuned_walk(&alone.table, key.as_bytes());
        }
    }
}

#[test]
fn a_long_key_is_compared_with_few_floating_patterns_that_it_does_not_match() {
    let mut alone = Alone::<u32, ()>::new(Tuning::default());
    alone.commit((0..3000).map(|number| (format!("#.w{number}.#"), number)).collect()).unwrap();
    let key = Vec::from_iter((0..50).map(|number| format!("w{}", number * 60))).join(".");
    let (mut walk, view) = (Walk::default(), alone.table.view());
    walk.start(&view, &Grammar::new(Dialect::Amqp), key.as_bytes());
    let compared = walk.candidates(&view);
    assert!((50..60).contains(&compared), "{compared} rows");
}

#[test]
fn a_search_for_overlaps_skips_the_other_words_of_a_bucket() {
    let mut alone = Alone::<u32, ()>::new(Tuning::default());
    let rules = (0..500).flat_map(|n| [format!("tenant.{n}.#"), format!("tenant.{n}.*.secret")]);
    alone.commit(rules.zip(0..).collect()).unwrap();
    let offered = |n| {
        let query = alone.table.path(format!("tenant.{n}.barn.*").as_bytes()).unwrap();
        Search::new(alone.table.view(), &query, Relation::Overlapping).count()
    };
    let rows: usize = (0..500).map(offered).sum();
    assert!((1000..1200).contains(&rows), "{rows} rows were offered, of which 1,000 overlap");
}

#[test]
fn every_byte_of_a_word_counts_wherever_it_lies_in_the_key() {
    // With no hash and no signature to tell words apart, only the comparison can.
    let mut alone = Alone::<u32, ()>::new(Tuning::default());
    alone.writer = super::writer(Dialect::Amqp, WordHasher::degraded(0, 0), Tuning::default());
    alone.table = crate::swap::Editor::seal(&mut alone.writer).unwrap();
    let word = |length: usize| "abcdefghijklmnopqrstuvwxyz0123456789"[..length].to_owned();
    let mut batch = Batch::new();
    for length in 0..34 {
        batch.bind(format!("*.{}.#", word(length)), length as u32);
        batch.bind(format!("#.{}", word(length)), 100 + length as u32);
    }
    alone.commit(batch).unwrap();
    for (before, length) in [0, 3, 8, 50, 63, 70]
        .into_iter()
        .flat_map(|before| (0..34).map(move |length| (before, length)))
    {
        let key = format!("{}.{}", "x".repeat(before), word(length));
        assert_eq!(sorted(alone.route(&key)), [length as u32, 100 + length as u32]);
        assert_eq!(alone.route(&format!("{key}\0")), []);
        for at in before + 1..key.len() {
            assert_eq!(alone.route(&format!("{}!{}", &key[..at], &key[at + 1..])), []);
        }
    }
}

#[test]
fn patterns_that_share_thousands_of_words_need_no_deep_stack() {
    let work = || {
        let (start, mut alone) = ("a.".repeat(30_000), Alone::<u32, ()>::new(Tuning::default()));
        alone
            .commit(["x", "y", "*"].map(|end| start.clone() + end).into_iter().zip(0..).collect())
            .unwrap();
        assert_eq!(sorted(alone.route(&(start + "y"))), [1, 2]);
        let mut batch = Batch::new();
        (0..3).for_each(|destination| batch.unbind_all(destination));
        alone.commit(batch).unwrap();
        assert_eq!(alone.writer.draft.trie.store.live_cells(), 0);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}
