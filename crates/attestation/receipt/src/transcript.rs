//! The hash chain over one exchange, and the only two values that an attestation key ever quotes.

use quoth_merkle_commit::Digest;

/// The hash chain. Attester and client each keep one, over the bytes that they themselves saw.
#[derive(Clone)]
pub struct Transcript {
    state: Digest,
    messages: u64,
}

/// Which way a message went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    ToEnclave = 0,
    FromEnclave = 1,
}

impl Transcript {
    /// Binds the code, the data and the client's nonce.
    pub fn open(enclave: Digest, manifest: Digest, shard: u32, nonce: &[u8; 32]) -> Self {
        let shard = u64::from(shard).to_be_bytes();
        Self {
            state: Digest::tagged("open", &[&enclave.0, &manifest.0, &shard, nonce]),
            messages: 0,
        }
    }

    /// Adds the next message, given the SHA-256 of its bytes.
    pub fn record(&mut self, direction: Direction, kind: u8, content: Digest) {
        self.messages += 1;
        let [number, direction, kind] =
            [self.messages, direction as u64, kind.into()].map(u64::to_be_bytes);
        self.state =
            Digest::tagged("message", &[&self.state.0, &number, &direction, &kind, &content.0]);
    }

    /// The exchange's leaf.
    pub fn close(self, status: u64) -> Digest {
        Digest::tagged(
            "close",
            &[&self.state.0, &self.messages.to_be_bytes(), &status.to_be_bytes()],
        )
    }
}

/// The `qualifyingData` of a batch. A root alone would not fix the size of its tree.
pub fn batch_digest(leaves: u64, root: Digest) -> Digest {
    Digest::tagged("batch", &[&leaves.to_be_bytes(), &root.0])
}

/// The `qualifyingData` of an enrolment. Its tag keeps a chosen nonce from passing as a batch.
pub fn enrolment_digest(nonce: &[u8; 32]) -> Digest {
    Digest::tagged("enrol", &[nonce])
}
