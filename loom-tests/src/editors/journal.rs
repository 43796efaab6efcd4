//! A string that each batch adds one letter to, so a table shows what was applied and in what
//! order, and its length is its version. Models hang their own code where a caller's would run.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use loom::thread::ThreadId;

use crate::swap::{Editor, EditorTypes, Swap};
use crate::sync::thread;

/// As many operations as a leader takes on for others in one turn.
const WHOLE_TURN: usize = 1024;

type Code = Box<dyn FnOnce() + Send + Sync>;

/// Stands for a caller's value.
struct OnDrop(Option<Code>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(code) = self.0.take() {
            code();
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Refused;

/// A method in which the editor can fail by a fault of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    IsQuick,
    Apply,
}

pub struct Entry {
    /// `None` is refused.
    letter: Option<char>,
    weight: usize,
    fails_in: Option<Method>,
    on_apply: Option<Code>,
    _stays_in_batch: OnDrop,
    moves_to_table: OnDrop,
}

impl Entry {
    pub fn new(letter: char) -> Self {
        Self {
            letter: Some(letter),
            weight: 1,
            fails_in: None,
            on_apply: None,
            _stays_in_batch: OnDrop(None),
            moves_to_table: OnDrop(None),
        }
    }

    pub fn refused() -> Self {
        Self { letter: None, ..Self::new('?') }
    }

    /// Makes the editor panic in `method`. In `apply` it has added the letter by then.
    pub fn faulty(letter: char, method: Method) -> Self {
        Self { fails_in: Some(method), ..Self::new(letter) }
    }

    /// Ends the turn that takes it from the queue, and is too slow for an async task's own thread.
    pub fn heavy(letter: char) -> Self {
        Self { weight: WHOLE_TURN, ..Self::new(letter) }
    }

    /// Runs `code` under the writer lock, like a caller's `Eq`.
    pub fn on_apply(self, code: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self { on_apply: Some(Box::new(code)), ..self }
    }

    /// Runs `code` when the batch is dropped.
    pub fn on_drop(self, code: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self { _stays_in_batch: OnDrop(Some(Box::new(code))), ..self }
    }

    /// Runs `code` when the first table that shows this entry is freed.
    pub fn on_free(self, code: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self { moves_to_table: OnDrop(Some(Box::new(code))), ..self }
    }
}

pub struct Version {
    pub text: String,
    _values: Vec<OnDrop>,
}

#[derive(Default)]
pub struct Journal {
    text: String,
    /// One for each entry since the last table.
    values: Vec<OnDrop>,
    released: Vec<Version>,
    /// Tables given out, the first and empty one among them.
    pub tables: usize,
    /// Who has led a turn, where nobody may lead two.
    leaders: Option<Vec<ThreadId>>,
    /// What the first `reclaim` adds, so that it has something to publish.
    tidy_letter: Option<char>,
}

impl Journal {
    pub fn open() -> Arc<Swap<Self>> {
        Self::with_max_pending(usize::MAX)
    }

    pub fn with_one_turn_each() -> Arc<Swap<Self>> {
        Arc::new(Swap::new(Self { leaders: Some(Vec::new()), ..Self::default() }, usize::MAX))
    }

    pub fn with_tidy_letter(letter: char) -> Arc<Swap<Self>> {
        Arc::new(Swap::new(Self { tidy_letter: Some(letter), ..Self::default() }, usize::MAX))
    }

    pub fn with_max_pending(operations: usize) -> Arc<Swap<Self>> {
        Arc::new(Swap::new(Self::default(), operations))
    }
}

impl Entry {
    fn reach(&self, method: Method) {
        if self.fails_in == Some(method) {
            panic::resume_unwind(Box::new("a fault"));
        }
    }
}

impl EditorTypes for Journal {
    type Table = Version;
    type Batch = Entry;
    /// The version that the entry made.
    type Outcome = Result<usize, Refused>;
    type Garbage = Vec<Version>;
}

impl Editor for Journal {
    const HAS_DESTRUCTORS: bool = true;

    fn is_quick_to_drop(released: &Vec<Version>) -> bool {
        released.len() <= 1
    }

    fn weight(entry: &Entry) -> usize {
        entry.weight
    }

    fn is_quick(&self, entry: &Entry) -> bool {
        entry.reach(Method::IsQuick);
        entry.weight < WHOLE_TURN
    }

    fn apply(&mut self, entry: &mut Entry) -> std::thread::Result<Self::Outcome> {
        if let Some(code) = entry.on_apply.take() {
            panic::catch_unwind(AssertUnwindSafe(code))?;
        }
        let Some(letter) = entry.letter else { return Ok(Err(Refused)) };
        self.text.push(letter);
        self.values.push(OnDrop(entry.moves_to_table.0.take()));
        entry.reach(Method::Apply);
        Ok(Ok(self.text.len()))
    }

    fn tidy(&mut self) {
        if let Some(letter) = self.tidy_letter.take() {
            self.text.push(letter);
            self.values.push(OnDrop(None));
        }
    }

    fn seal(&mut self) -> Option<Version> {
        if let Some(leaders) = self.leaders.as_mut().filter(|_| self.tables > 0) {
            let leader = thread::current().id();
            assert!(!leaders.contains(&leader), "a writer led two turns for one batch");
            leaders.push(leader);
        }
        if self.tables > 0 && self.values.is_empty() {
            return None;
        }
        self.tables += 1;
        Some(Version { text: self.text.clone(), _values: std::mem::take(&mut self.values) })
    }

    fn release(&mut self, table: Version) {
        self.released.push(table);
    }

    fn end_turn(&mut self) -> Option<Vec<Version>> {
        Some(std::mem::take(&mut self.released)).filter(|released| !released.is_empty())
    }
}
