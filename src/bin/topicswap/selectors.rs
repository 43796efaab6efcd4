//! The bindings of one exchange, grouped by how they select messages.

use std::cell::OnceCell;
use std::ops::Deref;

use foldhash::HashMap;
use smallvec::SmallVec;
use topicswap::{Router, Snapshot};

use crate::budget::Budget;
use crate::key_set::KeySet;
use crate::model::{Binding, Exchange, Kind, Source, Target};
use crate::text::{Code, Str};

const PRESUMED: &str = "is not declared, and an export leaves out internal exchanges";
const VOID: &str = r#"is "undefined", as exports also write a void one, which any value meets"#;
/// Up to this many selectors, trying each is quicker than building a router.
const FEW: usize = 8;

/// Bindings that take the same messages: at least one, in order of target, so queues first.
#[derive(Default)]
pub struct Selector(SmallVec<[&'static Binding; 2]>);

impl Deref for Selector {
    type Target = [&'static Binding];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Selector {
    pub fn last(&self) -> &'static Binding {
        self[self.len() - 1]
    }

    pub fn queues(&self) -> impl Iterator<Item = Str> {
        self.iter().take_while(|it| !it.to_exchange).map(|it| it.destination)
    }

    pub fn exchanges(&self) -> impl Iterator<Item = Str> {
        self.iter().rev().take_while(|it| it.to_exchange).map(|it| it.destination)
    }

    pub fn binding_to(&self, target: Target) -> Option<&'static Binding> {
        Some(self[self.binary_search_by_key(&target, |it| it.target()).ok()?])
    }
}

pub struct Selectors {
    pub exchange: &'static Exchange,
    /// In the file's order.
    pub list: Vec<Selector>,
    /// Why a message that matches one may not cross it, for the kinds of exchange where that can be.
    pub doubt: String,
    index: OnceCell<Snapshot<usize>>,
}

impl Selectors {
    pub fn new(exchange: &'static Exchange, all: impl Iterator<Item = &'static Binding>) -> Self {
        let (mut list, mut numbers) = (Vec::<Selector>::new(), HashMap::default());
        for it in all {
            let identity = (it.selector(exchange.kind), it.group, it.is_doubtful);
            let number = *numbers.entry(identity).or_insert(list.len());
            list.resize_with(list.len().max(number + 1), Selector::default);
            list[number].0.push(it);
        }
        list.iter_mut().for_each(|it| it.0.sort_by_key(|binding| binding.target()));
        let (name, type_name) = (Code(exchange.name), Code(exchange.type_name));
        let doubt = match exchange.kind {
            _ if exchange.source == Source::Presumed => format!("exchange {name} {PRESUMED}"),
            Kind::Unknown => format!("exchange {name} has the unknown type {type_name}"),
            Kind::OneOf => format!("exchange {name} takes one of its bindings"),
            Kind::Headers => format!("a condition on exchange {name} {VOID}"),
            _ => String::new(),
        };
        Self { exchange, list, doubt, index: OnceCell::new() }
    }

    /// Routes a key to the numbers of the selectors whose patterns match it.
    pub fn index(&self) -> &Snapshot<usize> {
        let patterns = self.list.iter().map(|it| it[0].filter()).zip(0..);
        let load = || Router::load(self.exchange.syntax.config.clone(), patterns);
        self.index.get_or_init(|| load().expect("the patterns were checked").snapshot())
    }

    /// The selectors that some of `keys` may cross, in no order, each with those keys. They are
    /// found as they are asked for, up to the budget.
    pub fn crossed_by(
        &self,
        keys: &KeySet,
        budget: &Budget,
    ) -> impl Iterator<Item = (&Selector, KeySet)> {
        // The index reads a direct exchange's keys as patterns, which only adds candidates.
        let is_indexed = self.exchange.kind.reads_keys() && self.list.len() > FEW;
        let table = (is_indexed && *keys != KeySet::Any).then(|| self.index());
        let found = table.and_then(|it| it.overlapping(keys.text()).ok());
        let all = 0..if found.is_some() { 0 } else { self.list.len() };
        let numbers = found.into_iter().flatten().map(|it| *it.destination()).chain(all);
        numbers.take_while(|_| budget.spend(1)).flat_map(move |at| {
            let parts = keys.meet(&KeySet::of(self.exchange, self.list[at][0]), budget);
            parts.into_iter().map(move |keys| (&self.list[at], keys))
        })
    }
}
