//! An unbind or a transfer stays, whatever the node that leased the binding was doing.

use std::time::Duration;

use topicswap::etcd::Lifetime::Leased;
use topicswap::etcd::{Batch, Options};

use super::relay::Link;
use super::support::*;

#[tokio::test]
async fn a_revocation_during_a_partition_stays() {
    let scene = Scene::new(|options| options.with_lease_ttl(Duration::from_secs(4))).await;
    scene.owner.join_group("a", "crew", "gone", "", Leased).await.unwrap();
    scene.other.sync().await.unwrap();
    cut_off(&scene.relay, &scene.owner).await;
    eventually("the lease has expired", || scene.other.snapshot().is_empty()).await;

    assert_eq!(scene.other.unbind_all("gone").await.unwrap().removed(), 2);
    assert_eq!(scene.reconnect().await, ["kept"]);
    assert_eq!(scene.owner.status().lapsed_bindings(), 0);
}

#[tokio::test]
async fn no_order_of_a_change_an_expiry_and_a_compaction_undoes_the_change() {
    let scene = Scene::new(|options| options).await;
    let Scene { cluster, relay, owner, other } = &scene;
    for order in ["cx", "xc", "kcx", "ckx", "cxk", "kxc", "xkc", "xck"] {
        for destination in ["gone", "moved"] {
            owner.bind_with("a", destination, "v", Leased).await.unwrap();
        }
        cut_off(relay, owner).await;
        for step in order.chars() {
            match step {
                'x' => revoke_every_lease(cluster).await,
                'k' => _ = compact_everything(cluster).await,
                _ => {
                    assert_eq!(other.unbind("a", "gone").await.unwrap().removed(), 1);
                    assert_eq!(other.transfer("moved", "new").await.unwrap().removed(), 1);
                }
            }
        }
        assert_eq!(scene.reconnect().await, ["kept", "new"], "{order}");
        assert_eq!(owner.status().lapsed_bindings(), 0, "{order}");
        other.unbind_all("new").await.unwrap();
    }
}

#[tokio::test]
async fn a_nodes_own_unbind_that_races_an_expiry_is_not_undone() {
    let scene = Scene::new(|options| options).await;
    // The writes reach etcd after the expiry, and before the node can have heard of it.
    scene.relay.set(Link::Muted);
    revoke_every_lease(&scene.cluster).await;
    let reopen = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        scene.relay.set(Link::Open);
    };
    let bind = async {
        scene.owner.bind_with("a", "new", "", Leased).await.unwrap();
        routed(&scene.owner, "a")
    };
    let (unbound, shown, ()) = tokio::join!(scene.owner.unbind("a", "gone"), bind, reopen);
    assert_eq!(unbound.unwrap().removed(), 1);
    assert_eq!(shown, ["kept", "new"]);
}

#[tokio::test]
async fn unbinds_leave_nothing_behind_and_neither_does_a_node_that_leaves_or_dies() {
    let brief = |options: Options| options.with_restore_window(Duration::from_secs(1));
    let Scene { cluster, owner, other, relay: _relay } = Scene::new(brief).await;
    bind_numbered(&owner, 0..300, "q", "", Leased).await;
    let before = stored(&cluster).await.len();
    let mut batch = Batch::new();
    (0..300).for_each(|n| batch.unbind_all(format!("never bound {n}")));
    other.commit(batch).await.unwrap();
    assert!(stored(&cluster).await.len() <= before + 1, "only `sync` may be new");

    // The node that finds the owner dead is gone too before the window ends.
    drop(owner);
    revoke_every_lease(&cluster).await;
    bind_numbered(&other, 0..300, "q", "", Leased).await;
    other.bind("a", "durable").await.unwrap();
    other.leave().await.unwrap();
    let _next = join(&cluster, 0).await;
    until_stored(&cluster, &["/t/b/7:durable/a"]).await;
    assert_eq!(cluster.client(0).await.leases().await.unwrap().leases().len(), 0);
}
