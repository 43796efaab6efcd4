//! What a batch did: a line for each binding that it touched.
//!
//! A receipt takes over the batch's buffer of patterns, so it allocates nothing for a single change.
//! A pattern *gains interest* when it gets its first binding, and *loses* it with its last. A broker tells
//! its peers of those, so a gain and a loss within one batch cancel out.

use std::fmt;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use smallvec::SmallVec;

use super::batch::{Span, Text};

/// What an operation did to a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The binding is new.
    Added,
    /// The binding was there, and now has the new value. In a transfer, both destinations had it,
    /// and only the new one has it now.
    Replaced,
    /// The binding is gone.
    Removed,
    /// There was no such binding to remove.
    Absent,
    /// A [transfer](crate::Router::transfer) gave the binding to another destination.
    Moved,
}

/// What happened to one binding, and to the interest in its pattern.
///
/// Interest is net of the whole batch: one that removes a pattern's only destination and then adds
/// another reports neither a loss nor a gain. So for any pattern, gains and losses alternate when
/// put in order of [`version`](Self::version), whichever threads made them. Each group on a
/// pattern has an interest of its own, apart from that of the pattern's plain bindings.
///
/// ```
/// use topicswap::{Outcome, Router};
///
/// let router: Router<u32> = Router::new();
/// assert!(router.bind("order.#", 1)?.gained_first());
/// assert!(!router.bind("order.#", 2)?.gained_first());
/// assert_eq!(router.unbind("order.#", &3)?.outcome(), Outcome::Absent);
/// # Ok::<(), topicswap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    version: u64,
    operation: usize,
    outcome: Outcome,
    interest_changed: bool,
}

impl Change {
    /// What happened to the binding.
    #[must_use]
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether the pattern had no destination before the batch, and has one after it. Set on one
    /// change for that pattern.
    #[must_use]
    pub fn gained_first(&self) -> bool {
        self.interest_changed && self.outcome == Outcome::Added
    }

    /// Whether the pattern had a destination before the batch, and has none after it. Set on one
    /// change for that pattern.
    #[must_use]
    pub fn lost_last(&self) -> bool {
        self.interest_changed && self.outcome == Outcome::Removed
    }

    /// The batch's [`Receipt::version`].
    #[must_use]
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The operation's place in its batch, from 0.
    #[must_use]
    pub fn operation(&self) -> usize {
        self.operation
    }
}

/// What a batch did.
///
/// ```
/// use topicswap::{Batch, Router};
///
/// let router: Router<u32> = Router::new();
/// router.commit(Batch::from_iter([("order.#", 1), ("order.#", 2), ("invoice.*", 1)]))?;
///
/// // Client 1 leaves. Which patterns does this node no longer need from its peers?
/// let receipt = router.unbind_all(&1)?;
/// let lost = receipt.changes().filter(|(_, change)| change.lost_last());
/// assert_eq!(lost.map(|(pattern, _)| pattern).collect::<Vec<_>>(), [b"invoice.*"]);
/// # Ok::<(), topicswap::Error>(())
/// ```
#[derive(Clone)]
pub struct Receipt {
    pub(crate) version: u64,
    pub(crate) text: Text,
    pub(crate) lines: SmallVec<[Line; 1]>,
}

/// What an operation did to one binding, and to the interest in its pattern.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    pub outcome: Outcome,
    pub interest_changed: bool,
}

impl Effect {
    pub const ABSENT: Self = Self::without_interest(Outcome::Absent);

    /// An effect by which no pattern gains or loses interest.
    #[inline]
    pub const fn without_interest(outcome: Outcome) -> Self {
        Self { outcome, interest_changed: false }
    }
}

/// A [`Change`] as a receipt keeps it.
#[derive(Clone)]
pub(crate) struct Line {
    /// A [`Span`] of the receipt's text, in less room: a large batch has millions of lines.
    start: usize,
    length: u32,
    /// The length of the group's name, or 0 outside a group.
    group: u32,
    operation: u32,
    pub outcome: Outcome,
    interest_changed: bool,
}

impl Line {
    fn span(&self) -> Span {
        let group = Some(self.group).filter(|&length| length > 0);
        Span { start: self.start, end: self.start + self.length as usize, group }
    }
}

impl Receipt {
    /// The version that the batch made: snapshots show it if theirs is at least this. Each batch
    /// that changes anything has its own, even when several share a swap. One that changes nothing
    /// has the version that it found.
    #[must_use]
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Each change with its pattern, in the batch's order: one for a bind or an unbind, and one for
    /// every binding that an `unbind_all` removed or a `transfer` moved.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = (&[u8], Change)> {
        self.lines.iter().map(|line| (line.span().pattern(&self.text), self.change(line)))
    }

    /// For each of the [`changes`](Self::changes), in the same order, the group that it was in.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.lines.iter().map(|line| {
            line.span().group_name(&self.text).and_then(|name| str::from_utf8(name).ok())
        })
    }

    #[inline]
    pub(crate) fn change(&self, line: &Line) -> Change {
        let &Line { operation, outcome, interest_changed, .. } = line;
        Change { version: self.version, operation: operation as usize, outcome, interest_changed }
    }

    /// Adds the line for one binding, whose valid pattern and group's name are at `span`.
    #[inline]
    pub(super) fn add_line(&mut self, span: Span, operation: u32, effect: Effect) {
        let Effect { outcome, interest_changed } = effect;
        let (length, group) = ((span.end - span.start) as u32, span.group.unwrap_or(0));
        let start = span.start;
        self.lines.push(Line { start, length, group, operation, outcome, interest_changed });
    }

    /// Whether the batch changed any binding.
    #[inline]
    pub(super) fn shows_a_change(&self) -> bool {
        self.lines.iter().any(|line| line.outcome != Outcome::Absent)
    }

    /// Clears the gains and losses of interest that the same batch undid. A pattern's gains and
    /// losses alternate, so each one cancels the one before it.
    pub(crate) fn cancel_passing_interest(&mut self) {
        let mut open: HashMap<_, &mut Line> = HashMap::with_capacity(self.lines.len());
        for line in self.lines.iter_mut().filter(|line| line.interest_changed) {
            match open.entry(line.span().read(&self.text)) {
                Entry::Vacant(entry) => drop(entry.insert(line)),
                Entry::Occupied(entry) => {
                    entry.remove().interest_changed = false;
                    line.interest_changed = false;
                }
            }
        }
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changes = self.changes().map(|(text, change)| (String::from_utf8_lossy(text), change));
        let changes: Vec<_> = changes.collect();
        f.debug_struct("Receipt")
            .field("version", &self.version)
            .field("changes", &changes)
            .finish()
    }
}
