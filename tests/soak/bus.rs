//! The soak of a bus. Each of the model's bindings is a subscription.

use std::collections::HashMap;

use futures::FutureExt;
use topicswap::bus::{Bus, Subscription};

use crate::model::{Change, Model, ONE, Words, spell};
use crate::{operations, soak};

const SUBSCRIPTIONS: usize = 1000;

/// Whether the subscribers to `pattern` share its messages.
fn is_for_a_group(pattern: Words) -> bool {
    pattern[1] == ONE
}

struct Soak {
    bus: Bus<u64>,
    model: Model,
    subscriptions: HashMap<(Words, u64), Subscription<u64>, foldhash::fast::RandomState>,
    text: String,
}

impl Soak {
    fn change(&mut self) {
        match self.model.change() {
            Change::Add(pattern, to) => {
                let mut builder = self.bus.subscription(spell(pattern, &mut self.text));
                if is_for_a_group(pattern) {
                    builder = builder.group("crew");
                }
                self.subscriptions.insert((pattern, to), builder.open_blocking().unwrap());
            }
            Change::Repeat(..) => {}
            Change::Remove(pattern, to) => drop(self.subscriptions.remove(&(pattern, to))),
        }
    }

    /// Publishes with a hot key, and takes the message out of each queue that must have it.
    fn publish(&mut self) {
        let key = self.model.hot_key();
        let (text, payload) = (spell(key, &mut self.text), self.model.rng.u64(..));
        let (reached, mut received) = (self.bus.publish_blocking(text, payload).unwrap(), 0);
        for (pattern, subscribers) in self.model.matches(key) {
            let receive =
                |&to| self.subscriptions.get_mut(&(pattern, to)).unwrap().recv().now_or_never();
            let messages: Vec<_> = subscribers.iter().filter_map(receive).flatten().collect();
            assert!(messages.iter().all(|it| (it.key(), *it.payload()) == (text, payload)));
            let expected = if is_for_a_group(pattern) { 1 } else { subscribers.len() };
            assert_eq!(messages.len(), expected, "{text}");
            received += expected;
        }
        assert_eq!(reached, received, "{text} reached somebody else too");
    }
}

#[test]
fn every_message_reaches_its_subscribers_and_the_heap_stays_flat() {
    let mut state = Soak {
        bus: Bus::new(),
        model: Model::new(SUBSCRIPTIONS),
        subscriptions: HashMap::with_capacity_and_hasher(2 * SUBSCRIPTIONS, Default::default()),
        text: String::new(),
    };
    soak("bus", operations() / 10, || {
        state.change();
        state.publish();
        2
    });
}
