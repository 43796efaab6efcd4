//! How one exchange, or one queue, differs between two versions.

use foldhash::HashSet;

use crate::model::{Binding, Exchange, Kind, Queue, Target};
use crate::selectors::Selectors;
use crate::text::Str;

/// What matters of an exchange to a message that has met no change yet.
pub struct Changes {
    /// The bindings that the second version lacks.
    pub removed: Selectors,
    /// Those that only the second has. They take messages from the alternate, and from their group.
    pub added: Selectors,
    /// Those that both have, and that lead to exchanges.
    pub onward: Selectors,
    pub has_other_alternate: bool,
}

impl Changes {
    pub fn new(first: &'static Exchange, second: Option<&'static Exchange>) -> Self {
        let meaning = |of: &'static Exchange, it: &'static Binding| {
            // A plugin may read anything, by rules that are not modelled.
            let is_opaque = of.kind == Kind::Unknown || of.type_name == "x-consistent-hash";
            let all = is_opaque.then_some((of.type_name, &of.arguments, it.pattern, &it.arguments));
            (of.kind, it.selector(of.kind), it.group, it.target(), it.is_doubtful, all)
        };
        let meanings = |of: &'static Exchange| of.bindings.iter().map(move |it| meaning(of, it));
        let in_first: HashSet<_> = meanings(first).collect();
        let in_second: HashSet<_> = second.into_iter().flat_map(meanings).collect();
        let is_kept = |it: &&'static Binding| in_second.contains(&meaning(first, it));
        let (kept, removed): (Vec<_>, Vec<_>) = first.bindings.iter().partition(is_kept);
        let other = second.unwrap_or(first);
        let added = other.bindings.iter().filter(|it| !in_first.contains(&meaning(other, it)));
        let alternate = |it: &Exchange| {
            (Vec::from_iter(it.alternates()), it.alternate.doubt.is_some(), it.delays, it.kind)
        };
        Self {
            removed: Selectors::new(first, removed.into_iter()),
            added: Selectors::new(other, added),
            onward: Selectors::new(first, kept.into_iter().filter(|it| it.to_exchange)),
            has_other_alternate: second.map(alternate) != Some(alternate(first)),
        }
    }

    pub fn exist(&self) -> bool {
        !self.removed.list.is_empty() || !self.added.list.is_empty() || self.has_other_alternate
    }

    /// Whether a binding to `queue` is among those that the second version lacks.
    pub fn drops(&self, queue: Str) -> bool {
        self.removed.list.iter().any(|it| it.binding_to(Target::Queue(queue)).is_some())
    }
}

/// A changed setting that bears on when a queue gives messages up, or on whether it passes them on.
pub fn of_queue(old: &Queue, new: &Queue) -> Option<String> {
    let mut limits = old.limits.keys().chain(new.limits.keys()).copied();
    // Where one exchange that is certain takes the place of another, messages show the effect.
    let is_replaced = old.dead_letter.certain().and(new.dead_letter.certain()).is_some();
    let is_open = !is_replaced && old.dead_letter.options != new.dead_letter.options;
    let setting = (old.type_name != new.type_name).then_some("queue-type");
    let setting = setting.or(is_open.then_some("dead-letter-exchange"));
    let setting = setting.or(limits.find(|name| old.limits.get(name) != new.limits.get(name)))?;
    Some(format!("its `{setting}` changes"))
}
