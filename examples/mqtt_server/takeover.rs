//! Passing a session from each connection to the next that has its client id.
//!
//! Connections with one id form a line. Each tells the one before it to end, and waits for what
//! that one leaves. A client that is offline keeps its place for as long as its session lasts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::session::Session;

/// For each client id, its latest connection.
#[derive(Default)]
pub struct ClientIds(Mutex<HashMap<String, Latest>>);

struct Latest {
    evicted: Arc<CancellationToken>,
    leaves: oneshot::Receiver<Session>,
}

/// One connection's hold on its client id.
pub struct Claim {
    id: String,
    /// Tells the connection to end.
    pub evicted: Arc<CancellationToken>,
    next: oneshot::Sender<Session>,
}

impl ClientIds {
    /// Ends any other connection with this id, and gives the session that was left under it.
    pub async fn claim(&self, id: String) -> (Claim, Option<Session>) {
        let (evicted, (next, leaves)) = (Arc::new(CancellationToken::new()), oneshot::channel());
        let (latest, mut left) = (Latest { evicted: evicted.clone(), leaves }, None);
        // Each client without an id is a different one.
        let earlier = (!id.is_empty()).then(|| self.0.lock().unwrap().insert(id.clone(), latest));
        if let Some(earlier) = earlier.flatten() {
            earlier.evicted.cancel();
            left = earlier.leaves.await.ok();
        }
        (Claim { id, evicted, next }, left)
    }

    /// Lets the next connection with this id go on, and leaves it `session`. Only an evicted
    /// claim has a connection to leave one to.
    pub fn release(&self, claim: Claim, session: Option<Session>) {
        if let Some(session) = session {
            return drop(claim.next.send(session));
        }
        let mut all = self.0.lock().unwrap();
        if all.get(&claim.id).is_some_and(|latest| Arc::ptr_eq(&latest.evicted, &claim.evicted)) {
            all.remove(&claim.id);
        }
    }
}
