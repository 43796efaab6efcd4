//! What there is to say about one message: the library's trace of it, with reasons and near misses.

use std::ptr;

use anyhow::Result;
use foldhash::HashSet;

use super::reasons::{Conditions, Distance, Key};
use crate::dialect::Syntax;
use crate::input::Entrance;
use crate::model::{Binding, Kind};
use crate::publisher::{Answer, Match, Selector, Visit};
use crate::text::Code;

/// How many near misses are shown for an exchange.
const MOST_MISSES: usize = 5;

pub struct Explanation<'a> {
    pub entrance: &'a Entrance<'a>,
    /// The routing key, then those of the CC and BCC headers.
    pub keys: Vec<Key<'a>>,
    pub answer: Answer<'a>,
    /// The exchanges that the message reached, the entrance first.
    pub stops: Vec<Stop<'a>>,
}

pub struct Stop<'a> {
    pub visit: Visit<'a>,
    /// Why each of the visit's matches took the message.
    pub matches: Vec<Verdict<'a>>,
    /// The nearest first.
    pub misses: Vec<Verdict<'a>>,
}

/// Bindings that select messages in the same way, and why they took this one or did not.
pub struct Verdict<'a> {
    pub label: &'static str,
    pub bindings: Vec<&'a Binding>,
    pub reason: String,
}

impl<'a> Explanation<'a> {
    pub fn new(entrance: &'a Entrance<'a>, key: &'a str) -> Result<Self> {
        let visits = entrance.publish(key)?;
        let keys = [key].into_iter().chain(entrance.headers.copies());
        let keys = keys.map(|key| Key::new(entrance.vhost.syntax, key)).collect();
        let mut explanation =
            Self { entrance, keys, answer: Answer::new(&visits), stops: Vec::new() };
        explanation.stops = visits.into_iter().map(|visit| explanation.stop(visit)).collect();
        Ok(explanation)
    }

    pub fn key(&self) -> &Key<'a> {
        &self.keys[0]
    }

    /// The other dialects in which a bindings file would have routed the key.
    pub fn likelier_dialects(&self) -> impl Iterator<Item = Syntax> {
        let Entrance { exchange, vhost, .. } = self.entrance;
        let applies = vhost.is_bindings_file() && self.answer.is_unroutable();
        Syntax::ALL.into_iter().filter(move |syntax| {
            applies
                && *syntax != vhost.syntax
                && exchange
                    .bindings
                    .iter()
                    .any(|binding| syntax.matches(&binding.pattern, self.key().text))
        })
    }

    fn stop(&self, visit: Visit<'a>) -> Stop<'a> {
        let (exchange, kind) = (visit.exchange, visit.exchange.kind);
        let verdict = |label, selector: &'a Selector, reason| Verdict {
            label,
            bindings: selector.bindings(exchange).collect(),
            reason,
        };
        let matches = visit.matched.iter().map(|&Match { selector, doubt, is_choice }| {
            let why = || self.why_matched(kind, selector.first(exchange));
            match doubt {
                Some(doubt) => verdict("maybe", selector, doubt.to_string()),
                None if is_choice => {
                    verdict("match", selector, format!("{}; only one of these gets it", why()))
                }
                None => verdict("match", selector, why()),
            }
        });
        let matches = matches.collect();

        let matched: HashSet<_> =
            visit.matched.iter().map(|it| ptr::from_ref(it.selector)).collect();
        let others =
            exchange.selectors().iter().filter(|&it| !matched.contains(&ptr::from_ref(it)));
        let mut near: Vec<_> = others
            .filter_map(|it| Some((self.nearest_key(kind, it.first(exchange))?, it)))
            .collect();
        near.sort_by_key(|&((distance, _), _)| distance);
        let misses = near.into_iter().take(MOST_MISSES);
        let misses = misses.map(|((_, key), it)| {
            verdict("miss", it, self.why_missed(kind, it.first(exchange), key))
        });
        Stop { matches, misses: misses.collect(), visit }
    }

    fn why_matched(&self, kind: Kind, binding: &Binding) -> String {
        let by_key = |key: &Key| match kind {
            Kind::Direct => {
                (key.text == binding.pattern).then(|| "the binding's key equals the key".to_owned())
            }
            _ => key.why_matched(binding.filter()),
        };
        match kind {
            Kind::Headers => self.conditions(binding).why_matched(),
            Kind::Fanout => "a fanout exchange ignores the key".to_owned(),
            Kind::OneOf => "the exchange chooses by a hash or by chance".to_owned(),
            _ => self
                .keys
                .iter()
                .find_map(|key| Some(self.naming(key, by_key(key)?)))
                .unwrap_or_default(),
        }
    }

    fn nearest_key(&self, kind: Kind, binding: &Binding) -> Option<(Distance, &Key<'a>)> {
        match kind {
            Kind::Headers => Some((self.conditions(binding).distance(), self.key())),
            Kind::Topic | Kind::Direct => {
                let near =
                    self.keys.iter().filter_map(|key| Some((key.distance(binding.filter())?, key)));
                near.min_by_key(|&(distance, _)| distance)
            }
            Kind::Fanout | Kind::OneOf | Kind::Unknown => None,
        }
    }

    fn why_missed(&self, kind: Kind, binding: &Binding, key: &Key) -> String {
        match kind {
            Kind::Headers => self.conditions(binding).why_missed(),
            Kind::Direct => self.naming(key, key.why_unequal(&binding.pattern)),
            _ => self.naming(key, key.why_missed(binding.filter())),
        }
    }

    fn conditions(&self, binding: &Binding) -> Conditions {
        Conditions::check(binding, &self.entrance.headers.json)
    }

    /// Says which key a reason is about, unless it is the routing key.
    fn naming(&self, key: &Key, reason: String) -> String {
        if key.text == self.key().text {
            reason
        } else {
            format!("for the copy to {}: {reason}", Code(key.text))
        }
    }
}
