//! Who gets a message: for certain, as one of several, or perhaps.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;

use super::{Match, Visit};
use crate::text::Name;

/// Every list is sorted.
#[derive(Default, Serialize)]
pub struct Answer<'a> {
    pub destinations: Vec<&'a str>,
    /// Exactly one of each list gets the message.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub one_of: Vec<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uncertain: Vec<Uncertain<'a>>,
}

#[derive(Serialize)]
pub struct Uncertain<'a> {
    /// `None` if the file does not even show who might get the message.
    destination: Option<&'a str>,
    reason: String,
}

/// How sure one destination is to get a message.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Never,
    Uncertain,
    OneOf,
    Certain,
}

impl Standing {
    pub fn of(queue: &str, visits: &[Visit]) -> Self {
        let matches = visits.iter().flat_map(|visit| {
            visit.matched.iter().filter(|it| it.selector.leads_to(visit.exchange, queue))
        });
        matches.map(Match::standing).max().unwrap_or_default()
    }

    /// That of each queue that may get the message.
    pub fn of_all<'a>(visits: &[Visit<'a>]) -> BTreeMap<&'a str, Self> {
        let mut standings = BTreeMap::<_, Self>::new();
        for visit in visits {
            for it in &visit.matched {
                for queue in it.selector.queues(visit.exchange) {
                    let best = standings.entry(queue).or_default();
                    *best = it.standing().max(*best);
                }
            }
        }
        standings
    }
}

impl Match<'_> {
    pub fn standing(&self) -> Standing {
        match (self.doubt, self.is_choice) {
            (Some(_), _) => Standing::Uncertain,
            (None, true) => Standing::OneOf,
            (None, false) => Standing::Certain,
        }
    }
}

impl<'a> Answer<'a> {
    pub fn new(visits: &[Visit<'a>]) -> Self {
        let mut answer = Self::default();
        let mut doubts = BTreeMap::new();
        for visit in visits {
            for it in &visit.matched {
                let queues = it.selector.queues(visit.exchange);
                match it.doubt {
                    Some(doubt) => doubts.extend(queues.map(|queue| (Some(queue), doubt))),
                    None if it.is_choice => answer.one_of.push(queues.collect()),
                    None => answer.destinations.extend(queues),
                }
            }
        }
        answer.destinations.sort_unstable();
        answer.destinations.dedup();
        answer.one_of.sort_unstable();
        doubts.retain(|queue, _| {
            queue.is_none_or(|it| answer.destinations.binary_search(&it).is_err())
        });
        if doubts.is_empty() {
            doubts.extend(visits.iter().find_map(|visit| Some((None, visit.escapes?))));
        }
        let doubts = doubts.into_iter();
        answer.uncertain = doubts
            .map(|(destination, doubt)| Uncertain { destination, reason: doubt.to_string() })
            .collect();
        answer
    }

    pub fn is_unroutable(&self) -> bool {
        self.destinations.is_empty() && self.one_of.is_empty() && self.uncertain.is_empty()
    }
}

/// A name with a `(` is quoted, so none can pass for one of the clauses.
impl Display for Answer<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_unroutable() {
            return out.write_str("(unroutable)");
        }
        let list = |names: &[&str]| {
            names.iter().map(|name| Name(name).to_string()).collect::<Vec<_>>().join(", ")
        };
        let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for Uncertain { destination, reason } in &self.uncertain {
            by_reason.entry(reason).or_default().extend(destination);
        }
        let choices = self.one_of.iter().map(|names| format!("(one of {})", list(names)));
        let doubts = by_reason.iter().map(|(reason, names)| match list(names).as_str() {
            "" => format!("(uncertain, since {reason})"),
            names => format!("(uncertain: {names}, since {reason})"),
        });
        let mut comma = "";
        let mut write =
            |part: &dyn Display| write!(out, "{}{part}", std::mem::replace(&mut comma, ", "));
        self.destinations.iter().try_for_each(|name| write(&Name(name)))?;
        choices.chain(doubts).try_for_each(|clause| write(&clause))
    }
}
