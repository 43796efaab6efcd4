//! Drives the `topicswap` binary as a user would.

#[path = "cli/answers.rs"]
mod answers;
#[path = "cli/bindings_files.rs"]
mod bindings_files;
#[path = "cli/budgets.rs"]
mod budgets;
#[path = "cli/check.rs"]
mod check;
#[path = "cli/dead_letters.rs"]
mod dead_letters;
#[path = "cli/definitions.rs"]
mod definitions;
#[path = "cli/diff.rs"]
mod diff;
#[path = "cli/diff_import.rs"]
mod diff_import;
#[path = "cli/documentation.rs"]
mod documentation;
#[path = "cli/explain.rs"]
mod explain;
#[path = "cli/lint.rs"]
mod lint;
#[path = "cli/lint_definitions.rs"]
mod lint_definitions;
#[path = "cli/releases.rs"]
mod releases;
#[path = "cli/route.rs"]
mod route;
#[path = "cli/support.rs"]
mod support;
#[path = "cli/symbols.rs"]
mod symbols;
#[path = "cli/unsettled.rs"]
mod unsettled;
