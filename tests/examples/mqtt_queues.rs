//! Full queues and old sessions in the MQTT server: a session that goes on has missed nothing.

use std::net::SocketAddr;
use std::time::Duration;

use rumqttc::Packet;
use tokio::time::timeout;

use super::mqtt_client::{start_broker, start_example};
use super::mqtt_wire::{Wire, describe, message};
use crate::mqtt_server::broker::{Broker, MAX_QUEUED};
use crate::mqtt_server::session::MAX_IN_FLIGHT;
use crate::until;

/// The messages that a client can be behind by, if it reads and never acknowledges.
const ROOM: usize = MAX_IN_FLIGHT + MAX_QUEUED;

/// Publishes so many numbered messages to `a` at QoS 1, and waits until the server has them.
async fn flood(server: SocketAddr, count: usize) -> Wire {
    let (mut writer, _) = Wire::connect(server, "writer", true).await;
    for number in 0..count {
        writer.publish("a", &number.to_string(), 1).await;
    }
    writer
}

async fn subscriber(server: SocketAddr, id: &str, is_clean: bool, filter: &str) -> Wire {
    let (mut client, _) = Wire::connect(server, id, is_clean).await;
    client.subscribe(filter, 1).await;
    client
}

#[tokio::test]
async fn a_publisher_is_not_acknowledged_until_a_slow_client_has_room() {
    let (server, _) = start_example().await;
    let mut slow = subscriber(server, "slow", false, "a").await;
    let mut writer = flood(server, ROOM).await;
    writer.subscribe("b", 1).await;
    writer.send(Packet::Publish(message("a", &ROOM.to_string(), 1, 1))).await;
    assert!(timeout(Duration::from_millis(200), writer.next()).await.is_err());

    // Others go on meanwhile, and the one that waits still gets its own messages.
    Wire::connect(server, "other", true).await.0.publish("b", "x", 1).await;
    assert_eq!(describe(&writer.next_message().await), "b x q1");

    for number in 0..=ROOM {
        assert_eq!(slow.accept().await, format!("a {number} q1"));
    }
    assert!(matches!(writer.next().await, Some(Packet::PubAck(_))));
}

#[tokio::test]
async fn a_session_that_makes_no_room_is_ended() {
    let (server, broker) =
        start_broker(Broker::new(None), |it| it.patience = Duration::from_millis(50)).await;
    let clean = subscriber(server, "clean", true, "a").await;
    let kept = subscriber(server, "kept", false, "a").await;
    let mut writer = flood(server, ROOM).await;
    assert_eq!(broker.subscriptions.stats().bindings, 2);
    writer.publish("a", "too many", 1).await;
    for slow in [clean, kept] {
        assert_eq!(slow.until_closed().await.len(), MAX_IN_FLIGHT);
    }
    assert_eq!(broker.subscriptions.stats().bindings, 0);
    assert!(!Wire::connect(server, "kept", false).await.1);
}

#[tokio::test]
async fn an_offline_client_gets_every_message_or_finds_its_session_gone() {
    let (server, broker) = start_example().await;
    subscriber(server, "early", false, "a").await.disconnect().await;
    subscriber(server, "late", false, "a").await.disconnect().await;
    let mut writer = flood(server, MAX_QUEUED).await;

    let (mut early, _) = Wire::connect(server, "early", false).await;
    for number in 0..MAX_QUEUED {
        assert_eq!(early.accept().await, format!("a {number} q1"));
    }
    writer.publish("a", "more", 1).await;
    assert_eq!(early.accept().await, "a more q1");
    until(|| broker.subscriptions.stats().bindings == 1).await;
    assert!(!Wire::connect(server, "late", false).await.1);
}

#[tokio::test]
async fn a_session_expires_only_while_its_client_is_away() {
    let (server, broker) =
        start_broker(Broker::new(None), |it| it.expiry = Duration::from_millis(20)).await;
    let mut here = subscriber(server, "here", false, "a").await;
    subscriber(server, "away", false, "$share/g/a").await.disconnect().await;
    until(|| broker.subscriptions.stats().bindings == 1).await;
    assert!(!Wire::connect(server, "away", false).await.1);
    flood(server, 1).await;
    assert_eq!(here.accept().await, "a 0 q1");
}

#[tokio::test]
async fn a_group_prefers_a_member_that_is_online() {
    let (server, _) = start_example().await;
    subscriber(server, "away", false, "$share/g/a").await.disconnect().await;
    let mut here = subscriber(server, "here", true, "$share/g/a").await;
    flood(server, 30).await;
    for number in 0..30 {
        assert_eq!(here.accept().await, format!("a {number} q1"));
    }
}
