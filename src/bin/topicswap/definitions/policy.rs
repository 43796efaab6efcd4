//! What policies do to exchanges and queues.
//!
//! - Of those that match a name, only the one of highest priority applies, even if it says nothing on
//!   the subject. So does one operator policy, which can only limit a queue.
//! - Of several time, length or delivery limits, the lowest holds. Otherwise an operator policy
//!   overrides a policy, and an argument overrides both, except for a quorum queue's `overflow`.
//! - A policy passes over a queue whose type lacks any of its settings. `broker.rs` has the table of
//!   what each type accepts. A plugin's type is taken to accept everything.
//! - Patterns match bytes, so `^\w+$` does not match `café`.
//!
//! A queue's type is its `x-queue-type`. Without one, a durable queue that is not auto-delete has the
//! `default_queue_type` in its virtual host's `metadata`, and any other is classic.

use foldhash::HashSet;
use serde_json::Value;

use super::broker;
use super::checks::Checks;
use super::export::{Policy, string};
use super::policy_search::{Found, Search};
use crate::budget::Budget;
use crate::findings::Place;
use crate::model::{Forward, Forwarding, Vhost};
use crate::rule::Rule;
use crate::text::{Code, Str};

const ALTERNATE: &str = "alternate-exchange";
const DEAD_LETTER: &str = "dead-letter-exchange";

