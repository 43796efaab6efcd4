//! The mistakes that `models/reusing.rs` catches.

use super::{Edit, Variant};

const BLOCKS: &str = "src/store/blocks.rs";
const BOXED: &str = "src/store/boxed.rs";
const DEAD: &str = "src/store/dead.rs";
const DESTINATIONS: &str = "src/table/destinations.rs";
const INLINE: &str = "src/store/inline.rs";
const SPACE: &str = "src/store/space.rs";

pub const VARIANTS: &[Variant] = &[
    Variant {
        name: "edit_published_blocks",
        mistake: "A block is changed in place though readers can see it.",
        edits: &[Edit {
            file: BLOCKS,
            at: "[[born(self.blocks.get(block)) == self.dead.epoch()]]",
            wrong: "true",
        }],
        model: "a_batch_is_seen_whole",
        symptom: "Causality violation",
    },
    Variant {
        name: "relaxed_swap",
        mistake: "arc-swap's swap does not release.",
        edits: &[],
        model: "cells_are_visible_through_the_swap",
        symptom: "Causality violation",
    },
    Variant {
        name: "relaxed_load",
        mistake: "arc-swap's load does not acquire.",
        edits: &[],
        model: "cells_are_visible_through_the_swap",
        symptom: "Causality violation",
    },
    Variant {
        name: "free_at_once",
        mistake: "A replaced block is free at once, though a reader may be in it.",
        edits: &[Edit { file: BLOCKS, at: "if [[born < self.dead.epoch()]]", wrong: "false" }],
        model: "a_block_is_reused_only_after_its_readers_leave",
        symptom: "Causality violation",
    },
    Variant {
        name: "relaxed_let_go",
        mistake: "Dropping an `Arc` does not release.",
        edits: &[],
        model: "a_block_is_reused_only_after_its_readers_leave",
        symptom: "Causality violation",
    },
    Variant {
        name: "relaxed_unwrap",
        mistake: "`Arc::try_unwrap` does not acquire.",
        edits: &[],
        model: "a_block_is_reused_only_after_its_readers_leave",
        symptom: "Causality violation",
    },
    Variant {
        name: "older_tables_are_forgotten",
        mistake: "A block is free once the last table that showed it is released.",
        edits: &[Edit { file: DEAD, at: "[[dead.born <= **older]]", wrong: "false" }],
        model: "a_held_snapshot_keeps_its_blocks",
        symptom: "a snapshot changed",
    },
    Variant {
        name: "birth_is_off_by_one",
        mistake: "A held table does not keep the blocks that were made for it.",
        edits: &[Edit { file: DEAD, at: "[[dead.born <= **older]]", wrong: "dead.born < **older" }],
        model: "a_held_snapshot_keeps_its_blocks",
        symptom: "a snapshot changed",
    },
    Variant {
        name: "snapshot_pins_the_future",
        mistake: "A held table keeps every block that dies after it.",
        edits: &[Edit { file: DEAD, at: "[[dead.born <= **older]]", wrong: "true" }],
        model: "a_held_snapshot_pins_only_what_it_shows",
        symptom: "pinned more than it shows",
    },
    Variant {
        name: "id_with_the_old_page",
        mistake: "A new table has the pages of the last, where an id means who has left.",
        edits: &[Edit {
            file: BOXED,
            at: "[[self.root.as_ref().map(Arc::as_ptr) == other.root.as_ref().map(Arc::as_ptr)]]",
            wrong: "true",
        }],
        model: "a_reused_id_reaches_the_right_client",
        symptom: "the wrong clients",
    },
    Variant {
        name: "id_given_up_too_soon",
        mistake: "A destination gives up its id while it still has a binding.",
        edits: &[Edit { file: DESTINATIONS, at: "if [[!has_others]]", wrong: "true" }],
        model: "a_reused_id_reaches_the_right_client",
        symptom: "the wrong clients",
    },
    Variant {
        name: "slot_is_refilled_in_place",
        mistake: "The slots of removed objects are filled again in the page that readers have.",
        edits: &[Edit {
            file: INLINE,
            at: "[[all.0.set(number as usize, slots, dead)]]",
            wrong: "if page.live_slots == 0 { all.0.set(number as usize, slots, dead) }",
        }],
        model: "a_replaced_page_stays_with_its_readers",
        symptom: "a slot is filled once",
    },
    Variant {
        name: "new_page_is_not_published",
        mistake: "A new table has the page of the last, where an id means who has left.",
        edits: &[Edit { file: INLINE, at: "[[self.0.is_same(&other.0)]]", wrong: "true" }],
        model: "a_replaced_page_stays_with_its_readers",
        symptom: "the wrong clients",
    },
    Variant {
        name: "segment_number_reused_at_once",
        mistake: "A dropped segment's number is free while its blocks are on dead lists.",
        edits: &[Edit { file: SPACE, at: "[[self.segment(number).dead > 0]]", wrong: "false" }],
        model: "a_dropped_segment_stays_with_its_readers",
        symptom: "outlives its blocks",
    },
    Variant {
        name: "segment_dropped_while_live",
        mistake: "A segment is dropped before its live blocks have moved.",
        edits: &[Edit { file: BLOCKS, at: "[[segment.live_offsets().next()]]", wrong: "None" }],
        model: "a_dropped_segment_stays_with_its_readers",
        symptom: "dropped with live blocks",
    },
];
