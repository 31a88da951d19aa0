//! The receipt's bytes. Parsing one proves nothing.

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::{self, BadProof};

use crate::batch_digest;
use crate::cursor::{Cursor, Malformed};

const VERSION: u16 = 1;

/// A node's claim about one exchange.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The TPM name of the attestation key.
    pub key_name: Vec<u8>,
    /// The hash of the enclave's executable.
    pub enclave: Digest,
    /// The exchange's place in its batch.
    pub index: u64,
    /// The number of exchanges in the batch.
    pub count: u64,
    /// The RFC 6962 path from its leaf to the batch's root.
    pub path: Vec<Digest>,
    /// `TPMS_ATTEST`, as signed.
    pub attest: Vec<u8>,
    /// `TPMT_SIGNATURE`
    pub signature: Vec<u8>,
}

/// Why bytes are not a receipt.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReceiptError {
    #[error("the receipt is over {} bytes", Receipt::MAX_BYTES)]
    TooLarge,
    #[error("the receipt has version {0}, which this release does not know")]
    UnknownVersion(u16),
    #[error("the receipt {0}")]
    Malformed(#[from] Malformed),
}

impl Receipt {
    /// The largest receipt: room for a path of 64 hashes and an RSA 4096 signature.
    pub const MAX_BYTES: usize = 4096;

    /// Reads exactly one receipt.
    pub fn parse(bytes: &[u8]) -> Result<Self, ReceiptError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(ReceiptError::TooLarge);
        }
        let mut input = Cursor(bytes);
        let version = input.u16()?;
        if version != VERSION {
            return Err(ReceiptError::UnknownVersion(version));
        }
        let receipt = Self {
            key_name: input.sized()?.to_vec(),
            enclave: Digest(input.array()?),
            index: input.u64()?,
            count: input.u64()?,
            path: (0..input.u8()?).map(|_| input.array().map(Digest)).collect::<Result<_, _>>()?,
            attest: input.sized()?.to_vec(),
            signature: input.sized()?.to_vec(),
        };
        input.finish()?;
        Ok(receipt)
    }

    /// The bytes that [`Receipt::parse`] reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes()[..], bytes].concat();
        let mut bytes = VERSION.to_be_bytes().to_vec();
        bytes.extend(sized(&self.key_name));
        bytes.extend(self.enclave.0);
        bytes.extend(self.index.to_be_bytes());
        bytes.extend(self.count.to_be_bytes());
        bytes.push(self.path.len() as u8);
        bytes.extend(self.path.iter().flat_map(|sibling| sibling.0));
        bytes.extend(sized(&self.attest));
        bytes.extend(sized(&self.signature));
        bytes
    }

    /// What the TPM must have quoted, if this leaf is where the receipt says.
    pub fn batch_digest(&self, leaf: Digest) -> Result<Digest, BadProof> {
        let root =
            tree::root_from_path(tree::leaf_hash(&leaf.0), self.index, self.count, &self.path)?;
        Ok(batch_digest(self.count, root))
    }
}
