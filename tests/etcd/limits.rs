//! A `Config`'s limits, on nodes that agree and nodes that do not.

use futures::future::join_all;
use topicswap::etcd::{Batch, Error, Lifetime, Options};
use topicswap::{Config, Dialect};

use super::cluster::Cluster;
use super::support::*;

async fn join_with(cluster: &Cluster, config: Config) -> Result<Node, Error> {
    Node::join(options([cluster.endpoint(0)]).with_config(config)).await
}

#[tokio::test]
async fn limits_on_patterns_belong_to_the_table() {
    let cluster = Cluster::start(1).await;
    let config = Config::new(Dialect::Amqp).with_max_bytes(1000).with_max_words(3);
    let node = join_with(&cluster, config.clone()).await.unwrap();
    let long = "x".repeat(1000);
    node.bind(&long, "q").await.unwrap();
    for refused in ["a.b.c.d", &"x".repeat(1001)] {
        assert!(matches!(node.bind(refused, "q").await, Err(Error::Pattern { .. })));
        assert!(node.route(refused).is_err());
    }
    let record = b"topicswap/1 amqp max-bytes=1000 max-words=3";
    assert_eq!(stored(&cluster).await[1], (b"/t/format".into(), record.into()));

    let error = join_with(&cluster, Config::default()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "the table in etcd allows patterns of 1000 bytes and 3 words, \
         and this node is set to 255 bytes and 256 words"
    );
    let Error::OtherLimits { stored, .. } = error else { panic!("{error}") };
    assert_eq!(routed(&join_with(&cluster, stored).await.unwrap(), &long), ["q"]);
    let error = join_with(&cluster, Config::new(Dialect::Nats)).await.unwrap_err();
    assert!(matches!(error, Error::OtherDialect { stored: Dialect::Amqp, .. }), "{error}");
}

#[tokio::test]
async fn nodes_that_read_and_cache_keys_differently_share_a_table() {
    let cluster = Cluster::start(1).await;
    let config = |allowed| {
        Config::new(Dialect::Mqtt).with_wildcards_in_keys(allowed).with_thread_cache(allowed)
    };
    let lenient = join_with(&cluster, config(true)).await.unwrap();
    let strict = join_with(&cluster, config(false)).await.unwrap();
    strict.bind("a/#", "q").await.unwrap();
    lenient.sync().await.unwrap();
    assert_eq!(routed(&lenient, "a/+"), ["q"]);
    assert!(strict.route("a/+").is_err());
    assert_eq!(format_record(&cluster).await, "topicswap/1 mqtt");
}

#[tokio::test]
async fn a_dialect_and_a_config_combine_in_either_order() {
    let cluster = Cluster::start(1).await;
    let (plain, config) = (options([cluster.endpoint(0)]), Config::default().with_max_words(3));
    let config = config.with_max_bindings(1);
    let combined: [Options; 3] = [
        plain.clone().with_config(config.clone()).with_dialect(Dialect::Mqtt),
        plain.clone().with_dialect(Dialect::Mqtt).with_config(config),
        plain
            .with_config(Config::new(Dialect::Nats).with_max_words(3).with_max_bindings(1))
            .with_dialect(Dialect::Mqtt),
    ];
    for options in combined {
        let node = Node::join(options).await.unwrap();
        assert_eq!(format_record(&cluster).await, "topicswap/1 mqtt max-bytes=65535 max-words=3");
        node.bind("a/+", "q").await.unwrap();
        assert!(matches!(node.bind("b/+", "q").await, Err(Error::TooManyBindings { .. })));
        assert!(node.route("a/+").is_err());
    }
}

#[tokio::test]
async fn symbols_belong_to_the_table() {
    let cluster = Cluster::start(1).await;
    let paths = Config::new(Dialect::Amqp).with_symbols(b'/', "*", "**").unwrap();
    let options = options([cluster.endpoint(0)]).with_config(paths.clone());
    let node = Node::join(options.with_dialect(Dialect::Amqp)).await.unwrap();
    node.bind_with("src/**/mod.rs", "q", "", Lifetime::Leased).await.unwrap();
    assert_eq!(format_record(&cluster).await, "topicswap/1 amqp separator=/ one=* many=** owners");

    let error = join_with(&cluster, Config::default()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "the table in etcd spells patterns with the separator `/` and the wildcards `*` and `**`, \
         and this node is set to the separator `.` and the wildcards `*` and `#`"
    );
    let Error::OtherSymbols { stored, .. } = error else { panic!("{error}") };
    assert_eq!(*stored, paths);
    assert_eq!(routed(&join_with(&cluster, *stored).await.unwrap(), "src/a/b/mod.rs"), ["q"]);
}

