//! The MQTT server where the protocol leaves it a choice, and under bad input.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::mqtt_client::{Client, RULES, options, start_example};
use crate::mqtt_server::access::{Readable, Rules};
use crate::mqtt_server::broker::{Broker, MAX_UNSENT};
use crate::{in_time, until};

async fn farmer(server: SocketAddr, id: &str) -> Client {
    Client::connect(options(server, id, "farmer")).await
}

#[tokio::test]
async fn plain_subscriptions_give_one_copy_at_the_highest_qos_and_a_group_another() {
    let (server, _) = start_example().await;
    let (mut reader, mut writer) = (farmer(server, "reader").await, farmer(server, "writer").await);
    for (filter, qos) in [("a/b", 0), ("a/+", 2), ("a/#", 1), ("$share/g/a/b", 0)] {
        assert!(reader.subscribe(filter, qos).await);
    }
    writer.publish("a/b", "x", 2).await;
    assert_eq!(reader.deliveries(&mut writer).await, ["a/b x q0", "a/b x q2"]);
}

#[tokio::test]
async fn a_group_gets_no_retained_message_and_shares_among_those_who_may_read() {
    let (server, _) = start_example().await;
    let mut writer = farmer(server, "writer").await;
    writer.retain("barn/1/temp", "kept", 1).await;
    let vet = Client::connect(options(server, "vet", "vet")).await;
    let mut members = [farmer(server, "ann").await, farmer(server, "bob").await, vet];
    for member in &mut members {
        assert!(member.subscribe("$share/g/barn/1/+", 0).await);
    }
    for _ in 0..100 {
        writer.publish("barn/1/camera", "x", 1).await;
    }
    let mut shares = Vec::new();
    for member in &mut members {
        shares.push(member.deliveries(&mut writer).await.len());
    }
    assert!(matches!(shares[..], [ann @ 1..100, bob, 0] if ann + bob == 100), "{shares:?}");
}

#[tokio::test]
async fn a_subscription_with_nothing_to_read_is_refused() {
    let (server, broker) = start_example().await;
    let mut vet = Client::connect(options(server, "vet", "vet")).await;
    for filter in ["house/#", "barn/1/camera", "$share/g/house/#"] {
        assert!(!vet.subscribe(filter, 0).await, "{filter}");
    }
    assert!(broker.subscriptions.snapshot().is_empty());
}

#[tokio::test]
async fn a_newer_connection_replaces_the_older_and_hanging_up_leaves_nothing() {
    let (server, broker) = start_example().await;
    let mut older = farmer(server, "same").await;
    assert!(older.subscribe("old", 0).await && older.subscribe("$share/g/old", 0).await);
    let mut newer = farmer(server, "same").await;
    assert!(newer.subscribe("new", 0).await);
    older.closed().await;
    until(|| broker.subscriptions.snapshot().len() == 1).await;

    let matches = broker.subscriptions.matches("new").unwrap();
    let handle = Arc::downgrade(matches.iter().next().unwrap().destination());
    drop((matches, newer));
    until(|| handle.strong_count() == 0).await;
}

#[tokio::test]
async fn a_client_that_falls_behind_is_evicted() {
    let broker = Broker::new(None);
    let (client, _unread) = broker.connect("slow".into(), &None);
    broker.subscribe(&client, "a", rumqttc::QoS::AtMostOnce).await.unwrap();
    let message = rumqttc::Publish::new("a", rumqttc::QoS::AtMostOnce, "x");
    for sent in 1..=MAX_UNSENT + 1 {
        broker.publish(&client, &message).await.unwrap();
        let evicted = futures::FutureExt::now_or_never(client.evicted.notified());
        assert_eq!(evicted.is_some(), sent > MAX_UNSENT);
    }
}

#[tokio::test]
async fn a_breach_of_the_protocol_ends_the_connection() {
    const CONNECT: &[u8] = b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0";
    const CONNACK: &[u8] = b"\x20\x02\0\0";
    let (server, _) = start_example().await;
    for (what, input, expected) in [
        ("no CONNECT", [b"\xc0\0", &[][..]], &[][..]),
        ("a second CONNECT", [CONNECT, CONNECT], CONNACK),
        ("a wildcard in a topic", [CONNECT, b"\x30\x03\0\x01#"], CONNACK),
        ("an invalid filter", [CONNECT, b"\x82\x07\0\x01\0\x02a#\0"], CONNACK),
        ("a group without a filter", [CONNECT, b"\x82\x0d\0\x01\0\x08$share/g\0"], CONNACK),
        ("a huge packet", [CONNECT, b"\x30\xff\xff\xff\x7f"], CONNACK),
        ("silence past a keep-alive of 1 s", [&CONNECT[..11], b"\x01\0\0"], CONNACK),
    ] {
        let (mut socket, mut answer) = (TcpStream::connect(server).await.unwrap(), Vec::new());
        socket.write_all(&input.concat()).await.unwrap();
        in_time(socket.read_to_end(&mut answer)).await.unwrap();
        assert_eq!(answer, expected, "{what}");
    }
}

#[test]
fn rules_judge_whole_filters_however_the_file_was_saved() {
    let windows = format!("\u{feff}{}", RULES.replace('\n', " \r\n"));
    for text in [RULES, &windows, &RULES.replace(' ', "\t ")] {
        let vet = Rules::parse(text).unwrap().of(&Some("vet".into()));
        let judged = ["barn/+/temp", "barn/#", "+/1/temp", "barn/1/camera", "house/#"]
            .map(|filter| vet.readable(filter).unwrap());
        assert_eq!(
            judged,
            [Readable::All, Readable::Some, Readable::Some, Readable::None, Readable::None]
        );
    }
}

#[test]
fn a_bad_rule_is_named_by_its_line() {
    let error = |text| Rules::parse(text).err().unwrap().to_string();
    assert_eq!(error("\ntopic deny"), "line 2: invalid filter: it is empty");
    for text in ["user", "topic dney a", "pattern read %u/#"] {
        assert!(error(text).starts_with("line 1: expected `user NAME` or"), "{text}");
    }
}
