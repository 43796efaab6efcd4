//! End to end: `examples/nats_server.rs` beside nats-server, driven by one client on loopback.
//! `nats-server` must be on the `PATH`.
//!
//! Both servers hold the tenants workload and take turns, first quiet and then during a storm of
//! subscriptions. Every turn checks that each delivery arrived.

mod connection;
mod publisher;
mod server;
mod storm;
mod subscribers;

use std::time::Duration;

use topicswap::bench::Contender;
use topicswap::bench::unstable::take_turns;
use topicswap::{Dialect, Router};

use crate::support::case::Case;
use crate::support::report::{NANOS, PER_SECOND, Report};
use publisher::{Message, Publisher};
use server::Server;
use storm::during_storm;
use subscribers::Subscribers;

const ROUNDS: usize = 5;
const TRIAL: Duration = Duration::from_secs(1);
/// Messages a second while latency is measured: well below what either can take, even in a storm.
const OFFERED: u32 = 5_000;
/// Subscribes and unsubscribes a second, asked of the storm.
const STORM: u32 = 20_000;

pub fn end_to_end(case: &Case, report: &mut Report) {
    let workload = case.workload();
    // Tenants has `#` only last, and no key that stops short of it.
    let text = |text: &[u8]| String::from_utf8_lossy(text).replace('#', ">");
    let table = Vec::from_iter(workload.bindings.iter().map(|(pattern, _)| text(pattern)));
    let churn = Vec::from_iter(workload.churn.iter().map(text));
    // NATS delivers once for each subscription, so each is a destination of its own.
    let oracle: Router<u32> =
        Router::with_bindings(Dialect::Nats, table.iter().map(String::as_bytes).zip(0..));
    let fan_out = |key| oracle.route(key).unwrap().len() as u64;
    let messages =
        workload.keys.iter().map(|key| Message { subject: text(key), fan_out: fan_out(key) });
    let messages = Vec::from_iter(messages);

    let servers =
        [Server::nats_server().expect("nats-server is on the PATH"), Server::example().unwrap()];
    let [mut other, mut ours] = servers.each_ref().map(|&Server { address, .. }| {
        let subscribers = Subscribers::subscribe(address, &table).unwrap();
        let (mut publisher, churn) =
            (Publisher::connect(address, &messages, subscribers).unwrap(), &churn);
        move || {
            [0, STORM].map(|rate| {
                let (deliveries, flat_out) =
                    during_storm(address, churn, rate, || publisher.flat_out(TRIAL)).unwrap();
                let ([p50, p99], paced) =
                    during_storm(address, churn, rate, || publisher.paced(OFFERED, TRIAL)).unwrap();
                [deliveries, p50, p99, flat_out, paced]
            })
        }
    });
    let turns = take_turns(ROUNDS, [&mut ours, &mut other]);

    let figures = [
        ("deliveries, flat out", PER_SECOND),
        ("latency, p50", NANOS),
        ("latency, p99", NANOS),
        ("changes achieved, flat out", PER_SECOND),
        ("changes achieved, paced", PER_SECOND),
    ];
    for (storm, (name, figures)) in
        [("quiet", &figures[..3]), ("storm", &figures)].iter().enumerate()
    {
        for (at, (figure, unit)) in figures.iter().enumerate() {
            let samples =
                turns.each_ref().map(|it| Vec::from_iter(it.iter().map(|it| it[storm][at])));
            report.ratio(&format!("{name}: {figure}"), *unit, samples);
        }
    }
}
