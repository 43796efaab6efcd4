//! The writer's side of a topology, as `swap` drives it: RabbitMQ's rules round a table's writer.

use std::{mem, thread};

use super::batch::{Batch, Operation};
use super::directory::{DirectoryWriter, Leavings};
use super::error::{Cause, Error};
use super::layout;
use super::receipt::Receipt;
use super::target::{Target, Version};
use super::transaction::{Books, Transaction};
use crate::swap::{self, Editor as _, EditorTypes};
use crate::syntax::{Dialect, Syntax};
use crate::table::{Outcome, Prepared, Preparer, Value, Writer};

/// The operations and arguments that are quick enough for an async task's own thread.
const QUICK_ITEMS: usize = 16;

pub(super) struct Editor<Q> {
    pub writer: Writer<Target<Q>, ()>,
    directory: DirectoryWriter,
    books: Books,
    bindings: usize,
}

/// What is to be dropped outside the lock.
pub(super) struct Garbage<Q> {
    table: Option<<Writer<Target<Q>, ()> as EditorTypes>::Garbage>,
    directory: Leavings,
}

/// A batch, with the changes that it comes to. After a refusal those may hold handles, so they travel
/// with the batch, which is dropped outside the lock.
pub(super) struct Request<Q> {
    pub batch: Batch<Q>,
    changes: Prepared<Target<Q>, ()>,
}

impl<Q> Request<Q> {
    pub fn new(batch: Batch<Q>) -> Self {
        Self { batch, changes: Prepared::default() }
    }
}

impl<Q> Default for Request<Q> {
    fn default() -> Self {
        Self::new(Batch::new())
    }
}

impl<Q: Value> Editor<Q> {
    /// A virtual host with only the built-in exchanges.
    pub fn new(uses_thread_cache: bool) -> Self {
        // The layout writes the patterns and names, and bounds them itself.
        let syntax =
            Syntax { max_bytes: u32::MAX, max_words: u32::MAX, ..Syntax::new(Dialect::Amqp) };
        let mut preparer = Preparer::new(syntax);
        preparer.uses_thread_cache = uses_thread_cache;
        let writer = Writer::new(preparer, usize::MAX);
        let (directory, books) = (DirectoryWriter::new(), Books::default());
        let (mut editor, mut changes) =
            (Self { writer, directory, books, bindings: 0 }, Prepared::default());
        Transaction::new(
            &editor.writer,
            &mut editor.directory,
            &mut editor.books,
            &mut changes.batch,
            true,
        )
        .add_built_ins();
        assert!(matches!(editor.change_table(&mut changes), Ok(Ok(_))), "an empty table has room");
        editor.directory.end_batch(true);
        editor
    }

    /// All or nothing by itself. There is no limit on text or bindings, so only size can refuse.
    fn change_table(
        &mut self,
        changes: &mut Prepared<Target<Q>, ()>,
    ) -> thread::Result<Result<Receipt, Error>> {
        let Ok(receipt) = self.writer.apply(changes)? else {
            return Ok(Err(Error::new(Cause::TableFull)));
        };
        for ((pattern, change), group) in receipt.changes().zip(receipt.groups()) {
            let bindings = usize::from(layout::describes_binding(pattern, group));
            match change.outcome() {
                Outcome::Added => self.bindings += bindings,
                Outcome::Removed => self.bindings -= bindings,
                Outcome::Replaced | Outcome::Absent | Outcome::Moved => {}
            }
        }
        Ok(Ok(Receipt { version: receipt.version() }))
    }
}

impl<Q> EditorTypes for Editor<Q> {
    type Table = Version<Q>;
    type Batch = Request<Q>;
    type Outcome = Result<Receipt, Error>;
    type Garbage = Garbage<Q>;
}

impl<Q: Value> swap::Editor for Editor<Q> {
    const HAS_DESTRUCTORS: bool = mem::needs_drop::<Q>();

    fn weight(request: &Request<Q>) -> usize {
        request.batch.len()
    }

    fn is_quick(&self, request: &Request<Q>) -> bool {
        let items_left = request.batch.operations.iter().try_fold(
            QUICK_ITEMS,
            |left, operation| match operation {
                Operation::DeclareExchange(_) | Operation::DeclareQueue(..) => left.checked_sub(1),
                Operation::Bind(binding) | Operation::Unbind(binding) => {
                    left.checked_sub(1 + binding.arguments().len())
                }
                // Any number of bindings may go with it.
                Operation::DeleteExchange(_) | Operation::DeleteQueue(_) => None,
            },
        );
        items_left.is_some()
    }

    fn is_quick_to_drop(garbage: &Self::Garbage) -> bool {
        garbage.table.as_ref().is_none_or(Writer::is_quick_to_drop)
            && garbage.directory.is_quick_to_drop()
    }

    fn apply(
        &mut self,
        Request { batch, changes }: &mut Request<Q>,
    ) -> thread::Result<Self::Outcome> {
        let Self { writer, directory, books, .. } = self;
        let checked =
            Transaction::new(writer, directory, books, &mut changes.batch, batch.privileged)
                .apply_all(&mut batch.operations);
        let outcome =
            checked.map_or_else(|refusal| Ok(Err(refusal)), |()| self.change_table(changes));
        self.directory.end_batch(matches!(outcome, Ok(Ok(_))));
        outcome
    }

    fn tidy(&mut self) {
        self.writer.tidy();
        self.directory.drop_spare();
    }

    fn seal(&mut self) -> Option<Version<Q>> {
        Some(Version {
            table: self.writer.seal()?,
            directory: self.directory.current.clone(),
            directory_bytes: self.directory.bytes(),
            bindings: self.bindings,
        })
    }

    fn release(&mut self, version: Version<Q>) {
        self.writer.release(version.table);
        self.directory.release(version.directory);
    }

    fn end_turn(&mut self) -> Option<Garbage<Q>> {
        let (table, directory) = (self.writer.end_turn(), self.directory.take_leavings());
        (table.is_some() || !directory.is_empty()).then_some(Garbage { table, directory })
    }
}
