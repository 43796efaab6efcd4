//! Has criterion time single calls, and holds two of its estimates against each other.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use criterion::{Bencher, Criterion, SamplingMode};
use topicswap::bench::unstable::Spread;

use crate::support::report::{NANOS, Report};

/// The median nanoseconds of a call, between the ends of its 95% confidence interval.
pub struct Timed(String, Spread);

impl Timed {
    /// For each of the things that one call does.
    pub fn per(self, things: usize) -> Self {
        let Spread { min, median, max } = self.1;
        Self(self.0, Spread::of([min, median, max].map(|nanos| nanos / things as f64)))
    }
}

impl Report {
    /// Times `call` as it goes round the inputs.
    pub fn time<I, O>(&self, name: &str, inputs: &[I], mut call: impl FnMut(&I) -> O) -> Timed {
        // The place is kept between samples: starting again would find the inputs cached.
        let mut inputs = inputs.iter().cycle();
        self.estimate(name, &mut |bencher| bencher.iter(|| call(black_box(inputs.next().unwrap()))))
    }

    /// For a call that needs other work around it. `call` returns the time that counts.
    pub fn time_part(&self, name: &str, mut call: impl FnMut() -> Duration) -> Timed {
        self.estimate(name, &mut |it| it.iter_custom(|calls| (0..calls).map(|_| call()).sum()))
    }

    /// A row of the ratio of two times. Its range is the widest that their intervals allow.
    pub fn compare(&mut self, Timed(name, ours): &Timed, Timed(other_name, other): &Timed) {
        let ratios = [ours.min / other.max, ours.median / other.median, ours.max / other.min];
        let figure = format!("{name}, over {other_name}");
        self.row(&figure, [ours.median, other.median].map(NANOS), Spread::of(ratios));
    }

    fn estimate(&self, name: &str, routine: &mut dyn FnMut(&mut Bencher<'_>)) -> Timed {
        // Criterion names its folders after these, and cuts a long name short.
        let plain = |text: &str| format!("{text:.60}").replace(|c: char| !c.is_alphanumeric(), "_");
        let (group, function) = (plain(&format!("{} {}", self.section, self.table)), plain(name));
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("criterion");
        Criterion::default()
            .output_directory(&home)
            .benchmark_group(&group)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_millis(500))
            // Long samples of equal size have the rare slow commits in them.
            .sampling_mode(SamplingMode::Flat)
            .sample_size(15)
            .nresamples(2_000)
            .bench_function(&function, routine);

        let saved = std::fs::read(home.join(group).join(function).join("new/estimates.json"));
        let median =
            &serde_json::from_slice::<serde_json::Value>(&saved.unwrap()).unwrap()["median"];
        let interval = &median["confidence_interval"];
        let nanos = [&interval["lower_bound"], &median["point_estimate"], &interval["upper_bound"]];
        Timed(name.to_owned(), Spread::of(nanos.map(|nanos| nanos.as_f64().unwrap())))
    }
}
