//! Follows a message on from each queue that it reaches, for when the queue gives it up.

use anyhow::Result;
use serde_json::json;

use super::explanation::Explanation;
use crate::model::{Death, Forward, Queue};
use crate::publisher::{Entrance, Standing};
use crate::text::Str;

/// Each leg is a whole explanation, so no further queue is followed after this many.
const MOST_LEGS: usize = 100;

/// The way of a dead letter from one queue to the next ones.
pub struct Leg {
    pub name: Str,
    pub queue: &'static Queue,
    /// The queues that it has been in, this one too.
    pub trail: Vec<Str>,
    /// The key that it had there.
    key: Str,
    /// The causes of death after which it goes this way.
    pub deaths: Vec<Death>,
    pub forward: Option<Forward>,
    /// `None` if there is no exchange to take it.
    pub explanation: Option<Explanation>,
}

/// Adds the legs of a message that has been in the queues of `trail`, depth first. A queue is
/// followed once for each key that the message has there.
pub fn follow(entrance: &Entrance, key: Str, trail: &[Str], legs: &mut Vec<Leg>) -> Result<()> {
    let vhost = entrance.publisher.vhost;
    let mut conditions = vhost.bindings().flat_map(|it| it.conditions());
    let reads_cause = conditions.any(|(name, _)| name.ends_with("-death-reason"));
    for name in Standing::of_all(&entrance.publish(key)?).into_keys() {
        let Some(queue) = vhost.queues.get(name) else { continue };
        let trail = [trail, &[name]].concat();
        // A stream ignores rejections and expiry.
        if queue.type_name == "stream" || legs.iter().any(|it| (it.name, it.key) == (name, key)) {
            continue;
        } else if legs.len() >= MOST_LEGS {
            warning!("following dead letters stopped after {MOST_LEGS} queues");
            break;
        }
        // A message can bring its own time to live. The cause matters only if a binding selects by it.
        let mut deaths = Death::ALL.to_vec();
        deaths.retain(|&it| it == Death::Expired || queue.allows(it));
        let options = &queue.dead_letter.options;
        for forward in options.iter().copied().map(Some).chain(options.is_empty().then_some(None)) {
            for deaths in deaths.chunk_by(|_, _| !reads_cause || forward.is_none()).map(Vec::from) {
                let next = forward.and_then(|it| entrance_after(entrance, name, it, deaths[0]));
                let next_key = forward.and_then(|it| it.key).unwrap_or(key);
                let explanation =
                    next.clone().map(|it| Explanation::new(it, next_key)).transpose()?;
                let leg =
                    Leg { name, queue, trail: trail.clone(), key, deaths, forward, explanation };
                legs.push(leg);
                next.map_or(Ok(()), |next| follow(&next, next_key, &trail, legs))?;
            }
        }
    }
    Ok(())
}

/// Where a message that came in at `before` enters as a dead letter of `queue`, with the headers
/// that the broker adds.
fn entrance_after(before: &Entrance, queue: &str, to: Forward, death: Death) -> Option<Entrance> {
    let Entrance { publisher, exchange, mut headers } = before.clone();
    let record = [json!(death), json!(queue), json!(exchange.name)];
    for (field, value) in ["reason", "queue", "exchange"].into_iter().zip(record) {
        headers.entry(format!("x-first-death-{field}")).or_insert(value.clone());
        headers.insert(format!("x-last-death-{field}"), value);
    }
    // A dead-letter key takes the place of all the message's keys.
    headers.retain(|name, _| to.key.is_none() || (name != "CC" && name != "BCC"));
    Some(Entrance { publisher, exchange: publisher.vhost.exchanges.get(to.exchange)?, headers })
}
