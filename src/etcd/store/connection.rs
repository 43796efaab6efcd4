//! Requests to one etcd member: each is bounded in time, and logs in again when it must.
//!
//! The client library can balance over many endpoints, but keeps sending to dead ones. So a
//! connection has one endpoint, and the follower replaces it when it fails.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::Error::LeaseKeepAliveError;
use etcd_client::{
    Certificate, Client, ConnectOptions, GetOptions, GetResponse, Identity, LeaseGrantOptions,
    ResponseHeader, TlsOptions, Txn, TxnResponse, WatchOptions, WatchStream,
};
use tokio::sync::Mutex;

use super::fault::{Fault, NO_SUCH_LEASE, root_cause};
use super::layout::Key;
use crate::etcd::error::Error;
use crate::etcd::options::Options;

/// More than one, because a script that adds users can outdate a token before its first use.
const MOST_LOGINS_A_REQUEST: usize = 3;

/// The store's revision when it answered.
pub(crate) fn revision_of(header: Option<&ResponseHeader>) -> i64 {
    header.map_or(0, ResponseHeader::revision)
}

#[derive(Clone)]
pub(crate) struct Connection(Arc<Inner>);

struct Inner {
    client: Client,
    endpoint: String,
    options: Options,
    /// Locked during a login, so that requests which fail together share one.
    session: Mutex<Session>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Session {
    logins: u64,
    has_token: bool,
}

impl Connection {
    /// Finds a mistyped endpoint or an unreadable key now, not at the first failover.
    pub async fn check(options: &Options) -> Result<(), Error> {
        for endpoint in &options.endpoints {
            // This only parses: the client connects on its first request.
            if let Err(error) = Client::connect([endpoint], Some(transport(options))).await {
                let reason = format!("cannot use {endpoint:?}: {}", root_cause(&error));
                return Err(Error::invalid_options(reason));
            }
        }
        Ok(())
    }

    pub async fn open(endpoint: &str, options: &Options) -> Result<Self, Fault> {
        within(options.timeout, async {
            let connection = Self(Arc::new(Inner {
                client: Client::connect([endpoint], Some(transport(options))).await?,
                endpoint: endpoint.into(),
                options: options.clone(),
                session: Mutex::default(),
            }));
            connection.log_in(Session::default()).await?;
            Ok(connection)
        })
        .await
    }

    /// Another connection to the same member.
    pub async fn open_another(&self) -> Result<Self, Fault> {
        Self::open(&self.0.endpoint, &self.0.options).await
    }

    /// Linearizable, so an answer also shows that the member has a quorum.
    pub async fn get(&self, key: &[u8], options: GetOptions) -> Result<GetResponse, Fault> {
        self.request(|client| {
            let mut kv = client.kv_client().max_decoding_message_size(usize::MAX);
            let options = options.clone();
            async move { kv.get(key, Some(options)).await }
        })
        .await
    }

    pub async fn txn(&self, txn: Txn) -> Result<TxnResponse, Fault> {
        self.request(|client| {
            let mut kv = client.kv_client().max_decoding_message_size(usize::MAX);
            let txn = txn.clone();
            async move { kv.txn(txn).await }
        })
        .await
    }

    pub async fn watch(&self, keys: Range<Key>, from: i64) -> Result<WatchStream, Fault> {
        self.request(|client| {
            let Range { start, end } = keys.clone();
            let options = WatchOptions::new().with_range(end).with_start_revision(from);
            // A revision arrives as one message, and an expired lease can make that any size.
            let mut watcher = client.watch_client().max_decoding_message_size(usize::MAX);
            async move {
                let mut stream = watcher.watch(start, Some(options)).await?;
                // The first response has no events. It says whether etcd accepts the watch.
                match stream.message().await? {
                    Some(first) if first.canceled() => {
                        Err(Fault::watch_refused(first.cancel_reason()))
                    }
                    _ => Ok(stream),
                }
            }
        })
        .await
    }

