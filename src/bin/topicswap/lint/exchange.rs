//! Rules that judge the bindings of one exchange together.

use anyhow::Result;
use foldhash::HashMap;

use super::covered;
use super::patterns::Check;
use crate::dialect::Syntax;
use crate::findings::{Place, Report};
use crate::key_set::KeySet;
use crate::model::{Binding, Exchange, Kind, Source};
use crate::rule::Rule;
use crate::text::Code;

/// The share of the bindings, in percent, that counts as nearly all.
const NEARLY_ALL: usize = 80;

/// `has_mqtt` if RabbitMQ's MQTT plugin may publish there.
pub fn check(
    report: &mut Report,
    place: Place,
    exchange: &'static Exchange,
    has_mqtt: bool,
) -> Result<()> {
    let (syntax, is_topic) = (exchange.syntax, exchange.kind == Kind::Topic);
    ignored_selectors(report, place, exchange);
    if !exchange.kind.reads_keys() {
        return Ok(());
    }
    // A bindings file of nothing but empty patterns is for the empty key.
    let may_mean_all =
        place.vhost.is_some() || exchange.bindings.iter().any(|it| !it.pattern.is_empty());
    for binding in &exchange.bindings {
        let (share, pattern) = binding.pattern.split_at(binding.share);
        let mut check = Check { report, syntax, site: place.of(binding), share, pattern, has_mqtt };
        match is_topic {
            true if pattern.is_empty() && may_mean_all => check.empty_key(),
            true => check.on_topic_exchange(),
            false => check.on_direct_exchange(),
        }
    }
    case_clashes(report, place, &exchange.bindings);
    if is_topic && report.wants(Rule::CoveredBinding) {
        covered::check(report, place, exchange)?;
    }
    // Only AMQP has other types to offer, and the type of a built-in exchange is not a choice.
    if is_topic && syntax == Syntax::default() && exchange.source == Source::Declared {
        simpler_type(report, place, exchange);
    }
    Ok(())
}

/// Finds the bindings that seem to select messages by something that the exchange does not read.
fn ignored_selectors(report: &mut Report, place: Place, exchange: &'static Exchange) {
    let Exchange { kind, type_name, bindings, .. } = exchange;
    // Clients fill in a key that nobody meant: the same for all, `#`, or the queue's name.
    let is_meant = |it: &&Binding| !["", "#", it.destination].contains(&it.pattern);
    let mut keys = bindings.iter().filter(is_meant).map(|it| &it.pattern);
    let keys_differ = keys.next().is_some_and(|first| keys.any(|key| key != first));
    for binding in bindings {
        let has_key =
            || is_meant(&binding) && (keys_differ || exchange.syntax.has_wildcard(binding.pattern));
        let has_conditions =
            binding.arguments.contains_key("x-match") && binding.conditions().count() > 0;
        let ignored = match kind {
            Kind::Fanout | Kind::Headers if has_key() => Some(("its key", "topic")),
            Kind::Headers | Kind::Unknown => None,
            _ => has_conditions.then_some(("its conditions", "headers")),
        };
        if let Some((part, better)) = ignored {
            let ignores = format!("an exchange of type {} ignores {part}", Code(type_name));
            let message = format!("{ignores}, so this binding takes more than it seems to");
            let fix = format!("use a {better} exchange, or leave {part} empty");
            report.add(Rule::IgnoredSelector, place.of(binding), exchange.name, message, fix);
        }
        if *kind == Kind::Headers && binding.conditions().next().is_none() {
            let mode = binding.match_mode();
            let takes = if mode.starts_with("all") { "every message" } else { "no message" };
            let with_x = format!("set `x-match` to `{mode}-with-x`, or rename the headers");
            let (why, fix) = match binding.arguments.keys().any(|name| name != "x-match") {
                true => ("arguments that start with `x-` do not count", &*with_x),
                false => ("it has no conditions", "put headers in its arguments, or use a fanout"),
            };
            let message = format!("{why}, so this binding takes {takes}");
            report.add(Rule::NoConditions, place.of(binding), &message, &message, fix);
        }
    }
}

/// Blames the spellings with capitals, since lower case is the custom.
fn case_clashes(report: &mut Report, place: Place, bindings: &'static [Binding]) {
    let has_capitals = |binding: &&Binding| binding.pattern.contains(char::is_uppercase);
    let capitalised: Vec<&Binding> = bindings.iter().filter(has_capitals).collect();
    let mut preferred: HashMap<String, &Binding> = HashMap::default();
    for &binding in &capitalised {
        preferred.entry(binding.pattern.to_lowercase()).or_insert(binding);
    }
    for binding in bindings.iter().rev() {
        if let Some(slot) = preferred.get_mut(binding.pattern) {
            *slot = binding;
        }
    }
    for binding in capitalised {
        let Binding { pattern, origin, .. } = preferred[&binding.pattern.to_lowercase()];
        if *pattern != binding.pattern {
            let message = format!("it differs only by case from {} ({origin})", Code(pattern));
            let message = message + ", and case matters in keys";
            let fix = "spell both as the publishers do";
            report.add(Rule::CaseClash, place.of(binding), pattern, message, fix);
        }
    }
}

/// One binding says too little about an exchange's purpose: a lone `#` is the usual catch-all.
fn simpler_type(report: &mut Report, place: Place, exchange: &Exchange) {
    let (bindings, total) = (&exchange.bindings, exchange.bindings.len());
    if total < 2 {
        return;
    }
    let cause = place.to_string();
    let catch_alls =
        bindings.iter().filter(|it| KeySet::of(exchange, it).covers(&KeySet::Any)).count();
    if catch_alls * 100 >= total * NEARLY_ALL {
        let message = format!("{catch_alls} of {total} bindings take all, yet keys are matched");
        let fix = match catch_alls < total {
            true => "use a fanout exchange, with a topic exchange bound behind it for the rest",
            false => "use a fanout exchange",
        };
        report.add(Rule::UseFanout, place.with("#"), &cause, message, fix);
    } else if !bindings.iter().any(|binding| binding.pattern.contains(['*', '#'])) {
        let message = format!("none of the {total} bindings has a wildcard");
        let fix = "a direct exchange would do, unless subscribers add wildcards later";
        report.add(Rule::UseDirect, place.whole(), &cause, message, fix);
    }
}
