//! A report as text. Scripts may read the columns by position, so new ones go at the end.

use std::fmt;

use itertools::Itertools;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding, Span, Style};

use super::report::{Comparison, Latency, Report, Row, Verdict};
use super::units::{self, Count, counted};
use crate::bench::measure::{setting::Setting, traffic};

/// Groups of columns, each with its heading and theirs.
const COLUMNS: [(&str, &[&str]); 9] = [
    ("", &["churn", "strategy", "routes/s"]),
    ("route latency", &["p50", "p99", "p99.9", "max"]),
    ("", &["changes/s"]),
    ("until visible", &["p50", "p99", "max"]),
    ("bytes a binding", &["loaded", "peak"]),
    ("routes/s", &["worst", "best"]),
    ("changes/s", &["worst", "best"]),
    ("route call", &["p50", "p99"]),
    ("commit call", &["p50", "p99"]),
];

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let but_churn = |row: &Row| (row.setting.readers, row.setting.writers, row.setting.offered);
        for block in self.results.chunk_by(|one, next| but_churn(one) == but_churn(next)) {
            writeln!(f, "{}\n\n{}\n", self.title(block), block_of(block))?;
        }
        self.write_notes(f)?;
        self.comparison.iter().try_for_each(|comparison| self.write_comparison(f, comparison))?;
        let warnings = if f.alternate() { &[] } else { &self.warnings[..] };
        warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))
    }
}

/// The rows of one combination of readers, writers and offered rate.
fn block_of(rows: &[Row]) -> String {
    let mut cells = Builder::new();
    cells.push_record(COLUMNS.iter().flat_map(|&(group, names)| vec![group; names.len()]));
    cells.push_record(COLUMNS.iter().flat_map(|&(_, names)| names).copied());
    for same_churn in rows.chunk_by(|one, next| one.setting == next.setting) {
        same_churn.iter().for_each(|row| cells.push_record(cells_of(row)));
        cells.push_record([""]);
    }
    let (mut table, mut first) = (cells.build(), 0);
    table.with(Alignment::right()).modify(Columns::one(1), Alignment::left());
    for (_, names) in COLUMNS {
        table.modify((0, first), (Span::column(names.len() as isize), Alignment::center()));
        first += names.len();
    }
    plain(table)
}

/// With no borders, and no spaces at the ends of lines.
fn plain(mut table: tabled::Table) -> String {
    let text = table.with(Style::empty()).with(Padding::new(0, 2, 0, 0)).to_string();
    text.trim_end().lines().map(str::trim_end).join("\n")
}

