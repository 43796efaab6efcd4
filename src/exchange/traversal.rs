//! A message's way through the exchanges: breadth-first, each once, and with no recursion.

use std::cell::Cell;

use hashbrown::HashSet;

use super::declaration::{Kind, MAX_NAME_BYTES};
use super::endpoint::{Declared, Directory, Id, Table, Target};
use super::error::{Cause, Error, shown};
use super::fields::Fields;
use super::layout::Text;
use super::message::Message;
use crate::syntax::Dialect;
use crate::table::{Contents, lend};
use crate::trie::{Collector, Found, Row, Walk};

/// The most bytes of text, and the most ids in a set, that a thread keeps room for between routes.
const KEPT_TEXT: usize = 32 << 10;
const KEPT_IDS: usize = 4096;

/// What a trace is told.
pub(super) enum Event<'a> {
    Entered(Declared, Via),
    /// A row of the exchange last entered.
    Matched(Row<'a>),
}

/// How a message came to an exchange. Visits are numbered from 0.
#[derive(Clone, Copy)]
pub(super) enum Via {
    Publish,
    BindingFrom(usize),
    AlternateOf(usize),
}

/// Working memory. It borrows nothing, so it keeps no table alive.
#[derive(Default)]
pub(super) struct Traversal {
    key: Text,
    walk: Walk,
    latest: Latest,
    queues: Collector,
    exchanges: Exchanges,
    /// The rows that have matched, if the message has several keys. Without this, a thousand keys
    /// that match `#` would each bring its whole list.
    rows: HashSet<u32>,
}

/// The exchange that was last looked up. A connection publishes mostly to one, and finding it again
/// would take a second walk for each message.
#[derive(Default)]
struct Latest {
    /// That of the table in which `name` led to `exchange`.
    stamp: Option<(u64, u64)>,
    name: String,
    exchange: Option<Declared>,
}

/// The exchanges that a message has reached. One that stays in the first touches no set.
#[derive(Default)]
struct Exchanges {
    first: Id,
    /// The others, in the order that they were reached, and as a set.
    later: Vec<(Declared, Via)>,
    seen: HashSet<Id>,
}

impl Exchanges {
    fn reach(&mut self, exchange: Declared, via: Via) {
        if exchange.id != self.first && self.seen.insert(exchange.id) {
            self.later.push((exchange, via));
        }
    }

    /// Reaches the destinations of `row`, if they are exchanges, and says whether they are. A row
    /// never has both kinds.
    #[inline(never)]
    fn reach_all<Q>(&mut self, table: &Contents<'_, Target<Q>>, row: Row<'_>, via: Via) -> bool {
        let exchanges = table.destinations(row).map_while(Target::exchange);
        exchanges.map(|exchange| self.reach(exchange, via)).count() > 0
    }
}

impl Traversal {
    /// Fills the empty `queues` with those that a publish reaches, using this thread's memory.
    #[inline(never)]
    pub fn route<Q>(
        table: &Table<Q>,
        exchange: &str,
        key: &[u8],
        headers: &Fields,
        queues: &mut Found,
    ) -> Result<(), Error> {
        thread_local!(static SPARE: Cell<Option<Box<Traversal>>> = const { Cell::new(None) });
        lend(&SPARE, |traversal| {
            traversal.follow(table, exchange, key, headers, |_| ())?;
            traversal.queues.finish(&table.view(), false, queues);
            Ok(())
        })
    }

    /// Takes a message through the exchanges, and collects the queues on the way.
    #[inline(always)]
    pub fn follow<'a, Q>(
        &mut self,
        table: &'a Table<Q>,
        name: &str,
        key: &[u8],
        headers: &Fields,
        mut observe: impl FnMut(Event<'a>),
    ) -> Result<(), Error> {
        let contents = table.contents();
        let first = self
            .exchange(table, name)
            .ok_or_else(|| Error::new(Cause::NoExchange { name: shown(name) }))?;
        if first.is_internal {
            return Err(Error::new(Cause::InternalExchange { name: shown(name) }));
        }
        let message = Message::new(key, headers).map_err(Error::new)?;

        self.exchanges.first = first.id;
        let (mut exchange, mut via) = (first, Via::Publish);
        for visit in 0.. {
            observe(Event::Entered(exchange, via));
            let earlier = self.exchanges.later.len();
            if !self.visit(&contents, exchange, visit, &message, &mut observe)
                && exchange.has_alternate
            {
                self.reach_alternate(table, exchange, visit);
            }
            if visit == self.exchanges.later.len() {
                break;
            }
            // The table's order is by a seeded hash, and a trace should be the same in every run.
            self.exchanges.later[earlier..].sort_unstable_by_key(|(exchange, _)| exchange.id);
            (exchange, via) = self.exchanges.later[visit];
        }
        if !self.exchanges.later.is_empty() || !headers.is_empty() {
            self.reset();
        }
        Ok(())
    }

