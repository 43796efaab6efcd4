//! What patterns and keys look like in each dialect. Knows nothing of the trie.

pub(crate) mod algebra;
mod captures;
mod dialect;
mod error;
mod intersection;
mod mistakes;
mod pattern;
mod rules;
mod split;

pub use dialect::Dialect;
pub use error::{CompareError, SyntaxError};
pub use pattern::Pattern;
pub(crate) use rules::{Syntax, Token, tokens};
pub(crate) use split::{FIRST_BYTES, STRIDE, Words, eight_bytes, short_words};
