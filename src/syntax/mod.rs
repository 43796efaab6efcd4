//! What patterns and keys look like in each dialect. Knows nothing of the trie.

pub(crate) mod algebra;
mod captures;
mod dialect;
mod error;
mod grammar;
mod intersection;
mod mistakes;
mod pattern;
mod rewrite;
mod rules;
mod split;
mod wildcard;

pub use dialect::Dialect;
pub use error::{CompareError, SyntaxError};
pub(crate) use grammar::Grammar;
pub use pattern::Pattern;
pub use rewrite::Rewrite;
pub(crate) use rules::{Syntax, Token, tokens};
pub(crate) use split::{FIRST_BYTES, STRIDE, Words, eight_bytes, short_words};
