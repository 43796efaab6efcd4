//! Clients that subscribe and unsubscribe on a schedule, while something else is measured.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::connection::Connection;

const CONNECTIONS: u32 = 4;
/// A connection replaces this many subscriptions at a time, and waits for the server to confirm.
const BURST: u32 = 25;

/// Runs `measure` beside `rate` changes a second, and also returns the rate that was achieved.
pub fn during_storm<T>(
    address: SocketAddr,
    patterns: &[String],
    rate: u32,
    measure: impl FnOnce() -> io::Result<T>,
) -> io::Result<(T, f64)> {
    let Some(interval) = Duration::from_secs((2 * BURST * CONNECTIONS).into()).checked_div(rate)
    else {
        return Ok((measure()?, 0.0));
    };
    // It guards no data, so `Relaxed` will do.
    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let parts = patterns.chunks(patterns.len().div_ceil(CONNECTIONS as usize));
        let clients =
            parts.map(|part| scope.spawn(move || resubscribe(address, part, interval, is_over)));
        let clients = Vec::from_iter(clients);
        let measured = measure();
        is_over.store(true, Relaxed);
        let rates = clients.into_iter().map(|client| client.join().expect("no client panics"));
        Ok((measured?, rates.sum::<io::Result<f64>>()?))
    })
}

/// Returns changes a second. What these subscriptions receive is read, and not counted.
fn resubscribe(
    address: SocketAddr,
    patterns: &[String],
    interval: Duration,
    is_over: &AtomicBool,
) -> io::Result<f64> {
    let mut connection = Connection::open(address)?;
    let mut subscriptions = (0u32..).zip(patterns.iter().cycle());
    let (began, mut bursts, mut changes) = (Instant::now(), 0, 0);
    while !is_over.load(Relaxed) {
        let mut commands = Vec::new();
        for (id, pattern) in subscriptions.by_ref().take(BURST as usize) {
            write!(commands, "SUB {pattern} {id}\r\n")?;
            changes += 1;
            if let Some(oldest) = id.checked_sub(BURST) {
                write!(commands, "UNSUB {oldest}\r\n")?;
                changes += 1;
            }
        }
        connection.send_and_confirm(&commands)?;
        bursts += 1;
        thread::sleep(began + interval * bursts - Instant::now());
    }
    Ok(f64::from(changes) / began.elapsed().as_secs_f64())
}
