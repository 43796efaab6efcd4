use std::fmt;
use std::time::Duration;

use super::error::Error;
use crate::{Config, Dialect};

/// Where a [`Node`](super::Node) finds its table, and how long it waits for it.
///
/// ```
/// use std::time::Duration;
/// use topicswap::{Dialect, etcd::Options};
///
/// let options = Options::new(["10.0.0.1:2379", "10.0.0.2:2379"], "/fleet/subscriptions/")
///     .with_dialect(Dialect::Mqtt)
///     .with_credentials("broker", "secret")
///     .with_lease_ttl(Duration::from_secs(30));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(super) endpoints: Vec<String>,
    pub(super) prefix: String,
    pub(super) config: Config,
    pub(super) timeout: Duration,
    pub(super) lease_ttl: Duration,
    pub(super) restores: bool,
    restore_window: Option<Duration>,
    pub(super) max_staleness: Duration,
    pub(super) max_txn_ops: usize,
    pub(super) max_request_bytes: usize,
    pub(super) authority_pem: Option<Vec<u8>>,
    pub(super) certificate_and_key_pem: Option<(Vec<u8>, Vec<u8>)>,
    pub(super) user_and_password: Option<(String, String)>,
}

/// The longest timeout or TTL. It keeps deadlines far from overflowing an `Instant`, and a lease within
/// what etcd grants.
const LONGEST_WAIT: Duration = Duration::from_hours(365 * 24);

/// The least `--max-txn-ops` with room for any write to one binding, inside a shared transaction.
const FEWEST_TXN_OPS: usize = 16;

/// The most changes in a write. etcd applies nothing else meanwhile, and takes well under a second.
const MOST_CHANGES: usize = 6_000;

/// The default restore window, in lease TTLs.
const TTLS_TO_RESTORE: u32 = 20;

impl Options {
    /// The table under `prefix`, in the cluster whose members listen at `endpoints`.
    ///
    /// An endpoint is `host:port`, with or without `http://` or `https://`. A node talks to one at
    /// a time, starting with the first, so list them in another order on each machine to spread the
    /// load.
    ///
    /// A prefix that does not end in `/` gets one, so that `shop` and `shop2` are separate tables.
    pub fn new(
        endpoints: impl IntoIterator<Item = impl Into<String>>,
        prefix: impl Into<String>,
    ) -> Self {
        Self {
            endpoints: endpoints.into_iter().map(Into::into).collect(),
            prefix: prefix.into(),
            config: Config::default(),
            timeout: Duration::from_secs(5),
            lease_ttl: Duration::from_secs(15),
            restores: true,
            restore_window: None,
            max_staleness: Duration::from_secs(60),
            max_txn_ops: 128,
            max_request_bytes: 1536 * 1024,
            authority_pem: None,
            certificate_and_key_pem: None,
            user_and_password: None,
        }
    }

    /// Sets the table's dialect (default AMQP). It keeps whatever
    /// [`with_config`](Self::with_config) has changed from its own dialect's defaults.
    pub fn with_dialect(mut self, dialect: Dialect) -> Self {
        self.config = in_dialect(self.config, dialect);
        self
    }

    /// Sets the table's dialect, symbols and limits. A `Config::default()` names no dialect, so it keeps that
    /// of [`with_dialect`](Self::with_dialect).
    ///
    /// The symbols and the limits on bytes and words are stored with the table, so that all its nodes
    /// read patterns alike: a node with others fails to join, with [`Error::OtherSymbols`] or
    /// [`Error::OtherLimits`]. Every other setting is this node's own. Its limits on bindings refuse
    /// its writes, and never hide what other nodes wrote. The limit on waiting operations does not
    /// apply.
    pub fn with_config(mut self, config: Config) -> Self {
        let keeps_dialect =
            config.syntax.is_dialect_assumed && !self.config.syntax.is_dialect_assumed;
        self.config =
            if keeps_dialect { in_dialect(config, self.config.dialect()) } else { config };
        self
    }

