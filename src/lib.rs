//! Answers "who gets this message?" for brokers and event routers, without ever making a reader
//! wait for a writer.
//!
//! ```
//! use topicswap::Router;
//!
//! let router: Router<&str> = Router::new();
//! router.bind("order.*.eu", "eu_team")?; // `*` is one word
//! router.bind("order.#", "audit")?; // `#` is zero or more
//!
//! let routes = router.route("order.created.eu")?;
//! let mut reached: Vec<_> = routes.iter().copied().collect();
//! reached.sort();
//! assert_eq!(reached, ["audit", "eu_team"]);
//! # Ok::<(), topicswap::Error>(())
//! ```
//!
//! A *binding* joins a *pattern*, which may have wildcards, to a *destination* of your own type. A
//! message has a *key*, and reaches the destinations whose patterns match it. Clone a [`Router`] into
//! every thread or task: the clones share one table.
//!
//! # The ten calls that most programs need
//!
//! | To | Call | Takes the writer lock |
//! |---|---|---|
//! | Make a router for AMQP, MQTT or NATS | [`Router::with_config`], with a [`Config`] | |
//! | Subscribe | [`bind`](Router::bind), or [`bind_with`](Router::bind_with) a value such as a QoS | Yes |
//! | Unsubscribe | [`unbind`](Router::unbind) | Yes |
//! | Share a subscription, so that one member gets each message | [`join`](Router::join) | Yes |
//! | Find who gets a message | [`route`](Router::route) | No |
//! | The same, with each binding's value | [`matches`](Router::matches) | No |
//! | Hand a client's bindings to its new connection | [`transfer`](Router::transfer) | Yes |
//! | Clean up after a client | [`unbind_all`](Router::unbind_all) | Yes |
//! | Make a [`Batch`] of changes at once, from an async task | [`commit_async`](Router::commit_async) | Awaits its turn |
//! | Hold one version still, to list or query it | [`snapshot`](Router::snapshot) | No |
//!
//! # Beyond those
//!
//! | For | See |
//! |---|---|
//! | Keys in bursts | [`Snapshot::route_many`] |
//! | A cache of another size, or none | [`RouteCache`], [`Config::with_thread_cache`] |
//! | Batches from a thread, with or without waiting | [`Router::commit`], [`Router::submit`] |
//! | A limit for each client | [`Config::with_max_bindings_per_destination`] |
//! | Choosing a group's member by your own rule | [`Group`] |
//! | Retained messages and access rules | [`Snapshot::covered_by`], [`Snapshot::covering`], [`Config::is_word`] |
//! | Dispatch to the best pattern alone | [`Matches::most_specific`] |
//! | Expiry, and mapping one key to another | [`Router::retain`], [`Rewrite`] |
//! | Other separators and wildcards | [`Config::with_symbols`] |
//! | Saving a table, and loading it again | [`OwnedBinding`], [`Router::load`] |
//! | Listings and metrics | [`Snapshot::bindings_after`], [`Router::all_bindings_of`], [`Router::stats`] |
//! | Telling peers what changed | [`Router::changed`], [`Snapshot::since`] |
//! | RabbitMQ's exchanges and queues | [`exchange`] |
//! | A message bus inside one process | The module `bus`, with the feature of that name |
//! | One table on many machines | The module `etcd`, with the feature of that name |
//! | Racing your own table against this one | The module `bench`, with the feature of that name |
//!
//! `exchange` and `etcd` have their own `Batch`, `Receipt` and `Error`. The ones on this page are for a
//! [`Router`].
//!
//! # How it works
//!
//! The bindings are in a trie that never changes once readers can see it. A writer copies the one
//! small block that its change touches, and the few above it, and shares all the rest. It then
//! publishes the new root with one atomic swap. A reader loads the current root and walks it, so it
//! has nothing to wait for. This is read-copy-update, or RCU.
//!
//! ```text
//!   readers that loaded earlier ─▶ root 7 ─▶ branch ──┬─▶ bucket A ◀─┐
//!                                                     └─▶ bucket B   │
//!   readers from now on ─────────▶ root 8 ─▶ branch' ─┬──────────────┘
//!                                                     └─▶ bucket B'
//! ```
//!
//! The writer keeps each replaced version until it is the only owner, and then uses its blocks again.
//! So readers free nothing, and no commit ever goes over the whole table. Writers take turns under a
//! lock, and one that has it applies the others' waiting batches too, with one swap for them all.
//!
//! Each thread remembers the answers to keys that come again. A writer leaves a note of what it has
//! changed, so an answer stands until a change might concern its key.
//!
//! # What that costs
//!
//! - A change copies about a kilobyte, where a trie behind a lock changes a few words in place. So
//!   a commit takes longer than one there.
//! - A small table routes keys that never repeat no faster than a plain trie does.
//! - A thread whose keys repeat keeps up to 4 MiB of answers.
//! - A snapshot or a result keeps in memory what its version shows, for as long as it is held.
//!
//! # Guarantees
//!
//! 1. Routing takes no lock and never waits for a writer, even one that is stopped mid-commit.
//! 2. A route sees exactly one version. A batch is seen whole or not at all. Versions never go back.
//! 3. A change is visible once its call returns. One thread's changes apply in the order it made them.
//! 4. A binding is a pattern and a destination, and is not counted. Unbinding what is absent is
//!    reported, and is no error. `#` and `#.#` are different patterns.
//! 5. Every commit costs what it changes, however large or old the table, however wide the node and
//!    however popular the pattern. Beyond that, the first commit to find that a snapshot has gone
//!    drops what only that snapshot kept alive, outside the lock. While all recent versions are held,
//!    a commit may also copy one reference for each 4,096 destinations or values.
//! 6. Routing visits a node at most once for each word of the key, whatever the number of `#`.
//! 7. Routing keeps nothing but its thread's cache, which is bounded and holds no table or destination.
//!    A remembered answer needs no allocation. A warm thread's walk needs none for up to 16
//!    destinations, and one for more. Past some 16,000 matching bindings it also allocates working
//!    memory, and gives that back. The cache allocates when it keeps an answer.
//! 8. While the router lives, routing never frees a table or runs a caller's `Drop`. A snapshot
//!    keeps alive only the destinations and values that it shows. Those that were removed are dropped
//!    soon after it goes, with no further call.
//! 9. A refused batch, or a panic in the caller's `Hash`, `Eq`, `Clone` or `Drop`, leaves the router
//!    usable, and no other writer's change is lost or falsely acknowledged.
//! 10. Hashing is seeded for each router and each cache, and words whose hashes collide still route correctly.
//!
//! # Threads and forks
//!
//! Routing starts no thread. All routers share up to four workers and two timers, which apply queued
//! batches and drop objects that a snapshot kept alive. They start on demand, and end within 200 ms of
//! their last work. Routers take turns on the workers, and a worker that is held up, as by a slow
//! `Drop`, is replaced after about 10 ms. Only [`Snapshot::par_route_many`] and [`Config::with_rayon`]
//! start rayon's global pool.
//!
//! A forked child starts its own workers, and does rayon's work on the calling thread. Like any lock, a
//! router that another thread was changing at the fork stays locked in the child, where it can only route.
//!
//! The package's `docs` folder is the manual.

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

