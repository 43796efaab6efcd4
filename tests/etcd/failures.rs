//! Crashes, partitions, slow links, compaction and restored backups.

use std::cell::RefCell;
use std::time::Instant;

use futures::future::join_all;
use topicswap::etcd::{Batch, Error, Lifetime, Options};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

#[tokio::test]
async fn no_acknowledged_bind_is_lost_when_the_leader_is_killed() {
    let (mut cluster, nodes) = three_by_three().await;
    let acknowledged = RefCell::new([const { Vec::new() }; 3]);
    let not_applied = RefCell::new(Vec::new());
    let writers = nodes.iter().enumerate().map(async |(writer, node)| {
        for n in 0.. {
            let pattern = format!("w{writer}.{n}");
            match node.bind(&pattern, "q").await {
                Ok(_) => acknowledged.borrow_mut()[writer].push(pattern),
                Err(Error::Unavailable { .. }) => not_applied.borrow_mut().push(pattern),
                Err(error) => assert!(is_transient(&error), "{error}"),
            }
        }
    });
    let each_writes_30_more = async || {
        let before = acknowledged.borrow().each_ref().map(Vec::len);
        eventually("every node writes", || {
            (0..3).all(|writer| acknowledged.borrow()[writer].len() >= before[writer] + 30)
        })
        .await;
    };
    let scenario = async {
        each_writes_30_more().await;
        let leader = cluster.leader().await;
        cluster.kill(leader);
        each_writes_30_more().await;
        leader
    };
    let killed = tokio::select! {
        killed = scenario => killed,
        _ = join_all(writers) => unreachable!(),
    };

    assert!(nodes.iter().all(|node| node.route("a").is_ok()), "an election stopped the routing");
    let newcomer = join(&cluster, killed).await;
    for node in nodes.iter().chain([&newcomer]) {
        insist(|| node.sync()).await;
        for pattern in acknowledged.borrow().iter().flatten() {
            assert_eq!(routed(node, pattern), ["q"], "{pattern}");
        }
        for pattern in not_applied.borrow().iter() {
            assert!(!node.has_match(pattern).unwrap(), "{pattern}");
        }
    }
}

#[tokio::test]
async fn routing_goes_on_through_a_full_outage_and_recovers() {
    let mut cluster = Cluster::start(3).await;
    let nodes = join_all((0..3).map(async |member| {
        let options = options(cluster.endpoints_from(member)).with_timeout(SHORT_TIMEOUT);
        Node::join(options).await.unwrap()
    }))
    .await;
    insist(|| nodes[0].bind("order.#", "audit")).await;
    let last = insist(|| nodes[1].bind_with("order.*", "client", "", Lifetime::Leased)).await;
    for node in &nodes {
        eventually("all agree", || node.status().revision() >= last.revision()).await;
    }
    let observer = Observer::start(&nodes[2], |snapshot| {
        assert_eq!(snapshot.route("order.paid").unwrap().len(), 2);
    });

    // First the quorum goes, which leaves node 2 connected to a member that is alive but useless.
    for victims in [&[0, 1][..], &[2]] {
        victims.iter().for_each(|&member| cluster.kill(member));
        join_all(nodes.iter().map(async |node| {
            eventually("the node is stale", || node.status().is_stale()).await;
            let started = Instant::now();
            let error = node.bind("during", "outage").await.unwrap_err();
            assert!(matches!(error, Error::Unavailable { .. }), "{error}");
            assert!(started.elapsed() < 5 * SHORT_TIMEOUT);

            let status = node.status();
            assert!(matches!(status.cause(), Some(Error::Unavailable { .. })));
            assert!(status.revision() >= last.revision());
            assert_eq!(routed(node, "order.paid"), ["audit", "client"]);
        }))
        .await;
    }
    let refused = Node::join(options([cluster.endpoint(0)]).with_timeout(SHORT_TIMEOUT)).await;
    let message = refused.unwrap_err().to_string();
    assert!(message.contains(&cluster.endpoint(0)), "{message}");
    assert!(message.contains("Connection refused"), "{message}");

    cluster.revive().await;
    insist(|| nodes[0].bind("after", "outage")).await;
    for node in &nodes {
        eventually("the node has recovered", || {
            !node.status().is_stale() && node.has_match("after").unwrap()
        })
        .await;
        assert!(!node.has_match("during").unwrap());
    }
    observer.finish();
}

