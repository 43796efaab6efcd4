//! RabbitMQ's rules for each operation, and what the operation does to the graph and the table.

use std::mem;
use std::sync::Arc;

use super::batch::Operation;
use super::declaration::{Binding, Destination, Exchange, Kind, MAX_NAME_BYTES};
use super::encoding;
use super::error::{Cause, check_key, shown};
use super::graph::{Arguments, Edit, Endpoint, Graph, Role, Row, Slot};
use super::layout::{Declared, Handle, Id, Path, Side, Target};

/// A batch on its way in. The graph changes at once, so that each operation sees those before it;
/// the table's changes are only listed.
pub(super) struct Transaction<'a, Q> {
    pub graph: &'a mut Graph<Q>,
    /// What would restore the graph, if applied last to first.
    pub undo: &'a mut Vec<Edit<Q>>,
    pub changes: &'a mut crate::Batch<Target<Q>, Declared>,
    pub privileged: bool,
}

impl<Q: Clone> Transaction<'_, Q> {
    /// Runs the caller's `Clone`. A handle that is not needed stays in `operation`.
    pub fn apply(&mut self, operation: &mut Operation<Q>) -> Result<(), Cause> {
        if !self.privileged {
            operation.strip_line_ends();
        }
        match operation {
            Operation::DeclareExchange(exchange) => self.declare_exchange(exchange),
            Operation::DeleteExchange(name) => self.delete_exchange(name),
            Operation::DeclareQueue(name, handle) => self.declare_queue(name, handle),
            Operation::DeleteQueue(name) => {
                if let Some(id) = self.graph.find(Destination::Queue(name)) {
                    self.delete(id);
                }
                Ok(())
            }
            Operation::Bind(binding) => self.bind(binding),
            Operation::Unbind(binding) => self.unbind(binding),
        }
    }

    /// Adds the exchanges that every virtual host starts with.
    pub fn add_built_ins(&mut self) {
        let named_for_kind = Kind::ALL.map(|kind| Exchange::new(&format!("amq.{kind}"), kind));
        let others = [Exchange::new("", Kind::Direct), Exchange::new("amq.match", Kind::Headers)];
        others.into_iter().chain(named_for_kind).for_each(|exchange| self.add_exchange(exchange));
    }

    fn declare_exchange(&mut self, exchange: &Exchange) -> Result<(), Cause> {
        check_not_default(exchange.name())?;
        check_length(exchange.name())?;
        check_length(exchange.alternate().unwrap_or_default())?;
        match self.graph.exchange(exchange.name()) {
            Some((_, existing)) if existing == exchange => {}
            Some((_, existing)) => return Err(Cause::Redeclared { existing: existing.clone() }),
            None => {
                self.check_not_reserved(exchange.name())?;
                self.add_exchange(exchange.clone());
            }
        }
        Ok(())
    }

    fn add_exchange(&mut self, exchange: Exchange) {
        let (id, exchange) = (self.graph.new_id(), Arc::new(exchange));
        let path = Path::of_declaration(&exchange);
        self.changes.bind_with(path.as_bytes(), Target::bare(id), Some(exchange.clone()));
        self.edit(Edit::Add(Endpoint { target: Target::bare(id), role: Role::Exchange(exchange) }));
    }

    fn delete_exchange(&mut self, name: &str) -> Result<(), Cause> {
        check_not_default(name)?;
        self.check_not_reserved(name)?;
        if let Some((id, exchange)) = self.graph.exchange(name) {
            self.changes.unbind(Path::of_declaration(exchange).as_bytes(), Target::bare(id));
            self.delete(id);
        }
        Ok(())
    }

    fn declare_queue(&mut self, name: &str, handle: &mut Handle<Q>) -> Result<(), Cause> {
        if name.is_empty() {
            return Err(Cause::EmptyQueueName);
        }
        check_length(name)?;
        self.check_not_reserved(name)?;
        if self.graph.find(Destination::Queue(name)).is_some() {
            return Ok(());
        }
        let target = Target { id: self.graph.new_id(), handle: handle.take() };
        self.edit(Edit::Add(Endpoint { target, role: Role::Queue(name.into()) }));
        self.link_all(&mut Binding::to_queue("", name, name))
    }

    /// Removes a queue or an exchange, and its bindings.
    fn delete(&mut self, id: Id) {
        let rows: Vec<_> = self.graph.rows_touching(id).cloned().collect();
        rows.into_iter().for_each(|row| self.unlink(row));
        self.edit(Edit::Remove(id));
    }

    fn bind(&mut self, binding: &mut Binding) -> Result<(), Cause> {
        check_ends(binding)?;
        self.link_all(binding)
    }

    fn link_all(&mut self, binding: &mut Binding) -> Result<(), Cause> {
        let rows = self.rows_of(binding)?;
        let arguments = Some(mem::take(&mut binding.arguments));
        let arguments = arguments.filter(|arguments| !arguments.is_empty()).map(Arc::new);
        rows.into_iter().for_each(|row| self.link(row, arguments.clone()));
        Ok(())
    }

    fn unbind(&mut self, binding: &Binding) -> Result<(), Cause> {
        check_ends(binding)?;
        // What could not be bound is not bound, and to unbind that succeeds.
        self.rows_of(binding).into_iter().flatten().for_each(|row| self.unlink(row));
        Ok(())
    }

    /// The rows that `binding` has when it is bound, or why it cannot be.
    fn rows_of(&self, binding: &Binding) -> Result<Vec<Row>, Cause> {
        let (source, exchange) = (self.graph.exchange(binding.source()))
            .ok_or_else(|| Cause::NoExchange { name: shown(binding.source()) })?;
        let (side, missing, name): (_, fn(String) -> Cause, _) = match binding.destination() {
            Destination::Queue(name) => (Side::Queues, |name| Cause::NoQueue { name }, name),
            Destination::Exchange(name) => {
                (Side::Exchanges, |name| Cause::NoExchange { name }, name)
            }
        };
        let target = self.graph.find(binding.destination()).ok_or_else(|| missing(shown(name)))?;

        check_key(binding.key())?;
        let key: Arc<[u8]> = binding.key().into();
        let arguments: Option<Arc<[u8]>> = match binding.arguments() {
            none if none.is_empty() => None,
            some => Some(encoding::arguments(some)?.into()),
        };
        let paths = Path::of_binding(exchange, side, &key, binding.arguments())?;
        let row = |path: &Path| Row {
            slot: Slot { source, target, path: path.as_bytes().into() },
            key: key.clone(),
            arguments: arguments.clone(),
        };
        Ok(paths.iter().map(row).collect())
    }

    fn link(&mut self, row: Row, arguments: Arguments) {
        if self.graph.rows_in(&row.slot).next().is_none() {
            let Endpoint { target, role } = self.graph.endpoint(row.slot.target);
            self.changes.bind_with(&row.slot.path, target.clone(), role.declared());
        }
        self.edit(Edit::Link(row, arguments));
    }

    fn unlink(&mut self, row: Row) {
        let slot = row.slot.clone();
        if self.edit(Edit::Unlink(row)) && self.graph.rows_in(&slot).next().is_none() {
            self.changes.unbind(&slot.path, Target::bare(slot.target));
        }
    }

    /// Says whether `edit` changed anything.
    fn edit(&mut self, edit: Edit<Q>) -> bool {
        self.graph.apply(edit).map(|undo| self.undo.push(undo)).is_some()
    }

    fn check_not_reserved(&self, name: &str) -> Result<(), Cause> {
        if name.starts_with("amq.") && !self.privileged {
            return Err(Cause::ReservedName { name: shown(name) });
        }
        Ok(())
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
