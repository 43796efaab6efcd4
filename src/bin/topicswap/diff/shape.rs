//! Sets of keys, as patterns that can be narrowed by each other and asked for their members.

use topicswap::{Dialect, Pattern};

use crate::budget::Budget;
use crate::dialect::Syntax;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Step<'a> {
    Word(&'a str),
    One,
    /// Zero or more words.
    Many,
}

/// Between two literal words, every `One` comes first, and then at most one `Many`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape<'a>(Vec<Step<'a>>);

impl<'a> FromIterator<Step<'a>> for Shape<'a> {
    fn from_iter<I: IntoIterator<Item = Step<'a>>>(steps: I) -> Self {
        let mut shape = Vec::new();
        for step in steps {
            match (shape.last(), step) {
                (Some(Step::Many), Step::Many) => {}
                (Some(Step::Many), Step::One) => shape.insert(shape.len() - 1, step),
                _ => shape.push(step),
            }
        }
        Self(shape)
    }
}

impl<'a> Shape<'a> {
    pub fn any() -> Self {
        Self(vec![Step::Many])
    }

    pub fn of_key(syntax: Syntax, key: &'a str) -> Self {
        syntax.words(key).map(Step::Word).collect()
    }

    pub fn of_pattern(syntax: Syntax, pattern: &'a str) -> Self {
        let steps = syntax.words(pattern).flat_map(|word| match word {
            _ if word == syntax.one => [Some(Step::One), None],
            _ if word != syntax.many => [Some(Step::Word(word)), None],
            _ => [(syntax.dialect == Dialect::Nats).then_some(Step::One), Some(Step::Many)],
        });
        steps.flatten().collect()
    }

    /// Shapes that together have the keys which belong to both.
    pub fn meet(&self, other: &Self, budget: &Budget) -> Vec<Self> {
        match (&self.0[..], &other.0[..]) {
            ([Step::Many], _) => return vec![other.clone()],
            (_, [Step::Many]) => return vec![self.clone()],
            _ if self == other => return vec![self.clone()],
            _ => {}
        }
        let mut shapes = Vec::new();
        let mut pending = vec![(Vec::new(), &self.0[..], &other.0[..])];
        while let Some((done, left, right)) = pending.pop().filter(|_| budget.spend(1)) {
            let mut go_on = |step: Option<Step<'a>>, left, right| {
                pending.push((done.iter().copied().chain(step).collect(), left, right));
            };
            match (left, right) {
                ([], []) => shapes.push(done.iter().copied().collect()),
                // They share words until one of them ends.
                ([Step::Many, after_left @ ..], [Step::Many, after_right @ ..]) => {
                    go_on(Some(Step::Many), after_left, right);
                    go_on(Some(Step::Many), left, after_right);
                }
                (open @ [Step::Many, after @ ..], fixed)
                | (fixed, open @ [Step::Many, after @ ..]) => {
                    go_on(None, after, fixed);
                    if let [step, rest @ ..] = fixed {
                        go_on(Some(*step), open, rest);
                    }
                }
                ([Step::One, left @ ..], [step, right @ ..])
                | ([step, left @ ..], [Step::One, right @ ..]) => {
                    go_on(Some(*step), left, right);
                }
                ([a, left @ ..], [b, right @ ..]) if a == b => go_on(Some(*a), left, right),
                _ => {}
            }
        }
        shapes.sort_unstable();
        shapes.dedup();
        shapes
    }

    /// Splits it by whether one `Many` takes a word. Leaves alone those that follow `enough` wildcards.
    pub fn split(&self, enough: usize) -> Option<[Self; 2]> {
        let wildcards_before =
            |at| self.0[..at].iter().rev().take_while(|&&it| it == Step::One).count();
        let open = (0..self.0.len()).filter(|&at| self.0[at] == Step::Many);
        let at = open
            .min_by_key(|&at| wildcards_before(at))
            .filter(|&at| wildcards_before(at) < enough)?;
        let (mut without, mut with) = (self.clone(), self.clone());
        without.0.remove(at);
        with.0.insert(at, Step::One);
        Some([without, with])
    }

    /// Its key in which each `One` is `filler`, and each `Many` is too if `is_long`, or else nothing.
    pub fn key(&self, syntax: Syntax, filler: &str, is_long: bool) -> String {
        self.spell(syntax, filler, is_long.then_some(filler))
    }

    /// A pattern with at least its keys.
    pub fn pattern(&self, syntax: Syntax) -> Option<Pattern> {
        let mut shape = self.clone();
        // `>` stands for both steps.
        if syntax.dialect == Dialect::Nats && shape.0.ends_with(&[Step::One, Step::Many]) {
            shape.0.remove(shape.0.len() - 2);
        }
        Pattern::parse(shape.spell(syntax, syntax.one, Some(syntax.many)), syntax.dialect).ok()
    }

    fn spell(&self, syntax: Syntax, one: &str, many: Option<&str>) -> String {
        let words = self.0.iter().filter_map(|step| match step {
            Step::Word(word) => Some(*word),
            Step::One => Some(one),
            Step::Many => many,
        });
        words.collect::<Vec<_>>().join(syntax.separator)
    }
}