    /// Sets how long a write may take in all, and how long a member may leave any request
    /// unanswered before the node moves to the next (default 5 s).
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets how long [leased](super::Lifetime::Leased) bindings outlast a silent node (default
    /// 15 s). It is rounded up to whole seconds, and to etcd's minimum (2 s by default). etcd
    /// restarts the time at each change of leader.
    ///
    /// The node renews its lease every third of the TTL. Keep the other two thirds above the
    /// [timeout](Self::with_timeout) plus 1 s, which is how long it takes to leave a silent member.
    pub fn with_lease_ttl(mut self, ttl: Duration) -> Self {
        self.lease_ttl = ttl;
        self
    }

    /// Sets whether a node that outlives its lease restores its leased bindings (default true).
    /// Restoring never undoes an unbind or a transfer. With `false`, the node hands the bindings
    /// over through [`Node::all_lapsed`](super::Node::all_lapsed) instead.
    pub fn with_restore(mut self, restore: bool) -> Self {
        self.restores = restore;
        self
    }

    /// Sets how long this node's leased bindings stay in etcd, hidden, after its lease has expired
    /// (default 20 times the TTL, so 5 minutes). Until then the node can restore them, and any node
    /// can transfer them. After that the other nodes delete them, and they have
    /// [lapsed](super::Node::all_lapsed).
    pub fn with_restore_window(mut self, window: Duration) -> Self {
        self.restore_window = Some(window);
        self
    }

    /// Sets how long a [stale](super::Status::is_stale) node goes on routing (default a minute).
    /// After that it refuses, until it is current again, since its table may have bindings that
    /// were revoked. With `Duration::MAX` it carries on for ever.
    pub fn with_max_staleness(mut self, staleness: Duration) -> Self {
        self.max_staleness = staleness;
        self
    }

    /// Tells the node the cluster's `--max-txn-ops` (default 128, at least 16). The node nests
    /// transactions, so a batch can have far more operations than that.
    pub fn with_max_txn_ops(mut self, operations: usize) -> Self {
        self.max_txn_ops = operations;
        self
    }

    /// Tells the node the cluster's `--max-request-bytes` (default 1.5 MiB).
    pub fn with_max_request_bytes(mut self, bytes: usize) -> Self {
        self.max_request_bytes = bytes;
        self
    }

    /// Connects over TLS, trusting the certificate authorities in this PEM text, and not the system's.
    pub fn with_tls(mut self, authority_pem: impl Into<Vec<u8>>) -> Self {
        self.authority_pem = Some(authority_pem.into());
        self
    }

    /// Presents this certificate to etcd. Needs [`with_tls`](Self::with_tls).
    pub fn with_client_certificate(
        mut self,
        certificate_pem: impl Into<Vec<u8>>,
        key_pem: impl Into<Vec<u8>>,
    ) -> Self {
        self.certificate_and_key_pem = Some((certificate_pem.into(), key_pem.into()));
        self
    }

    /// Logs in as an etcd user, whenever the cluster has authentication enabled.
    ///
    /// The user needs read and write on the prefix. With read alone, a node can follow an existing
    /// table, but a [`sync`](super::Node::sync) may read all of it.
    pub fn with_credentials(
        mut self,
        user: impl Into<String>,
        password: impl Into<String>,
    ) -> Self {
        self.user_and_password = Some((user.into(), password.into()));
        self
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let in_range = |wait: Duration| !wait.is_zero() && wait <= LONGEST_WAIT;
        let wants_tls = self.certificate_and_key_pem.is_some()
            || self.endpoints.iter().any(|url| url.starts_with("https://"));
        // The TLS library would accept a file's name here, and then blame etcd's certificate.
        let trusts_nobody = |pem| !String::from_utf8_lossy(pem).contains("BEGIN CERTIFICATE");
        let reason = if self.endpoints.is_empty() {
            "there are no endpoints".into()
        } else if self.prefix.is_empty() {
            "the prefix is empty".into()
        } else if !in_range(self.timeout) {
            "the timeout must be above zero and at most a year".into()
        } else if !in_range(self.lease_ttl) {
            "the lease TTL must be above zero and at most a year".into()
        } else if self.max_txn_ops < FEWEST_TXN_OPS {
            format!("a transaction must allow at least {FEWEST_TXN_OPS} operations")
        } else if wants_tls && self.authority_pem.is_none() {
            "TLS needs a certificate authority: call `with_tls`".into()
        } else if self.authority_pem.as_deref().is_some_and(trusts_nobody) {
            "`with_tls` takes PEM text, and this holds no certificate".into()
        } else {
            return Ok(());
        };
        Err(Error::InvalidOptions { reason })
    }

    pub(super) fn restore_window(&self) -> Duration {
        self.restore_window.unwrap_or(self.lease_ttl.saturating_mul(TTLS_TO_RESTORE))
    }

    /// Holds one write to the limit on the bindings that it changes.
    pub(super) fn check_changes(&self, needed: usize) -> Result<(), Error> {
        let limit = MOST_CHANGES.max(self.max_txn_ops);
        if needed > limit { Err(Error::TooManyOperations { needed, limit }) } else { Ok(()) }
    }

    /// Holds the lengths of transactions that lie one inside another to `--max-txn-ops`.
    pub(super) fn check_width(&self, needed: usize) -> Result<(), Error> {
        let limit = self.max_txn_ops;
        if needed > limit { Err(Error::TooManyOperations { needed, limit }) } else { Ok(()) }
    }

    /// Holds operations of this size to `--max-request-bytes`. It allows for etcd's header, and for
    /// four mentions of the keys that are not bindings.
    pub(super) fn check_bytes(&self, bytes: usize) -> Result<(), Error> {
        let (needed, limit) = (bytes + 768 + 4 * self.prefix.len(), self.max_request_bytes);
        if needed > limit { Err(Error::TooManyBytes { needed, limit }) } else { Ok(()) }
    }
}

/// The same configuration in another dialect, whose defaults replace those of its own.
fn in_dialect(mut config: Config, dialect: Dialect) -> Config {
    fn keep_choice<T: PartialEq>(setting: T, old_default: T, new_default: T) -> T {
        if setting == old_default { new_default } else { setting }
    }
    let (own, old) = (config.clone(), Config::new(config.dialect()));
    config.syntax = Config::new(dialect).syntax;
    let new = &mut config.syntax;
    new.max_bytes = keep_choice(own.syntax.max_bytes, old.syntax.max_bytes, new.max_bytes);
    new.max_words = keep_choice(own.syntax.max_words, old.syntax.max_words, new.max_words);
    new.wildcards_in_keys = keep_choice(
        own.syntax.wildcards_in_keys,
        old.syntax.wildcards_in_keys,
        new.wildcards_in_keys,
    );
    if own.symbols() == old.symbols() {
        return config;
    }
    let (separator, one, many) = own.symbols();
    config.with_symbols(separator, one, many).expect("every dialect accepts the same symbols")
}

/// Leaves out the password and the private key.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user_and_password.as_ref().map(|(user, _)| user);
        f.debug_struct("Options")
            .field("endpoints", &self.endpoints)
            .field("prefix", &self.prefix)
            .field("config", &self.config)
            .field("timeout", &self.timeout)
            .field("lease_ttl", &self.lease_ttl)
            .field("restore", &self.restores)
            .field("restore_window", &self.restore_window())
            .field("max_staleness", &self.max_staleness)
            .field("max_txn_ops", &self.max_txn_ops)
            .field("max_request_bytes", &self.max_request_bytes)
            .field("tls", &self.authority_pem.is_some())
            .field("user", &user)
            .finish_non_exhaustive()
    }
}