    /// Grants the lease, or renews it if it exists.
    pub async fn grant(&self, lease: i64, ttl: Duration) -> Result<(), Fault> {
        let seconds = ttl.as_secs_f64().ceil() as i64;
        let granted = self.request(|client| {
            let mut leases = client.lease_client();
            async move { leases.grant(seconds, Some(LeaseGrantOptions::new().with_id(lease))).await }
        });
        match granted.await {
            Err(fault) if fault.reason == "etcdserver: lease already exists" => {
                self.renew(lease).await
            }
            outcome => outcome.map(drop),
        }
    }

    /// Succeeds if the lease was renewed, or is gone.
    pub async fn renew(&self, lease: i64) -> Result<(), Fault> {
        self.request(|client| {
            let mut leases = client.lease_client();
            async move {
                match leases.keep_alive(lease).await {
                    Err(LeaseKeepAliveError(reason)) if reason == "lease not found" => Ok(()),
                    // Ends the stream in good order. HTTP/2 closes a connection with many resets.
                    outcome => {
                        let (requests, mut answers) = outcome?;
                        drop(requests);
                        answers.message().await.map(drop)
                    }
                }
            }
        })
        .await
    }

    /// Succeeds if the lease is gone afterwards.
    pub async fn revoke(&self, lease: i64) -> Result<(), Fault> {
        let revoked = self.request(|client| {
            let mut leases = client.lease_client();
            async move { leases.revoke(lease).await }
        });
        match revoked.await {
            Err(fault) if fault.reason != NO_SUCH_LEASE => Err(fault),
            _ => Ok(()),
        }
    }

    /// Every request comes through here, since which of them etcd authorises varies by release.
    /// Repeating one is safe: etcd checks the token before it applies anything.
    async fn request<T, E, F>(&self, send: impl Fn(&Client) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, E>>,
        Fault: From<E>,
    {
        within(self.0.options.timeout, async {
            if self.0.options.user_and_password.is_some() {
                for _ in 0..MOST_LOGINS_A_REQUEST {
                    let session = *self.0.session.lock().await;
                    match send(&self.0.client).await.map_err(Fault::from) {
                        Err(fault) if session.is_to_blame(&fault) => self.log_in(session).await?,
                        outcome => return outcome,
                    }
                }
            }
            Ok(send(&self.0.client).await?)
        })
        .await
    }

    /// Replaces the `outdated` session, unless another request already has.
    async fn log_in(&self, outdated: Session) -> Result<(), Fault> {
        let mut session = self.0.session.lock().await;
        let credentials = &self.0.options.user_and_password;
        if *session != outdated || credentials.is_none() {
            return Ok(());
        }
        // Clones of a client share its token.
        let mut client = self.0.client.clone();
        session.has_token = match client.update_user(credentials.clone()).await.map_err(Fault::from)
        {
            Ok(()) => true,
            Err(fault) if fault.reason == "etcdserver: authentication is not enabled" => {
                client.update_user(None).await?;
                false
            }
            Err(fault) => return Err(fault.before_request()),
        };
        session.logins += 1;
        Ok(())
    }
}

impl Session {
    fn is_to_blame(self, fault: &Fault) -> bool {
        // Given no token, etcd takes the name in a client certificate for the user.
        let as_another_user = !self.has_token && fault.reason == "etcdserver: permission denied";
        fault.calls_for_login() || as_another_user
    }
}

fn transport(options: &Options) -> ConnectOptions {
    // A member cut off from its peers would otherwise keep a watch open and silent.
    let settings =
        ConnectOptions::new().with_require_leader(true).with_connect_timeout(options.timeout);
    let Some(authority) = &options.authority_pem else {
        return settings;
    };
    let mut tls = TlsOptions::new().ca_certificate(Certificate::from_pem(authority));
    if let Some((certificate, key)) = &options.certificate_and_key_pem {
        tls = tls.identity(Identity::from_pem(certificate, key));
    }
    settings.with_tls(tls)
}

async fn within<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    // Boxed, or the client's large futures would swell every future that awaits a write.
    let answer = tokio::time::timeout(limit, Box::pin(request)).await;
    answer.map_err(|_| Fault::timed_out(limit))?
}
