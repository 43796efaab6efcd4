//! Headers and the conditions on them, from JSON into the library's terms.

use anyhow::Result;
use serde_json::Value as Json;
use topicswap::exchange::{self as amqp, Topology, Value};

use crate::model::{Binding, Fields};

/// How RabbitMQ exports a void value.
const EXPORTED_VOID: &str = "undefined";
const HEADERS_EXCHANGE: &str = "amq.headers";

/// The numbers of bindings, each with whether its conditions were read as void.
pub type Conditions = Topology<(usize, bool)>;

/// Gives each binding a queue of its own, and a second one if its conditions can be read as void.
pub fn compile<'a>(
    bindings: impl Iterator<Item = (usize, &'a Binding)>,
) -> Result<Conditions, amqp::Error> {
    let mut batch = amqp::Batch::new();
    for (number, Binding { arguments, .. }) in bindings {
        let mut bind = |as_void: bool| {
            let read =
                |json| if as_void && json == EXPORTED_VOID { Value::Void } else { value(json) };
            let conditions = arguments.iter().map(|(name, json)| (name, read(json))).collect();
            let queue = batch.len().to_string();
            batch.declare_queue(&queue, (number, as_void));
            batch.bind(
                amqp::Binding::to_queue(HEADERS_EXCHANGE, &queue, "").with_arguments(conditions),
            );
        };
        bind(false);
        if arguments.values().any(|json| json == EXPORTED_VOID) {
            bind(true);
        }
    }
    let topology = Topology::new();
    topology.commit(batch)?;
    Ok(topology)
}

/// A message's headers.
#[derive(Clone, Default)]
pub struct Headers {
    pub json: Fields,
    amqp: amqp::Fields,
}

impl Headers {
    pub fn new(json: Fields) -> Self {
        Self { amqp: fields(&json), json }
    }

    /// Fails if a broker would refuse any message with these.
    pub fn check(&self) -> Result<()> {
        Ok(Topology::<()>::new().route("", "", &self.amqp).map(drop)?)
    }

    /// The handles of the bindings that these headers match.
    pub fn route(&self, conditions: &Conditions) -> Result<Vec<(usize, bool)>> {
        Ok(conditions.route(HEADERS_EXCHANGE, "", &self.amqp)?.iter().copied().collect())
    }

    pub fn equal(&self, other: &Self) -> bool {
        self.amqp == other.amqp
    }

    /// A quick no for most bindings that do not match; a yes says nothing.
    pub fn may_match(&self, binding: &Binding) -> bool {
        let mut may_hold = binding.conditions().map(|(name, wanted)| {
            let is_met_by = |found| {
                found == wanted
                    || wanted == EXPORTED_VOID
                    || !(wanted.is_string() || wanted.is_i64())
            };
            self.json.get(name).is_some_and(is_met_by)
        });
        if binding.match_mode().starts_with("any") {
            may_hold.any(|it| it)
        } else {
            may_hold.all(|it| it)
        }
    }

    /// The further keys in `CC` and `BCC`.
    pub fn copies(&self) -> impl Iterator<Item = &str> {
        let lists = ["CC", "BCC"].into_iter().filter_map(|name| self.json.get(name)?.as_array());
        lists.flatten().filter_map(Json::as_str)
    }

    /// Whether `x-delay` is a number of milliseconds that the delayed-message plugin accepts.
    pub fn ask_for_delay(&self) -> bool {
        let number = |json: &Json| json.as_f64().or_else(|| json.as_str()?.parse().ok());
        let delay = self.json.get("x-delay").and_then(number);
        delay.is_some_and(|delay| (1.0..=f64::from(u32::MAX)).contains(&delay))
    }
}

fn fields(json: &Fields) -> amqp::Fields {
    json.iter().map(|(name, json)| (name, value(json))).collect()
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Void,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| Value::Double(number.as_f64().unwrap_or(f64::NAN)), Value::Integer),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::Array(items.iter().map(value).collect()),
        Json::Object(table) => Value::Table(fields(table)),
    }
}
