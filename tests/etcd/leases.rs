//! Bindings that live as long as their node.

use std::time::Duration;

use topicswap::etcd::Lifetime::{Durable, Leased};
use topicswap::etcd::{Batch, Error, Options};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

const TTL: Duration = Duration::from_secs(5);

#[tokio::test]
async fn a_dead_nodes_bindings_vanish_everywhere_and_a_live_ones_stay() {
    let cluster = Cluster::start(3).await;
    let join = async |member| {
        let options = options(cluster.endpoints_from(member)).with_lease_ttl(TTL);
        Node::join(options).await.unwrap()
    };
    let (doomed, alive, bystander) = (join(0).await, join(1).await, join(2).await);
    // The live lease is the older, so unrenewed it would be the first to go.
    insist(|| alive.bind_with("a", "alive", "", Leased)).await;
    tokio::time::sleep(TTL / 2).await;
    insist(|| doomed.bind_with("a", "doomed", "", Leased)).await;
    insist(|| doomed.bind_with("a", "durable", "", Durable)).await;
    insist(|| bystander.sync()).await;
    assert_eq!(routed(&bystander, "a"), ["alive", "doomed", "durable"]);
    let observer = Observer::start(&bystander, |snapshot| {
        assert!(snapshot.route("a").unwrap().iter().any(|d| d == "alive"));
    });

    drop(doomed);
    for node in [&alive, &bystander] {
        eventually("the lease has expired", || routed(node, "a") == ["alive", "durable"]).await;
    }
    observer.finish();
}

#[tokio::test]
async fn a_node_that_outlives_its_lease_restores_what_is_still_its_own() {
    for history_is_compacted in [false, true] {
        let cluster = Cluster::start(1).await;
        let relay = Relay::to(cluster.port(0)).await;
        let node = Node::join(options([&relay.endpoint]).with_lease_ttl(TTL)).await;
        let (node, other) = (node.unwrap(), join(&cluster, 0).await);

        for hundred in 0..3 {
            let mut batch = Batch::new();
            for n in 0..100 {
                batch.bind_with(format!("many.{hundred}.{n}"), "q", n.to_string(), Leased);
            }
            node.commit(batch).await.unwrap();
            let large = node.bind_with(format!("big.{hundred}"), "q", "v".repeat(900_000), Leased);
            large.await.unwrap();
        }
        for pattern in ["unbound.here", "unbound.there", "moved", "moved.later"] {
            node.bind_with(pattern, "q", "mine", Leased).await.unwrap();
        }
        node.unbind("unbound.here", "q").await.unwrap();
        other.unbind("unbound.there", "q").await.unwrap();
        other.bind_with("moved", "q", "x", Leased).await.unwrap();
        node.sync().await.unwrap();
        let mut expected = table(&node);

        relay.set(Link::Cut);
        eventually("the lease has expired", || other.snapshot().len() == 1).await;
        other.unbind("moved", "q").await.unwrap();
        expected.remove(&("moved".into(), "q".into()));
        let taken = other.bind_with("moved.later", "q", "theirs", Durable).await;
        expected.insert(("moved.later".into(), "q".into()), "theirs".into());
        if history_is_compacted {
            let revision = taken.unwrap().revision() as i64;
            let mut client = cluster.client(0).await;
            client.compact(revision, None).await.unwrap();
        }

        relay.set(Link::Open);
        insist(|| node.sync()).await;
        other.sync().await.unwrap();
        assert_eq!(expected.len(), 304);
        assert!(table(&node) == expected && table(&other) == expected);

        // What was restored is leased again.
        node.leave().await.unwrap();
        other.sync().await.unwrap();
        assert_eq!(other.snapshot().len(), 1);
    }
}

#[tokio::test]
async fn bind_leaves_an_existing_binding_as_it_is() {
    let scene = Scene::new(|options| options).await;
    let Scene { owner, other, relay, .. } = &scene;
    other.bind_with("a", "durable", "v", Durable).await.unwrap();
    // The owner's bind is planned before it has heard of this binding.
    relay.set(Link::Deaf);
    let lease_first = async {
        eventually("the bind is on its way", || relay.has_held_back("unheard")).await;
        let leased = other.bind_with("a", "unheard", "v", Leased).await;
        relay.set(Link::Open);
        leased
    };
    tokio::try_join!(owner.bind("a", "unheard"), lease_first).unwrap();
    for node in [owner, other] {
        node.bind("a", "kept").await.unwrap();
        node.bind("a", "durable").await.unwrap();
        assert!(table(node).values().eq(["v"; 4]));
    }

    // A binding that is hidden does not count as existing.
    scene.outlast_the_lease().await;
    other.bind("a", "gone").await.unwrap();
    assert_eq!(routed(other, "a"), ["durable", "gone", "unheard"]);
    scene.reconnect().await;
    tokio::try_join!(owner.leave(), other.leave()).unwrap();
    assert_eq!(routed(&join(&scene.cluster, 0).await, "a"), ["durable", "gone"]);
}

