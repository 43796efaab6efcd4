//! Runs the sections that the command line names, and prints each as a Markdown table.
//!
//! ```text
//! -- route memory      two sections
//! -- broker            all whose names start with `broker:`
//! -- route/devices     a section's tables of one shape
//! -- pause/10M         its shapes at another size
//! -- age/zipf/50k      any shape at any size
//! -- --list            the sections and their tables
//! ```

pub mod case;
pub mod report;

use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;

use topicswap::bench::unstable::Source;

use case::Case;
use report::Report;

/// A name, a kind of measurement, and the tables that it is taken on unless others are named.
/// A table is `SHAPE/SIZE`, or `/SIZE` if the section makes its own bindings.
pub type Section = (&'static str, fn(&Case, &mut Report), &'static str);

/// The tables that the mean speed of routing is taken over.
pub const ROUTING: &str = "tenants/1k tenants/100k tenants/1M devices/1k devices/100k devices/1M \
    dense/1k dense/100k broadcast/10k";

pub fn run(by_default: &[Section], when_named: &[Section]) -> Result<(), Box<dyn Error>> {
    let all = || by_default.iter().chain(when_named);
    let (flags, mut wanted): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    if flags.iter().any(|flag| flag == "--list") {
        all().for_each(|(name, _, tables)| println!("{name:<20}{tables}"));
        return Ok(());
    }
    // `cargo test` runs benchmarks too, unoptimised.
    if wanted.is_empty() && !cfg!(debug_assertions) {
        wanted.extend(by_default.iter().map(|section| section.0.to_owned()));
    }
    let mut chosen = Vec::new();
    for text in &wanted {
        let (name, changes) = text.split_once('/').unwrap_or((text, ""));
        let is_named = |it: &&Section| it.0 == name || it.0.starts_with(&format!("{name}:"));
        all().find(is_named).ok_or(format!("there is no section {name}; try --list"))?;
        for &(name, measure, tables) in all().filter(is_named) {
            chosen.push((name, measure, choose(tables, changes)?));
        }
    }

    // Sections share the cases, since ageing a large table takes longer than racing on it.
    let mut cases = HashMap::new();
    for (name, measure, tables) in chosen {
        let mut report = Report::start(name);
        for (shape, size) in tables {
            let case = cases.entry((shape, size)).or_insert_with(|| Case::new(shape, size));
            report.table = case.to_string();
            fastrand::seed(1);
            measure(case, &mut report);
            settle_allocator();
        }
        report.finish();
    }
    Ok(())
}

/// The shapes and sizes of `tables`, with those of `changes` in their place.
fn choose<'t>(tables: &'t str, changes: &'t str) -> Result<Vec<(&'t str, usize)>, Box<dyn Error>> {
    let mut tables = Vec::from_iter(tables.split(' ').filter_map(|table| table.split_once('/')));
    for change in changes.split_terminator('/') {
        if change.starts_with(char::is_numeric) {
            tables.iter_mut().for_each(|table| table.1 = change);
        } else if tables.iter().any(|table| table.0 == change) {
            tables.retain(|table| table.0 == change);
        } else {
            Source::new(change, 1, 1)?;
            tables.iter_mut().for_each(|table| table.0 = change);
        }
    }
    tables.dedup();
    let count = |size: &str| size.replace('k', "000").replace('M', "000000").parse().ok();
    let sized = tables.into_iter().map(|(shape, size)| Some((shape, count(size)?)));
    Ok(sized.collect::<Option<_>>().ok_or("a size is a whole number, such as 50k or 10M")?)
}

/// glibc puts off merging small freed blocks until the next large request. After a table of
/// millions is dropped that takes long, and would be charged to whoever is measured next.
pub fn settle_allocator() {
    black_box(Vec::<u8>::with_capacity(64 << 10));
}
