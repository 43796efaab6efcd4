//! A message's way through the exchanges: breadth-first, each once, and with no recursion.
//!
//! Each exchange on the way is one route in the table, which the thread's cache may remember.

use std::cell::Cell;

use hashbrown::HashSet;

use super::declaration::{Kind, MAX_NAME_BYTES};
use super::directory::Id;
use super::error::{Cause, Error, shown};
use super::fields::Fields;
use super::layout::Text;
use super::message::Message;
use super::target::{Declared, Table, Target, Version};
use crate::cache::{Answer, Call, Owner, ThisThread};
use crate::router::Ids;
use crate::table::{Contents, Gatherer, Row, lend};

/// The most bytes of text, and the most ids in a set, that a thread keeps room for between routes.
const KEPT_TEXT: usize = 32 << 10;
const KEPT_IDS: usize = 4096;

/// What a trace is told.
pub(super) enum Event<'a> {
    Entered(Id, Via),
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
    latest: Latest,
    queues: Gatherer,
    /// Queues from the cache that have not been gathered. If no others come, they are the result.
    remembered: Option<Answer>,
    exchanges: Exchanges,
    /// The rows that have matched, if the message has several keys. Without this, a thousand keys
    /// that match `#` would each bring its whole list.
    rows: HashSet<u32>,
}

/// The exchange that was last looked up. A connection publishes mostly to one, and finding it again
/// would take a second walk for each message.
#[derive(Default)]
struct Latest {
    /// The router and the version of the table in which `name` led to `exchange`.
    table: Option<(u64, u64)>,
    name: String,
    exchange: Option<Declared>,
}

/// Is told each step of a trace.
type Observer<'o, 'a> = Option<&'o mut dyn FnMut(Event<'a>)>;

#[inline(always)]
fn remembered<Q>(table: &Table<Q>, key: &Text) -> Option<Answer> {
    ThisThread { is_enabled: table.uses_thread_cache() }.answer(table, Call::Route, key.as_bytes())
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
    fn reach_all<'a, Q>(
        &mut self,
        table: &Contents<'a, Target<Q>>,
        row: Row<'a>,
        via: Via,
    ) -> bool {
        let exchanges = table.destinations(row).map_while(Target::exchange);
        exchanges.map(|exchange| self.reach(exchange, via)).count() > 0
    }
}

impl Traversal {
    /// Fills the empty `queues` with those that a publish reaches, using this thread's memory.
    #[inline(never)]
    pub fn route<Q>(
        version: &Version<Q>,
        exchange: &str,
        key: &[u8],
        headers: &Fields,
        queues: &mut Ids,
    ) -> Result<(), Error> {
        thread_local!(static SPARE: Cell<Option<Box<Traversal>>> = const { Cell::new(None) });
        lend(&SPARE, |traversal| {
            traversal.follow(version, exchange, key, headers, None)?;
            match traversal.remembered.take() {
                Some(answer) if traversal.queues.is_empty() => *queues = Ids::of(answer),
                answer => {
                    if let Some(answer) = answer {
                        traversal.queues.take_ids(answer.numbers());
                    }
                    traversal.queues.finish(&version.table.contents(), &mut queues.own);
                }
            }
            Ok(())
        })
    }

    /// Takes a message through the exchanges, and collects the queues on the way.
    #[inline(always)]
    pub fn follow<'a, Q>(
        &mut self,
        version: &'a Version<Q>,
        name: &str,
        key: &[u8],
        headers: &Fields,
        mut observer: Observer<'_, 'a>,
    ) -> Result<(), Error> {
        let table = &version.table;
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
            if let Some(observe) = &mut observer {
                observe(Event::Entered(exchange.id, via));
            }
            let earlier = self.exchanges.later.len();
            if !self.visit(table, exchange, visit, &message, &mut observer)
                && exchange.has_alternate
            {
                self.reach_alternate(version, exchange, visit);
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
        table: &'a Table<Q>,
        exchange: Declared,
        visit: usize,
        message: &Message<'_>,
        observer: &mut Observer<'_, 'a>,
    ) -> bool {
        let Self { key: text, queues, remembered: ungathered, exchanges, rows, .. } = self;
        let (contents, via) = (&table.contents(), Via::BindingFrom(visit));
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
            // An answer has lost its plain rows, which a trace needs, and so does a message with copies.
            if observer.is_none()
                && !has_copies
                && let Some(answer) = remembered(table, text)
            {
                for row in answer.rows() {
                    if !exchanges.reach_all(contents, row, via) {
                        queues.take_row(contents, row);
                    }
                }
                has_match = !(answer.numbers().is_empty() && answer.rows().is_empty());
                if !answer.numbers().is_empty()
                    && let Some(earlier) = ungathered.replace(answer)
                {
                    queues.take_ids(earlier.numbers());
                }
                return has_match;
            }
            queues.gather(contents, text.as_bytes(), |row| {
                if has_copies && !rows.insert(row.id()) {
                    return false;
                }
                has_match = true;
                if let Some(observe) = observer {
                    observe(Event::Matched(row));
                }
                !(row.is_grouped() && exchanges.reach_all(contents, row, via))
            });
            match has_copies.then(|| copies.next()).flatten() {
                Some(copy) => key = copy,
                None => return has_match,
            }
        }
    }

    #[inline(always)]
    fn exchange<Q>(&mut self, table: &Table<Q>, name: &str) -> Option<Declared> {
        let version = Some((table.router(), table.version));
        if self.latest.table != version || self.latest.name != name {
            self.latest.exchange = Some(self.find_exchange(table, name)?);
            self.latest.table = version;
            name.clone_into(&mut self.latest.name);
        }
        self.latest.exchange
    }

    /// A walk finds it as well as an exact lookup would, and allocates nothing for a long name.
    #[inline(never)]
    fn find_exchange<Q>(&mut self, table: &Table<Q>, name: &str) -> Option<Declared> {
        let name = Some(name.as_bytes()).filter(|name| name.len() <= MAX_NAME_BYTES)?;
        let (contents, key, mut found) =
            (table.contents(), self.key.declarations().literal(name), None);
        if let Some(answer) = remembered(table, key) {
            return contents.get(*answer.numbers().first()?).exchange();
        }
        self.queues.gather(&contents, key.as_bytes(), |row| {
            found = contents.destinations(row).next().and_then(Target::exchange);
            false
        });
        found
    }

    #[inline(never)]
    fn reach_alternate<Q>(&mut self, version: &Version<Q>, exchange: Declared, visit: usize) {
        let name = version.directory.exchange(exchange.id).alternate();
        if let Some(alternate) = name.and_then(|name| self.find_exchange(&version.table, name)) {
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
