//! RabbitMQ's rules for each operation, and the changes to the table that it comes to.

use hashbrown::HashMap;

use super::batch::{Handle, Operation};
use super::declaration::{Binding, Destination, Exchange, Kind, MAX_NAME_BYTES};
use super::directory::{Directory, DirectoryWriter, Draft, Endpoint, Id};
use super::error::{Cause, Error, shown};
use super::layout::{Digester, Text};
use super::lookup::Lookup;
use super::target::{DEFAULT_EXCHANGE, Declared, Target};
use crate::table::{Value, Writer};

type Changes<Q> = crate::table::Batch<Target<Q>>;

/// What transactions keep from one to the next.
#[derive(Default)]
pub(super) struct Books {
    digester: Digester,
    /// Room to write one pattern at a time.
    text: Text,
}

/// A batch on its way in. The table stays as it is, and its changes are only listed, so a refusal
/// has nothing to undo.
pub(super) struct Transaction<'a, Q> {
    writer: &'a Writer<Target<Q>, ()>,
    directory: &'a Directory,
    draft: &'a mut Draft,
    books: &'a mut Books,
    changes: &'a mut Changes<Q>,
    privileged: bool,
    /// The names that the batch has declared or deleted so far. They hide the table's.
    queues: HashMap<&'a str, Option<Id>>,
    exchanges: HashMap<&'a str, Option<(Declared, &'a Exchange)>>,
    /// What the batch has bound so far, by source. Kept only if it deletes an exchange.
    bound: Option<HashMap<Id, Vec<&'a Binding>>>,
}

impl<'a, Q: Value> Transaction<'a, Q> {
    pub fn new(
        writer: &'a Writer<Target<Q>, ()>,
        DirectoryWriter { current: directory, draft, .. }: &'a mut DirectoryWriter,
        books: &'a mut Books,
        changes: &'a mut Changes<Q>,
        privileged: bool,
    ) -> Self {
        let (queues, exchanges, bound) = Default::default();
        Self { writer, directory, draft, books, changes, privileged, queues, exchanges, bound }
    }

    /// Runs none of the caller's code. A handle that is not needed stays in its operation.
    pub fn apply_all(&mut self, operations: &'a mut [Operation<Q>]) -> Result<(), Error> {
        let deletes_exchange = |operation| matches!(operation, &Operation::DeleteExchange(_));
        self.bound = operations.iter().any(deletes_exchange).then(HashMap::new);
        operations.iter_mut().enumerate().try_for_each(|(index, operation)| {
            self.apply(operation).map_err(|cause| Error::in_operation(index, cause))
        })
    }

    fn apply(&mut self, operation: &'a mut Operation<Q>) -> Result<(), Cause> {
        if !self.privileged {
            operation.strip_line_ends();
        }
        match operation {
            Operation::DeclareExchange(exchange) => self.declare_exchange(exchange),
            Operation::DeleteExchange(name) => self.delete_exchange(name),
            Operation::DeclareQueue(name, handle) => self.declare_queue(name, handle),
            Operation::DeleteQueue(name) => {
                if let Some(id) = self.queue(name) {
                    self.queues.insert(name, None);
                    self.draft.delete(id);
                    self.changes.unbind_all(Target::Known(id));
                }
                Ok(())
            }
            Operation::Bind(binding) => {
                check_ends(binding)?;
                let source = self.set_bound(binding, true)?;
                if let Some(bound) = &mut self.bound {
                    bound.entry(source).or_default().push(binding);
                }
                Ok(())
            }
            Operation::Unbind(binding) => {
                check_ends(binding)?;
                self.unbind(binding);
                Ok(())
            }
        }
    }

    /// Adds the exchanges that every virtual host starts with, the default one first.
    pub fn add_built_ins(&mut self) {
        let others = [Exchange::new("", Kind::Direct), Exchange::new("amq.match", Kind::Headers)];
        let named_for_kind = Kind::ALL.map(|kind| Exchange::new(&format!("amq.{kind}"), kind));
        others.iter().chain(&named_for_kind).for_each(|exchange| _ = self.add_exchange(exchange));
    }

