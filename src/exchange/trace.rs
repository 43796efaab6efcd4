//! Why a message goes where it does: the same traversal as a route, with names put to it.

use hashbrown::HashSet;

use super::declaration::{Binding, Exchange};
use super::encoding;
use super::error::Error;
use super::fields::Fields;
use super::lookup::Lookup;
use super::target::Version;
use super::traversal::{Event, Traversal, Via};

/// An exchange that a message passed through, from [`Topology::trace`](super::Topology::trace).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visit {
    exchange: Exchange,
    /// The exchange before it.
    from: Option<Box<str>>,
    as_alternate: bool,
    matched: Vec<Binding>,
}

/// How a message came to an exchange: the first way, if there were several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrival<'a> {
    /// It was published there.
    Published,
    /// By a binding from the exchange of this name.
    BoundFrom(&'a str),
    /// As the alternate of the exchange of this name.
    AlternateOf(&'a str),
}

impl Visit {
    /// The exchange.
    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    /// How the message came.
    #[must_use]
    pub fn arrival(&self) -> Arrival<'_> {
        match &self.from {
            None => Arrival::Published,
            Some(name) if self.as_alternate => Arrival::AlternateOf(name),
            Some(name) => Arrival::BoundFrom(name),
        }
    }

    /// Its bindings that matched, in order of destination and key. If there are none, the message
    /// was offered to its alternate. The default exchange binds each queue by its name.
    pub fn matched(&self) -> &[Binding] {
        &self.matched
    }
}

pub(super) fn trace<Q>(
    version: &Version<Q>,
    exchange: &str,
    key: &[u8],
    headers: &Fields,
) -> Result<Vec<Visit>, Error> {
    let (lookup, mut visits) = (Lookup::of(version), Vec::<Visit>::new());
    // A binding that matches `any` header is met once for each condition that holds.
    let mut listed = HashSet::new();
    let mut source = None;
    Traversal::default().follow(
        version,
        exchange,
        key,
        headers,
        Some(&mut |event| match event {
            Event::Entered(entered, via) => {
                let name = |visit: usize| Some(visits[visit].exchange.name().into());
                let (from, as_alternate) = match via {
                    Via::Publish => (None, false),
                    Via::BindingFrom(visit) => (name(visit), false),
                    Via::AlternateOf(visit) => (name(visit), true),
                };
                let exchange = lookup.directory.exchange(*source.insert(entered)).clone();
                visits.push(Visit { exchange, from, as_alternate, matched: Vec::new() });
            }
            Event::Matched(row) => {
                let entered = visits.last_mut().zip(source);
                let (visit, source) =
                    entered.expect("an exchange is entered before anything matches");
                let row = lookup.describing(source, row);
                if listed.insert(row.id()) {
                    visit
                        .matched
                        .extend(lookup.bindings_in(lookup.directory.exchange(source), row));
                }
            }
        }),
    )?;
    for visit in &mut visits {
        visit.matched.sort_by(|a, b| {
            let by_ends = (a.destination(), a.key()).cmp(&(b.destination(), b.key()));
            by_ends.then_with(|| encoded_arguments(a).cmp(&encoded_arguments(b)))
        });
    }
    Ok(visits)
}

/// Gives an order that is the same in every run, which the table's is not.
fn encoded_arguments(binding: &Binding) -> Option<Vec<u8>> {
    encoding::arguments(binding.arguments(), &mut Vec::new()).ok().map(<[u8]>::to_vec)
}
