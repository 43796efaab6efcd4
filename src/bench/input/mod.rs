//! What the tables are given: bindings, keys, and the changes that writers make.

pub mod bindings;
pub mod churn;
pub mod shape;
pub mod storm;
pub mod texts;
pub mod turnover;
pub mod workload;
