//! Workloads, contenders and measuring loops, shared by `topicswap bench` and the benchmarks.
//!
//! `benches/support` compiles this module too, so it refers to nothing else in the command.

pub mod baseline;
pub mod churn;
pub mod contender;
pub mod memory;
pub mod reader;
pub mod schedule;
pub mod shape;
pub mod spelling;
pub mod spread;
pub mod texts;
pub mod trial;
pub mod turnover;
pub mod units;
pub mod workload;
