//! Reading names and whole bindings back from a table: a published one, or the writer's.

use super::declaration::{Binding, MAX_NAME_BYTES};
use super::endpoint::{DEFAULT_EXCHANGE, Declared, Directory, Endpoint, Id, Table, Target};
use super::layout::{self, Text};
use crate::store::Objects;
use crate::syntax::Dialect;
use crate::table::Contents;
use crate::trie::{Path, Relation, Row, Search};

pub(super) struct Lookup<'a, Q> {
    pub table: Contents<'a, Target<Q>>,
    pub endpoints: &'a Objects<Endpoint>,
}

impl<'a, Q> Lookup<'a, Q> {
    pub fn of(table: &'a Table<Q>) -> Self {
        Self { table: table.contents(), endpoints: &Directory::of(table).endpoints }
    }

    pub fn exchange(self, name: &str) -> Option<Declared> {
        self.named(Text::default().declarations(), name)?.exchange()
    }

    pub fn queue(self, name: &str) -> Option<&'a Target<Q>> {
        self.named(Text::default().bindings_from(DEFAULT_EXCHANGE.id), name)
    }

    fn named(self, start: &mut Text, name: &str) -> Option<&'a Target<Q>> {
        let name = Some(name).filter(|name| name.len() <= MAX_NAME_BYTES)?;
        let row = self.table.view.find(&self.path(start.literal(name.as_bytes())))?;
        self.table.destinations(row).next()
    }

    pub fn exchanges(self) -> impl Iterator<Item = &'a Target<Q>> {
        self.rows_under(Text::default().declarations())
            .flat_map(move |row| self.table.destinations(row))
    }

    pub fn queues(self) -> impl Iterator<Item = &'a Target<Q>> {
        self.rows_from(DEFAULT_EXCHANGE.id).flat_map(move |row| self.table.destinations(row))
    }

    pub fn bindings(self) -> impl Iterator<Item = Binding> {
        let sources = self.exchanges().map(Target::id).filter(|&id| id != DEFAULT_EXCHANGE.id);
        sources
            .flat_map(move |source| self.rows_from(source))
            .filter(move |&row| !self.table.group_name(row).is_some_and(layout::is_digest))
            .flat_map(move |row| self.bindings_in(row))
    }

    /// The rows of all bindings from `source`.
    pub fn rows_from(self, source: Id) -> impl Iterator<Item = Row<'a>> {
        self.rows_under(Text::default().bindings_from(source))
    }

    /// The rows whose first word is `start`.
    fn rows_under(self, start: &mut Text) -> impl Iterator<Item = Row<'a>> + use<'a, Q> {
        let path = self.path(start.words(b"#"));
        let candidates = Search::new(self.table.view, &path, Relation::Covered);
        candidates.filter(move |&row| path.compare(row).is_some())
    }

    /// The row that describes the bindings in `row`: itself, unless it is a condition of `any`.
    pub fn describing(self, row: Row<'a>) -> Row<'a> {
        let Some(digest) = self.table.group_name(row).filter(|name| layout::is_digest(name)) else {
            return row;
        };
        let source = layout::source_of(&pattern_of(row)).expect("a condition is a binding's");
        let path = self.path(Text::default().bindings_from(source).words(digest.as_bytes()));
        let mut candidates = Search::new(self.table.view, &path, Relation::Same);
        candidates
            .find(|row| row.has_pattern_of(&path))
            .expect("a binding's rows come and go together")
    }

    /// The bindings that `row` describes.
    pub fn bindings_in(self, row: Row<'a>) -> impl Iterator<Item = Binding> {
        let pattern = pattern_of(row);
        let source = layout::source_of(&pattern).expect("the row is a binding's");
        let source = self.endpoints.get(source).exchange();
        let (key, arguments) =
            layout::key_and_arguments(source.kind(), &pattern, self.table.group_name(row));
        self.table.destinations(row).map(move |target| {
            let to =
                if target.exchange().is_some() { Binding::to_exchange } else { Binding::to_queue };
            to(source.name(), self.endpoints.get(target.id()).name(), &key)
                .with_arguments(arguments.clone())
        })
    }

    fn path(self, pattern: &Text) -> Path {
        Path::new(pattern.as_bytes(), Dialect::Amqp, self.table.view.hasher())
    }
}

impl<Q> Clone for Lookup<'_, Q> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Q> Copy for Lookup<'_, Q> {}

pub(super) fn pattern_of(row: Row<'_>) -> Vec<u8> {
    let mut pattern = Vec::new();
    row.spell(Dialect::Amqp, |bytes| pattern.extend_from_slice(bytes));
    pattern
}
