//! What is stored in etcd. Tables outlive releases: these bytes may never change for version 1.

use etcd_client::GetOptions;
use topicswap::Dialect;
use topicswap::OwnedBinding;
use topicswap::etcd::{self, Error, Lifetime, Options};

use super::cluster::Cluster;
use super::support::*;

type ByteNode = etcd::Node<Vec<u8>>;

/// Pattern, destination, value and key, in key order.
const VERSION_1: [[&[u8]; 4]; 4] = [
    [b"", b"", b"", b"/t/b/0:/"],
    [b"order.*.eu", b"eu-billing", b"qos=1", b"/t/b/10:eu-billing/order.*.eu"],
    [b"\xff/.\0:.#", b"3:/\0\xfe", b"\0\xff", b"/t/b/5:3:/\0\xfe/\xff/.\0:.#"],
    [b"#", b"caf\xc3\xa9s", b"", b"/t/b/6:caf\xc3\xa9s/#"],
];

#[tokio::test]
async fn version_1_is_written_as_these_bytes() {
    let cluster = Cluster::start(1).await;
    let node = ByteNode::join(options([cluster.endpoint(0)])).await.unwrap();
    let mut expected = Vec::new();
    for [pattern, destination, value, key] in VERSION_1 {
        node.bind_with(pattern, destination, value, Lifetime::Durable).await.unwrap();
        expected.push((key.to_vec(), value.to_vec()));
    }
    write_elsewhere(&cluster).await;
    node.sync().await.unwrap();

    expected.push((b"/t/format".into(), b"topicswap/1 amqp".into()));
    expected.push((b"/t/sync".into(), vec![]));
    assert_eq!(stored(&cluster).await, expected);
}

#[tokio::test]
async fn leased_bindings_are_written_as_these_bytes_and_read_from_them() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    node.bind_with("order.#", "audit", "qos=1", Lifetime::Leased).await.unwrap();
    node.join_group("jobs.*", "crew", "audit", "", Lifetime::Leased).await.unwrap();

    let mut client = cluster.client(0).await;
    let id = client.leases().await.unwrap().leases()[0].id();
    let expected = [
        (format!("/t/b/5:audit-14:.4:crew/jobs.*@{id:016x}"), "", 0),
        (format!("/t/b/5:audit-8:/order.#@{id:016x}"), "qos=1", 0),
        ("/t/format".into(), "topicswap/1 amqp groups owners", 0),
        (format!("/t/lease/{id:016x}"), "", id),
        (format!("/t/owner/{id:016x}"), "keep=300", 0),
    ];
    let all = client.get(PREFIX, Some(GetOptions::new().with_prefix())).await.unwrap();
    let found = all
        .kvs()
        .iter()
        .map(|at| (at.key_str().unwrap().into(), at.value_str().unwrap(), at.lease()));
    assert_eq!(found.collect::<Vec<_>>(), expected);

    let reader = join(&cluster, 0).await;
    assert_eq!((table(&reader), reader.skipped_keys()), (table(&node), vec![]));
    assert_eq!(reader.snapshot().len(), 2);
}

#[tokio::test]
async fn version_1_is_read_from_these_bytes() {
    let cluster = Cluster::start(1).await;
    let mut client = cluster.client(0).await;
    for (key, value) in
        [("/t/format", "topicswap/1 amqp"), ("/t/lease/00000000000000ff", ""), ("/t/sync", "")]
    {
        client.put(key, value, None).await.unwrap();
    }
    for [_, _, value, key] in VERSION_1 {
        client.put(key, value, None).await.unwrap();
    }

    let node = ByteNode::join(options([cluster.endpoint(0)])).await.unwrap();
    assert_eq!(node.snapshot().len(), VERSION_1.len());
    assert_eq!(node.skipped_keys(), []);
    for [pattern, destination, value, _] in VERSION_1 {
        let [OwnedBinding { pattern: found, value: kept, .. }] =
            &node.all_bindings_of(&destination.to_vec())[..]
        else {
            panic!("not one binding for {destination:?}");
        };
        assert_eq!((found.as_bytes(), &**kept), (pattern, value));
    }
}

