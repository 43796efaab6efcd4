//! Puts into words why a binding matched, or only just missed.

use std::cmp::Reverse;

use serde_json::Value;
use topicswap::Dialect;

use super::align::{Alignment, Fault, Piece, align};
use crate::dialect::Syntax;
use crate::model::{Binding, Fields, Kind};
use crate::text::Code;

/// Past this cost a pattern is simply about something else.
const FARTHEST: u32 = 5;

/// How far off a miss is: by the cost of its faults, then by how much agrees.
pub type Distance = (u32, Reverse<usize>);

/// A key, split once for all the patterns that it is held against.
pub struct Key<'a> {
    syntax: Syntax,
    pub text: &'a str,
    words: Vec<&'a str>,
}

impl<'a> Key<'a> {
    pub fn new(syntax: Syntax, text: &'a str) -> Self {
        Self { syntax, text, words: syntax.words(text).collect() }
    }

    /// For each word of a matching pattern, what it took if it is a wildcard. `None` for a miss.
    pub fn captures(&self, pattern: &str) -> Option<Vec<Option<String>>> {
        let parsed = self.syntax.parse(pattern)?;
        let show = |words: Vec<&[u8]>| match words.join(self.syntax.separator.as_bytes()) {
            _ if words.is_empty() => "no words".to_owned(),
            joined => show(&String::from_utf8_lossy(&joined)),
        };
        let mut taken = parsed.captures(self.text).ok()??.into_iter().map(show);
        let words = self.syntax.words(pattern);
        Some(words.map(|word| self.syntax.is_wildcard(word).then(|| taken.next())?).collect())
    }

    /// What each wildcard of a matching pattern took.
    pub fn why_matched(&self, pattern: &str, kind: Kind) -> Option<String> {
        if kind == Kind::Direct {
            return (pattern == self.text).then(|| "the binding's key equals the key".to_owned());
        }
        let captures = self.syntax.words(pattern).zip(self.captures(pattern)?);
        let clauses: Vec<String> =
            captures.filter_map(|(word, took)| Some(format!("`{word}` took {}", took?))).collect();
        let equals = clauses.is_empty().then(|| "the pattern equals the key".to_owned());
        equals.or(Some(clauses.join(", ")))
    }

    /// How far a topic pattern is from matching, if it is near.
    pub fn distance(&self, pattern: &str) -> Option<Distance> {
        if self.matches_but_for_separators(pattern) || self.listed_in(pattern).is_some() {
            return Some((1, Reverse(0)));
        }
        // The empty pattern is often meant as "everything".
        if pattern.is_empty() {
            return Some((FARTHEST, Reverse(0)));
        }
        // Each literal word that the key lacks costs something, so most patterns need no aligning.
        let is_lacked = |word: &&str| !self.syntax.is_wildcard(word) && !self.words.contains(word);
        if self.syntax.words(pattern).filter(is_lacked).count() > FARTHEST as usize {
            return None;
        }
        let Alignment { cost, pieces } = align(self.syntax, pattern, &self.words);
        let unrelated = |piece: &Piece| piece.fault.is_some_and(Fault::is_unrelated);
        let is_literal =
            |piece: &&Piece| piece.word.is_some_and(|word| !self.syntax.is_wildcard(word));
        let agreeing = pieces.iter().filter(is_literal).filter(|piece| !unrelated(piece)).count();
        let is_related = agreeing > 0 || !pieces.iter().any(unrelated);
        (is_related && cost <= FARTHEST).then_some((cost, Reverse(agreeing)))
    }

    /// Why a pattern of an exchange of this kind misses, and one like it that would match.
    pub fn why_missed(&self, pattern: &str, kind: Kind) -> String {
        let Syntax { separator, many, .. } = self.syntax;
        if let Some(listed) = self.listed_in(pattern) {
            let cause = "a comma, bar or semicolon is ordinary text, so this is not a list";
            return format!("{cause}; {} needs a binding of its own", Code(&listed));
        } else if kind == Kind::Direct && self.syntax.has_wildcard(pattern) {
            return "a direct exchange compares whole keys, so wildcards are ordinary text".into();
        } else if kind == Kind::Topic && pattern.is_empty() {
            return format!("the empty pattern matches only the empty key; `{many}` would match");
        } else if self.matches_but_for_separators(pattern) {
            let other = self.syntax.other_separator();
            return format!("the file separates words with `{separator}`, so `{other}` is text");
        }
        let Alignment { pieces, .. } = align(self.syntax, pattern, &self.words);
        let mended: Vec<String> = pieces.iter().filter_map(|piece| self.mend(piece)).collect();
        let mut faults: Vec<String> = pieces.iter().filter_map(|it| self.describe(it)).collect();
        faults.dedup();
        let faults = faults.join(", and ");
        let mut tries = self.syntax.mend(pattern).into_iter().chain([mended.join(separator)]);
        // Where another mark parts the words, a wildcard in their place would take any key.
        let is_compound = |word| self.syntax.likely_separator(word).is_some();
        let is_apt = kind == Kind::Topic && !self.syntax.words(pattern).any(is_compound);
        match tries.find(|mended| is_apt && self.syntax.matches(mended, self.text)) {
            Some(mended) => format!("{faults}; {} would match", Code(&mended)),
            None => faults,
        }
    }

