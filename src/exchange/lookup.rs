//! Reading names and whole bindings back from a table: a published one, or the writer's.

use super::declaration::{Binding, Exchange, MAX_NAME_BYTES};
use super::directory::{Directory, Id};
use super::layout::{self, Text};
use super::target::{DEFAULT_EXCHANGE, Target, Version};
use crate::table::{Contents, Row};

pub(super) struct Lookup<'a, Q> {
    pub table: Contents<'a, Target<Q>>,
    pub directory: &'a Directory,
}

impl<'a, Q> Lookup<'a, Q> {
    pub fn of(version: &'a Version<Q>) -> Self {
        Self { table: version.table.contents(), directory: &version.directory }
    }

    /// This and the next write over `room`.
    pub fn exchange(self, name: &str, room: &mut Text) -> Option<&'a Target<Q>> {
        self.named(room.declarations(), name)
    }

    pub fn queue(self, name: &str, room: &mut Text) -> Option<&'a Target<Q>> {
        self.named(room.bindings_from(DEFAULT_EXCHANGE.id), name)
    }

    pub fn name(self, target: &Target<Q>) -> &'a str {
        self.directory.name(target.id())
    }

    pub fn declaration(self, exchange: &Target<Q>) -> &'a Exchange {
        self.directory.exchange(exchange.id())
    }

    fn named(self, start: &mut Text, name: &str) -> Option<&'a Target<Q>> {
        let name = Some(name).filter(|name| name.len() <= MAX_NAME_BYTES)?;
        self.table.destinations(self.table.row(start.literal(name.as_bytes()).as_bytes())?).next()
    }

    pub fn exchanges(self) -> impl Iterator<Item = &'a Target<Q>> {
        let rows = self.table.rows_under(Text::default().declarations().words(b"#").as_bytes());
        rows.flat_map(move |row| self.table.destinations(row))
    }

    pub fn queues(self) -> impl Iterator<Item = &'a Target<Q>> {
        self.rows_from(DEFAULT_EXCHANGE.id).flat_map(move |row| self.table.destinations(row))
    }

    pub fn bindings(self) -> impl Iterator<Item = Binding> {
        let sources = self.exchanges().filter(|source| source.id() != DEFAULT_EXCHANGE.id);
        sources.flat_map(move |source| {
            self.rows_from(source.id())
                .filter(move |&row| !self.table.group_name(row).is_some_and(layout::is_digest))
                .flat_map(move |row| self.bindings_in(self.declaration(source), row))
        })
    }

    /// The rows of all bindings from `source`.
    pub fn rows_from(self, source: Id) -> impl Iterator<Item = Row<'a>> {
        self.table.rows_under(Text::default().bindings_from(source).words(b"#").as_bytes())
    }

    /// The row that describes the bindings from `source` in `row`: itself, unless it is a condition
    /// of `any`.
    pub fn describing(self, source: Id, row: Row<'a>) -> Row<'a> {
        let Some(digest) = self.table.group_name(row).filter(|name| layout::is_digest(name)) else {
            return row;
        };
        let mut rows = self
            .table
            .rows_at(Text::default().bindings_from(source).words(digest.as_bytes()).as_bytes());
        rows.next().expect("a binding's rows come and go together")
    }

    /// The bindings from `source` that `row` describes.
    pub fn bindings_in(self, source: &'a Exchange, row: Row<'a>) -> impl Iterator<Item = Binding> {
        let (key, arguments) = layout::key_and_arguments(
            source.kind(),
            &self.table.pattern(row),
            self.table.group_name(row),
        );
        self.table.destinations(row).map(move |target| {
            let to =
                if target.exchange().is_some() { Binding::to_exchange } else { Binding::to_queue };
            to(source.name(), self.name(target), &key).with_arguments(arguments.clone())
        })
    }
}

impl<Q> Clone for Lookup<'_, Q> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Q> Copy for Lookup<'_, Q> {}
