//! Records into rows, for the publisher, and back out of them, for the client.

mod fixed;
mod keyword;

use quoth_merkle_commit::Manifest;
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use rayon::prelude::*;

use crate::plan::{self, Digits, Layout, Plan, PlanError};

/// The longest value or record.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// Up to here one dimension costs the server little more than two, and quarters the reply.
const MAX_HOMES_FOR_ONE_DIMENSION: usize = 63;

/// A dataset's rows, and the plan that commits to them.
pub struct Table {
    /// What goes in the manifest.
    pub plan: Plan,
    /// Each shard's rows, laid end to end.
    pub shards: Vec<Vec<u8>>,
}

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
    Tagged(keyword::Tag),
    Bytes(std::ops::Range<usize>),
    /// An index past the end. Row 0 is fetched anyway, so that the server sees no difference.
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
    PartialRecord { bytes: usize, record_bytes: usize },
    #[error("a key is repeated")]
    RepeatedKey,
    #[error("the sealpir layout has a single shard")]
    ShardedSealpir,
    #[error("too many values are long: a lookup would fetch over {} rows", plan::MAX_SPAN)]
    SpanTooLong,
    #[error("{0}; use two dimensions, or more shards")]
    Plan(#[from] PlanError),
}

/// Rows that passed their Merkle paths cannot be parsed, so the publisher built them wrongly.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the publisher committed to a malformed row")]
pub struct MalformedRow;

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

impl Table {
    fn commit(
        layout: Layout,
        span: usize,
        row_bytes: usize,
        shards: Vec<Vec<u8>>,
        options: Options,
    ) -> Result<Self, BuildError> {
        let rows = shards[0].len() / row_bytes;
        let (homes, microsoft) = (rows - span + 1, matches!(layout, Layout::Sealpir { .. }));
        let by_size = if homes <= MAX_HOMES_FOR_ONE_DIMENSION && !microsoft { 1 } else { 2 };
        let sides = plan::sides(homes, options.dimensions.unwrap_or(by_size));
        let exact = microsoft && sides[0] <= Digits::Unsigned.max_side();
        let digits = if exact { Digits::Unsigned } else { Digits::Centred };
        let root =
            |rows: &Vec<u8>| Tree::new(rows.par_chunks(row_bytes).map(leaf_hash).collect()).root();
        let roots = shards.iter().map(root).collect();
        Ok(Self {
            plan: Plan { layout, digits, sides, span, rows, row_bytes, roots }.checked()?,
            shards,
        })
    }
}

impl Plan {
    /// Where to look for a key. The key of record `i` of a fixed-size layout is `i` as eight
    /// big-endian bytes.
    pub fn locate(&self, key: &[u8]) -> Location {
        match self.layout {
            Layout::Keyword { salt, .. } => keyword::locate(self, salt, key),
            Layout::Index { records, record_bytes } | Layout::Sealpir { records, record_bytes } => {
                match key.try_into().map(u64::from_be_bytes) {
                    Ok(index) if index < records => fixed::locate(self, record_bytes, index),
                    _ => Location { shard: 0, home: 0, within: Within::Nowhere },
                }
            }
        }
    }

    /// The value in the rows that were fetched for a location, or `None` if they prove it absent.
    pub fn extract(
        &self,
        location: &Location,
        rows: &[u8],
    ) -> Result<Option<Vec<u8>>, MalformedRow> {
        match &location.within {
            Within::Tagged(tag) => keyword::find(rows, self.row_bytes, tag),
            Within::Bytes(range) => {
                rows.get(range.clone()).map(|record| Some(record.to_vec())).ok_or(MalformedRow)
            }
            Within::Nowhere => Ok(None),
        }
    }

    /// Whether every location lies within the rows.
    pub(crate) fn layout_fits(&self) -> bool {
        match self.layout {
            Layout::Keyword { .. } => self.row_bytes > keyword::ROW_HEADER_BYTES,
            Layout::Index { records, record_bytes } => fixed::fits(self, records, record_bytes),
            Layout::Sealpir { records, record_bytes } => {
                self.roots.len() == 1 && self.span == 1 && fixed::fits(self, records, record_bytes)
            }
        }
    }
}
