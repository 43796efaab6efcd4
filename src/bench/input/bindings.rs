//! A compact list of bindings.

use hashbrown::HashSet;
use itertools::Itertools;

use super::texts::Texts;
use crate::bench::contender::Edit;

/// Patterns with their destinations, and no pair twice.
#[derive(Clone, Default)]
pub struct Bindings {
    pub(super) patterns: Texts,
    pub(super) destinations: Vec<u32>,
}

impl Bindings {
    /// The first `limit` distinct pairs.
    pub(super) fn distinct<P: AsRef<[u8]>>(
        pairs: impl IntoIterator<Item = (P, u32)>,
        limit: usize,
    ) -> Self {
        let mut seen = HashSet::new();
        let is_new = |(pattern, to): &(P, u32)| seen.insert((pattern.as_ref().to_vec(), *to));
        pairs.into_iter().filter(is_new).take(limit).collect()
    }

    pub fn len(&self) -> usize {
        self.destinations.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u32)> {
        self.patterns.iter().zip(self.destinations.iter().copied())
    }

    pub fn binds(&self) -> impl Iterator<Item = Edit<'_>> {
        self.iter().map(|(pattern, destination)| Edit::Bind(pattern, destination))
    }

    pub fn unbinds(&self) -> impl Iterator<Item = Edit<'_>> {
        self.iter().map(|(pattern, destination)| Edit::Unbind(pattern, destination))
    }

    pub fn by_destination(&self) -> Self {
        let mut pairs = Vec::from_iter(self.iter());
        pairs.sort_by_key(|&(_, destination)| destination);
        pairs.into_iter().collect()
    }

    /// The bindings of each destination, with the destinations in random order.
    pub fn clients(&self, seed: u64) -> Vec<Self> {
        let sorted = self.by_destination();
        let runs = sorted.iter().chunk_by(|&(_, destination)| destination);
        let mut clients = Vec::from_iter(runs.into_iter().map(|(_, own)| own.collect()));
        fastrand::Rng::with_seed(seed).shuffle(&mut clients);
        clients
    }
}

impl<P: AsRef<[u8]>> FromIterator<(P, u32)> for Bindings {
    fn from_iter<I: IntoIterator<Item = (P, u32)>>(pairs: I) -> Self {
        let mut all = Self::default();
        for (pattern, destination) in pairs {
            all.patterns.push(pattern.as_ref());
            all.destinations.push(destination);
        }
        all
    }
}
