//! What a dataset will cost, and how many shards it takes.

use quoth_merkle_commit::Manifest;
use serde::Serialize;

use crate::{OutsidePlan, Plan, SourceError};

/// How to split a dataset among enclaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    /// This many shards.
    Shards(usize),
    /// As few as keep each enclave within a limit.
    Memory {
        /// The limit, roughly, in bytes.
        limit: u64,
        /// No fewer than this.
        fewest_shards: usize,
    },
}

/// Sizes and times for one query. A client asks every shard, and each is as the others.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The number of enclaves.
    pub shards: usize,
    /// The rows of one.
    pub rows: u64,
    /// The size of a row.
    pub row_bytes: usize,
    /// About the most memory that one takes.
    pub memory_bytes: u64,
    /// The keys, items or evaluations that a query asks.
    pub batch: usize,
    /// The evaluation keys for one.
    pub keys_bytes: usize,
    /// A query to one.
    pub query_bytes: usize,
    /// Its reply.
    pub reply_bytes: usize,
    /// An estimate of its time on one core.
    pub seconds: f64,
}

impl Sizing {
    /// The default limit on an enclave's memory.
    pub const DEFAULT_MEMORY_BYTES: u64 = 4 << 30;

    /// Tries more shards, from `fewest` on, until what `shape` makes of them fits.
    pub(crate) fn fit<T>(
        self,
        fewest: usize,
        shape: impl Fn(usize) -> Result<(T, Cost), SourceError>,
    ) -> Result<(T, Cost), SourceError> {
        let (limit, mut shards) = match self {
            Self::Shards(shards) => return shape(shards),
            Self::Memory { limit, fewest_shards } => (limit, fewest.max(fewest_shards).max(1)),
        };
        while shards <= Manifest::MAX_SHARDS {
            let (shaped, cost) = shape(shards)?;
            if cost.memory_bytes <= limit {
                return Ok((shaped, cost));
            }
            let in_proportion = cost.memory_bytes.saturating_mul(shards as u64) / limit.max(1);
            shards = (shards + 1).max(in_proportion.try_into().unwrap_or(usize::MAX));
        }
        Err(SourceError::TooLittleMemory(limit))
    }
}

impl Cost {
    fn of_circuit(plan: &quoth_circuit::Plan) -> Self {
        Self {
            shards: 1,
            rows: plan.shard().rows,
            row_bytes: plan.row_bytes(),
            memory_bytes: plan.memory_bytes(),
            batch: plan.evaluations_per_query(),
            keys_bytes: plan.keys_bytes(),
            query_bytes: plan.query_bytes(),
            reply_bytes: plan.reply_bytes(),
            seconds: plan.estimated_seconds(),
        }
    }

    /// The memory is that of the rows alone, and what only the scheme's author knows is 0.
    fn of_outside(plan: &OutsidePlan) -> Self {
        let rows = plan.shards.iter().map(|shard| shard.rows).max().unwrap_or(0);
        Self {
            shards: plan.shards.len(),
            rows,
            row_bytes: plan.row_bytes,
            memory_bytes: rows * plan.row_bytes as u64,
            batch: 1,
            keys_bytes: 0,
            query_bytes: 0,
            reply_bytes: plan.outside.messages.reply_bytes(),
            seconds: 0.0,
        }
    }

    /// That of a whole batch, if the dataset takes them. Microsoft's layout is for its clients.
    pub(crate) fn of_lookups(plan: &quoth_sealpir::Plan) -> Self {
        let [keys_bytes, query_bytes, reply_bytes] = match plan.has_paths() {
            true => {
                [plan.compact_keys_bytes(), plan.compact_query_bytes(), plan.compact_reply_bytes()]
            }
            false => [plan.keys_bytes(), plan.query_bytes(), plan.reply_bytes()],
        };
        let (batch, queries, seconds) = match plan.batch() {
            Some(batch) => (batch.keys(), plan.buckets(), plan.estimated_batch_seconds()),
            None => (1, 1, plan.estimated_seconds()),
        };
        Self {
            shards: plan.roots().len(),
            rows: plan.rows() as u64,
            row_bytes: plan.row_bytes(),
            memory_bytes: plan.memory_bytes(),
            batch,
            keys_bytes,
            query_bytes: queries * query_bytes,
            reply_bytes: queries * reply_bytes,
            seconds,
        }
    }

    pub(crate) fn of_set(settings: &quoth_apsi::Settings, shards: usize) -> Self {
        let (rows, row_bytes) = ((settings.bins * settings.bundles) as u64, settings.row_bytes());
        Self {
            shards,
            rows,
            row_bytes,
            memory_bytes: settings.enclave_bytes(),
            batch: settings.batch,
            keys_bytes: settings.keys_bytes(),
            query_bytes: settings.query_bytes(),
            reply_bytes: settings.reply_bytes(),
            seconds: settings.estimated_seconds(),
        }
    }
}

impl Plan {
    /// What a query costs.
    pub fn cost(&self) -> Cost {
        match self {
            Self::Lookups(plan) => Cost::of_lookups(plan),
            Self::Stateless(plan) => Cost::of_stateless(plan),
            Self::Set(plan) => Cost::of_set(plan.settings(), plan.shards().len()),
            Self::Circuit(plan) => Cost::of_circuit(plan),
            Self::Outside(plan) => Cost::of_outside(plan),
        }
    }
}
