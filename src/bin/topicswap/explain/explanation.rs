//! What there is to say about one message: the library's trace of it, with reasons and near misses.

use anyhow::Result;
use foldhash::HashSet;
use serde_json::Value;

use super::reasons::{self, Key};
use crate::model::{Binding, Fields, Kind};
use crate::publisher::{Answer, Entrance, Match, Visit};
use crate::selectors::Selector;
use crate::text::{Code, Str};

/// How many near misses are shown for an exchange.
const MOST_MISSES: usize = 5;

pub struct Explanation {
    pub entrance: Entrance,
    pub key: Str,
    pub answer: Answer,
    /// The exchanges that the message reached, the entrance first.
    pub stops: Vec<Stop>,
}

/// A visit, with a verdict for each of its matches and then for its near misses, the nearest first.
pub type Stop = (Visit, Vec<Verdict>);

/// Bindings that select messages in the same way, and why they took this one or did not.
pub struct Verdict {
    pub label: Str,
    pub selector: &'static Selector,
    pub reason: String,
}

impl Explanation {
    pub fn new(entrance: Entrance, key: Str) -> Result<Self> {
        let (visits, headers) = (entrance.publish(key)?, &entrance.headers);
        let lists = ["CC", "BCC"].iter().filter_map(|&name| headers.get(name)?.as_array());
        let keys = [key].into_iter().chain(lists.flatten().filter_map(Value::as_str));
        let keys: Vec<_> = keys.map(|key| Key::new(entrance.exchange.syntax, key)).collect();
        let answer = Answer::new(&visits);
        let verdicts: Vec<_> = visits.iter().map(|visit| judge(visit, &keys, headers)).collect();
        Ok(Self { entrance, key, answer, stops: visits.into_iter().zip(verdicts).collect() })
    }
}

/// `keys` are the routing key, and then those of the CC and BCC headers.
fn judge(visit: &Visit, keys: &[Key], headers: &Fields) -> Vec<Verdict> {
    let kind = visit.exchange.kind;
    let naming = |key: &Key, reason| match key.text == keys[0].text {
        true => reason,
        false => format!("for the copy to {}: {reason}", Code(key.text)),
    };
    let why_matched = |binding: &Binding| match kind {
        Kind::Headers => reasons::conditions(binding, headers, true).1,
        Kind::Fanout => "a fanout exchange ignores the key".to_owned(),
        Kind::OneOf => "the exchange chooses by a hash or by chance".to_owned(),
        _ => {
            let reason = |key| Some(naming(key, key.why_matched(binding.filter(), kind)?));
            keys.iter().find_map(reason).unwrap_or_default()
        }
    };
    let matches = visit.matched.iter().map(|&Match { selector, doubt, choice }| {
        let among = match choice.filter(|&it| !it.is_empty() && it != selector[0].pattern) {
            Some(group) => &format!("; only one of the group {} gets it", Code(group)),
            None => choice.map_or("", |_| "; only one of these gets it"),
        };
        let reason = doubt.map_or_else(|| why_matched(selector[0]) + among, str::to_owned);
        Verdict { label: doubt.map_or("match", |_| "maybe"), selector, reason }
    });

    let matched: HashSet<_> = visit.matched.iter().map(|it| it.selector.as_ptr()).collect();
    let others = visit.selectors.list.iter().filter(|it| !matched.contains(&it.as_ptr()));
    let nearest_key = |it: &'static Selector| {
        let distance = |key: &Key| match kind {
            Kind::Headers => Some(reasons::conditions(it[0], headers, false).0),
            _ => key.distance(it[0].filter()),
        };
        keys.iter().filter_map(|key| Some((distance(key)?, key, it))).min_by_key(|it| it.0)
    };
    let mut near: Vec<_> = others.filter_map(nearest_key).collect();
    near.sort_by_key(|&(distance, ..)| distance);
    let misses = near.into_iter().take(MOST_MISSES).map(|(_, key, selector)| {
        let reason = match kind {
            Kind::Headers => reasons::conditions(selector[0], headers, false).1,
            _ => naming(key, key.why_missed(selector[0].filter(), kind)),
        };
        Verdict { label: "miss", selector, reason }
    });
    matches.chain(misses).collect()
}
