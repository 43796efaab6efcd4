//! The `report` of a run: as JSON, a `table` or a `plot`, and held against saved ones by `gate`.

pub mod gate;
pub mod plot;
pub mod report;
pub mod spread;
pub mod table;
pub mod units;
pub mod warnings;
