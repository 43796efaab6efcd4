//! Driving loom, and reporting what it finds.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{panic, process};

static EXECUTIONS: AtomicU64 = AtomicU64::new(0);

/// An execution that takes more steps fails, so no model can loop for ever.
const MAX_STEPS: usize = 2_000;

/// Part of the panic that a writer gets once its editor has failed. Models catch that one.
const FAULT: &str = "failed in the middle of a commit";

/// How often loom may switch away from a thread that could have gone on. Switches from a thread that
/// blocks or ends are free. `LOOM_MAX_PREEMPTIONS` overrides this.
pub enum Preemptions {
    Unbounded,
    AtMost(usize),
}

/// Runs `model` in every execution that loom can find within the bound.
pub fn explore(preemptions: Preemptions, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    if let Preemptions::AtMost(bound) = preemptions {
        builder.preemption_bound.get_or_insert(bound);
    }
    builder.max_branches = MAX_STEPS;
    // Loom passes in silence on reaching either, so the environment may not set them.
    (builder.max_duration, builder.max_permutations) = (None, None);
    builder.check(move || {
        EXECUTIONS.fetch_add(1, Relaxed);
        model();
    });
    let bound = builder.preemption_bound.map_or("unbounded".to_owned(), |bound| bound.to_string());
    println!("passed: {} executions, preemptions {bound}", EXECUTIONS.load(Relaxed));
}

/// The same for a model of the real table, which needs more stack than loom's first thread has.
pub fn explore_with_a_large_stack(preemptions: Preemptions, model: fn()) {
    explore(preemptions, move || crate::sync::thread::spawn(model).join().unwrap());
}

/// Ends the process with status 1 at the first panic, before it unwinds. The protocol catches
/// panics, so it would swallow some failed assertions and deadlock reports, and unwinding through
/// loom's primitives can abort. Models raise their intended panics with `resume_unwind`, which does
/// not come here.
pub fn stop_at_any_panic() {
    panic::set_hook(Box::new(|panic| {
        if panic.payload_as_str().is_some_and(|message| message.contains(FAULT)) {
            return;
        }
        eprintln!("failed in execution {}: {panic}", EXECUTIONS.load(Relaxed));
        process::exit(1);
    }));
}
