//! What a broker needs beside routing, through the public interface.

mod asynchronous;
mod dispatch;
mod following;
mod groups;
mod keys;
mod listing;
mod loading;
mod mistakes;
mod probe;
mod queries;
mod reading;
mod retaining;
mod rewriting;
mod symbols;
mod transfers;

use std::alloc::System;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use mockalloc::Mockalloc;
use topicswap::{Binding, Config, Dialect, Router};

/// Counts on the thread that asks, so tests do not disturb each other.
#[global_allocator]
static ALLOCATOR: Mockalloc<System> = Mockalloc(System);

const DIALECTS: [Dialect; 3] = [Dialect::Amqp, Dialect::Mqtt, Dialect::Nats];
const DEADLINE: Duration = Duration::from_secs(60);

fn router<V: Clone + Send + Sync + 'static>(dialect: Dialect) -> Router<u32, V> {
    Router::with_config(Config::new(dialect))
}

/// An AMQP pattern or key as `dialect` writes it.
fn spelled(amqp: &str, dialect: Dialect) -> String {
    match dialect {
        Dialect::Mqtt => amqp.replace('.', "/").replace('*', "+"),
        Dialect::Nats => amqp.replace('#', ">"),
        _ => amqp.to_owned(),
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

fn destinations<'a, V: 'a>(bindings: impl IntoIterator<Item = Binding<'a, u32, V>>) -> Vec<u32> {
    sorted(bindings.into_iter().map(|binding| *binding.destination()))
}

/// Turns a hang into a failure.
fn in_time(test: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test();
    });
    assert_eq!(ended.recv_timeout(DEADLINE), Err(RecvTimeoutError::Disconnected));
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
}
