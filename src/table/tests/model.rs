//! A table as an ordinary map, random changes to it, and the answers that a snapshot of it must give.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::sorted;
use crate::{Batch, Binding, Dialect, Outcome, Pattern, Router, Snapshot, Stats};

/// A pattern, a group and a destination.
pub type Identity = (String, Option<String>, u32);

#[derive(Clone, Debug)]
pub enum Operation {
    Bind(Identity, u32),
    Unbind(Identity),
    UnbindAll(u32),
    Transfer(u32, u32),
}

/// A type that a test's numbers can be kept in: inline, boxed, or (for a value) not at all.
pub trait Object: Clone + Eq + std::hash::Hash + Send + Sync + 'static {
    /// Whether different ones have the same hash.
    const COLLIDES: bool = false;

    fn of(number: u32) -> Self;
    fn number(&self) -> u32;
}

impl Object for u32 {
    fn of(number: u32) -> Self {
        number
    }
    fn number(&self) -> u32 {
        *self
    }
}

/// All hash alike in fours, so that equal hashes meet in the index and in lists.
#[derive(Clone, PartialEq, Eq)]
pub struct Boxed(Box<u32>);

impl std::hash::Hash for Boxed {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u32(*self.0 / 4);
    }
}

impl Object for Boxed {
    const COLLIDES: bool = true;

    fn of(number: u32) -> Self {
        Self(Box::new(number))
    }
    fn number(&self) -> u32 {
        *self.0
    }
}

impl Object for () {
    fn of(_: u32) -> Self {}
    fn number(&self) -> u32 {
        0
    }
}

/// Draws patterns, keys and changes from a vocabulary that is small enough for them to meet.
pub struct Dice {
    pub rng: Rng,
    pub dialect: Dialect,
    vocabulary: usize,
    values: u32,
}

impl Dice {
    pub fn new(seed: u64, dialect: Dialect) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { vocabulary: *rng.choice(&[3, 7, 40]).unwrap(), rng, dialect, values: 0 }
    }

    pub fn text(&mut self, wildcards: bool) -> String {
        let [separator, one, many] =
            [Dialect::separator, Dialect::single_wildcard, Dialect::multi_wildcard]
                .map(|of| char::from(of(self.dialect)).to_string());
        loop {
            let words: Vec<_> = (0..self.rng.usize(..6))
                .map(|_| match self.rng.u8(..10) {
                    0 | 1 if wildcards => one.clone(),
                    2 | 3 if wildcards => many.clone(),
                    _ => match self.rng.usize(..self.vocabulary) {
                        known @ 0..7 => {
                            ["a", "", "$s", "eight888", "eight888*", "sixteen-16-bytes", "\0"]
                                [known]
                                .into()
                        }
                        other => format!("w{other}"),
                    },
                })
                .collect();
            let text = words.join(&separator);
            let config = crate::Config::new(self.dialect);
            if (if wildcards { config.check_pattern(&text) } else { config.check_key(&text) })
                .is_ok()
            {
                return text;
            }
        }
    }

    /// Mostly on patterns that `model` has, so that lists get long and removals find something.
    pub fn operation(&mut self, model: &Model, bind_percent: u8) -> Operation {
        let known = model.0.keys().nth(self.rng.usize(..model.0.len() + 1)).cloned();
        let group = (self.rng.u8(..5) == 0).then(|| format!("g{}", self.rng.u8(..9)));
        let fresh = (self.text(true), group, self.rng.u32(..60));
        self.values += 1;
        if self.rng.u8(..12) == 0 {
            let old = known.map_or(0, |known| known.2);
            // To itself, to a destination that may hash alike, or to any.
            return Operation::Transfer(old, *self.rng.choice(&[old, old ^ 1, fresh.2]).unwrap());
        }
        match (self.rng.u8(..100) < bind_percent, self.rng.u8(..10), known) {
            (true, 0, Some(known)) => Operation::Bind(known, self.values),
            (true, 1, Some(known)) => Operation::Bind((known.0, fresh.1, fresh.2), self.values),
            (true, 2..6, Some(known)) => Operation::Bind((known.0, known.1, fresh.2), self.values),
            (true, ..) => Operation::Bind(fresh, self.values),
            (false, 0, _) => Operation::UnbindAll(fresh.2),
            (false, 2.., Some(known)) => Operation::Unbind(known),
            (false, ..) => Operation::Unbind(fresh),
        }
    }
}

pub fn batch_of<D: Object, V: Object>(operations: &[Operation]) -> Batch<D, V> {
    let mut batch = Batch::new();
    for operation in operations {
        match operation {
            Operation::Bind((pattern, None, to), value) => {
                batch.bind_with(pattern, D::of(*to), V::of(*value))
            }
            Operation::Bind((pattern, Some(group), to), value) => {
                batch.join(pattern, group, D::of(*to), V::of(*value))
            }
            Operation::Unbind((pattern, None, to)) => batch.unbind(pattern, D::of(*to)),
            Operation::Unbind((pattern, Some(group), to)) => {
                batch.leave(pattern, group, D::of(*to))
            }
            Operation::UnbindAll(to) => batch.unbind_all(D::of(*to)),
            Operation::Transfer(old, new) => batch.transfer(D::of(*old), D::of(*new)),
        }
    }
    batch
}

