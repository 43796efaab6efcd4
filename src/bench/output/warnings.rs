//! What would make a run's figures misleading, if it went unsaid.

use super::report::{Comparison, Origin, Row, Verdict};
use super::spread::Spread;
use super::units::{self, Count, counted};
use crate::bench::measure::setting::{Pace, Setting};

/// Slow keys alone do not make the wait for a route this many times the route, at p99.
const STALLED: u64 = 50;
/// On a quiet machine, the best turn without writers is not this many times the worst.
const UNSTEADY: f64 = 1.5;

/// `largest` is the setting with the most threads.
pub fn beforehand(largest: Setting, cores: usize) -> Vec<String> {
    let mut warnings = Vec::new();
    if cfg!(debug_assertions) {
        let warning = "this is a debug build; build with --release for figures worth reading";
        warnings.push(warning.to_owned());
    }
    let threads = largest.readers + largest.busy_writers();
    if threads > cores {
        warnings.push(format!(
            "{threads} threads on {cores} cores; latencies include waiting for a core"
        ));
    }
    warnings
}

/// The rows are by setting, then by contender.
pub fn afterwards(rows: &[Row]) -> Vec<String> {
    let mut warnings = Vec::from_iter(rows.iter().find_map(sign_of_busy_machine));
    for Row { strategy, .. } in rows.iter().take_while(|row| row.setting == rows[0].setting) {
        let own = || rows.iter().filter(|row| row.strategy == *strategy);
        let churn = own().filter(|row| row.writers_fell_behind());
        let churn =
            churn.filter_map(|row| Some((row.changes_per_second, row.setting.churn.rate()?)));
        warnings.extend(not_held(strategy, "the churn asked for", "changes", churn.collect()));
        let offered = own().filter(|row| row.readers_fell_behind());
        let offered =
            offered.filter_map(|row| row.paced_routes_per_second.zip(row.setting.offered));
        warnings.extend(not_held(strategy, "the rate offered", "routes", offered.collect()));
    }
    warnings
}

pub fn of_gate(comparison: &Comparison, here: &Origin) -> Vec<String> {
    let mut warnings = Vec::new();
    let Origin { processor, cores, .. } = &comparison.saved;
    if (processor, cores) != (&here.processor, &here.cores) {
        let machine = format!("{} of {}", counted(*cores, "core"), processor.escape_debug());
        warnings.push(format!(
            "the saved run is from another machine, with {machine}; ratios differ between machines"
        ));
    }
    let unsure = comparison.figures.iter().filter(|it| it.verdict == Verdict::Unsure).count();
    if unsure > 0 {
        warnings.push(format!(
            "{} fell past the tolerance, but within the spread of the turns; a longer --duration or a quieter machine would tell",
            counted(unsure, "figure"),
        ));
    }
    warnings
}

/// `rows` has the rate achieved and the rate asked for, of each row that fell behind.
fn not_held(strategy: &str, rate: &str, items: &str, rows: Vec<(f64, u32)>) -> Option<String> {
    let share = |&(achieved, asked): &(f64, u32)| achieved / f64::from(asked);
    let &(achieved, asked) =
        rows.iter().min_by(|one, other| share(one).total_cmp(&share(other)))?;
    Some(format!(
        "{strategy} did not hold {rate} in {}, at worst {} of {} {items} a second",
        counted(rows.len(), "row"),
        units::rate(achieved),
        Count(asked as usize),
    ))
}

/// With no writer to blame, stalls and swings come from the rest of the machine.
fn sign_of_busy_machine(row: &Row) -> Option<String> {
    let Spread { min, max, .. } = row.routes_per_second_spread;
    let stalled = row.route_ns.p99 > STALLED * row.route_uncorrected_ns.p99;
    if row.setting.churn != Pace::IDLE {
        None
    } else if max > UNSTEADY * min {
        let [min, max] = [min, max].map(units::rate);
        Some(format!(
            "{} gave from {min} to {max} routes a second with no writer running; the figures reflect a busy machine",
            row.strategy,
        ))
    } else if stalled && !row.readers_fell_behind() {
        Some("readers stalled with no writer running; the latencies reflect a busy machine".into())
    } else {
        None
    }
}
