//! Turns the names in etcd's keys into bindings of a router, and back.

use std::collections::HashMap;

use crate::etcd::destination::{Destination, Value};
use crate::etcd::store::layout::{Key, Layout, Name};
use crate::{Batch, Config, Router};

/// A binding or a membership, without its value. The router accepts it.
pub(crate) struct Subscription<'key, D> {
    pub pattern: &'key [u8],
    pub group: Option<&'key str>,
    pub destination: D,
}

impl<'key, D: Destination> Subscription<'key, D> {
    /// Checks a name from etcd. The error is the reason to skip its key, since one bad name would make
    /// the router refuse a whole batch.
    pub fn read(name: Name<'key>, config: &Config) -> Result<Self, String> {
        let (Name { destination, group, pattern }, syntax) = (name, &config.syntax);
        syntax.check_grammar(pattern).map_err(|cause| format!("invalid pattern: {cause}"))?;
        if let Some(name) = group {
            let checked = syntax.check_group(name.as_bytes());
            checked.map_err(|cause| format!("invalid group name: {cause}"))?;
        }
        let destination = D::from_stored(destination).ok_or("destination is not UTF-8")?;
        Ok(Self { pattern, group, destination })
    }

    /// Reads the plain key of a binding that the copy has, or once had.
    pub fn known(plain: &'key [u8], layout: &Layout) -> Self {
        let Name { destination, group, pattern } = layout.name(plain);
        let destination = D::from_stored(destination).expect("the copy skips what it cannot read");
        Self { pattern, group, destination }
    }

    /// Binds it with `value`, or unbinds it if there is none.
    pub fn set(self, batch: &mut Batch<D, Value>, value: Option<Value>) {
        let Self { pattern, group, destination } = self;
        match (group, value) {
            (None, Some(value)) => batch.bind_with(pattern, destination, value),
            (None, None) => batch.unbind(pattern, destination),
            (Some(group), Some(value)) => batch.join(pattern, group, destination, value),
            (Some(group), None) => batch.leave(pattern, group, destination),
        }
    }
}

/// The bindings and memberships that the router has for `destination`, by their plain keys.
pub(crate) fn routed_bindings<D: Destination>(
    router: &Router<D, Value>,
    layout: &Layout,
    destination: &D,
) -> HashMap<Key, Value> {
    let bindings = router.all_bindings_of(destination).into_iter().map(|binding| {
        let (group, pattern) = (binding.group.as_deref(), binding.pattern.as_bytes());
        let name = Name { destination: destination.as_stored(), group, pattern };
        (layout.plain_key(name), binding.value)
    });
    bindings.collect()
}
