//! How the command ends.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Result;

pub type Output = BufWriter<StdoutLock<'static>>;

/// The exit status. Clap also exits with 2, on bad arguments.
#[derive(Clone, Copy)]
pub enum Status {
    Success = 0,
    /// Warnings from `lint`, failures from `check` or `bench --against`, or differences from `diff`.
    Findings = 1,
    BadInput = 2,
}

/// Writes to standard output. A verdict stands even if the reader leaves, as `head` does.
pub fn print(write: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = write(&mut out).and_then(|()| Ok(out.flush()?));
    let kind = written.as_ref().err().and_then(|it| it.downcast_ref()).map(io::Error::kind);
    if kind == Some(io::ErrorKind::BrokenPipe) { Ok(()) } else { written }
}
