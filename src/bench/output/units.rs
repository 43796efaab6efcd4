//! Counts, times and text as people write them.

use std::fmt;

/// An exact count, shown as `100k` when it is that round.
pub struct Count(pub usize);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            count @ 1.. if count.is_multiple_of(1_000_000) => write!(f, "{}M", count / 1_000_000),
            count @ 1.. if count.is_multiple_of(1_000) => write!(f, "{}k", count / 1_000),
            count => write!(f, "{count}"),
        }
    }
}

/// `1 reader`, or `2 readers`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", Count(count), if count == 1 { "" } else { "s" })
}

/// A user's key or pattern, short and safe to show.
pub fn quoted(text: &[u8]) -> String {
    format!("`{:.255}`", String::from_utf8_lossy(text).escape_debug().to_string())
}

/// A measured rate, as `4.31M`.
pub fn rate(per_second: f64) -> String {
    three_digits(per_second, &["", "k", "M", "G"])
}

/// A measured time, as `12.5 µs`.
pub fn time(nanos: f64) -> String {
    three_digits(nanos, &[" ns", " µs", " ms", " s"])
}

/// Each unit is a thousand times the one before.
pub fn three_digits(value: f64, units: &[&str]) -> String {
    if value >= 999.5 && units.len() > 1 {
        return three_digits(value / 1000.0, &units[1..]);
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    let scale = 10f64.powi(decimals as i32);
    format!("{}{}", (value * scale).round() / scale, units[0])
}
