//! The seam between Quoth and its engines.
//!
//! An engine reads a manifest into a checked *plan*. Whatever its [`Kind`], a [`Plan`] says how
//! large its messages are and what they cost. An engine for lookups also implements
//! `lookup::LookupEngine`, and then gets row layout, Merkle paths, publishing, audits and the
//! client's loop from the code above it. `quoth-registry` lists the engines.

mod error;
#[cfg(feature = "lookup")]
pub mod lookup;

use std::fmt::Debug;

use quoth_merkle_commit::Manifest;
use serde::{Deserialize, Serialize};

pub use error::{ExternalError, PlanError, QueryError, ReplyError};

/// How a dataset is asked. Each kind has its own calls in the SDKs, so the list is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// By key, for a value.
    Lookup,
    /// By items, for those that are members.
    Set,
    /// By inputs, for a circuit's outputs.
    Circuit,
    /// By messages of a scheme that was written with the enclave kit. Quoth only carries them.
    Outside,
}

/// One version of a dataset, whose parameters its engine has checked.
pub trait Plan: Debug + Send + Sync {
    /// The limits on its messages.
    fn sizes(&self) -> Sizes;

    /// What it costs to serve and to ask.
    fn cost(&self) -> Cost;

    /// What goes in the manifest's `parameters`.
    fn to_parameters(&self) -> serde_json::Value;
}

/// The messages between a client and one shard, in the largest format that the engine has.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The size of one query, or 0 if only the scheme's author knows it.
    pub query_bytes: usize,
    /// The most bytes in the reply to one query.
    pub reply_bytes: usize,
    /// The most queries under one receipt.
    pub queries_per_call: usize,
}

/// What one shard costs, and one request to it. A client asks every shard, and all are alike.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cost {
    /// The number of shards, each with an enclave of its own.
    pub shards: usize,
    /// The number of rows in a shard.
    pub rows: u64,
    /// The size of a row.
    pub row_bytes: usize,
    /// About the most memory that an enclave takes.
    pub memory_bytes: u64,
    /// The part of that which the loaded shard keeps. Each further partition adds as much.
    pub held_bytes: u64,
    /// The number of keys, items or evaluations that a request asks.
    pub batch: usize,
    /// The size of the evaluation keys.
    pub keys_bytes: usize,
    /// The size of the request's queries.
    pub query_bytes: usize,
    /// The size of their replies.
    pub reply_bytes: usize,
    /// An estimate of the time to answer them on one core.
    pub seconds: f64,
}

impl Cost {
    /// About the most memory that an enclave takes for so many partitions of this cost.
    pub fn memory_for(&self, partitions: u32) -> u64 {
        let others = u64::from(partitions.saturating_sub(1));
        self.memory_bytes.saturating_add(self.held_bytes.saturating_mul(others))
    }
}

impl Kind {
    /// The program that serves datasets of this kind.
    pub const fn server(self) -> &'static str {
        match self {
            Self::Lookup => "quoth-pir-server",
            Self::Set => "quoth-psi-server",
            Self::Circuit | Self::Outside => "quoth-circuit-server",
        }
    }
}

/// Parses the `parameters` of a manifest, which must be of this scheme, as [`of_format`] does.
pub fn parameters<'a, Stored: Deserialize<'a>>(
    manifest: &'a Manifest,
    scheme: &'static str,
    formats: &[u32],
) -> Result<Stored, PlanError> {
    if manifest.scheme.as_str() != scheme {
        return Err(PlanError::OtherScheme(scheme));
    }
    of_format(&manifest.parameters, formats)
}

/// Parses a part of a manifest. If it has a `format`, that must be one of the `formats`.
pub fn of_format<'a, Stored: Deserialize<'a>>(
    part: &'a serde_json::Value,
    formats: &[u32],
) -> Result<Stored, PlanError> {
    match part.get("format") {
        Some(format) if formats.iter().all(|&known| format != known) => {
            Err(PlanError::malformed(format!("this release does not know their format, {format}")))
        }
        _ => Stored::deserialize(part).map_err(PlanError::malformed),
    }
}
