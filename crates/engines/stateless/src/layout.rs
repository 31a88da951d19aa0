//! The publisher's side: chooses how wide a line is.

use quoth_merkle_commit::Digest;
use quoth_sealpir::{Extent, Keyed, RowPacking};

use crate::plan::{MAX_BLOCKS, MAX_ROWS, MAX_SELECTIONS, scanned_bytes};
use crate::{BLOCK_BYTES, Plan};

/// Making and sending one more selection is worth about as much as scanning this many more bytes.
const SELECTION_PRICE: u64 = 128 << 20;

/// What is to be packed. The records' bytes stay with the caller.
#[derive(Clone, Copy)]
pub enum Records<'a> {
    /// Looked up by key, and given in the order of their keys' hashes.
    Keyed(&'a [Keyed]),
    /// Of one size, and looked up by their number.
    #[allow(missing_docs)]
    Fixed { bytes: u64, record_bytes: usize },
}

/// Where every record goes.
pub struct Packing {
    rows: RowPacking,
    blocks: usize,
}

/// Why records could not be packed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BuildError {
    #[error(transparent)]
    Rows(#[from] quoth_sealpir::BuildError),
    #[error(
        "the stateless engine holds {MAX_ROWS} rows of 64 KiB in a shard, and fetches at most {MAX_SELECTIONS} for a key; use more shards"
    )]
    TooLarge,
}

impl Packing {
    /// Takes the shape in which a lookup costs least, with lines of so many `blocks` if given.
    pub fn new(records: Records, shards: usize, blocks: Option<usize>) -> Result<Self, BuildError> {
        let widths = (1..=MAX_BLOCKS).filter(|&width| blocks.is_none_or(|blocks| blocks == width));
        let sizes = widths.map(|blocks| blocks * BLOCK_BYTES);
        let cheapest = match records {
            Records::Keyed(records) => RowPacking::by_keyword(records, shards, sizes, price),
            Records::Fixed { bytes, record_bytes } => {
                RowPacking::by_index(bytes, record_bytes, shards, sizes, price)
            }
        };
        let (rows, extent) = cheapest?.ok_or(BuildError::TooLarge)?;
        Ok(Self { rows, blocks: extent.entry_bytes / BLOCK_BYTES })
    }

    /// The plan, with zeros in place of its roots.
    pub fn shape(&self) -> Plan {
        Plan { table: self.rows.shape(), blocks: self.blocks }
    }

    /// What writes the rows.
    pub fn rows(&self) -> &RowPacking {
        &self.rows
    }

    /// The plan, given the root of each shard.
    pub fn commit(self, roots: Vec<Digest>) -> Plan {
        Plan { table: self.rows.commit(roots), blocks: self.blocks }
    }
}

fn price(Extent { entry_bytes, rows, span }: Extent) -> Option<u64> {
    (rows <= MAX_ROWS && span <= MAX_SELECTIONS)
        .then(|| span as u64 * (scanned_bytes(rows, entry_bytes / BLOCK_BYTES) + SELECTION_PRICE))
}
