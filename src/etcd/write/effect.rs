//! What a batch comes to for each destination, once its operations have been played in order.
//!
//! etcd refuses a transaction that puts a key twice, or puts a key that it also deletes. A batch may
//! do both, so only the net effect on each binding is sent. etcd cannot move a key either, so a
//! transfer becomes a put of each binding that the copy has, on condition that etcd still has it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;

use crate::Router;
use crate::etcd::batch::{Action, Batch, Bound, Lifetime, Operation};
use crate::etcd::copy::mirror::Mirror;
use crate::etcd::copy::subscription::routed_bindings;
use crate::etcd::destination::{Destination, Value};
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::layout::{Key, Name, only};

/// The node's copy, held still at one revision.
pub(super) struct Basis<'a, D: Destination> {
    pub shared: &'a Shared,
    pub router: &'a Router<D, Value>,
    pub mirror: &'a Mirror,
}

impl<D: Destination> Basis<'_, D> {
    /// At least half the number of a destination's bindings, hidden ones included, and at most all.
    pub fn size_of(&self, destination: &D) -> usize {
        let leased = self.mirror.leased.range(self.shared.layout.keys_of(destination.as_stored()));
        self.router.count_of(destination).max(leased.count())
    }

    /// What the copy has for `destination`, hidden bindings included.
    pub fn list(&self, destination: &D) -> Listing {
        let (layout, mirror) = (&self.shared.layout, self.mirror);
        let mut listing = Listing::default();
        for (plain, value) in routed_bindings(self.router, layout, destination) {
            if !mirror.leased.contains_key(&plain) {
                let bound = Bound { value, lifetime: Lifetime::Durable };
                listing
                    .movable
                    .push((plain.clone(), Put { when: When::AnyOf(only(&plain)), bound }));
                listing.keys.insert(plain);
            }
        }
        for (plain, holders) in mirror.leased.range(layout.keys_of(destination.as_stored())) {
            if let Some((bound, keys)) = holders.movable(plain, layout, &mirror.view) {
                listing.movable.push((plain.clone(), Put { when: When::AnyOf(keys), bound }));
            }
            listing.keys.extend(holders.entries(plain, layout).map(|(key, _)| key));
        }
        listing
    }
}

/// All that the copy has for a destination. A plan that relies on one holds only if etcd has gained
/// nothing there since. It must allow for what etcd has lost, which no condition on a range can see.
#[derive(Default)]
pub(super) struct Listing {
    pub keys: BTreeSet<Key>,
    /// Each binding's plain key, and how a transfer gives it to another destination.
    movable: Vec<(Key, Put)>,
}

/// A condition on the table as it was before the batch.
#[derive(PartialEq)]
pub(super) enum When {
    Always,
    /// The binding does not route.
    Absent,
    /// One of these keys exists.
    AnyOf(Range<Key>),
}

pub(super) struct Put {
    pub when: When,
    pub bound: Bound,
}

/// What a batch does to one binding.
#[derive(Default)]
pub(super) struct Change {
    /// Whether it first loses all of its keys.
    pub is_unbound: bool,
    /// Alternative puts, of which the first whose condition holds is made. Only the last can be
    /// `Always` or `Absent`.
    pub puts: Vec<Put>,
}

impl Change {
    /// Adds a put that gives way to those already there.
    fn or_else(&mut self, put: Put) {
        if self.puts.last().is_none_or(|last| matches!(last.when, When::AnyOf(_))) {
            self.puts.push(put);
        }
    }
}

/// What a batch does to one destination.
pub(super) struct Effect<'batch, D> {
    pub destination: &'batch D,
    pub listing: Option<Listing>,
    /// Whether it first loses everything.
    pub is_cleared: bool,
    /// Whether a transfer gives it bindings. Which ones can differ each time that it is planned.
    pub is_receiving: bool,
    /// What happens to each binding, by its plain key.
    pub changes: BTreeMap<Key, Change>,
    /// The index of the last operation that gives it a binding.
    pub last_bind: usize,
}

impl<'batch, D: Destination> Effect<'batch, D> {
    fn none(destination: &'batch D) -> Self {
        Self {
            destination,
            listing: None,
            is_cleared: false,
            is_receiving: false,
            changes: BTreeMap::new(),
            last_bind: 0,
        }
    }

