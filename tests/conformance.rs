//! Replays answers recorded from real brokers; `data/README.md` has their source and format.
//!
//! `TOPICSWAP_VECTORS=DIR` replays the files of the same names in `DIR` instead.

#[path = "conformance/topology.rs"]
mod topology;

use std::path::PathBuf;
use std::{env, fs};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use topicswap::{Batch, Config, Dialect, Error, Router};

/// The scenarios in a file, one on each line.
fn scenarios<T: DeserializeOwned>(file: &str) -> Vec<T> {
    let shipped = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/data");
    let path = env::var_os("TOPICSWAP_VECTORS").map_or_else(shipped, PathBuf::from).join(file);
    let fail = |error: &dyn std::error::Error| -> ! { panic!("{}: {error}", path.display()) };
    let text = fs::read_to_string(&path).unwrap_or_else(|error| fail(&error));
    let values =
        serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    let scenarios: Vec<T> = values.collect::<Result<_, _>>().unwrap_or_else(|error| fail(&error));
    assert!(!scenarios.is_empty(), "{} has no scenarios", path.display());
    scenarios
}

#[derive(Deserialize)]
struct Scenario {
    name: String,
    bindings: Vec<(String, String)>,
    routes: Vec<(String, Vec<String>)>,
    #[serde(default)]
    invalid_patterns: Vec<String>,
    #[serde(default)]
    invalid_keys: Vec<String>,
}

fn sorted<'a>(queues: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut queues: Vec<_> = queues.into_iter().cloned().collect();
    queues.sort();
    queues
}

fn replay(file: &str, config: &Config) {
    for Scenario { name, bindings, routes, invalid_patterns, invalid_keys } in scenarios(file) {
        let [one_by_one, at_once] = [(); 2].map(|()| Router::<String>::with_config(config.clone()));
        for (pattern, queue) in &bindings {
            let bound = one_by_one.bind(pattern, queue.clone());
            assert!(bound.is_ok(), "{name}: {bound:?}");
        }
        at_once.commit(Batch::from_iter(bindings)).unwrap();

        for (key, queues) in &routes {
            let reached = one_by_one.route(key).map(|routes| sorted(&routes));
            assert_eq!(reached.as_ref(), Ok(queues), "{name}: key {key:?}");
            assert_eq!(one_by_one.has_match(key), Ok(!queues.is_empty()), "{name}: key {key:?}");
        }
        let (keys, expected): (Vec<_>, Vec<_>) = routes.into_iter().unzip();
        let mut answers = Vec::new();
        at_once.snapshot().route_many(&keys, |_, routes| answers.push(sorted(&routes.unwrap())));
        assert_eq!(answers, expected, "{name}");

        for pattern in invalid_patterns {
            let result = at_once.bind(&pattern, String::new());
            assert!(matches!(result, Err(Error::Pattern { .. })), "{name}: pattern {pattern:?}");
        }
        for key in invalid_keys {
            assert!(matches!(at_once.route(&key), Err(Error::Key { .. })), "{name}: key {key:?}");
        }
    }
}

#[test]
fn rabbitmq_topic_exchange() {
    replay("topic.jsonl", &Config::new(Dialect::Amqp));
}

#[test]
fn mosquitto() {
    replay("mqtt.jsonl", &Config::new(Dialect::Mqtt));
}

#[test]
fn nats_server() {
    // The answers were recorded in pedantic mode.
    replay("nats.jsonl", &Config::new(Dialect::Nats).with_wildcards_in_keys(false));
}
