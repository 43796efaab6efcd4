//! Takes in etcd's keys one at a time, and says what each changes in the router.
//!
//! It also notices when this node has been retired. The bindings that the node had leased have then
//! *lapsed*: their claims are being deleted, after which an unbind leaves no trace. So the node can
//! no longer tell which of them to restore, and hands them to its user.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use etcd_client::KeyValue;

use super::holders::{Claim, Holders};
use super::subscription::Subscription;
use crate::etcd::batch::{Bound, Lifetime};
use crate::etcd::destination::{Destination, Value};
use crate::etcd::error::Error;
use crate::etcd::state::Shared;
use crate::etcd::store::format::Format;
use crate::etcd::store::layout::{Key, Layout, Meaning, Owner};
use crate::etcd::view::{Record, Standing, Term, View};

/// What has happened to a key.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Event {
    Created,
    Rewritten,
    Deleted,
}

impl Event {
    /// Keeps a count of keys. It saturates, since a faulty watch can leave out a creation.
    fn count(self, keys: &mut usize) {
        match self {
            Self::Created => *keys += 1,
            Self::Rewritten => {}
            Self::Deleted => *keys = keys.saturating_sub(1),
        }
    }
}

/// Is told a binding's plain key, the binding, and the value with which it now routes, if it does.
pub(crate) trait Route<D>: FnMut(&[u8], Subscription<'_, D>, Option<Value>) {}
impl<D, F: FnMut(&[u8], Subscription<'_, D>, Option<Value>)> Route<D> for F {}

/// What a node keeps of etcd's keys beside its router.
pub(crate) struct Mirror {
    pub view: View,
    /// The keys that hold each leased binding, by its plain key.
    pub leased: BTreeMap<Key, Holders>,
    /// The revision at which each key that is not a binding was last written.
    pub other_keys: BTreeMap<Key, i64>,
    /// The value of each lapsed binding that the user has yet to take, by its plain key.
    pub lapsed: BTreeMap<Key, Value>,
}

impl Mirror {
    pub fn new(me: Owner) -> Self {
        let (leased, other_keys, lapsed) = Default::default();
        Self { view: View::new(me), leased, other_keys, lapsed }
    }

    /// Takes in one event, and tells `route` of each binding that it affects. Fails on a format record
    /// that is not this table's.
    pub fn take_in<D: Destination>(
        &mut self,
        shared: &Shared,
        (event, entry): (Event, &KeyValue),
        route: &mut impl Route<D>,
    ) -> Result<(), Error> {
        let (layout, config) = (&shared.layout, &shared.options.config);
        let (key, meaning) = (entry.key(), layout.meaning(entry.key()));
        let stored = (event != Event::Deleted).then_some(entry);
        event.count(&mut self.view.keys);
        if let Meaning::Claim(_, owner) = meaning {
            self.change_standing(layout, owner, route, |owner| event.count(&mut owner.claims));
        }
        match meaning {
            Meaning::Plain(name) | Meaning::Claim(name, _) => {
                match Subscription::read(name, config) {
                    Ok(subscription) => {
                        if let Meaning::Claim(_, owner) = meaning {
                            let plain = layout.plain_key(name);
                            route(&plain, subscription, self.set_claim(&plain, owner, stored));
                        } else {
                            route(key, subscription, self.set_plain(key, stored));
                        }
                        return Ok(());
                    }
                    Err(reason) => self.skip(key, stored.map(|_| reason)),
                }
            }
            Meaning::Record(owner) => {
                let (term, written) = (Term::parse(entry.value()), entry.mod_revision());
                let record = stored.map(|_| Record { term, written });
                self.change_standing(layout, owner, route, |owner| owner.record = record);
            }
            Meaning::Marker(owner) => {
                self.change_standing(layout, owner, route, |owner| {
                    owner.has_marker = stored.is_some()
                });
            }
            Meaning::Format => {
                self.view.format = Format::read(entry.value(), config)?;
                self.view.fence = entry.mod_revision();
            }
            Meaning::Sync => {}
            Meaning::Foreign => self.skip(key, stored.map(|_| "not a topicswap key".into())),
        }
        match stored {
            Some(entry) => self.other_keys.insert(key.into(), entry.mod_revision()),
            None => self.other_keys.remove(key),
        };
        Ok(())
    }

    fn skip(&mut self, key: &[u8], reason: Option<String>) {
        let skipped = Arc::make_mut(&mut self.view.skipped);
        match reason {
            Some(reason) => skipped.insert(key.into(), reason),
            None => skipped.remove(key),
        };
    }

    /// Stores or removes a plain key. Returns the value with which its binding now routes.
    fn set_plain(&mut self, plain: &[u8], stored: Option<&KeyValue>) -> Option<Value> {
        let bound = stored.map(|entry| {
            self.lapsed.remove(plain);
            let lifetime = if entry.lease() == 0 { Lifetime::Durable } else { Lifetime::Leased };
            Bound { value: Value::new(entry.value()), lifetime }
        });
        self.change_holders(plain, |holders| holders.plain = bound)
    }

    /// Stores or removes a claim. Returns the value with which its binding now routes.
    fn set_claim(
        &mut self,
        plain: &[u8],
        owner: Owner,
        stored: Option<&KeyValue>,
    ) -> Option<Value> {
        if stored.is_some() && owner == self.view.me && !self.view.own_standing().is_retired() {
            self.lapsed.remove(plain);
        }
        let claim = stored.map(|entry| Claim {
            owner,
            written: entry.mod_revision(),
            value: Value::new(entry.value()),
        });
        self.change_holders(plain, |holders| holders.set_claim(owner, claim))
    }

    /// Changes the keys that hold a binding, and returns the value with which it now routes.
    ///
    /// A first claim always comes with the deletion of the plain key, so a binding that had no
    /// holders here starts with none.
    fn change_holders(&mut self, plain: &[u8], change: impl FnOnce(&mut Holders)) -> Option<Value> {
        let mut holders = self.leased.remove(plain).unwrap_or_default();
        change(&mut holders);
        let value = holders.routed(&self.view).cloned();
        if holders.is_leased() {
            self.leased.insert(plain.into(), holders);
        }
        value
    }

    fn change_standing<D: Destination>(
        &mut self,
        layout: &Layout,
        owner: Owner,
        route: &mut impl Route<D>,
        change: impl FnOnce(&mut Standing),
    ) {
        let before = self.view.standing(owner);
        let mut after = before;
        change(&mut after);
        if after == Standing::default() {
            self.view.owners.remove(&owner);
        } else {
            self.view.owners.insert(owner, after);
        }

        if after.is_live() != before.is_live() && after.claims > 0 {
            for (plain, holders, _) in self.claims_of(owner) {
                route(
                    plain,
                    Subscription::known(plain, layout),
                    holders.routed(&self.view).cloned(),
                );
            }
        }
        if owner == self.view.me && after.is_retired() && !before.is_retired() {
            self.lapsed.append(&mut self.own_bindings());
            self.view.me = Owner::random();
        }
    }

    fn claims_of(&self, owner: Owner) -> impl Iterator<Item = (&Key, &Holders, &Claim)> {
        let leased = self.leased.iter();
        leased.filter_map(move |(plain, holders)| Some((plain, holders, holders.claim_of(owner)?)))
    }

    /// What this node has leased, unless it has become durable since.
    fn own_bindings(&self) -> BTreeMap<Key, Value> {
        let own = self.claims_of(self.view.me).filter(|(_, holders, _)| holders.plain.is_none());
        own.map(|(plain, _, claim)| (plain.clone(), claim.value.clone())).collect()
    }

    /// The keys of all of an owner's claims, including any that this node skips.
    pub fn claim_keys(&self, layout: &Layout, owner: Owner) -> Vec<Key> {
        let is_its =
            |key: &&Key| matches!(layout.meaning(key), Meaning::Claim(_, of) if of == owner);
        let skipped = self.view.skipped.keys().filter(is_its).cloned();
        self.claims_of(owner)
            .map(|(plain, ..)| layout.claim_key(plain, owner))
            .chain(skipped)
            .collect()
    }

    /// Forgets lapsed bindings that this node has unbound.
    pub fn forget_lapsed(&mut self, plain_keys: Range<Key>) {
        self.lapsed.extract_if(plain_keys, |_, _| true).for_each(drop);
    }
}

/// A reload, which fills a new mirror from the whole table.
impl Mirror {
    /// An empty mirror, in which all that this node has leased counts as lapsed until it is found.
    pub fn successor(&self) -> Self {
        let mut lapsed = self.own_bindings();
        lapsed.extend(self.lapsed.clone());
        Self { lapsed, ..Self::new(self.view.me) }
    }

    /// Takes the full `successor` in place of this mirror.
    pub fn replace_with(&mut self, mut successor: Self, is_same_history: bool) {
        let is_retired = successor.view.own_standing().is_retired();
        // While its record stands, a node loses a claim only to an unbind or a transfer.
        let is_sure = is_same_history && !is_retired;
        let was_own = |plain: &Key| {
            self.leased.get(plain).is_some_and(|holders| holders.claim_of(self.view.me).is_some())
        };
        successor
            .lapsed
            .retain(|plain, _| self.lapsed.contains_key(plain) || !is_sure && was_own(plain));
        if is_retired && !self.view.own_standing().is_retired() {
            successor.view.me = Owner::random();
        }
        *self = successor;
    }
}
