//! The project's figures for speed, pauses and memory, each beside a rival in the same run.
//!
//! ```text
//! cargo bench --bench figures                          the default sections
//! cargo bench --bench figures -- route memory          two sections
//! cargo bench --bench figures -- route/devices         a section's tables of one shape
//! cargo bench --bench figures -- pause/10M             its shapes at another size
//! cargo bench --bench figures -- age/zipf/50k          any shape at any size
//! cargo bench --bench figures -- --list                the sections and their tables
//! ```
//!
//! Nothing here calls `reclaim`, but for the rows of `survivors` that say so.

mod caching;
mod handles;
mod in_flight;
mod long_keys;
mod memory;
mod pauses;
mod reading;
mod report;
mod rules;
mod stream;
mod sublist;
mod writing;

use std::process::ExitCode;
use std::time::Instant;

use topicswap::bench::unstable::Shape::{Broadcast, Dense, Devices, Mqtt, Tenants, Zipf};
use topicswap::bench::unstable::units::count_within;
use topicswap::bench::unstable::{
    Case, DEVICES_1M, LeftRight, Locked, ROUTING_CASES, Shape, TENANTS_1K, TENANTS_1M, TENANTS_100K,
};

use report::Report;

topicswap::bench::count_memory!();

const LARGE: &[Case] = &[TENANTS_1M, DEVICES_1M];
const SCALING: &[Case] = &[TENANTS_100K, TENANTS_1M];
const TRAFFIC: &[Case] = &[Case(Zipf, 100_000), Case(Mqtt, 100_000)];
const CHURNED: &[Case] =
    &[TENANTS_1K, TENANTS_100K, TENANTS_1M, Case(Devices, 100_000), DEVICES_1M];
const HOT: &[Case] = &[
    Case(Tenants, 40),
    TENANTS_1K,
    TENANTS_1M,
    Case(Devices, 1_000),
    DEVICES_1M,
    Case(Dense, 100_000),
    Case(Broadcast, 10_000),
];
const WEIGHED: &[Case] = &[TENANTS_1M, DEVICES_1M, Case(Broadcast, 100_000)];
const SIZES: (usize, usize) = (10, 1_000_000_000);

/// A kind of measurement, and the tables it is taken on unless others are named.
struct Section {
    name: &'static str,
    measure: fn(Case, &mut Report),
    cases: &'static [Case],
}

const fn section(
    name: &'static str,
    measure: fn(Case, &mut Report),
    cases: &'static [Case],
) -> Section {
    Section { name, measure, cases }
}

const BY_DEFAULT: &[Section] = &[
    section("hot", caching::quiet, HOT),
    section("hot-churn", caching::under_churn, HOT),
    section("unique", caching::with_unique_keys, HOT),
    section("route", reading::aged, &ROUTING_CASES),
    section("fresh", reading::fresh, &ROUTING_CASES),
    section("age", reading::aged_over_fresh, &[TENANTS_100K, TENANTS_1M, DEVICES_1M]),
    section("traffic", reading::aged, TRAFFIC),
    section("long-keys", long_keys::over_short_keys, &[Case(Tenants, 10_000)]),
    section("route_many", reading::bursts, LARGE),
    section("left-right", reading::beside_a_writer::<LeftRight>, CHURNED),
    section("rwlock", reading::beside_a_writer::<Locked>, &[TENANTS_100K]),
    section("pause", pauses::longest_commit, LARGE),
    section("commit", writing::one_change, &[TENANTS_100K, TENANTS_1M, DEVICES_1M]),
    section("batch", writing::batches, SCALING),
    section("in-flight", in_flight::commits, &[TENANTS_1M]),
    section("unbind_all", writing::departures, SCALING),
    section("handles", handles::over_numbers, &[TENANTS_1M, DEVICES_1M, Case(Broadcast, 10_000)]),
    section("values", handles::replacing_values, SCALING),
    section("survivors", memory::of_survivors, &[TENANTS_1M]),
    section("memory", memory::through_life, WEIGHED),
    section("small", memory::of_small_routers, &[Case(Tenants, 10)]),
];

const ONLY_WHEN_NAMED: &[Section] = &[
    section("sublist", caching::beside_a_cached_rival, HOT),
    section("readers", reading::undisturbed, &[TENANTS_100K]),
    section("load", writing::bulk_load, LARGE),
    section("writers", writing::many_writers, &[TENANTS_100K]),
    section("wide", rules::wide_query, &[DEVICES_1M]),
    section("dispatch", rules::dispatch, &[Case(Broadcast, 1_000), Case(Broadcast, 100_000)]),
    section("rewrite", rules::rewriting, &[Case(Devices, 1_000)]),
    section("retain", rules::expiry, &[Case(Devices, 100_000)]),
    section("stream", stream::load, &[Case(Tenants, 100_000_000)]),
];

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) =
        (std::env::args().skip(1)).partition(|argument| argument.starts_with("--"));
    let has_flag = |name| flags.iter().any(|flag| flag == name);
    if has_flag("--list") {
        for Section { name, cases, .. } in BY_DEFAULT.iter().chain(ONLY_WHEN_NAMED) {
            println!("{name:<12}{}", Vec::from_iter(cases.iter().map(Case::to_string)).join(" "));
        }
        return ExitCode::SUCCESS;
    }
    // `cargo test` runs benchmarks too, unoptimised and without this flag.
    if cfg!(debug_assertions) && !has_flag("--bench") {
        return ExitCode::SUCCESS;
    }

    let chosen: Result<Vec<_>, String> = if names.is_empty() {
        Ok(BY_DEFAULT.iter().map(|section| (section, section.cases.to_vec())).collect())
    } else {
        names.iter().map(|name| choose(name)).collect()
    };
    match chosen {
        Ok(chosen) => chosen.into_iter().for_each(|(section, cases)| run(section, &cases)),
        Err(problem) => {
            eprintln!("{problem}; --list shows the sections and their tables");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// Reads `SECTION`, with `/SHAPE`, `/SIZE` or both after it.
fn choose(text: &str) -> Result<(&'static Section, Vec<Case>), String> {
    let mut parts = text.split_terminator('/');
    let name = parts.next().unwrap_or_default();
    let section = BY_DEFAULT.iter().chain(ONLY_WHEN_NAMED).find(|section| section.name == name);
    let section = section.ok_or(format!("there is no section {name:?}"))?;
    let mut cases = section.cases.to_vec();
    for part in parts {
        if let Some(shape) = Shape::named(part) {
            if cases.iter().any(|case| case.0 == shape) {
                cases.retain(|case| case.0 == shape);
            }
            cases.iter_mut().for_each(|case| case.0 = shape);
        } else {
            let size = count_within(SIZES.0, SIZES.1)(part)
                .map_err(|expected| format!("{part:?} is no shape, and for a size {expected}"))?;
            cases.iter_mut().for_each(|case| case.1 = size);
        }
    }
    cases.dedup();
    Ok((section, cases))
}

fn run(section: &Section, cases: &[Case]) {
    let (began, mut report) = (Instant::now(), Report::start(section.name));
    for &case in cases {
        report.table = case.to_string();
        (section.measure)(case, &mut report);
        memory::settle_allocator();
    }
    report.finish(began.elapsed());
}
