//! What etcd costs: the time from a bind to its visibility on another node, the churn and table size
//! at which etcd becomes the limit, and how long the largest writes hold up the cluster. Starts three
//! members and the nodes on this machine.
//!
//!     cargo bench --features etcd --bench etcd [-- delay churn size large]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/etcd/cluster.rs"]
mod cluster;

use std::ops::Range;
use std::time::{Duration, Instant};

use cluster::Cluster;
use etcd_client::WatchOptions;
use futures::future::join_all;
use topicswap::Router;
use topicswap::bench::unstable::sprint;
use topicswap::etcd::{Batch, Lifetime, Options};

type Node = topicswap::etcd::Node<String>;

/// etcd's default `--quota-backend-bytes`.
const QUOTA_BYTES: f64 = (2u64 << 30) as f64;
const BATCH: usize = 128;
/// The binds that are timed one at a time, and the bindings of a large write.
const DELAYS: usize = 1_000;
const LARGE: usize = 6_000;

#[tokio::main]
async fn main() {
    // `cargo test` runs benchmarks too, unoptimised.
    if cfg!(debug_assertions) {
        return;
    }
    let named: Vec<_> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    for part in ["delay", "churn", "size", "large"] {
        if !named.is_empty() && !named.iter().any(|name| name == part) {
            continue;
        }
        let cluster = Cluster::start(3).await;
        let status = cluster.client(0).await.status().await.unwrap();
        println!("\n{part}: etcd {}, three members on loopback", status.version());
        match part {
            "delay" => latency(&cluster).await,
            "churn" => churn(&cluster, Duration::from_secs(5)).await,
            "size" => size(&cluster, &[10_000, 100_000, 300_000, 1_000_000]).await,
            _ => large(&cluster, LARGE).await,
        }
    }
}

async fn join(cluster: &Cluster, member: usize) -> Node {
    let options = Options::new(cluster.endpoints_from(member), "/bench/");
    let patient = options.with_timeout(Duration::from_secs(60));
    Node::join(patient).await.unwrap()
}

/// A node on each member, the leader's last.
async fn join_three(cluster: &Cluster) -> Vec<Node> {
    let leader = cluster.leader().await;
    join_all((1..=3).map(|offset| join(cluster, leader + offset))).await
}

fn binding(n: usize) -> (String, String) {
    let pattern = format!("tenant{}.device{n}.*.alert", n % 1000);
    (pattern, format!("queue-{}", n / 10))
}

fn binds(numbers: Range<usize>) -> Batch<String> {
    let mut batch = Batch::new();
    numbers.map(binding).for_each(|(pattern, destination)| batch.bind(pattern, destination));
    batch
}

fn chunks(numbers: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    numbers.clone().step_by(size).map(move |first| first..numbers.end.min(first + size))
}

async fn fill(node: &Node, numbers: Range<usize>) {
    const WRITERS: usize = 8;
    let writer = async |turn| {
        for chunk in chunks(numbers.clone(), BATCH).skip(turn).step_by(WRITERS) {
            node.commit(binds(chunk)).await.unwrap();
        }
    };
    join_all((0..WRITERS).map(writer)).await;
}

/// From the call to `bind` on one node until `reader` routes by it, polled about every 0.1 ms.
async fn time_to_visible(writer: &Node, reader: &Node, key: String) -> Duration {
    let (reader, pattern) = (reader.clone(), key.clone());
    let started = Instant::now();
    let seen = tokio::task::spawn_blocking(move || {
        while !reader.has_match(&key).unwrap() {
            assert!(started.elapsed().as_secs() < 120, "{key} never arrived");
            std::thread::sleep(Duration::from_micros(50));
        }
        started.elapsed()
    });
    writer.bind(pattern, "probe").await.unwrap();
    seen.await.unwrap()
}

/// The median and the 99th percentile, in milliseconds.
fn percentiles(mut samples: Vec<Duration>) -> [f64; 2] {
    samples.sort();
    [50, 99].map(|percent| samples[samples.len() * percent / 100].as_secs_f64() * 1e3)
}

async fn database_bytes(cluster: &Cluster) -> f64 {
    // etcd writes to its database in batches, every 100 ms.
    tokio::time::sleep(Duration::from_millis(300)).await;
    let status = cluster.client(0).await.status().await.unwrap();
    status.db_size() as f64
}

