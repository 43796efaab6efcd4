//! The members of a group that matched, and the ways to pick one of them.

use std::fmt;

use smallvec::SmallVec;

use super::Binding;
use crate::table::Table;
use crate::trie::Row;

/// The random members that [`Group::choose`] tries, at least, before it asks about every one.
const TRIES: usize = 8;
/// Finding a member by its index costs about as much as walking past this many.
const WALK_PER_TRY: usize = 8;

/// The members of one group that a key matched, of whom one is to get the message.
///
/// In MQTT and AMQP a group is a name and a pattern. In NATS it is a name alone, over all patterns
/// that matched, and a destination that joined on two of them is a member twice.
///
/// Members keep their order while the group does not change. That order is each router's own, so an
/// index names different members on different nodes, and after a restart.
pub struct Group<'a, D, V = ()> {
    pub(super) table: &'a Table<D, V>,
    pub(super) rows: SmallVec<[Row<'a>; 1]>,
}

#[expect(clippy::len_without_is_empty, reason = "a group ends with its last member")]
impl<'a, D, V> Group<'a, D, V> {
    /// The name that its members joined under.
    #[must_use]
    pub fn name(&self) -> &'a str {
        self.table.group_name(self.rows[0]).unwrap_or_default()
    }

    /// A key for what the caller keeps about this group, such as a round-robin counter.
    #[must_use]
    pub fn id(&self) -> GroupId {
        let (row, by_name) = (self.rows[0], self.table.syntax().grammar.groups_by_name());
        GroupId(row.group().filter(|_| by_name).unwrap_or(row.id()))
    }

    /// The number of members, which is at least one.
    #[must_use]
    pub fn len(&self) -> usize {
        self.rows.iter().map(|row| row.len()).sum()
    }

    /// The member at `index`. That takes time logarithmic in the members, and in NATS a step for
    /// each pattern, so to go through them all use [`iter`](Self::iter).
    #[must_use]
    pub fn get(&self, index: usize) -> Option<Binding<'a, D, V>> {
        let (row, entry) = self.table.view().nth_entry(self.rows.iter().copied(), index)?;
        Some(Binding::new(self.table, row, entry))
    }

    /// The members, in the order of [`get`](Self::get).
    pub fn iter(&self) -> impl Iterator<Item = Binding<'a, D, V>> + Clone + use<'a, D, V> {
        let table = self.table;
        self.rows.clone().into_iter().flat_map(move |row| {
            table.view().entries(row, 0).map(move |entry| Binding::new(table, row, entry))
        })
    }

    /// One of the members that `accepts` says yes to, each as likely as any other, or `None` if it
    /// says no to all.
    ///
    /// It tries random members first, so it is quick when most are accepted. Otherwise it asks
    /// about every one. `accepts` may be asked about a member more than once.
    #[must_use]
    pub fn choose(
        &self,
        mut accepts: impl FnMut(Binding<'a, D, V>) -> bool,
    ) -> Option<Binding<'a, D, V>> {
        let (len, mut random) = (self.len(), fastrand::Rng::new());
        // Tries that all fail must not cost much more than the walk after them.
        let tries = (len / self.rows.len() / WALK_PER_TRY).max(TRIES).min(len - 1);
        let mut tried = (0..tries).filter_map(|_| self.get(random.usize(..len)));
        tried.find(|&member| accepts(member)).or_else(|| {
            // Reservoir sampling: the nth that is accepted takes the place with a chance of 1 in n.
            let accepted = self.iter().filter(|&member| accepts(member)).zip(1..);
            accepted.filter(|&(_, nth)| random.usize(..nth) == 0).last().map(|(member, _)| member)
        })
    }
}

/// Tells a [`Group`] from the others in its router, for as long as it has a member.
///
/// After that a new group may get the same id. So a map with these keys grows no larger than the
/// most groups that the router has had at once, or in one batch, and needs no cleaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(u32);

impl<D, V> Clone for Group<'_, D, V> {
    fn clone(&self) -> Self {
        Self { table: self.table, rows: self.rows.clone() }
    }
}

impl<D, V> fmt::Debug for Group<'_, D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("name", &self.name()).field("len", &self.len()).finish()
    }
}
