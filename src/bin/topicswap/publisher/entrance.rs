//! Where a user's messages enter, and the warnings that keep an answer from misleading them.

use anyhow::{Context, Result};

use super::{Publisher, Visit};
use crate::model::{Exchange, Fields, Kind, Vhost};
use crate::text::{self, Code};

#[derive(Clone)]
pub struct Entrance {
    pub publisher: &'static Publisher,
    pub exchange: &'static Exchange,
    /// What is published with each key.
    pub headers: Fields,
}

impl Entrance {
    pub fn new(publisher: &'static Publisher, name: Option<&str>, headers: Fields) -> Result<Self> {
        let exchange = choose_exchange(publisher.vhost, name)?;
        if exchange.internal {
            let name = Code(exchange.name);
            warning!("exchange {name} is internal: a broker refuses clients that publish to it");
        }
        // Bad headers are refused once, and not with every key.
        if !headers.is_empty() {
            publisher.publish(exchange.name, "", &headers)?;
        }
        Ok(Self { publisher, exchange, headers })
    }

    pub fn publish(&self, key: &str) -> Result<Vec<Visit>> {
        let visits = self.publisher.publish(self.exchange.name, key, &self.headers);
        let is_bare = |it: &&Exchange| it.bindings.is_empty() && it.kind != Kind::Unknown;
        let visited = visits.iter().flatten().filter(|_| self.publisher.vhost.name.is_some());
        for exchange in visited.map(|it| it.exchange).filter(is_bare) {
            let fact = format!("exchange {} has no bindings in the file", Code(exchange.name));
            warning!("{fact}; exports leave out exclusive queues, so a broker may have some");
        }
        visits
    }
}

/// The exchange that `--exchange` names, or the only one in use.
pub fn choose_exchange(vhost: &'static Vhost, wanted: Option<&str>) -> Result<&'static Exchange> {
    let in_use = || vhost.exchanges.values().filter(|it| it.is_in_use()).map(|it| it.name);
    let mut candidates = in_use();
    let name = match (wanted, candidates.next(), candidates.next()) {
        // The management interface shows the default exchange under this name.
        (Some("amq.default"), ..) | (None, None, _) => Some(""),
        (Some(name), ..) | (None, Some(name), None) => Some(name),
        (None, ..) => None,
    };
    name.and_then(|name| vhost.exchanges.get(name)).with_context(|| {
        let has = name.map_or("several exchanges".into(), |it| format!("no exchange {}", Code(it)));
        let choices = text::list(in_use().chain([""])) + " (the default)";
        let host = Code(vhost.name.unwrap_or_default());
        format!("virtual host {host} has {has}; choose one with --exchange: {choices}")
    })
}
