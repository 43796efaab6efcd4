//! A node that cannot be sure of its leased bindings hands them to its user.

use std::time::Duration;

use etcd_client::DeleteOptions;
use futures::FutureExt;
use tokio::time::timeout;
use topicswap::etcd::Error;
use topicswap::etcd::Lifetime::{Durable, Leased};

use super::support::*;

async fn lapsed_destinations(node: &Node) -> Vec<String> {
    let lapsed = timeout(PATIENCE, node.all_lapsed()).await.unwrap().unwrap();
    assert!(lapsed.iter().all(|it| it.pattern.as_bytes() == b"a" && *it.value == *b"v"));
    assert_eq!(node.status().lapsed_bindings(), 0);
    lapsed.into_iter().map(|it| it.destination).collect()
}

#[tokio::test]
async fn a_node_that_was_away_past_its_window_restores_nothing_and_says_what_it_lost() {
    for history_is_compacted in [false, true] {
        let scene = Scene::new(|options| options.with_restore_window(Duration::ZERO)).await;
        scene.outlast_the_lease().await;
        until_stored(&scene.cluster, &[]).await;
        assert_eq!(scene.other.unbind_all("gone").await.unwrap().removed(), 0);
        if history_is_compacted {
            compact_everything(&scene.cluster).await;
        }
        assert!(scene.reconnect().await.is_empty());
        assert_eq!(scene.owner.status().lapsed_bindings(), 2);
        assert_eq!(lapsed_destinations(&scene.owner).await, ["gone", "kept"]);

        scene.owner.bind_with("a", "kept", "v", Leased).await.unwrap();
        assert_eq!(scene.reconnect().await, ["kept"]);
    }
}

#[tokio::test]
async fn a_node_that_does_not_restore_hands_over_what_is_still_its_own() {
    for history_is_compacted in [false, true] {
        let scene = Scene::new(|options| options.with_restore(false)).await;
        let Scene { cluster, owner, other, .. } = &scene;
        for destination in ["taken", "unbound here", "bound again"] {
            owner.bind_with("a", destination, "v", Leased).await.unwrap();
        }
        assert!(owner.all_lapsed().now_or_never().is_none());
        scene.outlast_the_lease().await;
        other.unbind("a", "gone").await.unwrap();
        other.bind_with("a", "taken", "", Durable).await.unwrap();
        if history_is_compacted {
            compact_everything(cluster).await;
        }
        assert_eq!(scene.reconnect().await, ["taken"]);

        assert_eq!(owner.status().lapsed_bindings(), 3);
        owner.unbind("a", "unbound here").await.unwrap();
        owner.bind_with("a", "bound again", "", Leased).await.unwrap();
        // A reload forgets none of them, and brings none back.
        cut_off(&scene.relay, owner).await;
        compact_everything(cluster).await;
        assert_eq!(scene.reconnect().await, ["bound again", "taken"]);
        assert_eq!(lapsed_destinations(owner).await, ["kept"]);

        let (waiting, left) = tokio::join!(timeout(PATIENCE, owner.all_lapsed()), owner.leave());
        assert_eq!((waiting.unwrap(), left), (Err(Error::Stopped), Ok(())));
        until_stored(cluster, &["/t/b/5:taken/a"]).await;
    }
}

#[tokio::test]
async fn a_wiped_prefix_starts_empty_and_the_leased_bindings_lapse() {
    let scene = Scene::new(|options| options).await;
    scene.owner.join_group("b", "crew", "durable", "", Durable).await.unwrap();
    let everything = Some(DeleteOptions::new().with_prefix());
    scene.cluster.client(0).await.delete(PREFIX, everything).await.unwrap();

    scene.owner.bind_with("a", "new", "", Leased).await.unwrap();
    assert_eq!(scene.reconnect().await, ["new"]);
    assert_eq!(format_record(&scene.cluster).await, "topicswap/1 amqp owners");
    assert_eq!(lapsed_destinations(&scene.owner).await, ["gone", "kept"]);
}

#[tokio::test]
async fn what_a_backup_does_not_have_lapses() {
    let mut scene = Scene::new(|options| options).await;
    scene.cluster.back_up().await;
    for _ in 0..20 {
        insist(|| scene.owner.bind_with("a", "later", "v", Leased)).await;
    }
    scene.cluster.restore().await;
    assert_eq!(lapsed_destinations(&scene.owner).await, ["later"]);
    assert_eq!(routed(&scene.owner, "a"), ["gone", "kept"]);
}

#[tokio::test]
async fn a_lapsed_membership_is_handed_over_with_its_group() {
    let Scene { cluster, owner, relay: _relay, .. } =
        Scene::new(|options| options.with_restore(false)).await;
    owner.join_group("a", "crew", "member", "v", Leased).await.unwrap();
    revoke_every_lease(&cluster).await;

    let mut lapsed = owner.all_lapsed().await.unwrap();
    lapsed.sort_by(|a, b| a.destination.cmp(&b.destination));
    let [gone, kept, member] = &lapsed[..] else { panic!("{lapsed:?}") };
    assert_eq!(
        [gone, kept].map(|it| (&*it.destination, &it.group)),
        [("gone", &None), ("kept", &None)]
    );
    assert_eq!((member.pattern.as_bytes(), member.group.as_deref()), (&b"a"[..], Some("crew")));
    assert_eq!((&*member.destination, &*member.value), ("member", &b"v"[..]));
    assert_eq!(owner.status().lapsed_bindings(), 0);
}
