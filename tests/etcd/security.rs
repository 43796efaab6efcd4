//! TLS and credentials.

use std::process::Command;

use etcd_client::{
    Certificate, Client, ConnectOptions, Identity, LeaseTimeToLiveOptions, TlsOptions,
};
use tempfile::TempDir;
use topicswap::etcd::{Error, Lifetime};

use super::cluster::Cluster;
use super::relay::{Link, Relay};
use super::support::*;

const QUICK_LOGINS: &str = "--bcrypt-cost=4";
const FILES: [&str; 3] = ["ca.pem", "leaf.pem", "leaf.key"];

/// A certificate authority, and a certificate from it that suits a loopback server or a client.
struct Authority(TempDir);

impl Authority {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for arguments in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let output = Command::new("openssl")
                .current_dir(&directory)
                .args(request.split(' ').chain(arguments.split(' ')))
                .output()
                .expect("cannot run `openssl`; install it with `apt-get install openssl`");
            assert!(output.status.success(), "{output:?}");
        }
        Self(directory)
    }

    fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.path(file)).unwrap()
    }

    /// A member that asks its clients for a certificate.
    async fn start_cluster(&self) -> Cluster {
        let [ca, leaf, key] = FILES;
        let flags = [
            QUICK_LOGINS,
            "--client-cert-auth",
            &format!("--trusted-ca-file={}", self.path(ca)),
            &format!("--cert-file={}", self.path(leaf)),
            &format!("--key-file={}", self.path(key)),
        ];
        let tls = TlsOptions::new()
            .ca_certificate(Certificate::from_pem(self.read(ca)))
            .identity(Identity::from_pem(self.read(leaf), self.read(key)));
        Cluster::start_with(1, &flags, Some(tls)).await
    }
}

#[tokio::test]
async fn tls_checks_the_server_and_presents_a_client_certificate() {
    let (ours, other) = (Authority::new(), Authority::new());
    let [ca, leaf, key] = FILES;
    let cluster = ours.start_cluster().await;
    let bare = format!("127.0.0.1:{}", cluster.port(0));
    let trusting = |authority: &Authority| options([&bare]).with_tls(authority.read(ca));

    for endpoint in [&bare, &cluster.endpoint(0)] {
        let complete = options([endpoint])
            .with_tls(ours.read(ca))
            .with_client_certificate(ours.read(leaf), ours.read(key));
        let node = Node::join(complete).await.unwrap();
        node.bind("a", endpoint).await.unwrap();
        assert!(routed(&node, "a").contains(endpoint));
    }

    let hopeless = [
        trusting(&other).with_client_certificate(ours.read(leaf), ours.read(key)),
        trusting(&ours).with_client_certificate(other.read(leaf), other.read(key)),
        trusting(&ours),
        options([&bare]),
    ];
    let joins = hopeless.map(|options| Node::join(options.with_timeout(SHORT_TIMEOUT)));
    let errors = futures::future::join_all(joins).await.into_iter();
    let errors: Vec<_> = errors.map(Result::unwrap_err).collect();
    for error in &errors {
        assert!(matches!(error, Error::Unavailable { .. }), "{error}");
    }
    assert!(errors[0].to_string().contains("invalid peer certificate"));

    for unusable in [
        trusting(&ours).with_client_certificate(ours.read(leaf), "not a key"),
        options([format!("http://{bare}")]).with_tls(ours.read(ca)),
    ] {
        let error = Node::join(unusable).await.unwrap_err();
        assert!(matches!(error, Error::InvalidOptions { .. }), "{error}");
    }
}

/// A member with the users `writer` and `reader`, whose rights end at the prefix.
async fn cluster_with_users() -> Cluster {
    let cluster = Cluster::start_with(1, &[QUICK_LOGINS], None).await;
    cluster.enable_authentication(PREFIX).await;
    cluster
}

async fn log_in(client: &mut Client, user: &str) {
    client.update_user(Some((user.into(), "hunter2".into()))).await.unwrap();
}