    fn lookup(&self) -> Lookup<'a, Q> {
        Lookup { table: self.writer.draft.contents(), directory: self.directory }
    }

    fn exchange(&mut self, name: &str) -> Option<(Declared, &'a Exchange)> {
        self.exchanges.get(name).copied().unwrap_or_else(|| {
            let target = self.lookup().exchange(name, &mut self.books.text)?;
            Some((target.exchange()?, self.lookup().declaration(target)))
        })
    }

    fn queue(&mut self, name: &str) -> Option<Id> {
        let in_batch = self.queues.get(name).copied();
        in_batch.unwrap_or_else(|| self.lookup().queue(name, &mut self.books.text).map(Target::id))
    }

    fn declare_exchange(&mut self, exchange: &'a Exchange) -> Result<(), Cause> {
        check_not_default(exchange.name())?;
        check_length(exchange.name())?;
        check_length(exchange.alternate().unwrap_or_default())?;
        match self.exchange(exchange.name()).map(|(_, existing)| existing) {
            Some(existing) if existing == exchange => {}
            Some(existing) => return Err(Cause::Redeclared { existing: existing.clone() }),
            None => {
                self.check_not_reserved(exchange.name())?;
                let declared = self.add_exchange(exchange);
                self.exchanges.insert(exchange.name(), Some((declared, exchange)));
            }
        }
        Ok(())
    }

    fn add_exchange(&mut self, exchange: &Exchange) -> Declared {
        let declared =
            Declared::new(self.draft.add(Endpoint::Exchange(exchange.clone().into())), exchange);
        let pattern = self.books.text.declarations().literal(exchange.name().as_bytes());
        self.changes.bind(pattern.as_bytes(), Target::Exchange(declared));
        declared
    }

    fn delete_exchange(&mut self, name: &'a str) -> Result<(), Cause> {
        check_not_default(name)?;
        self.check_not_reserved(name)?;
        let Some((Declared { id, .. }, _)) = self.exchange(name) else { return Ok(()) };
        let in_batch = self.bound.as_mut().and_then(|bound| bound.remove(&id));
        in_batch.into_iter().flatten().for_each(|binding| self.unbind(binding));
        let lookup = self.lookup();
        for row in lookup.rows_from(id) {
            let (pattern, group) = (lookup.table.pattern(row), lookup.table.group_name(row));
            for target in lookup.table.destinations(row) {
                add_change(self.changes, &pattern, group, target.id(), false);
            }
        }
        self.exchanges.insert(name, None);
        self.draft.delete(id);
        self.changes.unbind_all(Target::Known(id));
        Ok(())
    }

    fn declare_queue(&mut self, name: &'a str, handle: &mut Handle<Q>) -> Result<(), Cause> {
        if name.is_empty() {
            return Err(Cause::EmptyQueueName);
        }
        check_length(name)?;
        self.check_not_reserved(name)?;
        if self.queue(name).is_none() {
            let id = self.draft.add(Endpoint::Queue(name.into()));
            let target = Target::Queue(id, handle.0.take().expect("a batch is applied once"));
            let pattern =
                self.books.text.bindings_from(DEFAULT_EXCHANGE.id).literal(name.as_bytes());
            self.changes.bind(pattern.as_bytes(), target);
            self.queues.insert(name, Some(id));
        }
        Ok(())
    }

    fn unbind(&mut self, binding: &Binding) {
        // What could not be bound is not bound, and to unbind that succeeds.
        let _ = self.set_bound(binding, false);
    }

    /// Gives the binding's source, or why it cannot be bound.
    fn set_bound(&mut self, binding: &Binding, is_bound: bool) -> Result<Id, Cause> {
        let mut exchange =
            |name| self.exchange(name).ok_or_else(|| Cause::NoExchange { name: shown(name) });
        let (source, _) = exchange(binding.source())?;
        let target = match binding.destination() {
            Destination::Exchange(name) => exchange(name)?.0.id,
            Destination::Queue(name) => {
                self.queue(name).ok_or_else(|| Cause::NoQueue { name: shown(name) })?
            }
        };
        let Books { text, digester, .. } = self.books;
        text.rows_of(binding, source, digester, |pattern, group| {
            // A batch that changes nothing must make no version. Until its first change, the table
            // can say whether this is one; afterwards it does not matter.
            if !self.changes.is_empty()
                || self.writer.draft.contains(pattern, group, &Target::Known(target)) != is_bound
            {
                add_change(self.changes, pattern, group, target, is_bound);
            }
        })?;
        Ok(source.id)
    }

    fn check_not_reserved(&self, name: &str) -> Result<(), Cause> {
        if name.starts_with("amq.") && !self.privileged {
            return Err(Cause::ReservedName { name: shown(name) });
        }
        Ok(())
    }
}

fn add_change<Q>(
    changes: &mut Changes<Q>,
    pattern: &[u8],
    group: Option<&str>,
    target: Id,
    is_bound: bool,
) {
    let target = Target::Known(target);
    match (group, is_bound) {
        (None, true) => changes.bind(pattern, target),
        (None, false) => changes.unbind(pattern, target),
        (Some(group), true) => changes.join(pattern, group, target, ()),
        (Some(group), false) => changes.leave(pattern, group, target),
    }
}

fn check_ends(binding: &Binding) -> Result<(), Cause> {
    check_not_default(binding.source())?;
    match binding.destination() {
        Destination::Exchange(name) => check_not_default(name),
        Destination::Queue(_) => Ok(()),
    }
}

fn check_not_default(exchange: &str) -> Result<(), Cause> {
    if exchange.is_empty() { Err(Cause::DefaultExchange) } else { Ok(()) }
}

fn check_length(name: &str) -> Result<(), Cause> {
    if name.len() > MAX_NAME_BYTES { Err(Cause::NameTooLong { bytes: name.len() }) } else { Ok(()) }
}
