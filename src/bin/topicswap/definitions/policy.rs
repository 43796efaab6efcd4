//! What policies do to exchanges and queues. Of those that match a name, only the one of highest
//! priority applies, even if it says nothing on the subject; an argument overrides it.

use foldhash::{HashMap, HashSet};

use super::checks::names;
use super::export::{Policy, string};
use super::import::conflict;
use super::policy_search::{Found, Search};
use crate::budget::Budget;
use crate::model::{Fields, Forward, Forwarding, Problem, Subject, Vhost};
use crate::rule::Rule;
use crate::text::Code;

const ALTERNATE: &str = "alternate-exchange";
const DEAD_LETTER: &str = "dead-letter-exchange";

pub fn apply(vhost: &mut Vhost, mut policies: Vec<Policy>, budget: &Budget) {
    if policies.is_empty() {
        return;
    }
    drop_replaced(vhost, &mut policies);
    let search = Search::new(&policies, budget);
    for policy in search.unreadable() {
        let cause = format!(
            "the pattern {} of policy {} cannot be compiled: an import refuses it, unless it is PCRE that is not supported here",
            Code(&policy.pattern),
            Code(&policy.name),
        );
        let problem =
            Problem::new(Rule::UnreadablePolicy, cause, "correct or simplify the expression");
        vhost.blame([problem], || Subject::Policy(policy.name.clone()));
    }

    // What a policy forwards to is often kept out of that policy on purpose.
    let named: HashSet<&str> =
        policies.iter().filter_map(|it| string(&it.definition, DEAD_LETTER)).collect();
    let bindings =
        named.iter().filter_map(|&name| vhost.exchanges.get(name)).filter(|it| !it.is_default());
    let graveyards: HashSet<String> =
        bindings.flat_map(|it| &it.bindings).map(|it| it.destination.clone()).collect();

    let mut faults = Vec::new();
    if policies.iter().any(|it| it.definition.contains_key(ALTERNATE)) {
        for exchange in vhost.exchanges.values_mut() {
            if exchange.is_default() || !exchange.alternate.options.is_empty() {
                continue;
            }
            let name = &exchange.name;
            let found = search.find(name, |it| {
                matches!(it.apply_to.as_deref(), None | Some("all" | "exchanges"))
            });
            let is_spared = |policy: &Policy| string(&policy.definition, ALTERNATE) == Some(name);
            let problems = settle(&mut exchange.alternate, ALTERNATE, found.as_deref(), is_spared);
            if exchange.is_in_use() {
                faults.push((problems, Subject::Exchange(exchange.name.clone())));
            }
        }
    }
    let mut queues: Vec<_> = vhost.queues.iter_mut().collect();
    queues.sort_unstable_by_key(|(name, _)| *name);
    for (name, queue) in queues {
        let found = search.find(name, |it| suits_queue(it, queue.type_name));
        let first = found.iter().flatten().next().filter(|it| it.is_sure);
        queue.has_limit |= first.is_some_and(|it| sets_limit(&it.policy.definition, ""));
        let problems = settle(&mut queue.dead_letter, DEAD_LETTER, found.as_deref(), |_| {
            graveyards.contains(name)
        });
        faults.extend((!problems.is_empty()).then(|| (problems, Subject::Queue(name.clone()))));
    }
    for (problems, subject) in faults {
        vhost.blame(problems, || subject.clone());
    }
}

/// Whether settings, whose names have `prefix`, make a queue dead-letter by itself.
pub fn sets_limit(settings: &Fields, prefix: &str) -> bool {
    let find = |wanted| settings.iter().find(|(name, _)| name.strip_prefix(prefix) == Some(wanted));
    let keeps_oldest = find("overflow").is_some_and(|(_, mode)| mode == "reject-publish");
    find("message-ttl").is_some()
        || (!keeps_oldest && find("max-length").or(find("max-length-bytes")).is_some())
}

/// Setting a policy replaces the one of that name.
fn drop_replaced(vhost: &mut Vhost, policies: &mut Vec<Policy>) {
    let mut places: HashMap<String, usize> = HashMap::default();
    for policy in std::mem::take(policies) {
        let place = *places.entry(policy.name.clone()).or_insert(policies.len());
        match policies.get_mut(place).filter(|_| !policy.name.is_empty()) {
            None => policies.push(policy),
            Some(earlier) => {
                if (&earlier.pattern, &earlier.definition) != (&policy.pattern, &policy.definition)
                {
                    vhost.blame([conflict("policy", &policy.name, "last")], || {
                        Subject::Policy(policy.name.clone())
                    });
                }
                *earlier = policy;
            }
        }
    }
}

