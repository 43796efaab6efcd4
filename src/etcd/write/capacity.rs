//! Holds a node's writes to its limits on bindings, in the table and for one destination.
//!
//! etcd cannot make a transaction depend on a count of keys, so the node judges by its own copy.

use std::collections::HashMap;
use std::slice;

use super::effect::{Basis, Effect};
use crate::etcd::copy::subscription::routed_bindings;
use crate::etcd::destination::Destination;
use crate::etcd::error::Error;

/// How many bindings the writes of one transaction may add.
#[derive(Default)]
pub(super) struct Growth {
    in_all: usize,
    /// Empty unless there is a limit for one destination.
    by_destination: HashMap<Vec<u8>, usize>,
}

impl Growth {
    /// Adds a batch if there is room. One that adds no more than it removes always has room, even in
    /// a table over a limit.
    pub fn admit<D: Destination>(
        &mut self,
        effects: &[Effect<'_, D>],
        basis: &Basis<'_, D>,
    ) -> Result<(), Error> {
        let (config, router) = (&basis.shared.options.config, basis.router);
        // Returns how many bindings the effects may add, or else how many there would be.
        let room_for = |effects: &[Effect<'_, D>], taken: usize, limit: usize| {
            let mut added = effects.iter().map(Effect::binds).sum();
            if added > 0 && taken + added > limit {
                let changes = effects.iter().map(|effect| net_change(effect, basis));
                added = changes.sum::<isize>().max(0).cast_unsigned();
            }
            if added > 0 && taken + added > limit { Err(taken + added) } else { Ok(added) }
        };

        let limit = config.max_bindings;
        let in_all = room_for(effects, router.snapshot().len() + self.in_all, limit)
            .map_err(|bindings| Error::TooManyBindings { bindings, limit })?;

        let (limit, mut by_destination) = (config.max_per_destination, Vec::new());
        for effect in effects.iter().filter(|_| limit < usize::MAX) {
            let (stored, operation) = (effect.destination.as_stored(), effect.last_bind);
            let taken =
                router.count_of(effect.destination) + self.by_destination.get(stored).unwrap_or(&0);
            let added = room_for(slice::from_ref(effect), taken, limit).map_err(|bindings| {
                Error::TooManyBindingsPerDestination { operation, bindings, limit }
            })?;
            by_destination.push((stored, added));
        }

        self.in_all += in_all;
        for (destination, added) in by_destination {
            *self.by_destination.entry(destination.into()).or_default() += added;
        }
        Ok(())
    }
}

/// How many more bindings the destination would have. This lists them, so it is kept for a write
/// that comes near a limit.
fn net_change<D: Destination>(effect: &Effect<'_, D>, basis: &Basis<'_, D>) -> isize {
    let before = routed_bindings(basis.router, &basis.shared.layout, effect.destination);
    let kept = before.keys().filter(|&key| !effect.is_cleared && !effect.changes.contains_key(key));
    (kept.count() + effect.binds()).cast_signed() - before.len().cast_signed()
}
