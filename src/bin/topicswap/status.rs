//! How the command ends.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Result;

pub type Output = BufWriter<StdoutLock<'static>>;

/// The exit status. Clap also exits with 2, on bad arguments.
#[derive(Clone, Copy)]
pub enum Status {
    Success = 0,
    /// Warnings from `lint`, failures from `check`, or differences from `diff`.
    Findings = 1,
    BadInput = 2,
}

/// Whether the reader of our output has left, as `head` does. That is no failure of ours.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes to standard output. A verdict stands even if the reader leaves.
pub fn print(write: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = write(&mut out).and_then(|()| Ok(out.flush()?));
    written.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}
