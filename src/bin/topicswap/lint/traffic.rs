//! Rules that hold the bindings against the keys that are really published.

use std::collections::BTreeMap;
use std::ptr;

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::names;
use super::patterns::Check;
use super::report::{Place, Report, Site};
use crate::dialect::Syntax;
use crate::input::Entrance;
use crate::model::Exchange;
use crate::publisher::{Via, Visit};
use crate::rule::Rule;
use crate::text::Code;

pub fn check<'a>(
    report: &mut Report<'a>,
    file: Place<'a>,
    entrance: &Entrance<'a>,
    keys_file: &'a str,
    keys: &'a [(usize, String)],
) -> Result<()> {
    let vhost = entrance.vhost;
    let (mut seen, mut used) = (HashSet::default(), HashSet::default());
    let mut reached: BTreeMap<&str, &Exchange> = BTreeMap::new();
    for (line, key) in keys.iter().filter(|(_, key)| seen.insert(key)) {
        let place = Place { file: keys_file, line: Some(*line), ..Place::default() };
        let visits = entrance.publish(key).with_context(|| place.to_string())?;
        check_key(report, vhost.syntax, place.with(key), key, &visits);
        for visit in &visits {
            used.extend(visit.matched.iter().map(|it| ptr::from_ref(it.selector)));
            // An alternate that nothing falls through to is doing its job.
            if !matches!(visit.via, Via::Alternate(_)) {
                reached.insert(&visit.exchange.name, visit.exchange);
            }
        }
    }

    for exchange in reached.into_values().filter(|it| it.kind.reads_keys() && !it.is_default()) {
        let place = Place { vhost: vhost.name.as_deref(), ..file }.exchange(&exchange.name);
        let unused = exchange.selectors().iter().filter(|&it| !used.contains(&ptr::from_ref(it)));
        for binding in unused.flat_map(|it| it.bindings(exchange)) {
            report.add(Rule::UnusedBinding, place.of(binding), &binding.pattern, || {
                (
                    format!("no key in {keys_file} reaches {} by this binding", binding.target()),
                    "correct the pattern, or remove the binding if the keys are complete"
                        .to_owned(),
                )
            });
        }
    }
    Ok(())
}

fn check_key<'a>(
    report: &mut Report<'a>,
    syntax: Syntax,
    site: Site<'a>,
    key: &'a str,
    visits: &[Visit],
) {
    let shape = names::shape_without_ids(key);
    if !visits.iter().any(Visit::may_deliver) {
        report.add(Rule::UnroutableKey, site, shape.as_deref().unwrap_or(key), || {
            (
                "this key reaches nobody, so its messages are dropped".to_owned(),
                "bind it, or correct the publisher; `topicswap explain` shows the nearest misses"
                    .to_owned(),
            )
        });
    }
    if let Some(shape) = &shape {
        report.add(Rule::IdInKey, site, shape, || {
            (
                format!(
                    "the key carries an id ({}), which invites a binding for each one",
                    Code(shape)
                ),
                "move the id to a header or the body, unless subscribers select by it".to_owned(),
            )
        });
    }
    let mut check = Check { report, syntax, site, share: "", pattern: key };
    check.stray_space();
    check.convention();
}