impl Report {
    /// One line on what these rows have in common, safe to show whatever the workload is called.
    pub(super) fn title<'r>(&self, rows: impl IntoIterator<Item = &'r Row>) -> String {
        let settings = Vec::from_iter(rows.into_iter().map(|row| row.setting));
        let common = |describe: fn(&Setting) -> Option<String>| {
            let first = describe(&settings[0]);
            first.clone().filter(|_| settings.iter().all(|other| describe(other) == first))
        };
        let parts = [
            Some(counted(self.setup.bindings, "binding")),
            common(|it| Some(counted(it.readers, "reader"))),
            common(|it| Some(counted(it.writers, "writer"))),
            Some(match self.setup.storm {
                Some(clients) => format!("storms of {}", counted(clients, "client")),
                None => format!("{} a commit", counted(self.setup.batch, "change")),
            }),
            Some(counted(self.origin.cores, "core")),
            common(offered).filter(|_| self.setup.offered.len() > 1),
            common(|it| Some(format!("churn {}", it.churn)))
                .filter(|_| settings.iter().any(|it| *it != settings[0])),
        ];
        format!("{}: {}", self.workload.escape_debug(), parts.iter().flatten().join(", "))
    }

    fn write_notes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.results.iter().any(Row::writers_fell_behind) {
            writeln!(f, "* The writers could not keep up with the churn asked for.")?;
        }
        if self.results.iter().any(Row::readers_fell_behind) {
            writeln!(f, "! The readers could not keep up with the rate offered.")?;
        }
        if self.results.iter().any(Row::fell_behind) {
            writeln!(f, "Their waits are backlog, and grow with the length of the run.")?;
        }
        let rates = self.setup.offered.iter().map(|&rate| Count(rate as usize)).join(" or ");
        if rates.is_empty() {
            writeln!(f, "Route latency is corrected for the samples that a stall hides.")?;
        } else {
            let method = "Route latency is from when a route was due";
            writeln!(f, "{method}, at {rates} a second; routes/s is flat out.")?;
        }
        writeln!(f, "A call is timed by itself, without the wait behind other calls or stalls.")?;
        if self.setup.storm.is_some() {
            writeln!(f, "Until visible and commit call are of a writer's whole part in a storm.")?;
        }
        let turns = self.results.iter().map(|row| row.turns).minmax().into_option();
        let turns = match turns.unwrap_or_default() {
            (_, 1) => "a single turn; a longer --duration gives more".to_owned(),
            (fewest, most) if fewest == most => format!("{most} turns"),
            (fewest, most) => format!("{fewest} to {most} turns"),
        };
        writeln!(f, "Worst and best are of {turns}.")?;
        let traffic = traffic::summary(self.matched_share, self.mean_fan_out);
        writeln!(f, "Read as {}, {traffic}.", self.setup.dialect.to_uppercase())?;
        match self.keys_compared {
            0 => Ok(()),
            keys => writeln!(f, "The strategies delivered the same for all {keys} keys compared."),
        }
    }

    fn write_comparison(&self, f: &mut fmt::Formatter<'_>, comparison: &Comparison) -> fmt::Result {
        let Comparison { saved, rival, tolerance, row_tolerance, measurements, .. } = comparison;
        let [version, date] = [&saved.version, &saved.date].map(|text| text.escape_debug());
        writeln!(f, "\nAs ratios to {rival}, against version {version} on {date}.")?;
        write!(f, "The tolerance is {tolerance}% in sprints on one thread, ")?;
        writeln!(f, "and {row_tolerance}% in rows.")?;
        if *measurements > 1 {
            writeln!(f, "Each figure has its best verdict of {measurements} measurements.")?;
        }
        let mut cells = Builder::from_iter([["saved", "now", "change", "verdict", "figure"]]);
        for figure in &comparison.figures {
            let verdict = match figure.verdict {
                Verdict::Passed => "passed",
                Verdict::Unsure => "unsure",
                Verdict::Slower => "SLOWER",
            };
            let place = figure.setting.map_or("in sprints".to_owned(), |setting| self.at(setting));
            cells.push_record([
                format!("{:.2}x", figure.saved_ratio),
                format!("{:.2}x", figure.ratio),
                format!("{:+.0}%", 100.0 * (figure.ratio / figure.saved_ratio - 1.0)),
                verdict.to_owned(),
                format!(
                    "{} of {} {place}",
                    figure.figure.replace("_per_second", "/s"),
                    figure.strategy
                ),
            ]);
        }
        let mut table = cells.build();
        table.modify(Columns::new(..3), Alignment::right());
        writeln!(f, "\n{}", plain(table))
    }

    /// What tells this setting from the run's others.
    fn at(&self, setting: Setting) -> String {
        let parts = [
            Some(format!("at churn {}", setting.churn)),
            (self.setup.readers.len() > 1).then(|| counted(setting.readers, "reader")),
            (self.setup.writers.len() > 1).then(|| counted(setting.writers, "writer")),
            offered(&setting).filter(|_| self.setup.offered.len() > 1),
        ];
        parts.iter().flatten().join(", ")
    }
}

fn offered(setting: &Setting) -> Option<String> {
    setting.offered.map(|rate| format!("{} routes/s offered", Count(rate as usize)))
}

fn cells_of(row: &Row) -> [String; 21] {
    let time = |nanos: u64| units::time(nanos as f64);
    let if_any =
        |of: Option<Latency>, pick: fn(Latency) -> u64| of.map(pick).map_or("-".into(), time);
    let bytes = |bytes: Option<f64>| bytes.map_or("-".into(), |bytes| format!("{bytes:.0}"));
    let writers_mark = if row.writers_fell_behind() { "*" } else { "" };
    let readers_mark = if row.readers_fell_behind() { "!" } else { "" };
    let (routes, changes) = (row.routes_per_second_spread, row.changes_per_second_spread);
    [
        row.setting.churn.to_string(),
        row.strategy.clone(),
        units::rate(row.routes_per_second),
        format!("{readers_mark}{}", time(row.route_ns.p50)),
        time(row.route_ns.p99),
        time(row.route_ns.p99_9),
        time(row.route_ns.max),
        format!("{writers_mark}{}", units::rate(row.changes_per_second)),
        if_any(row.visible_ns, |latency| latency.p50),
        if_any(row.visible_ns, |latency| latency.p99),
        if_any(row.visible_ns, |latency| latency.max),
        bytes(row.bytes_per_binding),
        bytes(row.peak_bytes_per_binding),
        units::rate(routes.min),
        units::rate(routes.max),
        units::rate(changes.min),
        units::rate(changes.max),
        time(row.route_uncorrected_ns.p50),
        time(row.route_uncorrected_ns.p99),
        if_any(row.commit_ns, |latency| latency.p50),
        if_any(row.commit_ns, |latency| latency.p99),
    ]
}