pub fn apply(vhost: &mut Vhost, all: &[&'static Policy], checks: &mut Checks, budget: &Budget) {
    let (search, place) = (Search::new(all, budget), Place::of_vhost("", vhost));
    for Policy { name, pattern, .. } in search.unreadable() {
        checks.site = place.policy(name).whole();
        let (name, pattern) = (Code(name), Code(pattern));
        let cause = format!("the pattern {pattern} of policy {name} cannot be compiled");
        let cause = cause + ": an import refuses it, unless it is PCRE that is not supported here";
        checks.add(Rule::UnreadablePolicy, cause, "correct or simplify the expression");
    }

    // What a policy forwards to is often kept out of that policy on purpose.
    let named: HashSet<_> =
        all.iter().filter_map(|it| string(&it.definition, DEAD_LETTER)).collect();
    let graveyards =
        vhost.exchanges.values().filter(|it| named.contains(it.name) && !it.is_default());
    let spared: HashSet<_> =
        graveyards.flat_map(|it| &it.bindings).map(|it| it.destination).collect();

    for exchange in vhost.exchanges.values_mut().filter(|it| !it.is_default()) {
        let (name, mut unused) = (exchange.name, Checks::default());
        let suits =
            |it: &Policy| matches!(it.applies_to(), "all" | "exchanges") && !it.is_operators;
        let found = search.find(name, suits);
        let opaque =
            opaque_settings(&[&found]).filter(|_| exchange.is_in_use() || !exchange.internal);
        vhost.opaque.extend(opaque.map(|it| (("exchange's policy", name), it)));
        if exchange.alternate.options.is_empty() {
            let is_spared = |policy: &Policy| string(&policy.definition, ALTERNATE) == Some(name);
            checks.site = place.exchange(name).whole();
            let checks = if exchange.is_in_use() { &mut *checks } else { &mut unused };
            settle(&mut exchange.alternate, ALTERNATE, found, is_spared, checks);
        }
    }
    for name in vhost.exchanges[""].bindings.iter().map(|it| it.destination) {
        let queue = vhost.queues.get_mut(name).expect("the default exchange binds the queues");
        let [operators, others] = [true, false].map(|is_operators| {
            search.find(name, |it| {
                it.is_operators == is_operators && suits_queue(it, queue.type_name)
            })
        });
        let opaque = opaque_settings(&[&operators, &others]);
        vhost.opaque.extend(opaque.map(|it| (("queue's policy", name), it)));
        let [mut limits, of_policy] = [&operators, &others].map(|found| {
            let first = found.iter().flatten().next().filter(|it| it.is_sure);
            first.map(|it| broker::limits(&it.policy.definition, "")).unwrap_or_default()
        });
        broker::merge(&mut limits, of_policy, None);
        broker::merge(&mut queue.limits, limits, Some(queue.type_name));
        checks.site = place.queue(name).whole();
        settle(&mut queue.dead_letter, DEAD_LETTER, others, |_| spared.contains(name), checks);
    }
}

/// What the policies that may apply set, as far as the model does not hold it: federation, the
/// settings of other plugins, and everything if it is open which policy applies.
fn opaque_settings(found: &[&Option<Vec<Found>>]) -> Option<Value> {
    let mut settings = Vec::new();
    for contenders in found.iter().copied().flatten().map(|it| contenders(it)) {
        let is_open = !matches!(contenders, [Found { is_sure: true, .. }]);
        let is_held = |name: &str| broker::setting(name).is_some() || name.starts_with("ha-");
        let all = contenders.iter().flat_map(|it| &it.policy.definition);
        settings
            .extend(all.filter(|(it, _)| is_open || it.starts_with("federation-") || !is_held(it)));
    }
    (!settings.is_empty()).then(|| serde_json::json!(settings))
}

/// Those that no policy which surely matches outranks.
fn contenders(found: &[Found]) -> &[Found] {
    let top = found.iter().find(|it| it.is_sure).map(|it| it.policy.rank());
    &found[..found.partition_point(|it| top.is_none_or(|top| it.policy.rank() >= top))]
}

/// A policy passes over a queue whose type lacks any one of its settings.
fn suits_queue(policy: &Policy, type_name: &str) -> bool {
    let names_it = matches!(policy.applies_to().strip_prefix(type_name), Some("_queues" | "s"));
    let mut settings = policy.definition.keys().filter_map(|name| broker::setting(name));
    (names_it || matches!(policy.applies_to(), "all" | "queues"))
        && !settings.any(|&(.., types, _)| broker::excludes(types, type_name))
}

/// Applies to `forwarding`, which holds what arguments set, the policies that were `found` to match.
fn settle(
    forwarding: &mut Forwarding,
    setting: Str,
    found: Option<Vec<Found>>,
    is_spared_by: impl Fn(&Policy) -> bool,
    checks: &mut Checks,
) {
    let Some(found) = found else {
        forwarding.doubt = Some("matching policies stopped at its budget".to_owned());
        return;
    };
    let own = forwarding.options.pop();
    let under = |policy: &'static Policy| {
        let value = |name| string(&policy.definition, name);
        let named = |exchange| Forward { exchange, key: None, policy: Some(&policy.name) };
        let forward = own.or(value(setting).map(named))?;
        let key = value("dead-letter-routing-key").filter(|_| setting == DEAD_LETTER);
        Some(Forward { key: forward.key.or(key), ..forward })
    };
    let top = found.iter().find(|it| it.is_sure).map(|it| it.policy);
    let (contenders, outranked) = found.split_at(contenders(&found).len());

    let mut outcomes: Vec<_> = contenders.iter().map(|it| under(it.policy)).collect();
    outcomes.extend(top.is_none().then_some(own));
    let effect = |outcome: &Option<Forward>| outcome.map(|it| (it.exchange, it.key));
    outcomes.sort_by_key(effect);
    outcomes.dedup_by_key(|outcome| effect(outcome));
    let is_open = outcomes.len() > 1;
    forwarding.options = outcomes.into_iter().flatten().collect();

    let unsure =
        contenders.iter().find(|it| !it.is_sure && is_open).map(|it| Code(&it.policy.name));
    forwarding.doubt = unsure.map(|it| format!("it cannot be told whether policy {it} matches"));
    let Some(Policy { name, definition, .. }) = top else { return };
    let top = Code(name);
    // Of a policy's settings, an exchange routes by only one.
    let differs = |rival: &&Found| match setting {
        ALTERNATE => rival.policy.definition.get(setting) != definition.get(setting),
        _ => rival.policy.definition != *definition,
    };
    if let Some(rival) = contenders.iter().filter(|it| it.is_sure).find(differs) {
        let both = format!("policies {top} and {}", Code(&rival.policy.name));
        let cause = format!("{both} have the same priority, so a broker may apply either");
        checks.add(Rule::PolicyTie, &cause, "give one a higher priority, and the settings of both");
        forwarding.doubt = is_open.then_some(cause);
    }
    let sets_it = |it: &&Found| it.is_sure && it.policy.definition.contains_key(setting);
    let hidden = outranked.iter().filter(sets_it).find(|it| !is_spared_by(it.policy));
    if let Some(hidden) = hidden.filter(|_| forwarding.options.is_empty()) {
        let sets = format!("policy {} sets `{setting}`", Code(&hidden.policy.name));
        let cause = format!("{sets}, but only policy {top} applies, since its priority is higher");
        let fix = format!("add `{setting}` to {top}, or narrow the pattern of either");
        checks.add(Rule::PolicyShadowed, &cause, fix);
        forwarding.shadowed = Some(cause);
    }
}
