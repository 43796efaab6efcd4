//! Listing a table in pages, each of which may come from another version.
//!
//! A binding's place in the listing is its row's place in the trie's order, and then its entry's
//! label. Neither changes while the binding lasts, and a place still means something once it has gone.

use std::fmt;
use std::str::FromStr;

use base16ct::HexDisplay;

use super::query::Rows;
use super::{Binding, Bindings, Snapshot};
use crate::table::Error;
use crate::trie::{Entry, Ordered, Path};

/// A place in the listing of a router's bindings, for [`Snapshot::bindings_after`].
///
/// The default is the start, and [`Binding::cursor`] gives any other. It borrows nothing and keeps
/// no version alive. As text it is hexadecimal digits, or empty for the start, so it fits in a URL.
/// The text spells out a pattern: it is not a secret.
///
/// Each router has an order of its own, even one that was loaded from another's bindings. So a
/// router signs its cursors, and refuses any other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cursor(Option<Signed>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Signed {
    signature: u64,
    place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Place {
    /// The last label that has been listed in the row.
    label: u64,
    /// The group's id plus one, or 0 outside a group.
    group: u32,
    pattern: Vec<u8>,
}

impl<D, V> Binding<'_, D, V> {
    /// The place just after this binding, from which [`Snapshot::bindings_after`] goes on.
    #[must_use]
    pub fn cursor(&self) -> Cursor {
        let (row, entry) = (self.row(), self.entry());
        // Labels are a hash and then an id, and a destination gets a new id if its handle is replaced.
        // So the id is left out, unless it is needed to tell equal hashes apart.
        let (hash, next) = (entry.hash(), entry.label + 1);
        let next = self.table.view().entries_from(row, next).next();
        let is_tied = next.is_some_and(|next| next.hash() == hash);
        let place = Place {
            label: if is_tied { entry.label } else { Entry::label_of(hash, u32::MAX) },
            group: row.group().map_or(0, |id| id + 1),
            pattern: self.pattern().as_bytes().to_vec(),
        };
        Cursor(Some(Signed { signature: self.table.sign(&place), place }))
    }
}

impl<D, V> Snapshot<D, V> {
    /// The bindings after `cursor`, members of groups among them, in an order that every version of
    /// this router shares. To list one version whole, [`bindings`](Self::bindings) is quicker.
    ///
    /// Take each page from a fresh snapshot. A binding that stays is listed exactly once, whatever
    /// else changes, and a late page costs what an early one does. Destinations on one pattern whose
    /// hashes collide are told apart by where they are stored. So if one of those is stored anew, as
    /// by a `transfer` to itself, its binding counts as one that went and came.
    ///
    /// ```
    /// use topicswap::{Config, Cursor, Router};
    ///
    /// let router: Router<u32> = Router::load(Config::default(), (0..250).map(|id| ("a.#", id)))?;
    /// let (mut after, mut sizes) = (Cursor::default(), Vec::new());
    /// loop {
    ///     let snapshot = router.snapshot();
    ///     let page: Vec<_> = snapshot.bindings_after(&after)?.take(100).collect();
    ///     let Some(last) = page.last() else { break };
    ///     sizes.push(page.len());
    ///     after = last.cursor().to_string().parse()?; // to the client and back
    /// }
    /// assert_eq!(sizes, [100, 100, 50]);
    /// # Ok::<(), topicswap::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::ForeignCursor`] unless the cursor is the start, or came from this router or a clone.
    pub fn bindings_after(&self, cursor: &Cursor) -> Result<Bindings<'_, D, V>, Error> {
        let (table, view) = (&*self.table, self.table.view());
        let Some(Signed { signature, place }) = &cursor.0 else {
            return Ok(Bindings::new(table, Rows::Ordered(Box::new(Ordered::all(view)))));
        };
        if *signature != table.sign(place) {
            return Err(Error::ForeignCursor);
        }
        let mut path = Path::new(&place.pattern, table.syntax().grammar, view.hasher());
        path.set_group(place.group.checked_sub(1));
        let rest_of_row = view.find(&path).zip(place.label.checked_add(1));
        let rows = Rows::Ordered(Box::new(Ordered::after(view, &path)));
        let mut bindings = Bindings::new(table, rows);
        bindings.current = rest_of_row.map(|(row, label)| (row, view.entries_from(row, label)));
        Ok(bindings)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Signed { signature, place }) = &self.0 else { return Ok(()) };
        let Place { label, group, pattern } = place;
        write!(f, "{signature:016x}{label:016x}{group:08x}{:x}", HexDisplay(pattern))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        Signed::read(text).map(|signed| Self(Some(signed))).ok_or(Error::Cursor)
    }
}

impl Signed {
    fn read(text: &str) -> Option<Self> {
        let bytes = base16ct::mixed::decode_vec(text).ok()?;
        let (&signature, rest) = bytes.split_first_chunk()?;
        let (&label, rest) = rest.split_first_chunk()?;
        let (&group, pattern) = rest.split_first_chunk()?;
        let (label, group) = (u64::from_be_bytes(label), u32::from_be_bytes(group));
        let place = Place { label, group, pattern: pattern.to_vec() };
        Some(Self { signature: u64::from_be_bytes(signature), place })
    }
}
