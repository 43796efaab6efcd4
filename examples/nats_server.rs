//! A small server for core NATS, with a [`Router`] as its only shared state.
//!
//! ```text
//! cargo run --example nats_server [ADDRESS]      # 127.0.0.1:4222 by default
//! ```
//!
//! Each subscription is a destination: bound to its subject, or joined to its queue group there.
//! Publishing never waits for a subscriber's socket, nor for anyone who subscribes or leaves.
//! A silent client is sent `PING`. Its queue groups pass it over once it misses one, and after a
//! minute it is disconnected. There are no headers, accounts or TLS, so it listens only on loopback.

use std::collections::HashMap;
use std::error::Error;
use std::hash::{Hash, Hasher};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, mem, ptr};

use smallvec::SmallVec;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};
use topicswap::{Batch, Config, Dialect, Router};

pub const MAX_LINE: u64 = 4096;
pub const MAX_PAYLOAD: usize = 1 << 20;
/// Bytes that may wait for one client, behind those being written. Past this it is disconnected.
pub const MAX_UNSENT: usize = 8 << 20;
/// For each connection.
pub const MAX_SUBSCRIPTIONS: usize = 1 << 16;
/// A client that has been silent for this long is sent `PING`, and again after each such time.
pub const PING_INTERVAL: Duration = Duration::from_secs(5);
/// A client that leaves so many unanswered is disconnected.
pub const MAX_PINGS_OUT: u64 = 12;

/// The limits leave room for anything that fits in a line.
pub const CONFIG: Config =
    Config::new(Dialect::Nats).with_max_bytes(2 * MAX_LINE as u16).with_max_words(MAX_LINE as u16);
/// What a pedantic client may publish to without a complaint.
const PEDANTIC: Config = CONFIG.with_wildcards_in_keys(false);

pub type Index = Router<Arc<Subscription>>;

/// A client's own name for a subscription. Like a subject, it is any bytes and need not be text.
type Sid = Box<[u8]>;

/// The reason for ending a connection, which its client is told.
type Fatal = Box<dyn Error + Send + Sync>;

#[tokio::main]
async fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:4222".into());
    let listener = TcpListener::bind(on_loopback(&address)?).await?;
    println!("listening on {}", listener.local_addr()?);
    serve(listener, Index::with_config(CONFIG), PING_INTERVAL).await;
    Ok(())
}

pub fn on_loopback(address: &str) -> io::Result<SocketAddr> {
    let found = address.to_socket_addrs()?.find(|it| it.ip().is_loopback());
    found.ok_or_else(|| io::Error::other("anyone may connect, so only loopback is allowed"))
}

