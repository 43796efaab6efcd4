//! `topicswap bench`: runs readers against writers, for each strategy in turn.
//!
//! The library's `bench` module does the measuring. Here, `args`, `input` and `saved` tell it what to
//! measure.

mod args;
mod input;
mod saved;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use topicswap::bench::{Progress, Run, Workload};

use crate::status::{self, Status};
use crate::text;

pub use args::Args;

topicswap::bench::count_memory!();

pub fn run(given: &Args) -> Result<Status> {
    let (saved, repeated) = given.against.as_deref().map(saved::read).transpose()?.unzip();
    let args = repeated.as_ref().unwrap_or(given);
    for path in [&args.plot, &args.save].into_iter().flatten() {
        check_output(path, args)?;
    }
    // The real workload may take many seconds to make.
    args.apply_to(Run::new(Workload::generate("tenants", 1, 0)?)).check()?;
    let mut run = args.apply_to(Run::new(input::workload(args)?));
    if let Some(saved) = saved {
        run = run.against(saved, args.tolerance);
    }

    // The bar is on standard error, and is drawn only when that is a terminal.
    let style = ProgressStyle::with_template("{bar:32} {percent:>3}% {msg}")?;
    let bar = ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear);
    let report = run.measure_with(move |progress| match progress {
        Progress::Step(share, doing) => {
            bar.set_position((share * 100.0) as u64);
            bar.set_message(doing.to_owned());
        }
        Progress::Warning(warning) => bar.suspend(|| text::warn(warning)),
        _ => {}
    })?;

    let json = serde_json::to_string_pretty(&report)? + "\n";
    // A failure of one output does not lose the others.
    let plotted = args.plot.as_deref().map(|path| write(path, &report.svg()));
    let saved = args.save.as_deref().map(|path| write(path, &json));
    let output = if args.json { json } else { format!("{report:#}") };
    let printed = status::print(|out| Ok(out.write_all(output.as_bytes())?));
    plotted.transpose()?;
    saved.transpose()?;
    printed?;
    Ok(if report.passed() { Status::Success } else { Status::Findings })
}

/// Finds out now, rather than after the run. The file stays as it is until then.
fn check_output(path: &Path, args: &Args) -> Result<()> {
    if fs::File::create_new(path).is_ok() {
        return fs::remove_file(path).with_context(|| cannot_write(path));
    }
    let probe = fs::OpenOptions::new().append(true).create(true).open(path);
    probe.with_context(|| cannot_write(path))?;
    let output = fs::canonicalize(path).ok();
    for input in [&args.against, &args.bindings, &args.keys].into_iter().flatten() {
        let is_other = output.is_none() || fs::canonicalize(input).ok() != output;
        ensure!(is_other, "{}: it is an input of this run", cannot_write(path));
    }
    Ok(())
}

fn write(path: &Path, contents: &str) -> Result<()> {
    fs::write(path, contents).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
