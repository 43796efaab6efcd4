//! The MQTT server where the protocol leaves it a choice, and under bad input.

use std::net::SocketAddr;
use std::sync::Arc;

use rumqttc::{Packet, QoS, Subscribe, SubscribeFilter, SubscribeReasonCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use topicswap::OwnedBinding;

use super::mqtt_client::{Client, RULES, options, start_example, start_with};
use super::mqtt_wire::{Wire, message};
use crate::mqtt_server::access::{Readable, Rules};
use crate::mqtt_server::broker::MAX_SUBSCRIPTIONS;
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
    assert!(matches!(shares[..], [ann @ 20..80, bob, 0] if ann + bob == 100), "{shares:?}");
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
async fn with_rules_another_user_does_not_inherit_a_session() {
    let (with_rules, without) = (start_example().await, start_with(None).await);
    for ((server, broker), is_resumed) in [(with_rules, false), (without, true)] {
        let (mut farmer, _) = Wire::connect(server, "same", false).await;
        farmer.subscribe("house/#", 1).await;
        let (_vet, is_present) = Wire::connect_as(server, "same", false, "vet", None).await;
        assert_eq!(
            (is_present, broker.subscriptions.stats().bindings),
            (is_resumed, is_resumed.into())
        );
    }
}

#[tokio::test]
async fn a_takeover_publishes_the_will_unless_the_client_had_said_goodbye() {
    let (server, _) = start_example().await;
    let (mut watcher, _) = Wire::connect(server, "watcher", true).await;
    watcher.subscribe("gone/+", 1).await;
    let connect =
        async |will| Wire::connect_as(server, "same", false, "farmer", Some(will)).await.0;
    for _ in 0..20 {
        connect("gone/politely").await.send(Packet::Disconnect).await;
    }
    let (_older, _newer) = (connect("gone/replaced").await, connect("gone/never").await);
    assert_eq!(watcher.accept().await, "gone/replaced will q1");
}

#[tokio::test]
async fn nobody_may_publish_to_the_reserved_topics() {
    let (server, _) = start_with(None).await;
    let (mut client, _) = Wire::connect(server, "client", true).await;
    for topic in ["$SYS", "$SYS/uptime", "$share/g/a", "$SYSTEM/a"] {
        client
            .send(Packet::Publish(rumqttc::Publish { retain: true, ..message(topic, "x", 0, 0) }))
            .await;
    }
    client.subscribe("$SYS/#", 1).await;
    client.publish("$SYS/uptime", "x", 1).await;
    client.publish("$share/g/a", "x", 2).await;
    client.subscribe("$SYSTEM/#", 1).await;
    assert_eq!(client.accept().await, "$SYSTEM/a x q0 retained");
}

#[tokio::test]
async fn a_subscription_past_the_limit_is_refused_and_the_others_stand() {
    let (server, broker) = start_with(None).await;
    let (mut client, _) = Wire::connect(server, "greedy", true).await;
    client.subscribe("0", 0).await;
    // Straight into the router, which is quicker.
    let first = broker.subscriptions.snapshot().bindings().map(OwnedBinding::from).next().unwrap();
    let others =
        (1..MAX_SUBSCRIPTIONS).map(|n| (n.to_string(), first.destination.clone(), first.value));
    broker.subscriptions.commit(others.collect()).unwrap();

    let filters = ["new", "7"].map(|path| SubscribeFilter::new(path.into(), QoS::AtMostOnce));
    client.send(Packet::Subscribe(Subscribe { pkid: 1, filters: filters.into() })).await;
    let Some(Packet::SubAck(answer)) = client.next().await else { panic!("expected SUBACK") };
    let granted = SubscribeReasonCode::Success(QoS::AtMostOnce);
    assert_eq!(answer.return_codes, [SubscribeReasonCode::Failure, granted]);
}

/// All that the server says to a client that sends `input`, until the server hangs up.
async fn answer(server: SocketAddr, input: &[u8]) -> Vec<u8> {
    let (mut socket, mut answer) = (TcpStream::connect(server).await.unwrap(), Vec::new());
    socket.write_all(input).await.unwrap();
    in_time(socket.read_to_end(&mut answer)).await.unwrap();
    answer
}

const CONNACK: &[u8] = b"\x20\x02\0\0";
/// Were the connection still open, the ping would be answered.
const PING_AND_LEAVE: &[u8] = b"\xc0\0\xe0\0";

#[tokio::test]
async fn a_connect_is_accepted_refused_or_hung_up_on() {
    let (server, _) = start_example().await;
    let (accepted, other_version) = (&b"\x20\x02\0\0\xd0\0"[..], &b"\x20\x02\0\x01"[..]);
    for (what, body, expected) in [
        ("no client id", &b"\0\x04MQTT\x04\x02\0\0\0\0"[..], accepted),
        ("a password that is not text", b"\0\x04MQTT\x04\xc2\0\0\0\0\0\x01u\0\x01\xff", accepted),
        ("a kept session without an id", b"\0\x04MQTT\x04\0\0\0\0\0", b"\x20\x02\0\x02"),
        ("version 3.1", b"\0\x06MQIsdp\x03\x02\0\0\0\x01a", other_version),
        ("version 5", b"\0\x04MQTT\x05\x02\0\0\0\0\0", other_version),
        ("an unknown version", b"\0\x04MQTT\x63\x02\0\0\0\0", other_version),
        ("another protocol", b"\0\x04HTTP\x04\x02\0\0\0\0", b""),
        ("the reserved flag", b"\0\x04MQTT\x04\x03\0\0\0\0", b""),
        ("a will's QoS without a will", b"\0\x04MQTT\x04\x0a\0\0\0\0", b""),
        ("a retained will without a will", b"\0\x04MQTT\x04\x22\0\0\0\0", b""),
        ("a will at QoS 3", b"\0\x04MQTT\x04\x1e\0\0\0\0\0\x01a\0\0", b""),
        ("a wildcard in a will's topic", b"\0\x04MQTT\x04\x06\0\0\0\0\0\x01#\0\0", b""),
        ("a password without a user", b"\0\x04MQTT\x04\x42\0\0\0\0\0\x01p", b""),
        ("a user that is missing", b"\0\x04MQTT\x04\x82\0\0\0\0", b""),
        ("a user that is not announced", b"\0\x04MQTT\x04\x02\0\0\0\0\0\x01u", b""),
        ("an id that is cut short", b"\0\x04MQTT\x04\x02\0\0\0\x05a", b""),
        ("a null in the id", b"\0\x04MQTT\x04\x02\0\0\0\x01\0", b""),
        ("an id that is not UTF-8", b"\0\x04MQTT\x04\x02\0\0\0\x03\xed\xa0\x80", b""),
    ] {
        let input = [&[0x10, body.len() as u8], body, PING_AND_LEAVE].concat();
        assert_eq!(answer(server, &input).await, expected, "{what}");
    }
    assert_eq!(answer(server, PING_AND_LEAVE).await, b"");
}

#[tokio::test]
async fn a_breach_of_the_protocol_ends_the_connection() {
    const CONNECT: &[u8] = b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0";
    let (server, _) = start_example().await;
    for (what, packet) in [
        ("a second CONNECT", CONNECT),
        ("a server's packet", CONNACK),
        ("a reserved kind of packet", b"\xf0\0"),
        ("a huge packet", b"\x30\xff\xff\xff\x7f"),
        ("a wildcard in a topic", b"\x30\x03\0\x01#"),
        ("a null in a topic", b"\x30\x03\0\x01\0"),
        ("an empty topic", b"\x30\x02\0\0"),
        ("QoS 3", b"\x36\x05\0\x01a\0\x01"),
        ("a duplicate at QoS 0", b"\x38\x03\0\x01a"),
        ("a message with id 0", b"\x32\x05\0\x01a\0\0"),
        ("an invalid filter", b"\x82\x07\0\x01\0\x02a#\0"),
        ("a group without a filter", b"\x82\x0d\0\x01\0\x08$share/g\0"),
        ("a group in a group", b"\x82\x18\0\x01\0\x13$share/g/$share/h/a\0"),
        ("SUBSCRIBE's flags", b"\x80\x06\0\x01\0\x01a\0"),
        ("SUBSCRIBE's reserved options", b"\x82\x06\0\x01\0\x01a\x04"),
        ("SUBSCRIBE with id 0", b"\x82\x06\0\0\0\x01a\0"),
        ("SUBSCRIBE to nothing", b"\x82\x02\0\x01"),
        ("UNSUBSCRIBE from nothing", b"\xa2\x02\0\x01"),
        ("PUBREL's flags", b"\x60\x02\0\x01"),
        ("a ping with a body", b"\xc0\x01\0"),
    ] {
        assert_eq!(
            answer(server, &[CONNECT, packet, PING_AND_LEAVE].concat()).await,
            CONNACK,
            "{what}"
        );
    }
    let silent_past_its_keep_alive = [&CONNECT[..11], b"\x01\0\0"].concat();
    assert_eq!(answer(server, &silent_past_its_keep_alive).await, CONNACK);
    let long_way_to_say_0 = [CONNECT, b"\xc0\x80\0\xe0\0"].concat();
    assert_eq!(answer(server, &long_way_to_say_0).await, [CONNACK, b"\xd0\0"].concat());
}

#[test]
fn the_servers_listen_only_on_loopback() {
    for (address, is_allowed) in
        [("127.0.0.1:0", true), ("[::1]:0", true), ("0.0.0.0:0", false), ("[::]:0", false)]
    {
        assert_eq!(crate::mqtt_server::on_loopback(address).is_ok(), is_allowed, "{address}");
        assert_eq!(crate::nats_server::on_loopback(address).is_ok(), is_allowed, "{address}");
    }
}

#[test]
fn rules_judge_whole_filters_however_the_file_was_saved() {
    let windows = format!("\u{feff}{}", RULES.replace('\n', " \r\n"));
    for text in [RULES, &windows, &RULES.replace('\n', "\r"), &RULES.replace(' ', "\t ")] {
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
    for text in ["# rules\ntopic deny", "# rules\r\ntopic deny", "# rules\rtopic deny"] {
        assert_eq!(error(text), "line 2: invalid filter: it is empty");
    }
    for text in ["user", "topic dney a", "pattern read %u/#"] {
        assert!(error(text).starts_with("line 1: expected `user NAME` or"), "{text}");
    }
}
