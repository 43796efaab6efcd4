//! A bus beside a model of its subscriptions' queues.

use std::collections::{BTreeMap, VecDeque};

use futures::FutureExt;

use crate::bus::{Bus, Overflow, Subscription};
use crate::table::tests::model::{Dice, naive_match};
use crate::{Config, Dialect};

const POLICIES: [Overflow; 3] = [Overflow::Wait, Overflow::DropOldest, Overflow::Disconnect];
const MAX_SUBSCRIBERS: usize = 24;

/// A key and a payload.
type Message = (String, u32);

/// A subscription, and what must be true of it.
struct Subscriber {
    subscription: Subscription<u32>,
    pattern: String,
    /// A member's queue is emptied after each message, since the bus chooses who gets it.
    group: Option<&'static str>,
    capacity: usize,
    overflow: Overflow,
    queue: VecDeque<Message>,
    missed: u64,
}

impl Subscriber {
    fn is_disconnected(&self) -> bool {
        self.overflow == Overflow::Disconnect && self.missed > 0
    }

    /// Gives nothing if the subscriber would have to wait, and otherwise what `recv` gives.
    fn try_recv(&mut self) -> Option<Option<Message>> {
        let received = self.subscription.recv().now_or_never()?;
        Some(received.map(|message| (message.key().to_owned(), *message.payload())))
    }

    fn check_recv(&mut self) {
        let next = self.queue.pop_front();
        let is_ready = next.is_some() || self.is_disconnected();
        assert_eq!(self.try_recv(), is_ready.then_some(next));
        assert_eq!(self.subscription.missed(), self.missed);
    }

    /// Says whether the queue takes `message`, or gives nothing if the publisher has to wait.
    fn expect(&mut self, message: &Message) -> Option<bool> {
        if self.queue.len() == self.capacity && !self.is_disconnected() {
            match self.overflow {
                Overflow::Wait => return None,
                Overflow::DropOldest => drop(self.queue.pop_front()),
                Overflow::Disconnect => {}
            }
            self.missed += 1;
        }
        if !self.is_disconnected() {
            self.queue.push_back(message.clone());
        }
        Some(!self.is_disconnected())
    }
}

pub struct BusTrial {
    bus: Bus<u32>,
    dice: Dice,
    /// They are few, so that the thread's cache keeps them.
    keys: [String; 4],
    subscribers: Vec<Subscriber>,
}

impl BusTrial {
    pub fn new(seed: u64, dialect: Dialect) -> Self {
        let mut dice = Dice::new(seed, dialect);
        let keys = [(); 4].map(|()| dice.text(false));
        Self { bus: Bus::with_config(Config::new(dialect)), dice, keys, subscribers: Vec::new() }
    }

    /// One subscriber comes or goes, two messages are published, and some subscribers take one.
    pub fn step(&mut self, seed: u64, subscribe_percent: u8) {
        self.dice.rng.seed(seed);
        let count = self.subscribers.len();
        if count < MAX_SUBSCRIBERS && self.dice.rng.u8(..100) < subscribe_percent {
            self.subscribe();
        } else if count > 0 {
            self.subscribers.swap_remove(self.dice.rng.usize(..count));
        }
        self.publish();
        self.publish();
        self.subscribers
            .iter_mut()
            .filter(|_| self.dice.rng.bool())
            .for_each(Subscriber::check_recv);
    }

    fn subscribe(&mut self) {
        let dice = &mut self.dice;
        let pattern = self.keys.get(dice.rng.usize(..12)).cloned();
        // A key is a pattern too, unless it is empty.
        let pattern = pattern.filter(|key| !key.is_empty()).unwrap_or_else(|| dice.text(true));
        let group = ["crew", "audit"].get(dice.rng.usize(..6)).copied();
        let (capacity, overflow) = (dice.rng.usize(1..4), dice.rng.choice(POLICIES).unwrap());
        let mut builder = self.bus.subscription(&pattern).capacity(capacity).overflow(overflow);
        if let Some(name) = group {
            builder = builder.group(name);
        }
        let (subscription, queue) = (builder.open_blocking().unwrap(), VecDeque::new());
        let subscriber =
            Subscriber { subscription, pattern, group, capacity, overflow, queue, missed: 0 };
        self.subscribers.push(subscriber);
    }

    /// Publishes a message, and gives up at once on the queues that would make it wait.
    fn publish(&mut self) {
        let Dice { rng, dialect, .. } = &mut self.dice;
        let message = (rng.choice(&self.keys).unwrap().clone(), rng.u32(..));
        let reached = self.bus.publish(&message.0, message.1).now_or_never();

        let (mut are_taken, mut received_by_group) = (Vec::new(), BTreeMap::new());
        let is_match = |it: &&mut Subscriber| naive_match(*dialect, &it.pattern, &message.0);
        for subscriber in self.subscribers.iter_mut().filter(is_match) {
            let Some(name) = subscriber.group else {
                are_taken.push(subscriber.expect(&message));
                continue;
            };
            let group = (name, (*dialect != Dialect::Nats).then(|| subscriber.pattern.clone()));
            let received: &mut Vec<_> = received_by_group.entry(group).or_default();
            received.extend(subscriber.try_recv());
        }
        assert!(received_by_group.values().all(|received| received == &[Some(message.clone())]));
        let taken: Option<usize> = are_taken.into_iter().map(|it| it.map(usize::from)).sum();
        assert_eq!(reached, taken.map(|taken| Ok(taken + received_by_group.len())));
    }

    /// Checks that each subscription ends after the messages that it has.
    pub fn finish(self) {
        drop(self.bus);
        for Subscriber { mut subscription, queue, .. } in self.subscribers {
            let rest = std::iter::from_fn(|| subscription.recv_blocking());
            assert!(rest.map(|message| (message.key().to_owned(), *message.payload())).eq(queue));
        }
    }
}
