//! A node that cannot know what has been revoked stops routing.

use std::time::{Duration, SystemTime};

use topicswap::Error;

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

/// What each of the three ways to route fails with, which must be the same.
fn refusal(node: &Node) -> Option<Error> {
    let error = node.route("a").err();
    assert_eq!(
        [node.matches("a").err(), node.has_match("a").err()],
        [error.clone(), error.clone()]
    );
    error
}

#[tokio::test]
async fn a_node_refuses_to_route_once_it_has_been_stale_for_a_minute() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let writer = join(&cluster, 0).await;
    writer.bind("a", "mallory").await.unwrap();
    let node = Node::join(options([&relay.endpoint])).await.unwrap();
    let stubborn = options([&relay.endpoint]).with_max_staleness(Duration::MAX);
    let stubborn = Node::join(stubborn).await.unwrap();

    let cut = SystemTime::now();
    cut_off(&relay, &node).await;
    let noticed = SystemTime::now();
    writer.unbind_all("mallory").await.unwrap();
    tokio::time::sleep(Duration::from_secs(30)).await;
    eventually("the node refuses", || node.route("a").is_err()).await;
    let Some(error @ Error::Stale { since, .. }) = refusal(&node) else { panic!("not stale") };
    assert!((cut..=noticed).contains(&since) && since.elapsed().unwrap().as_secs() >= 59);
    let unix_time = since.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    assert!(error.to_string().contains(&unix_time.to_string()), "{error}");
    assert_eq!(routed(&stubborn, "a"), ["mallory"]);

    relay.set(Link::Open);
    eventually("the node routes again", || node.route("a").is_ok()).await;
    assert!(routed(&node, "a").is_empty());
}

#[tokio::test]
async fn short_partitions_do_not_add_up() {
    let limit = Duration::from_secs(8);
    let scene = Scene::new(|options| options.with_max_staleness(limit)).await;
    let first_cut = SystemTime::now();
    while first_cut.elapsed().unwrap() < limit + Duration::from_secs(2) {
        let cut = SystemTime::now();
        cut_off(&scene.relay, &scene.owner).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(scene.owner.route("a").is_ok() || cut.elapsed().unwrap() >= limit);
        assert_eq!(scene.reconnect().await, ["gone", "kept"]);
    }
}

#[tokio::test]
async fn a_node_that_has_left_refuses_to_route_whatever_its_options() {
    let scene = Scene::new(|options| options.with_max_staleness(Duration::MAX)).await;
    assert_eq!(refusal(&scene.owner), None);
    scene.owner.clone().leave().await.unwrap();
    assert!(matches!(refusal(&scene.owner), Some(Error::Stopped { .. })));
}
