//! The built-in workloads. Each depends on nothing but its size and seed, and published figures
//! rest on them: a change to a shape, or to the order of its random draws, makes a new workload.

use fastrand::Rng;
use itertools::Itertools;

use super::texts::{Texts, words};
use crate::Dialect;
use crate::bench::error::Error;

const CONTEXTS: [&str; 8] =
    ["sales", "billing", "shipping", "auth", "inventory", "support", "search", "media"];
const ENTITIES: [&str; 8] =
    ["order", "invoice", "shipment", "user", "stock", "ticket", "payment", "refund"];
const ACTIONS: [&str; 6] = ["created", "updated", "completed", "failed", "cancelled", "paid"];
const AREAS: [&str; 6] = ["lobby", "office", "plant", "store", "yard", "roof"];
const METRICS: [&str; 6] = ["temperature", "humidity", "power", "battery", "status", "alarm"];

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// `tenant.context.entity.action`: 20 bindings a tenant, and four global listeners.
    Tenants,
    /// One very wide level: a private subtree for each device id, as in MQTT fleets.
    Devices,
    /// Five levels from a small vocabulary, wildcards anywhere: many live branches for each key.
    Dense,
    /// Few patterns with long, overlapping destination lists: delivery and de-duplication.
    Broadcast,
    /// The tenants table with hot keys: the key of rank `r` comes up in proportion to `1 / r`.
    Zipf,
    /// MQTT syntax, `site/<n>/<area>/<sensor>/<metric>`: 50 filters a site, and some `$SYS` topics.
    Mqtt,
}

const SHAPES: [(&str, Shape); 6] = [
    ("tenants", Shape::Tenants),
    ("devices", Shape::Devices),
    ("dense", Shape::Dense),
    ("broadcast", Shape::Broadcast),
    ("zipf", Shape::Zipf),
    ("mqtt", Shape::Mqtt),
];

impl Shape {
    fn global_listeners(self) -> &'static [&'static str] {
        match self {
            Self::Tenants | Self::Zipf => {
                &["*.billing.#", "*.*.*.failed", "*.sales.order.*", "*.auth.user.created"]
            }
            Self::Devices => &["fleet.*.alarm.#"],
            Self::Dense => &[],
            Self::Broadcast => &["#"],
            Self::Mqtt => &["site/+/+/+/alarm", "+/+/roof/#", "$SYS/#"],
        }
    }
}

/// Draws `count` of the `ranked` keys. That of rank `r` comes up in proportion to `1 / r`.
pub fn by_zipfs_law(ranked: &Texts, count: usize, rng: &mut Rng) -> Texts {
    let mut total = 0.0;
    let add_weight = |rank| {
        total += 1.0 / rank as f64;
        total
    };
    let cumulative: Vec<f64> = (1..=ranked.len()).map(add_weight).collect();
    let draws = (0..count).map(|_| rng.f64() * total);
    draws.map(|draw| ranked.get(cumulative.partition_point(|&sum| sum < draw))).collect()
}

/// Draws the patterns and keys of one shape.
#[derive(Clone)]
pub struct Source {
    shape: Shape,
    /// The syntax of the shape.
    pub dialect: Dialect,
    destinations: u32,
    tenants: usize,
    sites: usize,
    vocabulary: usize,
    rng: Rng,
}

impl Source {
    /// For a table of this size, in the shape of this name.
    pub fn new(name: &str, size: usize, seed: u64) -> Result<Self, Error> {
        let Some((_, shape)) = SHAPES.into_iter().find(|it| it.0 == name) else {
            let names = SHAPES.iter().map(|it| it.0).join(", ");
            return Err(Error(format!("{name:?} is not one of the shapes: {names}")));
        };
        Ok(Self {
            shape,
            dialect: if shape == Shape::Mqtt { Dialect::Mqtt } else { Dialect::Amqp },
            destinations: (size / 3).max(8) as u32,
            tenants: (size / 20).max(1),
            sites: (size / 50).max(1),
            vocabulary: ((size as f64).sqrt().sqrt() * 2.0).round().max(4.0) as usize,
            rng: Rng::with_seed(seed),
        })
    }

    /// An endless stream, in which a binding may come up twice.
    pub fn bindings(&mut self) -> impl Iterator<Item = (String, u32)> {
        let listeners = self.shape.global_listeners().iter().map(ToString::to_string);
        let drawn = std::iter::repeat_with(|| (self.pattern(), self.rng.u32(..self.destinations)));
        listeners.zip(0..).chain(drawn)
    }

