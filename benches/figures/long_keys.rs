//! How the time of a route grows with the words of its key. A long key passes a row's signature
//! more often than a short one, and that must not make a route quadratic.

use std::hint::black_box;

use fastrand::Rng;
use topicswap::bench::unstable::{ACCEPTED, Case, nanos_per_call, take_turns};
use topicswap::{Config, Router};

use crate::report::{NANOS, Report};

/// Each `W` is a word of its own.
const SHAPES: [&str; 7] = ["#.W.#", "#.W.W.#", "#.W.#.W.#", "#.W.*.#", "#.W", "W.#", "*.*.W.#"];
const WORDS: [usize; 2] = [50, 5];

/// Only the size of `case` counts. One word in ten of a key is one that some pattern has.
pub fn over_short_keys(Case(_, size): Case, report: &mut Report) {
    let mut rng = Rng::with_seed(1);
    for shape in SHAPES {
        let patterns = (0..size).map(|number| (shape.replace('W', &format!("w{number}")), number));
        let router: Router<usize> =
            Router::load(Config::default().with_max_bytes(1024).with_thread_cache(false), patterns)
                .expect(ACCEPTED);
        let [long, short] = WORDS.map(|words| {
            let mut word = |_| format!("w{}", rng.usize(..10 * size));
            Vec::from_iter((0..2000).map(|_| Vec::from_iter((0..words).map(&mut word)).join(".")))
        });
        let [mut long, mut short] = [&long, &short].map(|keys| {
            let (router, mut keys) = (&router, keys.iter().cycle());
            move || nanos_per_call(|| _ = black_box(keys.next().map(|key| router.route(key))))
        });
        let [long, short] = take_turns(5, [&mut long, &mut short]);
        report.table = shape.to_owned();
        report.ratio("route, a key of 50 words: time", NANOS, [&long, &short], "a key of 5");
    }
}
