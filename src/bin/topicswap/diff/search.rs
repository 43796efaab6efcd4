//! Finds messages that one version of a virtual host delivers and the other does not.
//!
//! It follows the paths of the first that cross something the second lacks. Each path to a queue
//! gives a set of keys. If any of them is lost, so is one whose wildcards are filled with a word that
//! no pattern names; then only the number of words in each `#` is left to try. The exception is a
//! key that an alternate saves, so each binding that would keep it from there is tried too. Each key
//! is published to both versions, so what is reported is never a guess.

use foldhash::{HashMap, HashSet};

use super::changes::Changes;
use super::difference::{Difference, Entry, Fate, Start, Trial};
use crate::budget::{self, Budget};
use crate::dialect::Syntax;
use crate::flow::reach;
use crate::key_set::KeySet;
use crate::model::{Binding, Fields, Kind, Target};
use crate::publisher::{Publisher, Standing, Visit};
use crate::selectors::{Selector, Selectors};
use crate::text::{Code, Str};

/// How many matching patterns make a key cost one step more.
const MATCHES_IN_A_STEP: usize = 8;
/// Once a queue has lost a message that others get, so many more are tried for one that nobody gets.
const FURTHER_TRIES: usize = 16;

pub struct Search<'a> {
    pub versions: [&'static Publisher; 2],
    syntax: Syntax,
    /// A word that no binding has.
    filler: String,
    /// No pattern tells a run of this many fillers from a longer one.
    enough: usize,
    changes: HashMap<Str, Changes>,
    /// Whether any exchange differs.
    has_changes: bool,
    budget: &'a Budget,
}

/// The messages that come to an exchange by one path.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path {
    keys: KeySet,
    headers: Fields,
    has_changed: bool,
    /// The first exchange whose alternate it has taken, so that none of its bindings is worth a try.
    passed_over: Option<Str>,
}

