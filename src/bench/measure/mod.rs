//! Taking the measurements. A `race` follows a `setup`, and gives each `entrant` its `turns`. A turn
//! is two of `trial`, in which the threads of a `crew` work on a table, and `score` adds them up.

pub mod crew;
pub mod entrant;
pub mod memory;
pub mod race;
pub mod schedule;
pub mod score;
pub mod setting;
pub mod setup;
pub mod traffic;
pub mod trial;
pub mod turns;
