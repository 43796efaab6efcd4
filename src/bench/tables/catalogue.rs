//! The built-in contenders, by name.

use std::sync::Arc;

use super::rivals::{LeftRight, Locked, Rebuilt};
use super::router::Cached;
use super::sublist::Sublist;
use crate::Router;
use crate::bench::measure::entrant::Entry;

/// The names of this library's contenders.
pub const OURS: [&str; 4] = ["topicswap", "topicswap-arc", "cached", "cached-arc"];
/// The names of the others, the steadiest first.
pub const RIVALS: [&str; 5] = ["rwlock", "left-right", "rebuild", "sublist", "sublist-16k"];

#[inline] // So that only a program that asks for these tables has to compile them.
pub fn entry(name: &str) -> Option<Entry> {
    Some(match name {
        "topicswap" => Entry::new::<Router<u32>>(name),
        "topicswap-arc" => Entry::new::<Router<Arc<u32>>>(name),
        "cached" => Entry::new::<Cached<u32>>(name),
        "cached-arc" => Entry::new::<Cached<Arc<u32>>>(name),
        "rwlock" => Entry::new::<Locked>(name),
        "left-right" => Entry::new::<LeftRight>(name),
        // Each of its commits makes a new table.
        "rebuild" => Entry { ages: false, ..Entry::new::<Rebuilt>(name) },
        "sublist" => Entry::new::<Sublist<1_024>>(name),
        "sublist-16k" => Entry::new::<Sublist<16_384>>(name),
        _ => return None,
    })
}
