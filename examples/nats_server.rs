//! A small server for core NATS, with a [`Router`] as its only shared state.
//!
//! ```text
//! cargo run --example nats_server [ADDRESS]      # 127.0.0.1:4222 by default
//! ```
//!
//! Each subscription is a destination: bound to its subject, or joined to its queue group there.
//! Publishing never waits for a subscriber's socket, nor for anyone who subscribes or leaves.
//! There are no headers, accounts or TLS, so keep it on loopback.

use std::collections::HashMap;
use std::error::Error;
use std::hash::{Hash, Hasher};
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

/// JetStream clients publish to subjects such as `$JS.API.CONSUMER.CREATE.S.C.orders.*`.
pub const CONFIG: Config = Config::new(Dialect::Nats).with_wildcards_in_keys(true);

pub type Index = Router<Arc<Subscription>>;

/// The reason for ending a connection, which its client is told.
type Fatal = Box<dyn Error + Send + Sync>;

#[tokio::main]
async fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:4222".into());
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    serve(listener, Index::with_config(CONFIG)).await;
    Ok(())
}

pub async fn serve(listener: TcpListener, index: Index) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(attend(stream, index.clone()))),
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
    /// The ids of subscriptions that have had their last message.
    spent: mpsc::UnboundedSender<String>,
}

impl Client {
    fn say(&self, line: &str) {
        self.send(&[line, "\r\n"], &[]);
    }

    /// Queues one frame, whose first line comes in parts. Says no if the client is too slow.
    fn send(&self, head: &[&str], body: &[u8]) -> bool {
        let length = head.iter().map(|part| part.len()).sum::<usize>() + body.len();
        let mut unsent = self.unsent.lock().unwrap();
        let Some(bytes) = unsent.as_mut().filter(|bytes| bytes.len() + length <= MAX_UNSENT) else {
            *unsent = None;
            self.too_slow.notify_one();
            return false;
        };
        let was_empty = bytes.is_empty();
        head.iter().for_each(|part| bytes.extend_from_slice(part.as_bytes()));
        bytes.extend_from_slice(body);
        drop(unsent);
        if was_empty {
            self.has_unsent.notify_one();
        }
        true
    }

    fn take_unsent(&self) -> Vec<u8> {
        self.unsent.lock().unwrap().as_mut().map(mem::take).unwrap_or_default()
    }
}

