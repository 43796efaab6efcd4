//! The mistakes that `models/reclaiming.rs` catches.

use super::{Edit, Variant};

const BACKGROUND: &str = "src/swap/background.rs";
const GARBAGE: &str = "src/swap/garbage.rs";
const RETIRED: &str = "src/swap/retired.rs";
const SHARED: &str = "src/swap/shared.rs";
const SWAP: &str = "src/swap/mod.rs";
const TICKET: &str = "src/swap/ticket.rs";

pub const VARIANTS: &[Variant] = &[
    Variant {
        name: "free_on_the_reader",
        mistake: "The writer lets go of a table that a reader still holds.",
        edits: &[Edit { file: RETIRED, at: "[[self.0.push_back(held)]]", wrong: "drop(held)" }],
        model: "a_reader_never_frees",
        symptom: "a reader freed a table",
    },
    Variant {
        name: "free_while_leading",
        mistake: "The leader frees old tables before it resigns.",
        edits: &[
            Edit { file: SHARED, at: "[[self.resign()]]", wrong: "()" },
            Edit {
                file: SHARED,
                at: "[[garbage.dispose()]]",
                wrong: "garbage.dispose(); self.resign()",
            },
        ],
        model: "a_drop_may_commit",
        symptom: "deadlock",
    },
    Variant {
        name: "reclaim_under_the_lock",
        mistake: "`reclaim` frees old tables under the lock.",
        edits: &[Edit {
            file: SWAP,
            at: "[[garbage.into_iter().for_each(garbage::Garbage::dispose)]]",
            wrong: "let _writer = self.shared.writer.lock(); drop(garbage)",
        }],
        model: "a_drop_may_commit",
        symptom: "deadlock",
    },
    Variant {
        name: "wait_never_helps",
        mistake: "Waiting for a ticket relies on the background thread.",
        edits: &[Edit {
            file: TICKET,
            at: "[[shared.work_until(|| self.is_ready())]]",
            wrong: "return loom::future::block_on(std::future::poll_fn(|task| self.poll(task.waker())))",
        }],
        model: "a_drop_may_wait_for_a_ticket",
        symptom: "deadlock",
    },
    Variant {
        name: "background_joins_itself",
        mistake: "Ending the router always joins the background thread.",
        edits: &[Edit {
            file: BACKGROUND,
            at: "[[running.thread().id() != thread::current().id()]]",
            wrong: "true",
        }],
        model: "a_drop_may_end_the_router",
        symptom: "deadlock",
    },
    Variant {
        name: "drops_nest_without_bound",
        mistake: "A turn frees garbage however deep in drops it is.",
        edits: &[Edit {
            file: GARBAGE,
            at: "[[DEPTH.with(Cell::get) >= MAX_DEPTH]]",
            wrong: "false",
        }],
        model: "drops_nest_at_most_two_deep",
        symptom: "drops nested too deep",
    },
];
