//! What the tests share. They wait for conditions, never for a fixed time, so load only slows them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use etcd_client::{CompactionOptions, GetOptions};
use topicswap::Snapshot;
use topicswap::etcd::{Batch, Error, Lifetime, Options, Receipt, Value};

use super::cluster::Cluster;
use super::relay::{Link, Relay};

pub type Node = topicswap::etcd::Node<String>;
/// Values by pattern and destination. A membership's pattern is written `<pattern> in <group>`.
pub type Table = BTreeMap<(String, String), String>;

pub const PREFIX: &str = "/t/";
pub const PATIENCE: Duration = Duration::from_secs(60);
/// For tests that wait for a time-out to happen.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

pub fn options(endpoints: impl IntoIterator<Item = impl Into<String>>) -> Options {
    Options::new(endpoints, PREFIX).with_timeout(Duration::from_secs(20))
}

pub async fn join(cluster: &Cluster, member: usize) -> Node {
    let options = options(cluster.endpoints_from(member));
    Node::join(options).await.unwrap()
}

/// Three members, with a node on each.
pub async fn three_by_three() -> (Cluster, [Node; 3]) {
    let cluster = Cluster::start(3).await;
    let (a, b, c) = tokio::join!(join(&cluster, 0), join(&cluster, 1), join(&cluster, 2));
    (cluster, [a, b, c])
}

pub async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Repeats a write that is safe to repeat, through elections and time-outs.
pub async fn insist<F: Future<Output = Result<Receipt, Error>>>(write: impl Fn() -> F) -> Receipt {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match write().await {
            Ok(receipt) => return receipt,
            Err(error) => assert!(is_transient(&error) && Instant::now() < deadline, "{error}"),
        }
    }
}

pub fn is_transient(error: &Error) -> bool {
    matches!(
        error,
        Error::Unavailable { .. } | Error::OutcomeUnknown { .. } | Error::NotYetVisible { .. }
    )
}

pub fn routed(node: &Node, key: &str) -> Vec<String> {
    let mut destinations: Vec<_> = node.route(key).unwrap().iter().cloned().collect();
    destinations.sort();
    destinations
}

pub fn table(node: &Node) -> Table {
    table_of(&node.snapshot())
}

pub fn table_of(
    snapshot: &Snapshot<String, impl AsRef<[u8]> + Clone + Send + Sync + 'static>,
) -> Table {
    let entries = snapshot.bindings().map(|binding| {
        let group = binding.group().map_or(String::new(), |name| format!(" in {name}"));
        let key = (format!("{}{group}", binding.pattern()), binding.destination().clone());
        (key, String::from_utf8(binding.value().as_ref().to_vec()).unwrap())
    });
    entries.collect()
}

pub async fn format_record(cluster: &Cluster) -> String {
    let answer = cluster.client(0).await.get(format!("{PREFIX}format"), None).await.unwrap();
    answer.kvs()[0].value_str().unwrap().into()
}

/// Every key and value under the prefix, read without a node.
pub async fn stored(cluster: &Cluster) -> Vec<(Vec<u8>, Vec<u8>)> {
    let everything = Some(GetOptions::new().with_prefix());
    let answer = cluster.client(0).await.get(PREFIX, everything).await;
    let entries = answer.unwrap().take_kvs().into_iter();
    entries.map(|entry| entry.into_key_value()).collect()
}

/// Binds `p.<n>` for each of `numbers`, 1,000 to a batch unless the value is too large for that.
pub async fn bind_numbered(
    node: &Node,
    numbers: Range<usize>,
    destination: &str,
    value: &str,
    lifetime: Lifetime,
) {
    for chunk in numbers.collect::<Vec<_>>().chunks((1_000_000 / (value.len() + 1)).clamp(1, 1000))
    {
        let mut batch = Batch::new();
        for n in chunk {
            batch.bind_with(format!("p.{n}"), destination, value, lifetime);
        }
        insist(|| node.commit(batch.clone())).await;
    }
}

