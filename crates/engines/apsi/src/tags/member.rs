//! All that follows from an item's OPRF output: its bins, its tag, and the key of its label.

use aes_gcm_siv::aead::Aead;
use aes_gcm_siv::{Aes256GcmSiv, KeyInit, Nonce};
use quoth_merkle_commit::Digest;
use quoth_sets::label;

use quoth_sets::oprf::Output;

/// The most bins that a member can have.
pub(crate) const MAX_HASHES: usize = 3;

pub(crate) const MAX_TAG_BITS: usize = 256;

/// What the AEAD adds to a padded label.
pub(crate) const SEAL_BYTES: usize = 16;

/// An item in one version of a set. Without the item and the OPRF, nobody can tell it from random,
/// or link it to the same item in another version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Member([u8; 32]);

/// Where a member goes, in a table of any size.
#[derive(Clone, Copy)]
pub(crate) struct Spread([u64; MAX_HASHES + 1]);

impl Member {
    /// From the item's output under the set's key.
    pub fn new(output: &Output, version: u64) -> Self {
        Self(Digest::tagged("member", &[&output.0, &version.to_be_bytes()]).0)
    }

    pub(crate) fn spread(&self) -> Spread {
        let hash = self.derive("bins");
        Spread(std::array::from_fn(|i| u64::from_be_bytes(hash.as_chunks().0[i])))
    }

    /// A table keeps as much of it as the false-positive rate needs.
    pub(crate) fn tag(&self) -> [u8; MAX_TAG_BITS / 8] {
        self.derive("tag")
    }

    /// `sealed_bytes` must leave room for the padding and for [`SEAL_BYTES`].
    pub(crate) fn seal(&self, label: &[u8], sealed_bytes: usize) -> Vec<u8> {
        let padded = label::pad(label, sealed_bytes - SEAL_BYTES);
        self.cipher().encrypt(&Nonce::default(), &padded[..]).expect("a label is far below 64 GiB")
    }

    /// `None` unless this member sealed it.
    pub(crate) fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        label::unpad(self.cipher().decrypt(&Nonce::default(), sealed).ok()?)
    }

    /// A key seals one label, so the nonce is fixed. Should a version be built twice, SIV shows no
    /// more than whether the label changed.
    fn cipher(&self) -> Aes256GcmSiv {
        Aes256GcmSiv::new(&self.derive("label").into())
    }

    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        Digest::tagged(purpose, &[&self.0]).0
    }
}

impl Spread {
    pub(crate) fn shard(&self, shards: usize) -> usize {
        (self.0[MAX_HASHES] % shards as u64) as usize
    }

    /// `hashes` different bins. Each is drawn from those that are still free.
    pub(crate) fn bins(&self, hashes: usize, bins: usize) -> impl Iterator<Item = usize> + use<> {
        let mut taken = [usize::MAX; MAX_HASHES];
        for draw in 0..hashes {
            let rank = (self.0[draw] % (bins - draw) as u64) as usize;
            taken[draw] = taken.iter().fold(rank, |bin, &taken| bin + usize::from(taken <= bin));
            taken.sort_unstable();
        }
        taken.into_iter().take(hashes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_keeps_its_length_and_opens_for_its_item_and_version_only() {
        let member = Member::new(&Output([1; 32]), 1);
        for label in [&b""[..], b"\0", b"a\x80\0", b"\x80\x80\x80\x80"] {
            let sealed = member.seal(label, 5 + SEAL_BYTES);
            assert_eq!((sealed.len(), member.open(&sealed).as_deref()), (21, Some(label)));
            assert_eq!(Member::new(&Output([1; 32]), 2).open(&sealed), None);
            assert_eq!(Member::new(&Output([2; 32]), 1).open(&sealed), None);
        }
    }

    #[test]
    fn every_set_of_different_bins_is_equally_likely() {
        let mut counts = std::collections::BTreeMap::<Vec<usize>, usize>::new();
        for draws in 0..60 {
            let spread = Spread([draws % 5, draws / 5 % 4, draws / 20, 0]);
            *counts.entry(spread.bins(3, 5).collect()).or_default() += 1;
        }
        assert_eq!(counts.len(), 10);
        assert!(
            counts
                .iter()
                .all(|(bins, &n)| n == 6 && bins.is_sorted_by(|a, b| a < b) && bins[2] < 5)
        );
    }
}
