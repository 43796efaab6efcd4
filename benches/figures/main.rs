//! The project's figures, each beside a rival or a plainer call in the same run.
//!
//! `cargo bench --bench figures` runs the default sections. `support` says how to name others.
//! Nothing here calls `reclaim`, but for the rows of `survivors` that say so.

mod broker;
mod caching;
mod calls;
mod exchanges;
mod memory;
mod nats;
mod pauses;
mod reading;
mod rules;
mod stream;
#[path = "../support/mod.rs"]
mod support;
mod writing;

use support::{ROUTING, Section};

topicswap::bench::count_memory!();

const LARGE: &str = "tenants/1M devices/1M";
const SCALING: &str = "tenants/100k tenants/1M";
const CHURNED: &str = "tenants/1k tenants/100k tenants/1M devices/100k devices/1M";
const HOT: &str = "tenants/40 tenants/1k tenants/1M devices/1k devices/1M dense/100k broadcast/10k";

const BY_DEFAULT: &[Section] = &[
    // Races, in which tables take turns.
    ("route", reading::aged, ROUTING),
    ("age", reading::aged_over_fresh, "tenants/100k tenants/1M devices/1M"),
    ("traffic", reading::aged, "zipf/100k mqtt/100k"),
    ("route_many", reading::bursts, LARGE),
    ("handles", reading::handles, "tenants/1M devices/1M broadcast/10k"),
    ("left-right", reading::beside_left_right, CHURNED),
    ("rwlock", reading::beside_the_baseline, "tenants/100k"),
    ("readers", reading::undisturbed, "tenants/100k"),
    ("hot", caching::quiet, HOT),
    ("hot-churn", caching::under_churn, HOT),
    ("sublist", caching::beside_a_map_of_results, HOT),
    ("unique", caching::with_unique_keys, HOT),
    ("commit", writing::one_change, "tenants/100k tenants/1M devices/1M"),
    ("batch", writing::batches, SCALING),
    ("unbind_all", writing::departures, "tenants/1M"),
    ("load", writing::bulk_load, LARGE),
    ("pause", pauses::longest_commit, LARGE),
    ("retain", rules::expiry, "/100k"),
    // Memory.
    ("memory", memory::through_life, "tenants/1M devices/1M broadcast/100k"),
    ("survivors", memory::of_survivors, "tenants/1M"),
    ("small", memory::of_small_routers, "tenants/10"),
    // Single calls, which criterion times.
    ("values", writing::replacing_values, "tenants/100k"),
    ("in-flight", writing::with_results_in_flight, "tenants/1M"),
    ("long-keys", rules::long_keys, "/10k"),
    ("wide", rules::wide_query, "/1M"),
    ("dispatch", rules::dispatch, "/1k /100k"),
    ("rewrite", rules::rewriting, "/1k"),
    ("broker:retained", broker::retained_messages, "/1M"),
    ("broker:rules", broker::access_rules, "/10k"),
    ("broker:groups", broker::groups, "/10 /10k /1M"),
    ("broker:million", broker::many_filters, "/1M"),
    ("broker:sessions", broker::sessions, "/200k"),
    ("broker:pages", broker::pages, "/200k"),
    ("broker:members", broker::members, "/10k"),
    ("exchanges:types", exchanges::types, "/1 /8 /100"),
    ("exchanges:topic", exchanges::topic_beside_router, ROUTING),
    ("exchanges:headers", exchanges::headers, "/10k /1M"),
    ("exchanges:changes", exchanges::changes, "/1M"),
    // Last, since every later commit would visit the slots that its 64 threads leave in arc-swap.
    ("writers", writing::many_writers, "tenants/100k"),
];

const WHEN_NAMED: &[Section] = &[
    ("fresh", reading::fresh, ROUTING),
    ("nats", nats::end_to_end, "tenants/500k"),
    ("stream", stream::load, "tenants/100M"),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    support::run(BY_DEFAULT, WHEN_NAMED)
}
