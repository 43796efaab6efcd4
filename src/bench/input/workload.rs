//! What is measured: a table's bindings, the keys routed through it, and the patterns that come
//! and go.

use std::fmt;

use fastrand::Rng;
use itertools::Itertools;

use super::bindings::Bindings;
use super::shape::{Source, by_zipfs_law};
use super::texts::Texts;
use crate::bench::error::{Error, check, ensure};
use crate::bench::output::units::{Count, counted, quoted};
use crate::{Config, Dialect};

/// The largest table of a built-in shape that a run takes.
const MAX_SIZE: usize = 10_000_000;
/// Enough keys that a big table cannot be served from the processor's cache.
const KEYS: usize = 200_000;
const CHURN_PATTERNS: usize = 100_000;
/// A small table has fewer keys and churn patterns: at most this many for each binding.
const SAMPLES_PER_BINDING: usize = 200;
/// A workload's own destinations are below this, and those of its second set are not.
const SECOND_SET: u32 = 1 << 30;

/// What is measured: a table's bindings, the keys routed through it, and the changes made to it.
#[derive(Clone)]
pub struct Workload {
    // The hidden fields are for the project's own benchmarks, as `unstable` is.
    #[doc(hidden)]
    pub dialect: Dialect,
    #[doc(hidden)]
    pub bindings: Bindings,
    #[doc(hidden)]
    pub keys: Texts,
    /// Patterns for writers to bind and unbind.
    #[doc(hidden)]
    pub churn: Texts,
    /// The bindings of each client that reconnects, if the writers make storms.
    pub(crate) storm: Option<Vec<Bindings>>,
    pub(crate) name: String,
    pub(crate) seed: u64,
    /// Draws the second set of bindings. Someone's own table has none.
    second_source: Option<Source>,
}

impl Workload {
    /// `size` bindings, up to ten million, of a built-in shape: `tenants`, `devices`, `dense`,
    /// `broadcast`, `zipf` or `mqtt`. The same arguments always give the same workload.
    pub fn generate(shape: &str, size: usize, seed: u64) -> Result<Self, Error> {
        check("--size", size, 1..=MAX_SIZE)?;
        let mut source = Source::new(shape, size, seed)?;
        let bindings = Bindings::distinct(source.bindings(), size);
        let samples = size * SAMPLES_PER_BINDING;
        let keys = source.keys(&bindings.patterns, KEYS.min(samples));
        let churn = (0..CHURN_PATTERNS.min(samples)).map(|_| source.pattern()).collect();
        let (name, dialect) = (shape.to_owned(), source.dialect);
        let second_source = Some(Source::new(shape, size, !seed)?);
        Ok(Self { dialect, bindings, keys, churn, storm: None, name, seed, second_source })
    }

    /// Your own table and keys, under a name for the report. Destinations must be below 2³⁰.
    ///
    /// Readers route the keys in order, round and round. Writers bind and unbind a sample of the
    /// table's patterns, for new destinations.
    pub fn new(
        name: &str,
        dialect: Dialect,
        bindings: impl IntoIterator<Item = (impl AsRef<[u8]>, u32)>,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Self, Error> {
        let (bindings, keys) = (Bindings::distinct(bindings, usize::MAX), Texts::from_iter(keys));
        ensure!(bindings.len() > 0, "the workload has no bindings");
        ensure!(keys.len() > 0, "the workload has no keys");
        let config = Config::new(dialect);
        let invalid = |kind, text, cause| {
            Error(format!("invalid {dialect} {kind} {}: {cause}", quoted(text)))
        };
        for (pattern, destination) in bindings.iter() {
            config.check_pattern(pattern).map_err(|cause| invalid("pattern", pattern, cause))?;
            ensure!(destination < SECOND_SET, "the destination {destination} is not below 2^30");
        }
        for key in keys.iter() {
            config.check_key(key).map_err(|cause| invalid("key", key, cause))?;
        }
        let (name, churn, storm) = (name.to_owned(), Texts::default(), None);
        let workload =
            Self { dialect, bindings, keys, churn, storm, name, seed: 1, second_source: None };
        Ok(workload.with_seed(1))
    }

    /// Has the writers bind another sample of the table's patterns. The seed also decides the hot
    /// keys and the storms that are added afterwards. That of [`new`](Self::new) is 1.
    pub fn with_seed(self, seed: u64) -> Self {
        let (mut rng, size) = (Rng::with_seed(seed), self.bindings.len());
        let draw = |_| self.bindings.patterns.get(rng.usize(..size));
        let churn = (0..CHURN_PATTERNS.min(size * SAMPLES_PER_BINDING)).map(draw).collect();
        Self { churn, seed, ..self }
    }

    /// Routes only the first so many different keys, drawn by Zipf's law, as a broker's traffic repeats.
    pub fn with_hot_keys(self, keys: usize) -> Result<Self, Error> {
        check("--hot-keys", keys, 1..=MAX_SIZE)?;
        let (name, ranked) = (&self.name, self.keys.iter().unique().take(keys).collect());
        let name = format!("{name}, {keys} hot keys");
        Ok(Self { name, keys: by_zipfs_law(&ranked, KEYS, &mut Rng::with_seed(self.seed)), ..self })
    }

    /// Makes the changes come in reconnect storms. In each, so many of the table's destinations leave
    /// by [`unbind_all`](crate::bench::Contender::unbind_all), and then each binds its patterns again.
    pub fn with_storm(self, clients: usize) -> Result<Self, Error> {
        check("--storm", clients, 1..=MAX_SIZE)?;
        let mut chosen = self.bindings.clients(self.seed);
        let all = counted(chosen.len(), "destination");
        ensure!(
            clients <= chosen.len(),
            "--storm {} is more than the table's {all}",
            Count(clients)
        );
        chosen.truncate(clients);
        Ok(Self { storm: Some(chosen), ..self })
    }

    /// Tells this workload from others. Saved reports hold it, so it is FNV-1a, which unlike the
    /// standard library's hash is the same in every release and on every machine.
    pub(crate) fn fingerprint(&self) -> String {
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        let mut add = |text: &[u8], number: u32| {
            for &byte in text.iter().chain(&number.to_le_bytes()) {
                hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
            }
        };
        self.bindings.iter().for_each(|(pattern, destination)| add(pattern, destination));
        self.keys.iter().chain(self.churn.iter()).for_each(|text| add(text, u32::MAX));
        format!("{hash:016x}")
    }

    /// As many bindings again, to other destinations: a second draw from the shape, or the same
    /// patterns if there is no shape. Destinations are numbered backwards, so that a turnover does
    /// not bind a pattern just after it has unbound it.
    pub(super) fn second_bindings(&self) -> Bindings {
        let mut second = match self.second_source.clone() {
            Some(mut source) => Bindings::distinct(source.bindings(), self.bindings.len()),
            None => self.bindings.clone(),
        };
        for destination in &mut second.destinations {
            *destination = 2 * SECOND_SET - 1 - *destination;
        }
        second
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workload").field("name", &self.name).finish_non_exhaustive()
    }
}
