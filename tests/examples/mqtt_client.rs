//! The real `rumqttc` client, with calls that wait for the server's answer, and a server for it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rumqttc::{AsyncClient, Event, MqttOptions, Packet, SubscribeReasonCode, qos};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::mqtt_wire::describe;
use crate::in_time;
use crate::mqtt_server::access::Rules;
use crate::mqtt_server::broker::Broker;

pub const RULES: &str = include_str!("../../examples/mqtt_server/rules.acl");

/// Under [`RULES`] the first is for clients without a name to read, and the second for the rest.
const MARKS: [&str; 2] = ["public/mark", "barn/mark"];

pub async fn start_example() -> (SocketAddr, Arc<Broker>) {
    start_with(Some(Rules::parse(RULES).unwrap())).await
}

pub async fn start_with(rules: Option<Rules>) -> (SocketAddr, Arc<Broker>) {
    // Patient enough that a loaded machine ends no session.
    start_broker(Broker::new(rules), |it| it.patience = Duration::from_secs(600)).await
}

pub async fn start_broker(
    mut broker: Broker,
    set: impl Fn(&mut Broker),
) -> (SocketAddr, Arc<Broker>) {
    set(&mut broker);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let broker = Arc::new(broker);
    tokio::spawn(crate::mqtt_server::serve(listener, broker.clone()));
    (address, broker)
}

/// An empty `user` gives no name.
pub fn options(server: SocketAddr, id: &str, user: &str) -> MqttOptions {
    let mut options = MqttOptions::new(id, server.ip().to_string(), server.port());
    if !user.is_empty() {
        options.set_credentials(user, "unchecked");
    }
    options
}

/// Dropping it closes the socket without a `DISCONNECT`.
pub struct Client {
    pub requests: AsyncClient,
    packets: mpsc::UnboundedReceiver<Packet>,
    connection: JoinHandle<()>,
    received: Vec<String>,
    is_anonymous: bool,
}

impl Client {
    pub async fn connect(options: MqttOptions) -> Self {
        let is_anonymous = options.credentials().is_none();
        let (requests, mut events) = AsyncClient::new(options, 16);
        events.network_options.set_connection_timeout(60);
        events.network_options.set_tcp_nodelay(true);
        let (sender, packets) = mpsc::unbounded_channel();
        let connection = tokio::spawn(async move {
            while let Ok(event) = events.poll().await {
                if let Event::Incoming(packet) = event {
                    let _ = sender.send(packet);
                }
            }
        });
        let mut client = Self { requests, packets, connection, received: Vec::new(), is_anonymous };
        client.wait_for(|packet| matches!(packet, Packet::ConnAck(_))).await;
        client
    }

    /// Keeps the messages that come first.
    async fn wait_for(&mut self, is_wanted: impl Fn(&Packet) -> bool) -> Packet {
        loop {
            match in_time(self.packets.recv()).await.expect("the connection is open") {
                packet if is_wanted(&packet) => return packet,
                Packet::Publish(message) => self.received.push(describe(&message)),
                _ => {}
            }
        }
    }

    /// Says whether the server granted it.
    pub async fn subscribe(&mut self, filter: &str, level: u8) -> bool {
        self.requests.subscribe(filter, qos(level).unwrap()).await.unwrap();
        let answer = self.wait_for(|packet| matches!(packet, Packet::SubAck(_))).await;
        let granted = [SubscribeReasonCode::Success(qos(level).unwrap())];
        matches!(answer, Packet::SubAck(answer) if answer.return_codes == granted)
    }

    pub async fn unsubscribe(&mut self, filter: &str) {
        self.requests.unsubscribe(filter).await.unwrap();
        self.wait_for(|packet| matches!(packet, Packet::UnsubAck(_))).await;
    }

    pub async fn publish(&mut self, topic: &str, payload: &str, level: u8) {
        self.send(topic, payload, level, false).await;
    }

    pub async fn retain(&mut self, topic: &str, payload: &str, level: u8) {
        self.send(topic, payload, level, true).await;
    }

    async fn send(&mut self, topic: &str, payload: &str, level: u8, retain: bool) {
        self.requests.publish(topic, qos(level).unwrap(), retain, payload).await.unwrap();
        match level {
            // The answer to any later request shows that the server has dealt with it.
            0 => self.unsubscribe("nothing").await,
            _ => {
                _ = self.wait_for(|ack| matches!(ack, Packet::PubAck(_) | Packet::PubComp(_))).await
            }
        }
    }

    /// Waits until a message on `topic` has come, and gives its payload.
    pub async fn next_on(&mut self, topic: &str) -> Vec<u8> {
        let is_wanted = |packet: &_| matches!(packet, Packet::Publish(new) if new.topic == topic);
        let Packet::Publish(message) = self.wait_for(is_wanted).await else { unreachable!() };
        message.payload.into()
    }

    /// All that has been delivered since the last call, sorted. A mark that `farmer` publishes
    /// comes behind all of it, so no silence need be timed.
    pub async fn deliveries(&mut self, farmer: &mut Self) -> Vec<String> {
        let mark = MARKS[usize::from(!self.is_anonymous)];
        assert!(self.subscribe(mark, 1).await);
        farmer.publish(mark, "", 1).await;
        self.next_on(mark).await;
        self.unsubscribe(mark).await;
        let mut received = std::mem::take(&mut self.received);
        received.retain(|line| !MARKS.iter().any(|mark| line.starts_with(mark)));
        received.sort();
        received
    }

    /// Waits for the server to close the connection.
    pub async fn closed(mut self) {
        while in_time(self.packets.recv()).await.is_some() {}
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.connection.abort();
    }
}
