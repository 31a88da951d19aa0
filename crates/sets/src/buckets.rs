//! The part of a manifest that says which bucket an item is in, and how to find it there.

use quoth_merkle_commit::{Digest, Manifest};
use quoth_scheme::PlanError;
use serde::{Deserialize, Serialize};
use sha3::Shake128;
use sha3::digest::{ExtendableOutput, Update, XofReader};

use crate::oprf::{Key, Output, PublicKey};
use crate::shape::TAG_BYTES;
use crate::{MAX_FALSE_POSITIVE_LOG2, Membership, Shape, label};

/// A manifest's `records.set`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buckets {
    pub(crate) format: u32,
    pub(crate) oprf_key: PublicKey,
    pub(crate) built_for: u64,
    pub(crate) salt: Digest,
    pub(crate) shape: Shape,
    /// The number of items, under a one-time pad that the OPRF's secret key gives.
    #[serde(with = "hex")]
    pub(crate) masked_size: [u8; 8],
}

impl Buckets {
    /// The field of a manifest's `records` that holds this.
    pub const FIELD: &str = "set";

    /// Format 1 was APSI's own layout, which has no buckets.
    pub(crate) const FORMAT: u32 = 2;

    /// Whether a manifest claims to have buckets.
    pub fn are_in(manifest: &Manifest) -> bool {
        manifest.records.get(Self::FIELD).is_some()
    }

    /// Reads a manifest, whose engine asks for up to `batch` items in a query.
    pub fn from_manifest(manifest: &Manifest, batch: usize) -> Result<Self, PlanError> {
        let buckets: Self =
            quoth_scheme::of_format(&manifest.records[Self::FIELD], &[Self::FORMAT])?;
        buckets.oprf_key.check().map_err(PlanError::malformed)?;
        let Shape { buckets: count, capacity, label_bytes } = buckets.shape;
        if count == 0 || capacity == 0 || label_bytes > label::MAX_BYTES + 1 {
            return Err(PlanError::malformed("the shape of the buckets is out of range"));
        }
        match buckets.shape.false_positive_log2(batch) {
            ..=MAX_FALSE_POSITIVE_LOG2 => Ok(buckets),
            log2 => Err(PlanError::Unsafe(format!(
                "a query of {batch} items has a false positive with probability 2^{log2:.1}"
            ))),
        }
    }

    /// What goes in the manifest.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("the fields have names")
    }

    /// The key that the OPRF's proofs must hold for.
    pub fn oprf_key(&self) -> PublicKey {
        self.oprf_key
    }

    /// The version that the table was built for. After a rollback, a later one lists it.
    pub fn version(&self) -> u64 {
        self.built_for
    }

    /// How many buckets there are, and how large.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of items, as the publisher gave it. A partition has that of the whole set.
    pub fn size(&self, key: &Key) -> u64 {
        u64::from_be_bytes(self.masked_size) ^ self.size_mask(key)
    }

    /// The number of an item's bucket, as the key under which the rows hold that bucket.
    pub fn key_of(&self, output: &Output) -> [u8; 8] {
        self.place(output).0.to_be_bytes()
    }

    /// Looks for an item in its bucket, in a time that depends on what is found.
    ///
    /// Any bytes have an answer. An item with a malformed label is absent, since an error would
    /// tell its publisher who asked for it.
    pub fn find(&self, output: &Output, bucket: &[u8]) -> Membership<Vec<u8>> {
        let (_, tag) = self.place(output);
        let mut entries = bucket.chunks_exact(self.shape.entry_bytes());
        match entries.find_map(|entry| entry.strip_prefix(&tag)) {
            None => Membership::Absent,
            Some([]) => Membership::Found(None),
            Some(encrypted) => label::unpad(self.apply_keystream(output, encrypted)).into(),
        }
    }

    /// An item's bucket and tag.
    pub(crate) fn place(&self, output: &Output) -> (u64, [u8; TAG_BYTES]) {
        let hash = Digest::tagged("bucket", &[&self.salt.0, &output.0]).0;
        let words = hash.as_chunks().0;
        (u64::from_be_bytes(words[0]) % self.shape.buckets, words[1])
    }

    /// Encrypts or decrypts a label. The salt depends on every label, so a keystream meets only one.
    pub(crate) fn apply_keystream(&self, output: &Output, label: &[u8]) -> Vec<u8> {
        let mut bytes = vec![0; label.len()];
        expand(Digest::tagged("label", &[&self.salt.0, &output.0]), &mut bytes);
        bytes.iter_mut().zip(label).for_each(|(byte, label)| *byte ^= label);
        bytes
    }

    pub(crate) fn size_mask(&self, key: &Key) -> u64 {
        u64::from_be_bytes(key.secret_hash("size", &self.salt.0).0.as_chunks().0[0])
    }
}

/// Fills a buffer with SHAKE128 of a seed.
pub(crate) fn expand(seed: Digest, buffer: &mut [u8]) {
    Shake128::default().chain(seed).finalize_xof().read(buffer);
}
