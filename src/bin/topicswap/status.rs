//! How the command ends.

use std::io;

/// The exit status. Clap also exits with 2, on bad arguments.
#[derive(Clone, Copy)]
pub enum Status {
    Success = 0,
    /// Warnings from `lint`, or differences from `diff`.
    Findings = 1,
    BadInput = 2,
}

/// Whether the reader of our output has left, as `head` does. That is no failure of ours.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Keeps a verdict that was reached before the reader left.
pub fn despite_closed_pipe(written: anyhow::Result<()>) -> anyhow::Result<()> {
    written.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}