impl<'a> Search<'a> {
    pub fn new(versions: [&'static Publisher; 2], budget: &'a Budget) -> Self {
        let [first, second] = versions.map(|it| it.vhost);
        let (syntax, mut short_words, mut most_ones) =
            (first.exchanges[""].syntax, HashSet::default(), 0);
        for binding in first.bindings().chain(second.bindings()) {
            let words = || syntax.words(binding.filter());
            short_words.extend(words().filter(|word| word.len() == 1 || word.starts_with('x')));
            most_ones = most_ones.max(words().filter(|&word| word == syntax.one).count());
        }
        let mut fillers =
            "xyzwvuXYZ_".chars().map(String::from).chain((0usize..).map(|n| format!("x{n}")));
        let filler = fillers
            .find(|it| !short_words.contains(it.as_str()) && syntax.config.is_word(it))
            .unwrap_or_default();
        let compare = |(&name, it)| (name, Changes::new(it, second.exchanges.get(name)));
        let changes: HashMap<_, _> = first.exchanges.iter().map(compare).collect();
        let has_changes = changes.values().any(Changes::exist);
        // NATS's `>` asks for one word more.
        Self { versions, syntax, filler, enough: most_ones + 2, changes, has_changes, budget }
    }

    /// The losses among messages that have one of `keys` and at least these headers.
    pub fn losses(
        &self,
        start: Start,
        entries: [Entry; 2],
        keys: impl FnOnce() -> Vec<KeySet>,
        headers: &Fields,
    ) -> Vec<Difference> {
        let (mut losses, mut shown) = (Vec::new(), HashSet::default());
        let has_changed = entries[0] != entries[1];
        let entrance = entries[0].exchange.filter(|_| has_changed || self.has_changes);
        let Some(entrance) = entrance else { return losses };
        for own in keys() {
            let keys = entries[0].key.map_or(own.clone(), KeySet::Exactly);
            let path = Path { keys, headers: headers.clone(), has_changed, passed_over: None };
            self.walk(entrance, path, |binding, path| {
                let keys = if entries[0].key.is_some() { own.clone() } else { path.keys };
                let (path, queue) = (Path { keys, ..path }, binding.destination);
                // Of dead letters, one for each binding is example enough.
                if (start.dead_letters_of.is_none() || !shown.contains(&(binding.origin, queue)))
                    && let Some(loss) = self.witness(start, entries, queue, path)
                {
                    shown.insert((binding.origin, queue));
                    losses.push(loss);
                }
            });
        }
        losses
    }

    /// Gives `arrive` each path that crosses a change, with its last binding, which is to a queue.
    fn walk(&self, entrance: Str, path: Path, mut arrive: impl FnMut(&'static Binding, Path)) {
        reach(vec![(entrance, path)], |(name, path), next| {
            let goes_on = self.budget.spend(1);
            let Some(all) = self.versions[0].selectors(name).filter(|_| goes_on) else { return };
            let Changes { removed, added, onward, has_other_alternate } = &self.changes[name];
            let is_unseen = all.exchange.kind == Kind::Unknown && all.list.is_empty();
            if is_unseen && (path.has_changed || *has_other_alternate) {
                budget::give_up(format!("the file does not show who is behind {}", Code(name)));
            }
            let changed = Path { has_changed: true, ..path.clone() };
            let mut ways = self.cross(if path.has_changed { all } else { removed }, &changed);
            ways.extend(if path.has_changed { Vec::new() } else { self.cross(onward, &path) });

            let mut unmatched = vec![if *has_other_alternate { changed.clone() } else { path }];
            if all.exchange.delays {
                unmatched.push(unmatched[0].clone());
                unmatched[1].headers.entry("x-delay").or_insert(1000.into());
            }
            for (rival, taken) in self.cross(added, &changed) {
                let members = rival[0].group.into_iter().flat_map(|_| self.cross(all, &taken));
                ways.extend(members.filter(|(it, _)| it[0].group == rival[0].group));
                unmatched.push(taken);
            }
            for mut path in unmatched {
                path.passed_over.get_or_insert(name);
                next.extend(all.exchange.alternates().map(|alternate| (alternate, path.clone())));
            }
            for (selector, path) in ways {
                next.extend(selector.exchanges().map(|name| (name, path.clone())));
                let last = selector.iter().take_while(|it| self.budget.spend(1) && !it.to_exchange);
                last.for_each(|binding| arrive(binding, path.clone()));
            }
        });
    }

    /// The selectors that messages of `path` cross, each with those messages.
    fn cross<'s>(&self, selectors: &'s Selectors, path: &Path) -> Vec<(&'s Selector, Path)> {
        let mut crossings = Vec::new();
        let mut crossed = Vec::from_iter(selectors.crossed_by(&path.keys, self.budget));
        crossed.sort_by_key(|(selector, _)| selector[0].origin);
        for (selector, keys) in crossed {
            let conditions: Vec<_> = selector[0].conditions().collect();
            let ways = match (selectors.exchange.kind, selector[0].match_mode()) {
                (Kind::Headers, "any" | "any-with-x") => conditions.chunks(1).collect(),
                (Kind::Headers, _) => vec![&conditions[..]],
                _ => vec![&[][..]],
            };
            for conditions in ways {
                let mut next = Path { keys: keys.clone(), ..path.clone() };
                for &(name, value) in conditions {
                    let value =
                        if value.is_null() { self.filler.clone().into() } else { value.clone() };
                    next.headers.entry(name).or_insert(value);
                }
                crossings.push((selector, next));
            }
        }
        crossings
    }

    /// A message of `path` that `queue` loses or may lose.
    fn witness(
        &self,
        start: Start,
        entries: [Entry; 2],
        queue: Str,
        path: Path,
    ) -> Option<Difference> {
        let (mut found, mut tries, mut seen) =
            (None::<Difference>, FURTHER_TRIES, HashSet::default());
        // A word in each `#` makes a better example than none, so that is tried first.
        let mut pending = vec![(path.clone(), false), (path, true)];
        while let Some((path, is_long)) =
            pending.pop().filter(|_| tries > 0 && self.budget.spend(1))
        {
            let key = path.keys.key(self.syntax, &self.filler, is_long);
            let trial = Trial::new(self.versions, entries, key, path.headers.clone());
            let ([first, second], standings) = (&trial.visits, trial.standings(queue));
            let matches: usize = first.iter().chain(second).map(|it| it.matched.len()).sum();
            self.budget.spend(matches / MATCHES_IN_A_STEP);
            // A changed weight moves messages among queues that can each get any of them.
            let reweighs = |it: &Visit| {
                it.exchange.kind == Kind::OneOf && self.changes[it.exchange.name].drops(queue)
            };
            let is_open = standings == [Standing::Uncertain; 2]
                || (standings == [Standing::OneOf; 2] && first.iter().any(reweighs));
            tries -= usize::from(found.is_some());
            if standings[0] > standings[1] || is_open {
                let it = trial.difference(start, queue);
                if it.fate == Some(Fate::Lost) || (it.fate.is_none() && !is_open) {
                    return Some(it);
                }
                found = found.filter(|known| known.key.is_some()).or(Some(it));
            } else if standings[1] == Standing::Certain
                && is_covered(&second[0], entries[1], queue, &path.keys)
            {
                continue;
            }
            let halves = path.keys.split(self.syntax, if is_long { 0 } else { self.enough });
            pending.extend(halves.into_iter().map(|keys| (Path { keys, ..path.clone() }, false)));
            let is_delivered = found.is_none() && standings[0] > Standing::Never;
            let is_saved = |it: &&Visit| {
                let has_alternate = it.exchange.alternates().next().is_some();
                it.falls_back && has_alternate && path.passed_over != Some(it.exchange.name)
            };
            for visit in second.iter().filter(is_saved).filter(|_| is_delivered) {
                let taken = self.cross(visit.selectors, &path).into_iter().map(|(_, it)| it);
                pending.extend(taken.filter(|it| seen.insert(it.clone())).map(|it| (it, false)));
            }
        }
        found
    }
}

/// Whether one of the bindings that matched at an entrance gives `queue` all of `keys`.
fn is_covered(entrance: &Visit, entry: Entry, queue: Str, keys: &KeySet) -> bool {
    let bindings =
        entrance.matched.iter().filter_map(|it| it.selector.binding_to(Target::Queue(queue)));
    let mut sure = bindings.filter(|it| it.group.is_none() && !it.is_doubtful);
    // If the key is replaced, then what it was makes no difference.
    entry.key.is_some() || sure.any(|it| KeySet::of(entrance.exchange, it).covers(keys))
}
