//! What commits cost while many results are in flight, each of another version, as when tasks hold
//! them across an `.await`.

use std::collections::VecDeque;
use std::sync::Arc;

use topicswap::Router;
use topicswap::bench::Contender;
use topicswap::bench::unstable::{
    ACCEPTED, Case, Churn, Destination, Meter, Turnover, Workload, nanos_per_call, take_turns,
};

use crate::report::{BYTES, NANOS, Report};

const IN_FLIGHT: usize = 1_000;
const ROUNDS: usize = 7;

pub fn commits(case: Case, report: &mut Report) {
    let workload = case.generate();
    measure::<u32>(&workload, "numbers", report);
    measure::<Arc<u32>>(&workload, "Arcs", report);
}

fn measure<D: Destination>(workload: &Workload, destinations: &str, report: &mut Report) {
    let [held, free]: [Router<D>; 2] = [(); 2].map(|()| Turnover::new(workload).aged(0));
    let [mut with, mut without] = [(&held, IN_FLIGHT), (&free, 0)].map(|(router, most)| {
        let (mut churn, mut results) = (Churn::new(&workload.churn, 1), VecDeque::new());
        move || {
            nanos_per_call(|| {
                Contender::commit(router, churn.next_batch());
                results.push_back(router.route(workload.keys.get(0)).expect(ACCEPTED));
                results.drain(..results.len().saturating_sub(most));
            })
        }
    });
    let mut meter = Meter::default();
    meter.run(&mut with);
    report.alone(&format!("{destinations}: memory at its peak"), &BYTES(meter.peak()));
    let [with, without] = take_turns(ROUNDS, [&mut with, &mut without]);
    let figure = format!("{destinations}: a commit's time");
    report.ratio(&figure, NANOS, [&with, &without], "with none in flight");
}
