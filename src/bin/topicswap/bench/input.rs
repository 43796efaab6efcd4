//! Turns the options into a workload: a built-in shape, or the user's own files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use hashbrown::HashMap;
use topicswap::bench::Workload;

use super::args::Args;
use crate::dialect::{SYNTAXES, Syntax};
use crate::model::{Exchange, Kind};
use crate::text::{self, Code};
use crate::{input, keys};

pub fn workload(args: &Args) -> Result<Workload> {
    let mut workload = match args.bindings.as_ref().zip(args.keys.as_ref()) {
        Some((bindings, keys)) => read(bindings, keys, args)?,
        None => Workload::generate(&args.workload, args.size, args.seed)?,
    };
    if let Some(distinct) = args.hot_keys {
        workload = workload.with_hot_keys(distinct)?;
    }
    if let Some(clients) = args.storm {
        workload = workload.with_storm(clients)?;
    }
    Ok(workload)
}

fn read(bindings_path: &Path, keys_path: &Path, args: &Args) -> Result<Workload> {
    let exchange = topic_exchange(bindings_path, args)?;
    let (keys, syntax) = (keys::read_numbered(keys_path)?, exchange.syntax);
    for (line, key) in &keys {
        syntax.config.check_key(key).with_context(|| text::at(keys_path, *line))?;
    }

    let mut numbers = HashMap::new();
    let bindings = exchange.bindings.iter().map(|binding| {
        let next = numbers.len() as u32;
        // A group gets one copy of a message, so it is measured as one destination.
        let receiver = binding.group.as_ref().ok_or(binding.target());
        (respell(syntax, binding.filter()), *numbers.entry(receiver).or_insert(next))
    });
    let keys = keys.iter().map(|(_, key)| respell(syntax, key));
    let mut name = bindings_path.file_name().unwrap_or_default().display().to_string();
    if !exchange.name.is_empty() {
        name = format!("{name}, exchange {}", exchange.name);
    }
    Ok(Workload::new(&name, syntax.dialect, bindings, keys)?.with_seed(args.seed))
}

/// A key or pattern in its dialect's own symbols, since contenders know no others. Where those
/// symbols are text, control characters stand in for them.
fn respell(syntax: Syntax, text: &str) -> String {
    let own = SYNTAXES.iter().find(|it| it.dialect == syntax.dialect);
    let Some(own) = own.filter(|it| it.config.symbols() != syntax.config.symbols()) else {
        return text.into();
    };
    let words = syntax.words(text).map(|word| match word {
        _ if word == syntax.one => own.one.to_owned(),
        _ if word == syntax.many => own.many.to_owned(),
        _ => word.replace(own.separator, "\x01").replace(own.one, "\x02").replace(own.many, "\x03"),
    });
    Vec::from_iter(words).join(own.separator)
}

/// Reads the file as `route` does, to which a bindings file is one topic exchange.
fn topic_exchange(path: &Path, args: &Args) -> Result<&'static Exchange> {
    let (exchange, vhost, symbols) =
        (args.exchange.clone(), args.vhost.clone(), args.symbols.clone());
    let input = input::Options { dialect: args.dialect, symbols, exchange, vhost, headers: None };
    let exchange = input.open(path)?.exchange;

    let (name, kind) = (Code(exchange.name), Code(exchange.type_name));
    ensure!(
        exchange.kind == Kind::Topic,
        "only a topic exchange can be measured; {name} is {kind}"
    );
    ensure!(!exchange.bindings.is_empty(), "{} holds no bindings to measure", path.display());
    if exchange.successors().next().is_some() {
        warning!("exchange {name} passes messages on to others, whose routing is not measured");
    }
    Ok(exchange)
}
