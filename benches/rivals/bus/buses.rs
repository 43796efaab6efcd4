//! The buses that race: ours, three published crates, and a locked map of senders.
//!
//! Whatever is in doubt goes the rival's way. Unless it says otherwise below, its keys are parsed
//! beforehand, and where it has no queues it gets the channel that ours uses and sends a bare payload.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, RwLock};

use by_address::ByAddress;
use tokio::sync::mpsc;
use topicswap::bus::Subscription;

/// More than a run sends to one subscriber, since topiq drops what does not fit. Every queue here
/// takes memory only as it fills.
const CAPACITY: usize = 1 << 24;

pub trait Bus: Default + Send + Sync + 'static {
    /// How it spells the separator, `*` and `#`.
    const SYMBOLS: [&str; 3];
    type Key: Send + Sync;
    type Inbox: Send;

    fn key(text: &str) -> Self::Key;
    fn subscribe(&self, pattern: &str) -> impl Future<Output = Self::Inbox> + Send;
    fn unsubscribe(&self, inbox: Self::Inbox) -> impl Future<Output = ()> + Send;
    fn publish(&self, key: &Self::Key, payload: u64) -> impl Future<Output = ()> + Send;
    fn receive(inbox: &mut Self::Inbox) -> impl Future<Output = ()> + Send;
}

pub type Ours = topicswap::bus::Bus<u64>;

impl Bus for Ours {
    const SYMBOLS: [&str; 3] = [".", "*", "#"];
    type Key = String;
    type Inbox = Subscription<u64>;

    fn key(text: &str) -> String {
        text.to_owned()
    }

    async fn subscribe(&self, pattern: &str) -> Self::Inbox {
        self.subscription(pattern).capacity(CAPACITY).open().await.unwrap()
    }

    async fn unsubscribe(&self, _dropped: Self::Inbox) {}

    async fn publish(&self, key: &String, payload: u64) {
        self.publish(key, payload).await.unwrap();
    }

    async fn receive(inbox: &mut Self::Inbox) {
        std::hint::black_box(inbox.recv().await.unwrap().payload());
    }
}

/// The broker inside topiq's server, without the network.
pub struct Topiq(Arc<topiq_broker::SubscriptionRegistry>, topiq_broker::Router);

impl Default for Topiq {
    fn default() -> Self {
        let registry = Arc::<topiq_broker::SubscriptionRegistry>::default();
        Self(registry.clone(), topiq_broker::Router::new(registry))
    }
}

impl Bus for Topiq {
    const SYMBOLS: [&str; 3] = [".", "*", ">"];
    type Key = topiq_core::Message;
    type Inbox = (topiq_core::SubscriptionId, mpsc::Receiver<topiq_core::TaggedMessage>);

    fn key(text: &str) -> Self::Key {
        topiq_core::Message::new(topiq_core::Subject::new(text).unwrap(), "payload".into())
    }

    async fn subscribe(&self, pattern: &str) -> Self::Inbox {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        let sender = topiq_core::SubscriptionSender::new(self.0.next_id(), sender);
        (self.0.subscribe(topiq_core::Subject::new(pattern).unwrap(), None, sender).await, receiver)
    }

    async fn unsubscribe(&self, inbox: Self::Inbox) {
        assert!(self.0.unsubscribe(inbox.0).await);
    }

    async fn publish(&self, message: &Self::Key, _: u64) {
        self.1.route(message).await;
    }

    async fn receive(inbox: &mut Self::Inbox) {
        std::hint::black_box(inbox.1.recv().await.unwrap());
    }
}

async fn receive<M>(receiver: &flume::Receiver<M>) {
    // Trying first is quicker than making the future.
    std::hint::black_box(match receiver.try_recv() {
        Ok(message) => message,
        Err(_) => receiver.recv_async().await.unwrap(),
    });
}

/// A sender that is equal only to itself.
type Sender<M> = ByAddress<Arc<flume::Sender<M>>>;

/// quill-pubsub only matches topics, so a bus on it has to choose what it sends.
pub trait QuillMessage: Clone + Send + Sync + 'static {
    type Key: Send + Sync;

    fn key(text: &str) -> Self::Key;
    fn publish(bus: &Quill<Self>, key: &Self::Key, payload: u64);
}

/// The job that ours does: any text is a key, and subscribers share the key and the payload.
pub type Keyed = Arc<(quill::Topic, u64)>;

impl QuillMessage for Keyed {
    type Key = String;

    fn key(text: &str) -> String {
        text.to_owned()
    }

    fn publish(bus: &Quill<Self>, key: &String, payload: u64) {
        let message = Arc::new((u64::key(key), payload));
        bus.send(&message.0, &message);
    }
}

/// The least that it can do: keys are parsed beforehand, and subscribers are not told them.
impl QuillMessage for u64 {
    type Key = quill::Topic;

