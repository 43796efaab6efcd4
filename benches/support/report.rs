//! A section's results.

use std::time::Instant;

use topicswap::bench::unstable::{Spread, units};

/// Writes a figure with its unit.
pub type Unit = fn(f64) -> String;

pub const NANOS: Unit = units::time;
pub const BYTES: Unit = |bytes| units::three_digits(bytes, &[" B", " kB", " MB", " GB"]);
pub const PER_SECOND: Unit = |rate| units::rate(rate) + "/s";
/// A rate, written as the time of one call.
pub const SPEED: Unit = |rate| units::time(1e9 / rate);

pub struct Report {
    pub section: &'static str,
    /// The table that rows now belong to.
    pub table: String,
    lines: Vec<String>,
    /// Each figure, with its ratio on each table so far.
    ratios: Vec<(String, Vec<Spread>)>,
    began: Instant,
}

impl Report {
    pub fn start(section: &'static str) -> Self {
        let (table, lines, ratios) = Default::default();
        Self { section, table, lines, ratios, began: Instant::now() }
    }

    /// Samples of ours and of another, taken in turns. The ratio is ours over the other's in the
    /// same round: its median, and its range over the rounds.
    pub fn ratio(&mut self, figure: &str, unit: Unit, samples: [impl AsRef<[f64]>; 2]) {
        let samples = samples.each_ref().map(AsRef::as_ref);
        let medians = samples.map(|samples| Spread::of(samples.iter().copied()).median);
        self.row(figure, medians.map(unit), ratios(samples));
    }

    /// The ratio of the means, for times in which a median would leave the rare slow calls out.
    pub fn means(&mut self, figure: &str, samples: [impl AsRef<[f64]>; 2]) {
        let samples = samples.each_ref().map(AsRef::as_ref);
        let means = samples.map(|samples| samples.iter().sum::<f64>() / samples.len() as f64);
        self.row(
            figure,
            means.map(NANOS),
            Spread { median: means[0] / means[1], ..ratios(samples) },
        );
    }

    /// Two figures that were each taken once.
    pub fn once(&mut self, figure: &str, unit: Unit, both: [f64; 2]) {
        self.ratio(figure, unit, both.map(|once| [once]));
    }

    /// A figure with nothing to hold it against.
    pub fn alone(&mut self, figure: &str, value: &str) {
        self.lines.push(line([&self.table, figure, value, "", ""]));
    }

    pub fn row(&mut self, figure: &str, [ours, other]: [String; 2], ratio: Spread) {
        self.lines.push(line([&self.table, figure, &ours, &other, &times(ratio)]));
        match self.ratios.iter_mut().find(|(known, _)| known == figure) {
            Some((_, ratios)) => ratios.push(ratio),
            None => self.ratios.push((figure.to_owned(), vec![ratio])),
        }
    }

    /// Prints the rows. A figure that several tables have ends with its geometric mean.
    pub fn finish(self) {
        println!(
            "\n{}",
            line([self.section, "Figure", "Ours", "The other", "Ours over the other"])
        );
        println!("{}\n{}", line(["---"; 5]), self.lines.join("\n"));
        for (figure, ratios) in self.ratios.iter().filter(|(_, ratios)| ratios.len() > 1) {
            let mean = |pick: fn(&Spread) -> f64| {
                (ratios.iter().map(|it| pick(it).ln()).sum::<f64>() / ratios.len() as f64).exp()
            };
            let [min, median, max] = [mean(|it| it.min), mean(|it| it.median), mean(|it| it.max)];
            let rows = Spread::of(ratios.iter().map(|it| it.median));
            let (least, most) =
                (format!("from {}", round(rows.min)), format!("to {}", round(rows.max)));
            let mean = times(Spread { min, median, max });
            println!("{}", line(["Geometric mean", figure, &least, &most, &mean]));
        }
        println!("({:.0} s)\n", self.began.elapsed().as_secs_f64());
    }
}

fn ratios([over, under]: [&[f64]; 2]) -> Spread {
    Spread::of(over.iter().zip(under).map(|(over, under)| over / under))
}

/// `4.18× (4.16–4.22)`.
fn times(Spread { min, median, max }: Spread) -> String {
    let range = (min < max).then(|| format!(" ({}–{})", round(min), round(max)));
    format!("{}×{}", round(median), range.unwrap_or_default())
}

fn round(ratio: f64) -> String {
    match ratio {
        ..0.1 => format!("{ratio:.3}"),
        ..10.0 => format!("{ratio:.2}"),
        _ => format!("{ratio:.0}"),
    }
}

fn line([table, figure, ours, other, ratio]: [&str; 5]) -> String {
    format!("| {table:<22} | {figure:<64} | {ours:>9} | {other:>9} | {ratio} |")
}
