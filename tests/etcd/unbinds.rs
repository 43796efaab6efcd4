//! A node that restores its leased bindings leaves out those that were unbound.

use futures::FutureExt;
use tokio::time::timeout;
use topicswap::etcd::Lifetime::{Durable, Leased};
use topicswap::etcd::{Batch, Error, Options};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

/// A node behind a relay, with the pattern `a` leased to `gone` and `kept`, and another node.
async fn owner_and_other(tune: impl Fn(Options) -> Options) -> (Cluster, Relay, Node, Node) {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let other = join(&cluster, 0).await;
    let options = options([&relay.endpoint]).with_lease_ttl(10 * PATIENCE);
    let owner = Node::join(tune(options)).await.unwrap();
    for destination in ["gone", "kept"] {
        insist(|| owner.bind_with("a", destination, "v", Leased)).await;
    }
    insist(|| owner.sync()).await;
    (cluster, relay, owner, other)
}

async fn reconnect_and_expect(relay: &Relay, owner: &Node, other: &Node, destinations: &[&str]) {
    relay.set(Link::Open);
    for node in [owner, other] {
        insist(|| node.sync()).await;
        assert_eq!(routed(node, "a"), destinations);
    }
}

#[tokio::test]
async fn an_unbind_stays_when_compaction_has_passed_a_quiet_table() {
    for is_compacted_while_connected in [true, false] {
        let (cluster, relay, owner, other) = owner_and_other(|options| options).await;
        if is_compacted_while_connected {
            let compacted = compact_everything(&cluster).await;
            eventually("the owner has moved on", || owner.status().revision() == compacted).await;
        }
        cut_off(&relay, &owner).await;
        if !is_compacted_while_connected {
            compact_everything(&cluster).await;
        }
        assert_eq!(other.unbind("a", "gone").await.unwrap().removed(), 1);
        revoke_every_lease(&cluster).await;
        reconnect_and_expect(&relay, &owner, &other, &["kept"]).await;
    }
}

#[tokio::test]
async fn an_unbind_that_was_compacted_away_stays_if_the_expiry_was_not() {
    let (cluster, relay, owner, other) = owner_and_other(|options| options).await;
    cut_off(&relay, &owner).await;
    other.unbind("a", "gone").await.unwrap();
    compact_everything(&cluster).await;
    revoke_every_lease(&cluster).await;
    other.bind("a", "new").await.unwrap();
    reconnect_and_expect(&relay, &owner, &other, &["kept", "new"]).await;
}

#[tokio::test]
async fn a_nodes_own_unconfirmed_unbind_stays_and_its_refused_one_does_not() {
    let unchecked = |options: Options| options.with_max_txn_ops(1000);
    let (cluster, relay, owner, other) = owner_and_other(unchecked).await;
    let mut too_large = Batch::new();
    too_large.unbind("a", "kept");
    (0..200).for_each(|n| too_large.unbind(n.to_string(), "q"));
    assert!(matches!(owner.commit(too_large).await, Err(Error::Refused { .. })));

    relay.set(Link::Muted);
    let cut_once_applied = async {
        eventually("etcd has applied the unbind", || routed(&other, "a") == ["kept"]).await;
        cut_off(&relay, &owner).await;
    };
    let (outcome, ()) = tokio::join!(owner.unbind_all("gone"), cut_once_applied);
    assert!(matches!(outcome, Err(Error::OutcomeUnknown { .. })), "{outcome:?}");
    revoke_every_lease(&cluster).await;
    compact_everything(&cluster).await;
    reconnect_and_expect(&relay, &owner, &other, &["kept"]).await;
}

#[tokio::test]
async fn an_unbind_after_an_unconfirmed_restore_stays() {
    // Three operations restore one binding at a time.
    let (cluster, relay, owner, other) =
        owner_and_other(|options| options.with_max_txn_ops(3)).await;
    for n in 0..98 {
        owner.bind_with("a", n.to_string(), "", Leased).await.unwrap();
    }
    revoke_every_lease(&cluster).await;
    let is_under_way = || (1..100).contains(&owner.status().lapsed_bindings());
    eventually("the restore has begun", is_under_way).await;
    relay.set(Link::Muted);
    let is_unseen = || other.snapshot().len() + owner.status().lapsed_bindings() > 100;
    eventually("a binding is back without the owner's knowledge", is_unseen).await;
    cut_off(&relay, &owner).await;

    other.sync().await.unwrap();
    let unbound = routed(&other, "a");
    for destination in &unbound {
        other.unbind("a", destination).await.unwrap();
    }
    compact_everything(&cluster).await;
    relay.set(Link::Open);
    insist(|| owner.sync()).await;
    let restored = routed(&owner, "a");
    assert!(restored.iter().all(|destination| !unbound.contains(destination)), "{restored:?}");
    assert_eq!(restored.len() + unbound.len(), 100);
}

/// The limit that the manual states, and the reason for `with_restore`.
#[tokio::test]
async fn restoring_undoes_an_unbind_made_during_the_lapse() {
    let (cluster, relay, owner, other) = owner_and_other(|options| options).await;
    cut_off(&relay, &owner).await;
    revoke_every_lease(&cluster).await;
    assert_eq!(other.unbind("a", "gone").await.unwrap().removed(), 0);
    reconnect_and_expect(&relay, &owner, &other, &["gone", "kept"]).await;
}

#[tokio::test]
async fn a_node_that_does_not_restore_hands_its_lapsed_bindings_to_its_owner() {
    for history_is_compacted in [false, true] {
        let (cluster, relay, owner, other) =
            owner_and_other(|options| options.with_restore(false)).await;
        for destination in ["taken", "unbound here"] {
            owner.bind_with("a", destination, "", Leased).await.unwrap();
        }
        assert!(owner.lapsed().now_or_never().is_none());
        cut_off(&relay, &owner).await;
        revoke_every_lease(&cluster).await;
        other.unbind("a", "gone").await.unwrap();
        other.bind_with("a", "taken", "", Durable).await.unwrap();
        if history_is_compacted {
            compact_everything(&cluster).await;
        }
        reconnect_and_expect(&relay, &owner, &other, &["taken"]).await;

        assert_eq!(owner.status().lapsed_bindings(), 3);
        owner.unbind("a", "unbound here").await.unwrap();
        let lapsed = timeout(PATIENCE, owner.lapsed()).await.unwrap().unwrap();
        let found = lapsed.iter().map(|(pattern, to, value)| (pattern.as_bytes(), &**to, &**value));
        let expected = ["gone", "kept"].map(|destination| (&b"a"[..], destination, &b"v"[..]));
        assert_eq!(found.collect::<Vec<_>>(), expected);
        assert_eq!(owner.status().lapsed_bindings(), 0);

        owner.bind_with("a", "kept", "", Leased).await.unwrap();
        reconnect_and_expect(&relay, &owner, &other, &["kept", "taken"]).await;
        let (waiting, left) = tokio::join!(timeout(PATIENCE, owner.lapsed()), owner.leave());
        assert_eq!((waiting.unwrap(), left), (Err(Error::Stopped), Ok(())));
        other.sync().await.unwrap();
        assert_eq!(routed(&other, "a"), ["taken"]);
    }
}
