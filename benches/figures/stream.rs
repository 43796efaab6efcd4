//! Loads a table too large to hold twice: bindings are drawn and committed a batch at a time.

use std::collections::HashSet;
use std::fs;

use topicswap::bench::unstable::{Locked, Meter, Source};
use topicswap::bench::{Contender, Workload};
use topicswap::{Batch, Config, Router};

use crate::support::case::{Case, assert_agreement};
use crate::support::report::{BYTES, NANOS, Report};
use crate::writing::nanos;

const BATCH: usize = 100_000;

pub fn load(case: &Case, report: &mut Report) {
    let mut source = Source::new(&case.shape, case.size, 1).unwrap();
    let (again, config) = (source.clone(), Config::new(source.dialect));
    let mut bindings = source.bindings();
    let (mut meter, mut peak, mut committing, mut drawn) = (Meter::default(), 0f64, 0.0, 0);
    let router: Router<u32> = meter.run(|| Router::with_config(config));
    // A binding may be drawn twice, so the router says when there are enough.
    while let missing @ 1.. = case.size - router.snapshot().len() {
        let part = Vec::from_iter(bindings.by_ref().take(missing.min(BATCH)));
        let batch = || Batch::from_iter(part.iter().map(|(pattern, to)| (pattern, *to)));
        committing += nanos(|| meter.run(|| drop(router.commit(batch()).unwrap())));
        (peak, drawn) = (peak.max(meter.peak()), drawn + part.len());
    }
    report.alone("time in batches of 100k", &NANOS(committing));
    report.alone("a binding", &BYTES(meter.held() / case.size as f64));
    report.once("peak while loading, over loaded", BYTES, [peak, meter.held()]);
    for (figure, field) in [("resident", "VmRSS:"), ("resident at its peak", "VmHWM:")] {
        report.alone(figure, &process_bytes(field).map_or("unknown".into(), BYTES));
    }
    check(&router, &again, drawn);
}

/// Draws the stream again, and gives the baseline the bindings that can matter to some keys: those
/// whose first word is a wildcard or one of the keys'. For tenants that is a small table.
fn check(router: &Router<u32>, source: &Source, drawn: usize) {
    let first = Vec::from_iter(source.clone().bindings().take(drawn.min(BATCH)));
    let keys = source.clone().keys(&first.iter().map(|it| &it.0).collect(), 2_000);
    let first_word = |text: &[u8]| text.split(|byte| b"./".contains(byte)).next().map(Vec::from);
    let wildcards: [&[u8]; 3] = [b"*", b"+", b"#"];
    let wanted: HashSet<_> = keys.iter().chain(wildcards).map(first_word).collect();
    let matters = |(pattern, _): &(String, u32)| wanted.contains(&first_word(pattern.as_bytes()));
    let bindings = Vec::from_iter(source.clone().bindings().take(drawn).filter(matters));
    let sample = Workload::new("sample", source.dialect, bindings, keys.iter()).unwrap();
    assert_agreement(
        router,
        &Locked::with_bindings(sample.dialect, sample.bindings.iter()),
        &sample,
    );
}

/// A figure that Linux keeps for this process, in KiB.
fn process_bytes(field: &str) -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(value.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}