    /// The traffic for a table of these patterns.
    pub fn keys(&mut self, patterns: &Texts, count: usize) -> Texts {
        let keys: Texts = (0..count).map(|_| self.key(patterns)).collect();
        if self.shape == Shape::Zipf { by_zipfs_law(&keys, count, &mut self.rng) } else { keys }
    }

    fn join(&self, words: &[String]) -> String {
        words.join(char::from(self.dialect.separator()).encode_utf8(&mut [0; 4]))
    }

    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].to_owned()
    }

    /// The words of a key drawn with no regard to the table.
    fn words(&mut self) -> Vec<String> {
        match self.shape {
            Shape::Tenants | Shape::Zipf => vec![
                format!("t{}", self.rng.usize(..self.tenants)),
                self.pick(&CONTEXTS),
                self.pick(&ENTITIES),
                self.pick(&ACTIONS),
            ],
            Shape::Devices => {
                let mut id = format!("{:032x}", self.rng.u128(..));
                for at in [20, 16, 12, 8] {
                    id.insert(at, '-');
                }
                let [kind, what] = [["alarm", "fire"], ["telemetry", "temp"]][self.rng.usize(..2)];
                vec!["fleet".into(), id, kind.into(), what.into()]
            }
            Shape::Dense => {
                (0..5).map(|_| format!("w{}", self.rng.usize(..self.vocabulary))).collect()
            }
            Shape::Broadcast => vec!["news".into(), self.pick(&CONTEXTS), self.pick(&ACTIONS)],
            Shape::Mqtt => vec![
                "site".into(),
                self.rng.usize(..self.sites).to_string(),
                self.pick(&AREAS),
                format!("sensor-{:04x}", self.rng.u16(..)),
                self.pick(&METRICS),
            ],
        }
    }

    pub(super) fn pattern(&mut self) -> String {
        let mut words = self.words();
        match self.shape {
            Shape::Tenants | Shape::Zipf => match self.rng.u8(..100) {
                0..25 => words[self.rng.usize(1..4)] = "*".into(),
                25..40 => {
                    words.truncate(self.rng.usize(2..4));
                    words.push("#".into());
                }
                _ => {}
            },
            Shape::Devices => {
                words.truncate(2);
                words.push(self.pick(&["cmd.#", "config", "ota.*"]));
            }
            Shape::Dense => {
                let mut levels = [0, 1, 2, 3, 4];
                self.rng.shuffle(&mut levels);
                let stars = [0, 1, 1, 2][self.rng.usize(..4)];
                for &level in &levels[..stars] {
                    words[level] = "*".into();
                }
                if self.rng.u8(..10) == 0 {
                    let at = self.rng.usize(..4);
                    words.remove(at);
                    words[at] = "#".into();
                }
            }
            Shape::Broadcast => match self.rng.u8(..4) {
                0 => words[2] = "*".into(),
                1 => words[1] = "*".into(),
                2 => words[2] = "#".into(),
                _ => {}
            },
            Shape::Mqtt => match self.rng.u8(..100) {
                0..20 => words[self.rng.usize(2..5)] = "+".into(),
                20..35 => words[4] = "#".into(),
                35..40 => drop(words.splice(3.., ["#".into()])),
                _ => {}
            },
        }
        self.join(&words)
    }

    /// Four keys in five are aimed at a binding; the fifth is drawn blind.
    fn key(&mut self, patterns: &Texts) -> Vec<u8> {
        let words = self.words();
        if self.rng.u8(..5) == 0 {
            return self.join(&words).into_bytes();
        }
        let pattern = patterns.get(self.rng.usize(..patterns.len()));
        self.fill_wildcards(pattern, &words)
    }

    /// A key that `pattern` matches, with the filler's words where the wildcards were.
    fn fill_wildcards(&self, pattern: &[u8], filler: &[String]) -> Vec<u8> {
        let words: Vec<&[u8]> = words(self.dialect, pattern).collect();
        let mut key: Vec<&[u8]> = Vec::new();
        for &word in &words {
            let repeats = if word == [self.dialect.single_wildcard()] {
                1
            } else if word == [self.dialect.multi_wildcard()] {
                (filler.len() + 1).saturating_sub(words.len())
            } else {
                key.push(word);
                continue;
            };
            for _ in 0..repeats {
                key.push(filler[key.len().min(filler.len() - 1)].as_bytes());
            }
        }
        key.join(&self.dialect.separator())
    }
}
