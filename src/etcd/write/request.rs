//! A write on its way from its caller to the writer, and what the caller is told if time runs out.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::pieces::Pieces;
use crate::etcd::batch::Batch;
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::fault::Fault;

/// A write that etcd has committed and the node shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    revision: u64,
    removed: usize,
}

impl Receipt {
    pub(super) fn new(revision: i64, removed: usize) -> Self {
        Self { revision: revision.cast_unsigned(), removed }
    }

    /// Any node whose [`Status::revision`](crate::etcd::Status::revision) has reached this has applied
    /// the write. Writes that shared a transaction have the same.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// How many bindings the write removed, including hidden ones that their node could have
    /// restored. Unbinding what is absent removes none, and a transfer removes those that it takes
    /// from the old destination.
    pub fn removed(&self) -> usize {
        self.removed
    }
}

/// The way from callers to the writer. It needs no bound: each write in it has a caller waiting, or
/// is dropped by the writer.
pub(crate) type Queue<D> = mpsc::UnboundedSender<Request<D>>;

/// How far a write has come.
#[derive(Clone, Copy)]
enum Stage {
    /// Not applied, and it will not be unless it is sent again.
    Waiting,
    Sent,
    Committed(i64),
}

pub(crate) struct Request<D> {
    pub(super) batch: Batch<D>,
    pub(super) pieces: Pieces,
    stage: Arc<Mutex<Stage>>,
    reply: oneshot::Sender<Result<Receipt, Error>>,
}

impl<D> Request<D> {
    /// Whether its caller has given up.
    pub(super) fn is_withdrawn(&self) -> bool {
        self.reply.is_closed()
    }

    /// Marks it as sent, unless it is withdrawn. A caller withdraws before it reads the stage, so one
    /// that finds `Waiting` knows that the write will never be sent.
    pub(super) fn may_send(&self) -> bool {
        let mut stage = self.stage.lock();
        let is_wanted = !self.is_withdrawn();
        if is_wanted {
            *stage = Stage::Sent;
        }
        is_wanted
    }

    /// Notes that what was sent has not been applied, or was only a piece.
    pub(super) fn set_waiting(&self) {
        *self.stage.lock() = if self.has_begun() { Stage::Sent } else { Stage::Waiting };
    }

    pub(super) fn set_committed(&self, revision: i64) {
        *self.stage.lock() = Stage::Committed(revision);
    }

    fn has_begun(&self) -> bool {
        self.pieces.removed > 0
    }

    pub(super) fn finish(self, outcome: Result<Receipt, Error>) {
        let outcome = match outcome {
            Ok(receipt) => {
                Ok(Receipt { removed: receipt.removed + self.pieces.removed, ..receipt })
            }
            Err(Error::OutcomeUnknown { .. } | Error::NotYetVisible { .. }) => outcome,
            // Any other error would say that nothing has changed.
            Err(error) if self.has_begun() => {
                Err(Error::OutcomeUnknown { reason: error.to_string() })
            }
            Err(_) => outcome,
        };
        // The caller may have gone.
        let _ = self.reply.send(outcome);
    }
}

/// Queues the batch, and waits for its outcome until the timeout.
pub(crate) async fn submit<D>(
    shared: &Shared,
    queue: &Queue<D>,
    batch: Batch<D>,
) -> Result<Receipt, Error> {
    let (stage, (reply, mut outcome)) = (Arc::new(Mutex::new(Stage::Waiting)), oneshot::channel());
    queue
        .send(Request { batch, pieces: Pieces::default(), stage: stage.clone(), reply })
        .map_err(|_| Error::Stopped)?;
    let has_stopped = match timeout(shared.options.timeout, &mut outcome).await {
        Ok(Ok(outcome)) => return outcome,
        Ok(Err(_)) => true,
        Err(_) => false,
    };
    outcome.close();
    let stage = *stage.lock();
    outcome.try_recv().unwrap_or_else(|_| {
        Err(match stage {
            Stage::Waiting if has_stopped => Error::Stopped,
            Stage::Waiting => shared.obstacle(),
            Stage::Sent if has_stopped => {
                Error::OutcomeUnknown { reason: Error::Stopped.to_string() }
            }
            Stage::Sent => Fault::timed_out(shared.options.timeout).into_write_error(),
            Stage::Committed(revision) => {
                Error::NotYetVisible { revision: revision.cast_unsigned() }
            }
        })
    })
}
