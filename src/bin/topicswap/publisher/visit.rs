//! A message's stay at one exchange, with what the file leaves open about it.

use foldhash::{HashMap, HashSet};
use serde_json::Value;
use topicswap::exchange::Arrival;

use crate::model::{Binding, Exchange, Fields, Kind, Target};
use crate::selectors::{Selector, Selectors};
use crate::text::Str;

/// Why the file does not settle where a message goes, if it does not.
type Doubt = Option<Str>;

const UNLISTED: Str = "a bound queue is not in the export, so it is exclusive or gone";

pub struct Visit {
    pub exchange: &'static Exchange,
    pub selectors: &'static Selectors,
    /// How the message first came here.
    pub arrival: Arrival<'static>,
    /// In the file's order.
    pub matched: Vec<Match>,
    /// Whether the delayed-message plugin holds it back.
    pub is_held: bool,
    /// Whether it is offered to the alternate, or may be.
    pub falls_back: bool,
    /// Why it may not go to the alternate even so.
    pub fallback_doubt: Doubt,
    /// Why it may go on to somewhere that the file does not show.
    pub escapes: Doubt,
}

pub struct Match {
    pub selector: &'static Selector,
    /// Why the message may not cross these bindings after all.
    pub doubt: Doubt,
    /// The group, if it has several members here, of which only one gets the message.
    pub choice: Option<Str>,
}

impl Visit {
    /// `numbers` are those of the selectors that matched, each with whether it was read as void.
    pub(super) fn new(
        selectors: &'static Selectors,
        arrival: Arrival<'static>,
        mut numbers: Vec<(usize, bool)>,
        headers: &Fields,
    ) -> Self {
        let Selectors { exchange, list, doubt, .. } = selectors;
        numbers.sort_unstable();
        numbers.dedup_by_key(|(number, _)| *number);
        // A NATS queue group has members under several patterns. Two of each show if they differ.
        let mut members: HashMap<_, HashSet<_>> = HashMap::default();
        for it in numbers.iter().map(|&(at, _)| &list[at]).filter(|it| it[0].group.is_some()) {
            members.entry(it[0].group).or_default().extend([it[0].target(), it.last().target()]);
        }
        let is_unknown = exchange.kind == Kind::Unknown;
        let matched = Vec::from_iter(numbers.iter().map(|&(at, as_void)| {
            let selector = &list[at];
            let choice = selector[0].group.filter(|&it| members[&Some(it)].len() > 1);
            let is_open =
                is_unknown || as_void || (choice.is_some() && selector.last().to_exchange);
            let unlisted = selector[0].is_doubtful.then_some(UNLISTED);
            Match { selector, doubt: unlisted.or(is_open.then_some(doubt)), choice }
        }));

        let is_held = exchange.delays && asks_for_delay(headers);
        let may_miss = |&(at, as_void): &(usize, bool)| as_void || list[at][0].is_doubtful;
        let falls_back = is_held || is_unknown || numbers.iter().all(may_miss);
        let by_policy = exchange.alternate.doubt.as_deref().filter(|_| falls_back);
        let unknown = is_unknown.then_some(&**doubt);
        let may_match = matched.first().and_then(|it| it.doubt).filter(|_| !is_held);
        let fallback_doubt = may_match.or(unknown).or(by_policy);
        let escapes = unknown.or(by_policy.filter(|_| exchange.alternate.options.is_empty()));
        Self { exchange, selectors, arrival, matched, is_held, falls_back, fallback_doubt, escapes }
    }

    /// The binding by which the message goes from here to `target`, or may.
    pub fn binding_to(&self, target: Target) -> Option<&'static Binding> {
        self.matched.iter().find_map(|it| it.selector.binding_to(target))
    }

    /// The exchanges that the message goes on to, or may, by ways that a topology cannot hold.
    pub(super) fn untraced_ways(&self) -> Vec<(Str, Arrival<'static>, Doubt)> {
        let (name, doubt) = (self.exchange.name, self.fallback_doubt);
        let bound = self.matched.iter().filter(|it| it.doubt.is_some()).flat_map(|it| {
            it.selector.exchanges().map(|next| (next, Arrival::BoundFrom(name), it.doubt))
        });
        let is_untraced = self.falls_back && (self.is_held || doubt.is_some());
        let alternates = self.exchange.alternates().filter(|_| is_untraced);
        bound.chain(alternates.map(|next| (next, Arrival::AlternateOf(name), doubt))).collect()
    }
}

/// Whether a queue gets the message, or may.
pub fn may_deliver(visits: &[Visit]) -> bool {
    let has_queue = |it: &Match| !it.selector[0].to_exchange;
    visits.iter().any(|visit| visit.escapes.is_some() || visit.matched.iter().any(has_queue))
}

/// Whether `x-delay` is a number of milliseconds that the delayed-message plugin accepts.
fn asks_for_delay(headers: &Fields) -> bool {
    let number = |json: &Value| json.as_f64().or_else(|| json.as_str()?.parse().ok());
    let delay = headers.get("x-delay").and_then(number);
    delay.is_some_and(|delay| (1.0..=f64::from(u32::MAX)).contains(&delay))
}
