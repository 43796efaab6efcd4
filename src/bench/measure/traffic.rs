//! How much of a table the keys reach. Timing keys that match nothing measures only how soon each
//! strategy gives up, so that draws a warning with the likely cause.

use super::crew::deliveries;
use crate::bench::contender::Contender;
use crate::bench::error::Error;
use crate::bench::input::{texts::Texts, workload::Workload};
use crate::bench::output::units::quoted;
use crate::{Config, Dialect, Router};

/// A sample stops at whichever of these comes first.
const MAX_KEYS: usize = 20_000;
const MAX_DELIVERIES: usize = 5_000_000;
/// A smaller share of the keys than this is almost none.
const FEW: f64 = 0.05;

/// What a sample of the keys reached.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub keys: usize,
    matched: usize,
    deliveries: usize,
}

impl Traffic {
    /// Asks for the fan-out of keys from all over the list, since a file may be sorted.
    pub fn sample(
        keys: &Texts,
        mut fan_out: impl FnMut(&[u8]) -> Result<usize, Error>,
    ) -> Result<Self, Error> {
        let (mut traffic, wanted) = (Self::default(), keys.len().min(MAX_KEYS));
        while traffic.keys < wanted && traffic.deliveries <= MAX_DELIVERIES {
            let reached = fan_out(keys.get(traffic.keys * keys.len() / wanted))?;
            traffic.keys += 1;
            traffic.matched += usize::from(reached > 0);
            traffic.deliveries += reached;
        }
        Ok(traffic)
    }

    pub fn matched_share(self) -> f64 {
        self.matched as f64 / self.keys as f64
    }

    pub fn mean_fan_out(self) -> f64 {
        self.deliveries as f64 / self.keys as f64
    }

    /// Names the likely cause, if few keys match.
    pub fn warning(self, workload: &Workload) -> Option<String> {
        if self.matched_share() >= FEW {
            return None;
        }
        let cause = match self.better_dialect(workload) {
            Some((dialect, traffic)) => format!(
                "the table was read as {}, but as {dialect} {}: try --dialect {}",
                workload.dialect,
                traffic.summary(),
                dialect.to_string().to_lowercase(),
            ),
            None => mismatch(workload),
        };
        Some(format!("{}; {cause}", self.summary()))
    }

    fn summary(self) -> String {
        summary(self.matched_share(), self.mean_fan_out())
    }

    /// Another dialect, in which everything is valid and the keys reach more.
    fn better_dialect(self, workload: &Workload) -> Option<(Dialect, Self)> {
        let is_valid = |&dialect: &Dialect| {
            let config = Config::new(dialect);
            dialect != workload.dialect
                && workload.bindings.iter().all(|(text, _)| config.check_pattern(text).is_ok())
                && workload.keys.iter().all(|key| config.check_key(key).is_ok())
        };
        let try_out = |dialect| {
            let table = Router::<u32>::with_bindings(dialect, workload.bindings.iter());
            let traffic = Self::sample(&workload.keys, |key| Ok(deliveries(&table, key).len()));
            Some((dialect, traffic.ok()?))
        };
        let dialects = [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats].into_iter();
        let mut tried = dialects.filter(is_valid).filter_map(try_out);
        tried.find(|(_, traffic)| traffic.mean_fan_out() > self.mean_fan_out())
    }
}

pub fn summary(matched_share: f64, mean_fan_out: f64) -> String {
    let percent = matched_share * 100.0;
    format!("{percent:.1}% of the keys match, with a mean fan-out of {mean_fan_out:.2}")
}

/// Why keys miss a table that was read in the right dialect.
fn mismatch(workload: &Workload) -> String {
    let separator = workload.dialect.separator();
    let (pattern, _) = workload.bindings.iter().next().expect("a workload has a binding");
    let [key, pattern] = [workload.keys.get(0), pattern].map(quoted);
    let cause = if workload.keys.iter().any(|key| key.contains(&separator)) {
        "the keys may belong to another table, or differ in case or prefix".to_owned()
    } else {
        format!("no key holds {}'s separator `{}`", workload.dialect, char::from(separator))
    };
    format!("{cause}: compare the key {key} with the pattern {pattern}")
}
