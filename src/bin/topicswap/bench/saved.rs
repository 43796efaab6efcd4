//! A saved run, whose options become the defaults of the run that is compared with it.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use clap::{Args as _, Command, FromArgMatches};
use serde_json::{Value, json};
use topicswap::bench::Report;

use super::args::{Args, SHAPES};
use crate::text;

/// The options that a report's field has the name of.
const SAME_NAME: [&str; 9] =
    ["readers", "writers", "offered", "churn", "batch", "age", "seed", "storm", "dialect"];
const RENAMED: [(&str, &str); 3] =
    [("size", "bindings"), ("duration", "seconds"), ("strategy", "strategies")];

/// Gives the report, and the command line as it reads with those defaults.
pub fn read(path: &Path) -> Result<(Report, Args)> {
    let report: Report = serde_json::from_str(&text::read(path)?).with_context(|| {
        format!(
            "{} is not a saved run, or is from a version that recorded too little; save it again",
            path.display()
        )
    })?;
    let mut command = Args::augment_args(Command::new("bench"));
    for (option, values) in options(&json!(report)) {
        if !values.is_empty() {
            command = command.mut_arg(option, |option| option.default_values(values));
        }
    }
    let given = command.try_get_matches_from(env::args_os().skip(1)).map_err(|refusal| {
        let refusal = refusal.to_string();
        let cause = refusal.lines().next().unwrap_or_default().trim_start_matches("error: ");
        anyhow!("{} has an option that this command cannot repeat: {cause}", path.display())
    })?;
    Ok((report, Args::from_arg_matches(&given)?))
}

/// Each option that a report records, with its values.
fn options(report: &Value) -> impl Iterator<Item = (&str, Vec<String>)> {
    // A workload is called `SHAPE` or `FILE`, and then perhaps `, N hot keys`.
    let name = report["workload"].as_str().unwrap_or_default();
    let hot = name.strip_suffix(" hot keys").and_then(|rest| rest.rsplit_once(", "));
    let (name, hot_keys) = hot.map_or((name, None), |(name, count)| (name, Some(count)));
    let shape = SHAPES.iter().any(|(shape, _)| *shape == name).then_some(name);

    let fields = SAME_NAME.map(|name| (name, name)).into_iter().chain(RENAMED);
    let fields = fields.map(|(option, field)| (option, words(&report[field])));
    fields.chain([("workload", words(&json!(shape))), ("hot_keys", words(&json!(hot_keys)))])
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(values) => values.iter().flat_map(words).collect(),
        Value::String(text) => vec![text.clone()],
        number => vec![number.to_string()],
    }
}
