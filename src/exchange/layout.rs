//! How a whole topology is written as AMQP patterns in one table, so that one root is one version
//! of all of it, and every kind of exchange is routed by the router's own walk.
//!
//! | Row                | Pattern                        | Key of a message          |
//! |--------------------|--------------------------------|---------------------------|
//! | a declaration      | `@.=name`                      | the same                  |
//! | fanout             | `id`                           | the same                  |
//! | direct             | `id.=key`                      | the same                  |
//! | topic              | `id.pattern`                   | `id.key`                  |
//! | headers, `all`     | `id.#.:name.=value.#.:name.#`  | `id.:name.=value.:name.…` |
//! | headers, `any`     | the same, for each condition   | the same                  |
//!
//! `id` is a word made from the source exchange's id. `=` and `:` start a word that holds any
//! bytes, escaped. Headers and conditions are both in order of name. A queue is declared by its
//! binding to the default exchange.
//!
//! What a pattern does not tell of its binding is the name of the row's group: its *details*. They
//! are whether it leads to an exchange, its key if the source ignores that, and its arguments. So
//! bindings that differ never share an entry, and each can be read back from the table. The usual
//! binding, to a queue and with nothing ignored, has no details and no group.
//!
//! The details of an `any` binding would be repeated for each condition, which is quadratic. So its
//! conditions are in a group named `~digest`, and one more row, `id.~digest`, has the details. No
//! key matches that row.

use std::hash::{BuildHasher, RandomState};

use super::declaration::{Binding, Destination, Kind};
use super::directory::Id;
use super::encoding;
use super::error::{Cause, check_key};
use super::fields::{Fields, Value};
use super::target::{DEFAULT_EXCHANGE, Declared};

const DECLARATIONS: &[u8] = b"@";
const LITERAL: u8 = b'=';
const HEADER_NAME: u8 = b':';
const DIGEST: char = '~';

/// An id is written seven bits to a byte, in bytes that are neither separators nor wildcards.
const ID_BYTES: usize = (Id::BITS as usize).div_ceil(ID_DIGIT_BITS);
const ID_DIGIT_BITS: usize = 7;
const ID_ZERO: u8 = 0x80;

/// These two bytes are in no UTF-8 text, so escaping seldom changes a length. The first stands for a
/// `.`. The second goes before the complement of either.
const DOT: u8 = 0xfe;
const ESCAPE: u8 = 0xff;

/// A pattern or a key that is being written.
#[derive(Default)]
pub(super) struct Text {
    bytes: Vec<u8>,
    /// An encoding, on its way into `bytes`.
    encoded: Vec<u8>,
}

impl Text {
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.capacity() + self.encoded.capacity()
    }

    #[inline]
    pub fn declarations(&mut self) -> &mut Self {
        self.bytes.clear();
        self.bytes.extend_from_slice(DECLARATIONS);
        self
    }

    /// Starts anew, with the word that all bindings from `source` start with.
    #[inline]
    pub fn bindings_from(&mut self, source: Id) -> &mut Self {
        let digit = |place| (source >> (ID_DIGIT_BITS * place)) as u8 % (1 << ID_DIGIT_BITS);
        let word: [u8; ID_BYTES] = std::array::from_fn(|place| ID_ZERO | digit(place));
        self.bytes.clear();
        self.bytes.extend_from_slice(&word);
        self
    }

    /// Adds the words of `text` as they are. The empty text has none.
    #[inline]
    pub fn words(&mut self, text: &[u8]) -> &mut Self {
        if !text.is_empty() {
            self.bytes.push(b'.');
            self.bytes.extend_from_slice(text);
        }
        self
    }

    /// Adds one word that equals only itself, whatever its bytes.
    #[inline]
    pub fn literal(&mut self, bytes: &[u8]) -> &mut Self {
        push_escaped(&mut self.bytes, LITERAL, bytes);
        self
    }

    /// Adds a header, or a condition on one. A value that is void, or too large to be in any
    /// condition, is left out: then all that counts is that the header is present.
    pub fn header(&mut self, name: &str, value: &Value) -> &mut Self {
        push_escaped(&mut self.bytes, HEADER_NAME, name.as_bytes());
        if !matches!(value, Value::Void)
            && let Ok(value) = encoding::header(value, &mut self.encoded)
        {
            push_escaped(&mut self.bytes, LITERAL, value);
        }
        self
    }

    /// Shows `put` the pattern and the group of each row of `binding`, first the one that describes
    /// it. If it cannot be bound, shows nothing.
    pub fn rows_of(
        &mut self,
        binding: &Binding,
        source: Declared,
        digester: &Digester,
        mut put: impl FnMut(&[u8], Option<&str>),
    ) -> Result<(), Cause> {
        let key = binding.key();
        check_key(key)?;
        let arguments = encoding::arguments(binding.arguments(), &mut self.encoded)?;
        let ignored_key = if matches!(source.kind, Kind::Direct | Kind::Topic) { &[] } else { key };
        let details = details(binding.destination(), ignored_key, arguments);

        self.bindings_from(source.id);
        match source.kind {
            Kind::Fanout => {}
            Kind::Direct => _ = self.literal(key),
            Kind::Topic => _ = self.words(key),
            Kind::Headers => match conditions(binding.arguments())? {
                (Needs::All, conditions) => {
                    self.words(b"#");
                    conditions.for_each(|(name, value)| _ = self.header(name, value).words(b"#"));
                }
                (Needs::Any, conditions) => {
                    let digest = digester.digest(details.as_deref());
                    put(self.words(digest.as_bytes()).as_bytes(), details.as_deref());
                    for (name, value) in conditions {
                        self.bindings_from(source.id).words(b"#").header(name, value).words(b"#");
                        put(self.as_bytes(), Some(&digest));
                    }
                    return Ok(());
                }
            },
        }
        put(self.as_bytes(), details.as_deref());
        Ok(())
    }
}

