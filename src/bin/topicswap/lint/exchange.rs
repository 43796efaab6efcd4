//! Rules that judge the bindings of one exchange together.

use anyhow::Result;
use foldhash::HashMap;
use topicswap::Dialect;

use super::covered;
use super::patterns::Check;
use super::report::{Place, Report};
use crate::dialect::Syntax;
use crate::model::{Binding, Exchange, Kind, Source};
use crate::rule::Rule;
use crate::text::Code;

/// The share of the bindings, in percent, that counts as nearly all.
const NEARLY_ALL: usize = 80;

pub fn check<'a>(
    report: &mut Report<'a>,
    syntax: Syntax,
    place: Place<'a>,
    exchange: &'a Exchange,
) -> Result<()> {
    let is_topic = exchange.kind == Kind::Topic;
    ignored_selectors(report, place, exchange);
    if !exchange.kind.reads_keys() {
        return Ok(());
    }
    // A bindings file of nothing but empty patterns is for the empty key.
    let may_mean_all =
        place.vhost.is_some() || exchange.bindings.iter().any(|it| !it.pattern.is_empty());
    for binding in &exchange.bindings {
        let (share, pattern) = binding.pattern.split_at(binding.share);
        let mut check = Check { report, syntax, site: place.of(binding), share, pattern };
        match is_topic {
            true if pattern.is_empty() && may_mean_all => check.empty_key(),
            true => check.on_topic_exchange(),
            false => check.on_direct_exchange(),
        }
    }
    case_clashes(report, place, &exchange.bindings);
    if is_topic && report.wants(Rule::CoveredBinding) {
        covered::check(report, syntax, place, &exchange.bindings)?;
    }
    // Only AMQP has other types to offer, and the type of a built-in exchange is not a choice.
    if is_topic && syntax.dialect == Dialect::Amqp && exchange.source == Source::Declared {
        simpler_type(report, place, &exchange.bindings);
    }
    Ok(())
}

/// Finds the bindings that seem to select messages by something that the exchange does not read.
fn ignored_selectors<'a>(report: &mut Report<'a>, place: Place<'a>, exchange: &'a Exchange) {
    let Exchange { kind, type_name, bindings, .. } = exchange;
    // Clients fill in a key that nobody meant: the same for all, `#`, or the queue's name.
    let is_meant = |it: &&Binding| !["", "#", &it.destination].contains(&it.pattern.as_str());
    let mut keys = bindings.iter().filter(is_meant).map(|it| &it.pattern);
    let keys_differ = keys.next().is_some_and(|first| keys.any(|key| key != first));
    for binding in bindings {
        let has_key =
            || is_meant(&binding) && (keys_differ || Syntax::AMQP.has_wildcard(&binding.pattern));
        let ignored = match kind {
            Kind::Fanout | Kind::Headers if has_key() => Some(("its key", "topic")),
            Kind::Headers | Kind::Unknown => None,
            _ => binding
                .arguments
                .get("x-match")
                .and(binding.conditions().next())
                .map(|_| ("its conditions", "headers")),
        };
        if let Some((part, better)) = ignored {
            report.add(Rule::IgnoredSelector, place.of(binding), &exchange.name, || {
                (
                    format!("an exchange of type {} ignores {part}, so this binding takes more than it seems to", Code(type_name)),
                    format!("use a {better} exchange, or leave {part} empty"),
                )
            });
        }
        if *kind == Kind::Headers && binding.conditions().next().is_none() {
            let mode = binding.match_mode();
            let skips = binding.arguments.keys().any(|name| name != "x-match");
            report.add(Rule::NoConditions, place.of(binding), &format!("{mode}{skips}"), || {
                let takes = if mode.starts_with("all") { "every message" } else { "no message" };
                match skips {
                    true => (
                        format!("arguments that start with `x-` do not count, so this binding takes {takes}"),
                        format!("set `x-match` to `{mode}-with-x`, or rename the headers"),
                    ),
                    false => (
                        format!("it has no conditions, so this binding takes {takes}"),
                        "put the headers to match in its arguments, or use a fanout exchange".to_owned(),
                    ),
                }
            });
        }
    }
}

/// Blames the spellings with capitals, since lower case is the custom.
fn case_clashes<'a>(report: &mut Report<'a>, place: Place<'a>, bindings: &'a [Binding]) {
    let has_capitals = |binding: &&Binding| binding.pattern.contains(char::is_uppercase);
    let capitalised: Vec<&Binding> = bindings.iter().filter(has_capitals).collect();
    let mut preferred: HashMap<String, &Binding> = HashMap::default();
    for &binding in &capitalised {
        preferred.entry(binding.pattern.to_lowercase()).or_insert(binding);
    }
    for binding in bindings.iter().rev() {
        if let Some(slot) = preferred.get_mut(&binding.pattern) {
            *slot = binding;
        }
    }
    for binding in capitalised {
        let other = preferred[&binding.pattern.to_lowercase()];
        if other.pattern != binding.pattern {
            report.add(Rule::CaseClash, place.of(binding), &other.pattern, || {
                (
                    format!(
                        "it differs only by case from {} ({}), and case matters in keys",
                        Code(&other.pattern),
                        other.origin
                    ),
                    "spell both as the publishers do".to_owned(),
                )
            });
        }
    }
}

/// One binding says too little about an exchange's purpose: a lone `#` is the usual catch-all.
fn simpler_type<'a>(report: &mut Report<'a>, place: Place<'a>, bindings: &'a [Binding]) {
    let total = bindings.len();
    if total < 2 {
        return;
    }
    let cause = place.to_string();
    let catch_alls = bindings.iter().filter(|it| Syntax::AMQP.takes_all(&it.pattern)).count();
    if catch_alls * 100 >= total * NEARLY_ALL {
        report.add(Rule::UseFanout, place.with("#"), &cause, || {
            let rest = if catch_alls < total { ", with a topic exchange bound behind it for the rest" } else { "" };
            (
                format!("{catch_alls} of {total} bindings take every message, yet each key is still matched"),
                format!("use a fanout exchange{rest}"),
            )
        });
    } else if !bindings.iter().any(|binding| binding.pattern.contains(['*', '#'])) {
        report.add(Rule::UseDirect, place.whole(), &cause, || {
            (
                format!("none of the {total} bindings has a wildcard"),
                "a direct exchange would do, unless subscribers add wildcards later".to_owned(),
            )
        });
    }
}
