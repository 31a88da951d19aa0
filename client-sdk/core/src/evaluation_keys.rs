//! Evaluation keys, and which replicas have been sent them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use quoth_merkle_commit::Digest;

use crate::sync::lock;

/// The public keys that the enclave computes with.
#[derive(Clone)]
pub struct EvaluationKeys {
    bytes: Arc<[u8]>,
    digest: Digest,
    /// Who has answered with these keys. It is kept with the keys, and not with the client, so
    /// that it cannot link them to any others.
    uploaded_to: Arc<Mutex<BTreeSet<Replicas>>>,
}

/// The replicas that hold one shard of one range of partitions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Replicas {
    pub range: u32,
    pub shard: u32,
}

impl EvaluationKeys {
    /// Takes serialised keys.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: Digest::of(&bytes), bytes: bytes.into(), uploaded_to: Arc::default() }
    }

    /// What to send the first time.
    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    /// What to send afterwards.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether the digest is worth trying there. Empty keys are shorter than a digest.
    pub(crate) fn are_uploaded_to(&self, replicas: Replicas) -> bool {
        !self.bytes.is_empty() && lock(&self.uploaded_to).contains(&replicas)
    }

    /// Notes that one of the replicas was sent the keys whole, and answered.
    pub(crate) fn note_upload(&self, replicas: Replicas) {
        lock(&self.uploaded_to).insert(replicas);
    }
}
