//! Evaluation keys, and whether the servers have been sent them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use quoth_merkle_commit::Digest;

/// The public keys that the enclave computes with.
#[derive(Clone)]
pub struct EvaluationKeys {
    bytes: Arc<[u8]>,
    digest: Digest,
    /// It is kept with the keys, and not with the client, so that it cannot link them to any others.
    are_uploaded: Arc<AtomicBool>,
}

impl EvaluationKeys {
    /// Takes serialised keys.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: Digest::of(&bytes), bytes: bytes.into(), are_uploaded: Arc::default() }
    }

    /// What to send the first time.
    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    /// What to send afterwards.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether the digest is worth trying. Keys that are shorter than a digest are always sent whole.
    pub(crate) fn are_uploaded(&self) -> bool {
        self.bytes.len() > size_of::<Digest>() && self.are_uploaded.load(Ordering::Relaxed)
    }

    /// Notes that a server was sent the keys whole, and answered.
    pub(crate) fn note_upload(&self) {
        self.are_uploaded.store(true, Ordering::Relaxed);
    }
}
