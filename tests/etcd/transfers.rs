//! A client that comes back, on another node and as another destination.

use etcd_client::GetOptions;
use topicswap::etcd::Lifetime::{self, Durable, Leased};
use topicswap::etcd::{Batch, Error, Options};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

/// The node that the client was on, and the one it comes back on, which is behind the relay.
async fn before_and_after(tune: impl Fn(Options) -> Options) -> (Cluster, Relay, Node, Node) {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let after = Node::join(tune(options([&relay.endpoint]))).await.unwrap();
    let before = join(&cluster, 0).await;
    (cluster, relay, before, after)
}

async fn counts(node: &Node) -> [usize; 2] {
    insist(|| node.sync()).await;
    ["old", "new"].map(|destination| node.count_of(&destination.into()))
}

#[tokio::test]
async fn what_was_moved_outlives_the_old_nodes_cleanup_and_its_lease() {
    let (cluster, _relay, before, after) = before_and_after(|options| options).await;
    before.bind_with("durable", "old", "1", Durable).await.unwrap();
    before.bind_with("both", "old", "moved", Leased).await.unwrap();
    before.join_group("jobs", "crew", "old", "3", Leased).await.unwrap();
    after.bind_with("both", "new", "replaced", Durable).await.unwrap();
    after.bind_with("own", "new", "4", Durable).await.unwrap();

    assert_eq!(after.transfer("old", "new").await.unwrap().removed(), 3);
    assert_eq!(before.unbind_all("old").await.unwrap().removed(), 0);
    revoke_every_lease(&cluster).await;
    assert_eq!(counts(&before).await[0], 0, "the old node has nothing to restore");
    before.leave().await.unwrap();
    after.sync().await.unwrap();
    let expected = [("both", "moved"), ("durable", "1"), ("jobs in crew", "3"), ("own", "4")];
    let expected = expected.map(|(pattern, value)| ((pattern.into(), "new".into()), value.into()));
    assert_eq!(table(&after), expected.into());

    // Each has kept its lifetime.
    after.leave().await.unwrap();
    let left = table(&join(&cluster, 0).await);
    assert!(left.keys().map(|(pattern, _)| pattern).eq(["durable", "own"]), "{left:?}");
}

/// Binds as many patterns as a broker's client might have, and as long.
async fn bind_devices(node: &Node, count: usize, destination: &str, lifetime: Lifetime) {
    for first in (0..count).step_by(1000) {
        let mut batch = Batch::new();
        for n in first..count.min(first + 1000) {
            let pattern = format!("tenant{}.region-eu-west.device{n}.*.alert.#", n % 100);
            batch.bind_with(pattern, destination, "qos=1", lifetime);
        }
        node.commit(batch).await.unwrap();
    }
}

#[tokio::test]
async fn a_transfer_of_5000_bindings_takes_one_revision_and_outlives_the_old_node() {
    const COUNT: usize = 5000;
    let (cluster, _relay, _, after) = before_and_after(|options| options).await;
    let (old, new) = ("east/123e4567-e89b-12d3#1", "west/123e4567-e89b-12d3#2");
    for (old, new, lifetime) in
        [(old, new, Durable), (old, new, Leased), ("client-7", "client-7", Leased)]
    {
        let before = join(&cluster, 0).await;
        bind_devices(&before, COUNT, old, lifetime).await;
        after.sync().await.unwrap();
        let observer = Observer::start(&after, |table| assert_eq!(table.len(), COUNT));
        let receipt = after.transfer(old, new).await.unwrap();
        assert_eq!(receipt.removed(), if new == old { 0 } else { COUNT });

        let keys = Some(GetOptions::new().with_prefix().with_keys_only());
        let stored = cluster.client(0).await.get("/t/b/", keys).await.unwrap();
        assert_eq!(stored.count() as usize, COUNT);
        assert!(stored.kvs().iter().all(|entry| entry.mod_revision() as u64 == receipt.revision()));

        before.leave().await.unwrap();
        after.sync().await.unwrap();
        observer.finish();
        assert!(table(&after).values().all(|value| value == "qos=1"));
        assert_eq!(after.unbind_all(new).await.unwrap().removed(), COUNT);
    }
}

