//! A client's session: all that may outlast a connection, but for its subscriptions, which are in
//! the router. One task owns it at a time, so it needs no lock.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use rumqttc::{Packet, PubRel, Publish, QoS};
use tokio::sync::mpsc;

use super::broker::Client;

/// Messages that may have been sent to one client and not yet acknowledged. Others wait their turn.
pub const MAX_IN_FLIGHT: usize = 8192;

pub struct Session {
    /// The destination that has the session's subscriptions now.
    pub client: Arc<Client>,
    /// Retained messages that new subscriptions start with. They may be more than the queue holds.
    pub retained: VecDeque<Publish>,
    /// The ids of the client's QoS 2 messages that were published, and must not be again.
    pub unreleased: HashSet<u16>,
    queue: mpsc::Receiver<Publish>,
    /// By id, the `PUBLISH` or `PUBREL` that the client has yet to answer, and its message's number.
    in_flight: HashMap<u16, (u64, Packet)>,
    last_number: u64,
}

impl Session {
    pub fn new(client: Arc<Client>, queue: mpsc::Receiver<Publish>) -> Self {
        let (retained, unreleased, in_flight) = Default::default();
        Self { client, retained, unreleased, queue, in_flight, last_number: 0 }
    }

    /// Waits for the next message to send. Cancelling this loses nothing. Gives `None` at once if
    /// too many are unacknowledged, or the session is overrun.
    pub async fn next_message(&mut self) -> Option<Packet> {
        if self.in_flight.len() == MAX_IN_FLIGHT {
            return None;
        }
        let mut message = match self.retained.pop_front() {
            Some(message) => message,
            None => self.queue.recv().await?,
        };
        // It may have come behind one that was missed.
        if self.client.overrun.is_cancelled() {
            return None;
        }
        if message.qos != QoS::AtMostOnce {
            // Ids run from 1, and go round.
            while message.pkid == 0 || self.in_flight.contains_key(&message.pkid) {
                self.last_number += 1;
                message.pkid = self.last_number as u16;
            }
            let again = Packet::Publish(Publish { dup: true, ..message.clone() });
            self.in_flight.insert(message.pkid, (self.last_number, again));
        }
        Some(Packet::Publish(message))
    }

    /// The client has the QoS 2 message `id`, so it must never be sent again. Gives the answer.
    pub fn received(&mut self, id: u16) -> Packet {
        let release = Packet::PubRel(PubRel::new(id));
        self.in_flight.entry(id).and_modify(|(_, again)| *again = release.clone());
        release
    }

    pub fn acknowledged(&mut self, id: u16) {
        self.in_flight.remove(&id);
    }

    /// What a client that comes back is sent again, in the order of the first time.
    pub fn unacknowledged(&self) -> Vec<Packet> {
        let mut all: Vec<_> = self.in_flight.values().collect();
        all.sort_unstable_by_key(|(number, _)| number);
        all.into_iter().map(|(_, packet)| packet.clone()).collect()
    }
}