#[derive(Clone, Default)]
pub struct Model(pub BTreeMap<Identity, u32>);

pub fn listed<'a, D: Object, V: Object>(
    bindings: impl IntoIterator<Item = Binding<'a, D, V>>,
) -> Vec<(Identity, u32)> {
    sorted(bindings.into_iter().map(|binding| {
        let group = binding.group().map(str::to_owned);
        (
            (binding.pattern().to_string(), group, binding.destination().number()),
            binding.value().number(),
        )
    }))
}

impl Model {
    /// Gives the outcome of each change, with its operation's number.
    pub fn apply<V: Object>(&mut self, operations: &[Operation]) -> Vec<(usize, Outcome)> {
        let mut numbered = Vec::new();
        for (number, operation) in operations.iter().enumerate() {
            let mut outcomes = Vec::new();
            match operation {
                Operation::Bind(identity, value) => {
                    let previous = self.0.insert(identity.clone(), V::of(*value).number());
                    outcomes.push(previous.map_or(Outcome::Added, |_| Outcome::Replaced));
                }
                Operation::Unbind(identity) => {
                    outcomes.push(
                        self.0.remove(identity).map_or(Outcome::Absent, |_| Outcome::Removed),
                    );
                }
                Operation::UnbindAll(to) => {
                    outcomes.extend(
                        self.0
                            .extract_if(.., |identity, _| identity.2 == *to)
                            .map(|_| Outcome::Removed),
                    );
                }
                Operation::Transfer(old, new) => {
                    let moved: Vec<_> =
                        self.0.extract_if(.., |identity, _| identity.2 == *old).collect();
                    for ((pattern, group, _), value) in moved {
                        let previous = self.0.insert((pattern, group, *new), value);
                        outcomes.push(previous.map_or(Outcome::Moved, |_| Outcome::Replaced));
                    }
                }
            }
            numbered.extend(outcomes.into_iter().map(|outcome| (number, outcome)));
        }
        numbered
    }

    pub fn count_of(&self, destination: u32) -> usize {
        self.0.keys().filter(|identity| identity.2 == destination).count()
    }

    pub fn check_destination<D: Object, V: Object>(&self, router: &Router<D, V>, to: u32) {
        let found = router.all_bindings_of(&D::of(to)).into_iter().map(|it| {
            ((it.pattern.to_string(), it.group, it.destination.number()), it.value.number())
        });
        assert_eq!(sorted(found), self.select(|identity| identity.2 == to));
        assert_eq!(router.count_of(&D::of(to)), self.count_of(to));
    }

    pub fn check_stats(&self, stats: Stats, dialect: Dialect) {
        let destinations: BTreeSet<_> = self.0.keys().map(|identity| identity.2).collect();
        let patterns: BTreeSet<_> = self.0.keys().map(|identity| &identity.0).collect();
        assert_eq!(
            (stats.destinations, stats.patterns, stats.groups),
            (destinations.len(), patterns.len(), count_groups(self.0.keys(), dialect))
        );
    }

    pub fn interests(&self) -> BTreeSet<(String, Option<String>)> {
        self.0.keys().map(|(pattern, group, _)| (pattern.clone(), group.clone())).collect()
    }

    fn select(&self, mut is_wanted: impl FnMut(&Identity) -> bool) -> Vec<(Identity, u32)> {
        self.0
            .iter()
            .filter(|(identity, _)| is_wanted(identity))
            .map(|(identity, value)| (identity.clone(), *value))
            .collect()
    }

    /// The bindings outside groups that match an AMQP key, or all of them.
    pub fn plain_bindings(&self, key: Option<&str>) -> Vec<(Identity, u32)> {
        self.select(|(pattern, group, _)| {
            group.is_none() && key.is_none_or(|key| naive_match(Dialect::Amqp, pattern, key))
        })
    }

    pub fn check_listing<D: Object, V: Object>(&self, snapshot: &Snapshot<D, V>) {
        assert_eq!(
            (listed(snapshot), snapshot.len()),
            (self.select(|_| true), self.0.len()),
            "{snapshot:#?}"
        );
        let patterns: BTreeSet<_> = self.0.keys().map(|identity| identity.0.clone()).collect();
        assert_eq!(
            sorted(snapshot.patterns().map(|pattern| pattern.to_string())),
            sorted(patterns)
        );
    }

