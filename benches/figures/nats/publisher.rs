//! One connection that publishes, flat out or on a schedule.

use std::io::{self, Write};
use std::iter::Cycle;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{slice, thread};

use super::connection::Connection;
use super::subscribers::{Subscribers, UNTIMED};

const BURST: u32 = 1_000;
/// Flat out, about this many deliveries are on their way at most, so that no subscriber is
/// dropped as too slow.
const WINDOW: u64 = 20_000;
/// A paced publisher sleeps between writes, since spinning would take a core from the server.
const TICKS_PER_SECOND: u32 = 1_000;

pub struct Message {
    pub subject: String,
    /// How many of the table's subscriptions it reaches.
    pub fan_out: u64,
}

pub struct Publisher<'m> {
    connection: Connection,
    messages: Cycle<slice::Iter<'m, Message>>,
    subscribers: Subscribers,
    /// The deliveries that all messages so far must make.
    expected: u64,
}

impl<'m> Publisher<'m> {
    pub fn connect(
        address: SocketAddr,
        messages: &'m [Message],
        subscribers: Subscribers,
    ) -> io::Result<Self> {
        let connection = Connection::open(address)?;
        Ok(Self { connection, messages: messages.iter().cycle(), subscribers, expected: 0 })
    }

    /// Deliveries a second, with the clock running until the last has arrived.
    pub fn flat_out(&mut self, duration: Duration) -> io::Result<f64> {
        let (began, before) = (Instant::now(), self.expected);
        while began.elapsed() < duration {
            self.publish(BURST, UNTIMED)?;
            self.subscribers.wait_for(self.expected.saturating_sub(WINDOW))?;
        }
        self.drain()?;
        Ok((self.expected - before) as f64 / began.elapsed().as_secs_f64())
    }

    /// The median and the p99 of the nanoseconds to each delivery from when its message was due.
    pub fn paced(&mut self, rate: u32, duration: Duration) -> io::Result<[f64; 2]> {
        let (began, tick) = (Instant::now(), Duration::from_secs(1) / TICKS_PER_SECOND);
        for due in
            (1..).map(|ticks| began + tick * ticks).take_while(|&due| due <= began + duration)
        {
            thread::sleep(due - Instant::now());
            self.publish(rate / TICKS_PER_SECOND, self.subscribers.payload_for(due))?;
        }
        self.drain()?;
        let mut times = self.subscribers.take_latencies();
        times.sort();
        Ok([50, 99].map(|percent| times[times.len() * percent / 100].as_nanos() as f64))
    }

    fn publish(&mut self, count: u32, payload: u64) -> io::Result<()> {
        let (mut commands, payload) = (Vec::new(), format!("{payload:016}"));
        for message in self.messages.by_ref().take(count as usize) {
            write!(commands, "PUB {} {}\r\n{payload}\r\n", message.subject, payload.len())?;
            self.expected += message.fan_out;
        }
        self.connection.send(&commands)
    }

    fn drain(&mut self) -> io::Result<()> {
        self.connection.send_and_confirm(b"")?;
        match self.subscribers.wait_for(self.expected)? - self.expected {
            0 => Ok(()),
            extra => Err(io::Error::other(format!("{extra} deliveries too many"))),
        }
    }
}
