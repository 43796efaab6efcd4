//! The mistakes that `models/caching.rs` catches.

use super::Edit::Replace;
use super::Variant;

const STALE: &str = "another version's answer";

pub const VARIANTS: &[Variant] = &[
    Variant {
        name: "stamp_is_off_by_one",
        mistake: "A change is stamped with the epoch of the table that it replaces.",
        edits: &[Replace("stamp", "[stamp] - 1")],
        model: "a_cached_route_sees_every_commit",
        symptom: STALE,
    },
    Variant {
        name: "stamps_are_not_read",
        mistake: "A cached answer is taken to hold for every table.",
        edits: &[Replace("same-table", "true")],
        model: "a_cached_route_sees_every_commit",
        symptom: STALE,
    },
    Variant {
        name: "loose_word_is_stamped_in_one_place",
        mistake: "A word after a `#` is stamped only in the place that it has in its pattern.",
        edits: &[Replace("any-place", "1")],
        model: "each_threads_cache_sees_every_commit",
        symptom: STALE,
    },
    Variant {
        name: "stamps_start_mid_batch",
        mistake: "An array of stamps starts after some changes of its first epoch.",
        edits: &[Replace("first-change", "true")],
        model: "stamps_may_be_asked_for_at_any_moment",
        symptom: STALE,
    },
    Variant {
        name: "newer_answer_for_an_old_table",
        mistake: "An answer holds for any table if nothing has changed since it was given.",
        edits: &[Replace("earlier-epoch", "self.epoch")],
        model: "a_cache_serves_snapshots_of_any_age",
        symptom: STALE,
    },
    Variant {
        name: "old_stamps_are_trusted",
        mistake: "A replaced array of stamps goes on saying that nothing has changed.",
        edits: &[Replace("expire-stamps", "()")],
        model: "a_cache_serves_snapshots_of_any_age",
        symptom: STALE,
    },
];