#[tokio::test]
async fn a_membership_is_written_as_these_bytes_and_read_from_them() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    node.join_group("jobs.*", "équipe/1", "ann", "qos=1", Lifetime::Durable).await.unwrap();
    let expected =
        [("/t/b/3:ann.9:équipe/1/jobs.*", "qos=1"), ("/t/format", "topicswap/1 amqp groups")];
    assert_eq!(stored(&cluster).await, expected.map(|(key, value)| (key.into(), value.into())));

    let membership = (("jobs.* in équipe/1".into(), "ann".into()), "qos=1".into());
    assert_eq!(table(&join(&cluster, 0).await), [membership].into());
}

#[tokio::test]
async fn each_prefix_is_a_table_with_one_dialect() {
    let cluster = Cluster::start(1).await;
    let join = |prefix, dialect| {
        Node::join(Options::new([cluster.endpoint(0)], prefix).with_dialect(dialect))
    };
    let mqtt = join("app", Dialect::Mqtt).await.unwrap();
    let nats = join("app2", Dialect::Nats).await.unwrap();
    mqtt.bind("a/+", "q").await.unwrap();
    nats.bind("a.>", "q").await.unwrap();
    let mqtt = join("app/", Dialect::Mqtt).await.unwrap();
    assert!(mqtt.has_match("a/b").unwrap() && nats.has_match("a.b.c").unwrap());
    assert_eq!((mqtt.snapshot().len(), mqtt.skipped_keys()), (1, vec![]));

    let mut client = cluster.client(0).await;
    for (key, record) in [("app/format", b"topicswap/1 mqtt"), ("app2/format", b"topicswap/1 nats")]
    {
        let answer = client.get(key, None).await.unwrap();
        assert_eq!(answer.kvs()[0].value(), record);
    }
    assert_eq!(
        join("app", Dialect::Amqp).await.unwrap_err().to_string(),
        "the table in etcd holds MQTT patterns, and this node is set to AMQP"
    );
}

#[tokio::test]
async fn a_newer_format_is_refused_by_joiners_and_by_running_nodes() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    node.bind("a", "q").await.unwrap();
    let mut client = cluster.client(0).await;
    let newer = client.put("/t/format", "topicswap/2 amqp", None);
    newer.await.unwrap();
    client.delete("/t/b/1:q/a", None).await.unwrap();

    let message = r#"the table in etcd has the format "topicswap/2 amqp", and this release reads "topicswap/1 amqp""#;
    assert_eq!(node.bind("b", "q").await.unwrap_err().to_string(), message);
    let joiner = Node::join(options([cluster.endpoint(0)])).await;
    assert_eq!(joiner.unwrap_err().to_string(), message);
    let status = node.status();
    assert!(matches!(status.cause(), Some(Error::UnknownFormat { .. })));
    assert_eq!(routed(&node, "a"), ["q"]);
    assert_eq!(stored(&cluster).await.len(), 1, "nothing was written");
}

#[tokio::test]
async fn foreign_keys_are_skipped_and_reported() {
    let cluster = Cluster::start(1).await;
    let watcher = join(&cluster, 0).await;
    let mut client = cluster.client(0).await;
    let too_long = [&b"/t/b/1:q/"[..], &[b'x'; 256]].concat();
    let foreign: [&[u8]; 4] = [b"/t/b/01:q/a", &too_long, b"/t/b/1:\xff/a", b"/t/notes\x1b"];
    for key in foreign {
        client.put(key, "", None).await.unwrap();
    }
    watcher.bind("a", "real").await.unwrap();

    for node in [&watcher, &join(&cluster, 0).await] {
        assert_eq!(node.snapshot().len(), 1);
        assert!(!node.status().is_stale());
        let skipped = node.skipped_keys();
        assert!(skipped.iter().map(|key| key.key()).eq(foreign));
        assert!(skipped[1].to_string().contains("invalid pattern"));
        assert_eq!(
            [skipped[2].to_string(), skipped[3].to_string()],
            [
                r#"skipped "/t/b/1:\xff/a": destination is not UTF-8"#,
                r#"skipped "/t/notes\x1b": not a topicswap key"#
            ]
        );
    }

    for key in foreign {
        client.delete(key, None).await.unwrap();
    }
    watcher.sync().await.unwrap();
    assert_eq!(watcher.skipped_keys(), []);
    assert_eq!(routed(&watcher, "a"), ["real"]);
}
