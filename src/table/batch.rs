//! A list of changes, as the caller builds it. Nothing is checked or hashed until it is committed.
//!
//! All patterns lie end to end in one buffer, and each operation says where its own ends. So a batch of a
//! million changes is two allocations, and a batch of one short change is none.

use std::fmt;

use smallvec::SmallVec;

/// The patterns of a batch, each followed by its group's name if it has one. One short pattern needs no allocation.
pub(crate) type Text = SmallVec<[u8; 64]>;

/// Changes to be applied in order, all or none, and published in one swap.
///
/// Patterns are checked when the batch is committed. Collecting `(pattern, destination)` pairs,
/// `(pattern, destination, value)` triples or [`OwnedBinding`](crate::OwnedBinding)s makes a batch
/// of binds.
///
/// ```
/// use topicswap::{Batch, Router};
///
/// let router: Router<u32> = Router::new();
/// router.commit(Batch::from_iter([("order.*", 1), ("order.#", 2)]))?;
///
/// // No route sees destination 1 on both patterns, or on neither.
/// let mut batch = Batch::new();
/// batch.unbind("order.*", 1);
/// batch.bind("invoice.*", 1);
/// router.commit(batch)?;
/// # Ok::<(), topicswap::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a batch changes nothing until it is committed or submitted"]
pub struct Batch<D, V = ()> {
    pub(crate) text: Text,
    pub(crate) operations: SmallVec<[Operation<D, V>; 1]>,
}

#[derive(Clone)]
pub(crate) struct Operation<D, V> {
    pub kind: Kind,
    /// The operation's place in the batch as the caller counts: a transfer's two halves are one.
    pub number: u32,
    /// The end of the operation's text in the batch's. The text starts at the previous operation's end.
    end: usize,
    /// The length of the group's name, which ends that text.
    group: Option<u32>,
    /// The destination, and a bind's value, until the table takes them.
    pub destination: Option<D>,
    pub value: Option<V>,
}

impl<D, V> Operation<D, V> {
    #[inline]
    pub fn destination(&self) -> &D {
        self.destination.as_ref().expect("a destination is compared only before the table changes")
    }

    #[inline]
    pub fn take_destination(&mut self) -> D {
        self.destination.take().expect("a bind is applied once")
    }

    #[inline]
    pub fn take_value(&mut self) -> V {
        self.value.take().expect("a bind is applied once")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bind,
    Unbind,
    UnbindAll,
    /// The two halves of a transfer, which lie side by side: an operation names only one destination.
    TransferFrom,
    TransferTo,
}

impl Kind {
    #[inline]
    pub fn has_pattern(self) -> bool {
        matches!(self, Self::Bind | Self::Unbind)
    }
}

impl<D> Batch<D> {
    /// Binds `pattern` to `destination`.
    pub fn bind(&mut self, pattern: impl AsRef<[u8]>, destination: D) {
        self.bind_with(pattern, destination, ());
    }
}

impl<D, V> Batch<D, V> {
    /// An empty batch.
    pub fn new() -> Self {
        Self { text: SmallVec::new(), operations: SmallVec::new() }
    }

    /// Binds `pattern` to `destination` with `value`. If that binding exists, its value is replaced.
    pub fn bind_with(&mut self, pattern: impl AsRef<[u8]>, destination: D, value: V) {
        self.push(Kind::Bind, pattern.as_ref(), None, destination, Some(value));
    }

    /// Removes the binding of `pattern` to `destination`, if there is one.
    pub fn unbind(&mut self, pattern: impl AsRef<[u8]>, destination: D) {
        self.push(Kind::Unbind, pattern.as_ref(), None, destination, None);
    }

    /// Makes `destination` a member of `group` on `pattern`, as [`Router::join`](crate::Router::join).
    pub fn join(
        &mut self,
        pattern: impl AsRef<[u8]>,
        group: impl AsRef<str>,
        destination: D,
        value: V,
    ) {
        self.push(Kind::Bind, pattern.as_ref(), Some(group.as_ref()), destination, Some(value));
    }

