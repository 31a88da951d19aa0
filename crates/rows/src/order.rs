//! From a key's salted hash to its record's shard, position and tag.

use quoth_merkle_commit::Digest;

use crate::batch::Batch;
use crate::stream::Tag;

/// How one copy of the records turns a key into its place.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    salt: Digest,
    /// The copy, if positions follow from tags. An enclave can then check each record's place.
    by_tag: Option<usize>,
}

/// What follows from a key's salted hash.
pub(crate) struct Hashed {
    pub(crate) shard: usize,
    pub(crate) position: u64,
    pub(crate) tag: Tag,
}

impl Order {
    pub(crate) fn new(salt: Digest, batch: Option<Batch>, copy: usize) -> Self {
        match copy {
            _ if batch.is_some_and(Batch::shares_tags) => Self { salt, by_tag: Some(copy) },
            0 => Self { salt, by_tag: None },
            _ => {
                let salt = Digest::tagged("copy", &[&salt.0, &(copy as u64).to_be_bytes()]);
                Self { salt, by_tag: None }
            }
        }
    }

    pub(crate) fn hash(self, key_digest: Digest, shards: usize) -> Hashed {
        let hash = Digest::tagged("key", &[&self.salt.0, &key_digest.0]).0;
        let word = |start: usize| u64::from_be_bytes(std::array::from_fn(|i| hash[start + i]));
        let tag = std::array::from_fn(|i| hash[16 + i]);
        let position = self.by_tag.map_or(word(8), |copy| position_of_tag(copy, &tag));
        Hashed { shard: scale(word(0), shards), position, tag }
    }
}

/// Each copy takes five bytes of its own from the tag, so a record's three homes are independent.
pub(crate) fn position_of_tag(copy: usize, tag: &Tag) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|i| if i < 5 { tag[5 * copy + i] } else { 0 }))
}

/// Maps a word into `0..range`, keeping order.
pub(crate) fn scale(word: u64, range: usize) -> usize {
    ((u128::from(word) * range as u128) >> 64) as usize
}
