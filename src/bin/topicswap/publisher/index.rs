//! The bindings of one exchange, in the library's hands.

use std::cell::OnceCell;

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashMapExt, HashSet};
use smallvec::SmallVec;
use topicswap::{Batch, Config, Router, Snapshot};

use super::headers::{self, Conditions, Headers};
use super::{Doubt, Keys, Match, Message};
use crate::dialect::Syntax;
use crate::model::{Binding, Exchange, Kind, Vhost};
use crate::text::Code;

pub struct Index {
    selectors: Vec<Selector>,
    matcher: OnceCell<Matcher>,
}

/// The bindings of an exchange that select messages in the same way, as indexes into its list.
#[derive(Default)]
pub struct Selector {
    all: SmallVec<[u32; 2]>,
    to_exchanges: SmallVec<[u32; 2]>,
    /// In order of name, each queue once.
    to_queues: OnceCell<Box<[u32]>>,
}

/// Gives indexes of selectors.
enum Matcher {
    All,
    Keys(HashMap<String, usize>),
    /// Shared subscriptions may have one filter, so each has a destination of its own.
    Patterns(Snapshot<Option<usize>, usize>),
    /// Most runs have one set of headers, so the first to come is answered from only the bindings
    /// that it may match. All are compiled when another comes.
    Headers {
        first: Headers,
        matched: Vec<(usize, bool)>,
        all: OnceCell<Conditions>,
    },
}

impl Selector {
    pub fn bindings<'a>(&'a self, of: &'a Exchange) -> impl Iterator<Item = &'a Binding> {
        self.all.iter().map(|&at| &of.bindings[at as usize])
    }

    pub fn first<'a>(&self, of: &'a Exchange) -> &'a Binding {
        &of.bindings[self.all[0] as usize]
    }

    pub fn exchanges<'a>(&'a self, of: &'a Exchange) -> impl Iterator<Item = &'a str> {
        self.to_exchanges.iter().map(|&at| destination(of, at))
    }

    pub fn has_queue(&self) -> bool {
        self.all.len() > self.to_exchanges.len()
    }

    /// Sorted, and each once.
    pub fn queues<'a>(&'a self, of: &'a Exchange) -> impl ExactSizeIterator<Item = &'a str> {
        self.sorted_queues(of).iter().map(|&at| destination(of, at))
    }

    pub fn leads_to(&self, of: &Exchange, queue: &str) -> bool {
        self.sorted_queues(of).binary_search_by_key(&queue, |&at| destination(of, at)).is_ok()
    }

    /// Whether a message crosses only one of these bindings, and there are several.
    pub fn is_choice(&self, of: &Exchange) -> bool {
        (of.kind == Kind::OneOf || self.first(of).share > 0)
            && self.queues(of).len() + self.to_exchanges.len() > 1
    }

    fn sorted_queues(&self, of: &Exchange) -> &[u32] {
        self.to_queues.get_or_init(|| {
            let mut queues = self.all.to_vec();
            queues.retain(|&at| !of.bindings[at as usize].to_exchange);
            queues.sort_unstable_by_key(|&at| destination(of, at));
            queues.dedup_by_key(|&mut at| destination(of, at));
            queues.into()
        })
    }
}

fn destination(exchange: &Exchange, at: u32) -> &str {
    &exchange.bindings[at as usize].destination
}

