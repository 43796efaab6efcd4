//! Which keys a table has in etcd. Nothing else spells a key.
//!
//! ```text
//! <prefix>format                                  the format record
//! <prefix>b/<destination><interest>               a binding's plain key: its value, if it is durable
//! <prefix>b/<destination>-<n>:<interest>@<owner>  a claim: its value, as one owner has leased it
//! <prefix>owner/<owner>                           the owner's record, without which no claim counts
//! <prefix>lease/<owner>                           the owner's marker: the one key on its etcd lease
//! <prefix>sync                                    empty; written to make a revision appear
//! ```
//!
//! An interest is `/<pattern>`, or `.<group>/<pattern>` for a membership, and `<n>` is its length. A
//! destination or a group is written `<length>:<bytes>`, which makes any bytes safe without
//! escaping. `-`, `.` and `/` are consecutive bytes, so all of a destination's keys are one range,
//! with the claims first. All the claims on one binding are a range too.
//!
//! Lengths are decimal, and an owner is the id of its etcd lease in 16 hexadecimal digits. A record's
//! value is `keep=<seconds>` or `until=<Unix time>`, and a marker's is empty. A plain key that is on an
//! etcd lease, as earlier releases wrote them, is read as a leased binding.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

pub(crate) type Key = Vec<u8>;

/// The name under which a node leases bindings, and the id of its etcd lease. None is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Owner(pub i64);

impl Owner {
    pub fn random() -> Self {
        // Positive, because to etcd zero means "no lease".
        Self((RandomState::new().hash_one(()) >> 1).max(1).cast_signed())
    }

    fn parse(digits: &[u8]) -> Option<Self> {
        let is_id = digits.len() == 16 && !digits.iter().any(u8::is_ascii_uppercase);
        let digits = str::from_utf8(digits).ok().filter(|text| is_id && !text.starts_with('+'))?;
        u64::from_str_radix(digits, 16).ok().map(|id| Self(id.cast_signed()))
    }
}

/// What tells one binding or membership from another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Name<'key> {
    pub destination: &'key [u8],
    pub group: Option<&'key str>,
    pub pattern: &'key [u8],
}

/// What a key under the prefix is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning<'key> {
    Plain(Name<'key>),
    Claim(Name<'key>, Owner),
    Record(Owner),
    Marker(Owner),
    Format,
    Sync,
    Foreign,
}

pub(crate) struct Layout {
    prefix: String,
}

impl Layout {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: format!("{}/", prefix.strip_suffix('/').unwrap_or(prefix)) }
    }

    fn key(&self, rest: &str) -> Key {
        [&self.prefix, rest].concat().into()
    }

    pub fn all_keys(&self) -> Range<Key> {
        starting_with(self.key(""))
    }

    /// All the keys, in an order that has every owner's record and marker before any claim.
    pub fn owners_first(&self) -> [Range<Key>; 2] {
        let (Range { start, end }, after_bindings) = (self.all_keys(), self.key("c"));
        [after_bindings.clone()..end, start..after_bindings]
    }

    pub fn format_key(&self) -> Key {
        self.key("format")
    }

    pub fn sync_key(&self) -> Key {
        self.key("sync")
    }

    pub fn record_key(&self, Owner(id): Owner) -> Key {
        self.key(&format!("owner/{id:016x}"))
    }

    pub fn marker_key(&self, Owner(id): Owner) -> Key {
        self.key(&format!("lease/{id:016x}"))
    }

    /// What all the keys of a destination begin with.
    fn stem(&self, destination: &[u8]) -> Key {
        [format!("{}b/{}:", self.prefix, destination.len()).as_bytes(), destination].concat()
    }

    pub fn keys_of(&self, destination: &[u8]) -> Range<Key> {
        let stem = self.stem(destination);
        [&stem[..], b"-"].concat()..[&stem[..], &[b'/' + 1]].concat()
    }

    /// The key of a durable binding. The node knows every binding by it, whichever keys hold the
    /// binding.
    pub fn plain_key(&self, Name { destination, group, pattern }: Name<'_>) -> Key {
        let group = group.map_or(String::new(), |name| format!(".{}:{name}", name.len()));
        [&self.stem(destination), group.as_bytes(), b"/", pattern].concat()
    }

    /// Splits a key that [`Self::plain_key`] made into its stem and its interest.
    fn split<'key>(&self, plain: &'key [u8]) -> (&'key [u8], &'key [u8]) {
        let counted = split_counted(&plain[self.prefix.len() + "b/".len()..]);
        let (_, interest) = counted.expect("a plain key names its destination");
        plain.split_at(plain.len() - interest.len())
    }

    /// Reads a key that [`Self::plain_key`] made.
    pub fn name<'key>(&self, plain: &'key [u8]) -> Name<'key> {
        let Meaning::Plain(name) = self.meaning(plain) else { unreachable!("it is a plain key") };
        name
    }

    /// The plain key that `new` has for the same pattern and group.
    pub fn moved_key(&self, plain: &[u8], new: &[u8]) -> Key {
        [&self.stem(new), self.split(plain).1].concat()
    }

    pub fn is_membership(&self, plain: &[u8]) -> bool {
        self.split(plain).1.starts_with(b".")
    }

    pub fn claims_on(&self, plain: &[u8]) -> Range<Key> {
        let (stem, interest) = self.split(plain);
        starting_with([stem, format!("-{}:", interest.len()).as_bytes(), interest, b"@"].concat())
    }

    pub fn claim_key(&self, plain: &[u8], Owner(id): Owner) -> Key {
        [self.claims_on(plain).start, format!("{id:016x}").into()].concat()
    }

    pub fn meaning<'key>(&self, key: &'key [u8]) -> Meaning<'key> {
        key.strip_prefix(self.prefix.as_bytes()).and_then(parse).unwrap_or(Meaning::Foreign)
    }
}

