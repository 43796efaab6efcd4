//! Tables that the first release wrote. Every later build opens them whole, and writes them alike.

use std::collections::BTreeSet;

use etcd_client::{Client, DeleteOptions, GetOptions, LeaseGrantOptions, PutOptions};
use serde::Deserialize;
use topicswap::Dialect;
use topicswap::etcd::{Lifetime, Node, Options};

use super::cluster::Cluster;
use super::support::PATIENCE;

/// A line of `tests/data/etcd_format_1.jsonl`.
#[derive(Deserialize)]
struct Recording {
    dialect: String,
    prefix: String,
    /// Key, value and lease.
    keys: Vec<(String, String, i64)>,
    /// Pattern, destination and value.
    bindings: Vec<[String; 3]>,
}

/// In a recording, each character stands for one byte.
fn bytes(text: &str) -> Vec<u8> {
    text.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

/// The keys and values that last beyond a lease and a `sync()`.
async fn lasting_keys(client: &mut Client, prefix: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut answer = client.get(prefix, Some(GetOptions::new().with_prefix())).await.unwrap();
    let entries = answer.take_kvs().into_iter().map(|entry| entry.into_key_value());
    let passing = ["sync", "lease/"].map(|name| format!("{}/{name}", prefix.trim_end_matches('/')));
    entries
        .filter(|(key, _)| !passing.iter().any(|name| key.starts_with(name.as_bytes())))
        .collect()
}

#[tokio::test]
async fn format_1_opens_whole_and_is_written_alike() {
    let cluster = Cluster::start(1).await;
    let mut client = cluster.client(0).await;
    let lines: Vec<_> = include_str!("../data/etcd_format_1.jsonl").lines().collect();
    assert_eq!(lines.len(), 3);
    for (line, dialect) in lines.into_iter().zip([Dialect::Amqp, Dialect::Mqtt, Dialect::Nats]) {
        let recording: Recording = serde_json::from_str(line).unwrap();
        assert_eq!(recording.dialect, dialect.to_string());
        let leases: BTreeSet<_> = recording.keys.iter().map(|&(_, _, lease)| lease).collect();
        for lease in leases.into_iter().filter(|&lease| lease != 0) {
            client.lease_grant(3600, Some(LeaseGrantOptions::new().with_id(lease))).await.unwrap();
        }
        for (key, value, lease) in &recording.keys {
            let leased = Some(PutOptions::new().with_lease(*lease));
            client.put(bytes(key), bytes(value), leased).await.unwrap();
        }

        let prefix = recording.prefix.as_str();
        let options = Options::new([cluster.endpoint(0)], prefix).with_dialect(dialect);
        let options = options.with_timeout(PATIENCE);
        let node: Node<Vec<u8>> = Node::join(options.clone()).await.unwrap();
        node.sync().await.unwrap();
        let expected: BTreeSet<_> =
            recording.bindings.iter().map(|parts| parts.each_ref().map(|p| bytes(p))).collect();
        let snapshot = node.snapshot();
        let found = snapshot.bindings().map(|binding| {
            let pattern = binding.pattern().as_bytes().to_vec();
            [pattern, binding.destination().clone(), binding.value().to_vec()]
        });
        assert!(found.collect::<BTreeSet<_>>() == expected, "{dialect}");
        assert_eq!(node.skipped_keys(), []);
        node.leave().await.unwrap();

        let released = lasting_keys(&mut client, prefix).await;
        assert_eq!(released.len(), expected.len() + 1);
        client.delete(prefix, Some(DeleteOptions::new().with_prefix())).await.unwrap();
        let node: Node<Vec<u8>> = Node::join(options).await.unwrap();
        for [pattern, destination, value] in expected {
            node.bind_with(pattern, destination, value, Lifetime::Durable).await.unwrap();
        }
        assert!(lasting_keys(&mut client, prefix).await == released, "{dialect}");
    }
}
