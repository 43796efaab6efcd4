//! The task that makes all of a node's writes, in the order in which they came.
//!
//! It has one transaction on its way at a time, and waits until the copy shows it. The writes that
//! come meanwhile share the next, so a lone write waits for nothing, and a crowd pays for few.
//!
//! A write is sent again only when etcd says that it was not applied. A transaction that gets no
//! verdict is *lost*: etcd might apply it at any later time, such as after an unbind of what it binds.
//! Every transaction depends on the *fence*, the revision at which the format record was last written.
//! So the writer first writes that record again, after which etcd cannot apply the lost one.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use etcd_client::{TxnOpResponse, TxnResponse};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::bundle::{Bundle, Planned};
use super::effect::Basis;
use super::repair::Repair;
use super::request::{Queue, Receipt, Request};
use crate::etcd::backoff::Backoff;
use crate::etcd::copy::replica::Replica;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::store::connection::{Connection, revision_of};
use crate::etcd::store::fault::{Fault, FaultKind};
use crate::etcd::store::format::Features;
use crate::etcd::store::operation::{Changes, answers_in, as_branch};
use crate::etcd::view::View;

pub(crate) struct Writer<D: Destination> {
    replica: Replica<D>,
    inbox: mpsc::UnboundedReceiver<Request<D>>,
    waiting: VecDeque<Request<D>>,
    /// The fence on which the latest lost transaction depends.
    lost_under: Option<i64>,
    /// The fence when the node joined. A process that this one replaces may have lost a transaction
    /// under it, so the first write moves it too.
    joined_under: i64,
    /// The most writes in a bundle. It halves when etcd refuses a bundle, until the write at fault is
    /// alone.
    most_writes: usize,
}

impl<D: Destination> Writer<D> {
    pub fn new(replica: Replica<D>) -> (Self, Queue<D>) {
        let (queue, inbox) = mpsc::unbounded_channel();
        let joined_under = replica.shared.state.borrow().view.fence;
        let (waiting, lost_under, most_writes) = (VecDeque::new(), None, usize::MAX);
        (Self { replica, inbox, waiting, lost_under, joined_under, most_writes }, queue)
    }

    pub async fn run(mut self) {
        let mut backoff = Backoff::quick();
        while let Some(connection) = self.until_there_is_work().await {
            let setback = self.round(&connection).await.err();
            let has_failed = setback.is_some();
            self.replica.shared.state.send_if_modified(|state| {
                state.setback = setback;
                false
            });
            if !has_failed {
                backoff.reset();
                continue;
            }
            tokio::select! {
                () = backoff.pause() => {}
                // A repair that keeps failing must not delay an unbind.
                request = self.inbox.recv(), if self.waiting.is_empty() => self.waiting.extend(request),
            }
        }
    }

    /// Waits for a write or a repair to make, and a member to send it to. Ends with the node.
    async fn until_there_is_work(&mut self) -> Option<Connection> {
        let shared = &self.replica.shared;
        loop {
            self.waiting.extend(std::iter::from_fn(|| self.inbox.try_recv().ok()));
            // Writes time out in the order in which they came, so none piles up in an outage.
            while self.waiting.pop_front_if(|request| request.is_withdrawn()).is_some() {}
            let (has_writes, lost_under) = (!self.waiting.is_empty(), self.lost_under);
            let ready = shared.until(|state| {
                if let Some(error) = state.lasting_error() {
                    return has_writes.then(|| Err(error.clone()));
                }
                let is_in_doubt = lost_under == Some(state.view.fence);
                let repair =
                    Repair::next(&state.view, &shared.options, Features::default(), is_in_doubt);
                (has_writes || repair.is_some()).then(|| shared.followed(state))?.map(Ok)
            });
            tokio::select! {
                biased;
                ready = ready => match ready {
                    Ok(connection) => return Some(connection),
                    Err(error) => self.waiting.drain(..).for_each(|write| write.finish(Err(error.clone()))),
                },
                request = self.inbox.recv() => self.waiting.push_back(request?),
            }
        }
    }

    /// Makes one repair, or commits one bundle. Fails with the reason to pause before the next round.
    async fn round(&mut self, connection: &Connection) -> Result<(), Error> {
        let (shared, router) = (&self.replica.shared.clone(), &self.replica.router);
        let mut bundle = {
            let mirror = &*self.replica.mirror.lock().await;
            Bundle::gather(&mut self.waiting, self.most_writes, &Basis { shared, router, mirror })
        };
        let fence = bundle.view.fence;
        let is_in_doubt =
            self.lost_under == Some(fence) || self.joined_under == fence && !bundle.is_empty();

        if let Some(repair) =
            Repair::next(&bundle.view, &shared.options, bundle.features(), is_in_doubt)
        {
            let is_awaited = !bundle.is_empty() || !self.waiting.is_empty();
            match self.repair(connection, repair, &bundle.view).await {
                Err(refusal @ Error::Refused { .. }) if is_awaited => {
                    bundle.refuse(&refusal, |plan| repair.is_needed_by(plan));
                }
                outcome => {
                    self.put_back(bundle.into_writes());
                    return outcome;
                }
            }
        }
        if !bundle.is_empty() {
            return self.commit(connection, bundle).await;
        }
        // An empty batch asks only for the writes and the repairs before it.
        while let Some(request) = self.waiting.pop_front_if(|request| request.batch.is_empty()) {
            request.finish(Ok(Receipt::new(bundle.view.revision, 0)));
        }
        Ok(())
    }

