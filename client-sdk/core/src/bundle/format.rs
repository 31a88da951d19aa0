//! A bundle's bytes: a line that names the format, a SHA-256 of the rest, and a protobuf message.
//!
//! The hash only tells damage from forgery. Everything that a bundle claims is checked as well.

use prost::Message;
use quoth_merkle_commit::Digest;
use quoth_merkle_commit::log::LogView;

/// A bundle has the lowest version that can hold it. Version 2 added a set's OPRF round,
/// version 3 partitions and an excerpt of the log, and version 4 a wrapped key and links.
pub(super) const HEADERS: [&[u8]; 4] =
    [b"quoth/v1/bundle\n", b"quoth/v2/bundle\n", b"quoth/v3/bundle\n", b"quoth/v4/bundle\n"];

/// Why bytes are not a bundle.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum BundleError {
    #[error("the file is not a bundle, or is one from a later release")]
    NotABundle,
    #[error("the bundle is damaged")]
    Damaged,
}

#[derive(Message)]
pub(super) struct Stored {
    #[prost(uint64, tag = "1")]
    pub saved_at: u64,
    #[prost(bytes, tag = "2")]
    pub log: Vec<u8>,
    #[prost(string, tag = "3")]
    pub dataset: String,
    #[prost(uint64, tag = "4")]
    pub version: u64,
    #[prost(bytes, tag = "5")]
    pub keys: Vec<u8>,
    #[prost(bytes, optional, tag = "6")]
    pub context: Option<Vec<u8>>,
    #[prost(message, repeated, tag = "7")]
    pub calls: Vec<StoredCall>,
    #[prost(message, repeated, tag = "8")]
    pub claims: Vec<Claim>,
    #[prost(message, repeated, tag = "9")]
    pub oprf: Vec<StoredOprf>,
    /// The proof of each partition that was asked.
    #[prost(bytes, repeated, tag = "20")]
    pub partitions: Vec<Vec<u8>>,
    /// The evaluation keys of partitions that did not take the first.
    #[prost(bytes, repeated, tag = "21")]
    pub more_keys: Vec<Vec<u8>>,
    #[prost(bytes, optional, tag = "22")]
    pub wrapped_key: Option<Vec<u8>>,
}

#[derive(Message)]
pub(super) struct StoredCall {
    #[prost(uint32, tag = "1")]
    pub shard: u32,
    #[prost(bytes, tag = "2")]
    pub nonce: Vec<u8>,
    #[prost(bytes, repeated, tag = "3")]
    pub queries: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "4")]
    pub replies: Vec<Vec<u8>>,
    #[prost(bytes, tag = "5")]
    pub receipt: Vec<u8>,
    #[prost(uint32, optional, tag = "6")]
    pub partition: Option<u32>,
    /// 0 for the bundle's `keys`, and from 1 on one of its `more_keys`.
    #[prost(uint32, tag = "7")]
    pub keys: u32,
    #[prost(message, repeated, tag = "8")]
    pub links: Vec<StoredLink>,
}

/// A [`Link`](crate::Link), with its digests laid end to end.
#[derive(Message)]
pub(super) struct StoredLink {
    #[prost(bytes, tag = "1")]
    pub replies: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub receipt: Vec<u8>,
}

/// A key or an item, and the rows that hold it or prove it absent.
#[derive(Message)]
pub(super) struct Claim {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(bytes, tag = "2")]
    pub rows: Vec<u8>,
    #[prost(bytes, tag = "3")]
    pub paths: Vec<u8>,
}

/// One request's [`Evidence`](quoth_sets::oprf::Evidence).
#[derive(Message)]
pub(super) struct StoredOprf {
    #[prost(bytes, tag = "1")]
    pub blinded_inputs: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub response: Vec<u8>,
}

impl Stored {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, BundleError> {
        let rest = HEADERS.iter().find_map(|header| bytes.strip_prefix(*header));
        let rest = rest.ok_or(BundleError::NotABundle)?;
        let body = rest.split_first_chunk().filter(|(hash, body)| **hash == Digest::of(body).0);
        let stored =
            body.and_then(|(_, body)| Self::decode(body).ok()).ok_or(BundleError::Damaged)?;
        bytes.starts_with(stored.header()).then_some(stored).ok_or(BundleError::NotABundle)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let body = self.encode_to_vec();
        [self.header(), &Digest::of(&body).0, &body].concat()
    }

    fn header(&self) -> &'static [u8] {
        let needs_version_3 = !self.partitions.is_empty() || LogView::is_excerpt(&self.log);
        let needs = [true, !self.oprf.is_empty(), needs_version_3, self.wrapped_key.is_some()];
        HEADERS[needs.iter().rposition(|&is_needed| is_needed).unwrap_or(0)]
    }
}
