//! Tables that earlier releases wrote. Every later build opens them whole, and writes them alike.

use std::collections::BTreeSet;

use etcd_client::{Client, GetOptions, LeaseGrantOptions, PutOptions};
use serde::Deserialize;
use topicswap::etcd::Lifetime::{Durable, Leased};
use topicswap::etcd::{self, Batch, Options};
use topicswap::{Config, Dialect};

use super::cluster::Cluster;
use super::support::*;

/// A line of `tests/data/etcd_format_1*.jsonl`.
#[derive(Deserialize)]
struct Recording {
    dialect: String,
    /// Bytes and words, unless they are the dialect's defaults.
    limits: Option<(u16, u16)>,
    prefix: String,
    /// Key, value and lease.
    keys: Vec<(String, String, i64)>,
    /// Pattern, destination and value, and then the group of a membership.
    bindings: Vec<Vec<String>>,
}

/// In a recording, each character stands for one byte.
fn bytes(text: &str) -> Vec<u8> {
    text.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

/// The keys and values of the bindings.
async fn binding_keys(client: &mut Client, prefix: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut answer = client.get(prefix, Some(GetOptions::new().with_prefix())).await.unwrap();
    let entries = answer.take_kvs().into_iter().map(|entry| entry.into_key_value());
    let others = ["sync", "lease/", "owner/", "format"]
        .map(|name| format!("{}/{name}", prefix.trim_end_matches('/')));
    entries.filter(|(key, _)| !others.iter().any(|name| key.starts_with(name.as_bytes()))).collect()
}

#[tokio::test]
async fn tables_from_b156071_open_whole_and_are_written_alike() {
    check_recordings(include_str!("../data/etcd_format_1.jsonl")).await;
}

#[tokio::test]
async fn tables_from_967a6af_open_whole_and_are_written_alike() {
    check_recordings(include_str!("../data/etcd_format_1_limits.jsonl")).await;
}

#[tokio::test]
async fn tables_from_3c59786_open_whole_and_are_written_alike() {
    check_recordings(include_str!("../data/etcd_format_1_groups.jsonl")).await;
}

async fn check_recordings(file: &str) {
    let cluster = Cluster::start(1).await;
    let mut client = cluster.client(0).await;
    let lines: Vec<_> = file.lines().collect();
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
        let config = recording.limits.map_or(Config::new(dialect), |(bytes, words)| {
            Config::new(dialect).with_max_bytes(bytes).with_max_words(words)
        });
        let options = Options::new([cluster.endpoint(0)], prefix).with_config(config);
        let options = options.with_timeout(PATIENCE);
        let node = etcd::Node::<Vec<u8>>::join(options.clone()).await.unwrap();
        node.sync().await.unwrap();
        let expected: BTreeSet<Vec<_>> = recording
            .bindings
            .iter()
            .map(|parts| parts.iter().map(|p| bytes(p)).collect())
            .collect();
        let found = || -> BTreeSet<Vec<_>> {
            let snapshot = node.snapshot();
            let found = snapshot.bindings().map(|one| {
                let parts = [
                    one.pattern().as_bytes().to_vec(),
                    one.destination().clone(),
                    one.value().to_vec(),
                ];
                parts.into_iter().chain(one.group().map(Into::into)).collect()
            });
            found.collect()
        };
        assert!(found() == expected, "{dialect}");
        assert_eq!(node.skipped_keys(), []);
        let released = binding_keys(&mut client, prefix).await;
        assert_eq!(released.len(), expected.len());

        // Using what is new changes no key but the format record, which a release then refuses.
        node.join_group("jobs", "crew", "member", "", Leased).await.unwrap();
        node.unbind_all("member").await.unwrap();
        assert!(binding_keys(&mut client, prefix).await == released, "{dialect}");
        let (key, record, _) =
            recording.keys.iter().find(|(key, ..)| key.ends_with("/format")).unwrap();
        let upgraded = format!("{} groups owners", record.trim_end_matches(" groups"));
        assert_eq!(
            client.get(bytes(key), None).await.unwrap().kvs()[0].value(),
            upgraded.as_bytes()
        );

        // A transfer knows which of the release's bindings are leased, and so `leave` takes them.
        for destination in expected.iter().map(|parts| &parts[1]).collect::<BTreeSet<_>>() {
            node.transfer(destination.clone(), destination.clone()).await.unwrap();
        }
        assert!(found() == expected, "{dialect}");
        node.leave().await.unwrap();
        let is_durable =
            |key: &[u8]| recording.keys.iter().any(|at| bytes(&at.0) == key && at.2 == 0);
        let durable: Vec<_> = released.iter().filter(|(key, _)| is_durable(key)).cloned().collect();
        assert!(binding_keys(&mut client, prefix).await == durable, "{dialect}");

        // Each can be removed, and written again unless it is a pattern that is now refused.
        let node = etcd::Node::<Vec<u8>>::join(options).await.unwrap();
        let (mut unbinds, mut binds) = (Batch::new(), Batch::new());
        let is_refused = |text: &[u8]| text.windows(7).any(|bytes| bytes == b"$share/");
        for parts in &expected {
            let (pattern, to, value) = (&parts[0], &parts[1][..], &parts[2]);
            let group = parts.get(3).map(|name| str::from_utf8(name).unwrap());
            match group {
                Some(group) => unbinds.leave(pattern, group, to),
                None => unbinds.unbind(pattern, to),
            }
            match group {
                _ if is_refused(pattern) => assert!(node.bind(pattern, to).await.is_err()),
                Some(group) => binds.join(pattern, group, to, value, Durable),
                None => binds.bind_with(pattern, to, value, Durable),
            }
        }
        assert_eq!(node.commit(unbinds).await.unwrap().removed(), durable.len());
        node.commit(binds).await.unwrap();
        let allowed: Vec<_> = released.into_iter().filter(|(key, _)| !is_refused(key)).collect();
        assert!(binding_keys(&mut client, prefix).await == allowed, "{dialect}");
    }
}

#[tokio::test]
async fn a_stored_pattern_of_another_dialect_opens_and_can_be_moved_and_removed() {
    let cluster = Cluster::start(1).await;
    for (key, value) in [("/t/format", "topicswap/1 amqp"), ("/t/b/3:old/barn/+/camera", "")] {
        cluster.client(0).await.put(key, value, None).await.unwrap();
    }
    let node = join(&cluster, 0).await;
    assert!(node.bind("barn/+/camera", "q").await.is_err());
    node.transfer("old", "new").await.unwrap();
    assert_eq!(routed(&node, "barn/+/camera"), ["new"]);
    assert_eq!(node.unbind("barn/+/camera", "new").await.unwrap().removed(), 1);
}