pub async fn serve(listener: TcpListener, index: Index, ping_interval: Duration) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(attend(stream, index.clone(), ping_interval))),
            Err(error) => {
                eprintln!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// What other connections may do to this one.
struct Client {
    /// `None` once the client has been too slow, so that no message gets through behind the gap.
    unsent: Mutex<Option<Vec<u8>>>,
    has_unsent: Notify,
    too_slow: Notify,
    /// How many ping intervals have ended since the client last said anything.
    silence: AtomicU64,
    /// The ids of subscriptions that have had their last message.
    spent: mpsc::UnboundedSender<Sid>,
}

impl Client {
    fn say(&self, line: &str) {
        self.send(&[line.as_bytes(), b"\r\n"]);
    }

    /// Queues one frame, which comes in parts. Says no if the client is too slow.
    fn send(&self, parts: &[&[u8]]) -> bool {
        let length = parts.iter().map(|part| part.len()).sum::<usize>();
        let mut unsent = self.unsent.lock().unwrap();
        let Some(bytes) = unsent.as_mut().filter(|bytes| bytes.len() + length <= MAX_UNSENT) else {
            *unsent = None;
            self.too_slow.notify_one();
            return false;
        };
        let was_empty = bytes.is_empty();
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        drop(unsent);
        if was_empty {
            self.has_unsent.notify_one();
        }
        true
    }

    fn is_too_slow(&self) -> bool {
        self.unsent.lock().unwrap().is_none()
    }

    /// The first interval to end was only partly silent. The second ends with a `PING`, and the
    /// third is the time to answer it.
    fn has_missed_a_ping(&self) -> bool {
        self.silence.load(Relaxed) >= 3
    }

    /// Pings the client while it is silent, and ends once it must be taken for dead.
    async fn watch(&self, interval: Duration) -> Fatal {
        loop {
            sleep(interval).await;
            match self.silence.fetch_add(1, Relaxed) {
                0 => {}
                1..=MAX_PINGS_OUT => self.say("PING"),
                _ => return "Stale Connection".into(),
            }
        }
    }

    fn take_unsent(&self) -> Vec<u8> {
        self.unsent.lock().unwrap().as_mut().map(mem::take).unwrap_or_default()
    }
}

/// It equals only itself, since a client may subscribe to one subject several times.
pub struct Subscription {
    client: Arc<Client>,
    sid: Sid,
    offered: AtomicU64,
    /// How many messages it wants in all; `UNSUB` lowers this.
    limit: AtomicU64,
}

impl Subscription {
    /// Counts a message, and says whether it is wanted.
    fn take_one(&self) -> bool {
        let (offered, limit) = (self.offered.fetch_add(1, Relaxed) + 1, self.limit.load(Relaxed));
        if offered >= limit {
            let _ = self.client.spent.send(self.sid.clone());
        }
        offered <= limit
    }

    fn is_spent(&self) -> bool {
        self.offered.load(Relaxed) >= self.limit.load(Relaxed)
    }
}

impl PartialEq for Subscription {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Subscription {}

impl Hash for Subscription {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}

/// One connection, from greeting to clean-up.
async fn attend(stream: TcpStream, index: Index, ping_interval: Duration) {
    let Ok(address) = stream.local_addr() else { return };
    let _ = stream.set_nodelay(true);
    let (input, output) = stream.into_split();
    let (spent, spent_sids) = mpsc::unbounded_channel();
    let (unsent, has_unsent) = (Mutex::new(Some(Vec::new())), Notify::new());
    let (too_slow, silence) = (Notify::new(), AtomicU64::new(0));
    let client = Arc::new(Client { unsent, has_unsent, too_slow, silence, spent });
    client.say(&format!("INFO {}", info(address)));

    let mut session = Session {
        index,
        client: client.clone(),
        input: BufReader::new(input),
        subscriptions: HashMap::new(),
        spent_sids,
        changes: Batch::new(),
        // The protocol's defaults, which hold until `CONNECT` says otherwise.
        verbose: true,
        pedantic: true,
        echo: true,
    };
    let closing = Notify::new();
    let mut write = Box::pin(write_frames(&client, &closing, output));
    let run = async {
        tokio::select! {
            ended = session.run() => ended,
            stale = client.watch(ping_interval) => Err(stale),
        }
    };
    tokio::select! {
        ended = run => {
            if let Err(reason) = ended {
                client.say(&format!("-ERR '{reason}'"));
            }
            closing.notify_one();
            // The client may not take its last frames.
            let _ = timeout(Duration::from_secs(1), &mut write).await;
        }
        _ = &mut write => {}
        () = client.too_slow.notified() => {}
    }
    drop(write);

    session.subscriptions.drain().for_each(|(_, ended)| session.changes.unbind_all(ended));
    session.apply_changes().await.expect("no limit refuses a batch that leaves no more bindings");
}

/// Every field that the protocol requires. Clients choose features by `version`, `proto` and `headers`.
fn info(address: SocketAddr) -> serde_json::Value {
    serde_json::json!({
        "server_id": format!("topicswap-{}-{}", std::process::id(), address.port()),
        "server_name": "topicswap", "version": "2.0.0", "go": "none", "proto": 1, "headers": false,
        "host": address.ip().to_string(), "port": address.port(), "max_payload": MAX_PAYLOAD,
    })
}

async fn write_frames(
    client: &Client,
    closing: &Notify,
    mut output: OwnedWriteHalf,
) -> io::Result<()> {
    loop {
        let is_last = tokio::select! {
            () = client.has_unsent.notified() => false,
            () = closing.notified() => true,
        };
        output.write_all(&client.take_unsent()).await?;
        if is_last {
            return output.shutdown().await;
        }
    }
}

fn is_blank(byte: &u8) -> bool {
    b" \t\r\n".contains(byte)
}

/// The reading half of a connection.
struct Session {
    index: Index,
    client: Arc<Client>,
    input: BufReader<OwnedReadHalf>,
    subscriptions: HashMap<Sid, Arc<Subscription>>,
    spent_sids: mpsc::UnboundedReceiver<Sid>,
    /// What the index has yet to hear. A run of `SUB`s and `UNSUB`s that arrive together is one commit.
    changes: Batch<Arc<Subscription>>,
    verbose: bool,
    pedantic: bool,
    echo: bool,
}

impl Session {
    async fn run(&mut self) -> Result<(), Fatal> {
        let (mut line, mut body) = (Vec::new(), Vec::new());
        loop {
            if !self.input.buffer().contains(&b'\n') {
                self.wait_for_input().await?;
            }
            line.clear();
            let length = (&mut self.input).take(MAX_LINE).read_until(b'\n', &mut line).await?;
            if !line.ends_with(b"\n") {
                let too_long = length as u64 == MAX_LINE;
                return if too_long { Err("Maximum Control Line Exceeded".into()) } else { Ok(()) };
            }
            self.client.silence.store(0, Relaxed);
            let verb_end = line.iter().position(is_blank).unwrap_or(length);
            line[..verb_end].make_ascii_uppercase();
            let (verb, rest) = line.split_at(verb_end);
            // The client must find its earlier commands in force: a `PONG`, above all, tells it
            // that every publisher sees its subscriptions.
            if !matches!(verb, b"SUB" | b"UNSUB") {
                self.apply_changes().await?;
            }
            let arguments: SmallVec<[_; 4]> =
                rest.split(is_blank).filter(|word| !word.is_empty()).collect();
            let accepted = match (verb, &arguments[..]) {
                (b"PING", []) => {
                    self.client.say("PONG");
                    continue;
                }
                (b"PONG", []) => continue,
                (b"CONNECT", _) => self.connect(rest)?,
                (b"SUB", [subject, sid]) => self.subscribe(subject, None, sid)?,
                (b"SUB", [subject, group, sid]) => self.subscribe(subject, Some(group), sid)?,
                (b"UNSUB", [sid]) => self.unsubscribe(sid, 0),
                (b"UNSUB", [sid, limit]) => self.unsubscribe(sid, str::from_utf8(limit)?.parse()?),
                // Subscribers get the size as it was written, and `parse` alone would allow a sign.
                (b"PUB", [subject, reply @ .., size])
                    if reply.len() <= 1 && !size.starts_with(b"+") =>
                {
                    self.read_body(str::from_utf8(size)?.parse()?, &mut body).await?;
                    self.publish(subject, reply.first().copied(), size, &body);
                    true
                }
                _ => return Err("Unknown Protocol Operation".into()),
            };
            if !accepted {
                self.client.say("-ERR 'Invalid Subject'");
            } else if self.verbose {
                self.apply_changes().await?;
                self.client.say("+OK");
            }
        }
    }

    /// Brings the index up to date, and keeps it so until the client says more.
    async fn wait_for_input(&mut self) -> Result<(), Fatal> {
        loop {
            self.apply_changes().await?;
            tokio::select! {
                biased;
                Some(sid) = self.spent_sids.recv() => self.remove_if_spent(&sid),
                input = self.input.fill_buf() => return Ok(input.map(drop)?),
            }
        }
    }

    /// Ends once every publisher sees the changes. `commit_async` blocks no thread meanwhile.
    async fn apply_changes(&mut self) -> Result<(), topicswap::Error> {
        if !self.changes.is_empty() {
            // A cancelled commit may or may not be applied, so the clean-up needs the batch again.
            self.index.commit_async(self.changes.clone()).await?;
            self.changes = Batch::new();
        }
        Ok(())
    }

    fn connect(&mut self, options: &[u8]) -> Result<bool, Fatal> {
        let options: serde_json::Value = serde_json::from_slice(options)?;
        self.verbose = options["verbose"] != false;
        self.pedantic = options["pedantic"] != false;
        self.echo = options["echo"] != false;
        Ok(true)
    }

    fn subscribe(
        &mut self,
        subject: &[u8],
        group: Option<&[u8]>,
        sid: &[u8],
    ) -> Result<bool, Fatal> {
        if self.index.config().check_pattern(subject).is_err() {
            return Ok(false);
        }
        self.remove_if_spent(sid);
        if self.subscriptions.contains_key(sid) {
            return Ok(true);
        }
        if self.subscriptions.len() == MAX_SUBSCRIPTIONS {
            return Err("Maximum Subscriptions Exceeded".into());
        }
        let subscription = Arc::new(Subscription {
            client: self.client.clone(),
            sid: sid.into(),
            offered: 0.into(),
            limit: u64::MAX.into(),
        });
        // A group's name must be text. A character for each byte keeps different names apart.
        match group.map(|name| name.iter().copied().map(char::from).collect::<String>()) {
            Some(group) => self.changes.join(subject, group, subscription.clone(), ()),
            None => self.changes.bind(subject, subscription.clone()),
        }
        self.subscriptions.insert(sid.into(), subscription);
        Ok(true)
    }

    fn unsubscribe(&mut self, sid: &[u8], limit: u64) -> bool {
        if let Some(subscription) = self.subscriptions.get(sid) {
            subscription.limit.store(limit, Relaxed);
        }
        self.remove_if_spent(sid);
        true
    }

    fn remove_if_spent(&mut self, sid: &[u8]) {
        if self.subscriptions.get(sid).is_some_and(|known| known.is_spent())
            && let Some(spent) = self.subscriptions.remove(sid)
        {
            self.changes.unbind_all(spent);
        }
    }

    /// Reads a payload and the line end after it.
    async fn read_body(&mut self, size: usize, body: &mut Vec<u8>) -> Result<(), Fatal> {
        if size > MAX_PAYLOAD {
            return Err("Maximum Payload Violation".into());
        }
        body.resize(size + 2, 0);
        self.input.read_exact(body).await?;
        if body.ends_with(b"\r\n") { Ok(()) } else { Err("Payload Does Not Match Its Size".into()) }
    }

    /// As in nats-server, a subject with an empty word reaches nobody, and that is no error.
    fn publish(&self, subject: &[u8], reply: Option<&[u8]>, size: &[u8], body: &[u8]) {
        if self.pedantic && PEDANTIC.check_key(subject).is_err() {
            self.client.say("-ERR 'Invalid Publish Subject'");
        }
        let Ok(matches) = self.index.matches(subject) else { return };
        let (reply, gap) = reply.map_or((&[][..], &[][..]), |reply| (reply, b" "));
        let listens = |to: &Subscription| self.echo || !Arc::ptr_eq(&to.client, &self.client);
        let deliver = |to: &Subscription| {
            let frame = [b"MSG ", subject, b" ", &to.sid, b" ", reply, gap, size, b"\r\n", body];
            listens(to) && to.take_one() && to.client.send(&frame)
        };
        for binding in &matches {
            deliver(binding.destination());
        }
        // `route` would choose a member of each queue group, but that one might decline. Even one
        // chosen here may lose its last message to another publisher, and is then passed over.
        let is_ready =
            |to: &Subscription| listens(to) && !to.is_spent() && !to.client.is_too_slow();
        let is_alive = |to: &Subscription| is_ready(to) && !to.client.has_missed_a_ping();
        for group in matches.groups() {
            let choose = || {
                let alive = group.choose(|member| is_alive(member.destination()));
                alive.or_else(|| group.choose(|member| is_ready(member.destination())))
            };
            while choose().is_some_and(|member| !deliver(member.destination())) {}
        }
    }
}
