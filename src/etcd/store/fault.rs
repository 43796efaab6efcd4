//! What a failed request means: whether it was applied, and whether asking again can help.

use std::error::Error as _;
use std::time::Duration;

use tonic::{Code, Status};

use crate::etcd::error::Error;

/// A request that did not succeed.
#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: FaultKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FaultKind {
    /// Not applied, and asking again will not help.
    Refused,
    /// Not applied, but a later attempt or another member may succeed.
    NotNow,
    /// A watch that was turned down. etcd 3.4.23 says "permission denied" even of an expired token.
    WatchRefused,
    /// A read of a revision that the store does not have, such as a compacted one.
    NoSuchRevision,
    /// Over the storage quota, which etcd may report after applying the write.
    Full,
    /// No verdict came in time.
    TimedOut,
    /// No verdict will come.
    Unanswered,
}

/// A token from before the latest change to users or roles. etcd 3.4.16 uses the second wording.
const OLD_TOKEN: [&str; 2] =
    ["etcdserver: revision of auth store is old", "auth: revision in header is old"];

pub(super) const NO_SUCH_LEASE: &str = "etcdserver: requested lease not found";

impl Fault {
    pub fn timed_out(after: Duration) -> Self {
        Self { kind: FaultKind::TimedOut, reason: format!("timed out after {after:?}") }
    }

    pub fn watch_refused(reason: &str) -> Self {
        Self { kind: FaultKind::WatchRefused, reason: format!("it refused the watch: {reason}") }
    }

    /// Whether a new token may help. These are the errors on which etcd's own client logs in again.
    pub fn calls_for_login(&self) -> bool {
        let no_token = ["etcdserver: invalid auth token", "etcdserver: user name is empty"];
        self.kind == FaultKind::WatchRefused
            || [OLD_TOKEN, no_token].as_flattened().contains(&self.reason.as_str())
    }

    pub fn may_be_applied(&self) -> bool {
        matches!(self.kind, FaultKind::TimedOut | FaultKind::Unanswered | FaultKind::Full)
    }

    /// For a fault in preparing for a request, such as in a login. Whatever became of that, the
    /// request itself was not sent.
    pub fn before_request(self) -> Self {
        let is_final = matches!(self.kind, FaultKind::Refused | FaultKind::Full);
        Self { kind: if is_final { FaultKind::Refused } else { FaultKind::NotNow }, ..self }
    }

    /// For a request that changes the table, where it matters whether it may have been applied.
    pub fn into_write_error(self) -> Error {
        if self.may_be_applied() {
            Error::OutcomeUnknown { reason: self.reason }
        } else {
            self.into()
        }
    }
}

impl From<etcd_client::Error> for Fault {
    fn from(error: etcd_client::Error) -> Self {
        let kind = match &error {
            // A status with a source was made up by the transport, and is no verdict of etcd's.
            etcd_client::Error::GRpcStatus(status) if status.source().is_none() => kind_of(status),
            _ => FaultKind::Unanswered,
        };
        Self { kind, reason: root_cause(&error) }
    }
}

/// Goes by the message first: etcd keeps its messages from release to release, but not its codes.
fn kind_of(status: &Status) -> FaultKind {
    match status.message() {
        "etcdserver: no leader"
        | "etcdserver: too many requests"
        | "etcdserver: rpc not supported for learner" => FaultKind::NotNow,
        // It has expired since it was granted, and is granted again.
        NO_SUCH_LEASE => FaultKind::NotNow,
        message if OLD_TOKEN.contains(&message) => FaultKind::NotNow,
        "etcdserver: mvcc: required revision has been compacted"
        | "etcdserver: mvcc: required revision is a future revision" => FaultKind::NoSuchRevision,
        "etcdserver: mvcc: database space exceeded" => FaultKind::Full,
        _ => match status.code() {
            Code::InvalidArgument
            | Code::FailedPrecondition
            | Code::NotFound
            | Code::PermissionDenied
            | Code::ResourceExhausted
            | Code::Unauthenticated => FaultKind::Refused,
            _ => FaultKind::Unanswered,
        },
    }
}

impl From<Fault> for Error {
    fn from(Fault { kind, reason }: Fault) -> Self {
        match kind {
            FaultKind::Refused | FaultKind::Full => Self::Refused { reason },
            _ => Self::Unavailable { reason },
        }
    }
}

/// The outer layers only say "transport error"; the innermost says "connection refused".
pub(crate) fn root_cause(error: &etcd_client::Error) -> String {
    let (outermost, source) = match error {
        etcd_client::Error::GRpcStatus(status) => (status.message().into(), status.source()),
        etcd_client::Error::TransportError(error) => (error.to_string(), error.source()),
        other => (other.to_string(), None),
    };
    let innermost = std::iter::successors(source, |&error| error.source()).last();
    innermost.map_or(outermost, ToString::to_string)
}

/// Why a node stops following a member.
pub(crate) struct Interruption {
    pub cause: Error,
    /// Whether the node's copy is wrong, or the watch cannot continue it.
    pub needs_reload: bool,
}

impl Interruption {
    pub fn reload(reason: impl std::fmt::Display) -> Self {
        Self { cause: Error::unavailable(format!("{reason}; reloading")), needs_reload: true }
    }
}

impl From<Error> for Interruption {
    fn from(cause: Error) -> Self {
        Self { cause, needs_reload: false }
    }
}

impl From<Fault> for Interruption {
    fn from(fault: Fault) -> Self {
        Error::from(fault).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Answers that etcd 3.4.23 never gives, or gives only under a load that no test can make. The
    /// codes and messages are those of `api/v3rpc/rpctypes/error.go` in etcd's source.
    #[test]
    fn a_busy_member_or_a_learner_has_not_refused_and_has_applied_nothing() {
        for (code, message) in [
            (Code::ResourceExhausted, "etcdserver: too many requests"),
            (Code::FailedPrecondition, "etcdserver: rpc not supported for learner"),
            (Code::Unavailable, "etcdserver: rpc not supported for learner"),
        ] {
            let fault = Fault::from(etcd_client::Error::GRpcStatus(Status::new(code, message)));
            assert_eq!(fault.kind, FaultKind::NotNow);
            assert_eq!(fault.into_write_error(), Error::unavailable(message));
        }
    }
}
