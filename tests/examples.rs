//! The example servers, run as they are shipped, under real clients.

#[path = "../examples/mqtt_server/main.rs"]
#[expect(dead_code, reason = "its `main` listens on a fixed port")]
mod mqtt_server;
#[path = "../examples/nats_server.rs"]
#[expect(dead_code, reason = "its `main` listens on a fixed port")]
mod nats_server;

mod examples {
    mod mosquitto;
    mod mqtt;
    mod mqtt_client;
    mod mqtt_queues;
    mod mqtt_script;
    mod mqtt_sessions;
    mod mqtt_storm;
    mod mqtt_wire;
    mod nats;
}

use std::time::Duration;

/// Turns a hang into a failure.
async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("no answer in a minute")
}

async fn until(mut is_true: impl FnMut() -> bool) {
    in_time(async {
        while !is_true() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}