    /// Follows the bindings of `exchange` that match, and says whether any did.
    #[inline(always)]
    fn visit<'a, Q>(
        &mut self,
        table: &Contents<'a, Target<Q>>,
        exchange: Declared,
        visit: usize,
        message: &Message<'_>,
        observe: &mut impl FnMut(Event<'a>),
    ) -> bool {
        let Self { key: text, walk, queues, exchanges, rows, .. } = self;
        let has_copies =
            message.has_copies() && matches!(exchange.kind, Kind::Direct | Kind::Topic);
        let (mut key, mut copies, mut has_match) = (message.key, message.copies(), false);
        loop {
            text.bindings_from(exchange.id);
            match exchange.kind {
                Kind::Fanout => {}
                // One byte too many is enough for a longer key to equal no binding's.
                Kind::Direct => _ = text.literal(&key[..key.len().min(MAX_NAME_BYTES + 1)]),
                Kind::Topic => _ = text.words(key),
                Kind::Headers => {
                    message.headers().for_each(|(name, value)| _ = text.header(name, value))
                }
            }
            walk.start(&table.view, Dialect::Amqp, text.as_bytes());
            walk.for_each(&table.view, |row, _| {
                if has_copies && !rows.insert(row.id()) {
                    return;
                }
                has_match = true;
                observe(Event::Matched(row));
                if !(row.is_grouped() && exchanges.reach_all(table, row, Via::BindingFrom(visit))) {
                    queues.add_members(&table.view, row);
                }
            });
            match has_copies.then(|| copies.next()).flatten() {
                Some(copy) => key = copy,
                None => return has_match,
            }
        }
    }

    #[inline(always)]
    fn exchange<Q>(&mut self, table: &Table<Q>, name: &str) -> Option<Declared> {
        if self.latest.stamp != Some(table.stamp()) || self.latest.name != name {
            self.latest.exchange = Some(self.find_exchange(table, name)?);
            self.latest.stamp = Some(table.stamp());
            name.clone_into(&mut self.latest.name);
        }
        self.latest.exchange
    }

    /// A walk finds it as well as an exact lookup would, and allocates nothing for a long name.
    #[inline(never)]
    fn find_exchange<Q>(&mut self, table: &Table<Q>, name: &str) -> Option<Declared> {
        let name = Some(name.as_bytes()).filter(|name| name.len() <= MAX_NAME_BYTES)?;
        let (table, mut found) = (table.contents(), None);
        self.walk.start(
            &table.view,
            Dialect::Amqp,
            self.key.declarations().literal(name).as_bytes(),
        );
        self.walk.for_each(&table.view, |row, _| found = table.destinations(row).next());
        found?.exchange()
    }

    #[inline(never)]
    fn reach_alternate<Q>(&mut self, table: &Table<Q>, exchange: Declared, visit: usize) {
        let name = Directory::of(table).endpoints.get(exchange.id).exchange().alternate();
        if let Some(alternate) = name.and_then(|name| self.find_exchange(table, name)) {
            self.exchanges.reach(alternate, Via::AlternateOf(visit));
        }
    }

    /// Clearing a set takes as long as it has ever been large, so a large one is given up.
    #[inline(never)]
    fn reset(&mut self) {
        if self.rows.capacity().max(self.exchanges.seen.capacity()) > KEPT_IDS {
            (self.rows, self.exchanges) = Default::default();
        }
        if self.key.capacity() > KEPT_TEXT {
            self.key = Text::default();
        }
        self.rows.clear();
        self.exchanges.seen.clear();
        self.exchanges.later.clear();
    }
}
