//! Draws a report: what the readers and the writers got at each setting, with a line for each
//! contender and a bar from its worst turn to its best.
//!
//! One option goes along the horizontal axis. If others have several values too, each combination
//! of those gets its own four panels.

use std::error::Error;

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::report::{Report, Row};
use super::spread::Spread;
use super::units::{self, Count};
use crate::bench::measure::setting::Setting;

const WIDTH: u32 = 1040;
/// Of a title and its panels. The legend and each line of notes add to it.
const HEIGHT: u32 = 740;
const LINE_HEIGHT: u32 = 22;
/// Where the legend and the notes start.
const INDENT: u32 = 76;
const NOTE_CHARACTERS: usize = 125;
/// Contenders stand this far apart at a setting, so that their bars do not hide each other.
const SIDE_STEP: f64 = 0.07;
const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(40, 40, 40);
const GRID: RGBColor = RGBColor(228, 228, 228);
const ALERT: RGBColor = RGBColor(170, 20, 20);

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(230, 159, 0),
    RGBColor(0, 0, 0),
];

type Drawn = Result<(), Box<dyn Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

struct Panel {
    title: &'static str,
    /// The figure in the table, and its spread. `None` where the writers were idle.
    figure: fn(&Row) -> Option<(f64, Spread)>,
    label: fn(f64) -> String,
    is_logarithmic: bool,
}

const PANELS: [Panel; 4] = [
    Panel {
        title: "Readers: routes a second (higher is better)",
        figure: |row| Some((row.routes_per_second, row.routes_per_second_spread)),
        label: units::rate,
        is_logarithmic: false,
    },
    Panel {
        title: "Readers: latency, p99 (lower is better)",
        figure: |row| Some((row.route_ns.p99 as f64, row.route_p99_ns_spread)),
        label: units::time,
        is_logarithmic: true,
    },
    Panel {
        title: "Writers: changes a second achieved",
        figure: |row| {
            row.visible_ns.and(Some((row.changes_per_second, row.changes_per_second_spread)))
        },
        label: units::rate,
        is_logarithmic: true,
    },
    Panel {
        title: "Writers: until visible, p99 (lower is better)",
        figure: |row| Some((row.visible_ns?.p99 as f64, row.visible_p99_ns_spread?)),
        label: units::time,
        is_logarithmic: true,
    },
];

/// Takes the place of the first panel when the offered rate is swept, which that does not show.
const ACHIEVED: Panel = Panel {
    title: "Readers: routes a second achieved",
    figure: |row| row.paced_routes_per_second.zip(row.paced_routes_per_second_spread),
    label: units::rate,
    is_logarithmic: true,
};

/// An option that can go along the horizontal axis: its title, and its value in a setting.
type Axis = (&'static str, fn(Setting) -> String);

/// The first that has several values is drawn, or else the last.
const AXES: [Axis; 4] = [
    ("Routes a second offered", |it| Count(it.offered.unwrap_or(0) as usize).to_string()),
    ("Readers", |it| it.readers.to_string()),
    ("Writers", |it| it.writers.to_string()),
    ("Churn asked for, changes a second", |it| it.churn.to_string()),
];

impl Report {
    /// A plot of throughput and tail latency, of readers and of writers.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        draw(self, &mut svg).expect("drawing into a string cannot fail");
        svg
    }
}

fn draw(report: &Report, svg: &mut String) -> Drawn {
    let (rows, names, notes) = (&report.results, &report.setup.strategies, notes(report));
    let varies = |(_, value): &Axis| !rows.iter().map(|row| value(row.setting)).all_equal();
    let axis = AXES.into_iter().find_or_last(varies).expect("there are axes");
    let others = |row: &Row| AXES.map(|other| (other.0 != axis.0).then(|| other.1(row.setting)));
    let sets = rows.iter().map(others).unique().collect_vec();

    let key_width = 40 + 9 * names.iter().map(|name| name.len() as u32).fold(0, u32::max);
    let keys_in_a_line = ((WIDTH - INDENT) / key_width).max(1);
    let legend_lines = (names.len() as u32).div_ceil(keys_in_a_line);
    let foot_height = LINE_HEIGHT * (1 + legend_lines + notes.len() as u32);
    let size = (WIDTH, HEIGHT * sets.len() as u32 + foot_height);
    let page = SVGBackend::with_string(svg, size).into_drawing_area();
    page.fill(&WHITE)?;

    let mut rest = page.clone();
    for set in sets {
        let (set, area) = (rows.iter().filter(|row| others(row) == set).collect_vec(), rest);
        let area = area.split_vertically(HEIGHT);
        rest = area.1;
        let area = area.0.margin(14, 0, 0, 0).titled(&report.title(set.clone()), text(22))?;
        let first = if report.setup.offered.len() > 1 { &ACHIEVED } else { &PANELS[0] };
        for (panel, area) in [first].into_iter().chain(&PANELS[1..]).zip(area.split_evenly((2, 2)))
        {
            let heights = set.iter().filter_map(|row| panel.heights(row)).flatten();
            let (low, high) = heights.minmax().into_option().unwrap_or((2.0, 2.0));
            if panel.is_logarithmic {
                let decade_below = 10f64.powf((low / 1.2).log10().floor());
                let decade_above = 10f64.powf((high * 1.2).log10().ceil());
                panel.draw(&area, axis, &set, (decade_below..decade_above * 1.01).log_scale())?;
            } else {
                panel.draw(&area, axis, &set, 0.0..high * 1.08)?;
            }
        }
    }

    let at = |x: u32, line: u32| ((INDENT + x) as i32, (10 + line * LINE_HEIGHT) as i32);
    for (place, (name, colour)) in (0..).zip(names.iter().zip(COLOURS.iter().cycle())) {
        let (x, y) = at(place % keys_in_a_line * key_width, place / keys_in_a_line);
        rest.draw(&Circle::new((x + 5, y + 6), 5, colour.filled()))?;
        rest.draw_text(name, &text(18), (x + 18, y))?;
    }
    for (line, (note, colour)) in (legend_lines..).zip(notes) {
        rest.draw_text(&note, &text(17).color(&colour), at(0, line))?;
    }
    Ok(page.present()?)
}

