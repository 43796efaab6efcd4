//! Orders on a bus. A key is `order.ACTION.REGION`, and each team subscribes to what concerns it.
//!
//! ```sh
//! cargo run --example orders --features bus
//! ```

use std::thread;

use topicswap::bus::{Bus, Subscription};

const TEAMS: [(&str, &str); 3] =
    [("europe", "order.*.eu"), ("billing", "order.paid.*"), ("audit", "order.#")];

const KEYS: [&str; 5] =
    ["order.placed.eu", "order.paid.eu", "order.paid.us", "order.cancelled.us", "stock.low.eu"];

struct Order {
    number: u32,
}

/// Handles orders until the bus has gone, and gives a report.
fn work(team: &str, mut inbox: Subscription<Order>) -> String {
    let mut report = format!("{team} handled:");
    while let Some(message) = inbox.recv_blocking() {
        report += &format!("\n  {} {}", message.payload().number, message.key());
    }
    report
}

/// Publishes the orders, and gives each team's report.
pub fn run() -> Result<Vec<String>, topicswap::Error> {
    let (bus, mut teams) = (Bus::new(), Vec::new());
    for (team, pattern) in TEAMS {
        // Subscribe first, so that the team misses nothing while its thread starts.
        let inbox = bus.subscribe_blocking(pattern)?;
        teams.push(thread::spawn(move || work(team, inbox)));
    }

    for (number, key) in (1..).zip(KEYS) {
        bus.publish_blocking(key, Order { number })?;
    }

    // Each team finishes what it has, and then its subscription ends.
    drop(bus);
    Ok(teams.into_iter().map(|team| team.join().expect("a team does not panic")).collect())
}

fn main() -> Result<(), topicswap::Error> {
    println!("{}", run()?.join("\n"));
    Ok(())
}