#[tokio::test]
async fn credentials_are_checked_and_outlast_their_token() {
    let cluster = cluster_with_users().await;
    let anonymous = options([cluster.endpoint(0)]);
    for (options, reason) in [
        (anonymous.clone(), "user name is empty"),
        (anonymous.clone().with_credentials("writer", "wrong"), "invalid user ID or password"),
    ] {
        let error = Node::join(options).await.unwrap_err();
        assert!(matches!(error, Error::Refused { .. }), "{error}");
        assert!(error.to_string().contains(reason), "{error}");
    }

    let node = Node::join(anonymous.with_credentials("writer", "hunter2")).await;
    let node = node.unwrap();
    assert!(!format!("{node:?}").contains("hunter2"));
    node.bind_with("a", "q", "", Lifetime::Leased).await.unwrap();
    // Setting a password, even the same one, ends the user's tokens.
    let root = Some(ConnectOptions::new().with_user("root", "hunter2"));
    let mut root = Client::connect([cluster.endpoint(0)], root).await.unwrap();
    root.user_change_password("writer", "hunter2").await.unwrap();
    assert_eq!(node.unbind_all("q").await.unwrap().removed(), 1);
    node.leave().await.unwrap();
}

#[tokio::test]
async fn a_user_who_may_only_read_follows_the_table_and_catches_up() {
    let cluster = cluster_with_users().await;
    let relay = Relay::to(cluster.port(0)).await;
    let writer = options([cluster.endpoint(0)]).with_credentials("writer", "hunter2");
    let writer = Node::join(writer).await.unwrap();
    let reader = options([&relay.endpoint]).with_credentials("reader", "hunter2");
    let reader = Node::join(reader).await.unwrap();

    for lifetime in [Lifetime::Durable, Lifetime::Leased] {
        let error = reader.bind_with("a", "q", "", lifetime).await.unwrap_err();
        assert_eq!(error.to_string(), "etcd refused the request: etcdserver: permission denied");
    }
    writer.bind("a", "first").await.unwrap();
    eventually("the reader follows", || reader.has_match("a").unwrap()).await;
    // Older etcds do not check the permissions of a nested transaction.
    for outcome in [reader.bind("a", "q").await, reader.unbind_all("first").await] {
        assert!(matches!(outcome, Err(Error::Refused { .. })), "{outcome:?}");
    }

    relay.set(Link::Cut);
    eventually("the reader is stale", || reader.status().is_stale()).await;
    writer.bind("a", "second").await.unwrap();
    relay.set(Link::Open);
    eventually("the reader is current", || !reader.status().is_stale()).await;
    assert_eq!(routed(&reader, "a"), ["first", "second"]);

    // A sync cannot write its proof, and the store's latest revision has no event under the prefix.
    let mut root = cluster.client(0).await;
    log_in(&mut root, "root").await;
    writer.bind("a", "third").await.unwrap();
    root.put("/elsewhere", "", None).await.unwrap();
    reader.sync().await.unwrap();
    assert_eq!(routed(&reader, "a"), ["first", "second", "third"]);
}

#[tokio::test]
async fn a_node_logs_in_again_when_a_new_user_outdates_its_jwt() {
    let keys = Authority::new();
    // Older etcds read only the traditional form of a key.
    let key = keys.path("jwt.key");
    let convert = ["ec", "-in", &keys.path("leaf.key"), "-out", &key];
    assert!(Command::new("openssl").args(convert).output().unwrap().status.success());
    let jwt = format!("--auth-token=jwt,priv-key={key},sign-method=ES256");
    let cluster = Cluster::start_with(1, &[QUICK_LOGINS, &jwt], None).await;
    let mut root = cluster.enable_authentication(PREFIX).await;
    let options = options([cluster.endpoint(0)]).with_credentials("writer", "hunter2");
    let node = Node::join(options).await.unwrap();
    let mut add_user = async |name: &str| {
        log_in(&mut root, "root").await;
        root.user_add(name, "", None).await.unwrap();
    };
    let watched = node.clone();
    let observer = Observer::start(&node, move |_| assert_eq!(watched.status().cause(), None));

    add_user("before a bind").await;
    let binds = (0..10).map(|n| node.bind("a", n.to_string()));
    futures::future::try_join_all(binds).await.unwrap();
    add_user("before a lease").await;
    node.bind_with("a", "leased", "", Lifetime::Leased).await.unwrap();
    add_user("before a sync").await;
    node.sync().await.unwrap();
    assert_eq!(routed(&node, "a").len(), 11);
    observer.finish();
    add_user("before leaving").await;
    node.leave().await.unwrap();
}

