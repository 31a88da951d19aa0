//! How many shards a dataset takes.

use quoth_merkle_commit::Manifest;
use quoth_rows::BuildError;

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

    /// Tries more shards until what `shape` makes of them fits. The enclaves will take at least
    /// `least_bytes` between them.
    pub(crate) fn fit<T>(
        self,
        least_bytes: u64,
        shape: impl Fn(usize) -> Result<T, SourceError>,
        memory_bytes: impl Fn(&T) -> u64,
    ) -> Result<T, SourceError> {
        let (limit, fewest_shards) = match self {
            Self::Shards(shards) => return shape(shards),
            Self::Memory { limit, fewest_shards } => (limit, fewest_shards.max(1)),
        };
        let mut shards = fewest_shards.max(least_bytes.div_ceil(limit.max(1)) as usize);
        while shards <= Manifest::MAX_SHARDS {
            shards = match shape(shards) {
                // However much memory there is, an engine may hold only so many rows in a shard.
                Err(SourceError::Table(BuildError::TooLarge(_)))
                    if shards < Manifest::MAX_SHARDS =>
                {
                    (shards + 1 + shards / 8).min(Manifest::MAX_SHARDS)
                }
                Ok(shaped) if memory_bytes(&shaped) > limit => {
                    let in_proportion =
                        memory_bytes(&shaped).saturating_mul(shards as u64) / limit.max(1);
                    (shards + 1).max(in_proportion.try_into().unwrap_or(usize::MAX))
                }
                outcome => return outcome,
            };
        }
        Err(SourceError::TooLittleMemory(limit))
    }
}
