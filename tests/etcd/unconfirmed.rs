//! A write whose outcome a node never learned ends whole or absent, and never after a later one.

use std::time::{Duration, Instant};

use topicswap::etcd::Lifetime::{Durable, Leased};
use topicswap::etcd::{Batch, Error};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Afterwards {
    Nothing,
    Unbind,
    Sync,
    RestartAndUnbind,
}

/// The node has no lease. Its bind reaches etcd only after what it does next has succeeded.
#[tokio::test]
async fn a_bind_that_arrives_late_does_not_outlive_its_unbind() {
    use Afterwards::*;
    let cluster = Cluster::start(1).await;
    let mut client = cluster.client(0).await;
    for afterwards in [Unbind, Sync, RestartAndUnbind, Nothing] {
        let relay = Relay::to(cluster.port(0)).await;
        let mut endpoints = vec![relay.endpoint.clone()];
        endpoints.extend(matches!(afterwards, Unbind | Sync).then(|| cluster.endpoint(0)));
        let node = Node::join(options(endpoints)).await.unwrap();
        node.bind("earlier", "q").await.unwrap();

        relay.set(Link::Deaf);
        let sever = async {
            eventually("the bind is on its way", || relay.has_held_back("tardy")).await;
            relay.set(Link::Severed);
        };
        let (outcome, ()) = tokio::join!(node.bind("tardy", "q"), sever);
        assert!(matches!(outcome, Err(Error::OutcomeUnknown { .. })), "{outcome:?}");
        match afterwards {
            Nothing => {}
            Unbind => _ = insist(|| node.unbind("tardy", "q")).await,
            Sync => _ = insist(|| node.sync()).await,
            RestartAndUnbind => _ = join(&cluster, 0).await.unbind("tardy", "q").await.unwrap(),
        }
        drop(node);

        let (before, started) = (client.status().await.unwrap().raft_index(), Instant::now());
        relay.set(Link::Open);
        while client.status().await.unwrap().raft_index() == before {
            assert!(started.elapsed() < PATIENCE, "the bind never reached etcd");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        write_elsewhere(&cluster).await;
        let has_landed = join(&cluster, 0).await.has_match("tardy").unwrap();
        assert_eq!(has_landed, afterwards == Nothing, "{afterwards:?}");
    }
}

/// Each batch replaces the one binding of two destinations.
#[tokio::test]
async fn no_mix_of_lost_answers_expiries_and_compactions_splits_or_invents_a_batch() {
    let scene = Scene::new(|options| options).await;
    let Scene { cluster, relay, owner, other } = &scene;
    let (mut rng, mut pattern) = (fastrand::Rng::with_seed(22), "a".to_owned());
    for round in 0..24 {
        let (next, mut batch, is_applied) = (format!("round.{round}."), Batch::new(), rng.bool());
        for destination in ["gone", "kept"] {
            batch.unbind_all(destination);
            let lifetime = rng.choice([Leased, Leased, Leased, Durable]).unwrap();
            batch.bind_with(&next, destination, "", lifetime);
        }
        relay.set(if is_applied { Link::Muted } else { Link::Deaf });
        let cut = async {
            let is_sent = || relay.has_held_back(&next) || other.has_match(&next).unwrap();
            eventually("the batch has left the node", is_sent).await;
            cut_off(relay, owner).await;
        };
        let (outcome, ()) = tokio::join!(owner.commit(batch), cut);
        assert!(matches!(outcome, Err(Error::OutcomeUnknown { .. })), "{outcome:?}");
        if rng.bool() {
            revoke_every_lease(cluster).await;
        }
        if rng.bool() {
            compact_everything(cluster).await;
        }
        scene.reconnect().await;

        if is_applied {
            pattern = next;
        }
        assert_eq!(routed(owner, &pattern), ["gone", "kept"], "round {round}");
        assert_eq!((owner.snapshot().len(), owner.status().lapsed_bindings()), (2, 0));
    }
}
