//! Drives the `topicswap` binary as a user would.

#[path = "cli/answers.rs"]
mod answers;
#[path = "cli/bindings_files.rs"]
mod bindings_files;
#[path = "cli/budgets.rs"]
mod budgets;
#[path = "cli/definitions.rs"]
mod definitions;
#[path = "cli/diff.rs"]
mod diff;
#[path = "cli/documentation.rs"]
mod documentation;
#[path = "cli/explain.rs"]
mod explain;
#[path = "cli/lint.rs"]
mod lint;
#[path = "cli/lint_definitions.rs"]
mod lint_definitions;
#[path = "cli/route.rs"]
mod route;
#[path = "cli/support.rs"]
mod support;
