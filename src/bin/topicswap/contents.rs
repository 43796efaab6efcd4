//! What reading a file gives: its virtual hosts, and what is wrong with it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use crate::findings::Site;
use crate::model::Vhost;
use crate::rule::Rule;
use crate::text::{self, Code, Str};

/// What to do about a file that is in none of the forms that are read.
pub const HOW_TO_EXPORT: &str = "export definitions as JSON, with `GET /api/definitions` or `rabbitmqctl export_definitions`: \
    YAML is not read, and what `rabbitmqctl list_bindings` or `rabbitmqadmin` prints lacks the exchange types";

pub struct Contents {
    /// By name. There is at least one.
    pub vhosts: BTreeMap<Str, Vhost>,
    /// Whether the file names its virtual hosts. Older exports of a single one do not.
    pub names_a_vhost: bool,
    pub faults: Vec<Fault>,
}

/// Something in a file that a broker refuses, ignores or leaves to chance.
pub struct Fault {
    pub rule: Rule,
    pub site: Site,
    /// What is wrong. Faults that one edit would mend have the same cause.
    pub cause: String,
    pub fix: String,
}

impl Fault {
    /// RabbitMQ's limit on an AMQP topic pattern, if the one at `site` is past it.
    pub fn too_many_hashes(site: Site) -> Option<Self> {
        let hashes = site.pattern?.split('.').filter(|&word| word == "#").count();
        let cause = "from 4.3.5 RabbitMQ refuses a pattern with more than two `#`".to_owned();
        let fix = "write `#.#` as `#`, and `*` where there is always one word".to_owned();
        (hashes > 2).then_some(Self { rule: Rule::TooManyHashes, site, cause, fix })
    }
}

impl Contents {
    pub fn is_bindings_file(&self) -> bool {
        self.vhosts.values().any(|it| it.name.is_none())
    }

    /// The virtual host of this name, or the only one.
    pub fn choose_vhost(&self, wanted: Option<&str>) -> Result<&Vhost> {
        let choices = || text::list(self.vhosts.keys().copied());
        let mut all = self.vhosts.values();
        match (wanted.filter(|_| self.names_a_vhost), all.next(), all.next()) {
            (Some(name), ..) => self.vhosts.get(name).with_context(|| {
                let (name, choices) = (Code(name), choices());
                format!("there is no virtual host {name}; the choices for --vhost are: {choices}")
            }),
            (None, Some(only), None) => Ok(only),
            _ => bail!("there are several virtual hosts; choose one with --vhost: {}", choices()),
        }
    }

    /// Warns of the faults that bear on answers. `lint` reports them instead.
    pub fn warn_of_faults(&self) {
        warn_of(self.faults.iter().filter(|it| it.rule.bears_on_answers()));
    }

    /// What a broker would refuse to import, in the file's order.
    pub fn refusals(&self) -> impl Iterator<Item = &Fault> {
        let is_refusal = |it: &&Fault| matches!(it.rule, Rule::ImportRefused | Rule::TooManyHashes);
        self.faults.iter().filter(is_refusal).filter(|_| !self.is_bindings_file())
    }
}

/// Warns once for each cause.
pub fn warn_of<'f>(faults: impl Iterator<Item = &'f Fault>) {
    const MOST: usize = 20;
    let mut counts = BTreeMap::new();
    for fault in faults {
        *counts.entry((fault.site.place.vhost, &fault.cause)).or_insert(0) += 1;
    }
    for (&(vhost, cause), &count) in counts.iter().take(MOST) {
        let vhost = vhost.map_or(String::new(), |it| format!("in virtual host {}, ", Code(it)));
        warning!("{vhost}{cause} ({})", text::count(count, "place"));
    }
    if let rest @ 1.. = counts.len().saturating_sub(MOST) {
        warning!("and {rest} more; `topicswap lint --all` lists them");
    }
}
