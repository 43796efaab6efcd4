//! Sets of keys, which can be narrowed by each other and asked for their members.

use topicswap::Pattern;

use crate::budget::Budget;
use crate::dialect::Syntax;
use crate::model::{Binding, Exchange, Kind};
use crate::text::Str;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeySet {
    /// One key, in which `*` and `#` are text.
    Exactly(Str),
    Matching(Pattern),
    /// Only definitions let every key through an exchange, so this is always AMQP's `#`.
    Any,
}

impl KeySet {
    /// The keys that may cross a binding of `exchange`.
    pub fn of(exchange: &Exchange, binding: &Binding) -> Self {
        let (syntax, pattern) = (exchange.syntax, binding.filter());
        match exchange.kind {
            Kind::Topic if syntax.has_wildcard(pattern) => {
                syntax.parse(pattern).map_or(Self::Any, Self::Matching)
            }
            Kind::Topic | Kind::Direct => Self::Exactly(pattern),
            _ => Self::Any,
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Matching(wide), Self::Matching(narrow)) => wide.covers(narrow) == Ok(true),
            (Self::Matching(wide), Self::Exactly(key)) => wide.matches(key) == Ok(true),
            (Self::Matching(wide), Self::Any) => wide.to_string().split('.').all(|it| it == "#"),
            _ => self == other,
        }
    }

    /// Sets that together have the keys which belong to both.
    pub fn meet(&self, other: &Self, budget: &Budget) -> Vec<Self> {
        match (self, other) {
            (Self::Any, only) | (only, Self::Any) => vec![only.clone()],
            (key @ Self::Exactly(_), set) | (set, key @ Self::Exactly(_)) => {
                Vec::from_iter(set.covers(key).then(|| key.clone()))
            }
            (Self::Matching(left), Self::Matching(right)) => {
                let parts = left.intersection(right);
                budget.spend(parts.as_ref().map_or(usize::MAX, Vec::len));
                parts.into_iter().flatten().map(Self::Matching).collect()
            }
        }
    }

    /// As a pattern, which for one key with a `*` or `#` in it has more keys.
    pub fn text(&self) -> String {
        match self {
            Self::Exactly(key) => (*key).to_owned(),
            Self::Matching(pattern) => pattern.to_string(),
            Self::Any => "#".to_owned(),
        }
    }

    /// Its key in which each wildcard is `filler`. Unless `is_long`, a `#` takes no word.
    pub fn key(&self, syntax: Syntax, filler: &str, is_long: bool) -> String {
        let pattern = self.text();
        if let Self::Exactly(_) = self {
            return pattern;
        }
        let words = syntax.words(&pattern).filter(|&word| is_long || !syntax.may_be_empty(word));
        let filled = words.map(|word| if syntax.is_wildcard(word) { filler } else { word });
        filled.collect::<Vec<_>>().join(syntax.separator)
    }

    /// Splits it by whether one `#` takes a further word. Leaves alone a `#` that stands beside
    /// `enough` other wildcards.
    pub fn split(&self, syntax: Syntax, enough: usize) -> Vec<Self> {
        let pattern = if let Self::Exactly(_) = self { String::new() } else { self.text() };
        let words: Vec<&str> = syntax.words(&pattern).collect();
        let are_wild = |a: &&str, b: &&str| syntax.is_wildcard(a) && syntax.is_wildcard(b);
        let runs: Vec<&[&str]> = words.chunk_by(are_wild).collect();
        let open = runs.iter().enumerate().filter(|(_, run)| run.contains(&syntax.many));
        let sized = open.map(|(at, run)| (run.iter().filter(|&&it| it == syntax.one).count(), at));
        let Some((ones, at)) = sized.min().filter(|&(ones, _)| ones < enough) else {
            return Vec::new();
        };
        let shortest = vec![syntax.one; ones + usize::from(!syntax.may_be_empty(syntax.many))];
        let longer = [vec![syntax.one; ones + 1], vec![syntax.many]].concat();
        let halves = [shortest, longer].into_iter().filter_map(|run| {
            let words = [runs[..at].concat(), run, runs[at + 1..].concat()].concat();
            syntax.parse(&words.join(syntax.separator))
        });
        halves.map(Self::Matching).collect()
    }
}