#[tokio::test]
async fn a_transfer_past_either_limit_is_refused_with_nothing_changed() {
    let (_cluster, _relay, before, after) = before_and_after(|options| options).await;
    bind_numbered(&before, 0..6001, "old", "", Durable).await;
    let error = after.transfer("old", "new").await.unwrap_err();
    assert!(matches!(error, Error::TooManyOperations { limit: 6000, .. }), "{error}");
    assert_eq!(counts(&after).await, [6001, 0]);
    after.unbind("p.0", "old").await.unwrap();
    assert_eq!(after.transfer("old", "new").await.unwrap().removed(), 6000);

    bind_numbered(&before, 0..3, "old", &"v".repeat(700_000), Durable).await;
    let error = after.transfer("old", "other").await.unwrap_err();
    assert!(matches!(error, Error::TooManyBytes { .. }), "{error}");
    assert_eq!(counts(&after).await, [3, 6000]);
}

#[tokio::test]
async fn a_transfer_moves_what_etcd_has_when_it_arrives() {
    let (_cluster, relay, before, after) = before_and_after(|options| options).await;
    for lifetime in [Durable, Leased] {
        for (change, moved) in [("bind", 1001), ("unbind", 999), ("cleanup", 0), ("transfer", 0)] {
            let new = format!("{change} {lifetime:?}");
            bind_numbered(&before, 0..1000, "old", "", lifetime).await;
            after.bind_with("own", &new, "", lifetime).await.unwrap();
            relay.set(Link::Deaf);
            let meanwhile = async {
                eventually("the transfer is on its way", || relay.has_held_back(&new)).await;
                let outcome = match change {
                    "bind" => before.bind("more", "old").await,
                    "unbind" => before.unbind("p.500", "old").await,
                    "cleanup" => before.unbind_all("old").await,
                    _ => before.transfer("old", "rival").await,
                };
                relay.set(Link::Open);
                outcome
            };
            let (receipt, _) = tokio::try_join!(after.transfer("old", &new), meanwhile).unwrap();
            let found = (receipt.removed(), after.count_of(&new), after.count_of(&"old".into()));
            assert_eq!(found, (moved, moved + 1, 0), "{new}");
        }
    }
}

#[tokio::test]
async fn a_transfer_whose_node_dies_is_whole_or_absent() {
    for (link, expected) in [(Link::Deaf, [1000, 0]), (Link::Muted, [0, 1000])] {
        let (_cluster, relay, before, after) = before_and_after(|options| options).await;
        bind_numbered(&before, 0..1000, "old", "", Durable).await;
        after.unbind_all("absent").await.unwrap();
        relay.set(link);
        let is_sent = || relay.has_held_back("3:new") || before.count_of(&"new".into()) > 0;
        tokio::select! {
            outcome = after.transfer("old", "new") => panic!("{outcome:?}"),
            () = eventually("the transfer has left the node", is_sent) => relay.set(Link::Cut),
        }
        drop(after);
        assert_eq!(counts(&before).await, expected);
    }
}

#[tokio::test]
async fn a_transfer_keeps_a_binding_that_one_of_two_nodes_gives_up_meanwhile() {
    let (cluster, relay, before, after) = before_and_after(|options| options).await;
    let second = join(&cluster, 0).await;
    for node in [&before, &second] {
        node.bind_with("a", "old", "", Leased).await.unwrap();
    }
    after.bind_with("own", "new", "", Leased).await.unwrap();
    relay.set(Link::Deaf);
    let meanwhile = async {
        eventually("the transfer is on its way", || relay.has_held_back("3:new")).await;
        second.leave().await.map(|()| relay.set(Link::Open))
    };
    tokio::try_join!(after.transfer("old", "new"), meanwhile).unwrap();
    assert_eq!(routed(&after, "a"), ["new"]);
}

#[tokio::test]
async fn a_transfer_leaves_a_key_that_the_node_skips() {
    let (cluster, _relay, _, node) = before_and_after(|options| options).await;
    let too_long = format!("/t/b/3:old/{}", "m".repeat(256));
    cluster.client(0).await.put(too_long, "", None).await.unwrap();
    tokio::try_join!(node.bind("a", "old"), node.bind("z", "old")).unwrap();
    node.transfer("old", "new").await.unwrap();
    assert_eq!((counts(&node).await, node.skipped_keys().len()), ([0, 2], 1));
}

#[tokio::test]
async fn a_transfer_leaves_lapsed_bindings_with_the_old_destination() {
    let (cluster, _relay, _, node) = before_and_after(|options| options.with_restore(false)).await;
    node.bind_with("lapsed", "old", "", Leased).await.unwrap();
    node.bind("durable", "old").await.unwrap();
    revoke_every_lease(&cluster).await;
    node.sync().await.unwrap();
    node.transfer("old", "new").await.unwrap();
    assert_eq!((counts(&node).await, node.status().lapsed_bindings()), ([0, 1], 1));
    assert_eq!(node.all_lapsed().await.unwrap()[0].destination, "old");
}
