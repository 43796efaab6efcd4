//! Puts into words why a binding matched, or only just missed.

use std::cmp::Reverse;

use serde_json::Value;
use topicswap::{Dialect, Pattern};

use super::align::{Alignment, Fault, Piece, align};
use crate::dialect::Syntax;
use crate::model::{Binding, Fields};
use crate::text::{self, Code};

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
        let parsed = Pattern::parse(pattern, self.syntax.dialect).ok()?;
        let mut taken =
            parsed.captures(self.text).ok()??.into_iter().map(|words| match words[..] {
                [] => "no words".to_owned(),
                [b""] => "an empty word".to_owned(),
                _ => Code(&String::from_utf8_lossy(&words.join(self.syntax.separator.as_bytes())))
                    .to_string(),
            });
        let words = self.syntax.words(pattern);
        Some(words.map(|word| self.syntax.is_wildcard(word).then(|| taken.next())?).collect())
    }

    /// What each wildcard of a matching pattern took.
    pub fn why_matched(&self, pattern: &str) -> Option<String> {
        let captures = self.syntax.words(pattern).zip(self.captures(pattern)?);
        let clauses: Vec<String> =
            captures.filter_map(|(word, took)| Some(format!("`{word}` took {}", took?))).collect();
        Some(if clauses.is_empty() {
            "the pattern equals the key".to_owned()
        } else {
            clauses.join(", ")
        })
    }

    /// How far a topic pattern is from matching, if it is near.
    pub fn distance(&self, pattern: &str) -> Option<Distance> {
        if self.matches_but_for_separators(pattern) {
            return Some((1, Reverse(0)));
        }
        // The empty pattern is often meant as "everything".
        if pattern.is_empty() {
            return Some((FARTHEST, Reverse(0)));
        }
        // Each literal word that the key lacks costs something, so most patterns need no aligning.
        let lacked = self
            .syntax
            .words(pattern)
            .filter(|word| !self.syntax.is_wildcard(word) && !self.words.contains(word));
        if lacked.count() > FARTHEST as usize {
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

    /// Why a topic pattern misses, and one like it that would match.
    pub fn why_missed(&self, pattern: &str) -> String {
        if pattern.is_empty() {
            return "the empty pattern matches only the empty key; `#` would match".to_owned();
        }
        if self.matches_but_for_separators(pattern) {
            let Syntax { separator, dialect, .. } = self.syntax;
            return format!(
                "{dialect} separates words with `{separator}`, and `{}` is ordinary text",
                self.syntax.other_separator()
            );
        }
        let alignment = align(self.syntax, pattern, &self.words);
        let mended: Vec<String> =
            alignment.pieces.iter().filter_map(|piece| self.mend(piece)).collect();
        let faults = self.describe_all(&alignment);
        let mut tries =
            self.syntax.mend(pattern).into_iter().chain([mended.join(self.syntax.separator)]);
        match tries.find(|mended| self.syntax.matches(mended, self.text)) {
            Some(mended) => format!("{faults}; {} would match", Code(&mended)),
            None => faults,
        }
    }

    /// Why the key of a binding on a direct exchange is not this one.
    pub fn why_unequal(&self, pattern: &str) -> String {
        if self.syntax.has_wildcard(pattern) {
            "a direct exchange compares whole keys, so `*` and `#` are ordinary text".to_owned()
        } else if self.matches_but_for_separators(pattern) {
            "one has `/` where the other has `.`".to_owned()
        } else {
            self.describe_all(&align(self.syntax, pattern, &self.words))
        }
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

    fn describe_all(&self, alignment: &Alignment) -> String {
        let mut clauses: Vec<String> =
            alignment.pieces.iter().filter_map(|piece| self.describe(piece)).collect();
        clauses.dedup();
        clauses.join(", and ")
    }

    fn describe(&self, piece: &Piece) -> Option<String> {
        let show = |word: &str| match word {
            "" => "an empty word".to_owned(),
            _ => Code(word).to_string(),
        };
        let (word, facing) = (show(piece.word.unwrap_or("")), show(&self.facing(piece)));
        Some(match piece.fault? {
            Fault::Case => format!("{word} and the key's {facing} differ by case"),
            Fault::Blanks => {
                format!("{word} and the key's {facing} differ by a space or an invisible character")
            }
            Fault::Spelling => format!("{word} and the key's {facing} differ in spelling"),
            Fault::Different => format!("the key has {facing} where the pattern has {word}"),
            Fault::PartialWildcard => {
                format!("{word} is a literal, since a wildcard must be a whole word")
            }
            Fault::ForeignWildcard => {
                format!("{word} is not a wildcard in {}", self.syntax.dialect)
            }
            Fault::Reserved => {
                format!("a leading {word} does not match a key that starts with `$`")
            }
            Fault::TooManyWords => {
                format!("{word} is one word, but {facing} is {}", piece.faces.len())
            }
            Fault::NoWord => format!("{word} needs a word, and the key has none for it"),
            Fault::Missing => format!("the key lacks {word}"),
            Fault::Extra if piece.faces.end == self.words.len() => {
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

/// The conditions of a binding on a headers exchange, held against a message.
pub struct Conditions {
    needs_all: bool,
    met: Vec<String>,
    unmet: Vec<String>,
}

impl Conditions {
    pub fn check(binding: &Binding, headers: &Fields) -> Self {
        let needs_all = binding.match_mode().starts_with("all");
        let mut conditions = Self { needs_all, met: Vec::new(), unmet: Vec::new() };
        for (name, wanted) in binding.conditions() {
            let header = Code(name);
            // Compared as text, since `0.0` and `-0.0` are different headers but equal numbers.
            match (headers.get(name).map(Value::to_string), wanted.to_string()) {
                _ if name == "BCC" => {
                    conditions.unmet.push("`BCC` is removed before matching".to_owned())
                }
                (None, _) => conditions.unmet.push(format!("{header} is missing")),
                (Some(found), text) if wanted.is_null() || found == text => {
                    conditions.met.push(format!("{header} is {found}"))
                }
                (Some(found), text) => {
                    conditions.unmet.push(format!("{header} is {found}, not {text}"))
                }
            }
        }
        conditions
    }

    pub fn distance(&self) -> Distance {
        let to_mend = if self.needs_all { self.unmet.len() } else { 1 };
        (u32::try_from(to_mend).unwrap_or(u32::MAX), Reverse(self.met.len()))
    }

    pub fn why_matched(&self) -> String {
        if self.met.is_empty() {
            "it has no conditions, so it takes every message".to_owned()
        } else {
            self.met.join(", ")
        }
    }

    pub fn why_missed(&self) -> String {
        let (total, unmet) = (self.met.len() + self.unmet.len(), self.unmet.join("; "));
        match total {
            0 => "it needs one condition to hold, and has none".to_owned(),
            1 => unmet,
            _ if self.needs_all => {
                format!("it needs all of {}: {unmet}", text::count(total, "condition"))
            }
            _ => format!("it needs one of {}: {unmet}", text::count(total, "condition")),
        }
    }
}