/// A policy passes over a queue whose type lacks any one of its settings.
fn suits_queue(policy: &Policy, type_name: &str) -> bool {
    let (plural, unsupported) = match type_name {
        "quorum" => (
            "quorum_queues",
            "max-priority queue-mode ha-mode queue-master-locator max-age stream-max-segment-size-bytes initial-cluster-size",
        ),
        "stream" => (
            "streams",
            "expires message-ttl dead-letter-exchange dead-letter-routing-key dead-letter-strategy max-length \
             max-in-memory-length max-in-memory-bytes max-priority overflow queue-mode delivery-limit ha-mode \
             queue-master-locator target-group-size",
        ),
        _ => (
            "classic_queues",
            "max-age stream-max-segment-size-bytes initial-cluster-size delivery-limit dead-letter-strategy \
             max-in-memory-length max-in-memory-bytes target-group-size",
        ),
    };
    policy.apply_to.as_deref().is_none_or(|it| ["all", "queues", plural].contains(&it))
        && !names(unsupported).any(|name| policy.definition.contains_key(name))
}

/// Applies to `forwarding`, which holds what arguments set, the policies that were `found` to match.
fn settle(
    forwarding: &mut Forwarding,
    setting: &str,
    found: Option<&[Found]>,
    is_spared_by: impl Fn(&Policy) -> bool,
) -> Vec<Problem> {
    let Some(found) = found else {
        forwarding.doubt = Some("matching policies stopped at its budget".to_owned());
        return Vec::new();
    };
    let own = forwarding.options.pop();
    let under = |policy: Option<&Policy>| {
        let value = |name| Some(string(&policy?.definition, name)?.to_owned());
        let by_policy = || {
            Some(Forward {
                exchange: value(setting)?,
                key: None,
                policy: Some(policy?.name.clone()),
            })
        };
        let mut forward = own.clone().or_else(by_policy)?;
        forward.key =
            forward.key.or(value("dead-letter-routing-key").filter(|_| setting == DEAD_LETTER));
        Some(forward)
    };
    let top = found.iter().find(|it| it.is_sure).map(|it| it.policy);
    let contending =
        found.partition_point(|it| top.is_none_or(|top| it.policy.rank() >= top.rank()));
    let (contenders, outranked) = found.split_at(contending);

    let mut outcomes: Vec<_> = contenders.iter().map(|it| under(Some(it.policy))).collect();
    outcomes.extend(top.is_none().then(|| under(None)));
    let effect = |outcome: &Option<Forward>| {
        outcome.as_ref().map(|it| (it.exchange.clone(), it.key.clone()))
    };
    outcomes.sort_by_cached_key(effect);
    outcomes.dedup_by_key(|outcome| effect(outcome));
    let is_open = outcomes.len() > 1;
    forwarding.options = outcomes.into_iter().flatten().collect();

    let mut problems = Vec::new();
    if let Some(unsure) = contenders.iter().find(|it| !it.is_sure).filter(|_| is_open) {
        forwarding.doubt =
            Some(format!("it cannot be told whether policy {} matches", Code(&unsure.policy.name)));
    }
    let Some(top) = top else { return problems };
    // Of a policy's settings, an exchange routes by only one.
    let differs = |rival: &&Found| match setting {
        ALTERNATE => rival.policy.definition.get(setting) != top.definition.get(setting),
        _ => rival.policy.definition != top.definition,
    };
    if let Some(rival) = contenders.iter().filter(|it| it.is_sure).find(differs) {
        let cause = format!(
            "policies {} and {} have the same priority, so a broker may apply either",
            Code(&top.name),
            Code(&rival.policy.name)
        );
        forwarding.doubt = is_open.then(|| cause.clone());
        problems.push(Problem::new(
            Rule::PolicyTie,
            cause,
            "give one a higher priority, and the settings of both",
        ));
    }
    let hides = |it: &&Found| {
        it.is_sure && it.policy.definition.contains_key(setting) && !is_spared_by(it.policy)
    };
    if let Some(hidden) = outranked.iter().find(hides).filter(|_| forwarding.options.is_empty()) {
        let cause = format!(
            "policy {} sets `{setting}`, but only policy {} applies, since its priority is higher",
            Code(&hidden.policy.name),
            Code(&top.name)
        );
        forwarding.shadowed = Some(cause.clone());
        let fix =
            format!("add `{setting}` to {}, or narrow the pattern of either", Code(&top.name));
        problems.push(Problem::new(Rule::PolicyShadowed, cause, fix));
    }
    problems
}