#[tokio::test]
async fn an_operator_changes_the_limits_by_rewriting_the_format_record() {
    let cluster = Cluster::start(1).await;
    let node = join(&cluster, 0).await;
    node.bind("a", "q").await.unwrap();
    node.bind("a.b.c", "q").await.unwrap();
    let config = Config::default().with_max_words(2);
    assert!(matches!(join_with(&cluster, config.clone()).await, Err(Error::OtherLimits { .. })));

    let record = "topicswap/1 amqp max-bytes=255 max-words=2";
    cluster.client(0).await.put("/t/format", record, None).await.unwrap();
    assert!(matches!(node.sync().await, Err(Error::OtherLimits { .. })));
    assert!(matches!(node.bind("b", "q").await, Err(Error::OtherLimits { .. })));
    assert_eq!(routed(&node, "a.b.c"), ["q"]);
    let restarted = join_with(&cluster, config).await.unwrap();
    assert_eq!((restarted.snapshot().len(), restarted.skipped_keys().len()), (1, 1));
}

#[tokio::test]
async fn a_limit_on_bindings_refuses_a_nodes_writes_and_hides_nothing() {
    let cluster = Cluster::start(1).await;
    let unlimited = join(&cluster, 0).await;
    let node = join_with(&cluster, Config::default().with_max_bindings(5)).await.unwrap();
    let outcomes = join_all((0..20).map(|n| node.bind(format!("p.{n}"), "q"))).await;
    let refusals: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert_eq!((refusals.len(), node.snapshot().len()), (15, 5));
    assert_eq!(
        refusals[0].to_string(),
        "the batch would leave 6 bindings, over this node's limit of 5"
    );

    bind_numbered(&unlimited, 0..10, "other", "", Lifetime::Durable).await;
    node.sync().await.unwrap();
    assert_eq!(node.snapshot().len(), 15);
    let error = node.bind("one.more", "q").await.unwrap_err();
    assert!(matches!(error, Error::TooManyBindings { bindings: 16, limit: 5, .. }), "{error}");

    // Over the limit, what does not grow the table is still allowed.
    node.bind_with("p.0", "q", "replaced", Lifetime::Durable).await.unwrap();
    let mut batch = Batch::new();
    batch.unbind_all("other");
    batch.unbind("p.1", "q");
    batch.bind("swapped", "q");
    node.commit(batch).await.unwrap();
    node.unbind("p.0", "q").await.unwrap();
    node.bind("one.more", "q").await.unwrap();
    assert_eq!(node.snapshot().len(), 5);
}

#[tokio::test]
async fn memberships_count_towards_the_limit_and_a_transfer_needs_no_room() {
    let cluster = Cluster::start(1).await;
    let node = join_with(&cluster, Config::default().with_max_bindings(201)).await.unwrap();
    bind_numbered(&join(&cluster, 0).await, 0..200, "large", "", Lifetime::Durable).await;
    node.join_group("a", "crew", "small", "", Lifetime::Durable).await.unwrap();
    node.join_group("a", "crew", "small", "replaced", Lifetime::Durable).await.unwrap();
    let error = node.join_group("a", "other", "small", "", Lifetime::Durable).await.unwrap_err();
    assert!(matches!(error, Error::TooManyBindings { bindings: 202, .. }), "{error}");
    for (old, count) in [("small", 1), ("large", 200)] {
        assert_eq!(node.transfer(old, "new").await.unwrap().removed(), count);
    }
}

#[tokio::test]
async fn a_limit_per_destination_refuses_a_nodes_writes_and_hides_nothing() {
    let cluster = Cluster::start(1).await;
    let config = Config::default().with_max_bindings_per_destination(3);
    let node = join_with(&cluster, config).await.unwrap();
    let outcomes = join_all((0..10).map(|n| node.bind(format!("p.{n}"), "q"))).await;
    assert_eq!(outcomes.iter().flatten().count(), 3);
    let mut batch = Batch::new();
    batch.bind("a", "other");
    batch.join("a", "crew", "q", "", Lifetime::Durable);
    assert_eq!(
        node.commit(batch).await.unwrap_err().to_string(),
        "the destination of operation 1 would have 4 bindings, \
         over this node's limit of 3 per destination"
    );

    let unlimited = join(&cluster, 0).await;
    for (old, count) in [("small", 4), ("large", 200)] {
        bind_numbered(&unlimited, 0..count, old, "", Lifetime::Durable).await;
        let error = node.transfer(old, "q").await.unwrap_err();
        let Error::TooManyBindingsPerDestination { bindings, .. } = error else {
            panic!("{error}")
        };
        node.sync().await.unwrap();
        assert_eq!((bindings, node.count_of(&old.into())), (count, count));
    }
    node.bind_with("p.0", "large", "replaced", Lifetime::Durable).await.unwrap();
    node.unbind("p.0", "q").await.unwrap();
    node.bind("one.more", "q").await.unwrap();
}