#[tokio::test]
async fn a_binding_that_several_nodes_have_leased_lasts_as_long_as_any_of_them() {
    let Scene { cluster, owner: first, other: bystander, relay: _relay } =
        Scene::new(|options| options).await;
    let value_is = async |expected: &str| {
        let value = || table(&first).remove(&("a".into(), "kept".into()));
        eventually(expected, || value().as_deref() == Some(expected)).await;
    };
    bystander.sync().await.unwrap();
    let observer = Observer::start(&bystander, |table| assert_eq!(table.len(), 2));
    for leaves in [true, false] {
        let second = Node::join(options([cluster.endpoint(0)]).with_lease_ttl(TTL)).await.unwrap();
        second.bind_with("a", "kept", "later", Leased).await.unwrap();
        value_is("later").await;
        if leaves {
            second.leave().await.unwrap();
        }
        drop(second);
        value_is("v").await;
    }
    observer.finish();

    // One unbind undoes them all.
    bystander.bind_with("a", "kept", "", Leased).await.unwrap();
    assert_eq!(bystander.unbind("a", "kept").await.unwrap().removed(), 1);
    assert_eq!(routed(&bystander, "a"), ["gone"]);
}

#[tokio::test]
async fn leaving_waits_for_a_lost_member_to_be_replaced() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let node = Node::join(options([&relay.endpoint, &cluster.endpoint(0)])).await;
    let node = node.unwrap();
    node.bind_with("a", "q", "", Leased).await.unwrap();

    relay.set(Link::Cut);
    node.leave().await.unwrap();
    assert!(join(&cluster, 0).await.snapshot().is_empty());
}

#[tokio::test]
async fn leaving_removes_leased_bindings_at_once_and_stops_every_clone() {
    let cluster = Cluster::start(1).await;
    let lasting = |options: Options| options.with_lease_ttl(Duration::from_secs(3600));
    let node = Node::join(lasting(options([cluster.endpoint(0)]))).await;
    let (node, other) = (node.unwrap(), join(&cluster, 0).await);
    node.bind_with("a", "leased", "", Leased).await.unwrap();
    node.bind_with("a", "promoted", "", Leased).await.unwrap();
    node.bind_with("a", "promoted", "", Durable).await.unwrap();
    node.bind_with("a", "moved", "", Leased).await.unwrap();
    other.bind_with("a", "moved", "", Leased).await.unwrap();

    node.clone().leave().await.unwrap();
    other.sync().await.unwrap();
    assert_eq!(routed(&other, "a"), ["moved", "promoted"]);
    assert!(matches!(node.status().cause(), Some(Error::Stopped)));
    assert!(matches!(node.bind("b", "q").await, Err(Error::Stopped)));
    node.leave().await.unwrap();
}

#[tokio::test]
async fn leaving_succeeds_only_once_the_bindings_are_gone() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let options = options([&relay.endpoint]).with_lease_ttl(Duration::from_secs(3600));
    let node = Node::join(options.with_timeout(SHORT_TIMEOUT)).await.unwrap();
    insist(|| node.bind_with("a", "q", "", Leased)).await;

    relay.set(Link::Cut);
    eventually("the node has noticed", || node.status().is_stale()).await;
    let clone = node.clone();
    let (first, concurrent) = tokio::join!(node.leave(), clone.leave());
    for outcome in [first, concurrent, node.leave().await] {
        assert!(is_transient(&outcome.unwrap_err()));
    }
    assert_eq!(node.status().cause(), Some(&Error::Stopped));
    assert_eq!(join(&cluster, 0).await.snapshot().len(), 1);

    relay.set(Link::Open);
    assert_eq!(node.leave().await, Ok(()));
    assert!(join(&cluster, 0).await.snapshot().is_empty());
    relay.set(Link::Cut);
    assert_eq!(clone.leave().await, Ok(()));
}

/// etcd's own behaviour, which the manual warns of.
#[tokio::test]
async fn a_change_of_leader_restarts_a_dead_nodes_lease() {
    let cluster = Cluster::start(2).await;
    let node = Node::join(options(cluster.endpoints_from(0)).with_lease_ttl(10 * PATIENCE)).await;
    let node = node.unwrap();
    insist(|| node.bind_with("a", "q", "", Leased)).await;
    drop(node);

    let lease = cluster.client(0).await.leases().await.unwrap().leases()[0].id();
    let seconds_gained = async || {
        tokio::time::sleep(Duration::from_secs(3)).await;
        let leader = cluster.leader().await;
        let (mut old, mut new) = (cluster.client(leader).await, cluster.client(1 - leader).await);
        let before = old.lease_time_to_live(lease, None).await?.ttl();
        old.move_leader(new.status().await?.header().unwrap().member_id()).await?;
        new.put("/elsewhere", "", None).await?;
        Ok::<_, etcd_client::Error>(new.lease_time_to_live(lease, None).await?.ttl() - before)
    };
    // Under load, an election of etcd's own can spoil an attempt.
    for _ in 0..5 {
        if matches!(seconds_gained().await, Ok(1..)) {
            return;
        }
    }
    panic!("the lease's time only ran down");
}
