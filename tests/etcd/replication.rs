//! Healthy clusters: every node ends up with etcd's table.

use std::sync::{Arc, Weak};

use etcd_client::GetOptions;
use futures::future::join_all;
use topicswap::etcd::{Batch, Lifetime};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

#[tokio::test]
async fn concurrent_writers_converge_and_batches_are_seen_whole() {
    let (cluster, nodes) = three_by_three().await;
    // Every write treats `left.N` and `right.N` alike, so every snapshot must too.
    let observers = nodes.each_ref().map(|node| {
        Observer::start(node, |snapshot| {
            let side = |pattern: String| {
                let bindings = snapshot.bindings_at(pattern).unwrap();
                let pairs = bindings.map(|b| (b.destination().clone(), b.value().clone()));
                pairs.collect::<std::collections::BTreeMap<_, _>>()
            };
            for n in 0..4 {
                assert_eq!(side(format!("left.{n}")), side(format!("right.{n}")));
            }
        })
    });

    let writers = (0..9).map(|writer| {
        let node = &nodes[writer % 3];
        let mut rng = fastrand::Rng::with_seed(writer as u64);
        async move {
            for step in 0..60 {
                let (n, queue) = (rng.u8(..4), format!("q{}", rng.u8(..4)));
                let (choice, mut batch) = (rng.u8(..10), Batch::new());
                for pattern in [format!("left.{n}"), format!("right.{n}")] {
                    let value = format!("{writer}/{step}");
                    match choice {
                        0 => batch.unbind_all(&queue),
                        1..4 => batch.unbind(pattern, &queue),
                        4..7 => batch.bind_with(pattern, &queue, value, Lifetime::Leased),
                        _ => batch.bind_with(pattern, &queue, value, Lifetime::Durable),
                    }
                }
                let receipt = insist(|| node.commit(batch.clone())).await;
                assert!(node.status().revision() >= receipt.revision());
            }
        }
    });
    join_all(writers).await;
    insist(|| nodes[0].bind("last", "word")).await;

    // The latest claim gives a binding its value, unless it has a plain key.
    let keys = Some(GetOptions::new().with_prefix());
    let mut entries = cluster.client(0).await.get("/t/b/", keys).await.unwrap().take_kvs();
    entries.sort_by_key(|entry| (!entry.key().contains(&b'@'), entry.mod_revision()));
    let in_etcd: Table = (entries.iter())
        .map(|entry| {
            let (destination, pattern) = entry.key_str().unwrap()[7..].split_once('/').unwrap();
            let binding =
                [(pattern, '@'), (destination, '-')].map(|(text, end)| text.split(end).next());
            (binding.map(|text| text.unwrap().to_owned()).into(), entry.value_str().unwrap().into())
        })
        .collect();
    assert!(in_etcd.contains_key(&("last".into(), "word".into())));
    for node in &nodes {
        insist(|| node.sync()).await;
        assert_eq!(table(node), in_etcd);
    }
    observers.into_iter().for_each(Observer::finish);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_late_joiner_loads_100_000_bindings_at_one_revision() {
    const BINDINGS: usize = 100_000;
    let (cluster, nodes) = three_by_three().await;
    let loaders = nodes.iter().enumerate().map(async |(turn, node)| {
        for first in (0..BINDINGS).step_by(125).skip(turn).step_by(nodes.len()) {
            let mut batch = Batch::new();
            for n in first..first + 125 {
                batch.bind(format!("tenant{}.item{n}.#", n % 100), format!("q{}", n % 5000));
            }
            insist(|| node.commit(batch.clone())).await;
        }
    });
    join_all(loaders).await;

    // One binding keeps hopping between the first page and the last while the joiner reads.
    let hop = |from: &str, to: &str| {
        let mut batch = Batch::new();
        batch.unbind("token", from);
        batch.bind("token", to);
        let node = &nodes[0];
        insist(move || node.commit(batch.clone()))
    };
    let (first_page, last_page) = ("a", "zzzzzzzzz");
    hop(last_page, first_page).await;
    let hopping = async {
        loop {
            hop(first_page, last_page).await;
            hop(last_page, first_page).await;
        }
    };
    let late = tokio::select! {
        node = join(&cluster, 1) => node,
        never = hopping => never,
    };

    assert_eq!(late.snapshot().len(), BINDINGS + 1);
    assert_eq!(routed(&late, "token").len(), 1);
    for n in 0..BINDINGS {
        let key = format!("tenant{}.item{n}.created", n % 100);
        assert_eq!(routed(&late, &key), [format!("q{}", n % 5000)]);
    }
    insist(|| nodes[2].unbind_all("q0")).await;
    eventually("the joiner follows", || late.snapshot().len() == BINDINGS + 1 - 20).await;
}

#[tokio::test]
async fn a_join_commits_page_by_page() {
    let cluster = Cluster::start(1).await;
    let writer = join(&cluster, 0).await;
    bind_numbered(&writer, 0..1000, "q", "v", Lifetime::Durable).await;
    let node = join(&cluster, 0).await;
    assert!(node.snapshot().version() > 1, "the table was held back for one commit");
    assert_eq!(table(&node), table(&writer));
}

#[tokio::test]
async fn a_write_that_changes_nothing_still_waits_for_what_came_before() {
    let cluster = Cluster::start(1).await;
    let (writer, reader) = (join(&cluster, 0).await, join(&cluster, 0).await);
    let mut neighbour = cluster.client(0).await;
    for _ in 0..20 {
        let bound = writer.bind("a", "q").await.unwrap();
        // A revision that no watch on the prefix will ever deliver.
        neighbour.put("/elsewhere", "", None).await.unwrap();
        let synced = reader.sync().await.unwrap();
        assert!(synced.revision() > bound.revision());
        assert_eq!(routed(&reader, "a"), ["q"]);

        assert_eq!(writer.unbind("a", "q").await.unwrap().removed(), 1);
        neighbour.put("/elsewhere", "", None).await.unwrap();
        assert_eq!(reader.unbind("a", "q").await.unwrap().removed(), 0);
        assert!(!reader.has_match("a").unwrap());
    }
}

#[tokio::test]
async fn a_node_is_current_only_once_it_has_caught_up() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let node = Node::join(options([&relay.endpoint])).await.unwrap();
    let writer = join(&cluster, 0).await;

    relay.set(Link::Cut);
    eventually("the node is stale", || node.status().is_stale()).await;
    // Together these pass gRPC's usual limit of 4 MiB a message.
    for n in 0..6 {
        let value = "v".repeat(1 << 20);
        let bind = writer.bind_with(format!("p.{n}"), "q", value, Lifetime::Durable);
        bind.await.unwrap();
    }
    writer.unbind("p.0", "q").await.unwrap();
    relay.set(Link::Open);

    eventually("the node is current", || !node.status().is_stale()).await;
    assert_eq!(node.snapshot().len(), 5);
    assert!(table(&node) == table(&writer));
    assert!(table(&join(&cluster, 0).await) == table(&writer));
}

