//! Records into rows, for the publisher, and back out of them, for the client.

mod check;
mod dealt;
mod fixed;
mod keyword;
mod other_engines;
mod packing;
mod stream;

use quoth_merkle_commit::Manifest;

use crate::Batch;
use crate::plan::{self, Layout, Plan, PlanError};
pub use check::{RowFault, ShardError};
pub use keyword::Keyed;
pub use other_engines::{Extent, RowPacking, RowPlan};
pub use packing::{Packing, Table};

/// The longest value or record.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// A publisher's choices.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How many enclaves share the rows.
    pub shards: usize,
    /// The number of sides, 1 or 2. By default it follows from the size.
    pub dimensions: Option<usize>,
}

/// Where a key's record would be. This is the client's secret.
pub struct Location {
    /// The shard.
    pub shard: usize,
    /// The first of the rows to fetch.
    pub home: usize,
    within: Within,
}

enum Within {
    Tagged(stream::Tag),
    Bytes(std::ops::Range<usize>),
    /// An index past the end. Record 0 is fetched anyway, so that the server sees no difference.
    Nowhere,
}

/// Why records could not be packed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum BuildError {
    #[error("the number of shards must be from 1 to {}", Manifest::MAX_SHARDS)]
    Shards,
    #[error("the number of dimensions must be 1 or 2")]
    Dimensions,
    #[error("a record of {size} bytes is outside the range of 1 to {limit} that this layout holds")]
    RecordSize { size: usize, limit: usize },
    #[error("{bytes} bytes are not a whole number of records of {record_bytes} bytes")]
    PartialRecord { bytes: u64, record_bytes: usize },
    #[error("a key is repeated")]
    RepeatedKey,
    #[error("the sealpir layout has a single shard")]
    ShardedSealpir,
    #[error("too many values are long: a lookup would fetch over {} rows", plan::MAX_SPAN)]
    SpanTooLong,
    #[error("{0}; use two dimensions, or more shards")]
    Plan(PlanError),
    #[error("a batch is from 2 to {} keys", Batch::MAX_KEYS)]
    Batch,
    #[error("batches need two dimensions, and are not for the sealpir layout")]
    BatchShape,
}

impl Default for Options {
    fn default() -> Self {
        Self { shards: 1, dimensions: None }
    }
}

impl Options {
    fn check(self) -> Result<(), BuildError> {
        match self {
            Self { shards: 0, .. } => Err(BuildError::Shards),
            Self { shards, .. } if shards > Manifest::MAX_SHARDS => Err(BuildError::Shards),
            Self { dimensions: None | Some(1 | 2), .. } => Ok(()),
            _ => Err(BuildError::Dimensions),
        }
    }
}

impl Plan {
    /// Where to look for a key. The key of record `i` of a fixed-size layout is `i` as eight
    /// big-endian bytes.
    pub fn locate(&self, key: &[u8]) -> Location {
        self.locate_in(0, key)
    }

    /// The same in each copy of the records. Only a dataset for batches has more than one.
    pub fn locate_all(&self, key: &[u8]) -> Vec<Location> {
        (0..self.copies()).map(|copy| self.locate_in(copy, key)).collect()
    }

    fn locate_in(&self, copy: usize, key: &[u8]) -> Location {
        match self.layout {
            Layout::Keyword { salt, .. } => keyword::locate(self, salt, copy, key),
            Layout::Index { records, record_bytes } | Layout::Sealpir { records, record_bytes } => {
                let locate = |index| fixed::locate(self, record_bytes, copy, index);
                match key.try_into().map(u64::from_be_bytes) {
                    Ok(index) if index < records => locate(index),
                    _ => Location { within: Within::Nowhere, ..locate(0) },
                }
            }
        }
    }

    /// The value in the rows that were fetched for a location, or `None` if they prove it absent.
    ///
    /// Any bytes have an answer: a record that is malformed or runs past the rows is absent. An
    /// error would tell a publisher who asked for that record.
    pub fn extract(&self, location: &Location, rows: &[u8]) -> Option<Vec<u8>> {
        match &location.within {
            Within::Tagged(tag) => {
                let stream = stream::Stream::new(rows, self.row_bytes);
                stream.entries().find(|it| it.tag == *tag).map(|it| stream.value(it).into_owned())
            }
            Within::Bytes(range) => rows.get(range.clone()).map(<[u8]>::to_vec),
            Within::Nowhere => None,
        }
    }

    /// Whether every location lies within the rows.
    pub(crate) fn layout_fits(&self) -> bool {
        match self.layout {
            Layout::Keyword { .. } => self.row_bytes > stream::ROW_HEADER_BYTES,
            Layout::Index { records, record_bytes } => fixed::fits(self, records, record_bytes),
            Layout::Sealpir { records, record_bytes } => {
                self.roots.len() == 1 && self.span == 1 && fixed::fits(self, records, record_bytes)
            }
        }
    }
}
