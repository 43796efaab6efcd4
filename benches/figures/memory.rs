//! Bytes requested from the allocator, everything included. They hardly vary, so each is taken once.

use std::hint::black_box;
use std::iter::empty;

use topicswap::bench::unstable::{Locked, Meter};
use topicswap::bench::{Contender, Edit};
use topicswap::{Config, Router};

use crate::support::case::Case;
use crate::support::report::{BYTES, Report};

/// Bytes a binding at each stage of a table's life.
struct Life {
    peak_loading: f64,
    loaded: f64,
    peak_churning: f64,
    after_most_left: f64,
}

pub fn through_life(case: &Case, report: &mut Report) {
    let mut leaving = Vec::from_iter(case.turnover().bindings_after(case.passes()).unbinds());
    fastrand::Rng::with_seed(1).shuffle(&mut leaving);
    leaving.truncate(case.size / 10 * 9);
    let (ours, other) = (live::<Router<u32>>(case, &leaving), live::<Locked>(case, &leaving));
    for (figure, bytes) in [
        ("a binding, loaded, over the baseline's", [ours.loaded, other.loaded]),
        ("peak while loading, over loaded", [ours.peak_loading, ours.loaded]),
        ("peak under churn, over the baseline's", [ours.peak_churning, other.peak_churning]),
        ("after 90% leave, over that peak", [ours.after_most_left, ours.peak_churning]),
        ("after 90% leave, over the baseline's", [ours.after_most_left, other.after_most_left]),
    ] {
        report.once(figure, BYTES, bytes);
    }
}

fn live<C: Contender>(case: &Case, leaving: &[Edit<'_>]) -> Life {
    let (mut meter, size) = (Meter::default(), case.size as f64);
    let table: C = meter.run(|| case.just_loaded());
    let (peak_loading, loaded) = (meter.peak() / size, meter.held() / size);
    meter.run(|| case.replacements().for_each(|edit| table.commit(&[edit])));
    let peak_churning = meter.peak() / size;
    meter.run(|| leaving.chunks(1).for_each(|edit| table.commit(edit)));
    Life { peak_loading, loaded, peak_churning, after_most_left: meter.held() / size }
}

/// A table whose every binding has a destination and a value of its own shrinks to a few scattered ones.
pub fn of_survivors(case: &Case, report: &mut Report) {
    let workload = case.workload();
    let all =
        Vec::from_iter(workload.bindings.iter().zip(0_u64..).map(|((text, _), n)| (text, n, n)));
    let load = |bindings: &[(&[u8], u64, u64)]| {
        Router::load(Config::new(workload.dialect), bindings.iter().copied()).unwrap()
    };
    let mut meter = Meter::default();
    let router: Router<u64, u64> = meter.run(|| load(&all));
    let mut left = all;
    fastrand::Rng::with_seed(1).shuffle(&mut left);
    for (share, percent) in [(100, "1%"), (1000, "0.1%")] {
        let leaving = left.split_off(case.size.div_ceil(share));
        meter.run(|| leaving.iter().for_each(|(text, to, _)| _ = router.unbind(text, to).unwrap()));
        let mut fresh = Meter::default();
        let _table = fresh.run(|| load(&left));
        let figure = format!("{percent} left, over a table just loaded with those");
        report.once(&figure, BYTES, [meter.held(), fresh.held()]);
        meter.run(|| router.reclaim());
        report.once(&format!("{percent} left, after reclaim"), BYTES, [meter.held(), fresh.held()]);
    }
}

pub fn of_small_routers(case: &Case, report: &mut Report) {
    fn weigh<C: Contender>(case: &Case) -> [f64; 3] {
        let (workload, [mut meter, mut loading]) = (case.workload(), <[Meter; 2]>::default());
        // Boxed, so that the value itself is counted.
        let table = meter.run(|| black_box(Box::new(C::with_bindings(workload.dialect, empty()))));
        let empty = meter.held();
        meter.run(|| workload.bindings.binds().for_each(|edit| table.commit(&[edit])));
        let _table = loading.run(|| black_box(Box::new(case.just_loaded::<C>())));
        [empty, meter.held(), loading.held()]
    }
    // What a thread allocates once, for all routers, is not part of any.
    weigh::<Router<u32>>(case);
    let (ours, baseline) = (weigh::<Router<u32>>(case), weigh::<Locked>(case));
    for (at, figure) in ["empty", "bound one at a time", "bound in one batch"].iter().enumerate() {
        report.once(&format!("{figure}, over the baseline's"), BYTES, [ours[at], baseline[at]]);
    }
}
