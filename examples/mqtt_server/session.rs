//! One connection's side of the protocol.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use rumqttc::{
    Codec, ConnAck, ConnectReturnCode, Packet, Protocol, PubAck, PubComp, PubRec, PubRel, Publish,
    QoS, SubAck, Subscribe, SubscribeReasonCode, UnsubAck,
};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::codec::Framed;

use super::Failure;
use super::broker::{Broker, Client, MAX_UNSENT};

/// Bytes in a packet, after its fixed header.
pub const MAX_PACKET: usize = 128 << 10;
const TIME_TO_CONNECT: Duration = Duration::from_secs(30);

/// Serves a connection, from `CONNECT` to clean-up.
pub async fn attend(stream: TcpStream, broker: &Broker) -> Result<(), Failure> {
    stream.set_nodelay(true)?;
    let codec = Codec { max_incoming_size: MAX_PACKET, max_outgoing_size: usize::MAX };
    let mut socket = Framed::new(stream, codec);
    let first = timeout(TIME_TO_CONNECT, socket.next()).await?.transpose()?;
    let Some(Packet::Connect(connect)) = first else { return Err("expected CONNECT".into()) };
    let answer = |code| Packet::ConnAck(ConnAck::new(code, false));
    if connect.protocol != Protocol::V4 {
        socket.send(answer(ConnectReturnCode::RefusedProtocolVersion)).await?;
        return Err("only MQTT 3.1.1 is spoken here".into());
    }
    socket.feed(answer(ConnectReturnCode::Success)).await?;

    let user = connect.login.map(|login| login.username);
    let (client, messages) = broker.connect(connect.client_id, &user);
    let session = Session {
        broker,
        client: &client,
        socket,
        last_id: 0,
        unacknowledged: HashSet::new(),
        unreleased: HashSet::new(),
    };
    let ended = tokio::select! {
        biased;
        () = client.evicted.notified() => Err("too slow, or replaced by a newer connection".into()),
        ended = session.run(messages, connect.keep_alive) => ended,
    };
    broker.disconnect(&client).await?;
    if let (Err(_), Some(will)) = (&ended, connect.last_will) {
        let message = Publish::from_bytes(will.topic, will.qos, will.message);
        broker.publish(&client, &Publish { retain: will.retain, ..message }).await?;
    }
    ended
}

struct Session<'a> {
    broker: &'a Broker,
    client: &'a Arc<Client>,
    socket: Framed<TcpStream, Codec>,
    last_id: u16,
    /// The ids of our messages that the client has yet to acknowledge.
    unacknowledged: HashSet<u16>,
    /// The ids of the client's QoS 2 messages that were published, and must not be again.
    unreleased: HashSet<u16>,
}

impl Session<'_> {
    /// Ends well only on `DISCONNECT`.
    async fn run(
        mut self,
        mut messages: mpsc::Receiver<Publish>,
        keep_alive: u16,
    ) -> Result<(), Failure> {
        let patience = Duration::from_secs(keep_alive.into()) * 3 / 2;
        let (mut heard, mut burst) = (Instant::now(), Vec::new());
        loop {
            self.socket.flush().await?;
            tokio::select! {
                packet = self.socket.next() => {
                    heard = Instant::now();
                    match packet.ok_or("closed without DISCONNECT")?? {
                        Packet::Disconnect => return Ok(()),
                        packet => self.receive(packet).await?,
                    }
                }
                _ = messages.recv_many(&mut burst, MAX_UNSENT) => {
                    for message in burst.drain(..) {
                        self.deliver(message).await?;
                    }
                }
                () = sleep_until(heard + patience), if keep_alive > 0 => {
                    return Err("silent for longer than its keep-alive".into());
                }
            }
            // A publisher with a full read buffer must let its subscribers run.
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn receive(&mut self, packet: Packet) -> Result<(), Failure> {
        let answer = match packet {
            Packet::Publish(message) => {
                if message.qos != QoS::ExactlyOnce || self.unreleased.insert(message.pkid) {
                    self.broker.publish(self.client, &message).await?;
                }
                match message.qos {
                    QoS::AtMostOnce => return Ok(()),
                    QoS::AtLeastOnce => Packet::PubAck(PubAck::new(message.pkid)),
                    QoS::ExactlyOnce => Packet::PubRec(PubRec::new(message.pkid)),
                }
            }
            Packet::PubRel(PubRel { pkid }) => {
                self.unreleased.remove(&pkid);
                Packet::PubComp(PubComp::new(pkid))
            }
            Packet::PubRec(PubRec { pkid }) => Packet::PubRel(PubRel::new(pkid)),
            Packet::PubAck(PubAck { pkid }) | Packet::PubComp(PubComp { pkid }) => {
                self.unacknowledged.remove(&pkid);
                return Ok(());
            }
            Packet::Subscribe(subscribe) => return self.subscribe(subscribe).await,
            Packet::Unsubscribe(unsubscribe) => {
                for filter in &unsubscribe.topics {
                    self.broker.unsubscribe(self.client, filter).await?;
                }
                Packet::UnsubAck(UnsubAck::new(unsubscribe.pkid))
            }
            Packet::PingReq => Packet::PingResp,
            _ => return Err("a second CONNECT, or a packet that only a server may send".into()),
        };
        Ok(self.socket.feed(answer).await?)
    }

    async fn subscribe(&mut self, subscribe: Subscribe) -> Result<(), Failure> {
        let (mut codes, mut retained) = (Vec::new(), Vec::new());
        for filter in subscribe.filters {
            codes.push(
                match self.broker.subscribe(self.client, &filter.path, filter.qos).await? {
                    Some(messages) => {
                        retained.extend(messages);
                        SubscribeReasonCode::Success(filter.qos)
                    }
                    None => SubscribeReasonCode::Failure,
                },
            );
        }
        self.socket.feed(Packet::SubAck(SubAck::new(subscribe.pkid, codes))).await?;
        for message in retained {
            self.deliver(message).await?;
        }
        Ok(())
    }

    async fn deliver(&mut self, mut message: Publish) -> Result<(), Failure> {
        if message.qos != QoS::AtMostOnce {
            // Ids run from 1.
            self.last_id = self.last_id % u16::MAX + 1;
            message.pkid = self.last_id;
            if !self.unacknowledged.insert(message.pkid) {
                return Err("a message is still unacknowledged 65,535 messages later".into());
            }
        }
        Ok(self.socket.feed(Packet::Publish(message)).await?)
    }
}