/// The first key that sorts after `key`.
pub(crate) fn successor(key: &[u8]) -> Key {
    [key, &[0]].concat()
}

/// The range that holds `key` and no other.
pub(crate) fn only(key: &[u8]) -> Range<Key> {
    key.to_vec()..successor(key)
}

/// Every key that begins with `start`, which ends in an ASCII character.
fn starting_with(start: Key) -> Range<Key> {
    let mut end = start.clone();
    end[start.len() - 1] += 1;
    start..end
}

fn parse(key: &[u8]) -> Option<Meaning<'_>> {
    match key {
        b"format" => Some(Meaning::Format),
        b"sync" => Some(Meaning::Sync),
        [b'b', b'/', binding @ ..] => parse_binding(binding),
        _ if let Some(id) = key.strip_prefix(b"owner/") => Owner::parse(id).map(Meaning::Record),
        _ => Owner::parse(key.strip_prefix(b"lease/")?).map(Meaning::Marker),
    }
}

fn parse_binding(text: &[u8]) -> Option<Meaning<'_>> {
    let (destination, rest) = split_counted(text)?;
    let Some(claim) = rest.strip_prefix(b"-") else {
        return parse_interest(destination, rest).map(Meaning::Plain);
    };
    let (interest, rest) = split_counted(claim)?;
    let owner = Owner::parse(rest.strip_prefix(b"@")?)?;
    Some(Meaning::Claim(parse_interest(destination, interest)?, owner))
}

fn parse_interest<'key>(destination: &'key [u8], interest: &'key [u8]) -> Option<Name<'key>> {
    let (group, rest) = match interest.strip_prefix(b".") {
        Some(rest) => {
            let (name, rest) = split_counted(rest)?;
            (Some(str::from_utf8(name).ok()?), rest)
        }
        None => (None, interest),
    };
    Some(Name { destination, group, pattern: rest.strip_prefix(b"/")? })
}

/// Reads `<length>:<bytes>`, and returns the bytes and what follows them.
fn split_counted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (digits, rest) = text.split_at(text.iter().position(|&byte| byte == b':')?);
    // With `07` or `+7` accepted, one binding could have two keys and deleting either would drop it.
    let (b"0" | [b'1'..=b'9', ..]) = digits else {
        return None;
    };
    rest[1..].split_at_checked(str::from_utf8(digits).ok()?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_round_trip_and_stay_in_their_ranges() {
        let (layout, owner) = (Layout::new("t"), Owner::random());
        let mut rng = fastrand::Rng::with_seed(1);
        let mut awkward = || -> Vec<u8> {
            let length = rng.usize(..4);
            (0..length).map(|_| b"-@./:01\0\xff"[rng.usize(..9)]).collect()
        };
        for _ in 0..10_000 {
            let (destination, pattern, other) = (&awkward(), &awkward(), &awkward());
            let group = awkward();
            let name = Name { destination, group: str::from_utf8(&group).ok(), pattern };
            let plain = layout.plain_key(name);
            let claim = layout.claim_key(&plain, owner);
            let moved = layout.plain_key(Name { destination: other, ..name });
            assert_eq!(layout.moved_key(&plain, other), moved);
            assert_eq!(layout.meaning(&plain), Meaning::Plain(name));
            assert_eq!(layout.meaning(&claim), Meaning::Claim(name, owner));
            assert_eq!(layout.is_membership(&plain), name.group.is_some());
            assert!(claim < plain);
            for key in [&plain, &claim] {
                assert!(layout.owners_first()[1].contains(key));
                assert!(layout.keys_of(destination).contains(key));
                assert_eq!(layout.keys_of(other).contains(key), other == destination);
            }
            assert!(layout.claims_on(&plain).contains(&claim));
            let another = layout.plain_key(Name { pattern: other, ..name });
            assert_eq!(layout.claims_on(&another).contains(&claim), other == pattern);
        }
    }

    #[test]
    fn near_misses_are_foreign() {
        let layout = Layout::new("t/");
        for key in [
            "t/",
            "t/b/",
            "t/b/:/a",
            "t/b/1:q",
            "t/b/1:qq/a",
            "t/b/9:q/a",
            "t/b/01:q/a",
            "t/b/+1:q/a",
            "t/b/99999999999999999999999:q/a",
            "t/b/1:q.g/a",
            "t/b/1:q.01:g/a",
            "t/b/1:q.1:g",
            "t/b/1:q.2:g/a",
            "t/b/1:q-2:/a",
            "t/b/1:q-1:a@00000000000000ff",
            "t/b/1:q-2:/a@00000000000000FF",
            "t/b/1:q-2:/a@+0000000000000ff",
            "t/b/1:q-3:/a@00000000000000ff",
            "t/lease/7",
            "t/owner/7",
            "t/formats",
        ] {
            assert_eq!(layout.meaning(key.as_bytes()), Meaning::Foreign, "{key}");
        }
    }
}
