//! The most specific of the patterns that match.

use topicswap::{Batch, Config, Dialect, Matches, Router};

use crate::{DIALECTS, destinations, router, sorted, spelled};

/// Enough lookups of one key that the last are answered from the cache.
const REPEATS: usize = 5;

fn patterns(matches: &Matches<'_, u32>) -> Vec<String> {
    let members = matches.groups().flat_map(|group| group.iter().collect::<Vec<_>>());
    sorted(matches.iter().chain(members).map(|binding| binding.pattern().to_string()))
}

/// Takes the winner away, again and again.
fn assert_order(dialect: Dialect, key: &str, order: &[&str]) {
    let order: Vec<_> = order.iter().map(|pattern| spelled(pattern, dialect)).collect();
    let router = Router::load(Config::new(dialect), order.iter().rev().zip(0..)).unwrap();
    let key = spelled(key, dialect);
    for pattern in &order {
        for _ in 0..REPEATS {
            assert_eq!(
                patterns(&router.matches(&key).unwrap().most_specific()),
                [pattern.as_str()]
            );
        }
        let winner = destinations(&router.matches(&key).unwrap().most_specific())[0];
        router.unbind_all(&winner).unwrap();
    }
    assert!(router.matches(&key).unwrap().most_specific().is_empty());
}

#[test]
fn from_the_left_a_word_beats_one_which_beats_many() {
    for dialect in DIALECTS {
        let key = "a.sixteen-16-bytes.c";
        let first = [key, "a.sixteen-16-bytes.*", "a.sixteen-16-bytes.#", "a.*.c", "a.*.*"];
        let rest = ["a.*.#", "a.#", "*.sixteen-16-bytes.c", "*.*.*", "*.#", "#"];
        assert_order(dialect, key, &[&first[..], &rest].concat());
    }
    assert_order(Dialect::Mqtt, "a", &["a", "a.#", "*", "*.#", "#"]);
    let order = ["a.b", "a.b.#", "a.#.b", "a.#.*", "a.#", "a.#.#", "#.a.b", "#.b", "#.b.#", "#"];
    assert_order(Dialect::Amqp, "a.b", &order);
}

#[test]
fn a_tie_has_the_same_one_winner_in_every_router() {
    let winner = |order: [&str; 2]| {
        let router = Router::load(Config::default(), order.map(|it| (it, 1))).unwrap();
        patterns(&router.matches("a.b").unwrap().most_specific())
    };
    let first = winner(["#.a.#", "#.b.#"]);
    assert_eq!(first.len(), 1);
    assert!((0..20).all(|_| winner(["#.b.#", "#.a.#"]) == first));
}

#[test]
fn it_has_all_the_bindings_and_groups_of_the_winner_and_no_others() {
    for dialect in DIALECTS {
        let (router, mut batch) = (router(dialect), Batch::new());
        let [narrow, wide] = ["jobs.*", "jobs.#"].map(|it| spelled(it, dialect));
        (0..20).for_each(|id| batch.bind(&narrow, id));
        (100..1100).for_each(|id| batch.bind(&wide, id));
        batch.join(&narrow, "crew", 20, ());
        batch.join(&wide, "crew", 21, ());
        batch.join(spelled("jobs.scan", dialect), "scanners", 22, ());
        router.commit(batch).unwrap();

        let members = |matches: &Matches<'_, u32>| {
            Vec::from_iter(matches.groups().map(|group| destinations(group.iter())))
        };
        for _ in 0..REPEATS {
            let all = router.matches(spelled("jobs.print", dialect)).unwrap();
            let best = all.most_specific();
            assert_eq!((destinations(&best), members(&best)), ((0..20).collect(), vec![vec![20]]));
            assert_eq!(patterns(&best.most_specific()), patterns(&best));
            assert_eq!((all.iter().count(), all.version()), (1020, best.version()));

            let best = router.matches(spelled("jobs.scan", dialect)).unwrap().most_specific();
            assert_eq!((destinations(&best), members(&best)), (vec![], vec![vec![22]]));
        }
    }
}

#[test]
fn a_remembered_answer_of_only_groups_or_of_nothing_keeps_its_own_key() {
    let router = router(Dialect::Amqp);
    router.bind("", 0).unwrap();
    router.join("jobs.#", "crew", 1, ()).unwrap();
    for words in 1..30 {
        for _ in 0..REPEATS {
            let best =
                |first| router.matches(vec![first; words].join(".")).unwrap().most_specific();
            assert_eq!(patterns(&best("jobs")), ["jobs.#"]);
            assert!(best("x").is_empty());
        }
    }
}
