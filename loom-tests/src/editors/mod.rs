//! What the protocol publishes in the models: the real table, or a toy that is quicker to explore.

pub mod journal;
pub mod real;