#[tokio::test]
async fn large_values_that_are_replaced_or_removed_do_not_pile_up() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    // By slots, the large values are few beside these.
    for hundred in 0..20 {
        let mut batch = Batch::new();
        for n in 0..100 {
            batch.bind_with(format!("small.{hundred}.{n}"), "q", "v", Lifetime::Durable);
        }
        node.commit(batch).await.unwrap();
    }
    let large = "large".to_owned();
    let mut copies: Vec<Weak<[u8]>> = Vec::new();
    for patterns in [1, 60] {
        for round in 0..60 {
            let (pattern, value) = ((round % patterns).to_string(), vec![round; 100_000]);
            node.bind_with(pattern, &large, value, Lifetime::Durable).await.unwrap();
            let bound = node.all_bindings_of(&large);
            let value = &bound.iter().find(|it| it.value[0] == round).unwrap().value;
            copies.push(Arc::<[u8]>::downgrade(&value.clone().into()));
        }
        if patterns > 1 {
            node.unbind_all(&large).await.unwrap();
        }
        let kept = copies.iter().filter(|copy| copy.strong_count() > 0).count();
        assert!(kept < 20, "{kept} copies, over {patterns} patterns");
    }
}

#[tokio::test]
async fn changed_and_since_follow_another_node_even_across_a_reload() {
    let cluster = Cluster::start(1).await;
    let relay = Relay::to(cluster.port(0)).await;
    let (writer, follower) =
        (join(&cluster, 0).await, Node::join(options([&relay.endpoint])).await.unwrap());
    let mut seen = follower.snapshot();
    let mut next_interest = async || {
        let next = tokio::time::timeout(PATIENCE, follower.changed(&seen)).await.unwrap();
        let older = std::mem::replace(&mut seen, next);
        let difference = seen.since(&older).unwrap();
        let gained = difference.gained().map(|(pattern, _)| format!("+{pattern}"));
        let lost = difference.lost().map(|(pattern, _)| format!("-{pattern}"));
        gained.chain(lost).collect::<Vec<_>>()
    };

    let (interest, bound) = tokio::join!(next_interest(), writer.bind("order.#", "audit"));
    bound.unwrap();
    assert_eq!(interest, ["+order.#"]);

    cut_off(&relay, &follower).await;
    writer.unbind("order.#", "audit").await.unwrap();
    writer.bind("order.*.eu", "eu").await.unwrap();
    compact_everything(&cluster).await;
    relay.set(Link::Open);
    assert_eq!(next_interest().await, ["+order.*.eu", "-order.#"]);
    assert_eq!(follower.snapshot().covered_by("order.#").unwrap().count(), 1);
}
