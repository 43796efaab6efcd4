//! Shared subscriptions and queue groups, with members on several nodes.

use std::collections::BTreeSet;

use topicswap::etcd::Lifetime::{Durable, Leased};
use topicswap::etcd::{Batch, Error};
use topicswap::{Config, Dialect};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

/// Every answer that the node gives for `key`. Missing one of four is less likely than 1 in 10^24.
async fn answers(node: &Node, key: &str) -> Vec<String> {
    insist(|| node.sync()).await;
    let answers: BTreeSet<_> = (0..200).map(|_| routed(node, key).join(" ")).collect();
    answers.into_iter().collect()
}

#[tokio::test]
async fn a_message_routed_on_any_node_reaches_one_member_of_each_group() {
    let (cluster, nodes) = three_by_three().await;
    let [a, b, c] = &nodes;
    insist(|| a.bind("jobs.*", "log")).await;
    insist(|| a.join_group("jobs.*", "crew", "ann", "", Durable)).await;
    insist(|| b.join_group("jobs.*", "crew", "bob", "qos=1", Leased)).await;
    insist(|| c.join_group("jobs.*", "crew", "cy", "", Leased)).await;
    insist(|| c.join_group("jobs.*", "night", "zed", "", Leased)).await;
    for node in nodes.iter().chain([&join(&cluster, 1).await]) {
        assert_eq!(answers(node, "jobs.print").await, ["ann log zed", "bob log zed", "cy log zed"]);
    }
    let [bob] = &a.all_bindings_of(&"bob".into())[..] else { panic!("not one membership") };
    assert_eq!((bob.group.as_deref(), &*bob.value), (Some("crew"), &b"qos=1"[..]));
    assert_eq!(a.count_of(&"bob".into()), 1);

    // A plain binding and a membership on one pattern are two things.
    assert_eq!(insist(|| a.unbind("jobs.*", "bob")).await.removed(), 0);
    assert_eq!(insist(|| a.leave_group("jobs.*", "crew", "log")).await.removed(), 0);
    c.leave().await.unwrap();
    assert_eq!(answers(b, "jobs.print").await, ["ann log", "bob log"]);
    insist(|| a.leave_group("jobs.*", "crew", "bob")).await;
    assert_eq!(answers(b, "jobs.print").await, ["ann log"]);
    insist(|| b.unbind_all("ann")).await;
    assert_eq!(answers(a, "jobs.print").await, ["log"]);
}

#[tokio::test]
async fn the_first_membership_marks_the_table_and_disturbs_no_node() {
    let cluster = Cluster::start(1).await;
    let config = Config::new(Dialect::Mqtt).with_max_words(9);
    let join = |config| Node::join(options([cluster.endpoint(0)]).with_config(config));
    let (node, other) = (join(config.clone()).await.unwrap(), join(config.clone()).await.unwrap());
    let plain = "topicswap/1 mqtt max-bytes=65535 max-words=9";
    let watched = other.clone();
    let observer = Observer::start(&other, move |_| assert_eq!(watched.status().cause(), None));

    node.leave_group("a", "crew", "q").await.unwrap();
    assert!(node.join_group("#/a", "crew", "q", "", Durable).await.is_err());
    assert_eq!(format_record(&cluster).await, plain);

    // A batch, and writes that were sent under the old record.
    let mut batch = Batch::new();
    (0..128).for_each(|n| batch.join("a", "crew", n.to_string(), "", Durable));
    let binds = futures::future::try_join_all((0..20).map(|n| other.bind("b", n.to_string())));
    tokio::try_join!(node.commit(batch), binds).unwrap();
    assert_eq!(format_record(&cluster).await, format!("{plain} groups"));
    other.sync().await.unwrap();
    assert_eq!((routed(&other, "a").len(), routed(&other, "b").len()), (1, 20));
    let Err(Error::OtherLimits { stored, .. }) = join(Config::new(Dialect::Mqtt)).await else {
        panic!("the limits no longer count");
    };
    assert_eq!(stored, config);

    // The manual's way back.
    for n in 0..128 {
        node.unbind_all(n.to_string()).await.unwrap();
    }
    cluster.client(0).await.put("/t/format", plain, None).await.unwrap();
    other.bind("c", "q").await.unwrap();
    assert_eq!(format_record(&cluster).await, plain);
    other.join_group("a", "crew", "q", "", Durable).await.unwrap();
    assert_eq!(format_record(&cluster).await, format!("{plain} groups"));
    observer.finish();
}

