//! A small server for MQTT 3.1.1, with persistent sessions, retained messages, shared subscriptions
//! and access rules.
//!
//! ```text
//! cargo run --example mqtt_server [ADDRESS [RULES]]      # 127.0.0.1:1883, and no rules, by default
//! ```
//!
//! Every question about topics goes to a router: see [`broker`] for subscriptions and retained
//! messages, and [`access`] for the rules, of which `rules.acl` is a sample. The rest is the
//! protocol: a [`connection`] reads packets from the [`wire`], and holds a [`session`] until the
//! next connection's [`takeover`].
//!
//! Where the protocol leaves a choice:
//!
//! - Sessions are kept in memory, for a day after their client leaves. With rules, another user who
//!   takes over a client id gets a new session.
//! - Up to 4,096 messages wait for a client; those of QoS 0 only while it is online. Past that the
//!   publisher waits, unacknowledged. If the client is offline, or makes no room in five seconds, its
//!   session ends. So no session that goes on has missed a message, and `CONNACK` tells of one that ended.
//! - A message to `$SYS/` or `$share/`, or one that the rules forbid, is acknowledged and dropped.
//!
//! There is no TLS and a user's name is taken on trust, so it listens only on loopback.

pub mod access;
pub mod broker;
pub mod connection;
pub mod session;
pub mod takeover;
pub mod wire;

use std::net::{SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use access::Rules;
use broker::Broker;
use tokio::net::TcpListener;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[tokio::main]
async fn main() -> ExitCode {
    let Err(failure) = start().await else { return ExitCode::SUCCESS };
    eprintln!("{failure}");
    ExitCode::FAILURE
}

async fn start() -> Result<(), Failure> {
    let address = env::args().nth(1).unwrap_or_else(|| "127.0.0.1:1883".into());
    let read = |path: &str| Rules::parse(&fs::read_to_string(path)?);
    let rules = match env::args().nth(2) {
        Some(path) => Some(read(&path).map_err(|error| format!("{path}: {error}"))?),
        None => None,
    };
    let listener = TcpListener::bind(on_loopback(&address)?).await?;
    println!("listening on {}", listener.local_addr()?);
    serve(listener, Arc::new(Broker::new(rules))).await;
    Ok(())
}

pub fn on_loopback(address: &str) -> Result<SocketAddr, Failure> {
    let found = address.to_socket_addrs()?.find(|it| it.ip().is_loopback());
    Ok(found.ok_or("no password is checked, so only loopback is allowed")?)
}

pub async fn serve(listener: TcpListener, broker: Arc<Broker>) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let broker = broker.clone();
                tokio::spawn(async move {
                    if let Err(failure) = connection::attend(stream, &broker).await {
                        eprintln!("{peer}: {failure}");
                    }
                });
            }
            Err(error) => {
                eprintln!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
