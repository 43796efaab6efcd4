//! One batch as one operation for etcd, which applies all of it or none.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::ops::Range;

use etcd_client::{TxnOpResponse, TxnResponse};

use super::effect::{Basis, Change, Effect, When};
use crate::etcd::batch::{Bound, Lifetime};
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;
use crate::etcd::store::format::Features;
use crate::etcd::store::layout::{Key, Layout, Meaning, only, successor};
use crate::etcd::store::operation::{Changes, Condition, Operation, as_branch};
use crate::etcd::view::View;

/// The most bindings that one transaction clears by ranges of keys. That takes etcd about as long as
/// the largest batch does.
pub(super) const MOST_CLEARED: usize = 20_000;

/// What the writer must know of a write besides its etcd operation.
#[derive(Default)]
pub(super) struct Plan {
    /// The plain keys that it reads or writes, in ranges that do not overlap.
    pub footprint: Vec<Range<Key>>,
    /// About how many bindings etcd visits for it.
    pub work: usize,
    /// What the format record must name. With `owners`, the node must also be live.
    pub features: Features,
    /// Whether more of its write must follow.
    pub is_piece: bool,
    has_conditions: bool,
    /// The plain keys of the bindings that it may put.
    bound: HashSet<Key>,
}

impl Plan {
    /// Plans a batch that has these effects. etcd does not apply the operation if a destination has
    /// gained a key since the copy listed it.
    pub fn new<D: Destination>(
        effects: &[Effect<'_, D>],
        basis: &Basis<'_, D>,
    ) -> Result<(Self, Operation), Error> {
        // This also bounds how deep the conditions on one binding can nest.
        let listings = effects.iter().filter(|effect| effect.listing.is_some()).count();
        basis.shared.options.check_width(listings)?;
        let cleared = effects.iter().filter(|effect| effect.is_cleared);
        let needed = cleared.map(|effect| basis.size_of(effect.destination)).sum();
        if needed > MOST_CLEARED {
            return Err(Error::TooManyOperations { needed, limit: MOST_CLEARED });
        }

        let (mut plan, mut conditions, mut operations) = (Self::default(), Vec::new(), Vec::new());
        for effect in effects {
            let keys = basis.shared.layout.keys_of(effect.destination.as_stored());
            if effect.listing.is_some() {
                conditions.push(Condition::written_before(&keys, basis.mirror.view.revision + 1));
            }
            let speller = Speller { effect, basis };
            operations.extend(speller.deletions(&keys));
            for (plain, change) in &effect.changes {
                operations.extend(speller.puts(plain, change));
            }
            plan.note(effect, keys, basis);
        }
        plan.has_conditions = !conditions.is_empty();
        let operation = match plan.has_conditions {
            true => Operation::branch(conditions, operations, Vec::new()),
            false => Operation::all(operations),
        };
        Ok((plan, operation))
    }

    /// Deletes some of a destination's keys. It is too much work to share a transaction.
    pub fn piece(keys: Range<Key>) -> (Self, Operation) {
        let operation = Operation::delete(&keys);
        (
            Self { footprint: vec![keys], work: MOST_CLEARED, is_piece: true, ..Self::default() },
            operation,
        )
    }

    /// Adds what one destination's effect touches, costs and needs. `keys` are that destination's.
    fn note<D: Destination>(
        &mut self,
        effect: &Effect<'_, D>,
        keys: Range<Key>,
        basis: &Basis<'_, D>,
    ) {
        self.work += effect.changes.len();
        if effect.is_cleared || effect.listing.is_some() {
            self.work += 1 + basis.size_of(effect.destination);
        }
        if effect.is_cleared || effect.is_receiving {
            self.footprint.push(keys);
        } else {
            self.footprint.extend(effect.changes.keys().map(|plain| only(plain)));
        }
        for (plain, change) in effect.changes.iter().filter(|(_, change)| !change.puts.is_empty()) {
            self.features.groups |= basis.shared.layout.is_membership(plain);
            self.features.owners |=
                change.puts.iter().any(|put| put.bound.lifetime == Lifetime::Leased);
            self.bound.insert(plain.clone());
        }
    }

    pub fn has_puts(&self) -> bool {
        !self.bound.is_empty()
    }

    /// Whether etcd applied it, going by the answer to its operation.
    pub fn is_applied(&self, answer: &TxnOpResponse) -> bool {
        !self.has_conditions || as_branch(answer).is_some_and(TxnResponse::succeeded)
    }

    /// How many bindings the write removed. etcd reports keys, and a binding may have several, or
    /// trade one for another.
    pub fn removed(&self, changes: &Changes, layout: &Layout, view: &View) -> usize {
        let names = changes.deleted.iter().filter_map(|entry| match layout.meaning(entry.key()) {
            Meaning::Plain(name) => Some(name),
            // An owner that the copy has yet to hear of is new, and not retired.
            Meaning::Claim(name, owner) => {
                view.owners.get(&owner).is_none_or(|owner| !owner.is_retired()).then_some(name)
            }
            _ => None,
        });
        let removed: HashSet<_> = names.map(|name| layout.plain_key(name)).collect();
        removed.difference(&self.bound).count()
    }
}

/// Spells the effect on one destination as operations on its keys.
struct Speller<'a, D: Destination> {
    effect: &'a Effect<'a, D>,
    basis: &'a Basis<'a, D>,
}