    async fn repair(
        &self,
        connection: &Connection,
        repair: Repair,
        view: &View,
    ) -> Result<(), Error> {
        let shared = &self.replica.shared;
        let answer = repair.make(shared, connection, view).await?;
        let written = revision_of(answer.header());
        // If it changed nothing, it was overtaken by an event that is on its way.
        let is_overtaken = Changes::of(TxnOpResponse::Txn(answer)).is_empty();
        let revision = if is_overtaken { view.revision + 1 } else { written };
        self.await_copy(shared.reaches(revision)).await
    }

    async fn commit(&mut self, connection: &Connection, bundle: Bundle<D>) -> Result<(), Error> {
        let view = bundle.view.clone();
        let (writes, txn) = bundle.into_request(&self.replica.shared);
        match connection.txn(txn).await {
            Ok(answer) => {
                self.most_writes = self.most_writes.saturating_mul(2);
                self.conclude(connection, writes, &answer, &view).await
            }
            Err(fault) => self.fail(writes, fault, view.fence),
        }
    }

    /// Gives each write that etcd applied its receipt, once the copy shows it. The others were
    /// planned from a copy that was behind, so they are planned again.
    async fn conclude(
        &mut self,
        connection: &Connection,
        writes: Vec<Planned<D>>,
        answer: &TxnResponse,
        view: &View,
    ) -> Result<(), Error> {
        let (shared, revision) = (&self.replica.shared.clone(), revision_of(answer.header()));
        // There are none if the conditions that they share have failed.
        let answers = answer.op_responses().pop();
        let answers = answers.as_ref().and_then(as_branch).map(|all| answers_in(all, writes.len()));
        let mut answers = answers.into_iter().flatten();
        let (mut applied, mut unfinished, mut made_events) = (Vec::new(), Vec::new(), false);
        for mut write in writes {
            let Some(answer) = answers.next().filter(|answer| write.plan.is_applied(answer)) else {
                unfinished.push(write);
                continue;
            };
            let changes = Changes::of(answer);
            let removed = write.plan.removed(&changes, &shared.layout, view);
            made_events |= !changes.is_empty();
            if write.plan.is_piece {
                write.request.pieces.advance(removed);
                unfinished.push(write);
            } else {
                write.request.set_committed(revision);
                applied.push((write.request, removed));
            }
        }
        self.put_back(unfinished);

        // A write that changed nothing must wait too: the binding that it found absent may have been
        // removed by a revision that has not reached this node.
        let shown = match made_events {
            true => self.await_copy(shared.reaches(revision)).await,
            false => self.await_copy(shared.catch_up(connection, revision)).await,
        };
        if applied.is_empty() && !made_events {
            return Err(Error::unavailable(
                "the table changed each time that the node sent the write",
            ));
        }
        self.forget_lapsed(applied.iter().map(|(request, _)| request)).await;
        let answered = applied.len();
        for (request, removed) in applied {
            request.finish(match shown {
                Ok(()) => Ok(Receipt::new(revision, removed)),
                Err(_) => Err(Error::NotYetVisible { revision: revision.cast_unsigned() }),
            });
        }
        self.let_callers_return(answered).await;
        Ok(())
    }

    /// Lets the callers that were just answered write again, if they do so at once, and so join those
    /// that are waiting. Otherwise two crowds would take turns, and each wait twice as long. It only
    /// yields to the runtime, at most once for each caller, and briefly even on a busy one.
    async fn let_callers_return(&self, answered: usize) {
        const AT_MOST: Duration = Duration::from_millis(1);
        let (expected, started) = (self.inbox.len() + answered, Instant::now());
        for _ in 0..answered {
            if self.inbox.len() >= expected || started.elapsed() > AT_MOST {
                break;
            }
            tokio::task::yield_now().await;
        }
    }

    /// Deals with a bundle that etcd refused or did not answer: each write is sent again, or fails.
    fn fail(&mut self, writes: Vec<Planned<D>>, fault: Fault, fence: i64) -> Result<(), Error> {
        if fault.may_be_applied() {
            self.lost_under = Some(fence);
        } else if fault.kind != FaultKind::Refused {
            self.put_back(writes);
            return Err(fault.into());
        } else if writes.len() > 1 {
            self.most_writes = writes.len() / 2;
            self.put_back(writes);
            return Ok(());
        }
        // A full store objects only to puts. An unbind that shared their transaction goes again.
        let is_blameless =
            |write: &Planned<D>| fault.kind == FaultKind::Full && !write.plan.has_puts();
        let (mut blameless, mut failed): (Vec<_>, Vec<_>) =
            writes.into_iter().partition(is_blameless);
        if failed.is_empty() {
            std::mem::swap(&mut blameless, &mut failed);
        }
        self.put_back(blameless);
        let error = fault.into_write_error();
        failed.into_iter().for_each(|write| write.request.finish(Err(error.clone())));
        Ok(())
    }

    /// Returns writes to the front of the queue, in their order.
    fn put_back(&mut self, writes: Vec<Planned<D>>) {
        for Planned { request, .. } in writes.into_iter().rev() {
            request.set_waiting();
            self.waiting.push_front(request);
        }
    }

    async fn await_copy(&self, wait: impl Future<Output = ()>) -> Result<(), Error> {
        let shared = &self.replica.shared;
        let limit = shared.options.timeout;
        timeout(limit, shared.unless_hopeless(wait)).await.map_err(|_| Fault::timed_out(limit))?
    }

    /// Forgets the lapsed bindings that `requests` have unbound. etcd no longer has those, so no event
    /// tells the copy.
    async fn forget_lapsed(&self, requests: impl Iterator<Item = &Request<D>>) {
        let shared = &self.replica.shared;
        if shared.state.borrow().view.lapsed > 0 {
            let mut mirror = self.replica.mirror.lock().await;
            for keys in requests.flat_map(|request| request.batch.unbound(&shared.layout)) {
                mirror.forget_lapsed(keys);
            }
            self.replica.publish(&mut mirror);
        }
    }
}
