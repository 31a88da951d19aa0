//! What an enclave checks before it serves a shard.
//!
//! A row that only some lookups cannot read would tell its publisher who asked for it: the selective
//! failure of section 7.1 of the Argos paper. So one bad row refuses the shard, for every client alike.

mod keyword;
mod tags;

use quoth_merkle_commit::Manifest;
use quoth_values::{BadValue, Duplicates, ValueFormat};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::plan::{Layout, RowPlan};
use crate::{MAX_VALUE_BYTES, dealt};

/// Why a shard that hashes to its root is not served. Rows and copies count from 0.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ShardError {
    #[error("the manifest does not give a format of values that this release knows")]
    UnknownFormat,
    #[error("the manifest gives a format other than raw to records of one size")]
    NotRaw,
    #[error("the publisher committed to a malformed row, number {row}: {fault}")]
    Row { row: usize, fault: RowFault },
    #[error("the publisher committed to other records in batch copy {0} than in copy 0")]
    CopyDiffers(usize),
}

/// What is wrong with a row of the keyword layout.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum RowFault {
    #[error("it miscounts the bytes that continue an earlier record")]
    Continuation,
    #[error("it has bytes that are neither a whole record nor padding")]
    StrayBytes,
    #[error("a record does not lie within the rows that a lookup fetches for it")]
    OutsideSpan,
    #[error("a lookup could fetch two records with one tag there")]
    RepeatedTag,
    #[error("a value is over {MAX_VALUE_BYTES} bytes")]
    ValueTooLong,
    #[error(transparent)]
    Value(#[from] BadValue),
}

/// The part of a manifest's `records` that says what a value holds.
#[derive(Deserialize)]
struct Encoding {
    values: ValueFormat,
    duplicates: Duplicates,
    /// In a set the records are buckets, and `values` describes the labels that are encrypted there.
    set: Option<IgnoredAny>,
}

impl RowPlan {
    /// Checks that every lookup can read its part of a shard, and that a batch's copies agree.
    ///
    /// # Panics
    /// If the rows do not have the plan's size.
    pub fn check_shard(&self, manifest: &Manifest, rows: &[u8]) -> Result<(), ShardError> {
        assert_eq!(rows.len(), self.rows * self.row_bytes);
        let encoding =
            Encoding::deserialize(&manifest.records).or(Err(ShardError::UnknownFormat))?;
        match self.layout {
            Layout::Keyword { .. } => self.check_keyword_rows(&encoding, rows),
            _ if encoding.values != ValueFormat::Raw && encoding.set.is_none() => {
                Err(ShardError::NotRaw)
            }
            Layout::Index { record_bytes, .. } | Layout::Microsoft { record_bytes, .. } => {
                self.check_fixed_rows(self.plain_rows(record_bytes) as usize, rows)
            }
        }
    }

    /// Any bytes are raw records, so only the copies can be wrong.
    fn check_fixed_rows(&self, plain_rows: usize, rows: &[u8]) -> Result<(), ShardError> {
        let Some(tiling) = self.tiling else { return Ok(()) };
        let spans = |copy| {
            let homes = dealt::homes(tiling, self.span, copy).take(plain_rows / self.span);
            let rows = &rows[copy * self.rows_per_copy() * self.row_bytes..];
            homes.map(|home| &rows[home * self.row_bytes..][..self.span * self.row_bytes])
        };
        let different = (1..self.copies()).find(|&copy| !spans(copy).eq(spans(0)));
        different.map_or(Ok(()), |copy| Err(ShardError::CopyDiffers(copy)))
    }
}
