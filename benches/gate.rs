//! How often `--against` is wrong on this machine, with the same router, with one whose routes take
//! a quarter longer, and with one whose commits do.
//!
//! Each run is a process of its own, as it is for a user. Each comparison has a saved run of its
//! own, since one that was lucky would decide them all. Their JSON stays in the target folder.

use std::cell::Cell;
use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use itertools::Itertools;
use topicswap::bench::{Contender, Edit, Run, Workload};
use topicswap::{Dialect, Router};

topicswap::bench::count_memory!();

/// What is slowed down, and in how many reruns.
const SERIES: [(&str, usize); 3] = [("nothing", 50), ("routes", 5), ("commits", 5)];
const INSIDE: &str = "--one-run";

fn main() -> Result<(), Box<dyn Error>> {
    match &Vec::from_iter(env::args().skip(1))[..] {
        [flag, slowed, number] if flag == INSIDE => return one_run(slowed, number.parse()?),
        // `cargo test` runs benchmarks too, unoptimised.
        _ if cfg!(debug_assertions) => return Ok(()),
        _ => {}
    }
    let verdict = |slowed: &str, number: usize| {
        let arguments = [INSIDE, slowed, &number.to_string()];
        let output = Command::new(env::current_exe().unwrap()).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    verdict("nothing", 0);
    for (slowed, reruns) in SERIES {
        let verdicts = (1..=reruns).map(|number| verdict(slowed, number)).counts();
        println!("with {slowed} slowed down, of {reruns} reruns: {verdicts:?}");
    }
    Ok(())
}

/// Compares a run with the unchanged one of the number before, and prints the verdict.
fn one_run(slowed: &str, number: usize) -> Result<(), Box<dyn Error>> {
    let path =
        |slowed, n| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{slowed}-{n}.json"));
    let run = Run::new(Workload::generate("tenants", 1_000, 1)?)
        .strategy("rwlock")
        .churn([0, Run::FLAT_OUT])
        .duration(Duration::from_millis(400));
    let mut run = match slowed {
        "routes" => run.contender::<Slowed<true>>("router"),
        "commits" => run.contender::<Slowed<false>>("router"),
        _ => run.contender::<Router<u32>>("router"),
    };
    if number > 0 {
        run = run.against(serde_json::from_slice(&fs::read(path("nothing", number - 1))?)?, 10.0);
    }
    let report = run.measure()?;
    let failure = if report.regressed() { "slower" } else { "unsure" };
    print!("{}", if report.passed() { "passed" } else { failure });
    Ok(fs::write(path(slowed, number), serde_json::to_vec(&report)?)?)
}

/// The router, with its routes slowed down, or else its commits.
struct Slowed<const ROUTES: bool>(Router<u32>);

impl<const ROUTES: bool> Contender for Slowed<ROUTES> {
    type Local = ();

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self(Router::with_bindings(dialect, all))
    }

    fn local(&self) {}

    #[inline]
    fn route(&self, key: &[u8], local: &mut (), deliver: impl FnMut(u32)) {
        Contender::route(&self.0, key, local, deliver);
        if ROUTES {
            dawdle();
        }
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        Contender::commit(&self.0, edits);
        if !ROUTES {
            dawdle();
        }
    }
}

/// After each 64 calls, spins for a quarter of the time that they took.
#[inline]
fn dawdle() {
    thread_local! {
        static CALLS: Cell<u8> = const { Cell::new(0) };
        static BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    if CALLS.replace((CALLS.get() + 1) % 64) == 0 {
        let now = Instant::now();
        // A longer time was not spent in these calls, but in another contender's turn.
        let took = BEGAN.get().map(|began| now - began).filter(|took| took.as_millis() == 0);
        let until = now + took.unwrap_or_default() / 4;
        while Instant::now() < until {}
        BEGAN.set(Some(Instant::now()));
    }
}