impl Exchange {
    /// In the file's order.
    pub fn selectors(&self) -> &[Selector] {
        &self.index().selectors
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut selectors: Vec<Selector> = Vec::new();
            let mut numbers = HashMap::with_capacity(self.bindings.len());
            for (at, binding) in (0..).zip(&self.bindings) {
                let number = *numbers.entry(binding.selector(self.kind)).or_insert(selectors.len());
                selectors.resize_with(selectors.len().max(number + 1), Selector::default);
                selectors[number].all.push(at);
                selectors[number].to_exchanges.extend(binding.to_exchange.then_some(at));
            }
            Index { selectors, matcher: OnceCell::new() }
        })
    }

    /// The selectors that take a message, or may.
    pub fn matching(&self, syntax: Syntax, message: Message) -> Result<Vec<Match<'_>>> {
        let Index { selectors, matcher } = self.index();
        let every = |doubt| (0..selectors.len()).map(move |number| (number, doubt));
        let mut found: Vec<(usize, Option<Doubt>)> = Vec::new();
        match (self.kind, message) {
            (Kind::Unknown, _) => found.extend(every(Some(Doubt::UnknownType(self)))),
            (Kind::Headers, Message { headers: None, .. }) => {
                found.extend(every(Some(Doubt::Unstated)))
            }
            (Kind::Topic | Kind::Direct, Message { keys: Keys::Matching(pattern), .. }) => {
                let pattern = syntax.config().parse_pattern(pattern)?;
                for (number, doubt) in every(Some(Doubt::Unstated)) {
                    let filter = selectors[number].first(self).filter();
                    let meets = match self.kind {
                        Kind::Direct => pattern.matches(filter)?,
                        _ => pattern.overlaps(&syntax.config().parse_pattern(filter)?)?,
                    };
                    found.extend(meets.then_some((number, doubt)));
                }
            }
            (_, Message { keys: Keys::Exactly(key) | Keys::Matching(key), headers }) => {
                let none = Headers::default();
                let headers = headers.unwrap_or(&none);
                let keys = [key].into_iter().chain(headers.copies());
                match get_or_try(matcher, || self.compile(syntax, headers))? {
                    Matcher::All => found.extend(every(None)),
                    Matcher::Keys(numbers) => {
                        found.extend(keys.filter_map(|key| Some((*numbers.get(key)?, None))))
                    }
                    Matcher::Patterns(table) => {
                        for key in keys {
                            found.extend(table.matches(key)?.iter().map(|it| (*it.value(), None)));
                        }
                    }
                    Matcher::Headers { first, matched, all } => {
                        let matched = match headers.equal(first) {
                            true => matched.clone(),
                            false => headers
                                .route(get_or_try(all, || Ok(headers::compile(self.firsts())?))?)?,
                        };
                        found.extend(matched.into_iter().map(|(number, as_void)| {
                            (number, as_void.then_some(Doubt::Void(self)))
                        }));
                    }
                }
            }
        }
        found.sort_unstable_by_key(|(number, doubt)| (*number, doubt.is_some()));
        found.dedup_by_key(|(number, _)| *number);
        let matches = found.into_iter().map(|(number, doubt)| {
            let selector = &selectors[number];
            Match { selector, doubt, is_choice: selector.is_choice(self) }
        });
        Ok(matches.collect())
    }

    /// One binding of each selector, with the selector's number.
    fn firsts(&self) -> impl Iterator<Item = (usize, &Binding)> {
        self.selectors().iter().map(|selector| selector.first(self)).enumerate()
    }

    fn compile(&self, syntax: Syntax, first: &Headers) -> Result<Matcher> {
        let firsts = self.firsts();
        Ok(match self.kind {
            Kind::Fanout | Kind::OneOf | Kind::Unknown => Matcher::All,
            Kind::Direct => {
                Matcher::Keys(firsts.map(|(number, it)| (it.pattern.clone(), number)).collect())
            }
            Kind::Topic => {
                let mut batch = Batch::new();
                for (number, it) in firsts {
                    batch.bind_with(it.filter(), (it.share > 0).then_some(number), number);
                }
                // The keys in `CC` and `BCC` may be longer than a routing key.
                let config = syntax.config().with_max_bytes(u16::MAX).with_max_words(u16::MAX);
                let router = Router::with_config(config);
                router.commit(batch)?;
                Matcher::Patterns(router.snapshot())
            }
            Kind::Headers => {
                let likely = headers::compile(firsts.filter(|(_, it)| first.may_match(it)))?;
                Matcher::Headers {
                    first: first.clone(),
                    matched: first.route(&likely)?,
                    all: OnceCell::new(),
                }
            }
        })
    }
}

fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

/// Fails if the library could not hold something in the virtual host, as no client could declare it.
pub fn validate(vhost: &Vhost) -> Result<()> {
    let Some(host) = &vhost.name else { return Ok(()) };
    let config = Config::default();
    let refuse =
        |what: String| format!("a broker would refuse {what} in virtual host {}", Code(host));
    for name in vhost.exchanges.keys().chain(vhost.queues.keys()) {
        config.check_key(name).with_context(|| refuse(format!("the name {}", Code(name))))?;
    }
    ensure!(!vhost.queues.contains_key(""), refuse("a queue without a name".to_owned()));
    let mut modes = HashSet::default();
    for exchange in vhost.exchanges.values().filter(|it| it.kind != Kind::Unknown) {
        for binding in &exchange.bindings {
            let place = || refuse(binding.origin.to_string());
            config.check_pattern(&binding.pattern).with_context(place)?;
            if exchange.kind == Kind::Headers && modes.insert(binding.arguments.get("x-match")) {
                headers::compile([(0, binding)].into_iter()).with_context(place)?;
            }
        }
    }
    Ok(())
}