/// It equals only itself, since a client may subscribe to one subject several times.
pub struct Subscription {
    client: Arc<Client>,
    sid: String,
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
async fn attend(stream: TcpStream, index: Index) {
    let _ = stream.set_nodelay(true);
    let (input, output) = stream.into_split();
    let (spent, spent_sids) = mpsc::unbounded_channel();
    let (unsent, has_unsent) = (Mutex::new(Some(Vec::new())), Notify::new());
    let client = Arc::new(Client { unsent, has_unsent, too_slow: Notify::new(), spent });
    let info = serde_json::json!({
        "server_id": "topicswap", "version": "2.0.0", "proto": 1, "max_payload": MAX_PAYLOAD,
    });
    client.say(&format!("INFO {info}"));

    let mut session = Session {
        index,
        client: client.clone(),
        input: BufReader::new(input),
        subscriptions: HashMap::new(),
        spent_sids,
        changes: Batch::new(),
        verbose: false,
        echo: true,
    };
    let closing = Notify::new();
    let mut write = Box::pin(write_frames(&client, &closing, output));
    tokio::select! {
        ended = session.run() => {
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

/// The reading half of a connection.
struct Session {
    index: Index,
    client: Arc<Client>,
    input: BufReader<OwnedReadHalf>,
    subscriptions: HashMap<String, Arc<Subscription>>,
    spent_sids: mpsc::UnboundedReceiver<String>,
    /// What the index has yet to hear. A run of `SUB`s and `UNSUB`s that arrive together is one commit.
    changes: Batch<Arc<Subscription>>,
    verbose: bool,
    echo: bool,
}

impl Session {
    async fn run(&mut self) -> Result<(), Fatal> {
        let (mut line, mut body) = (String::new(), Vec::new());
        loop {
            if !self.input.buffer().contains(&b'\n') {
                self.wait_for_input().await?;
            }
            line.clear();
            let length = (&mut self.input).take(MAX_LINE).read_line(&mut line).await?;
            if !line.ends_with('\n') {
                let too_long = length as u64 == MAX_LINE;
                return if too_long { Err("Maximum Control Line Exceeded".into()) } else { Ok(()) };
            }
            let verb_end = line.find([' ', '\t', '\r', '\n']).unwrap_or(length);
            line[..verb_end].make_ascii_uppercase();
            let (verb, rest) = line.split_at(verb_end);
            // The client must find its earlier commands in force: a `PONG`, above all, tells it
            // that every publisher sees its subscriptions.
            if !matches!(verb, "SUB" | "UNSUB") {
                self.apply_changes().await?;
            }
            let arguments: SmallVec<[_; 4]> = rest.split_ascii_whitespace().collect();
            let accepted = match (verb, &arguments[..]) {
                ("PING", []) => {
                    self.client.say("PONG");
                    continue;
                }
                ("PONG", []) => continue,
                ("CONNECT", _) => self.connect(rest)?,
                ("SUB", [subject, sid]) => self.subscribe(subject, None, sid)?,
                ("SUB", [subject, group, sid]) => self.subscribe(subject, Some(group), sid)?,
                ("UNSUB", [sid]) => self.unsubscribe(sid, 0),
                ("UNSUB", [sid, limit]) => self.unsubscribe(sid, limit.parse()?),
                // Subscribers get the size as it was written, and `parse` alone would allow a sign.
                ("PUB", [subject, reply @ .., size])
                    if reply.len() <= 1 && !size.starts_with('+') =>
                {
                    self.read_body(size.parse()?, &mut body).await?;
                    self.publish(subject, reply.first().copied(), size, &body)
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

    fn connect(&mut self, options: &str) -> Result<bool, Fatal> {
        let options: serde_json::Value = serde_json::from_str(options)?;
        self.verbose = options["verbose"] != false;
        self.echo = options["echo"] != false;
        Ok(true)
    }

    fn subscribe(&mut self, subject: &str, group: Option<&str>, sid: &str) -> Result<bool, Fatal> {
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
        match group {
            Some(group) => self.changes.join(subject, group, subscription.clone(), ()),
            None => self.changes.bind(subject, subscription.clone()),
        }
        self.subscriptions.insert(sid.into(), subscription);
        Ok(true)
    }

    fn unsubscribe(&mut self, sid: &str, limit: u64) -> bool {
        if let Some(subscription) = self.subscriptions.get(sid) {
            subscription.limit.store(limit, Relaxed);
        }
        self.remove_if_spent(sid);
        true
    }

    fn remove_if_spent(&mut self, sid: &str) {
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

    fn publish(&self, subject: &str, reply: Option<&str>, size: &str, body: &[u8]) -> bool {
        let Ok(matches) = self.index.matches(subject) else { return false };
        let (reply, gap) = reply.map_or(("", ""), |reply| (reply, " "));
        let deliver = |to: &Subscription| {
            let head = ["MSG ", subject, " ", &to.sid, " ", reply, gap, size, "\r\n"];
            (self.echo || !Arc::ptr_eq(&to.client, &self.client))
                && to.take_one()
                && to.client.send(&head, body)
        };
        for binding in &matches {
            deliver(binding.destination());
        }
        // `route` would choose a member of each queue group, but that one may decline. So offer
        // the message to each in turn, from a random one on.
        for group in matches.groups() {
            let first = fastrand::usize(..group.len());
            let members = (first..group.len()).chain(0..first);
            members
                .filter_map(|index| group.get(index))
                .any(|member| deliver(member.destination()));
        }
        true
    }
}
