//! Questions by pattern. The trie offers candidates, and the algebra of patterns has the last word.

use std::slice;

use smallvec::SmallVec;

use crate::syntax::{Grammar, algebra};
use crate::table::{Error, Matched, Table};
use crate::trie::{Ordered, Path, Relation, Row, RowAt, RowCopies, Search, View};

/// What the query pattern must be to a binding's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Question {
    Equals,
    Covers,
    IsCoveredBy,
    Overlaps,
}

/// The rows whose bindings are still to come.
#[derive(Clone)]
pub(super) enum Rows<'a> {
    /// Those of these that are not a group's.
    Plain(slice::Iter<'a, RowAt>, RowCopies<'a>),
    All(Box<Search<'a>>),
    Ordered(Box<Ordered<'a>>),
    Answering(Box<Query<'a>>),
}

#[derive(Clone)]
pub(super) struct Query<'a> {
    question: Question,
    grammar: Grammar,
    text: Text,
    path: Path,
    candidates: Candidates<'a>,
}

type Text = SmallVec<[u8; 64]>;

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "the query is boxed as a whole")]
enum Candidates<'a> {
    Searched(Search<'a>),
    Routed(Matched),
}

impl<'a> Rows<'a> {
    /// # Errors
    /// If the pattern is not valid.
    pub fn answering<D, V>(
        table: &'a Table<D, V>,
        pattern: &[u8],
        question: Question,
    ) -> Result<Self, Error> {
        let path = table.path(pattern)?;
        let search = |relation| Candidates::Searched(Search::new(table.view(), &path, relation));
        let candidates = match question {
            Question::Equals => search(Relation::Same),
            Question::Covers => search(Relation::Covered),
            Question::Overlaps if path.has_wildcard() => search(Relation::Overlapping),
            // What covers a pattern matches any one of its keys, so this is a route.
            Question::Overlaps | Question::IsCoveredBy => {
                Candidates::Routed(table.rows_at_sample(pattern, &path))
            }
        };
        let (grammar, text) = (table.syntax().grammar, Text::from_slice(pattern));
        Ok(Self::Answering(Box::new(Query { question, grammar, text, path, candidates })))
    }

    /// A call that took `self` would keep a whole iterator of bindings out of registers, so the rows
    /// of a match are read with none.
    #[inline(always)]
    pub fn next(&mut self, view: &View<'a>) -> Option<Row<'a>> {
        match self {
            Self::Plain(rows, copies) => loop {
                let row = match rows.next() {
                    Some(&at) => view.row(at),
                    None => copies.next()?,
                };
                if !row.is_grouped() {
                    return Some(row);
                }
            },
            Self::All(search) => search.next(),
            Self::Ordered(ordered) => ordered.next(),
            Self::Answering(query) => query.next(view),
        }
    }
}

impl<'a> Query<'a> {
    fn next(&mut self, view: &View<'a>) -> Option<Row<'a>> {
        loop {
            let row = match &mut self.candidates {
                Candidates::Searched(search) => search.next()?,
                Candidates::Routed(rows) => view.row(rows.pop()?),
            };
            if self.is_answered_by(row) {
                return Some(row);
            }
        }
    }

    fn is_answered_by(&self, row: Row<'_>) -> bool {
        // A pattern without wildcards is a key, and the route was exact.
        let is_routed_key =
            matches!(self.candidates, Candidates::Routed(_)) && !self.path.has_wildcard();
        if is_routed_key {
            return true;
        }
        let Some(certain) = self.path.compare(row) else { return false };
        let is_certain = match self.question {
            Question::Equals => return row.has_pattern_of(&self.path),
            Question::Covers => certain.covers,
            Question::IsCoveredBy => certain.is_covered,
            Question::Overlaps => certain.overlaps,
        };
        is_certain || self.is_answered_by_algebra(row)
    }

    fn is_answered_by_algebra(&self, row: Row<'_>) -> bool {
        let text = row.text(self.grammar);
        let (query, bound) =
            (algebra::terms(&self.text, self.grammar), algebra::terms(&text, self.grammar));
        // A comparison costs at most the product of two lengths, and the router's limits bound both.
        let answer = match self.question {
            Question::Equals => Ok(query == bound),
            Question::Covers => algebra::covers(&query, &bound, self.grammar, usize::MAX),
            Question::IsCoveredBy => algebra::covers(&bound, &query, self.grammar, usize::MAX),
            Question::Overlaps => algebra::overlaps(&query, &bound, self.grammar, usize::MAX),
        };
        answer == Ok(true)
    }
}
