//! Rules that hold the bindings against the keys that are really published.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashSet;
use topicswap::exchange::Arrival;

use super::names;
use super::patterns::Check;
use crate::findings::{Place, Report};
use crate::keys;
use crate::publisher::{Entrance, Standing, may_deliver};
use crate::rule::Rule;
use crate::text::{self, Code, Str};

/// Runs before the other rules, so that their fixes can spare the bindings that keys cross.
pub fn check(report: &mut Report, file: Str, entrance: &Entrance, path: &Path) -> Result<()> {
    let (keys, keys_file) =
        (&*keys::read_numbered(path)?.leak(), text::keep(&path.to_string_lossy()));
    let file = Place::of_vhost(file, entrance.publisher.vhost);
    let (mut seen, mut reached) = (HashSet::default(), BTreeMap::new());
    for (line, key) in keys.iter().filter(|(_, key)| seen.insert(key)) {
        let site = Place { file: keys_file, line: Some(*line), ..Place::default() }.with(key);
        let visits = entrance.publish(key).with_context(|| site.place.to_string())?;
        for visit in &visits {
            let place = file.exchange(visit.exchange.name);
            for it in &visit.matched {
                // A selector's bindings are noted together, so one that is known stands for all.
                let mut places = it.selector.iter().map(|binding| place.of(binding).place);
                places.all(|place| *report.crossed.entry(place).or_insert(key) == key);
            }
            // An alternate that nothing falls through to is doing its job.
            if !matches!(visit.arrival, Arrival::AlternateOf(_)) {
                reached.insert(visit.exchange.name, visit.exchange);
            }
        }

        let shape = names::shape_without_ids(key);
        if !may_deliver(&visits) {
            let message = "this key reaches nobody, so its messages are dropped";
            let fix =
                "bind it, or correct the publisher; `topicswap explain` shows the nearest misses";
            report.add(Rule::UnroutableKey, site, shape.as_deref().unwrap_or(key), message, fix);
        } else if Standing::of_all(&visits).values().all(|it| *it == Standing::Uncertain) {
            let message = "the file does not settle whether this key reaches anybody";
            report.add(Rule::Uncertain, site, "", message, "`topicswap explain` says what is open");
        }
        if let Some(shape) = &shape {
            let id = Code(shape);
            let message =
                format!("the key carries an id ({id}), which invites a binding for each one");
            let fix = "move the id to a header or the body, unless subscribers select by it";
            report.add(Rule::IdInKey, site, shape, message, fix);
        }
        let syntax = entrance.exchange.syntax;
        let mut check = Check { report, syntax, site, share: "", pattern: key, has_mqtt: false };
        check.stray_space();
        check.convention();
    }

    for exchange in reached.into_values().filter(|it| it.kind.reads_keys() && !it.is_default()) {
        for binding in &exchange.bindings {
            let (site, target) = (file.exchange(exchange.name).of(binding), binding.target());
            if !report.crossed.contains_key(&site.place) {
                let message = format!("no key in {keys_file} reaches {target} by this binding");
                let fix = "correct the pattern, or remove the binding if the keys are complete";
                report.add(Rule::UnusedBinding, site, binding.pattern, message, fix);
            }
        }
    }
    Ok(())
}
