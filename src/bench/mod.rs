//! Races routing tables against each other while writers change them. It needs the feature `bench`.
//!
//! Make your table a [`Contender`], and add it to a [`Run`] on a [`Workload`]. The run checks that
//! all its contenders deliver alike, and gives them short turns, so that they meet the same noise.
//! Its [`Report`] is a table or a plot, and serde can save it. `topicswap bench` is built on it.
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

#![allow(missing_debug_implementations, reason = "what `unstable` exports holds whole tables")]

mod contender;
mod error;
mod input;
mod measure;
mod output;
mod run;
mod tables;

#[cfg(test)]
mod tests;

pub use contender::{Contender, Edit};
pub use error::Error;
pub use input::workload::Workload;
pub use measure::race::Progress;
pub use output::report::Report;
pub use run::Run;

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

/// The parts of a run, for the project's own benchmarks. They are no part of the library's
/// interface: any release may change or remove them.
#[doc(hidden)]
pub mod unstable {
    pub use super::input::{shape::Source, turnover::Turnover};
    pub use super::measure::crew::{Crew, Reader, deliveries};
    pub use super::measure::memory::{Allocator, Meter};
    pub use super::measure::setting::{Pace, Setting};
    pub use super::measure::trial::Trial;
    pub use super::measure::turns::{sprint, take_turns};
    pub use super::output::{spread::Spread, units};
    pub use super::tables::baseline::sort_and_dedup;
    pub use super::tables::rivals::{LeftRight, Locked};
    pub use super::tables::router::{Cached, batch_of};
    pub use super::tables::sublist::Sublist;
}