    /// Takes `destination` out of `group` on `pattern`, if it is in it.
    pub fn leave(&mut self, pattern: impl AsRef<[u8]>, group: impl AsRef<str>, destination: D) {
        self.push(Kind::Unbind, pattern.as_ref(), Some(group.as_ref()), destination, None);
    }

    /// Removes every binding that `destination` has at this point in the batch, in groups too.
    pub fn unbind_all(&mut self, destination: D) {
        self.push(Kind::UnbindAll, &[], None, destination, None);
    }

    /// Gives `new` every binding that `old` has at this point in the batch, as
    /// [`Router::transfer`](crate::Router::transfer).
    pub fn transfer(&mut self, old: D, new: D) {
        self.push(Kind::TransferFrom, &[], None, old, None);
        self.push(Kind::TransferTo, &[], None, new, None);
    }

    /// The number of operations.
    #[must_use]
    pub fn len(&self) -> usize {
        self.operations.last().map_or(0, |last| last.number as usize + 1)
    }

    /// Whether there are no operations.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    #[inline]
    fn push(
        &mut self,
        kind: Kind,
        pattern: &[u8],
        group: Option<&str>,
        destination: D,
        value: Option<V>,
    ) {
        self.text.extend_from_slice(pattern);
        let group = group.map(|name| {
            self.text.extend_from_slice(name.as_bytes());
            // A name that does not fit is refused all the same.
            u32::try_from(name.len()).unwrap_or(u32::MAX)
        });
        let (end, destination) = (self.text.len(), Some(destination));
        // A batch with too many operations to number is refused when it is committed.
        let number = (self.len() - usize::from(kind == Kind::TransferTo)) as u32;
        self.operations.push(Operation { kind, number, end, group, destination, value });
    }

    #[inline]
    pub(crate) fn span(&self, operation: usize) -> Span {
        let start = operation.checked_sub(1).map_or(0, |before| self.operations[before].end);
        let Operation { end, group, .. } = self.operations[operation];
        Span { start, end, group }
    }
}

/// Where a pattern and its group's name lie in a [`Text`].
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
    /// The length of the name.
    pub group: Option<u32>,
}

impl Span {
    /// The pattern, and its group's name.
    #[inline]
    pub fn read(self, text: &[u8]) -> (&[u8], Option<&[u8]>) {
        let text = &text[self.start..self.end];
        let (pattern, name) = text.split_at(text.len() - self.group.unwrap_or(0) as usize);
        (pattern, self.group.map(|_| name))
    }

    #[inline]
    pub fn pattern(self, text: &[u8]) -> &[u8] {
        self.read(text).0
    }

    #[inline]
    pub fn group_name(self, text: &[u8]) -> Option<&[u8]> {
        self.read(text).1
    }
}

impl<D, V> Default for Batch<D, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<D, V> fmt::Debug for Batch<D, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<P: AsRef<[u8]>, D, V> Extend<(P, D, V)> for Batch<D, V> {
    fn extend<I: IntoIterator<Item = (P, D, V)>>(&mut self, bindings: I) {
        let bindings = bindings.into_iter();
        self.operations.reserve(bindings.size_hint().0);
        bindings
            .for_each(|(pattern, destination, value)| self.bind_with(pattern, destination, value));
    }
}

impl<P: AsRef<[u8]>, D> Extend<(P, D)> for Batch<D> {
    fn extend<I: IntoIterator<Item = (P, D)>>(&mut self, bindings: I) {
        self.extend(bindings.into_iter().map(|(pattern, destination)| (pattern, destination, ())));
    }
}

impl<D, V, B> FromIterator<B> for Batch<D, V>
where
    Self: Extend<B>,
{
    fn from_iter<I: IntoIterator<Item = B>>(bindings: I) -> Self {
        let mut batch = Self::new();
        batch.extend(bindings);
        batch
    }
}
