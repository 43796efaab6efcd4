//! How many threads work on a table, and how fast.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::bench::output::units::Count;

/// One combination of the options that can have several values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    /// The changes a second that all the writers together aim for.
    pub churn: Pace,
    /// The threads that route.
    pub readers: usize,
    /// The threads that make changes.
    pub writers: usize,
    /// The routes a second that all the readers aim for while they are timed, or flat out.
    pub offered: Option<u32>,
}

impl Setting {
    /// One reader, and a writer that is idle.
    pub const QUIET: Self = Self { churn: Pace::IDLE, readers: 1, writers: 1, offered: None };

    pub(crate) fn busy_writers(self) -> usize {
        if self.churn == Pace::IDLE { 0 } else { self.writers }
    }
}

/// A rate of changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pace {
    /// With no pause.
    #[serde(rename = "max")]
    FlatOut,
    /// On a fixed schedule.
    #[serde(untagged)]
    PerSecond(u32),
}

impl Pace {
    pub(crate) const IDLE: Self = Self::PerSecond(0);

    pub(crate) fn rate(self) -> Option<u32> {
        match self {
            Self::PerSecond(rate) => Some(rate),
            Self::FlatOut => None,
        }
    }
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::PerSecond(rate) => Count(rate as usize).fmt(f),
            Self::FlatOut => f.write_str("max"),
        }
    }
}
