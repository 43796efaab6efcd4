//! What connections share: a router of subscriptions, and a router of retained messages.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ptr;
use std::sync::{Arc, Mutex};

use rumqttc::{Publish, QoS};
use tokio::sync::{Notify, mpsc};
use topicswap::{Batch, Binding, Config, Dialect, Router};

use super::Failure;
use super::access::{Readable, Rights, Rules};

/// Messages that may wait for one client. Past this it is disconnected.
pub const MAX_UNSENT: usize = 4096;

/// One connection, as a destination. It equals only itself, so a client that reconnects under its
/// old id is a new destination, and the old connection's clean-up cannot touch it.
pub struct Client {
    id: String,
    rights: Rights,
    unsent: mpsc::Sender<Publish>,
    /// Tells the connection to end.
    pub evicted: Notify,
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
    connected: Mutex<HashMap<String, Arc<Client>>>,
}

impl Broker {
    /// Without rules, everybody may do everything.
    pub fn new(rules: Option<Rules>) -> Self {
        Self {
            subscriptions: Router::with_config(Config::new(Dialect::Mqtt)),
            retained: Router::with_config(Config::new(Dialect::Mqtt)),
            rules,
            connected: Mutex::default(),
        }
    }

    /// Gives the new client and its messages, and evicts any other client with this id.
    pub fn connect(
        &self,
        id: String,
        user: &Option<String>,
    ) -> (Arc<Client>, mpsc::Receiver<Publish>) {
        let (unsent, messages) = mpsc::channel(MAX_UNSENT);
        let rights = self.rules.as_ref().map_or(Rights::Everything, |rules| rules.of(user));
        let client = Arc::new(Client { id: id.clone(), rights, unsent, evicted: Notify::new() });
        if !id.is_empty()
            && let Some(earlier) = self.connected.lock().unwrap().insert(id, client.clone())
        {
            earlier.evicted.notify_one();
        }
        (client, messages)
    }

    pub async fn disconnect(&self, client: &Arc<Client>) -> Result<(), Failure> {
        let mut batch = Batch::new();
        batch.unbind_all(client.clone());
        self.subscriptions.commit_async(batch).await?;

        let mut connected = self.connected.lock().unwrap();
        if connected.get(&client.id) == Some(client) {
            connected.remove(&client.id);
        }
        Ok(())
    }

    /// Gives the retained messages that the subscription starts with, or `None` if the rules
    /// refuse it.
    pub async fn subscribe(
        &self,
        client: &Arc<Client>,
        filter: &str,
        qos: QoS,
    ) -> Result<Option<Vec<Publish>>, Failure> {
        // The rules must see the real filter, or `$share/x/` would be a way round them.
        let (group, filter) = self.subscriptions.config().split_shared(filter)?;
        let grant = Grant { qos, readable: client.rights.readable(filter)? };
        if grant.readable == Readable::None {
            return Ok(None);
        }
        let mut batch = Batch::new();
        match group {
            Some(group) => batch.join(filter, group, client.clone(), grant),
            None => batch.bind_with(filter, client.clone(), grant),
        }
        self.subscriptions.commit_async(batch).await?;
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
        match self.subscriptions.config().split_shared(filter)? {
            (Some(group), filter) => batch.leave(filter, group, client.clone()),
            (None, filter) => batch.unbind(filter, client.clone()),
        }
        self.subscriptions.commit_async(batch).await?;
        Ok(())
    }

    pub async fn publish(&self, from: &Client, message: &Publish) -> Result<(), Failure> {
        self.subscriptions.config().check_key(&message.topic)?;
        // MQTT 3.1.1 has no way to tell a publisher that it was refused.
        if !from.rights.may_write(&message.topic) {
            return Ok(());
        }
        if message.retain {
            self.retain(message).await?;
        }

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
        // Each group gets another: for the first member that may read it, from a random one on.
        copies.extend(matches.groups().filter_map(|group| {
            let first = fastrand::usize(..group.len());
            let members = (first..group.len()).chain(0..first);
            members.filter_map(|index| group.get(index)).find(|&member| granted(member))
        }));

        for binding in copies {
            let client = binding.destination();
            if client.unsent.try_send(copy(message, binding.value().qos, false)).is_err() {
                client.evicted.notify_one();
            }
        }
        Ok(())
    }

    async fn retain(&self, message: &Publish) -> Result<(), Failure> {
        let mut batch = Batch::new();
        if message.payload.is_empty() {
            batch.unbind(&message.topic, ());
        } else {
            // A payload shares the connection's read buffer, and would keep all of it.
            let payload = message.payload.to_vec();
            batch.bind_with(&message.topic, (), Publish::new(&message.topic, message.qos, payload));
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
