//! What binding and unbinding do, and what they report.

use std::hash::{Hash, Hasher};

use topicswap::Outcome::{self, Absent, Added, Removed, Replaced};
use topicswap::{Batch, Dialect, Receipt, Router};

use crate::{DIALECTS, reached, router_with, spelled};

/// Each change's outcome, and +1 or -1 where its pattern gained or lost all interest.
fn summary(receipt: &Receipt) -> Vec<(Outcome, i8)> {
    let changes = receipt.changes().map(|(_, change)| change);
    changes.map(|c| (c.outcome(), i8::from(c.gained_first()) - i8::from(c.lost_last()))).collect()
}

#[test]
fn a_repeated_bind_leaves_no_orphan() {
    for dialect in DIALECTS {
        let pattern = spelled("r.s", dialect);
        let router = router_with(dialect, &[(&pattern, 'A')]);
        assert_eq!(router.bind(&pattern, 'A').unwrap().outcome(), Replaced);
        assert_eq!(router.snapshot().len(), 1);

        assert_eq!(router.unbind(&pattern, &'A').unwrap().outcome(), Removed);
        assert_eq!(reached(&router, &pattern), "");
        assert_eq!((router.snapshot().len(), router.snapshot().bindings().count()), (0, 0));
        assert_eq!((router.all_bindings_of(&'A'), router.stats().destinations), (vec![], 0));
    }
}

#[test]
fn unbinding_what_is_absent_is_reported_and_changes_nothing() {
    let router = router_with(Dialect::Amqp, &[("a.b", 'A'), ("c", 'B')]);
    let version = router.snapshot().version();
    for (pattern, destination) in
        [("a.b", 'B'), ("a.b", 'Z'), ("a", 'A'), ("a.b.c", 'A'), ("a.*", 'A')]
    {
        let change = router.unbind(pattern, &destination).unwrap();
        assert_eq!(
            (change.outcome(), change.lost_last(), change.version()),
            (Absent, false, version)
        );
    }
    assert_eq!(summary(&router.unbind_all(&'Z').unwrap()), []);
    assert_eq!(router.snapshot().version(), version);
    assert_eq!(reached(&router, "a.b"), "A");
}

#[test]
fn patterns_that_mean_the_same_are_different_bindings() {
    let router = router_with(Dialect::Amqp, &[("#", 'A'), ("#.#", 'A')]);
    assert_eq!(router.snapshot().len(), 2);
    assert!(router.unbind("#", &'A').unwrap().lost_last());
    assert_eq!(reached(&router, "x"), "A");
    assert_eq!(router.unbind("#", &'A').unwrap().outcome(), Absent);
    assert!(router.unbind("#.#", &'A').unwrap().lost_last());
    assert_eq!(reached(&router, "x"), "");
}

#[test]
fn unbinding_prunes_no_more_than_it_should() {
    for dialect in DIALECTS {
        let below = spelled("m.n", dialect);
        let router = router_with(dialect, &[("m", 'A'), ("m", 'B'), (&below, 'C')]);
        assert!(!router.unbind("m", &'A').unwrap().lost_last());
        assert_eq!(reached(&router, "m"), "B");
        assert!(router.unbind("m", &'B').unwrap().lost_last());
        assert_eq!(reached(&router, "m"), "");
        assert_eq!(reached(&router, &below), "C");
    }
}

#[test]
fn the_last_operation_of_a_batch_wins() {
    for dialect in DIALECTS {
        let router = router_with(dialect, &[("s", 'A')]);
        let mut batch = Batch::new();
        batch.unbind("s", 'A');
        batch.bind("s", 'A');
        assert_eq!(summary(&router.commit(batch).unwrap()), [(Removed, 0), (Added, 0)]);
        assert_eq!(reached(&router, "s"), "A");

        let mut batch = Batch::new();
        batch.bind("s", 'A');
        batch.unbind("s", 'A');
        assert_eq!(summary(&router.commit(batch.clone()).unwrap()), [(Replaced, 0), (Removed, -1)]);
        assert_eq!(reached(&router, "s"), "");
        assert_eq!(summary(&router.commit(batch).unwrap()), [(Added, 0), (Removed, 0)]);
        assert_eq!(reached(&router, "s"), "");
    }
}

#[test]
fn unbind_all_reports_each_binding_and_the_interest_that_went_with_it() {
    let router = router_with(Dialect::Amqp, &[("own.#", 'A'), ("shared", 'A'), ("shared", 'B')]);
    let receipt = router.unbind_all(&'A').unwrap();
    let mut changes: Vec<_> =
        receipt.changes().map(|(text, _)| text).zip(summary(&receipt)).collect();
    changes.sort_by_key(|&(pattern, _)| pattern);
    assert_eq!(changes, [(&b"own.#"[..], (Removed, -1)), (b"shared", (Removed, 0))]);
    assert!(receipt.changes().all(|(_, change)| change.version() == router.snapshot().version()));
    assert_eq!(reached(&router, "shared"), "B");
}

#[test]
fn binding_again_replaces_the_value_in_later_versions_only() {
    let router: Router<char, u8> = Router::new();
    router.bind_with("a", 'A', 1).unwrap();
    let before = router.matches("a").unwrap();
    let change = router.bind_with("a", 'A', 2).unwrap();
    assert_eq!((change.outcome(), change.gained_first()), (Replaced, false));

    let after = router.matches("a").unwrap();
    let values: Vec<_> = before.iter().chain(&after).map(|binding| *binding.value()).collect();
    assert_eq!(values, [1, 2]);
    assert_eq!((before.version() + 1, after.version()), (change.version(), change.version()));
}

/// Equal to any other with its client id.
#[derive(Clone, Debug)]
struct Connection {
    client: u32,
    channel: u32,
}

impl PartialEq for Connection {
    fn eq(&self, other: &Self) -> bool {
        self.client == other.client
    }
}

impl Eq for Connection {}

impl Hash for Connection {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.client.hash(state);
    }
}

#[test]
fn a_reconnect_gets_the_new_handle() {
    let router: Router<Connection> = Router::new();
    let channels = |key| router.route(key).unwrap().iter().map(|c| c.channel).collect::<Vec<_>>();
    router.bind("inbox", Connection { client: 7, channel: 0 }).unwrap();
    // Enough rounds that some of them renew the table in the middle.
    for channel in 1..200 {
        let (old, new) = (router.route("inbox").unwrap(), Connection { client: 7, channel });
        let mut batch = Batch::new();
        batch.unbind_all(new.clone());
        batch.bind("inbox", new.clone());
        batch.bind("news.#", new);
        router.commit(batch).unwrap();
        assert_eq!([channels("inbox"), channels("news")], [[channel], [channel]]);
        assert_eq!(old.iter().next().unwrap().channel, channel - 1);
    }
}