    /// The most bindings that it can add.
    pub fn binds(&self) -> usize {
        self.changes.values().filter(|change| !change.puts.is_empty()).count()
    }

    fn set(&mut self, index: usize, plain: Key, action: &Action) {
        let change = self.changes.entry(plain).or_default();
        match action {
            Action::Unbind => return *change = Change { is_unbound: true, puts: Vec::new() },
            Action::Replace(bound) => {
                change.puts = vec![Put { when: When::Always, bound: bound.clone() }]
            }
            Action::Add => {
                let when =
                    if self.is_cleared || change.is_unbound { When::Always } else { When::Absent };
                change.or_else(Put {
                    when,
                    bound: Bound { value: Value::default(), lifetime: Lifetime::Durable },
                });
            }
        }
        self.last_bind = index;
    }

    fn clear(&mut self) -> BTreeMap<Key, Change> {
        self.is_cleared = true;
        mem::take(&mut self.changes)
    }

    /// Clears the destination, and returns what a transfer finds at this point in the batch.
    fn take_all(&mut self, basis: &Basis<'_, D>) -> BTreeMap<Key, Change> {
        let mut stored = BTreeMap::new();
        if !self.is_cleared {
            let listing = self.listing.get_or_insert_with(|| basis.list(self.destination));
            stored.extend(mem::take(&mut listing.movable));
        }
        let mut all = self.clear();
        for plain in stored.keys() {
            all.entry(plain.clone()).or_default();
        }
        for (plain, change) in &mut all {
            let added = change.puts.pop_if(|put| put.when == When::Absent);
            let stored = stored.remove(plain).filter(|_| !change.is_unbound);
            let added = added.map(|put| Put { when: When::Always, ..put });
            stored.into_iter().chain(added).for_each(|put| change.or_else(put));
        }
        all
    }

    /// Takes the bindings of a transfer, which win over its own.
    fn receive(&mut self, index: usize, moved: BTreeMap<Key, Change>, basis: &Basis<'_, D>) {
        self.is_receiving = true;
        // Knowing its keys spares a deletion for each leased binding. It is not worth much more
        // work than the transfer itself.
        if self.listing.is_none() && basis.size_of(self.destination) < 4 * moved.len() {
            self.listing = Some(basis.list(self.destination));
        }
        for (plain, moved) in moved.into_iter().filter(|(_, moved)| !moved.puts.is_empty()) {
            let plain = basis.shared.layout.moved_key(&plain, self.destination.as_stored());
            let change = self.changes.entry(plain).or_default();
            mem::replace(&mut change.puts, moved.puts)
                .into_iter()
                .for_each(|put| change.or_else(put));
            self.last_bind = index;
        }
    }
}

/// The effect of `batch` on each destination. It refuses a batch that would change too many bindings,
/// before it has done much more work than that.
pub(super) fn effects<'batch, D: Destination>(
    batch: &'batch Batch<D>,
    basis: &Basis<'_, D>,
) -> Result<Vec<Effect<'batch, D>>, Error> {
    let (options, layout) = (&basis.shared.options, &basis.shared.layout);
    let (mut effects, mut changes) = (BTreeMap::new(), 0);
    for (index, (destination, operation)) in batch.operations.iter().enumerate() {
        let stored = destination.as_stored();
        let effect = effects.entry(stored).or_insert_with(|| Effect::none(destination));
        match operation {
            Operation::Set { pattern, group, action } => {
                let name = Name { destination: stored, group: group.as_deref(), pattern };
                effect.set(index, layout.plain_key(name), action);
                changes += 1;
            }
            Operation::UnbindAll => {
                effect.clear();
                changes += 1;
            }
            Operation::TransferTo(new) => {
                if !effect.is_cleared {
                    options.check_changes(basis.size_of(destination))?;
                }
                let moved = effect.take_all(basis);
                changes += moved.values().map(|change| change.puts.len()).sum::<usize>();
                let effect = effects.entry(new.as_stored()).or_insert_with(|| Effect::none(new));
                effect.receive(index, moved, basis);
            }
        }
        options.check_changes(changes)?;
    }
    Ok(effects.into_values().collect())
}
