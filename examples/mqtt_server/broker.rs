//! What connections share: a router of subscriptions, and a router of retained messages.
//!
//! The first is the only place where a subscription is kept. When a client goes offline, and again
//! when it comes back, one `transfer` gives all its subscriptions to another destination.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;
use std::{mem, ptr};

use futures::future::join_all;
use rumqttc::{Publish, QoS};
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use topicswap::{Batch, Binding, Config, Dialect, Error, Router};

use super::Failure;
use super::access::{Readable, Rights, Rules};
use super::session::Session;
use super::takeover::{Claim, ClientIds};
use super::wire::Connect;

pub const MQTT: Config = Config::new(Dialect::Mqtt);
/// Messages that may wait for one client, online or not.
pub const MAX_QUEUED: usize = 4096;
/// For each client.
pub const MAX_SUBSCRIPTIONS: usize = 1 << 16;
/// No client may publish under these.
const RESERVED: [&str; 2] = ["$SYS", "$share"];

/// A destination: one connection, or one spell offline. It equals only itself.
///
/// All those of one session share its queue, because a publisher that routed just before a transfer
/// still delivers to the old one.
#[derive(Clone)]
pub struct Client {
    /// Whose rights it has, if there are rules.
    user: Option<String>,
    rights: Rights,
    queue: mpsc::Sender<Publish>,
    /// Cancelled when the session has missed a message, and so must not go on.
    pub overrun: CancellationToken,
    presence: Presence,
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    /// Its session ends with its connection.
    Clean,
    Persistent,
    Offline,
}

impl Client {
    fn is_ready(&self) -> bool {
        self.presence != Presence::Offline && self.queue.capacity() > 0
    }

    /// Queues `message` without waiting, or gives it back if it is worth waiting for room.
    fn offer(&self, message: Publish) -> Option<Publish> {
        let is_offline = self.presence == Presence::Offline;
        if is_offline && message.qos == QoS::AtMostOnce {
            return None;
        }
        match self.queue.try_send(message) {
            Err(TrySendError::Full(_)) if is_offline => self.overrun.cancel(),
            Err(TrySendError::Full(message)) => return Some(message),
            Ok(()) | Err(TrySendError::Closed(_)) => {}
        }
        None
    }

    /// Waits for room, and ends the session if none comes.
    async fn deliver(self: Arc<Self>, message: Publish, patience: Duration) {
        let sent = self.overrun.run_until_cancelled(self.queue.send(message));
        if timeout(patience, sent).await.is_err() {
            self.overrun.cancel();
        }
    }
}

impl PartialEq for Client {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Client {}

impl Hash for Client {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}

/// The value of a subscription. Subscribing to the same filter again replaces it.
#[derive(Clone, Copy)]
pub struct Grant {
    qos: QoS,
    readable: Readable,
}

impl Grant {
    fn lets(self, client: &Client, topic: &str) -> bool {
        self.readable == Readable::All || client.rights.may_read(topic)
    }
}

pub struct Broker {
    pub subscriptions: Router<Arc<Client>, Grant>,
    /// Each topic is bound as a pattern without wildcards, to the one destination `()`.
    retained: Router<(), Publish>,
    rules: Option<Rules>,
    pub client_ids: ClientIds,
    /// How long a publisher waits for room in the queue of a client that is online.
    pub patience: Duration,
    /// How long the session of a client that is offline is kept.
    pub expiry: Duration,
}

impl Broker {
    /// Without rules, everybody may do everything.
    pub fn new(rules: Option<Rules>) -> Self {
        let limited = MQTT.with_max_bindings_per_destination(MAX_SUBSCRIPTIONS);
        let (subscriptions, retained) = (Router::with_config(limited), Router::with_config(MQTT));
        let (patience, expiry) = (Duration::from_secs(5), Duration::from_secs(24 * 60 * 60));
        Self { subscriptions, retained, rules, client_ids: ClientIds::default(), patience, expiry }
    }

    /// The session of a new connection, and whether that is the one `left` under its client id.
    pub async fn open(
        &self,
        left: Option<Session>,
        connect: &Connect,
    ) -> Result<(Session, bool), Error> {
        let user = self.rules.as_ref().and(connect.user.clone());
        if let Some(mut session) = left {
            // Its subscriptions and messages passed one user's rules, so no other may have them.
            let is_theirs = session.client.user == user;
            if is_theirs && !connect.clean_session && !session.client.overrun.is_cancelled() {
                self.transfer(&mut session, Presence::Persistent).await?;
                return Ok((session, true));
            }
            self.discard(session).await?;
        }
        let rights = self.rules.as_ref().map_or(Rights::Everything, |rules| rules.of(&user));
        let presence = if connect.clean_session { Presence::Clean } else { Presence::Persistent };
        let ((queue, messages), overrun) = (mpsc::channel(MAX_QUEUED), CancellationToken::new());
        let client = Client { user, rights, queue, overrun, presence };
        Ok((Session::new(Arc::new(client), messages), false))
    }

    /// Gives back the session of a connection that has ended, if it is to be kept.
    pub async fn close(&self, mut session: Session) -> Result<Option<Session>, Error> {
        if session.client.presence == Presence::Clean || session.client.overrun.is_cancelled() {
            return self.discard(session).await.map(|()| None);
        }
        self.transfer(&mut session, Presence::Offline).await.map(|()| Some(session))
    }

