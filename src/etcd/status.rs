//! What users see of a node's state.

use std::fmt;

use super::error::Error;
use super::state::State;
use super::store::layout::Key;

/// How current a node's table is. See [`Node::status`](super::Node::status).
#[derive(Clone, Debug)]
pub struct Status {
    revision: u64,
    stale: Option<Error>,
    lapsed: usize,
}

impl Status {
    pub(super) fn of(state: &State) -> Self {
        let (view, own) = (&state.view, state.view.own_standing());
        Self {
            revision: view.revision.cast_unsigned(),
            stale: state.cause().cloned(),
            lapsed: view.lapsed + if own.is_dormant() { own.claims } else { 0 },
        }
    }

    /// The latest etcd revision that the node has applied. It does not keep up with changes to
    /// keys outside the prefix.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Whether the node has lost touch with etcd, or found its copy wrong, and has not yet caught
    /// up and verified it again.
    pub fn is_stale(&self) -> bool {
        self.stale.is_some()
    }

    /// Why the node is stale, if it is.
    pub fn cause(&self) -> Option<&Error> {
        self.stale.as_ref()
    }

    /// How many of the node's leased bindings went with an expired lease, and have been neither
    /// restored nor handed over by [`Node::all_lapsed`](super::Node::all_lapsed).
    pub fn lapsed_bindings(&self) -> usize {
        self.lapsed
    }
}

/// A key under the prefix that is not part of the table. It displays escaped, with the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedKey {
    pub(super) key: Key,
    pub(super) reason: String,
}

impl SkippedKey {
    /// The whole key, prefix included.
    pub fn key(&self) -> &[u8] {
        &self.key
    }
}

impl fmt::Display for SkippedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "skipped \"{}\": {}", self.key.escape_ascii(), self.reason)
    }
}
