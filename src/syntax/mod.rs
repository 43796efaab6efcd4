//! What patterns and keys look like in each dialect. Knows nothing of the trie.

mod algebra;
mod captures;
mod dialect;
mod error;
mod pattern;
mod rules;
mod shared;
mod split;

pub use dialect::Dialect;
pub use error::{CompareError, SyntaxError};
pub use pattern::Pattern;
pub(crate) use rules::{Grammar, Syntax, Token};
pub(crate) use split::{BLOCK, Words, chunk, eight_bytes, word_ends};