#[cfg(feature = "bench")]
pub mod bench;
#[cfg(feature = "bus")]
pub mod bus;
#[cfg(feature = "etcd")]
pub mod etcd;
pub mod exchange;

mod cache;
mod quiet;
mod router;
mod store;
mod swap;
mod sync;
mod syntax;
mod table;
mod trie;

pub use cache::RouteCache;
pub use router::{
    Binding, Bindings, Config, Cursor, Destinations, Difference, Group, GroupId, Matches,
    OwnedBinding, QueueFull, Router, Routes, Snapshot, Ticket,
};
pub use syntax::{CompareError, Dialect, Pattern, Rewrite, SyntaxError};
pub use table::{Batch, Change, Error, Outcome, Receipt, Stats};

/// Runs the Rust in the manual.
#[cfg(doctest)]
mod manual {
    #[cfg(feature = "bus")]
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[cfg(feature = "bus")]
    #[doc = include_str!("../docs/bus.md")]
    mod bus {}
    #[doc = include_str!("../docs/changelog.md")]
    mod changelog {}
    #[doc = include_str!("../docs/cache.md")]
    mod cache {}
    #[doc = include_str!("../docs/concurrency.md")]
    mod concurrency {}
    #[doc = include_str!("../docs/embedding.md")]
    mod embedding {}
    #[cfg(feature = "etcd")]
    #[doc = include_str!("../docs/etcd.md")]
    mod etcd {}
    #[doc = include_str!("../docs/exchanges.md")]
    mod exchanges {}
    #[doc = include_str!("../docs/recipes.md")]
    mod recipes {}
    #[doc = include_str!("../docs/syntax.md")]
    mod syntax {}
}

/// Counts on the thread that asks, for the store's tests.
#[cfg(test)]
#[global_allocator]
static ALLOCATOR: mockalloc::Mockalloc<std::alloc::System> =
    mockalloc::Mockalloc(std::alloc::System);