    /// The pattern that would match, among those that `pattern` seems to list.
    fn listed_in(&self, pattern: &str) -> Option<String> {
        self.syntax.listed(pattern).into_iter().find(|it| self.syntax.matches(it, self.text))
    }

    fn matches_but_for_separators(&self, pattern: &str) -> bool {
        let other = self.syntax.other_separator();
        let respelt = |text: &str| text.replace(other, self.syntax.separator);
        (pattern.contains(other) || self.text.contains(other))
            && self.syntax.matches(&respelt(pattern), &respelt(self.text))
    }

    fn facing(&self, piece: &Piece) -> String {
        self.words[piece.faces.clone()].join(self.syntax.separator)
    }

    fn describe(&self, piece: &Piece) -> Option<String> {
        let (word, facing) = (show(piece.word.unwrap_or("")), show(&self.facing(piece)));
        let differ = |how| format!("{word} and the key's {facing} differ {how}");
        let (dialect, faces) = (self.syntax.dialect, &piece.faces);
        Some(match piece.fault? {
            Fault::Case => differ("by case"),
            Fault::Blanks => differ("by a space or an invisible character"),
            Fault::Spelling => differ("in spelling"),
            Fault::Different => format!("the key has {facing} where the pattern has {word}"),
            Fault::PartialWildcard => word + " is a literal, since a wildcard must be a whole word",
            Fault::ForeignWildcard => format!("{word} is not a wildcard in {dialect}"),
            Fault::Reserved => {
                format!("a leading {word} does not match a key that starts with `$`")
            }
            Fault::TooManyWords => format!("{word} is one word, but {facing} is {}", faces.len()),
            Fault::NoWord => format!("{word} needs a word, and the key has none for it"),
            Fault::Missing => format!("the key lacks {word}"),
            Fault::Extra if faces.end == self.words.len() => {
                format!("the key goes on with {facing}")
            }
            Fault::Extra => format!("the pattern lacks {facing}"),
        })
    }

    /// What to write in place of a piece so that it matches; `None` to leave it out.
    fn mend(&self, piece: &Piece) -> Option<String> {
        let Syntax { one, many, separator, dialect, .. } = self.syntax;
        let (word, facing) = (piece.word.unwrap_or(""), self.facing(piece));
        let at_end = piece.faces.end == self.words.len();
        Some(match piece.fault {
            None => word.to_owned(),
            Some(Fault::TooManyWords) if at_end || dialect == Dialect::Amqp => many.to_owned(),
            Some(Fault::TooManyWords) => vec![one; piece.faces.len()].join(separator),
            Some(Fault::Extra) if at_end => many.to_owned(),
            Some(Fault::NoWord) if dialect == Dialect::Amqp => many.to_owned(),
            Some(Fault::NoWord | Fault::Missing) => return None,
            Some(Fault::ForeignWildcard) => self.syntax.translate_wildcard(word)?.to_owned(),
            Some(Fault::PartialWildcard) if word.trim_matches(['*', '#', '>']) != facing => {
                one.to_owned()
            }
            Some(Fault::Reserved) if word == many => format!("{}{separator}{many}", self.words[0]),
            Some(_) => facing,
        })
    }
}

fn show(word: &str) -> String {
    if word.is_empty() { "an empty word".to_owned() } else { Code(word).to_string() }
}

/// Holds the conditions of a binding on a headers exchange against a message: how far it is from
/// matching, and why it matched or missed.
pub fn conditions(binding: &Binding, headers: &Fields, is_match: bool) -> (Distance, String) {
    let (mut met, mut unmet) = (Vec::new(), Vec::new());
    for (name, wanted) in binding.conditions() {
        let header = Code(name);
        // Compared as text, since `0.0` and `-0.0` are different headers but equal numbers.
        match (headers.get(name).map(Value::to_string), wanted.to_string()) {
            _ if name == "BCC" => unmet.push("`BCC` is removed before matching".to_owned()),
            (None, _) => unmet.push(format!("{header} is missing")),
            (Some(it), text) if wanted.is_null() || it == text => {
                met.push(format!("{header} is {it}"))
            }
            (Some(found), text) => unmet.push(format!("{header} is {found}, not {text}")),
        }
    }
    let (needs, to_mend) = match binding.match_mode().starts_with("all") {
        true => ("all", u32::try_from(unmet.len()).unwrap_or(u32::MAX)),
        false => ("one", 1),
    };
    let reason = match (is_match, met.len() + unmet.len()) {
        (true, 0) => "it has no conditions, so it takes every message".to_owned(),
        (true, _) => met.join(", "),
        (false, 0) => "it needs one condition to hold, and has none".to_owned(),
        (false, 1) => unmet.join("; "),
        (false, total) => format!("it needs {needs} of {total} conditions: {}", unmet.join("; ")),
    };
    ((to_mend, Reverse(met.len())), reason)
}
