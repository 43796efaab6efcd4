//! One connection's side of the protocol.
//!
//! Only the waits for the socket and for messages are ever cancelled. A packet that has been read is
//! dealt with whole, so a session is in order whenever its connection ends.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use rumqttc::{
    ConnAck, ConnectReturnCode, Packet, PubAck, PubComp, PubRec, PubRel, Publish, QoS, SubAck,
    Subscribe, SubscribeReasonCode, UnsubAck,
};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::task::coop::{consume_budget, unconstrained};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::bytes::BytesMut;
use tokio_util::codec::FramedRead;
use tokio_util::sync::CancellationToken;

use super::Failure;
use super::broker::{Broker, MAX_QUEUED, MQTT};
use super::session::Session;
use super::wire::{Incoming, StrictDecoder};

const TIME_TO_CONNECT: Duration = Duration::from_secs(30);
/// With so many bytes unwritten, messages stay in the session's queue.
const FULL_FOR_MESSAGES: usize = 64 << 10;
/// With so many, the client's own packets wait too, since each may need an answer.
const FULL_FOR_ANSWERS: usize = 1 << 20;
/// With so many retained messages unsent, a client is refused further subscriptions.
const MAX_RETAINED_UNSENT: usize = 1 << 16;

/// Serves a connection, from `CONNECT` to clean-up.
pub async fn attend(stream: TcpStream, broker: &Arc<Broker>) -> Result<(), Failure> {
    stream.set_nodelay(true)?;
    let (input, socket) = stream.into_split();
    let mut input = FramedRead::new(input, StrictDecoder);
    let mut output = Output { socket, unwritten: BytesMut::new() };
    let ended = serve(&mut input, &mut output, broker).await;
    // The client may not take its last answers.
    let _ = timeout(Duration::from_secs(1), output.socket.write_all(&output.unwritten)).await;
    ended
}

type Input = FramedRead<OwnedReadHalf, StrictDecoder>;

struct Output {
    socket: OwnedWriteHalf,
    unwritten: BytesMut,
}

impl Output {
    fn send(&mut self, packet: &Packet) -> Result<(), Failure> {
        Ok(packet.write(&mut self.unwritten, usize::MAX).map(drop)?)
    }

    fn refuse(&mut self, code: ConnectReturnCode, reason: &str) -> Result<(), Failure> {
        self.send(&Packet::ConnAck(ConnAck::new(code, false)))?;
        Err(reason.into())
    }

    /// Takes messages from `session`, or writes some, whichever can be done first. Cancelling this
    /// loses nothing.
    async fn advance(&mut self, session: &mut Session) -> Result<(), Failure> {
        let backlog = self.unwritten.len();
        tokio::select! {
            Some(first) = session.next_message(), if backlog < FULL_FOR_MESSAGES => {
                self.send(&first)?;
                // The messages that are ready share a write.
                while self.unwritten.len() < FULL_FOR_MESSAGES
                    && let Some(Some(message)) = session.next_message().now_or_never()
                {
                    self.send(&message)?;
                }
            }
            written = self.socket.write_buf(&mut self.unwritten), if backlog > 0 => {
                // The client has gone, but what it said before that is still to be read.
                if written.is_err() {
                    self.unwritten.clear();
                }
            }
            else => std::future::pending().await,
        }
        Ok(())
    }
}

async fn serve(
    input: &mut Input,
    output: &mut Output,
    broker: &Arc<Broker>,
) -> Result<(), Failure> {
    let connect = match timeout(TIME_TO_CONNECT, input.next()).await?.transpose()? {
        Some(Incoming::Connect(connect)) => connect,
        Some(Incoming::OtherVersion) => {
            let code = ConnectReturnCode::RefusedProtocolVersion;
            return output.refuse(code, "only MQTT 3.1.1 is spoken here");
        }
        _ => return Err("expected CONNECT".into()),
    };
    if let Some(will) = &connect.will {
        MQTT.check_key(&will.topic).map_err(|error| format!("the will's topic: {error}"))?;
    }
    if connect.client_id.is_empty() && !connect.clean_session {
        return output.refuse(ConnectReturnCode::BadClientId, "a kept session needs a client id");
    }

    let (claim, left) = broker.client_ids.claim(connect.client_id.clone()).await;
    let (session, is_present) = broker.open(left, &connect).await?;
    let mut connection = Connection { broker, input, output, session };
    let ended = connection.run(is_present, connect.keep_alive, &claim.evicted).await;

    let Connection { session, .. } = connection;
    let client = session.client.clone();
    let kept = broker.close(session).await?;
    // Before the id is released, so that nothing that the client says next overtakes its will.
    let mut published = Ok(());
    if let (Err(_), Some(will)) = (&ended, connect.will) {
        let message = Publish::from_bytes(will.topic, will.qos, will.message);
        let message = Publish { retain: will.retain, ..message };
        published = broker.publish(&client, &message).await;
    }
    match kept {
        Some(session) => drop(tokio::spawn(broker.clone().keep(claim, session))),
        None => broker.client_ids.release(claim, None),
    }
    published.and(ended)
}

