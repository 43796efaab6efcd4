//! What a node knows of the table at one revision, apart from the bindings.
//!
//! A leased binding is not on an etcd lease. It is a durable key, a *claim*, that names its owner,
//! and the owner has two keys of its own:
//!
//! | Record | Marker | The owner is | Its claims |
//! |---|---|---|---|
//! | yes | yes | live | route |
//! | yes | no | dormant: its lease has expired | are hidden, but an unbind or a transfer still finds them |
//! | no | | retired, for good | are garbage, which any node deletes |
//!
//! So a node that comes back restores its bindings by writing its marker again. That cannot undo an
//! unbind, because it writes no binding.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::store::format::Format;
use super::store::layout::{Key, Owner};

#[derive(Clone)]
pub(crate) struct View {
    pub revision: i64,
    /// How many keys there are under the prefix.
    pub keys: usize,
    pub format: Format,
    /// The revision at which the format record was last written. Every write depends on it, so
    /// writing the record again stops etcd from applying any that are still on their way.
    pub fence: i64,
    pub owners: BTreeMap<Owner, Standing>,
    /// This node. It takes a new name whenever it finds itself retired.
    pub me: Owner,
    /// How many bindings the node lost in that way, and has not yet handed over.
    pub lapsed: usize,
    /// The keys that the node cannot read, each with the reason.
    pub skipped: Arc<BTreeMap<Key, String>>,
}

impl View {
    pub fn new(me: Owner) -> Self {
        Self {
            revision: 0,
            keys: 0,
            format: Format::default(),
            fence: 0,
            owners: BTreeMap::new(),
            me,
            lapsed: 0,
            skipped: Arc::default(),
        }
    }

    pub fn standing(&self, owner: Owner) -> Standing {
        self.owners.get(&owner).copied().unwrap_or_default()
    }

    pub fn own_standing(&self) -> Standing {
        self.standing(self.me)
    }

    /// Whether the table can have claims. If not, none can appear without moving the fence.
    pub fn may_have_claims(&self) -> bool {
        self.format.features.owners || self.owners.values().any(|owner| owner.claims > 0)
    }
}

/// The keys that one owner has.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Standing {
    pub record: Option<Record>,
    pub has_marker: bool,
    pub claims: usize,
}

impl Standing {
    pub fn is_live(self) -> bool {
        self.record.is_some() && self.has_marker
    }

    pub fn is_dormant(self) -> bool {
        self.record.is_some() && !self.has_marker
    }

    pub fn is_retired(self) -> bool {
        self.record.is_none()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Record {
    pub term: Term,
    /// The revision at which it was last written.
    pub written: i64,
}

/// The value of a record: how long its owner may stay dormant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    /// This many seconds. The owner writes it together with its marker.
    Keep(u64),
    /// Until this Unix time. The first node that finds the owner dormant writes it, so that the time
    /// runs on when that node restarts.
    Until(u64),
}

impl Term {
    /// A value that no node wrote asks for no time.
    pub fn parse(value: &[u8]) -> Self {
        let term = || match str::from_utf8(value).ok()?.split_once('=')? {
            ("keep", seconds) => seconds.parse().ok().map(Self::Keep),
            ("until", time) => time.parse().ok().map(Self::Until),
            _ => None,
        };
        term().unwrap_or(Self::Keep(0))
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keep(seconds) => write!(f, "keep={seconds}"),
            Self::Until(time) => write!(f, "until={time}"),
        }
    }
}