    pub fn check_key<D: Object, V: Object>(
        &self,
        snapshot: &Snapshot<D, V>,
        dialect: Dialect,
        key: &str,
    ) {
        let expected = self.select(|identity| naive_match(dialect, &identity.0, key));
        let matches = snapshot.matches(key).unwrap();
        let groups: Vec<Vec<_>> = matches.groups().map(|group| group.iter().collect()).collect();
        for (group, members) in matches.groups().zip(&groups) {
            let by_index = (0..group.len()).map(|index| group.get(index).unwrap().cursor());
            assert!(by_index.eq(members.iter().map(Binding::cursor)));
        }
        assert_eq!(
            listed(matches.iter().chain(groups.iter().flatten().copied())),
            expected,
            "{key:?} {snapshot:#?}"
        );
        assert_eq!(snapshot.has_match(key), Ok(!expected.is_empty()));

        let ids: BTreeSet<_> = matches.groups().map(|group| group.id()).collect();
        let count = count_groups(expected.iter().map(|(identity, _)| identity), dialect);
        assert_eq!((groups.len(), ids.len()), (count, count));
        let routes = sorted(snapshot.route(key).unwrap().iter().map(D::number));
        let is_routed =
            |binding: &Binding<'_, D, V>| routes.contains(&binding.destination().number());
        let plain: BTreeSet<_> =
            matches.iter().map(|binding| binding.destination().number()).collect();
        assert!(
            matches.iter().all(|binding| is_routed(&binding))
                && groups.iter().all(|group| group.iter().any(is_routed))
        );
        assert!(routes.is_sorted_by(|a, b| a < b) && routes.len() <= plain.len() + groups.len());
        assert!(routes.iter().all(|to| expected.iter().any(|(identity, _)| identity.2 == *to)));
    }

    pub fn check_queries<D: Object, V: Object>(
        &self,
        snapshot: &Snapshot<D, V>,
        dialect: Dialect,
        text: &str,
    ) {
        let parse = |text: &str| Pattern::parse(text, dialect).unwrap();
        let query = parse(text);
        let check = |question,
                     found: Result<crate::Bindings<'_, D, V>, _>,
                     is_wanted: &dyn Fn(Pattern) -> bool| {
            let expected = self.select(|identity| is_wanted(parse(&identity.0)));
            assert_eq!(
                listed(found.unwrap_or_else(|error: crate::Error| panic!("{error}"))),
                expected,
                "{question} {text:?}"
            );
        };
        check("at", snapshot.bindings_at(text), &|bound| bound == query);
        assert_eq!(snapshot.count_at(text), Ok(self.select(|identity| identity.0 == text).len()));
        check("covered by", snapshot.covered_by(text), &|bound| query.covers(&bound).unwrap());
        check("covering", snapshot.covering(text), &|bound| bound.covers(&query).unwrap());
        check("overlapping", snapshot.overlapping(text), &|bound| bound.overlaps(&query).unwrap());
        for to in (0..60).step_by(3) {
            let value = snapshot.value(text, &D::of(to)).unwrap().map(V::number);
            assert_eq!(value.as_ref(), self.0.get(&(text.to_owned(), None, to)));
        }
    }

    /// Every bind has a value of its own, so a value that differs is one that was replaced.
    pub fn check_since<D: Object, V: Object>(
        &self,
        snapshot: &Snapshot<D, V>,
        (before, older): (&Self, &Snapshot<D, V>),
    ) {
        let difference = snapshot.since(older).unwrap();
        let only = |one: &Self, other: &Self| {
            one.select(|identity| one.0.get(identity) != other.0.get(identity))
        };
        assert_eq!(
            (listed(difference.added()), listed(difference.removed())),
            (only(self, before), only(before, self))
        );
        let spell = |(pattern, group): (Pattern, Option<&str>)| {
            (pattern.to_string(), group.map(str::to_owned))
        };
        assert_eq!(
            sorted(difference.gained().map(spell)),
            sorted(&self.interests() - &before.interests())
        );
        assert_eq!(
            sorted(difference.lost().map(spell)),
            sorted(&before.interests() - &self.interests())
        );
    }
}

fn count_groups<'a>(bindings: impl Iterator<Item = &'a Identity>, dialect: Dialect) -> usize {
    let groups = bindings.filter_map(|(pattern, group, _)| {
        Some((group.as_ref()?, (dialect != Dialect::Nats).then_some(pattern)))
    });
    groups.collect::<BTreeSet<_>>().len()
}

/// Shares no code with the trie, or with `Pattern`.
pub fn naive_match(dialect: Dialect, pattern: &str, key: &str) -> bool {
    fn matches(pattern: &[&str], key: &[&str]) -> bool {
        match (pattern, key) {
            ([], _) => key.is_empty(),
            (["#", rest @ ..], _) => (0..=key.len()).any(|taken| matches(rest, &key[taken..])),
            ([">"], _) => !key.is_empty(),
            ([first, rest @ ..], [word, words @ ..]) => {
                (["*", "+"].contains(first) || first == word) && matches(rest, words)
            }
            (_, []) => false,
        }
    }
    let words = |text| match (text, dialect) {
        ("", _) => Vec::new(),
        (_, Dialect::Mqtt) => str::split(text, '/').collect(),
        _ => str::split(text, '.').collect(),
    };
    let is_hidden =
        dialect == Dialect::Mqtt && key.starts_with('$') && pattern.starts_with(['+', '#']);
    !is_hidden && matches(&words(pattern), &words(key))
}
