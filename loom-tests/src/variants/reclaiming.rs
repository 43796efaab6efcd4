//! The mistakes that `models/reclaiming.rs` catches.

use super::Edit::Replace;
use super::Variant;

pub const VARIANTS: &[Variant] = &[
    Variant {
        name: "free_on_the_reader",
        mistake: "The writer lets go of a table that a reader still holds.",
        edits: &[Replace("keep-held", "()")],
        model: "a_reader_never_frees",
        symptom: "a reader freed a table",
    },
    Variant {
        name: "only_commits_sweep",
        mistake: "A table that a reader held waits for the next commit.",
        edits: &[Replace("claim-sweep", "false")],
        model: "what_a_reader_kept_is_dropped_with_no_further_call",
        symptom: "deadlock",
    },
    Variant {
        name: "sweep_looks_once",
        mistake: "A background sweep gives up on a table that is still held.",
        edits: &[Replace("sweep-again", "false")],
        model: "what_a_reader_kept_is_dropped_with_no_further_call",
        symptom: "deadlock",
    },
    Variant {
        name: "sweep_ends_unnoticed",
        mistake: "A router counts on a sweep that has ended.",
        edits: &[Replace("end-sweep", "self.sweeper")],
        model: "sweeps_start_again_after_they_end",
        symptom: "deadlock",
    },
    Variant {
        name: "timer_ends_unnoticed",
        mistake: "The pool counts on a timer that has ended.",
        edits: &[Replace("end-timer", "true")],
        model: "sweeps_start_again_after_they_end",
        symptom: "deadlock",
    },
    Variant {
        name: "reclaim_ignores_the_sweep",
        mistake: "`reclaim` returns while a background sweep has yet to drop what it took.",
        edits: &[Replace("wait-for-sweep", "()")],
        model: "reclaim_waits_for_a_sweep",
        symptom: "a table outlived reclaim",
    },
    Variant {
        name: "sweep_waits_for_itself",
        mistake: "`reclaim` waits for a sweep even from inside it.",
        edits: &[Replace("own-sweep", "true")],
        model: "a_drop_in_a_sweep_may_reclaim",
        symptom: "deadlock",
    },
    Variant {
        name: "free_while_leading",
        mistake: "The leader frees old tables before it resigns.",
        edits: &[
            Replace("end-turn", "if objects.is_none() && replies.is_empty() { [end-turn] }"),
            Replace("drop-garbage", "[drop-garbage]; [end-turn]"),
        ],
        model: "a_drop_may_commit",
        symptom: "deadlock",
    },
    Variant {
        name: "reclaim_under_the_lock",
        mistake: "`reclaim` frees old tables under the lock.",
        edits: &[Replace(
            "drop-unlocked",
            "let _writer = self.shared.writer.lock(); [drop-unlocked]",
        )],
        model: "a_drop_may_commit",
        symptom: "deadlock",
    },
    Variant {
        name: "wait_never_helps",
        mistake: "Waiting for a ticket relies on the background thread.",
        edits: &[Replace(
            "wait-helps",
            "return crate::support::block_on_poll(|waker| self.reply.poll(waker))",
        )],
        model: "a_drop_may_wait_for_a_ticket",
        symptom: "deadlock",
    },
    Variant {
        name: "drops_nest_without_bound",
        mistake: "A turn frees garbage however deep in drops it is.",
        edits: &[Replace("depth-limit", "false")],
        model: "drops_nest_at_most_two_deep",
        symptom: "drops nested too deep",
    },
    Variant {
        name: "background_waits_for_itself",
        mistake: "Ending the router always waits for the last turn.",
        edits: &[Replace("own-turn", "false")],
        model: "a_drop_may_end_the_router",
        symptom: "deadlock",
    },
    Variant {
        name: "postponed_drops_are_forgotten",
        mistake: "The outermost turn does not drop what nested ones postponed.",
        edits: &[Replace("outermost", "false")],
        model: "drops_nest_at_most_two_deep",
        symptom: "the chain was cut short",
    },
    Variant {
        name: "poll_never_helps",
        mistake: "Awaiting a ticket relies on the background thread, even on that thread.",
        edits: &[Replace("poll-helps", "false")],
        model: "a_drop_may_await_a_ticket",
        symptom: "deadlock",
    },
    Variant {
        name: "watcher_keeps_the_job",
        mistake: "A background thread keeps its router's job while it waits for a change.",
        edits: &[Replace("free-the-job", "false")],
        model: "a_drop_may_wait_for_a_change",
        symptom: "deadlock",
    },
    Variant {
        name: "task_drops_everything",
        mistake: "An async task drops whatever it finds.",
        edits: &[Replace("leave-garbage", "false")],
        model: "a_task_leaves_slow_drops_to_the_background",
        symptom: "a task did the slow drop",
    },
    Variant {
        name: "left_over_wakes_nobody",
        mistake: "Garbage is left to a background thread that nobody starts.",
        edits: &[Replace("wake-for-garbage", "()")],
        model: "a_task_leaves_slow_drops_to_the_background",
        symptom: "deadlock",
    },
];