#[tokio::test]
async fn a_node_that_missed_the_first_membership_still_follows_the_history() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let node = Node::join(options([&relay.endpoint])).await.unwrap();
    let other = join(&cluster, 0).await;
    node.bind_with("a", "gone", "", Leased).await.unwrap();
    node.bind_with("a", "kept", "", Leased).await.unwrap();

    cut_off(&relay, &node).await;
    other.unbind("a", "gone").await.unwrap();
    revoke_every_lease(&cluster).await;
    other.join_group("a", "crew", "member", "", Durable).await.unwrap();
    relay.set(Link::Open);
    assert_eq!(answers(&node, "a").await, ["kept member"]);
}

#[tokio::test]
async fn leased_memberships_are_restored_as_memberships() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    for member in ["ann", "bob"] {
        node.join_group("a", "crew", member, member, Leased).await.unwrap();
    }
    let before = table(&node);
    revoke_every_lease(&cluster).await;
    assert_eq!(answers(&node, "a").await, ["ann", "bob"]);
    assert_eq!(table(&node), before);
}

#[tokio::test]
async fn a_bad_name_is_refused_in_a_write_and_skipped_in_the_store() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    for name in ["", &"x".repeat(256)] {
        let mut batch = Batch::new();
        batch.bind("a", "q");
        batch.join("a", name, "q", "", Durable);
        let error = node.commit(batch).await.unwrap_err();
        assert!(matches!(error, Error::Group { operation: 1, .. }), "{error}");
    }
    assert_eq!(stored(&cluster).await, [(b"/t/format".into(), b"topicswap/1 amqp".into())]);

    for key in [&b"/t/b/1:q.0:/a"[..], b"/t/b/1:q.1:\xff/a"] {
        cluster.client(0).await.put(key, "", None).await.unwrap();
    }
    node.sync().await.unwrap();
    let [empty, not_text] = &node.skipped_keys()[..] else { panic!("not two skipped keys") };
    assert!(empty.to_string().contains("invalid group name"), "{empty}");
    assert!(not_text.to_string().contains("not a topicswap key"), "{not_text}");
    assert!(node.snapshot().is_empty());
}

/// Two brokers serve one client each, and the clients share the jobs.
async fn share(east: Node, west: Node) -> Result<(), Error> {
    east.join_group("jobs.*", "crew", "east/ann#1", b"qos=1", Leased).await?;
    west.join_group("jobs.*", "crew", "west/bob#1", b"qos=1", Leased).await?;
    assert_eq!(west.route("jobs.print").unwrap().len(), 1); // Ann or Bob

    // Ann comes back on the other broker, and the first cleans up too late to do harm.
    west.transfer("east/ann#1", "west/ann#2").await?;
    assert_eq!(east.unbind_all("east/ann#1").await?.removed(), 0);

    west.leave_group("jobs.*", "crew", "west/ann#2").await?;
    Ok(())
}

#[tokio::test]
async fn the_manuals_recipe_leaves_one_member() {
    let (manual, this_file) = (include_str!("../../docs/etcd.md"), include_str!("groups.rs"));
    let recipe = &manual[manual.find("    east.join_group").unwrap()..];
    assert!(this_file.contains(&recipe[..recipe.find("```").unwrap()]), "copy the recipe here");

    let cluster = Cluster::start(1).await;
    let (east, west) = (join(&cluster, 0).await, join(&cluster, 0).await);
    share(east.clone(), west.clone()).await.unwrap();
    assert_eq!(answers(&east, "jobs.print").await, ["west/bob#1"]);
}