/// Both ends are on followers, the slowest path. The baseline has no topicswap in it.
async fn latency(cluster: &Cluster) {
    let nodes = join_three(cluster).await;
    let leader = cluster.leader().await;
    let mut putter = cluster.client((leader + 1) % 3).await;
    let mut watcher = cluster.client((leader + 2) % 3).await;
    let prefix = Some(WatchOptions::new().with_prefix());
    let mut watch = watcher.watch("/plain/", prefix).await.unwrap();
    watch.message().await.unwrap();

    let (mut plain, mut visible) = (Vec::new(), Vec::new());
    for n in 0..DELAYS {
        let started = Instant::now();
        let put = putter.put(format!("/plain/{n}"), "", None);
        let event = async { watch.message().await.map(|_| started.elapsed()) };
        plain.push(tokio::try_join!(put, event).unwrap().1);
        visible.push(time_to_visible(&nodes[0], &nodes[1], format!("idle.{n}")).await);
    }

    let ([median, tail], [plain_median, plain_tail]) = (percentiles(visible), percentiles(plain));
    let ratio = median / plain_median;
    println!("\n| idle cluster | median, ms | 99th percentile, ms | median over etcd's |");
    println!("|---|---|---|---|");
    println!("| etcd alone: put to watch event | {plain_median:.2} | {plain_tail:.2} | 1.00 |");
    println!("| bind to visible on another node | {median:.2} | {tail:.2} | {ratio:.2} |");
}

