//! Takes a message through a virtual host. The library traces it. Where the file leaves the way
//! open, the message is traced anew from each exchange that it may come to, with the doubt attached.

mod answer;
mod entrance;
mod topology;
mod visit;

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use topicswap::exchange::{Arrival, Topology};

pub use self::answer::{Answer, Standing};
pub use self::entrance::{Entrance, choose_exchange};
pub use self::visit::{Match, Visit, may_deliver};
use crate::model::{Exchange, Fields, Vhost};
use crate::selectors::Selectors;
use crate::text::{Code, Str};

pub struct Publisher {
    pub vhost: &'static Vhost,
    /// In order of name.
    pub exchanges: Vec<Selectors>,
    /// A bindings file needs none, and may be in a dialect that it does not have.
    topology: Option<Topology<()>>,
}

impl Publisher {
    /// Fails if the virtual host has something that no client could declare.
    pub fn new(vhost: &'static Vhost) -> Result<&'static Self> {
        let group = |it: &'static Exchange| Selectors::new(it, it.bindings.iter());
        let exchanges: Vec<_> = vhost.exchanges.values().map(group).collect();
        for name in vhost.exchanges.keys().chain(vhost.queues.keys()) {
            ensure!(name.len() <= 255, "a broker refuses {}: it is over 255 bytes", Code(name));
        }
        ensure!(!vhost.queues.contains_key(""), "a broker refuses a queue without a name");
        let topology = vhost.name.map(|name| topology::compile(name, &exchanges)).transpose()?;
        Ok(Box::leak(Box::new(Self { vhost, exchanges, topology })))
    }

    pub fn selectors(&self, exchange: &str) -> Option<&Selectors> {
        Some(&self.exchanges[topology::number_of(&self.exchanges, exchange)?])
    }

    /// The exchanges that a message reaches, each once: first those that it is certain to.
    pub fn publish(
        &'static self,
        entrance: Str,
        key: &str,
        headers: &Fields,
    ) -> Result<Vec<Visit>> {
        let first = &self.exchanges[0];
        let checked = first.exchange.syntax.config.check_key(key);
        checked.with_context(|| format!("cannot route {}", Code(key)))?;
        let Some(topology) = &self.topology else {
            let matched = first.index().route(key)?.iter().map(|&at| (at, false)).collect();
            return Ok(vec![Visit::new(first, Arrival::Published, matched, headers)]);
        };
        let numbered = |name: &str| &self.exchanges[name.parse::<usize>().expect("it is a number")];
        let (mut visits, mut seen) = (Vec::new(), HashSet::default());
        let mut starts = VecDeque::from([(entrance, Arrival::Published, None)]);
        while let Some((name, arrival, doubt)) = starts.pop_front() {
            let start = topology::number_of(&self.exchanges, name).filter(|_| !seen.contains(name));
            let Some(start) = start else { continue };
            let traced = topology.trace(&start.to_string(), key, &topology::fields(headers, false));
            let mut traced = traced.context("invalid headers")?;
            traced.retain(|it| seen.insert(numbered(it.exchange().name()).exchange.name));
            for step in traced {
                let arrival = match step.arrival() {
                    Arrival::BoundFrom(it) => Arrival::BoundFrom(numbered(it).exchange.name),
                    Arrival::AlternateOf(it) => Arrival::AlternateOf(numbered(it).exchange.name),
                    _ => arrival,
                };
                let at = numbered(step.exchange().name());
                let mut visit = Visit::new(at, arrival, topology::matched(&step), headers);
                for (next, arrival, own_doubt) in visit.untraced_ways() {
                    match doubt.or(own_doubt) {
                        None => starts.push_front((next, arrival, None)),
                        doubt => starts.push_back((next, arrival, doubt)),
                    }
                }
                visit.matched.iter_mut().for_each(|it| it.doubt = doubt.or(it.doubt));
                visits.push(visit);
            }
        }
        Ok(visits)
    }
}