impl Panel {
    /// The bottom of the bar, the point, and the top of the bar.
    fn heights(&self, row: &Row) -> Option<[f64; 3]> {
        // A coarse clock can measure zero, which has no place on a logarithmic scale.
        (self.figure)(row)
            .map(|(value, spread)| [spread.min, value, spread.max].map(|y| y.max(0.01)))
    }

    fn draw<Y>(&self, area: &Area<'_>, (title, value): Axis, set: &[&Row], scale: Y) -> Drawn
    where
        Y: AsRangedCoord<Value = f64>,
        Y::CoordDescType: ValueFormatter<f64>,
    {
        // Settings are spaced evenly, since neither zero nor flat out has a place on a log scale.
        let places = set.iter().map(|row| value(row.setting)).unique().collect_vec();
        let mut chart = ChartBuilder::on(area)
            .caption(self.title, text(19))
            .margin(16)
            .x_label_area_size(46)
            .y_label_area_size(60)
            .build_cartesian_2d(-0.4..places.len() as f64 - 0.6, scale)?;
        let label_at = |x: &f64| places.get(*x as usize).filter(|_| x.fract() == 0.0).cloned();
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .set_all_tick_mark_size(4)
            .label_style(text(16))
            .x_desc(title)
            .x_labels(places.len())
            .x_label_formatter(&|x| label_at(x).unwrap_or_default())
            .y_labels(8)
            .y_label_formatter(&|&y| (self.label)(y))
            .draw()?;

        let names = set.iter().map(|row| &row.strategy).unique().collect_vec();
        for (place, &name) in names.iter().enumerate().rev() {
            let side = (place as f64 - (names.len() - 1) as f64 / 2.0) * SIDE_STEP;
            let points = (set.iter().filter(|row| row.strategy == *name).enumerate())
                .filter_map(|(x, row)| Some((x as f64 + side, self.heights(row)?, row)));
            let colour = COLOURS[place % COLOURS.len()];
            let line = points.clone().map(|(x, [_, y, _], _)| (x, y));
            chart.draw_series(LineSeries::new(line, colour.stroke_width(2)))?;
            let mut writers_behind = false;
            for (x, [low, y, high], row) in points {
                chart.draw_series([ErrorBar::new_vertical(x, low, y, high, colour, 8)])?;
                // Flat out has no rate to miss, so it takes the verdict of the rate before it.
                writers_behind = row.churn_held.map_or(writers_behind, |held| !held);
                let centre =
                    if writers_behind || row.readers_fell_behind() { WHITE } else { colour };
                let circle = |(radius, colour): (i32, RGBColor)| {
                    Circle::new((x, y), radius, colour.filled())
                };
                chart.draw_series([(5, colour), (3, centre)].map(circle))?;
            }
        }
        Ok(())
    }
}

/// The lines under the legend. A plot travels without its terminal, so it carries the warnings.
fn notes(report: &Report) -> Vec<(String, RGBColor)> {
    let latency = match report.setup.offered[..] {
        [] => "is corrected for stalls".to_owned(),
        [rate] => format!("is at {} routes a second offered", Count(rate as usize)),
        _ => "is from when a route was due".to_owned(),
    };
    let method = format!("Bars run from the worst turn to the best. Readers' latency {latency}.");
    let mut notes = vec![(method, INK)];
    if report.results.iter().any(Row::fell_behind) {
        notes.push(("At a hollow point a rate was not held, so waits are backlog.".into(), INK));
    }
    for warning in &report.warnings {
        let text = textwrap::fill(&format!("Warning: {warning}"), NOTE_CHARACTERS);
        notes.extend(text.lines().map(|line| (line.to_owned(), ALERT)));
    }
    notes
}

fn text(size: u32) -> TextStyle<'static> {
    (FONT, size).into_font().color(&INK)
}
