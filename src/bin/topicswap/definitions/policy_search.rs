//! Finds the policies whose patterns match a name, without trying each on every name.
//!
//! Most patterns need some literal text. Only those whose text is in the name are tried.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use fancy_regex::{BytesMode, Expr, Regex, RegexBuilder};
use foldhash::HashMap;

use super::export::Policy;
use crate::budget::{self, Budget};
use crate::text::Code;

/// The most times that matching one name may backtrack.
const MOST_BACKTRACKS: usize = 10_000;
/// How many ordinary matches cost as much as one that reaches that limit.
const COST_OF_LIMIT: usize = 1_000;

pub struct Search<'a> {
    /// Highest priority first, each with its pattern if that compiles.
    patterns: Vec<(&'static Policy, Option<Regex>)>,
    literals: AhoCorasick,
    /// For each of the literals, the patterns that need it.
    by_literal: Vec<Vec<usize>>,
    without_literal: Vec<usize>,
    budget: &'a Budget,
}

pub struct Found {
    pub policy: &'static Policy,
    /// Otherwise its pattern could not be decided.
    pub is_sure: bool,
}

impl<'a> Search<'a> {
    pub fn new(policies: &[&'static Policy], budget: &'a Budget) -> Self {
        let mut patterns: Vec<_> = policies.iter().map(|&it| (it, compile(it))).collect();
        patterns.sort_by(|(a, _), (b, _)| b.rank().total_cmp(&a.rank()));
        let (mut by_literal, mut without_literal) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for (index, (policy, _)) in patterns.iter().enumerate() {
            match Expr::parse_tree(&policy.pattern).ok().and_then(|tree| literals(&tree.expr)) {
                Some(texts) => {
                    texts.into_iter().for_each(|it| by_literal.entry(it).or_default().push(index))
                }
                None => without_literal.push(index),
            }
        }
        let (texts, by_literal): (Vec<String>, _) = by_literal.into_iter().unzip();
        // This kind is the quickest to build, and each virtual host builds one.
        let built =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(texts);
        let literals = built.expect("the literals are shorter than 2 GiB");
        Self { patterns, literals, by_literal, without_literal, budget }
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &'static Policy> {
        self.patterns.iter().filter(|(_, regex)| regex.is_none()).map(|&(policy, _)| policy)
    }

    /// The policies that suit and match `name`, highest priority first. `None` past the budget.
    pub fn find(&self, name: &str, suits: impl Fn(&Policy) -> bool) -> Option<Vec<Found>> {
        self.budget.spend(0).then_some(())?;
        let present = self.literals.find_overlapping_iter(name);
        let listed = present.flat_map(|literal| &self.by_literal[literal.pattern()]);
        let mut candidates: Vec<usize> = listed.chain(&self.without_literal).copied().collect();
        self.budget.spend(candidates.len()).then_some(())?;
        candidates.sort_unstable();
        candidates.dedup();

        let mut found = Vec::new();
        let candidates = candidates.into_iter().map(|at| &self.patterns[at]);
        for (policy, regex) in candidates.filter(|(policy, _)| suits(policy)) {
            let verdict = regex.as_ref().map(|regex| regex.is_match(name.as_bytes()));
            if let Some(Err(_)) = verdict {
                let (name, most) = (Code(&policy.name), MOST_BACKTRACKS);
                budget::give_up(format!("policy {name} is undecided after {most} backtracks"));
                self.budget.spend(COST_OF_LIMIT).then_some(())?;
            }
            if !matches!(verdict, Some(Ok(false))) {
                found.push(Found { policy, is_sure: matches!(verdict, Some(Ok(true))) });
            }
        }
        Some(found)
    }
}

/// The broker reads both the pattern and the name as bytes, so `\w` or `.` does not match `é`.
fn compile(policy: &Policy) -> Option<Regex> {
    let escape = |byte: u8| {
        if byte.is_ascii() { char::from(byte).to_string() } else { format!(r"\x{byte:02x}") }
    };
    let pattern: String = policy.pattern.bytes().map(escape).collect();
    let mut builder = RegexBuilder::new(&pattern);
    builder.bytes_mode(BytesMode::Ascii).backtrack_limit(MOST_BACKTRACKS).build().ok()
}

/// Texts, one of which is in every name that `expr` matches.
fn literals(expr: &Expr) -> Option<Vec<String>> {
    fn literal(expr: &Expr) -> Option<&str> {
        match expr {
            Expr::Literal { val, casei: false } if val.is_ascii() && !val.is_empty() => Some(val),
            _ => None,
        }
    }
    match expr {
        Expr::Group(inner) => literals(inner),
        Expr::Alt(branches) => {
            branches.iter().map(literals).collect::<Option<Vec<_>>>().map(|it| it.concat())
        }
        Expr::Concat(parts) => {
            let runs = parts.chunk_by(|a, b| literal(a).is_some() && literal(b).is_some());
            let choices = runs.filter_map(|run| match run {
                [one] => literals(one),
                _ => Some(vec![run.iter().filter_map(literal).collect()]),
            });
            choices.max_by_key(|texts| texts.iter().map(String::len).min())
        }
        _ => literal(expr).map(|text| vec![text.to_owned()]),
    }
}
