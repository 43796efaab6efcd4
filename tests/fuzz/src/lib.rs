//! The library's own sources, compiled as for its unit tests, so that fuzz targets can reach what
//! it keeps private.

#![allow(unused, reason = "the unit tests, which use the rest, are not compiled")]
#![allow(unfulfilled_lint_expectations, reason = "some lints apply only to what is exported")]

#[path = "../../../src/bus/mod.rs"]
mod bus;
#[path = "../../../src/cache/mod.rs"]
mod cache;
#[path = "../../../src/quiet.rs"]
mod quiet;
#[path = "../../../src/router/mod.rs"]
mod router;
#[path = "../../../src/store/mod.rs"]
mod store;
#[path = "../../../src/swap/mod.rs"]
mod swap;
#[path = "../../../src/sync.rs"]
mod sync;
#[path = "../../../src/syntax/mod.rs"]
mod syntax;
#[path = "../../../src/table/mod.rs"]
mod table;
#[path = "../../../src/trie/mod.rs"]
mod trie;

pub mod etcd;
pub mod operations;
mod subscriptions;

use cache::RouteCache;
use router::*;
use syntax::{CompareError, Dialect, Pattern, SyntaxError};
use table::{Batch, Change, Error, Outcome, Receipt, Stats};
