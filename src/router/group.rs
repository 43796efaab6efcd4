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
///
/// # Choosing a member
///
/// [`choose`](Self::choose) picks at random, and here are three other rules. `sticky` is *rendezvous
/// hashing*: each member draws a score from the key and its own name, and the highest wins. Nodes with
/// the same members agree, which they would not with `get(hash % len)`, and when a member leaves only
/// its own keys move. It and `weighted` take linear time.
///
/// ```
/// use std::collections::HashMap;
/// use topicswap::{Binding, Group, GroupId, Router};
///
/// /// A member's name, and its weight.
/// type Member<'a> = Binding<'a, String, u32>;
///
/// fn in_turn<'a>(group: &Group<'a, String, u32>, turns: &mut HashMap<GroupId, usize>) -> Option<Member<'a>> {
///     let turn = turns.entry(group.id()).or_default();
///     *turn = (*turn + 1) % group.len();
///     group.get(*turn)
/// }
///
/// /// Hash a name that lasts, such as a client's id, and not a connection's number or address.
/// fn sticky<'a>(group: &Group<'a, String, u32>, key: &str) -> Option<Member<'a>> {
///     group.iter().max_by_key(|member| (score(key, member.destination()), member.destination()))
/// }
///
/// /// The same in every build. The standard library's hashers do not promise that.
/// fn score(key: &str, name: &str) -> u64 {
///     key.bytes().chain([0xff]).chain(name.bytes()).chain([0xff]).fold(0, |hash, byte| {
///         let product = (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
///         product ^ product >> 32
///     })
/// }
///
/// /// `draw` is a random number or a counter. Gives nobody if all the weights are 0.
/// fn weighted<'a>(group: &Group<'a, String, u32>, draw: u64) -> Option<Member<'a>> {
///     let weight = |member: &Member| u64::from(*member.value());
///     let draw = draw.checked_rem(group.iter().map(|member| weight(&member)).sum())?;
///     let mut passed = 0;
///     group.iter().find(|member| {
///         passed += weight(member);
///         draw < passed
///     })
/// }
///
/// let [here, there] = [Router::new(), Router::new()];
/// for (name, weight) in [("ann", 1), ("bob", 2), ("eve", 7)] {
///     here.join("jobs.*", "crew", name.to_owned(), weight)?;
///     there.join("jobs.*", "crew", name.to_owned(), weight)?;
/// }
/// let (ours, theirs) = (here.matches("jobs.print")?, there.matches("jobs.print")?);
/// let (crew, their_crew) = (ours.groups().next().unwrap(), theirs.groups().next().unwrap());
/// let shares = |pick: &mut dyn FnMut(u64) -> String| {
///     let picked: Vec<_> = (0..3000).map(pick).collect();
///     ["ann", "bob", "eve"].map(|name| picked.iter().filter(|&other| other == name).count())
/// };
/// let name = |member: Option<Member>| member.unwrap().destination().clone();
///
/// let mut turns = HashMap::new();
/// assert_eq!(shares(&mut |_| name(in_turn(&crew, &mut turns))), [1000, 1000, 1000]);
/// assert_eq!(shares(&mut |n| name(weighted(&crew, n))), [300, 600, 2100]);
///
/// let owner = |group, customer: u64| name(sticky(group, &customer.to_string()));
/// assert!((0..3000).all(|customer| owner(&crew, customer) == owner(&their_crew, customer)));
/// assert!(shares(&mut |customer| owner(&crew, customer)).iter().all(|share| (900..1100).contains(share)));
/// # Ok::<(), topicswap::Error>(())
/// ```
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
    /// says no to all. Going on to the next from a random member would be unfair: it would give the
    /// whole share of each rejected one to its neighbour.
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