#[tokio::test]
async fn a_node_with_credentials_works_while_authentication_goes_on_and_off() {
    let authority = Authority::new();
    let [ca, leaf, key] = FILES.map(|file| authority.read(file));
    for has_certificate in [false, true] {
        let cluster = match has_certificate {
            true => authority.start_cluster().await,
            false => Cluster::start_with(1, &[QUICK_LOGINS], None).await,
        };
        let mut options = options([cluster.endpoint(0)]).with_credentials("writer", "hunter2");
        if has_certificate {
            options = options.with_tls(&*ca).with_client_certificate(&*leaf, &*key);
        }
        let node = Node::join(options).await.unwrap();

        node.bind_with("a", "1 before", "", Lifetime::Leased).await.unwrap();
        let mut root = cluster.enable_authentication(PREFIX).await;
        node.bind_with("a", "2 during", "", Lifetime::Leased).await.unwrap();
        root.auth_disable().await.unwrap();
        node.bind_with("a", "3 after", "", Lifetime::Leased).await.unwrap();
        assert_eq!(routed(&node, "a"), ["1 before", "2 during", "3 after"]);
    }
}

#[tokio::test]
async fn a_join_tries_every_endpoint_before_it_takes_a_refusal() {
    let (refusing, open) = tokio::join!(cluster_with_users(), Cluster::start(1));
    let node = Node::join(options([refusing.endpoint(0), open.endpoint(0)])).await.unwrap();
    node.bind("a", "q").await.unwrap();
    assert_eq!(routed(&join(&open, 0).await, "a"), ["q"]);
}

/// etcd refuses a watch inside its stream, not with the status that other requests get.
#[tokio::test]
async fn a_node_logs_in_again_when_its_token_expires_during_a_load() {
    let cluster = Cluster::start_with(1, &[QUICK_LOGINS, "--auth-token-ttl=1"], None).await;
    bind_numbered(&join(&cluster, 0).await, 0..4, "q", &"v".repeat(100_000), Lifetime::Durable)
        .await;
    cluster.enable_authentication(PREFIX).await;
    let relay = Relay::to(cluster.port(0)).await;
    // Four seconds for the table. etcd looks for expired tokens once a second.
    relay.set(Link::Slow(100_000));

    let node = Node::join(options([&relay.endpoint]).with_credentials("writer", "hunter2")).await;
    let node = node.unwrap();
    let watched = node.clone();
    let observer = Observer::start(&node, move |_| assert_eq!(watched.status().cause(), None));
    node.bind("after", "q").await.unwrap();
    assert_eq!(node.snapshot().len(), 5);
    observer.finish();
}

/// For any user but root, etcd checks every key of a lease at each put on that lease, and applies
/// nothing else meanwhile.
#[tokio::test]
async fn a_lease_has_one_key_however_many_bindings_are_leased() {
    let cluster = Cluster::start_with(1, &[QUICK_LOGINS], None).await;
    let mut root = cluster.enable_authentication(PREFIX).await;
    let options = options([cluster.endpoint(0)]).with_credentials("writer", "hunter2");
    let node = Node::join(options).await.unwrap();
    bind_numbered(&node, 0..3000, "old", "", Lifetime::Leased).await;
    node.transfer("old", "new").await.unwrap();

    for _ in ["at first", "once restored"] {
        let leases = root.leases().await.unwrap();
        let [lease] = leases.leases() else { panic!("not one lease") };
        let with_keys = Some(LeaseTimeToLiveOptions::new().with_keys());
        assert_eq!(root.lease_time_to_live(lease.id(), with_keys).await.unwrap().keys().len(), 1);
        root.lease_revoke(lease.id()).await.unwrap();
        insist(|| node.sync()).await;
        assert_eq!(node.snapshot().len(), 3000);
    }
    node.leave().await.unwrap();
    assert_eq!(root.leases().await.unwrap().leases().len(), 0);
}
