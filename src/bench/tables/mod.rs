//! The built-in contenders: our router, and rivals made from a plain trie.

pub mod baseline;
pub mod catalogue;
pub mod rivals;
pub mod router;
pub mod sublist;
