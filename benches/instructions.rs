//! The instructions that a change takes, counted by valgrind's callgrind. Unlike times, the counts
//! repeat to about 1%, so this fails if one is a tenth above what is recorded here.
//!
//! It runs itself under `valgrind`, which must be on the `PATH`. The profiles stay in the target
//! folder, for `callgrind_annotate`. The records are for x86-64 and glibc.

use std::process::{Command, ExitCode};
use std::{env, fs};

use topicswap::Router;
use topicswap::bench::unstable::Turnover;
use topicswap::bench::{Contender, Edit, Workload};

/// The changes in a commit, and the instructions that each took when this was last updated.
const RECORDED: [(usize, u64); 2] = [(1, 8000), (1000, 5630)];
/// So many changes are counted, after as many that are not.
const CHANGES: usize = 40_000;
const INSIDE: &str = "--inside-valgrind";

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    if let Some(batch_size) = env::args().skip_while(|argument| argument != INSIDE).nth(1) {
        replace_bindings(batch_size.parse()?);
        return Ok(ExitCode::SUCCESS);
    }
    // `cargo test` runs benchmarks too, unoptimised.
    if cfg!(debug_assertions) {
        return Ok(ExitCode::SUCCESS);
    }
    let mut status = ExitCode::SUCCESS;
    for (batch_size, recorded) in RECORDED {
        let each = count(batch_size)? / CHANGES as u64;
        let ratio = each as f64 / recorded as f64;
        println!(
            "tenants 100k, {batch_size:>4} to a commit: {each} instructions a change, \
             {ratio:.2}x the {recorded} recorded"
        );
        if ratio > 1.1 {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn count(batch_size: usize) -> Result<u64, Box<dyn std::error::Error>> {
    let program = env::current_exe()?;
    let profile = program.with_file_name(format!("callgrind.{batch_size}"));
    let status = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind", "--toggle-collect=*counted_commits*"])
        .arg(format!("--callgrind-out-file={}", profile.display()))
        .args([program.as_os_str(), INSIDE.as_ref(), batch_size.to_string().as_ref()])
        .status()
        .map_err(|cause| format!("cannot run valgrind: {cause}"))?;
    let profile = fs::read_to_string(profile)?;
    let total = profile.lines().find_map(|line| line.strip_prefix("totals: ")?.parse().ok());
    Ok(total.filter(|&total| status.success() && total > 0).ok_or("callgrind counted nothing")?)
}

fn replace_bindings(batch_size: usize) {
    let workload = Workload::generate("tenants", 100_000, 1).unwrap();
    let router = Router::with_bindings(workload.dialect, workload.bindings.iter());
    let turnover = Turnover::new(&workload);
    let edits = Vec::from_iter(turnover.pass_after(0).take(2 * CHANGES));
    edits[..CHANGES].chunks(batch_size).for_each(|batch| Contender::commit(&router, batch));
    counted_commits(&router, &edits[CHANGES..], batch_size);
}

#[inline(never)]
fn counted_commits(router: &Router<u32>, edits: &[Edit<'_>], batch_size: usize) {
    edits.chunks(batch_size).for_each(|batch| Contender::commit(router, batch));
}
