//! The small writes that a node makes before its users' writes, to the format record and its own keys.
//!
//! Each is chosen from the copy, which may be behind, so its transaction depends on the copy still
//! being right. That also makes one harmless if it arrives late.

use etcd_client::{Compare, CompareOp, PutOptions, Txn, TxnOp, TxnResponse};

use super::plan::Plan;
use crate::etcd::lease::leave::retirement;
use crate::etcd::options::Options;
use crate::etcd::state::Shared;
use crate::etcd::store::connection::Connection;
use crate::etcd::store::fault::Fault;
use crate::etcd::store::format::Features;
use crate::etcd::view::{Term, View};

#[derive(Clone, Copy)]
pub(super) enum Repair {
    /// Writes the format record again, with these features too. That moves the fence.
    Format(Features),
    /// Makes the node a live owner, for the first time or after its lease has expired.
    Lease,
    /// Gives up the node's hidden bindings, which then lapse.
    Retire,
}

impl Repair {
    /// What comes before writes that need `features`, if anything does.
    pub fn next(
        view: &View,
        options: &Options,
        mut features: Features,
        is_in_doubt: bool,
    ) -> Option<Self> {
        let own = view.own_standing();
        features.owners |= own.is_dormant();
        if own.is_dormant() && !options.restores {
            Some(Self::Retire)
        } else if is_in_doubt || view.format.features.union(features) != view.format.features {
            Some(Self::Format(features))
        } else {
            (features.owners && !own.is_live()).then_some(Self::Lease)
        }
    }

    /// Whether a write fails if etcd refuses this. Unbinds never do: a full store refuses every
    /// put, and they are the way to make room in it.
    pub fn is_needed_by(self, plan: &Plan) -> bool {
        match self {
            Self::Format(_) => plan.has_puts(),
            Self::Lease | Self::Retire => plan.features.owners,
        }
    }

    pub async fn make(
        self,
        shared: &Shared,
        connection: &Connection,
        view: &View,
    ) -> Result<TxnResponse, Fault> {
        let (layout, options, me) = (&shared.layout, &shared.options, view.me);
        let fence_stands = Compare::mod_revision(layout.format_key(), CompareOp::Equal, view.fence);
        let txn = match self {
            Self::Format(features) => {
                let record =
                    TxnOp::put(layout.format_key(), view.format.with(features).record(), None);
                Txn::new().when([fence_stands]).and_then([record])
            }
            Self::Lease => {
                shared.state.send_modify(|state| state.has_asked_for_lease = true);
                connection.grant(me.0, options.lease_ttl).await?;
                // A record that has gone stays gone, since some of its claims may have too.
                let relation = if view.own_standing().is_retired() {
                    CompareOp::Equal
                } else {
                    CompareOp::Greater
                };
                let record_is_as_seen = Compare::version(layout.record_key(me), relation, 0);
                let term = Term::Keep(options.restore_window().as_secs_f64().ceil() as u64);
                Txn::new().when([fence_stands, record_is_as_seen]).and_then([
                    TxnOp::put(layout.record_key(me), term.to_string(), None),
                    TxnOp::put(layout.marker_key(me), [], Some(PutOptions::new().with_lease(me.0))),
                ])
            }
            Self::Retire => retirement(layout, me),
        };
        connection.txn(txn).await
    }
}