#[tokio::test]
async fn after_compaction_a_node_reloads_and_swaps_once() {
    let cluster = Cluster::start(3).await;
    let (writer, bystander) = (join(&cluster, 0).await, join(&cluster, 1).await);
    let relay = Relay::to(cluster.port(2)).await;
    let write_all = async |range: std::ops::Range<usize>, value: Option<&str>| {
        for first in range.step_by(100) {
            let mut batch = Batch::new();
            for pattern in (first..first + 100).map(|n| format!("p.{n}")) {
                match value {
                    Some(value) => batch.bind_with(pattern, "q", value, Lifetime::Durable),
                    None => batch.unbind(pattern, "q"),
                }
            }
            insist(|| writer.commit(batch.clone())).await;
        }
    };
    write_all(0..1000, Some("old")).await;
    let node = Node::join(options([&relay.endpoint])).await.unwrap();

    relay.set(Link::Cut);
    eventually("the node is stale", || node.status().is_stale()).await;
    let (version, revision) = (node.snapshot().version(), node.status().revision());
    write_all(0..300, None).await;
    write_all(300..600, Some("new")).await;
    write_all(1000..1500, Some("new")).await;
    compact(&cluster, writer.status().revision()).await;
    assert_eq!(node.status().revision(), revision);

    let observer = Observer::start(&node, move |snapshot| {
        let seen = (snapshot.version() - version, snapshot.len());
        assert!(seen == (0, 1000) || seen == (1, 1200), "{seen:?}");
    });
    relay.set(Link::Open);
    eventually("the node is current", || !node.status().is_stale()).await;
    observer.finish();
    assert_eq!(table(&node), table(&writer));

    insist(|| bystander.bind("after", "q")).await;
    eventually("it follows again", || node.has_match("after").unwrap()).await;
}

#[tokio::test]
async fn an_unbind_at_exactly_the_compacted_revision_is_not_missed() {
    let cluster = Cluster::start(1).await;
    let writer = join(&cluster, 0).await;
    writer.bind("a", "q").await.unwrap();
    let relay = Relay::to(cluster.port(0)).await;
    let node = Node::join(options([&relay.endpoint])).await.unwrap();

    relay.set(Link::Cut);
    eventually("the node is stale", || node.status().is_stale()).await;
    let unbound = writer.unbind("a", "q").await.unwrap();
    assert_eq!(unbound.revision(), node.status().revision() + 1);
    compact(&cluster, unbound.revision()).await;
    relay.set(Link::Open);

    eventually("the node is current", || !node.status().is_stale()).await;
    assert!(node.snapshot().is_empty());
}

#[tokio::test]
async fn a_timed_out_write_says_its_outcome_is_unknown_and_the_node_moves_on() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let endpoints = [relay.endpoint.clone(), cluster.endpoint(0)];
    let node = Node::join(options(endpoints).with_timeout(SHORT_TIMEOUT)).await;
    let node = node.unwrap();
    insist(|| node.bind("earlier", "q")).await;

    relay.set(Link::Muted);
    let error = node.bind("a", "q").await.unwrap_err();
    assert!(matches!(error, Error::OutcomeUnknown { .. }), "{error}");
    assert_eq!(
        error.to_string(),
        "the outcome of the write is unknown, it may or may not take effect: timed out after 2s"
    );
    // It did take effect, as the node learns once it gives up on the silent endpoint.
    eventually("the bind shows", || node.has_match("a").unwrap()).await;
}

#[tokio::test]
async fn a_cluster_put_back_to_an_earlier_state_is_reloaded() {
    let mut cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    node.bind("kept", "q").await.unwrap();
    cluster.back_up().await;
    insist(|| node.bind("lost", "q")).await;

    cluster.restore().await;
    eventually("the node has gone back", || !node.has_match("lost").unwrap()).await;
    assert!(node.has_match("kept").unwrap());
}

#[tokio::test]
async fn a_large_table_joins_over_a_slow_link() {
    let cluster = Cluster::start(1).await;
    let writer = join(&cluster, 0).await;
    // The small bindings come first, so the page that meets the large ones is sized for small.
    bind_numbered(&writer, 0..300, "a", "", Lifetime::Durable).await;
    for first in (0..200).step_by(10) {
        let value = "v".repeat(100_000);
        bind_numbered(&writer, first..first + 10, "b", &value, Lifetime::Durable).await;
    }
    let relay = Relay::to(cluster.port(0)).await;
    relay.set(Link::Slow(2_000_000));

    let joining = Node::join(Options::new([&relay.endpoint], PREFIX));
    let node = tokio::time::timeout(2 * PATIENCE, joining).await.unwrap().unwrap();
    assert_eq!(node.snapshot().len(), 500);
    assert!(table(&node) == table(&writer));
}

#[tokio::test]
async fn a_join_passes_over_a_learner() {
    let mut cluster = Cluster::start(1).await;
    let learner = cluster.add_learner().await;
    let alone = options([cluster.endpoint(learner)]).with_timeout(SHORT_TIMEOUT);
    let error = Node::join(alone).await.unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");

    let node = join(&cluster, learner).await;
    node.bind("a", "q").await.unwrap();
    assert_eq!(routed(&node, "a"), ["q"]);
}

#[test]
fn a_node_whose_runtime_has_gone_refuses_to_route() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let cluster = runtime.block_on(Cluster::start(1));
    let node = runtime.block_on(join(&cluster, 0));
    // Spawning also shows that a write can move between threads.
    let writer = node.clone();
    let bind = runtime.spawn(async move {
        writer.join_group("a", "crew", "old", "", Lifetime::Durable).await?;
        tokio::select! {
            moved = writer.transfer("old", "q") => moved,
            _ = writer.all_lapsed() => unreachable!(),
        }
    });
    runtime.block_on(bind).unwrap().unwrap();

    drop(runtime);
    assert!(matches!(node.status().cause(), Some(Error::Stopped)));
    assert!(matches!(node.route("a"), Err(topicswap::Error::Stopped { .. })));
}