impl<D: Destination> Speller<'_, D> {
    /// The key that holds the binding once `bound` is put.
    fn target(&self, plain: &Key, bound: &Bound) -> Key {
        match bound.lifetime {
            Lifetime::Durable => plain.clone(),
            Lifetime::Leased => {
                self.basis.shared.layout.claim_key(plain, self.basis.mirror.view.me)
            }
        }
    }

    fn targets(&self, plain: &Key, change: &Change) -> BTreeSet<Key> {
        change.puts.iter().map(|put| self.target(plain, &put.bound)).collect()
    }

    fn claims_on(&self, plain: &Key) -> Option<Range<Key>> {
        self.basis.mirror.view.may_have_claims().then(|| self.basis.shared.layout.claims_on(plain))
    }

    /// Deletes `keys`. With a listing, it narrows the range to the keys that can exist.
    fn delete(&self, keys: Range<Key>) -> Option<Operation> {
        let Some(listing) = &self.effect.listing else {
            return (!keys.is_empty()).then(|| Operation::delete(&keys));
        };
        let mut known = listing.keys.range(keys);
        let first = known.next()?;
        Some(Operation::delete(&(first.clone()..successor(known.next_back().unwrap_or(first)))))
    }

    /// Deletes what is unbound, in ranges that are cut around the keys which may be put.
    fn deletions(&self, all: &Range<Key>) -> Vec<Operation> {
        let changes = self.effect.changes.iter();
        let unbound = changes.clone().filter(|(_, change)| change.is_unbound);
        let ranges: Vec<_> = match self.effect.is_cleared {
            true => vec![all.clone()],
            false => unbound
                .flat_map(|(plain, _)| [Some(only(plain)), self.claims_on(plain)])
                .flatten()
                .collect(),
        };
        if ranges.is_empty() {
            return Vec::new();
        }
        let mut spared: BTreeSet<_> =
            changes.flat_map(|(plain, change)| self.targets(plain, change)).collect();
        if self.effect.listing.is_some() {
            // A transfer cannot move a key that the node skips, so it must not lose it.
            spared.extend(
                self.basis.mirror.view.skipped.range(all.clone()).map(|(key, _)| key.clone()),
            );
        }

        let mut operations = Vec::new();
        for mut rest in ranges {
            for key in spared.range(rest.clone()) {
                operations.extend(
                    self.delete(mem::replace(&mut rest.start, successor(key))..key.clone()),
                );
            }
            operations.extend(self.delete(rest));
        }
        operations
    }

    /// A chain of "if this, put that, or else", built from its end.
    fn puts(&self, plain: &Key, change: &Change) -> Vec<Operation> {
        let mut chain = self.outcome(plain, change, None);
        for put in change.puts.iter().rev() {
            let then = self.outcome(plain, change, Some(&put.bound));
            chain = match &put.when {
                When::Always => then,
                When::Absent => vec![Operation::branch(self.is_absent(plain), then, chain)],
                When::AnyOf(keys) => {
                    vec![Operation::branch(vec![Condition::any_exists(keys)], then, chain)]
                }
            };
        }
        chain
    }

    /// Puts `bound`, if there is one, and deletes the keys that it displaces.
    fn outcome(&self, plain: &Key, change: &Change, bound: Option<&Bound>) -> Vec<Operation> {
        let mut displaced = BTreeSet::new();
        if self.effect.is_cleared || change.is_unbound {
            // The deletions have spared these.
            displaced = self.targets(plain, change);
        } else if bound.is_some() {
            // The plain key would outrank a claim.
            displaced.insert(plain.clone());
        }
        let put = bound.map(|bound| {
            let target = self.target(plain, bound);
            displaced.remove(&target);
            Operation::put(&target, &bound.value)
        });
        displaced.iter().filter_map(|key| self.delete(only(key))).chain(put).collect()
    }

    /// The conditions for a binding not to route: it has no plain key, and no claim but those that
    /// the copy knows to be hidden.
    fn is_absent(&self, plain: &Key) -> Vec<Condition> {
        let mirror = self.basis.mirror;
        let live =
            mirror.leased.get(plain).into_iter().flat_map(|all| all.live_claims(&mirror.view));
        let first_live = live.map(|claim| claim.written).min().unwrap_or(mirror.view.revision + 1);
        let no_claim =
            self.claims_on(plain).map(|keys| Condition::written_before(&keys, first_live));
        no_claim.into_iter().chain([Condition::written_before(&only(plain), 1)]).collect()
    }
}
