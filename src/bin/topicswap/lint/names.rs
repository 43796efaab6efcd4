//! What patterns and keys have in common: ids inside them, and the naming convention.

use std::borrow::Cow;
use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};

use crate::dialect::Syntax;

/// Stands for an id in the shape of a name.
pub const ID: &str = "<id>";

/// A UUID, a long run of letters and digits, or a long number. [`is_id`] sifts the runs.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:alnum:]]{12,}|[0-9]{5,}")
        .expect("the expression is valid")
});

/// Hashes, ULIDs and tokens scatter their digits; names such as `base64EncodedV2` have few.
fn is_id(candidate: &str) -> bool {
    let runs = candidate.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    runs.clone().count() >= 3 || runs.map(str::len).any(|digits| digits >= 5)
}

/// `name` with each id replaced by [`ID`], if it has any. Names of one shape are one finding.
pub fn shape_without_ids(name: &str) -> Option<String> {
    let blank =
        |found: &Captures<str>| if is_id(&found[0]) { ID.to_owned() } else { found[0].to_owned() };
    match CANDIDATE.replace_all(name, blank) {
        Cow::Owned(shape) if shape != name => Some(shape),
        _ => None,
    }
}

/// How a pattern or key departs from lower-case `context.entity.action[.vN]`, if it does.
pub fn breach_of_convention(syntax: Syntax, name: &str) -> Option<&'static str> {
    let words: Vec<&str> = syntax.words(name).collect();
    let is_plain = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
    };
    let is_version =
        |word: &str| word.strip_prefix('v').is_some_and(|it| it.parse::<u64>().is_ok());
    let fixed = words.iter().filter(|&&word| word != syntax.many).count();
    let is_open = fixed < words.len();
    let last = words.last().copied().unwrap_or_default();

    if name.contains(char::is_uppercase) {
        Some("it has upper-case letters")
    } else if !words.iter().all(|word| syntax.is_wildcard(word) || is_plain(word)) {
        Some("each word should be a letter followed by letters, digits, `_` or `-`")
    } else if fixed > 4 {
        Some("it has more than four words")
    } else if fixed < 3 && !is_open {
        Some("it has fewer than three words")
    } else if fixed == 3 && !is_open && is_version(last) {
        Some("its version follows only two words")
    } else if fixed == 4 && !is_version(last) && !syntax.is_wildcard(last) {
        Some("its fourth word is not a version such as `v2`")
    } else {
        None
    }
}
