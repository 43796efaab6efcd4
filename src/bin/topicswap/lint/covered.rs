//! Finds the bindings that another to the same destination makes needless, without comparing all pairs.
//!
//! Patterns are taken from the widest to the narrowest, and each is held only against those that
//! were kept. A pattern that covers another matches each of its keys. So one such key, routed
//! through the kept patterns, yields the few that are worth an exact comparison.

use std::cmp::Reverse;

use anyhow::Result;
use topicswap::{Pattern, Router};

use crate::budget::Budget;
use crate::dialect::Syntax;
use crate::findings::{Place, Report};
use crate::key_set::KeySet;
use crate::model::{Binding, Exchange};
use crate::rule::Rule;
use crate::text::Code;

/// Up to this many bindings, trying each is quicker than building a router.
const FEW: usize = 8;

/// A needless binding, and one that covers it.
type Pair = [&'static Binding; 2];

pub fn check(report: &mut Report, place: Place, exchange: &'static Exchange) -> Result<()> {
    let (syntax, bindings) = (exchange.syntax, &exchange.bindings);
    let budget = Budget::new("`covered-binding`", bindings.len());
    // A shared subscription competes with its own group, so no other filter can stand in for it.
    let receiver = |it: &&'static Binding| (it.target(), it.group);
    let mut sorted: Vec<&Binding> = bindings.iter().collect();
    sorted.sort_by_key(receiver);
    let mut covered = Vec::new();
    for group in sorted.chunk_by_mut(|a, b| receiver(a) == receiver(b)).filter(|it| it.len() > 1) {
        // Of patterns that mean the same, the shortest is kept, and then the earliest.
        group.sort_by_cached_key(|it| {
            (narrowness(syntax, it.filter()), it.pattern.len(), it.pattern)
        });
        covered.extend(find_covered(syntax, group, &budget)?);
    }
    covered.sort_unstable_by_key(|[needless, _]| needless.origin);
    for [needless, kept] in covered {
        let (pattern, origin, target) = (Code(kept.pattern), kept.origin, kept.target());
        let message = format_args!("{pattern} ({origin}) already sends all of this to {target}");
        let fix = "remove this binding, or narrow the other";
        report.add(Rule::CoveredBinding, place.of(needless), kept.pattern, message, fix);
    }
    Ok(())
}

/// Sorts a pattern before those that it covers. It cannot need more words than they do, or name
/// more. If both counts are equal, it has a `#` between every two literal words where they have one.
fn narrowness(syntax: Syntax, pattern: &str) -> (usize, usize, Reverse<usize>) {
    let (mut needed, mut literals, mut gaps, mut is_in_gap) = (0, 0, 0, false);
    for word in syntax.words(pattern) {
        let is_many = word == syntax.many;
        needed += usize::from(!syntax.may_be_empty(word));
        literals += usize::from(!syntax.is_wildcard(word));
        gaps += usize::from(is_many && !is_in_gap);
        is_in_gap = is_many || (is_in_gap && word == syntax.one);
    }
    (needed, literals, Reverse(gaps))
}

fn find_covered(syntax: Syntax, group: &[&'static Binding], budget: &Budget) -> Result<Vec<Pair>> {
    let (mut kept, mut covered) = (Vec::<(&Binding, Pattern)>::new(), Vec::new());
    let index = (group.len() > FEW).then(|| Router::<usize>::with_config(syntax.config.clone()));
    for repeats in group.chunk_by(|a, b| a.pattern == b.pattern) {
        let first = repeats[0];
        let pattern = syntax.config.parse_pattern(first.filter())?;
        let sample = || KeySet::Matching(pattern.clone()).key(syntax, "x", true);
        let mut candidates: Vec<usize> = match &index {
            Some(index) => index.route(sample())?.iter().copied().collect(),
            None => (0..kept.len()).collect(),
        };
        if !budget.spend(candidates.len()) {
            break;
        }
        candidates.sort_unstable();
        let mut candidates = candidates.into_iter().map(|at| &kept[at]);
        let cover = candidates.find(|(_, wide)| wide.covers(&pattern) == Ok(true)).map(|it| it.0);
        let needless = &repeats[usize::from(cover.is_none())..];
        covered.extend(needless.iter().map(|&it| [it, cover.unwrap_or(first)]));
        // A pattern without wildcards covers only itself.
        if cover.is_none() && syntax.has_wildcard(first.filter()) {
            if let Some(index) = &index {
                index.bind(&pattern, kept.len())?;
            }
            kept.push((first, pattern));
        }
    }
    Ok(covered)
}
