//! A store over its quota refuses binds, and nothing else.

use etcd_client::{AlarmAction, AlarmOptions, AlarmType};
use topicswap::etcd::Error;
use topicswap::etcd::Lifetime::Leased;

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

/// Raises or clears the alarm by which etcd marks a full store.
async fn alarm(cluster: &Cluster, action: AlarmAction) {
    let mut client = cluster.client(0).await;
    let mut member = AlarmOptions::new();
    member.with_member(client.status().await.unwrap().header().unwrap().member_id());
    client.alarm(action, AlarmType::Nospace, Some(member)).await.unwrap();
}

#[tokio::test]
async fn a_store_that_another_user_has_filled_can_be_joined_synced_and_emptied() {
    let cluster = Cluster::start_with(1, &["--quota-backend-bytes=1000000"], None).await;
    let (node, other) = (join(&cluster, 0).await, join(&cluster, 0).await);
    node.bind("first", "q").await.unwrap();
    node.bind("second", "q").await.unwrap();
    let mut neighbour = cluster.client(0).await;
    // etcd may raise its alarm some time after the first refusal, but does so before the second.
    let mut refusals = 0;
    for n in 0..2000 {
        let put = neighbour.put(format!("/elsewhere/{n}"), vec![0; 200_000], None).await;
        refusals += usize::from(put.is_err());
        if refusals == 2 {
            break;
        }
    }

    let message = node.bind("third", "q").await.unwrap_err().to_string();
    assert!(message.contains("database space exceeded"), "{message}");
    assert_eq!(
        node.bind_with("third", "q", "", Leased).await.unwrap_err().to_string(),
        "etcd refused the request: etcdserver: mvcc: database space exceeded"
    );
    // Neither of these makes an event, and the store's last write was outside the prefix.
    node.sync().await.unwrap();
    assert_eq!(other.unbind("absent", "q").await.unwrap().removed(), 0);

    assert_eq!(routed(&join(&cluster, 0).await, "first"), ["q"]);
    assert_eq!(node.unbind_all("q").await.unwrap().removed(), 2);
    other.sync().await.unwrap();
    assert!(node.snapshot().is_empty() && other.snapshot().is_empty());
}

#[tokio::test]
async fn a_node_that_cannot_restore_says_so_unbinds_and_restores_the_rest_later() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let node = Node::join(options([&relay.endpoint]).with_lease_ttl(10 * PATIENCE)).await.unwrap();
    node.bind("a", "durable").await.unwrap();
    for destination in ["gone", "kept"] {
        node.bind_with("a", destination, "", Leased).await.unwrap();
    }
    cut_off(&relay, &node).await;
    revoke_every_lease(&cluster).await;
    write_elsewhere(&cluster).await;
    alarm(&cluster, AlarmAction::Activate).await;
    relay.set(Link::Open);

    insist(|| node.sync()).await;
    assert_eq!(routed(&node, "a"), ["durable"]);
    assert_eq!((node.status().cause(), node.status().lapsed_bindings()), (None, 2));
    assert_eq!(node.unbind("a", "durable").await.unwrap().removed(), 1);
    assert_eq!(node.unbind("a", "gone").await.unwrap().removed(), 1);
    assert!(matches!(node.bind_with("a", "new", "", Leased).await, Err(Error::Refused { .. })));

    alarm(&cluster, AlarmAction::Deactivate).await;
    node.bind_with("a", "new", "", Leased).await.unwrap();
    assert_eq!(routed(&node, "a"), ["kept", "new"]);
    assert_eq!(node.status().lapsed_bindings(), 0);
}

#[tokio::test]
async fn a_bind_that_a_full_store_left_in_doubt_holds_up_no_unbind() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    for destination in ["beside", "gone", "kept"] {
        node.bind_with("a", destination, "", Leased).await.unwrap();
    }
    alarm(&cluster, AlarmAction::Activate).await;

    let bind = || node.bind_with("a", "new", "", Leased);
    let (bound, beside_it) = tokio::join!(bind(), node.unbind("a", "beside"));
    assert!(matches!(bound, Err(Error::OutcomeUnknown { .. })), "{bound:?}");
    assert_eq!(beside_it.unwrap().removed(), 1);
    assert!(matches!(bind().await, Err(Error::Refused { .. })));
    assert_eq!(node.unbind_all("gone").await.unwrap().removed(), 1);
    node.sync().await.unwrap();

    alarm(&cluster, AlarmAction::Deactivate).await;
    bind().await.unwrap();
    assert_eq!(routed(&node, "a"), ["kept", "new"]);
}