async fn churn(cluster: &Cluster, time: Duration) {
    let nodes = join_three(cluster).await;
    println!(
        "\n| writers | changes a write | changes/s | visible: median, ms | 99th percentile, ms \
         | one local writer is faster by |\n|---|---|---|---|---|---|"
    );
    let (bytes_before, mut all_changes) = (database_bytes(cluster).await, 0);
    for (writers, changes) in [(1, 1), (16, 1), (256, 1), (1, BATCH), (16, BATCH)] {
        let started = Instant::now();
        let tasks = (0..writers).map(|writer| {
            let own = writer * changes..(writer + 1) * changes;
            tokio::spawn(toggle(nodes[writer % 3].clone(), own, started + time))
        });
        let tasks: Vec<_> = tasks.collect();
        let mut delays = Vec::new();
        while delays.is_empty() || started.elapsed() < time {
            let key = format!("busy.{writers}.{changes}.{}", delays.len());
            delays.push(time_to_visible(&nodes[0], &nodes[1], key).await);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let done: usize = join_all(tasks).await.into_iter().map(Result::unwrap).sum();
        let rate = done as f64 / started.elapsed().as_secs_f64();
        all_changes += done;

        let [median, tail] = percentiles(delays);
        let ratio = local_rate(changes, time / 10) / rate;
        println!("| {writers} | {changes} | {rate:.0} | {median:.1} | {tail:.1} | {ratio:.0}x |");
    }
    let bytes_a_change = (database_bytes(cluster).await - bytes_before) / all_changes as f64;
    let unshared = unshared_rate(cluster, time).await;
    println!(
        "\netcd alone, with 256 writers and a request for each change, makes {unshared:.0} a second."
    );
    println!(
        "\nHistory takes {bytes_a_change:.0} bytes a change: \
         without compaction, 2 GiB is full after {:.0} million.",
        QUOTA_BYTES / bytes_a_change / 1e6
    );
}

/// Binds and unbinds the same bindings until the deadline, and returns the number of changes.
async fn toggle(node: Node, numbers: Range<usize>, deadline: Instant) -> usize {
    let (bind, mut unbind) = (binds(numbers.clone()), Batch::new());
    numbers.map(binding).for_each(|(pattern, destination)| unbind.unbind(pattern, destination));
    let mut changes = 0;
    while Instant::now() < deadline {
        node.commit(bind.clone()).await.unwrap();
        changes += bind.len() + node.commit(unbind.clone()).await.unwrap().removed();
    }
    changes
}

/// Changes a second that the same toggling achieves with plain requests, which nobody watches.
async fn unshared_rate(cluster: &Cluster, time: Duration) -> f64 {
    let clients = join_all((0..3).map(|member| cluster.client(member))).await;
    let started = Instant::now();
    let tasks = (0..256).map(|writer| {
        let (mut client, key) =
            (clients[writer % 3].clone(), format!("/plain/{}", binding(writer).0));
        tokio::spawn(async move {
            let mut changes = 0;
            while started.elapsed() < time {
                client.put(&*key, "", None).await.unwrap();
                changes += 1 + client.delete(&*key, None).await.unwrap().deleted();
            }
            changes
        })
    });
    let done: i64 = join_all(tasks).await.into_iter().map(Result::unwrap).sum();
    done as f64 / started.elapsed().as_secs_f64()
}

/// Changes a second that the same toggling achieves on a router with no etcd behind it.
fn local_rate(changes_a_write: usize, time: Duration) -> f64 {
    let router: Router<String> = Router::new();
    let bindings: Vec<_> = (0..changes_a_write).map(binding).collect();
    sprint(time, || {
        let (mut bind, mut unbind) = (topicswap::Batch::new(), topicswap::Batch::new());
        for (pattern, destination) in &bindings {
            bind.bind(pattern, destination.clone());
            unbind.unbind(pattern, destination.clone());
        }
        router.commit(bind).unwrap();
        router.commit(unbind).unwrap();
        2 * changes_a_write
    })
}

async fn size(cluster: &Cluster, sizes: &[usize]) {
    let writer = join(cluster, cluster.leader().await).await;
    println!(
        "\n| bindings | join, s | the same table built locally, s | etcd's database, MiB |\n\
         |---|---|---|---|"
    );
    let (mut filled, mut bytes) = (0, 0.0);
    for &size in sizes {
        fill(&writer, filled..size).await;
        filled = size;
        bytes = database_bytes(cluster).await;

        let started = Instant::now();
        let joiner = join(cluster, 1).await;
        let joined = started.elapsed().as_secs_f64();
        assert_eq!(joiner.snapshot().len(), size);

        let router: Router<String> = Router::new();
        let batch = (0..size).map(binding).collect();
        let started = Instant::now();
        router.commit(batch).unwrap();
        let built = started.elapsed().as_secs_f64();
        let mebibytes = bytes / f64::from(1 << 20);
        println!("| {size} | {joined:.2} | {built:.3} | {mebibytes:.0} |");
    }
    let bytes_a_binding = bytes / filled as f64;
    println!(
        "\nA binding takes {bytes_a_binding:.0} bytes: 2 GiB would hold {:.0} million, \
         with no history.",
        QUOTA_BYTES / bytes_a_binding / 1e6
    );
}

/// The bindings are leased and the user is not root, which is what costs etcd most. Another client
/// keeps writing meanwhile, and its longest wait bounds the time for which the cluster stood still.
async fn large(cluster: &Cluster, count: usize) {
    let mut bystander = cluster.enable_authentication("/bench/").await;
    let options = Options::new(cluster.endpoints_from(0), "/bench/");
    let options =
        options.with_credentials("writer", "hunter2").with_timeout(Duration::from_secs(60));
    let node = Node::join(options).await.unwrap();
    let to_one = |destination: &str, numbers: Range<usize>| {
        let mut batch = Batch::new();
        for n in numbers {
            batch.bind_with(format!("device{n}.*"), destination, [], Lifetime::Leased);
        }
        batch
    };
    for numbers in chunks(0..20 * count, count) {
        node.commit(to_one("many", numbers)).await.unwrap();
    }

    println!(
        "\n| write | bindings | its time, ms | another client's longest wait, ms |\n|---|---|---|---|"
    );
    let mut row = async |name: &str, bindings: usize, write: &dyn Fn(&mut Batch<String>)| {
        let (mut batch, mut longest) = (Batch::new(), Duration::ZERO);
        write(&mut batch);
        let (node, started) = (node.clone(), Instant::now());
        let writing =
            tokio::spawn(async move { node.commit(batch).await.map(|_| started.elapsed()) });
        while !writing.is_finished() {
            let asked = Instant::now();
            bystander.put("/elsewhere", "", None).await.unwrap();
            longest = longest.max(asked.elapsed());
        }
        let [own, longest] =
            [writing.await.unwrap().unwrap(), longest].map(|time| time.as_millis());
        println!("| {name} | {bindings} | {own} | {longest} |");
    };
    row("a batch of binds", count, &|batch| *batch = to_one("old", 0..count)).await;
    row("`transfer`", count, &|batch| batch.transfer("old", "new")).await;
    let replace = |batch: &mut Batch<String>| {
        batch.unbind_all("new");
        (count..2 * count - 1)
            .for_each(|n| batch.bind_with(format!("device{n}.*"), "new", [], Lifetime::Leased));
    };
    row("`unbind_all` and as many binds", count, &replace).await;
    row("`unbind_all`", 20 * count, &|batch| batch.unbind_all("many")).await;
    assert_eq!(node.snapshot().len(), count - 1);
}
