//! Races routing tables against each other while writers change them. It needs the feature `bench`.
//!
//! Make your table a [`Contender`], and add it to a [`Run`] on a [`Workload`]. The run checks that
//! all its contenders deliver alike, and gives them short turns, so that they meet the same noise.
//! Its [`Report`] is a table or a plot, and serde can save it. `topicswap bench` makes the same measurements.
//!
//! ```
//! use std::time::Duration;
//! use topicswap::bench::{Run, Workload};
//!
//! let report = Run::new(Workload::generate("tenants", 20, 1)?)
//!     .strategy("topicswap")
//!     .strategy("rwlock") // Or your own: .contender::<Mine>("mine")
//!     .churn([0, Run::FLAT_OUT])
//!     .duration(Duration::from_millis(10))
//!     .measure()?;
//! assert!(report.to_string().contains("The strategies delivered the same"));
//! # Ok::<(), topicswap::bench::Error>(())
//! ```
//!
//! `examples/race.rs` has a whole contender, and `docs/bench.md` the method and the report's fields.

mod contender;
mod error;
mod run;
mod workload;

// These do the work. What is public in them can be reached only through `unstable`.
#[allow(missing_docs, missing_debug_implementations)]
mod compare;
#[allow(missing_docs, missing_debug_implementations)]
mod input;
#[allow(missing_docs, missing_debug_implementations)]
mod measure;
#[allow(missing_docs, missing_debug_implementations)]
mod output;
#[allow(missing_docs, missing_debug_implementations)]
mod tables;

#[cfg(test)]
mod tests;

pub use contender::{Contender, Edit};
pub use error::Error;
pub use run::{Report, Run};
pub use workload::Workload;

#[doc(inline)]
pub use crate::__count_memory as count_memory;

/// Installs a global allocator that lets a `Run` count each table's memory.
/// Without it, a report has no figures for memory.
///
/// Write it once, at the top level of the program that measures. The allocator is the system's,
/// with a header of 8 bytes or more on each block, which is not counted.
///
/// ```
/// topicswap::bench::count_memory!();
/// # fn main() {}
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __count_memory {
    () => {
        #[global_allocator]
        static TOPICSWAP_ALLOCATOR: $crate::bench::unstable::Allocator =
            $crate::bench::unstable::Allocator::system();
    };
}

/// For the project's own command and benchmarks. It is no part of the library's interface: any
/// release may change or remove any of it.
#[doc(hidden)]
pub mod unstable {
    pub use super::compare::bursts;
    pub use super::compare::cases::{
        Case, DEVICES_1M, ROUTING_CASES, TENANTS_1K, TENANTS_1M, TENANTS_100K, assert_agreement,
        routing_cases, shuffled,
    };
    pub use super::compare::rounds::{
        geometric_mean, medians, nanos_per_call, route_timer, take_turns,
    };
    pub use super::compare::writers::{WRITER_COUNTS, commit_rate, submit_rate};
    pub use super::input::bindings::Bindings;
    pub use super::input::churn::Churn;
    pub use super::input::shape::{Shape, Source};
    pub use super::input::spelling::Spelling;
    pub use super::input::texts::Texts;
    pub use super::input::turnover::Turnover;
    pub use super::input::workload::{MAX_SIZE, Workload};
    pub use super::measure::memory::{Allocator, Meter};
    pub use super::measure::plan::{
        MAX_AGE, MAX_CHANGES_IN_FLIGHT, MAX_RATE, MAX_THREADS, Options, SECONDS,
    };
    pub use super::measure::reader::{Reader, deliveries};
    pub use super::measure::session::{Observer, Session};
    pub use super::measure::trial::{Pace, Reading, Times, Trial, no_times};
    pub use super::output::spread::Spread;
    pub use super::output::units;
    pub use super::tables::baseline::{Scratch, Trie, sort_and_dedup};
    pub use super::tables::catalogue::Strategy;
    pub use super::tables::strategies::{
        ACCEPTED, CACHED_KEYS, Cached, Destination, LeftRight, Locked, Shorthand, Topicswap,
    };
}
