//! Memory that one writer changes a little at a time, while readers use earlier versions of it. It
//! knows nothing of the trie.
//!
//! The writer publishes a series of *tables*, each an immutable version. The time in which it makes
//! one is an *epoch*, and the two have the same number. What it makes in an epoch is *private*, and
//! may be changed freely, until the table is published. After that it never changes. When no reader
//! holds a replaced table any more, the writer *releases* it, and may reuse what only it showed.
//!
//! There are two kinds of memory:
//!
//! - **Blocks**, for the trie. A *cell* is eight bytes. A *block* is a run of cells, and the unit of
//!   copying and of reuse. A *segment* is one allocation, cut into blocks of one size. [`Store`] is
//!   the writer's side of them, and [`Blocks`] a reader's.
//! - **Objects**: the caller's destinations or values, which [`Objects`] keeps under small ids.
//!
//! Each table finds both through arrays of [`pages`]. No change does work in proportion to the
//! whole table.

mod blocks;
mod dead;
mod folding;
mod ids;
mod map;
mod objects;
mod pages;
mod plain;
mod segment;
mod space;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use blocks::{Store, StoreTuning, Usage};
pub(crate) use dead::Epoch;
pub(crate) use ids::Ids;
pub(crate) use map::{Hashed, Map, fold, spread};
pub(crate) use objects::{ObjectWriter, Objects, ObjectsRef, Removed};
pub(crate) use segment::{Address, Blocks, CELL_BYTES, Cell, HEADER_CELLS, born, copy_cells};
pub(crate) use work::Work;
