//! Field values as bytes, equal exactly when the values are, so that they can be words in the trie.

use super::fields::{Fields, Value};

/// The most bytes that an encoding may have, so that any count in it fits two.
pub(super) const MAX_BYTES: usize = u16::MAX as usize;

/// The most arrays and tables around a value. It bounds the recursion here.
pub(super) const MAX_DEPTH: usize = 32;

/// Past [`MAX_BYTES`] or [`MAX_DEPTH`].
#[derive(Debug)]
pub(super) struct TooLarge;

/// A binding's arguments, written over `buffer`. Having none takes no bytes.
pub(super) fn arguments<'a>(
    fields: &Fields,
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8], TooLarge> {
    buffer.clear();
    if !fields.is_empty() {
        Encoder(buffer).fields(fields, 0)?;
    }
    Ok(buffer)
}

/// Reads back what [`arguments`] wrote.
pub(super) fn decode_arguments(bytes: &[u8]) -> Fields {
    bytes.get(1..).map(|untagged| Decoder(untagged).fields()).unwrap_or_default()
}

/// The value of a header or of a condition on one, written over `buffer`.
pub(super) fn header<'a>(value: &Value, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], TooLarge> {
    // RabbitMQ compares these without their outermost type tag, which alone tells the two apart.
    const EMPTY: &Value = &Value::Table(Fields::new());
    let is_empty_array = matches!(value, Value::Array(items) if items.is_empty());
    buffer.clear();
    Encoder(buffer).value(if is_empty_array { EMPTY } else { value }, 0)?;
    Ok(buffer)
}

struct Encoder<'a>(&'a mut Vec<u8>);

impl Encoder<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), TooLarge> {
        if depth > MAX_DEPTH {
            return Err(TooLarge);
        }
        match value {
            Value::Void => self.put(b'V', &[]),
            Value::Bool(truth) => self.put(b't', &[u8::from(*truth)]),
            Value::Integer(number) => self.put(b'l', &number.to_le_bytes()),
            Value::Double(number) => self.put(b'd', &number.to_le_bytes()),
            Value::Decimal { scale, digits } => {
                self.put(b'D', &[])?;
                self.put(*scale, &digits.to_le_bytes())
            }
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                self.count(b'A', items.len())?;
                items.iter().try_for_each(|item| self.value(item, depth + 1))
            }
            Value::Table(fields) => self.fields(fields, depth + 1),
        }
    }

    fn fields(&mut self, fields: &Fields, depth: usize) -> Result<(), TooLarge> {
        self.count(b'F', fields.len())?;
        fields.iter().try_for_each(|(name, value)| {
            self.string(name.as_bytes())?;
            self.value(value, depth)
        })
    }

    fn string(&mut self, text: &[u8]) -> Result<(), TooLarge> {
        self.count(b'S', text.len())?;
        self.append(text)
    }

    fn count(&mut self, tag: u8, count: usize) -> Result<(), TooLarge> {
        self.put(tag, &u16::try_from(count).map_err(|_| TooLarge)?.to_le_bytes())
    }

    fn put(&mut self, tag: u8, payload: &[u8]) -> Result<(), TooLarge> {
        self.0.push(tag);
        self.append(payload)
    }

    fn append(&mut self, bytes: &[u8]) -> Result<(), TooLarge> {
        if self.0.len() + bytes.len() > MAX_BYTES {
            return Err(TooLarge);
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// Reads only what an [`Encoder`] wrote, so nothing is missing and nothing nests too deep.
struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    fn value(&mut self) -> Value {
        match self.take() {
            [b'V'] => Value::Void,
            [b't'] => Value::Bool(self.take() == [1]),
            [b'l'] => Value::Integer(i64::from_le_bytes(self.take())),
            [b'd'] => Value::Double(f64::from_le_bytes(self.take())),
            [b'D'] => {
                let [scale] = self.take();
                Value::Decimal { scale, digits: u32::from_le_bytes(self.take()) }
            }
            [b'S'] => Value::String(self.string().to_vec()),
            [b'A'] => Value::Array((0..self.count()).map(|_| self.value()).collect()),
            [b'F'] => Value::Table(self.fields()),
            [tag] => unreachable!("no value is encoded with the tag {tag}"),
        }
    }

    fn fields(&mut self) -> Fields {
        let fields = (0..self.count()).map(|_| {
            let [_string_tag] = self.take();
            (String::from_utf8_lossy(self.string()).into_owned(), self.value())
        });
        Fields { sorted: fields.collect() }
    }

    fn string(&mut self) -> &'a [u8] {
        let length = self.count();
        self.0.split_off(..length).expect("an encoding is whole")
    }

    fn count(&mut self) -> usize {
        u16::from_le_bytes(self.take()).into()
    }

    fn take<const LEN: usize>(&mut self) -> [u8; LEN] {
        let (bytes, rest) = self.0.split_first_chunk().expect("an encoding is whole");
        self.0 = rest;
        *bytes
    }
}
