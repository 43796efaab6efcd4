//! AMQP field tables: a message's headers, and a binding's arguments.

use std::hash::{Hash, Hasher};
use std::iter::FusedIterator;
use std::{fmt, mem, slice};

/// A value in [`Fields`].
///
/// Values of different variants differ, so `1`, `1.0`, `"1"` and `true` are four values. Doubles
/// are compared by their bits, so `0.0` and `-0.0` are two.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// No value. As a condition on a header, it asks only that the header be present.
    Void,
    /// A boolean.
    Bool(bool),
    /// An integer of any width, or a timestamp. RabbitMQ multiplies a header's timestamp by 1,000.
    Integer(i64),
    /// A float or a double.
    Double(f64),
    /// `digits` divided by ten to the power of `scale`. Equal only if both parts are.
    Decimal {
        /// The number of decimal places.
        scale: u8,
        /// The number without its decimal point.
        digits: u32,
    },
    /// A long string or a byte array.
    String(Vec<u8>),
    /// An array.
    Array(Vec<Value>),
    /// A nested table.
    Table(Fields),
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Void, Self::Void) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Double(a), Self::Double(b)) => a.to_bits() == b.to_bits(),
            (Self::Decimal { scale: a, digits: m }, Self::Decimal { scale: b, digits: n }) => {
                (a, m) == (b, n)
            }
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => a == b,
            (Self::Table(a), Self::Table(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        mem::discriminant(self).hash(hasher);
        match self {
            Self::Void => {}
            Self::Bool(truth) => truth.hash(hasher),
            Self::Integer(number) => number.hash(hasher),
            Self::Double(number) => number.to_bits().hash(hasher),
            Self::Decimal { scale, digits } => (scale, digits).hash(hasher),
            Self::String(text) => text.hash(hasher),
            Self::Array(items) => items.hash(hasher),
            Self::Table(fields) => fields.hash(hasher),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i32 => Integer, i64 => Integer, f64 => Double);
value_from!(&str => String, String => String, Vec<Value> => Array, Fields => Table);

/// An AMQP field table. The order of fields means nothing; of two with one name, the last counts,
/// as it does among the headers that RabbitMQ routes by.
///
/// ```
/// use topicswap::exchange::{Fields, Value};
///
/// let headers = Fields::from([("region", Value::from("eu")), ("attempt", Value::from(2))]);
/// assert_eq!(headers.get("attempt"), Some(&Value::Integer(2)));
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Fields {
    /// In order of name, each name once.
    pub(super) sorted: Vec<(String, Value)>,
}

impl Fields {
    /// A table with no fields. This does not allocate.
    #[must_use]
    pub const fn new() -> Self {
        Self { sorted: Vec::new() }
    }

    /// The value of the field `name`.
    #[inline]
    #[must_use]
    pub fn get(&self, name: &str) -> Option<&Value> {
        let index = self.sorted.binary_search_by(|(other, _)| other.as_str().cmp(name)).ok()?;
        Some(&self.sorted[index].1)
    }

    /// The fields, in order of name.
    pub fn iter(&self) -> FieldsIter<'_> {
        FieldsIter(self.sorted.iter())
    }

    /// The number of fields.
    #[must_use]
    pub fn len(&self) -> usize {
        self.sorted.len()
    }

    /// Whether there are no fields.
    #[inline]
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Fields {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        let mut sorted: Vec<(String, Value)> =
            fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        sorted.reverse();
        sorted.sort_by(|(a, _), (b, _)| a.cmp(b));
        sorted.dedup_by(|(a, _), (b, _)| a == b);
        Self { sorted }
    }
}

impl<N: Into<String>, V: Into<Value>, const LEN: usize> From<[(N, V); LEN]> for Fields {
    fn from(fields: [(N, V); LEN]) -> Self {
        Self::from_iter(fields)
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<'a> IntoIterator for &'a Fields {
    type Item = (&'a str, &'a Value);
    type IntoIter = FieldsIter<'a>;

    fn into_iter(self) -> FieldsIter<'a> {
        self.iter()
    }
}

/// The names and values in [`Fields`], in order of name.
#[derive(Clone, Debug)]
#[must_use]
pub struct FieldsIter<'a>(slice::Iter<'a, (String, Value)>);

impl<'a> Iterator for FieldsIter<'a> {
    type Item = (&'a str, &'a Value);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(name, value)| (name.as_str(), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for FieldsIter<'_> {}

impl FusedIterator for FieldsIter<'_> {}
