//! Sets whose answers carry proofs, for every engine. An engine only fetches buckets privately.
//!
//! The verifiable [`oprf`] turns each item into a pseudorandom output. That picks one of the set's
//! [`Buckets`], and gives a tag to look for there. Buckets are records of one size in a dataset's
//! rows, so a bucket and its Merkle path prove an item present or absent, and prove its label.
//! `docs/design/sets.md` has the construction.

mod buckets;
pub mod label;
mod members;
pub mod oprf;
mod owners;
mod shape;
#[cfg(feature = "publish")]
mod table;

pub use buckets::Buckets;
pub use members::{Content, Members, NoRoom};
pub use owners::{KeyOwners, named_key};
pub use shape::{MAX_FALSE_POSITIVE_LOG2, Shape, Size, least, price};
#[cfg(feature = "publish")]
pub use table::{Binding, Findings, Partition, Search, Table, TableError, WholeSet};

/// What became of one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership<Label> {
    /// It is in the set, with this label if the set has labels.
    Found(Option<Label>),
    /// It is not in the set.
    Absent,
    /// The query had no bin for it, so it was not asked. Asking again would tell the server so.
    Unresolved,
}

/// A value that was found, or `None` for one that is proven absent.
impl<Label> From<Option<Label>> for Membership<Label> {
    fn from(value: Option<Label>) -> Self {
        value.map_or(Self::Absent, |value| Self::Found(Some(value)))
    }
}
