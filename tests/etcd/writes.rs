//! What a batch means, and which batches and options are refused.

use std::time::Duration;

use topicswap::Router;
use topicswap::etcd::Lifetime::{Durable, Leased};
use topicswap::etcd::{Batch, Error, Options, Receipt};

use super::cluster::Cluster;
use super::support::*;

fn binds(count: usize) -> Batch<String> {
    let mut batch = Batch::new();
    (0..count).for_each(|n| batch.bind(format!("p.{n}"), "q"));
    batch
}

/// Adds a random operation to a batch for a node, and makes it on a router.
fn add_any(rng: &mut fastrand::Rng, batch: &mut Batch<String>, local: &Router<String, String>) {
    let pattern = rng.choice(["", "a", "a\0", "a.b", "#", "/"]).unwrap();
    let group = rng.choice(["g", "g/a", "1:g"]).unwrap();
    let [to, other] = [(); 2].map(|()| rng.choice(["", "q", "q/", "q.1:g", "q-2:/a"]).unwrap());
    let (value, lifetime) = (rng.u16(..).to_string(), rng.choice([Durable, Leased]).unwrap());
    let mut one = topicswap::Batch::new();
    match rng.u8(..15) {
        0 => (batch.unbind_all(to), one.unbind_all(to.into())),
        1..3 => (batch.unbind(pattern, to), one.unbind(pattern, to.into())),
        3 => (batch.leave(pattern, group, to), one.leave(pattern, group, to.into())),
        4..6 => (batch.transfer(to, other), one.transfer(to.into(), other.into())),
        6..8 => (
            batch.join(pattern, group, to, &value, lifetime),
            one.join(pattern, group, to.into(), value),
        ),
        8..11 => {
            let kept = table_of(&local.snapshot()).remove(&(pattern.into(), to.into()));
            (batch.bind(pattern, to), one.bind_with(pattern, to.into(), kept.unwrap_or_default()))
        }
        _ => (
            batch.bind_with(pattern, to, &value, lifetime),
            one.bind_with(pattern, to.into(), value),
        ),
    };
    local.commit(one).unwrap();
}

/// Each round sends several batches at once, through a node whose copy may be behind the other's.
#[tokio::test]
async fn batches_do_what_they_would_in_that_order_on_a_local_router() {
    let cluster = Cluster::start(1).await;
    let nodes = [join(&cluster, 0).await, join(&cluster, 0).await];
    let (mut rng, router) = (fastrand::Rng::with_seed(8), Router::new());
    for _ in 0..300 {
        let (node, mut writes, mut removed) = (&nodes[rng.usize(..2)], Vec::new(), Vec::new());
        for _ in 0..rng.usize(1..6) {
            let (before, mut batch) = (table_of(&router.snapshot()), Batch::new());
            for _ in 0..rng.choice([1, 1, 2, 4, 12]).unwrap() {
                add_any(&mut rng, &mut batch, &router);
            }
            let after = table_of(&router.snapshot());
            removed.push(before.keys().filter(|key| !after.contains_key(key)).count());
            writes.push(node.commit(batch));
        }
        let receipts = futures::future::try_join_all(writes).await.unwrap();
        assert_eq!(table(node), table_of(&router.snapshot()));
        assert_eq!(receipts.iter().map(Receipt::removed).collect::<Vec<_>>(), removed);
    }
    assert_eq!(table(&join(&cluster, 0).await), table_of(&router.snapshot()));
}

#[tokio::test]
async fn a_bad_or_oversized_batch_is_refused_whole() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;

    assert_eq!(
        node.commit(binds(6001)).await.unwrap_err().to_string(),
        "the batch needs 6001 operations, over the limit of 6000 in one transaction"
    );
    let mut batch = binds(1);
    batch.bind_with("big", "q", vec![0; 1536 * 1024], Durable);
    let error = node.commit(batch).await.unwrap_err();
    let Error::TooManyBytes { limit, .. } = error else {
        panic!("{error}");
    };
    assert_eq!(limit, 1_572_864);
    let mut batch = binds(2);
    batch.bind("x".repeat(256), "q");
    let error = node.commit(batch).await.unwrap_err();
    assert!(matches!(error, Error::Pattern { operation: 2, .. }), "{error}");
    assert_eq!(stored(&cluster).await.len(), 1, "only the format record");

    node.commit(binds(6000)).await.unwrap();
    node.bind("one.more", "q").await.unwrap();
    assert_eq!(node.all_bindings_of(&"q".into()).len(), 6001);
    assert_eq!(node.unbind_all("q").await.unwrap().removed(), 6001);
}

#[tokio::test]
async fn clearing_a_very_large_destination_takes_several_revisions_and_keeps_its_place() {
    let cluster = Cluster::start(1).await;
    let node = Node::join(options([cluster.endpoint(0)]).with_timeout(5 * PATIENCE)).await.unwrap();
    bind_numbered(&node, 0..15_000, "q", "", Durable).await;
    bind_numbered(&node, 15_000..21_000, "q", "", Leased).await;
    let mut batch = binds(1);
    batch.unbind_all("q");
    let error = node.commit(batch).await.unwrap_err();
    assert!(
        matches!(error, Error::TooManyOperations { needed: 21_000, limit: 20_000, .. }),
        "{error}"
    );

    let before = node.status().revision();
    let (cleared, _) = tokio::try_join!(node.unbind_all("q"), node.bind("a", "q")).unwrap();
    assert_eq!((cleared.removed(), cleared.revision() - before), (21_000, 2));
    assert_eq!(table(&node).into_keys().collect::<Vec<_>>(), [("a".into(), "q".into())]);
}

