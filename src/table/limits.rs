//! The limits on bindings, for the whole table and for each destination.
//!
//! A limit is about what a batch leaves, so one that adds and then removes may pass it on the way.
//! Most batches are plainly within both limits. Any other is *rehearsed*: its bindings are counted, with
//! the trie to say what each destination had before.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;

use smallvec::SmallVec;

use super::batch::Kind;
use super::destinations::StoredDestination;
use super::prepare::Plan;
use super::{Batch, Destination, Error, Value, Writer};

impl<D: Destination, V: Value> Writer<D, V> {
    #[inline(never)]
    pub(super) fn check_limits(&self, batch: &Batch<D, V>, plan: &Plan) -> Result<(), Error> {
        if self.len + plan.binds <= self.max_bindings && self.is_plainly_within_quota(batch, plan) {
            return Ok(());
        }
        let mut rehearsal = Rehearsal::new(self, plan);
        let others = self.len - rehearsal.bindings();
        // For each destination, the operation since which it has been over its limit.
        let mut over_since = vec![None; plan.destinations.len()];
        for (index, operation) in batch.operations.iter().enumerate() {
            let target = plan.destination_of[index] as usize;
            let (pattern, group) = batch.span(index).read(&batch.text);
            match operation.kind {
                Kind::Bind => rehearsal.set(target, (pattern.into(), group), true),
                Kind::Unbind => rehearsal.set(target, (pattern.into(), group), false),
                Kind::UnbindAll => _ = rehearsal.take(target),
                Kind::TransferFrom => continue,
                Kind::TransferTo => {
                    let old = plan.destination_of[index - 1] as usize;
                    rehearsal.transfer(old, target);
                    over_since[old].take_if(|_| old != target);
                }
            }
            let is_over = rehearsal.holdings[target].bindings > self.max_per_destination;
            over_since[target] = over_since[target].or(Some(operation.number)).filter(|_| is_over);
        }

        let bindings = others + rehearsal.bindings();
        if bindings > self.max_bindings {
            return Err(Error::TooManyBindings { bindings, limit: self.max_bindings });
        }
        let over = over_since.iter().zip(&rehearsal.holdings);
        let first = over.filter_map(|(&since, holding)| Some((since?, holding.bindings))).min();
        first.map_or(Ok(()), |(operation, bindings)| {
            let (operation, limit) = (operation as usize, self.max_per_destination);
            Err(Error::TooManyBindingsPerDestination { operation, bindings, limit })
        })
    }

    /// Whether each destination would be within its limit even if every bind were a new binding.
    fn is_plainly_within_quota(&self, batch: &Batch<D, V>, plan: &Plan) -> bool {
        let mut most: SmallVec<[usize; 2]> =
            plan.destinations.iter().map(|target| self.bindings_of(target.stored)).collect();
        let mut moving = 0;
        for (operation, &target) in batch.operations.iter().zip(&plan.destination_of) {
            let most = &mut most[target as usize];
            match operation.kind {
                Kind::Bind => *most += 1,
                Kind::TransferFrom => moving = mem::take(most),
                Kind::TransferTo => *most += moving,
                Kind::Unbind | Kind::UnbindAll => {}
            }
        }
        most.iter().all(|&most| most <= self.max_per_destination)
    }
}

/// A pattern, and its group's name.
type Interest<'a> = (Cow<'a, [u8]>, Option<&'a [u8]>);

/// The bindings of one destination, part of the way through a batch.
#[derive(Clone, Copy)]
struct Holding {
    /// Whose bindings in the trie it started from.
    stored: Option<StoredDestination>,
    /// Names its entries among the rehearsal's `changes`.
    number: usize,
    bindings: usize,
}

struct Rehearsal<'a, D, V> {
    writer: &'a Writer<D, V>,
    /// One for each destination that the batch names.
    holdings: Vec<Holding>,
    /// How many holdings there have been. A destination that is cleared starts a new one.
    started: usize,
    /// Whether a holding has a binding, where the batch has said so.
    changes: BTreeMap<(usize, Interest<'a>), bool>,
}

impl<'a, D: Destination, V: Value> Rehearsal<'a, D, V> {
    fn new(writer: &'a Writer<D, V>, plan: &Plan) -> Self {
        let holdings = plan.destinations.iter().enumerate().map(|(number, target)| Holding {
            stored: target.stored,
            number,
            bindings: writer.bindings_of(target.stored),
        });
        let (holdings, started) = (holdings.collect(), plan.destinations.len());
        Self { writer, holdings, started, changes: BTreeMap::new() }
    }

    fn bindings(&self) -> usize {
        self.holdings.iter().map(|holding| holding.bindings).sum()
    }

    fn set(&mut self, target: usize, interest: Interest<'a>, is_bound: bool) {
        let (holding, (pattern, group)) = (&mut self.holdings[target], &interest);
        let is_stored =
            holding.stored.is_some_and(|stored| self.writer.has(pattern, *group, stored));
        let was_bound = self.changes.insert((holding.number, interest), is_bound);
        holding.bindings += usize::from(is_bound);
        holding.bindings -= usize::from(was_bound.unwrap_or(is_stored));
    }

    /// Leaves the destination with no bindings, and gives what it had.
    fn take(&mut self, target: usize) -> Holding {
        let empty = Holding { stored: None, number: self.started, bindings: 0 };
        self.started += 1;
        mem::replace(&mut self.holdings[target], empty)
    }

    /// Only the number of bindings matters here, so the smaller holding is added to the larger.
    fn transfer(&mut self, old: usize, new: usize) {
        let mut smaller = self.take(old);
        if smaller.bindings > self.holdings[new].bindings {
            mem::swap(&mut smaller, &mut self.holdings[new]);
        }
        for interest in self.list(smaller) {
            self.set(new, interest, true);
        }
    }

    fn list(&self, holding: Holding) -> Vec<Interest<'a>> {
        let (writer, mut all) = (self.writer, BTreeMap::new());
        for id in holding.stored.into_iter().flat_map(|stored| writer.destinations.rows(stored)) {
            let (row, mut pattern) = (writer.trie.row(id), Vec::new());
            row.spell(writer.preparer.syntax.grammar, |bytes| pattern.extend_from_slice(bytes));
            all.insert((pattern.into(), row.group().map(|id| writer.groups.name(id))), true);
        }
        let [start, end] = [0, 1].map(|next| (holding.number + next, Interest::default()));
        let changes = self.changes.range(start..end);
        all.extend(changes.map(|((_, interest), &is_bound)| (interest.clone(), is_bound)));
        all.into_iter().filter_map(|(interest, is_bound)| is_bound.then_some(interest)).collect()
    }
}
