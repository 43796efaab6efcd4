//! A *bundle*: writes that share one transaction.
//!
//! Each is one operation with its own conditions, and so has its own outcome. etcd evaluates all the
//! conditions first, so no two writes in a bundle may touch the same binding: the second waits for the
//! next bundle, with everything behind it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use etcd_client::Txn;

use super::capacity::Growth;
use super::effect::{Basis, effects};
use super::plan::Plan;
use super::request::Request;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::format::Features;
use crate::etcd::store::layout::{Key, only};
use crate::etcd::store::operation::{Condition, Operation, tree_width};
use crate::etcd::view::View;

/// A bundle takes no write that would bring its work past this. Sharing has no more to gain there,
/// and only makes each write wait longer.
const MOST_SHARED_WORK: usize = 2048;
/// What the request and its three shared conditions add to the width of the writes.
const ENVELOPE_WIDTH: usize = 4;
/// An upper bound on one write's share of the tree that holds the writes.
const TREE_BYTES: usize = 8;

/// A caller's write, and how it is to be made.
pub(super) struct Planned<D> {
    pub request: Request<D>,
    pub plan: Plan,
}

pub(super) struct Bundle<D> {
    /// The state of the table from which the writes were planned.
    pub view: View,
    writes: Vec<(Planned<D>, Operation)>,
}

/// What the writes gathered so far take up.
#[derive(Default)]
struct Load {
    writes: usize,
    work: usize,
    bytes: usize,
    widest: usize,
    growth: Growth,
    /// The end of each range in their footprints, by its start.
    touched: BTreeMap<Key, Key>,
}

impl Load {
    /// Plans a write and adds it. Returns `None` if it cannot share, which a first write always can.
    fn add<D: Destination>(
        &mut self,
        request: &mut Request<D>,
        basis: &Basis<'_, D>,
    ) -> Result<Option<(Plan, Operation)>, Error> {
        let effects = effects(&request.batch, basis)?;
        let piece = request.pieces.plan(&request.batch, basis);
        let (plan, operation) = piece.map_or_else(|| Plan::new(&effects, basis), Ok)?;
        self.writes += 1;
        self.work += plan.work;
        let is_too_much = self.writes > 1 && self.work > MOST_SHARED_WORK;
        if is_too_much || plan.footprint.iter().any(|keys| self.touches(keys)) {
            return Ok(None);
        }
        self.bytes += operation.bytes + TREE_BYTES;
        self.widest = self.widest.max(operation.width);
        let options = &basis.shared.options;
        options.check_bytes(self.bytes)?;
        options.check_width(ENVELOPE_WIDTH + tree_width(self.writes) + self.widest)?;
        self.growth.admit(&effects, basis)?;
        self.touched
            .extend(plan.footprint.iter().map(|keys| (keys.start.clone(), keys.end.clone())));
        Ok(Some((plan, operation)))
    }

    fn touches(&self, keys: &Range<Key>) -> bool {
        let nearest = self.touched.range::<Key, _>(..&keys.end).next_back();
        nearest.is_some_and(|(_, end)| *end > keys.start)
    }
}

impl<D: Destination> Bundle<D> {
    /// Takes up to `most` writes from the front of the queue, and stops at an empty batch. It refuses
    /// a write only if that is over a limit by itself.
    pub fn gather(waiting: &mut VecDeque<Request<D>>, most: usize, basis: &Basis<'_, D>) -> Self {
        let (mut writes, mut load) = (Vec::new(), Load::default());
        while writes.len() < most
            && let Some(mut request) = waiting.pop_front_if(|request| !request.batch.is_empty())
        {
            if request.is_withdrawn() {
                continue;
            }
            match load.add(&mut request, basis) {
                Ok(Some((plan, operation))) => writes.push((Planned { request, plan }, operation)),
                Err(refusal) if writes.is_empty() => {
                    request.finish(Err(refusal));
                    load = Load::default();
                }
                _ => {
                    waiting.push_front(request);
                    break;
                }
            }
        }
        Self { view: basis.mirror.view.clone(), writes }
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn features(&self) -> Features {
        let each = self.writes.iter().map(|(write, _)| write.plan.features);
        each.fold(Features::default(), Features::union)
    }

    pub fn refuse(&mut self, refusal: &Error, is_affected: impl Fn(&Plan) -> bool) {
        for (write, _) in self.writes.extract_if(.., |(write, _)| is_affected(&write.plan)) {
            write.request.finish(Err(refusal.clone()));
        }
    }

    pub fn into_writes(self) -> Vec<Planned<D>> {
        self.writes.into_iter().map(|(write, _)| write).collect()
    }

    /// Marks the writes as sent, without any that were withdrawn. The request holds one branch, whose
    /// conditions all the writes depend on, and that holds each write's operation.
    pub fn into_request(mut self, shared: &Shared) -> (Vec<Planned<D>>, Txn) {
        self.writes.retain(|(write, _)| write.request.may_send());
        let (layout, view) = (&shared.layout, &self.view);
        let mut conditions = vec![Condition::written_at(&only(&layout.format_key()), view.fence)];
        if self.features().owners {
            let own_keys = [layout.record_key(view.me), layout.marker_key(view.me)];
            conditions.extend(own_keys.map(|key| Condition::any_exists(&only(&key))));
        }
        let likeness = match self.writes.iter().any(|(write, _)| write.plan.has_puts()) {
            true => Operation::put(&layout.sync_key(), &[]),
            false => Operation::delete(&only(&layout.sync_key())),
        };
        let (writes, operations) = self.writes.into_iter().unzip();
        (writes, Operation::branch(conditions, operations, Vec::new()).into_request(likeness))
    }
}