/// Shows that the defaults are etcd's: with the node's checks lifted, etcd draws the same lines.
#[tokio::test]
async fn the_limits_are_etcds_own() {
    let cluster = Cluster::start(1).await;
    let unchecked = options([cluster.endpoint(0)])
        .with_max_txn_ops(usize::MAX)
        .with_max_request_bytes(usize::MAX);
    let (node, unchecked) = (join(&cluster, 0).await, Node::join(unchecked).await.unwrap());
    bind_numbered(&node, 0..1000, "old", "v", Leased).await;
    let full = |value_bytes: usize| {
        let mut batch = binds(2000);
        batch.unbind("absent", "q");
        batch.transfer("old", "new");
        batch.bind_with("big", "q", vec![0; value_bytes], Leased);
        batch
    };

    // Each transfer has a condition of its own, and conditions cannot be nested to make more room.
    let transfers = |count: usize| {
        let mut batch = Batch::new();
        (0..count).for_each(|n| batch.transfer(n.to_string(), "q"));
        batch
    };
    node.commit(transfers(123)).await.unwrap();
    let error = node.commit(transfers(124)).await.unwrap_err();
    assert!(matches!(error, Error::TooManyOperations { limit: 128, .. }), "{error}");

    for (batch, reason) in [
        (transfers(127), "too many operations in txn request"),
        (full(1536 * 1024), "request is too large"),
    ] {
        assert_eq!(
            unchecked.commit(batch).await.unwrap_err().to_string(),
            format!("etcd refused the request: etcdserver: {reason}")
        );
    }

    // The largest batch that the node lets through is one that etcd takes, and is near the limit.
    let Err(Error::TooManyBytes { needed, limit, .. }) = node.commit(full(2 << 20)).await else {
        panic!("2 MiB was not refused for its size");
    };
    let largest = (2 << 20) - (needed - limit);
    let error = unchecked.commit(full(largest + 30_000)).await.unwrap_err();
    assert!(matches!(error, Error::Refused { .. }), "{error}");
    node.commit(full(largest)).await.unwrap();
}

#[tokio::test]
async fn raised_limits_allow_larger_batches() {
    let flags = ["--max-txn-ops=1000", "--max-request-bytes=8000000"];
    let cluster = Cluster::start_with(1, &flags, None).await;
    let raised =
        options([cluster.endpoint(0)]).with_max_txn_ops(1000).with_max_request_bytes(8_000_000);
    let node = Node::join(raised).await.unwrap();
    let mut batch = binds(999);
    batch.bind_with("big", "q", vec![0; 5_000_000], Durable);
    node.commit(batch).await.unwrap();
    assert_eq!(node.snapshot().len(), 1000);
}

#[tokio::test]
async fn the_lowest_limit_on_operations_has_room_for_every_kind_of_write() {
    let cluster = Cluster::start_with(1, &["--max-txn-ops=16"], None).await;
    let node = Node::join(options([cluster.endpoint(0)]).with_max_txn_ops(16)).await.unwrap();
    futures::future::try_join_all((0..50).map(|n| node.bind("a", n.to_string()))).await.unwrap();
    node.join_group("a", "crew", "0", "", Leased).await.unwrap();
    node.transfer("0", "1").await.unwrap();
    node.unbind("a", "1").await.unwrap();
    let error = node.commit(binds(100)).await.unwrap_err();
    assert!(matches!(error, Error::TooManyOperations { limit: 16, .. }), "{error}");
    assert_eq!(routed(&node, "a").len(), 49);
}

#[tokio::test]
async fn options_that_cannot_work_are_refused_by_name() {
    let cluster = Cluster::start(1).await;
    let (good, port) = (cluster.endpoint(0), cluster.port(0));
    let valid = || options([&good]);
    for (options, cause) in [
        (options([""; 0]), "no endpoints"),
        (options([&good, "not a url"]), "\"not a url\""),
        (options([&good, ""]), "\"\""),
        (options([format!("https://127.0.0.1:{port}")]), "with_tls"),
        (Options::new([&good], ""), "prefix"),
        (valid().with_timeout(Duration::ZERO), "timeout"),
        (valid().with_timeout(Duration::MAX), "timeout"),
        (valid().with_lease_ttl(Duration::MAX), "TTL"),
        (valid().with_max_txn_ops(15), "at least 16"),
        (valid().with_client_certificate("", ""), "with_tls"),
        (valid().with_tls("ca.pem"), "PEM text"),
    ] {
        let error = Node::join(options).await.unwrap_err();
        assert!(matches!(error, Error::InvalidOptions { .. }), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(stored(&cluster).await.is_empty());
}
