//! How many shards a dataset takes.

use quoth_merkle_commit::Manifest;

use crate::SourceError;

/// How to split a dataset among enclaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    /// This many shards.
    Shards(usize),
    /// As few shards as keep each enclave within a limit of memory.
    Memory {
        /// The limit, roughly, in bytes.
        limit: u64,
        /// The least number of shards.
        fewest_shards: usize,
    },
}

impl Sizing {
    /// The default limit on an enclave's memory.
    pub const DEFAULT_MEMORY_BYTES: u64 = 4 << 30;

    /// Tries more shards, from `fewest` on, until what `shape` makes of them fits.
    pub(crate) fn fit<T>(
        self,
        fewest: usize,
        shape: impl Fn(usize) -> Result<T, SourceError>,
        memory_bytes: impl Fn(&T) -> u64,
    ) -> Result<T, SourceError> {
        let (limit, mut shards) = match self {
            Self::Shards(shards) => return shape(shards),
            Self::Memory { limit, fewest_shards } => (limit, fewest.max(fewest_shards).max(1)),
        };
        while shards <= Manifest::MAX_SHARDS {
            let shaped = shape(shards)?;
            let needed = memory_bytes(&shaped);
            if needed <= limit {
                return Ok(shaped);
            }
            let in_proportion = needed.saturating_mul(shards as u64) / limit.max(1);
            shards = (shards + 1).max(in_proportion.try_into().unwrap_or(usize::MAX));
        }
        Err(SourceError::TooLittleMemory(limit))
    }
}
