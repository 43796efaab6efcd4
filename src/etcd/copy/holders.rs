//! The keys that hold one leased binding: a claim from each node that has leased it.
//!
//! The binding routes while any of those nodes is live, with the value of the latest such claim. If
//! its plain key exists too, that outranks them all.

use std::ops::Range;

use smallvec::SmallVec;

use crate::etcd::batch::{Bound, Lifetime};
use crate::etcd::destination::Value;
use crate::etcd::store::layout::{Key, Layout, Owner, only};
use crate::etcd::view::View;

pub(crate) struct Claim {
    pub owner: Owner,
    /// The revision at which it was last written.
    pub written: i64,
    pub value: Value,
}

#[derive(Default)]
pub(crate) struct Holders {
    /// The binding's plain key, if it exists. Earlier releases leased a binding by putting this key on
    /// an etcd lease.
    pub plain: Option<Bound>,
    claims: SmallVec<[Claim; 1]>,
}

impl Holders {
    pub fn set_claim(&mut self, owner: Owner, claim: Option<Claim>) {
        self.claims.retain(|claim| claim.owner != owner);
        self.claims.extend(claim);
    }

    pub fn claim_of(&self, owner: Owner) -> Option<&Claim> {
        self.claims.iter().find(|claim| claim.owner == owner)
    }

    /// Whether any of the keys is leased. If not, the router knows all there is to know of the binding.
    pub fn is_leased(&self) -> bool {
        let is_leased = |bound: &Bound| bound.lifetime == Lifetime::Leased;
        !self.claims.is_empty() || self.plain.as_ref().is_some_and(is_leased)
    }

    pub fn live_claims(&self, view: &View) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| view.standing(claim.owner).is_live())
    }

    /// The value with which the binding routes, if it does.
    pub fn routed(&self, view: &View) -> Option<&Value> {
        let latest = || self.live_claims(view).max_by_key(|claim| claim.written);
        self.plain.as_ref().map(|bound| &bound.value).or_else(|| Some(&latest()?.value))
    }

    /// What a transfer moves, which may be hidden, and keys that exist until it is unbound.
    pub fn movable(
        &self,
        plain: &[u8],
        layout: &Layout,
        view: &View,
    ) -> Option<(Bound, Range<Key>)> {
        if let Some(bound) = &self.plain {
            return Some((bound.clone(), only(plain)));
        }
        let counting = self.claims.iter().filter(|claim| !view.standing(claim.owner).is_retired());
        let best =
            counting.max_by_key(|claim| (view.standing(claim.owner).is_live(), claim.written))?;
        // One key takes half the bytes of a range.
        let keys = match self.claims.len() {
            1 => only(&layout.claim_key(plain, best.owner)),
            _ => layout.claims_on(plain),
        };
        Some((Bound { value: best.value.clone(), lifetime: Lifetime::Leased }, keys))
    }

    /// Every key, with its value.
    pub fn entries(&self, plain: &[u8], layout: &Layout) -> impl Iterator<Item = (Key, &Value)> {
        let claims =
            self.claims.iter().map(|claim| (layout.claim_key(plain, claim.owner), &claim.value));
        claims.chain(self.plain.iter().map(|bound| (plain.to_vec(), &bound.value)))
    }
}
