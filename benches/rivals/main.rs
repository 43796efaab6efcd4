//! topicswap beside published crates. `cargo bench` runs every section, and `support` says how to
//! name some.

mod bus;
#[allow(dead_code, reason = "`figures` uses the rest")]
#[path = "../support/mod.rs"]
mod support;
mod tries;

use support::{ROUTING, Section};

const SECTIONS: &[Section] = &[
    ("ratios", tries::race, ROUTING),
    ("bus:wildcards", bus::with_wildcards, "/8 /1k"),
    ("bus:exact", bus::on_exact_topics, "/8 /1k"),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    support::run(SECTIONS, &[])
}
