//! Why records could not be packed, a manifest could not be read, or rows were refused.

use quoth_merkle_commit::Manifest;

use crate::MAX_BATCH_KEYS;

/// Why records could not be packed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BuildError {
    #[error("the number of shards must be from 1 to {}", Manifest::MAX_SHARDS)]
    Shards,
    #[error("a record of {size} bytes is outside the range of 1 to {limit} that this layout holds")]
    RecordSize { size: usize, limit: usize },
    #[error("{bytes} bytes are not a whole number of records of {record_bytes} bytes")]
    PartialRecord { bytes: u64, record_bytes: usize },
    #[error("a key is repeated")]
    RepeatedKey,
    #[error("a batch is from 2 to {MAX_BATCH_KEYS} keys")]
    Batch,
    /// A shard would exceed the engine's limit, which this states. A publisher tries more shards.
    #[error("{0}; use more shards")]
    TooLarge(String),
    /// The engine has some other reason.
    #[error("{0}")]
    Refused(String),
    /// A temporary file could not be written or read.
    #[error("{0}")]
    Scratch(String),
}

impl From<std::io::Error> for BuildError {
    fn from(cause: std::io::Error) -> Self {
        Self::Scratch(cause.to_string())
    }
}

/// The part of a manifest that does not agree with its rows.
#[derive(Debug, PartialEq, Eq)]
pub struct Inconsistent(pub &'static str);

/// Some rows are not the committed ones at the position that was asked for.
#[derive(Debug, PartialEq, Eq)]
pub struct BadPath;
