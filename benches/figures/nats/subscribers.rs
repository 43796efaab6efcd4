//! The connections that hold the table. One thread reads them all, and counts and times deliveries.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::connection::{Connection, PATIENCE};

/// The most that the example allows.
const SUBSCRIPTIONS_PER_CONNECTION: usize = 1_000;
/// The payload of a message that is counted and not timed.
pub const UNTIMED: u64 = 0;

#[derive(Clone)]
pub struct Subscribers(Arc<Shared>);

struct Shared {
    /// A payload is the time at which its message was due, in nanoseconds from this.
    epoch: Instant,
    received: Mutex<Received>,
    enough_received: Condvar,
}

#[derive(Default)]
struct Received {
    count: u64,
    /// The count at which to wake the publisher.
    awaited: u64,
    latencies: Vec<Duration>,
}

impl Subscribers {
    pub fn subscribe(address: SocketAddr, patterns: &[String]) -> io::Result<Self> {
        let (received, enough_received) = Default::default();
        let shared = Shared { epoch: Instant::now(), received, enough_received };
        let subscribers = Self(Arc::new(shared));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut readers = JoinSet::new();
        for patterns in patterns.chunks(SUBSCRIPTIONS_PER_CONNECTION) {
            let (mut connection, mut commands) = (Connection::open(address)?, Vec::new());
            for (id, pattern) in patterns.iter().enumerate() {
                write!(commands, "SUB {pattern} {id}\r\n")?;
            }
            connection.send_and_confirm(&commands)?;
            readers.spawn_on(subscribers.clone().read(connection.into_stream()), runtime.handle());
        }
        // Ends with the server. A connection that fails sooner shows as deliveries that never come.
        thread::spawn(move || runtime.block_on(readers.join_all()));
        Ok(subscribers)
    }

    pub fn payload_for(&self, due: Instant) -> u64 {
        (due - self.0.epoch).as_nanos() as u64
    }

    /// Waits for this many deliveries in all, and returns how many there have been.
    pub fn wait_for(&self, count: u64) -> io::Result<u64> {
        let mut received = self.0.received.lock();
        received.awaited = count;
        self.0.enough_received.wait_while_for(&mut received, |it| it.count < count, PATIENCE);
        match count.saturating_sub(received.count) {
            0 => Ok(received.count),
            missing => Err(io::Error::other(format!("{missing} deliveries never came"))),
        }
    }

    /// The latencies since the last call.
    pub fn take_latencies(&self) -> Vec<Duration> {
        std::mem::take(&mut self.0.received.lock().latencies)
    }

    async fn read(self, stream: std::net::TcpStream) -> io::Result<()> {
        stream.set_nonblocking(true)?;
        let (mut stream, mut line) = (BufReader::new(TcpStream::from_std(stream)?), Vec::new());
        while stream.read_until(b'\n', &mut line).await? > 0 {
            if line == b"PING\r\n" {
                stream.write_all(b"PONG\r\n").await?;
            } else if line[0].is_ascii_digit() {
                let payload = String::from_utf8_lossy(line.trim_ascii_end()).parse();
                self.note_delivery(payload.map_err(io::Error::other)?);
            }
            line.clear();
        }
        Ok(())
    }

    fn note_delivery(&self, payload: u64) {
        let mut received = self.0.received.lock();
        received.count += 1;
        if payload != UNTIMED {
            let latency = self.0.epoch.elapsed().saturating_sub(Duration::from_nanos(payload));
            received.latencies.push(latency);
        }
        if received.count == received.awaited {
            self.0.enough_received.notify_one();
        }
    }
}
