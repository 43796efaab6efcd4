//! Writes that wait on one node share a transaction, and each keeps its order and its outcome.

use std::collections::BTreeSet;

use futures::FutureExt;
use futures::future::{join_all, try_join_all};
use topicswap::Config;
use topicswap::etcd::Lifetime::{Durable, Leased};
use topicswap::etcd::{Batch, Error, Receipt};

use super::cluster::Cluster;
use super::relay::Link;
use super::support::*;

fn revisions(receipts: &[Receipt]) -> usize {
    receipts.iter().map(Receipt::revision).collect::<BTreeSet<_>>().len()
}

#[tokio::test]
async fn a_crowd_of_writes_takes_few_revisions_and_each_has_its_own_receipt() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    let binds = (0..600).map(|n| {
        node.bind_with(
            format!("p.{n}"),
            (n % 200 / 2 * 2).to_string(),
            "",
            [Durable, Leased][n % 2],
        )
    });
    let receipts = try_join_all(binds).await.unwrap();
    assert!(revisions(&receipts) < 30, "{}", revisions(&receipts));
    assert_eq!(node.snapshot().len(), 600);

    let moves = (0..200).map(|n| node.transfer(n.to_string(), format!("new {n}")));
    let moved = try_join_all(moves).await.unwrap();
    let unbound =
        try_join_all((0..200).map(|n| node.unbind_all(format!("new {n}")))).await.unwrap();
    for receipts in [moved, unbound] {
        assert!(receipts.iter().map(Receipt::removed).eq([6, 0].repeat(100)));
        assert!(revisions(&receipts) < 30, "{}", revisions(&receipts));
    }
}

#[tokio::test]
async fn a_write_that_is_refused_fails_no_other() {
    let cluster = Cluster::start(1).await;
    // The node lets through a request that etcd will refuse.
    let options = options([cluster.endpoint(0)]).with_max_request_bytes(1_800_000);
    let config = Config::default().with_max_bindings_per_destination(1);
    let node = Node::join(options.with_config(config)).await.unwrap();
    let outcomes = join_all((0..20).map(|n| match n {
        3 => node.bind_with("x".repeat(256), String::from("q"), vec![], Durable),
        7 => node.bind_with("second".into(), "6".into(), vec![], Durable),
        11 => node.bind_with("a".into(), "q".into(), vec![0; 1_700_000], Durable),
        15 => node.bind_with("b".into(), "q".into(), vec![0; 1_900_000], Durable),
        _ => node.bind_with("a".into(), n.to_string(), vec![], Durable),
    }));
    for (n, outcome) in outcomes.await.into_iter().enumerate() {
        match (n, outcome) {
            (3, Err(Error::Pattern { .. }))
            | (7, Err(Error::TooManyBindingsPerDestination { .. }))
            | (11, Err(Error::Refused { .. }))
            | (15, Err(Error::TooManyBytes { .. })) => {}
            (_, outcome) => assert!(n % 4 != 3 || n == 19 && outcome.is_ok(), "{n}: {outcome:?}"),
        }
    }
    assert_eq!((routed(&node, "a").len(), node.snapshot().len()), (16, 16));
}

#[tokio::test]
async fn a_write_that_is_cancelled_is_made_in_its_place_or_not_at_all() {
    let Scene { relay, owner: node, cluster: _cluster, .. } = Scene::new(|options| options).await;
    relay.set(Link::Deaf);
    let (mut cancelled, mut beside) =
        (node.bind("a", "sent").boxed(), node.bind("a", "beside").boxed());
    assert!((&mut cancelled).now_or_never().is_none() && (&mut beside).now_or_never().is_none());
    eventually("both are on their way", || relay.has_held_back("beside")).await;
    drop(cancelled);
    assert!(node.bind("a", "never sent").now_or_never().is_none());
    relay.set(Link::Open);

    let (beside, unbound) = tokio::try_join!(beside, node.unbind("a", "sent")).unwrap();
    assert!(beside.revision() < unbound.revision() && unbound.removed() == 1);
    assert_eq!(routed(&node, "a"), ["beside", "gone", "kept"]);
}

#[tokio::test]
async fn a_write_stays_behind_a_transfer_that_must_be_planned_again() {
    let Scene { relay, owner: node, other, cluster: _cluster } =
        Scene::new(|options| options).await;
    // The node has not heard of the binding, so its first plan for the transfer moves nothing.
    other.unbind("absent", "q").await.unwrap();
    node.sync().await.unwrap();
    relay.set(Link::Muted);
    other.bind("b", "old").await.unwrap();
    let reopen = async {
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        relay.set(Link::Open);
        Ok(())
    };
    let (moved, unbound, ()) =
        tokio::try_join!(node.transfer("old", "new"), node.unbind("b", "new"), reopen).unwrap();
    assert_eq!((moved.removed(), unbound.removed(), routed(&node, "b").len()), (1, 1, 0));
}

#[tokio::test]
async fn a_limit_on_bindings_counts_the_writes_before_each() {
    let cluster = Cluster::start(1).await;
    let config = Config::default().with_max_bindings(1);
    let node = Node::join(options([cluster.endpoint(0)]).with_config(config)).await.unwrap();
    let writes = (0..10).map(|n| {
        let mut batch = Batch::new();
        match n % 2 {
            0 => batch.bind(n.to_string(), "q"),
            _ => batch.unbind((n - 1).to_string(), "q"),
        }
        node.commit(batch)
    });
    let receipts = try_join_all(writes).await.unwrap();
    assert!(receipts.iter().map(Receipt::removed).eq([0, 1].repeat(5)));
}

#[tokio::test]
async fn sharing_fits_a_cluster_with_lower_limits_than_the_options_say() {
    let cluster = Cluster::start_with(1, &["--max-txn-ops=8"], None).await;
    let node = join(&cluster, 0).await;
    try_join_all((0..100).map(|n| node.bind_with("a", n.to_string(), "", Leased))).await.unwrap();
    revoke_every_lease(&cluster).await;
    node.sync().await.unwrap();
    assert_eq!(routed(&node, "a").len(), 100);
}
