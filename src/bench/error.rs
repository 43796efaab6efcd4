//! Why a workload or a run was refused.

use std::ops::RangeInclusive;

use super::output::units::Count;

/// Bad input, contenders that deliver differently, or a saved run that cannot be compared.
///
/// A message names an option as the command does: `--duration` is [`Run::duration`](super::Run::duration).
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(super) String);

/// Returns an [`Error`] with this message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::bench::Error(format!($($message)+)));
        }
    };
}
pub(super) use ensure;

/// Refuses a value of `option` that is out of range.
pub fn check(option: &str, value: usize, range: RangeInclusive<usize>) -> Result<(), Error> {
    let (least, most) = (range.start(), Count(*range.end()));
    ensure!(range.contains(&value), "{option} must be from {least} to {most}, not {value}");
    Ok(())
}
