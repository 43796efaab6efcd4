//! One timed run of one bus, from the first publish to the last receive.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::task::{self, JoinSet};
use topicswap::Router;

use super::buses::Bus;

/// The messages that a publisher sends before it lets its subscribers run.
pub const ROUND: usize = 2048;
/// Subscriptions that come and go in a second, under churn.
const CHURN: f64 = 10_000.0;

/// Subscriptions and keys, with `{}` for the name of a tenant.
pub struct Workload {
    pub tenants: usize,
    pub patterns: [&'static str; 4],
    pub keys: [&'static str; 4],
    /// What comes and goes, with `{id}` for a new number. No key matches it.
    pub passing: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum Receivers {
    /// Each publisher empties its subscribers' queues after each round. That times the bus alone.
    Polled,
    /// Each subscriber is a task, so the time includes waking and scheduling them.
    Tasks,
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub workload: &'a Workload,
    pub receivers: Receivers,
    pub publishers: usize,
    pub has_churn: bool,
}

/// One publisher's round of keys, and its subscribers with the messages that a round brings each.
struct Lane<B: Bus> {
    keys: Vec<B::Key>,
    inboxes: Vec<(B::Inbox, usize)>,
}

fn spelt<B: Bus>(text: &str) -> String {
    let [separator, one, many] = B::SYMBOLS;
    text.replace('.', separator).replace('*', one).replace('#', many)
}

/// The tenants are shared out among the publishers.
async fn lane<B: Bus>(bus: &B, setting: Setting<'_>, number: usize) -> Lane<B> {
    let for_tenants = |texts: [&str; 4]| -> Vec<String> {
        let tenants = (number..setting.workload.tenants).step_by(setting.publishers);
        let for_one = |tenant| texts.map(|it| it.replace("{}", &format!("shop{tenant}")));
        tenants.flat_map(for_one).collect()
    };
    let (patterns, keys) =
        (for_tenants(setting.workload.patterns), for_tenants(setting.workload.keys));
    let mut random = fastrand::Rng::with_seed(1);
    let round: Vec<_> = (0..ROUND).map(|_| random.choice(&keys).unwrap()).collect();

    // A bus that delivers less than this never finishes.
    let router = Router::<usize>::load(Default::default(), patterns.iter().zip(0..)).unwrap();
    let mut expected = vec![0; patterns.len()];
    for key in &round {
        router.route(key).unwrap().iter().for_each(|&subscriber| expected[subscriber] += 1);
    }
    let mut inboxes = Vec::new();
    for (pattern, messages) in patterns.iter().zip(expected) {
        inboxes.push((bus.subscribe(&spelt::<B>(pattern)).await, messages));
    }
    Lane { keys: round.iter().map(|key| B::key(&spelt::<B>(key))).collect(), inboxes }
}

async fn receive<B: Bus>(inbox: &mut B::Inbox, messages: usize) {
    for _ in 0..messages {
        B::receive(inbox).await;
    }
}

/// Gives the inboxes back, so that dropping them is not timed.
async fn run<B: Bus>(
    bus: Arc<B>,
    Lane { keys, mut inboxes }: Lane<B>,
    receivers: Receivers,
    rounds: usize,
) -> Vec<(B::Inbox, usize)> {
    let mut tasks = JoinSet::new();
    if let Receivers::Tasks = receivers {
        for (mut inbox, messages) in inboxes.drain(..) {
            tasks.spawn(async move {
                receive::<B>(&mut inbox, rounds * messages).await;
                (inbox, messages)
            });
        }
    }
    for _ in 0..rounds {
        for (key, payload) in keys.iter().zip(0..) {
            bus.publish(key, payload).await;
        }
        for (inbox, messages) in &mut inboxes {
            receive::<B>(inbox, *messages).await;
        }
        task::yield_now().await;
    }
    inboxes.extend(tasks.join_all().await);
    inboxes
}

async fn churn<B: Bus>(bus: &B, workload: &Workload, stop: &AtomicBool) {
    let start = Instant::now();
    for id in (0..).take_while(|_| !stop.load(Relaxed)) {
        let pattern = workload.passing.replace("{}", &format!("shop{}", id % workload.tenants));
        let pattern = spelt::<B>(&pattern.replace("{id}", &id.to_string()));
        bus.unsubscribe(bus.subscribe(&pattern).await).await;
        if id as f64 > CHURN * start.elapsed().as_secs_f64() {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Nanoseconds for each message, when each publisher sends so many rounds.
pub fn time<B: Bus>(runtime: &Runtime, setting: Setting<'_>, rounds: usize) -> f64 {
    let (bus, stop) = (Arc::new(B::default()), AtomicBool::new(false));
    let lanes =
        (0..setting.publishers).map(|number| runtime.block_on(lane(&*bus, setting, number)));
    let lanes: Vec<_> = lanes.collect();
    thread::scope(|scope| {
        if setting.has_churn {
            scope.spawn(|| runtime.block_on(churn(&*bus, setting.workload, &stop)));
        }
        let (start, mut publishers) = (Instant::now(), JoinSet::new());
        for lane in lanes {
            let publisher = run(bus.clone(), lane, setting.receivers, rounds);
            publishers.spawn_on(publisher, runtime.handle());
        }
        let _inboxes = runtime.block_on(publishers.join_all());
        let elapsed = start.elapsed();
        stop.store(true, Relaxed);
        elapsed.as_nanos() as f64 / (setting.publishers * rounds * ROUND) as f64
    })
}
