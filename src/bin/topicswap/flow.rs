//! Where sets of keys can go in a virtual host, and which can come to a place. `lint` and `diff` ask
//! this about the messages that no client publishes: dead letters, and those between exchanges.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use crate::budget::Budget;
use crate::key_set::KeySet;
use crate::model::{Exchange, Forward, Kind, Source, Target};
use crate::publisher::Publisher;
use crate::text::Str;

/// All that can be reached from `starts`, and those too. `go_on` adds what one step leads to.
pub fn reach<T: Clone + Eq + Hash>(
    mut pending: Vec<T>,
    mut go_on: impl FnMut(T, &mut Vec<T>),
) -> HashSet<T> {
    let mut seen = HashSet::default();
    while let Some(it) = pending.pop() {
        if seen.insert(it.clone()) {
            go_on(it, &mut pending);
        }
    }
    seen
}

pub struct Flow {
    pub publisher: &'static Publisher,
    pub budget: Budget,
    /// The exchanges that lead to a queue. A plugin may deliver in ways that the file does not show.
    pub delivering: HashSet<Str>,
    /// For each exchange and queue, what sends to it and which keys it lets through.
    feeds: HashMap<Target, Vec<(Target, KeySet)>>,
}

impl Flow {
    pub fn new(publisher: &'static Publisher) -> Self {
        let (vhost, mut feeds) = (publisher.vhost, HashMap::<_, Vec<_>>::default());
        let mut feed = |from, to, keys| feeds.entry(to).or_default().push((from, keys));
        for exchange in vhost.exchanges.values().filter(|it| !it.is_default()) {
            let from = Target::Exchange(exchange.name);
            for binding in &exchange.bindings {
                feed(from, binding.target(), KeySet::of(exchange, binding));
            }
            exchange.alternates().for_each(|name| feed(from, Target::Exchange(name), KeySet::Any));
        }
        for (name, queue) in vhost.queues_in_order() {
            for Forward { exchange, key, .. } in &queue.dead_letter.options {
                let keys = key.map_or(KeySet::Any, KeySet::Exactly);
                feed(Target::Queue(name), Target::Exchange(exchange), keys);
            }
        }
        let has_queue = |it: &Exchange| it.bindings.iter().any(|binding| !binding.to_exchange);
        let last = vhost.exchanges.values().filter(|it| it.kind == Kind::Unknown || has_queue(it));
        let delivering = reach(last.map(|it| it.name).collect(), |name, next| {
            for (from, _) in feeds.get(&Target::Exchange(name)).into_iter().flatten() {
                next.extend(if let Target::Exchange(name) = from { Some(name) } else { None });
            }
        });
        let budget = Budget::new("following keys between exchanges", vhost.bindings().count());
        Self { publisher, budget, delivering, feeds }
    }

    /// At least the keys that can reach `end` by bindings, and perhaps more.
    pub fn keys_at(&self, end: Target) -> BTreeSet<KeySet> {
        let (mut keys, mut is_open) = (BTreeSet::new(), false);
        let exchanges = &self.publisher.vhost.exchanges;
        let is_closed = |it: &Exchange| it.internal && it.source == Source::Declared;
        reach(vec![end], |target, next| {
            match target {
                // Any key may come to an exchange, unless the file declares it as internal.
                Target::Exchange(name) => is_open |= !is_closed(&exchanges[name]),
                // The default exchange brings a queue its own name.
                Target::Queue(name) if target != end => _ = keys.insert(KeySet::Exactly(name)),
                Target::Queue(_) => {}
            }
            for (from, selected) in self.feeds.get(&target).into_iter().flatten() {
                is_open = is_open || !self.budget.spend(1);
                match selected.covers(&KeySet::Any) {
                    _ if is_open => return,
                    true => next.push(*from),
                    false => _ = keys.insert(selected.clone()),
                }
            }
        });
        if is_open { [KeySet::Any].into() } else { keys }
    }

    /// Whether any of `keys` may go on from `exchange` to a queue, with suitable headers.
    pub fn may_deliver(&self, exchange: Str, keys: KeySet) -> bool {
        let mut delivers = false;
        reach(vec![(exchange, keys)], |(name, keys), next| {
            let Some(at) = self.publisher.selectors(name).filter(|_| !delivers) else { return };
            let Exchange { kind, alternate, delays, .. } = at.exchange;
            let is_unseen = alternate.doubt.is_some() && alternate.options.is_empty();
            delivers = *kind == Kind::Unknown || is_unseen;
            let mut are_all_taken = false;
            for (selector, taken) in at.crossed_by(&keys, &self.budget) {
                delivers |= !selector[0].to_exchange;
                if delivers {
                    return;
                }
                are_all_taken |= *kind != Kind::Headers && !delays && taken.covers(&keys);
                next.extend(selector.exchanges().map(|name| (name, taken.clone())));
            }
            let alternates = at.exchange.alternates().filter(|_| !are_all_taken);
            next.extend(alternates.map(|name| (name, keys.clone())));
        });
        delivers || self.budget.is_spent()
    }
}
