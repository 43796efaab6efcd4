//! The JSON of a definitions file, as far as routing needs it.
//!
//! Users, permissions and parameters are never kept, so no message can show a password hash or a URI.

use std::collections::BTreeMap;

use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};

use crate::model::Fields;

/// The names of an object's other fields, one of which may be a misspelling.
pub type Others = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
pub struct Export {
    #[serde(default)]
    pub rabbit_version: Value,
    pub lavinmq_version: Option<IgnoredAny>,
    /// Exports of a single virtual host name it here, from RabbitMQ 4.0.
    pub original_vhost_name: Option<String>,
    pub vhosts: Option<Vec<Vhost>>,
    pub policies: Option<Vec<Policy>>,
    pub exchanges: Option<Vec<Exchange>>,
    pub queues: Option<Vec<Queue>>,
    pub bindings: Option<Vec<Binding>>,
    #[serde(flatten)]
    pub others: Others,
}

#[derive(Deserialize)]
#[serde(expecting = "a virtual host: an object with a name")]
pub struct Vhost {
    pub name: String,
    #[serde(default)]
    pub default_queue_type: Value,
    #[serde(default)]
    pub metadata: Value,
}

#[derive(Deserialize)]
#[serde(expecting = "a policy: an object with a pattern and a definition")]
pub struct Policy {
    pub vhost: Option<String>,
    #[serde(default)]
    pub name: String,
    pub pattern: String,
    #[serde(rename = "apply-to")]
    pub apply_to: Option<String>,
    pub priority: Option<Number>,
    #[serde(default, deserialize_with = "fields")]
    pub definition: Fields,
    #[serde(flatten)]
    pub others: Others,
}

#[derive(Deserialize)]
#[serde(expecting = "an exchange: an object with a name and a type")]
pub struct Exchange {
    pub vhost: Option<String>,
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    #[serde(default)]
    pub internal: Value,
    #[serde(default, deserialize_with = "fields")]
    pub arguments: Fields,
    #[serde(flatten)]
    pub others: Others,
}

#[derive(Deserialize)]
#[serde(expecting = "a queue: an object with a name")]
pub struct Queue {
    pub vhost: Option<String>,
    pub name: String,
    #[serde(default, deserialize_with = "fields")]
    pub arguments: Fields,
    // Named, so that `others` is empty for an ordinary queue and costs no memory.
    #[serde(default, rename = "type")]
    _type: IgnoredAny,
    #[serde(default, rename = "durable")]
    _durable: IgnoredAny,
    #[serde(default, rename = "auto_delete")]
    _auto_delete: IgnoredAny,
    #[serde(flatten)]
    pub others: Others,
}

#[derive(Deserialize)]
#[serde(expecting = "a binding: an object with a source and a destination")]
pub struct Binding {
    pub vhost: Option<String>,
    pub source: String,
    pub destination: String,
    pub destination_type: Option<DestinationType>,
    pub routing_key: Option<String>,
    #[serde(default, deserialize_with = "fields")]
    pub arguments: Fields,
    #[serde(flatten)]
    pub others: Others,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum DestinationType {
    Queue,
    Exchange,
}

/// Erlang has one value for the empty table and the empty list, so exports write either.
fn fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Fields, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Object(fields) => Ok(fields),
        Value::Array(items) if items.is_empty() => Ok(Fields::new()),
        Value::Null => Ok(Fields::new()),
        _ => Err(D::Error::custom("expected an object of arguments")),
    }
}

/// The argument `name`, if it is a string.
pub fn string<'a>(fields: &'a Fields, name: &str) -> Option<&'a str> {
    fields.get(name)?.as_str()
}
