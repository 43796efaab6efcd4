//! What RabbitMQ 4.3 does with each setting of queues and policies, as one table.
//!
//! The facts are from `capabilities()` of its queue types, and from `rabbit_policies`.

use serde_json::Value;

use self::Merge::{Argument, Lower, PolicyOn, Unused};
use self::Values::{Among, Boolean, Text, Whole};
use crate::model::{Fields, Limits};

/// The newest release that the table describes. A later one may accept more.
pub const RELEASE: [u32; 3] = [4, 3, u32::MAX];

type QueueTypes = &'static [&'static str];

pub const ALL: QueueTypes = &["classic", "quorum", "stream"];
const BOTH: QueueTypes = &["classic", "quorum"];
const CLASSIC: QueueTypes = &["classic"];
const QUORUM: QueueTypes = &["quorum"];
const STREAM: QueueTypes = &["stream"];
const NONE: QueueTypes = &[];
/// These types are not made unless the queue is durable, and is not deleted automatically.
pub const REPLICATED: QueueTypes = &["quorum", "stream"];

const COUNT: Values = Whole(0, i64::MAX);
const POSITIVE: Values = Whole(1, i64::MAX);
const OVERFLOWS: Values = Among("drop-head reject-publish reject-publish-dlx");

/// A row has these columns:
/// 1. The name in a policy. A queue's argument has `x-` before it.
/// 2. The values.
/// 3. The types that take it as an argument. If there are none, the broker ignores the argument.
/// 4. The types that take it in a policy. If there are none, it is no key of policies.
/// 5. How an argument and a policy combine.
type Setting = (&'static str, Values, QueueTypes, QueueTypes, Merge);

const SETTINGS: &[Setting] = &[
    ("message-ttl", COUNT, BOTH, BOTH, Lower),
    ("expires", POSITIVE, BOTH, BOTH, Lower),
    ("max-length", COUNT, BOTH, BOTH, Lower),
    ("max-length-bytes", COUNT, ALL, ALL, Lower),
    ("overflow", OVERFLOWS, BOTH, BOTH, PolicyOn(QUORUM)),
    ("delivery-limit", Whole(i64::MIN, i64::MAX), QUORUM, QUORUM, Lower),
    ("dead-letter-strategy", Among("at-most-once at-least-once"), QUORUM, QUORUM, Argument),
    ("max-age", Text, STREAM, STREAM, PolicyOn(STREAM)),
    ("dead-letter-exchange", Text, BOTH, BOTH, Unused),
    ("dead-letter-routing-key", Text, BOTH, BOTH, Unused),
    ("queue-type", Text, ALL, NONE, Unused),
    ("max-priority", Whole(0, 255), CLASSIC, NONE, Unused),
    ("single-active-consumer", Boolean, BOTH, NONE, Unused),
    ("queue-mode", Text, CLASSIC, CLASSIC, Unused),
    ("queue-version", Whole(1, 2), CLASSIC, ALL, Unused),
    ("queue-master-locator", Text, CLASSIC, CLASSIC, Unused),
    ("queue-leader-locator", Text, ALL, ALL, Unused),
    ("max-in-memory-length", COUNT, QUORUM, QUORUM, Unused),
    ("max-in-memory-bytes", COUNT, QUORUM, QUORUM, Unused),
    ("quorum-initial-group-size", POSITIVE, QUORUM, NONE, Unused),
    ("target-group-size", COUNT, NONE, QUORUM, Unused),
    ("initial-cluster-size", COUNT, STREAM, STREAM, Unused),
    ("stream-max-segment-size-bytes", COUNT, STREAM, STREAM, Unused),
    ("stream-filter-size-bytes", COUNT, NONE, ALL, Unused),
    ("consumer-timeout", COUNT, NONE, ALL, Unused),
    ("ha-mode", Text, NONE, CLASSIC, Unused),
    ("alternate-exchange", Text, NONE, ALL, Unused),
    ("federation-upstream", Text, NONE, ALL, Unused),
    ("federation-upstream-set", Text, NONE, ALL, Unused),
    ("federation-upstream-pattern", Text, NONE, ALL, Unused),
];

#[derive(Clone, Copy)]
pub enum Values {
    /// From the first number to the second.
    Whole(i64, i64),
    Text,
    /// One of these words.
    Among(&'static str),
    Boolean,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    /// The lower number holds. A negative one is no limit.
    Lower,
    Argument,
    /// The argument holds, except on these types.
    PolicyOn(QueueTypes),
    /// It is no limit on a message's stay.
    Unused,
}

/// The numbers in a release's name, and zeros for those that it lacks.
pub fn release(name: &str) -> [u32; 3] {
    let mut numbers = name.split(['.', '-', '+']).map_while(|it| it.parse().ok());
    [(); 3].map(|()| numbers.next().unwrap_or(0))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|row| row.0)
}

pub fn setting(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|row| row.0 == name)
}

/// Whether a column of the table shuts this type out. A plugin's type is taken to accept everything.
pub fn excludes(types: QueueTypes, type_name: &str) -> bool {
    !types.is_empty() && ALL.contains(&type_name) && !types.contains(&type_name)
}

/// The limits among `settings`, whose names have `prefix`.
pub fn limits(settings: &'static Fields, prefix: &str) -> Limits {
    let rows =
        settings.iter().filter_map(|(name, it)| Some((setting(name.strip_prefix(prefix)?)?, it)));
    rows.filter(|(row, _)| row.4 != Unused).map(|(row, value)| (row.0, value)).collect()
}

/// Adds the limits of a policy to those of the arguments of a queue of this type. An operator
/// policy adds a policy's limits to its own, with no type.
pub fn merge(limits: &mut Limits, policy: Limits, type_name: Option<&str>) {
    let bound = |value: &Value| value.as_u64().unwrap_or(u64::MAX);
    for (name, value) in policy {
        let holds = limits.get(name).is_none_or(|own| match setting(name) {
            Some((.., Lower)) => bound(value) < bound(own),
            Some((.., PolicyOn(types))) => type_name.is_some_and(|it| types.contains(&it)),
            _ => false,
        });
        limits.extend(holds.then_some((name, value)));
    }
}