    fn key(text: &str) -> quill::Topic {
        quill::Topic::parse_with(text, '/').unwrap()
    }

    fn publish(bus: &Quill<Self>, key: &quill::Topic, payload: u64) {
        bus.send(key, &payload);
    }
}

pub struct Quill<M>(quill::Registry<Sender<M>>);

impl<M: Clone> Quill<M> {
    fn send(&self, topic: &quill::Topic, message: &M) {
        self.0.fanout(topic, message, |to, message| to.0.try_send(message.clone()).unwrap());
    }
}

impl<M> Default for Quill<M> {
    fn default() -> Self {
        Self(quill::Registry::new())
    }
}

impl<M: QuillMessage> Bus for Quill<M> {
    const SYMBOLS: [&str; 3] = ["/", "+", "#"];
    type Key = M::Key;
    type Inbox = (Sender<M>, flume::Receiver<M>);

    fn key(text: &str) -> M::Key {
        M::key(text)
    }

    async fn subscribe(&self, pattern: &str) -> Self::Inbox {
        let (sender, receiver) = flume::bounded(CAPACITY);
        let sender = ByAddress(Arc::new(sender));
        self.0.subscribe(quill::Pattern::parse_with(pattern, '/').unwrap(), sender.clone());
        (sender, receiver)
    }

    async fn unsubscribe(&self, inbox: Self::Inbox) {
        assert_eq!(self.0.unsubscribe_all(&inbox.0), 1);
    }

    async fn publish(&self, key: &M::Key, payload: u64) {
        M::publish(self, key, payload);
    }

    async fn receive(inbox: &mut Self::Inbox) {
        receive(&inbox.1).await;
    }
}

pub type EventbusKit = typed_eventbus::EventBus<u64>;

impl Bus for EventbusKit {
    const SYMBOLS: [&str; 3] = [".", "*", "**"];
    type Key = Arc<str>;
    type Inbox = (typed_eventbus::Subscription, flume::Receiver<u64>);

    fn key(text: &str) -> Arc<str> {
        text.into()
    }

    async fn subscribe(&self, pattern: &str) -> Self::Inbox {
        let (sender, receiver) = flume::bounded(CAPACITY);
        let subscribed =
            self.subscribe_sync(pattern, move |event| sender.try_send(event.payload).unwrap());
        (subscribed.await, receiver)
    }

    async fn unsubscribe(&self, inbox: Self::Inbox) {
        assert!(self.unsubscribe(inbox.0.id));
    }

    /// Its plain `publish` starts a task for each subscriber, and is slower.
    async fn publish(&self, key: &Arc<str>, payload: u64) {
        self.publish_sequential(key.clone(), payload).await.unwrap();
    }

    async fn receive(inbox: &mut Self::Inbox) {
        receive(&inbox.1).await;
    }
}

/// What a locked map sends, and how it hashes.
pub trait MapMessage: Send + 'static {
    type Hasher: BuildHasher + Default + Send + Sync;

    fn new(key: &Arc<str>, payload: u64) -> Self;
}

/// The job that ours does, with the standard map. Subscribers are told the key.
impl MapMessage for (Arc<str>, u64) {
    type Hasher = RandomState;

    fn new(key: &Arc<str>, payload: u64) -> Self {
        (key.clone(), payload)
    }
}

/// The least that a map can do, with a quicker hash.
impl MapMessage for u64 {
    type Hasher = foldhash::fast::RandomState;

    fn new(_: &Arc<str>, payload: u64) -> Self {
        payload
    }
}

type Senders<M> = HashMap<Arc<str>, Vec<flume::Sender<M>>, <M as MapMessage>::Hasher>;

/// It knows no wildcards.
pub struct LockedMap<M: MapMessage>(RwLock<Senders<M>>);

impl<M: MapMessage> Default for LockedMap<M> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<M: MapMessage> Bus for LockedMap<M> {
    const SYMBOLS: [&str; 3] = Ours::SYMBOLS;
    type Key = String;
    type Inbox = (String, flume::Receiver<M>);

    fn key(text: &str) -> String {
        text.to_owned()
    }

    async fn subscribe(&self, topic: &str) -> Self::Inbox {
        let (sender, receiver) = flume::bounded(CAPACITY);
        self.0.write().unwrap().entry(topic.into()).or_default().push(sender);
        (topic.to_owned(), receiver)
    }

    /// Each topic that comes and goes has one subscriber.
    async fn unsubscribe(&self, inbox: Self::Inbox) {
        self.0.write().unwrap().remove(&*inbox.0).unwrap();
    }

    async fn publish(&self, key: &String, payload: u64) {
        if let Some((key, senders)) = self.0.read().unwrap().get_key_value(&**key) {
            senders.iter().for_each(|sender| sender.try_send(M::new(key, payload)).unwrap());
        }
    }

    async fn receive(inbox: &mut Self::Inbox) {
        receive(&inbox.1).await;
    }
}
