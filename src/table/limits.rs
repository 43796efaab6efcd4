//! The limits on bindings, for the whole table and for each destination.
//!
//! A limit is about what a batch leaves, so one that adds and then removes may pass it on the way.
//! Most batches are surely within both limits. Any other is *rehearsed*: its bindings are counted, with
//! the trie to say what each destination had before.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;

use smallvec::SmallVec;

use super::batch::Kind;
use super::destinations::StoredDestination;
use super::draft::Draft;
use super::prepare::Plan;
use super::{Batch, Destination, Error, Value};

/// The most bindings that a table may have, and that one destination may have.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub bindings: usize,
    pub per_destination: usize,
}

impl Limits {
    /// Refuses a batch that would leave `draft` over a limit.
    #[inline]
    pub fn check<D: Destination, V: Value>(
        self,
        draft: &Draft<D, V>,
        batch: &Batch<D, V>,
        plan: &Plan,
    ) -> Result<(), Error> {
        // No destination can have more bindings than the whole table.
        if draft.len + plan.binds <= self.bindings.min(self.per_destination) {
            return Ok(());
        }
        self.check_closely(draft, batch, plan)
    }

    #[inline(never)]
    fn check_closely<D: Destination, V: Value>(
        self,
        draft: &Draft<D, V>,
        batch: &Batch<D, V>,
        plan: &Plan,
    ) -> Result<(), Error> {
        if draft.len + plan.binds <= self.bindings
            && self.is_surely_within_quota(draft, batch, plan)
        {
            return Ok(());
        }
        let mut rehearsal = Rehearsal::new(draft, plan);
        let others = draft.len - rehearsal.bindings();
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
            let is_over = rehearsal.holdings[target].bindings > self.per_destination;
            over_since[target] = over_since[target].or(Some(operation.number)).filter(|_| is_over);
        }

        let bindings = others + rehearsal.bindings();
        if bindings > self.bindings {
            return Err(Error::TooManyBindings { bindings, limit: self.bindings });
        }
        let over = over_since.iter().zip(&rehearsal.holdings);
        let first = over.filter_map(|(&since, holding)| Some((since?, holding.bindings))).min();
        first.map_or(Ok(()), |(operation, bindings)| {
            let (operation, limit) = (operation as usize, self.per_destination);
            Err(Error::TooManyBindingsPerDestination { operation, bindings, limit })
        })
    }

    /// Whether each destination would be within its limit even if every bind were a new binding.
    fn is_surely_within_quota<D: Destination, V: Value>(
        self,
        draft: &Draft<D, V>,
        batch: &Batch<D, V>,
        plan: &Plan,
    ) -> bool {
        let mut most: SmallVec<[usize; 2]> =
            plan.destinations.iter().map(|target| draft.count_of_stored(target.stored)).collect();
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
        most.iter().all(|&most| most <= self.per_destination)
    }
}

/// A pattern, and its group's name.
type Interest<'a> = (Cow<'a, [u8]>, Option<&'a [u8]>);

/// The bindings of one destination, part of the way through a batch.
#[derive(Clone, Copy)]
struct Holding {
    /// The destination whose bindings in the trie the holding started from.
    stored: Option<StoredDestination>,
    /// The holding's number, under which the rehearsal keeps its `changes`.
    number: usize,
    bindings: usize,
}

/// A count of what a batch would leave, which changes nothing.
struct Rehearsal<'a, D, V> {
    draft: &'a Draft<D, V>,
    /// One for each destination that the batch names.
    holdings: Vec<Holding>,
    /// How many holdings there have been. A destination that is cleared starts a new one.
    started: usize,
    /// Whether a holding has a binding, where the batch has said so.
    changes: BTreeMap<(usize, Interest<'a>), bool>,
}

impl<'a, D: Destination, V: Value> Rehearsal<'a, D, V> {
    fn new(draft: &'a Draft<D, V>, plan: &Plan) -> Self {
        let holdings = plan.destinations.iter().enumerate().map(|(number, target)| Holding {
            stored: target.stored,
            number,
            bindings: draft.count_of_stored(target.stored),
        });
        let (holdings, started) = (holdings.collect(), plan.destinations.len());
        Self { draft, holdings, started, changes: BTreeMap::new() }
    }

    fn bindings(&self) -> usize {
        self.holdings.iter().map(|holding| holding.bindings).sum()
    }

    fn set(&mut self, target: usize, interest: Interest<'a>, is_bound: bool) {
        let (holding, (pattern, group)) = (&mut self.holdings[target], &interest);
        let is_stored =
            holding.stored.is_some_and(|stored| self.draft.is_bound(pattern, *group, stored));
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

    /// Gives `new` the bindings of `old`. Only their number matters, so the smaller holding is added
    /// to the larger.
    fn transfer(&mut self, old: usize, new: usize) {
        let mut smaller = self.take(old);
        if smaller.bindings > self.holdings[new].bindings {
            mem::swap(&mut smaller, &mut self.holdings[new]);
        }
        for interest in self.list(smaller) {
            self.set(new, interest, true);
        }
    }

    /// The bindings that `holding` has now.
    fn list(&self, holding: Holding) -> Vec<Interest<'a>> {
        let (draft, mut all) = (self.draft, BTreeMap::new());
        for id in holding.stored.into_iter().flat_map(|stored| draft.destinations.rows(stored)) {
            let row = draft.trie.row(id);
            let pattern = row.text(draft.preparer.syntax.grammar).to_vec();
            all.insert((pattern.into(), row.group().map(|id| draft.groups.name(id))), true);
        }
        let [start, end] = [0, 1].map(|next| (holding.number + next, Interest::default()));
        let changes = self.changes.range(start..end);
        all.extend(changes.map(|((_, interest), &is_bound)| (interest.clone(), is_bound)));
        all.into_iter().filter_map(|(interest, is_bound)| is_bound.then_some(interest)).collect()
    }
}
