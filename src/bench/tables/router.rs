//! Our router as a contender.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use crate::bench::contender::{Contender, Edit};
use crate::{Batch, Config, Dialect, RouteCache, Router};

/// Workloads are checked when they are made, so a refusal here is a bug.
const ACCEPTED: &str = "the router accepts a checked workload";

/// What our router delivers to: a number, or an `Arc` of one. Delivery reads the number.
pub trait Destination: From<u32> + Borrow<u32> + Clone + Eq + Hash + Send + Sync + 'static {}
impl Destination for u32 {}
impl Destination for Arc<u32> {}

/// For destinations that are `u32` or `Arc<u32>`. Every binding has the default value.
impl<D: Destination, V: Clone + Default + Send + Sync + 'static> Contender for Router<D, V> {
    type Local = ();

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        let all = all.map(|(pattern, to)| (pattern, D::from(to), V::default()));
        Router::load(Config::new(dialect), all).expect(ACCEPTED)
    }

    fn local(&self) {}

    #[inline]
    fn route(&self, key: &[u8], (): &mut (), deliver: impl FnMut(u32)) {
        let routes = Router::route(self, key).expect(ACCEPTED);
        routes.iter().map(|to| *to.borrow()).for_each(deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        match *edits {
            [Edit::Bind(pattern, to)] => self.bind_with(pattern, to.into(), V::default()).map(drop),
            [Edit::Unbind(pattern, to)] => self.unbind(pattern, &to.into()).map(drop),
            _ => Router::commit(self, batch_of(edits)).map(drop),
        }
        .expect(ACCEPTED);
    }

    fn unbind_all(&self, destination: u32, _: &[Edit<'_>]) {
        Router::unbind_all(self, &destination.into()).expect(ACCEPTED);
    }
}

/// The same changes, as the router takes them.
pub fn batch_of<D: Destination, V: Default>(edits: &[Edit<'_>]) -> Batch<D, V> {
    let mut batch = Batch::new();
    for &edit in edits {
        match edit {
            Edit::Bind(pattern, to) => batch.bind_with(pattern, to.into(), V::default()),
            Edit::Unbind(pattern, to) => batch.unbind(pattern, to.into()),
        }
    }
    batch
}

/// Our router, with a cache for each reader that is as large as a thread's own.
pub struct Cached<D: Destination>(pub Router<D>);

impl<D: Destination> Contender for Cached<D> {
    type Local = RouteCache;

    fn with_bindings<'p>(dialect: Dialect, all: impl Iterator<Item = (&'p [u8], u32)>) -> Self {
        Self(Router::with_bindings(dialect, all))
    }

    fn local(&self) -> RouteCache {
        RouteCache::new(16_384)
    }

    #[inline]
    fn route(&self, key: &[u8], cache: &mut RouteCache, deliver: impl FnMut(u32)) {
        let routes = self.0.route_cached(key, cache).expect(ACCEPTED);
        routes.iter().map(|to| *to.borrow()).for_each(deliver);
    }

    fn commit(&self, edits: &[Edit<'_>]) {
        Contender::commit(&self.0, edits);
    }

    fn unbind_all(&self, destination: u32, unbinds: &[Edit<'_>]) {
        Contender::unbind_all(&self.0, destination, unbinds);
    }
}
