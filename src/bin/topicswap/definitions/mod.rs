//! RabbitMQ definitions files, read into the model as a broker would import them.

mod broker;
mod checks;
mod export;
mod import;
mod policy;
mod policy_search;

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};

use self::export::Export;
pub use self::import::new_vhost;
use self::import::{DEFAULT_VHOST, Import};
use crate::contents::{Contents, HOW_TO_EXPORT};
use crate::text::{self, Str};

pub fn parse(json: &str) -> Result<&'static Contents> {
    let export = deserialize(json)?;
    let listed = export.vhosts.as_deref().filter(|it| it.len() == 1).map(|it| &*it[0].name);
    let home = export.original_vhost_name.as_deref().or(listed).unwrap_or(DEFAULT_VHOST);
    Ok(Import::all(&[export], home, !vhosts_of(export).is_empty()))
}

/// A broker that has `old`, before and after it imports `new`. An export of a single virtual host
/// goes into `vhost`, or into the only one that `old`, or else `new`, names.
pub fn parse_import(old: &str, new: &str, vhost: Option<Str>) -> Result<[&'static Contents; 2]> {
    let files = [deserialize(old)?, deserialize(new)?];
    let named = files.map(vhosts_of).into_iter().find(|it| !it.is_empty());
    let named = named.unwrap_or([DEFAULT_VHOST].into());
    let are_whole = files.iter().all(|it| it.stated_vhosts().next().is_some());
    let only = named.first().copied().filter(|_| named.len() == 1 || are_whole);
    let home = vhost.or(only).context("choose the virtual host to import into with --vhost")?;
    Ok([&files[..1], &files].map(|files| Import::all(files, home, true)))
}

fn vhosts_of(export: &Export) -> BTreeSet<&str> {
    export.stated_vhosts().chain(export.original_vhost_name.as_deref()).collect()
}

fn deserialize(json: &str) -> Result<&'static Export> {
    let is_array = json.trim_start().starts_with('[');
    ensure!(!is_array, "this is a JSON array, but definitions are an object; {HOW_TO_EXPORT}");
    let export: Export = serde_json::from_str(json).map_err(|error| {
        anyhow!("not valid definitions: {}", text::shorten(&error.to_string(), 200))
    })?;
    let Export { vhosts, policies, exchanges, queues, bindings, parameters, .. } = &export;
    let has_routes = exchanges.is_some() || queues.is_some() || bindings.is_some();
    let has_any = has_routes || vhosts.is_some() || policies.is_some() || parameters.is_array();
    ensure!(has_any, "this JSON has no `exchanges`, `queues` or `bindings`; {HOW_TO_EXPORT}");
    Ok(Box::leak(Box::new(export)))
}
