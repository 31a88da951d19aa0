//! The description of one immutable version of a dataset.

use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Digest, Name, Partitions, json};

/// What a publisher signs. Its identity is the SHA-256 of its JSON, exactly as signed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// [`Manifest::FORMAT`], or [`Manifest::PARTITIONED_FORMAT`] if there are `partitions`.
    pub format: u32,
    /// The dataset.
    pub name: Name,
    /// The version's number, from 1.
    pub version: u64,
    /// When this version was published, in Unix seconds.
    pub published_at: u64,
    /// How long after that the earlier versions stay live.
    pub overlap_seconds: u64,
    /// Which kind of enclave serves it.
    pub scheme: Name,
    /// The scheme's parameters and row layout. The scheme checks them.
    pub parameters: serde_json::Value,
    /// How keys are normalised and values are encoded.
    pub records: serde_json::Value,
    /// The hash of the publisher's file, unless that is private.
    pub source_sha256: Option<Digest>,
    /// The size of every row.
    pub row_bytes: u32,
    /// The commitments, in order.
    pub shards: Vec<Shard>,
    /// If there are partitions, then `parameters`, `records.set`, `row_bytes` and `shards` are those of
    /// the largest. They tell what one partition costs, and hold none of the others' records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitions: Option<Partitions>,
}

/// Reads a [`Manifest`], except for its fields of no fixed shape, which are left to
/// [`json::parse`].
#[derive(Deserialize)]
#[serde(remote = "Manifest", deny_unknown_fields)]
struct FixedFields {
    format: u32,
    name: Name,
    version: u64,
    published_at: u64,
    overlap_seconds: u64,
    scheme: Name,
    #[serde(deserialize_with = "skip")]
    parameters: serde_json::Value,
    #[serde(deserialize_with = "skip")]
    records: serde_json::Value,
    source_sha256: Option<Digest>,
    row_bytes: u32,
    shards: Vec<Shard>,
    #[serde(default, deserialize_with = "not_null")]
    partitions: Option<Partitions>,
}

fn not_null<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Partitions>, D::Error> {
    Partitions::deserialize(field).map(Some)
}

fn skip<'de, D: Deserializer<'de>>(field: D) -> Result<serde_json::Value, D::Error> {
    IgnoredAny::deserialize(field).map(|_| serde_json::Value::Null)
}

/// The commitment to the rows that one enclave holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shard {
    /// The number of rows.
    pub rows: u64,
    /// The RFC 6962 root over them.
    pub root: Digest,
}

/// Why bytes are not a manifest.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ManifestError {
    #[error("the manifest is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the manifest has format {0}, which this release does not know")]
    UnknownFormat(u32),
    #[error("the manifest's {0} is out of range")]
    OutOfRange(&'static str),
}

impl Manifest {
    /// The format of a dataset that is asked as a whole.
    pub const FORMAT: u32 = 1;
    /// The format of a dataset with partitions.
    pub const PARTITIONED_FORMAT: u32 = 2;
    /// The largest manifest. This leaves room in a log entry, which holds 64 KiB.
    pub const MAX_BYTES: usize = 60 << 10;
    /// The most shards in a dataset.
    pub const MAX_SHARDS: usize = 512;
    /// The most bytes of rows in a shard.
    pub const MAX_SHARD_BYTES: u64 = 16 << 30;

    /// Parses and checks everything that does not depend on the scheme.
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        require(bytes.len() <= Self::MAX_BYTES, "size")?;
        let Versioned { format } = serde_json::from_slice(bytes)?;
        if ![Self::FORMAT, Self::PARTITIONED_FORMAT].contains(&format) {
            return Err(ManifestError::UnknownFormat(format));
        }
        let text = str::from_utf8(bytes).map_err(serde_json::Error::custom)?;
        let mut manifest = FixedFields::deserialize(&mut serde_json::Deserializer::from_str(text))?;
        let mut whole = json::parse(text)?;
        (manifest.parameters, manifest.records) =
            (whole["parameters"].take(), whole["records"].take());
        manifest.check().map(|()| manifest)
    }

    pub(crate) fn check(&self) -> Result<(), ManifestError> {
        require(self.version > 0, "version")?;
        require((1..=Self::MAX_SHARDS).contains(&self.shards.len()), "number of shards")?;
        for shard in &self.shards {
            let bytes = shard.rows.saturating_mul(self.row_bytes.into());
            require((1..=Self::MAX_SHARD_BYTES).contains(&bytes), "shard size")?;
        }
        require(self.partitions.is_some() == (self.format == Self::PARTITIONED_FORMAT), "format")?;
        let is_valid = |partitions: Partitions| Partitions::is_valid_count(partitions.count);
        require(self.partitions.is_none_or(is_valid), "number of partitions")
    }

    /// How many bits of a key's hash the server learns when a client asks for that key.
    pub fn revealed_bits(&self) -> u32 {
        self.partitions.map_or(0, Partitions::revealed_bits)
    }

    /// One line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a manifest has only string keys")
    }
}

fn require(holds: bool, what: &'static str) -> Result<(), ManifestError> {
    holds.then_some(()).ok_or(ManifestError::OutOfRange(what))
}