pub async fn cut_off(relay: &Relay, node: &Node) {
    relay.set(Link::Cut);
    eventually("the node is stale", || node.status().is_stale()).await;
}

/// Makes a revision that no watch on the prefix delivers, as another user of etcd would.
pub async fn write_elsewhere(cluster: &Cluster) -> u64 {
    let answer = cluster.client(0).await.put("/elsewhere", "", None).await.unwrap();
    answer.header().unwrap().revision() as u64
}

pub async fn compact(cluster: &Cluster, revision: u64) {
    let physically = Some(CompactionOptions::new().with_physical());
    let mut client = cluster.client(0).await;
    client.compact(revision as i64, physically).await.unwrap();
}

/// Leaves no trace of any event so far, and returns the one revision that is left.
pub async fn compact_everything(cluster: &Cluster) -> u64 {
    let revision = write_elsewhere(cluster).await;
    compact(cluster, revision).await;
    revision
}

/// Has the effect of an expiry, without the wait.
pub async fn revoke_every_lease(cluster: &Cluster) {
    let mut client = cluster.client(0).await;
    for lease in client.leases().await.unwrap().leases() {
        client.lease_revoke(lease.id()).await.unwrap();
    }
}

/// Waits until etcd has just these keys under the prefix, apart from `format` and `sync`.
pub async fn until_stored(cluster: &Cluster, expected: &[&str]) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let keys =
            stored(cluster).await.into_iter().map(|(key, _)| String::from_utf8(key).unwrap());
        let keys: Vec<_> = keys.filter(|key| key != "/t/format" && key != "/t/sync").collect();
        if keys == expected {
            return;
        }
        assert!(Instant::now() < deadline, "etcd still has {:?}", &keys[..keys.len().min(5)]);
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// A node behind a relay with the pattern `a` leased to `gone` and `kept`, and another node.
pub struct Scene {
    pub cluster: Cluster,
    pub relay: Relay,
    pub owner: Node,
    pub other: Node,
}

impl Scene {
    pub async fn new(tune: impl Fn(Options) -> Options) -> Self {
        let cluster = Cluster::start(1).await;
        let relay = Relay::to(cluster.port(0)).await;
        let other = join(&cluster, 0).await;
        let options = options([&relay.endpoint]).with_lease_ttl(10 * PATIENCE);
        let owner = Node::join(tune(options)).await.unwrap();
        for destination in ["gone", "kept"] {
            insist(|| owner.bind_with("a", destination, "v", Lifetime::Leased)).await;
        }
        insist(|| owner.sync()).await;
        Self { cluster, relay, owner, other }
    }

    /// Cuts the owner off until its lease has expired.
    pub async fn outlast_the_lease(&self) {
        cut_off(&self.relay, &self.owner).await;
        revoke_every_lease(&self.cluster).await;
        self.other.sync().await.unwrap();
    }

    /// Where `a` is routed once both nodes are current.
    pub async fn reconnect(&self) -> Vec<String> {
        self.relay.set(Link::Open);
        insist(|| self.owner.sync()).await;
        self.other.sync().await.unwrap();
        assert!(table(&self.owner) == table(&self.other));
        routed(&self.owner, "a")
    }
}

/// A thread that checks snapshot after snapshot of one node.
pub struct Observer {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Observer {
    pub fn start(node: &Node, check: impl Fn(&Snapshot<String, Value>) + Send + 'static) -> Self {
        let (node, stop) = (node.clone(), Arc::new(AtomicBool::new(false)));
        let stopped = stop.clone();
        let thread = thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                check(&node.snapshot());
                thread::sleep(Duration::from_micros(200));
            }
            check(&node.snapshot());
        });
        Self { stop, thread }
    }

    pub fn finish(self) {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.join().expect("a snapshot failed its check");
    }
}