#[inline]
fn push_escaped(text: &mut Vec<u8>, mark: u8, bytes: &[u8]) {
    text.extend_from_slice(&[b'.', mark]);
    // Neither pass has an early exit, so both compile to vector instructions.
    if bytes.iter().fold(0, |highest, &byte| byte.max(highest)) < DOT {
        return text.extend(bytes.iter().map(|&byte| if byte == b'.' { DOT } else { byte }));
    }
    for &byte in bytes {
        match byte {
            b'.' => text.push(DOT),
            DOT | ESCAPE => text.extend_from_slice(&[ESCAPE, !byte]),
            _ => text.push(byte),
        }
    }
}

fn unescape(word: &[u8]) -> Vec<u8> {
    let mut bytes = word.iter().copied();
    let next = || match bytes.next()? {
        DOT => Some(b'.'),
        ESCAPE => bytes.next().map(|byte| !byte),
        byte => Some(byte),
    };
    std::iter::from_fn(next).collect()
}

enum Needs {
    All,
    Any,
}

fn conditions(arguments: &Fields) -> Result<(Needs, impl Iterator<Item = (&str, &Value)>), Cause> {
    let (needs, with_x) = match arguments.get("x-match") {
        None => (Needs::All, false),
        Some(Value::String(mode)) => match &mode[..] {
            b"all" => (Needs::All, false),
            b"any" => (Needs::Any, false),
            b"all-with-x" => (Needs::All, true),
            b"any-with-x" => (Needs::Any, true),
            _ => return Err(Cause::InvalidMatchMode),
        },
        Some(_) => return Err(Cause::InvalidMatchMode),
    };
    let counts = move |name: &str| name != "x-match" && (with_x || !name.starts_with("x-"));
    Ok((needs, arguments.iter().filter(move |(name, _)| counts(name))))
}

/// A letter for the kind of destination, the key's length, the key, and the arguments. A group's name
/// is text, so each byte becomes the character of that number.
fn details(destination: Destination<'_>, key: &[u8], arguments: &[u8]) -> Option<String> {
    let letter = match destination {
        Destination::Queue(_) if key.is_empty() && arguments.is_empty() => return None,
        Destination::Queue(_) => b'q',
        Destination::Exchange(_) => b'x',
    };
    let head = [letter, key.len() as u8];
    Some([&head, key, arguments].into_iter().flatten().copied().map(char::from).collect())
}

/// Shortens details to 128 bits, under secret keys so that no client can make two collide.
#[derive(Default)]
pub(super) struct Digester([RandomState; 2]);

impl Digester {
    fn digest(&self, details: Option<&str>) -> String {
        let [high, low] = self.0.each_ref().map(|keys| keys.hash_one(details));
        format!("{DIGEST}{high:016x}{low:016x}")
    }
}

pub(super) fn is_digest(group: &str) -> bool {
    group.starts_with(DIGEST)
}

/// The exchange that the row of `pattern` is a binding from. A declaration has none.
fn source_of(pattern: &[u8]) -> Option<Id> {
    let word = pattern.get(..ID_BYTES).filter(|_| !pattern.starts_with(DECLARATIONS))?;
    Some(word.iter().rfold(0, |id, digit| id << ID_DIGIT_BITS | Id::from(digit ^ ID_ZERO)))
}

/// Whether this row is the one that describes a binding that somebody made.
pub(super) fn describes_binding(pattern: &[u8], group: Option<&str>) -> bool {
    source_of(pattern).is_some_and(|source| source != DEFAULT_EXCHANGE.id)
        && !group.is_some_and(is_digest)
}

/// The key and the arguments of the bindings that a row describes.
pub(super) fn key_and_arguments(
    kind: Kind,
    pattern: &[u8],
    details: Option<&str>,
) -> (Vec<u8>, Fields) {
    let details: Vec<_> = details.unwrap_or_default().chars().map(|byte| byte as u8).collect();
    let (ignored_key, arguments) = match &details[..] {
        [_letter, length, rest @ ..] => rest.split_at(usize::from(*length)),
        _ => Default::default(),
    };
    let after_id = pattern.get(ID_BYTES + 1..).unwrap_or_default();
    let key = match kind {
        Kind::Direct => unescape(&after_id[1..]),
        Kind::Topic => after_id.to_vec(),
        Kind::Fanout | Kind::Headers => ignored_key.to_vec(),
    };
    (key, encoding::decode_arguments(arguments))
}