struct Connection<'a> {
    broker: &'a Broker,
    input: &'a mut Input,
    output: &'a mut Output,
    session: Session,
}

#[derive(PartialEq)]
enum Next {
    GoOn,
    Disconnect,
}

impl Connection<'_> {
    /// Ends well only on `DISCONNECT`.
    async fn run(
        &mut self,
        is_present: bool,
        keep_alive: u16,
        evicted: &CancellationToken,
    ) -> Result<(), Failure> {
        self.output.send(&Packet::ConnAck(ConnAck::new(ConnectReturnCode::Success, is_present)))?;
        self.session.unacknowledged().iter().try_for_each(|packet| self.output.send(packet))?;

        let (patience, mut heard) =
            (Duration::from_secs(keep_alive.into()) * 3 / 2, Instant::now());
        let overrun = self.session.client.overrun.clone();
        let (mut is_overrun, mut is_evicted) =
            (pin!(overrun.cancelled()), pin!(evicted.cancelled()));
        loop {
            tokio::select! {
                incoming = self.input.next(), if self.output.unwritten.len() < FULL_FOR_ANSWERS => {
                    if self.receive(incoming).await? == Next::Disconnect {
                        return Ok(());
                    }
                    // Only now, since the time that a publish waits is no silence of the client's.
                    heard = Instant::now();
                }
                advanced = self.output.advance(&mut self.session) => advanced?,
                () = sleep_until(heard + patience), if keep_alive > 0 => {
                    return Err("silent for longer than its keep-alive".into());
                }
                () = &mut is_overrun => return self.hear_out().await,
                () = &mut is_evicted => return self.hear_out().await,
            }
            // A publisher with a full read buffer must let its subscribers run.
            consume_budget().await;
        }
    }

    /// The client's own messages go on leaving while this waits for room. Otherwise two clients
    /// that publish to each other would each wait for the other.
    async fn publish(&mut self, message: &Publish) -> Result<(), Failure> {
        let client = self.session.client.clone();
        let mut publishing = pin!(self.broker.publish(&client, message));
        loop {
            tokio::select! {
                biased;
                published = &mut publishing => return published,
                advanced = self.output.advance(&mut self.session) => advanced?,
            }
        }
    }

    /// Deals with the packets that have already arrived. A client that hangs up and comes straight
    /// back may have its new `CONNECT` read before its old `DISCONNECT`.
    async fn hear_out(&mut self) -> Result<(), Failure> {
        for _ in 0..MAX_QUEUED {
            let Some(incoming) = unconstrained(self.input.next()).now_or_never() else {
                break;
            };
            if self.receive(incoming).await? == Next::Disconnect {
                return Ok(());
            }
        }
        Err("too slow, or replaced by a newer connection".into())
    }

    async fn receive(&mut self, read: Option<Result<Incoming, Failure>>) -> Result<Next, Failure> {
        let Incoming::Packet(packet) = read.ok_or("closed without DISCONNECT")?? else {
            return Err("a second CONNECT".into());
        };
        let answer = match packet {
            Packet::Publish(message) => {
                let (id, qos) = (message.pkid, message.qos);
                if qos != QoS::ExactlyOnce || !self.session.unreleased.contains(&id) {
                    self.publish(&message).await?;
                }
                match qos {
                    QoS::AtMostOnce => return Ok(Next::GoOn),
                    QoS::AtLeastOnce => Packet::PubAck(PubAck::new(id)),
                    QoS::ExactlyOnce => {
                        self.session.unreleased.insert(id);
                        Packet::PubRec(PubRec::new(id))
                    }
                }
            }
            Packet::PubRel(PubRel { pkid }) => {
                self.session.unreleased.remove(&pkid);
                Packet::PubComp(PubComp::new(pkid))
            }
            Packet::PubRec(PubRec { pkid }) => self.session.received(pkid),
            Packet::PubAck(PubAck { pkid }) | Packet::PubComp(PubComp { pkid }) => {
                self.session.acknowledged(pkid);
                return Ok(Next::GoOn);
            }
            Packet::Subscribe(request) => self.subscribe(request).await?,
            Packet::Unsubscribe(request) => {
                for filter in &request.topics {
                    self.broker.unsubscribe(&self.session.client, filter).await?;
                }
                Packet::UnsubAck(UnsubAck::new(request.pkid))
            }
            Packet::PingReq => Packet::PingResp,
            Packet::Disconnect => return Ok(Next::Disconnect),
            _ => return Err("a packet that only a server may send".into()),
        };
        self.output.send(&answer).map(|()| Next::GoOn)
    }

    async fn subscribe(&mut self, request: Subscribe) -> Result<Packet, Failure> {
        let (Session { client, retained, .. }, mut codes) = (&mut self.session, Vec::new());
        for filter in request.filters {
            let mut code = SubscribeReasonCode::Failure;
            if retained.len() < MAX_RETAINED_UNSENT
                && let Some(found) = self.broker.subscribe(client, &filter.path, filter.qos).await?
            {
                retained.extend(found);
                code = SubscribeReasonCode::Success(filter.qos);
            }
            codes.push(code);
        }
        Ok(Packet::SubAck(SubAck::new(request.pkid, codes)))
    }
}