    /// Holds an offline session for the next connection with its id, unless it expires or is
    /// overrun first.
    pub async fn keep(self: Arc<Self>, claim: Claim, session: Session) {
        tokio::select! {
            () = claim.evicted.cancelled() => return self.client_ids.release(claim, Some(session)),
            () = session.client.overrun.cancelled() => {}
            () = sleep(self.expiry) => {}
        }
        self.discard(session).await.expect("no limit refuses an unbind");
        self.client_ids.release(claim, None);
    }

    async fn transfer(&self, session: &mut Session, presence: Presence) -> Result<(), Error> {
        let new = Arc::new(Client { presence, ..Client::clone(&session.client) });
        let mut batch = Batch::new();
        batch.transfer(mem::replace(&mut session.client, new.clone()), new);
        self.subscriptions.commit_async(batch).await.map(drop)
    }

    async fn discard(&self, session: Session) -> Result<(), Error> {
        let mut batch = Batch::new();
        batch.unbind_all(session.client);
        self.subscriptions.commit_async(batch).await.map(drop)
    }

    /// Gives the retained messages that the subscription starts with, or `None` if the rules
    /// refuse it or the client has too many.
    pub async fn subscribe(
        &self,
        client: &Arc<Client>,
        filter: &str,
        qos: QoS,
    ) -> Result<Option<Vec<Publish>>, Failure> {
        // The rules must see the real filter, or `$share/x/` would be a way round them.
        let (group, filter) = MQTT.split_shared(filter)?;
        let grant = Grant { qos, readable: client.rights.readable(filter)? };
        if grant.readable == Readable::None {
            return Ok(None);
        }
        let mut batch = Batch::new();
        match group {
            Some(group) => batch.join(filter, group, client.clone(), grant),
            None => batch.bind_with(filter, client.clone(), grant),
        }
        match self.subscriptions.commit_async(batch).await {
            Err(Error::TooManyBindingsPerDestination { .. }) => return Ok(None),
            committed => committed?,
        };
        if group.is_some() {
            // MQTT 5, section 4.8.2: a shared subscription gets no retained messages.
            return Ok(Some(Vec::new()));
        }

        // This binds and then looks, and `publish` retains and then routes. So a retained message
        // that races with the subscription may arrive twice, but is never missed.
        let retained = self.retained.snapshot();
        let messages = retained.covered_by(filter)?.map(|binding| binding.value());
        let messages = messages.filter(|message| grant.lets(client, &message.topic));
        Ok(Some(messages.map(|message| copy(message, qos, true)).collect()))
    }

    pub async fn unsubscribe(&self, client: &Arc<Client>, filter: &str) -> Result<(), Failure> {
        let mut batch = Batch::new();
        match MQTT.split_shared(filter)? {
            (Some(group), filter) => batch.leave(filter, group, client.clone()),
            (None, filter) => batch.unbind(filter, client.clone()),
        }
        self.subscriptions.commit_async(batch).await?;
        Ok(())
    }

    /// Ends when every session that goes on has the message in its queue.
    pub async fn publish(&self, from: &Client, message: &Publish) -> Result<(), Failure> {
        MQTT.check_key(&message.topic)?;
        let first_level = message.topic.split('/').next().unwrap_or_default();
        // MQTT 3.1.1 has no way to tell a publisher that it was refused.
        if RESERVED.contains(&first_level) || !from.rights.may_write(&message.topic) {
            return Ok(());
        }
        if message.retain {
            self.retain(message).await?;
        }
        let waiting = self.offer(message)?.into_iter();
        join_all(waiting.map(|(client, copy)| client.deliver(copy, self.patience))).await;
        Ok(())
    }

    /// Queues a copy for each receiver that has room, and gives back the others with their copies.
    /// They are waited for elsewhere, so that no table is held meanwhile.
    fn offer(&self, message: &Publish) -> Result<Vec<(Arc<Client>, Publish)>, Error> {
        let matches = self.subscriptions.matches(&message.topic)?;
        let granted = |binding: Binding<'_, Arc<Client>, Grant>| {
            binding.value().lets(binding.destination(), &message.topic)
        };
        // A client gets one copy for all its plain subscriptions, at the highest QoS among them.
        let mut copies: Vec<_> = matches.iter().filter(|&binding| granted(binding)).collect();
        copies.sort_unstable_by_key(|binding| {
            (Arc::as_ptr(binding.destination()), std::cmp::Reverse(binding.value().qos as u8))
        });
        copies.dedup_by_key(|binding| binding.destination());
        // Each group gets another, for a member that may read it: one online and with room, if any is.
        copies.extend(matches.groups().filter_map(|group| {
            let ready = group.choose(|member| member.destination().is_ready() && granted(member));
            ready.or_else(|| group.choose(granted))
        }));

        let refused = copies.into_iter().filter_map(|binding| {
            let client = binding.destination();
            let refused = client.offer(copy(message, binding.value().qos, false))?;
            Some((client.clone(), refused))
        });
        Ok(refused.collect())
    }

    async fn retain(&self, message: &Publish) -> Result<(), Failure> {
        let mut batch = Batch::new();
        if message.payload.is_empty() {
            batch.unbind(&message.topic, ());
        } else {
            batch.bind_with(&message.topic, (), message.clone());
        }
        self.retained.commit_async(batch).await?;
        Ok(())
    }
}

/// `message` as a subscriber gets it: never above the publisher's QoS, nor the subscription's.
fn copy(message: &Publish, granted: QoS, retain: bool) -> Publish {
    let qos = if granted < message.qos { granted } else { message.qos };
    Publish { qos, retain, dup: false, pkid: 0, ..message.clone() }
}
