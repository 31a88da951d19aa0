//! The publisher's side: a set's items into buckets.
//!
//! Every bucket is filled up with pseudorandom entries and then sorted, so nothing tells a member's
//! entry from the rest. Their seed is a hash of the whole set. No query gives it, and yet an auditor
//! who has the whole set needs no secret to build the same table.

use quoth_merkle_commit::Digest;
use rayon::prelude::*;

use crate::buckets::expand;
use crate::oprf::{Key, Output};
use crate::shape::TAG_BYTES;
use crate::{Buckets, Shape, label};

/// In a shape that was made for the items, each salt fails with probability at most 0.7.
const SALTS: u64 = 128;

/// A set after the OPRF.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    /// The outputs of different items, in any order.
    pub outputs: &'a [Output],
    /// One for each of them, if the set has labels.
    pub labels: Option<&'a [&'a [u8]]>,
}

/// A set's buckets.
pub struct Table {
    /// What the manifest will say.
    pub buckets: Buckets,
    /// The buckets, laid end to end in the order of their numbers.
    pub bytes: Vec<u8>,
}

/// The items, or their labels, are too many or too long for a shape.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the items do not fit the table")]
pub struct NoRoom;

impl Table {
    /// Builds one version. The same arguments always give the same table.
    pub fn build(content: Content, shape: Shape, key: &Key, version: u64) -> Result<Self, NoRoom> {
        let unsalted = Buckets {
            format: Buckets::FORMAT,
            oprf_key: key.public(),
            built_for: version,
            salt: Digest([0; 32]),
            shape,
            masked_size: [0; 8],
        };
        let Self { buckets, bytes } = Self::rebuild(content, &unsalted)?;
        let masked_size = (content.outputs.len() as u64 ^ buckets.size_mask(key)).to_be_bytes();
        Ok(Self { buckets: Buckets { masked_size, ..buckets }, bytes })
    }

    /// Builds in the shape of a published version, as an auditor does. The masked size is taken on
    /// trust, since it needs the secret key and no answer depends on it.
    pub fn rebuild(content: Content, published: &Buckets) -> Result<Self, NoRoom> {
        let shape = published.shape;
        let is_crowded = content.outputs.len().div_ceil(shape.capacity) as u64 > shape.buckets;
        if is_crowded || content.longest_label().is_some_and(|it| it >= shape.label_bytes) {
            return Err(NoRoom);
        }
        let seed = content.seed(published);
        let salted = |attempt: u64| {
            let salt = Digest::tagged("set-salt", &[&seed.0, &attempt.to_be_bytes()]);
            let buckets = Buckets { salt, ..published.clone() };
            Some((content.deal(&buckets)?, buckets))
        };
        let (members, buckets) = (0..SALTS).find_map(salted).ok_or(NoRoom)?;

        let mut bytes = vec![0; members.len() * shape.bucket_bytes()];
        let all = bytes.par_chunks_mut(shape.bucket_bytes()).zip(members).enumerate();
        all.for_each(|(number, (bucket, members))| {
            expand(Digest::tagged("filler", &[&seed.0, &(number as u64).to_be_bytes()]), bucket);
            content.write(&buckets, &members, bucket);
        });
        Ok(Self { buckets, bytes })
    }
}

impl Content<'_> {
    /// `None` if the set has no labels.
    pub fn longest_label(&self) -> Option<usize> {
        self.labels.map(|labels| labels.iter().map(|label| label.len()).max().unwrap_or(0))
    }

    /// An item's label, which is empty if the set has none.
    pub fn label(&self, index: usize) -> &[u8] {
        self.labels.map_or(&[], |labels| labels[index])
    }

    fn seed(&self, Buckets { built_for, shape, .. }: &Buckets) -> Digest {
        let hash =
            |(index, output): (usize, &Output)| Digest::of_parts([&output.0, self.label(index)]);
        let mut members: Vec<Digest> = self.outputs.par_iter().enumerate().map(hash).collect();
        members.par_sort_unstable();
        let numbers = [*built_for, shape.buckets, shape.capacity as u64, shape.label_bytes as u64];
        let numbers = numbers.map(u64::to_be_bytes);
        Digest::tagged("set-seed", &[numbers.as_flattened(), &Digest::of_parts(members).0])
    }

    /// The items of each bucket, or `None` if one overflows.
    fn deal(&self, buckets: &Buckets) -> Option<Vec<Vec<usize>>> {
        let numbers: Vec<u64> = self.outputs.par_iter().map(|it| buckets.place(it).0).collect();
        let mut members = vec![Vec::new(); buckets.shape.buckets as usize];
        for (index, number) in numbers.into_iter().enumerate() {
            members[number as usize].push(index);
        }
        members.iter().all(|it| it.len() <= buckets.shape.capacity).then_some(members)
    }

    /// Puts these items in place of a bucket's first fillers, and sorts its entries.
    fn write(&self, buckets: &Buckets, members: &[usize], bucket: &mut [u8]) {
        let Shape { label_bytes, .. } = buckets.shape;
        for (entry, &index) in bucket.chunks_mut(buckets.shape.entry_bytes()).zip(members) {
            let (output, (tag, encrypted)) = (&self.outputs[index], entry.split_at_mut(TAG_BYTES));
            tag.copy_from_slice(&buckets.place(output).1);
            if label_bytes > 0 {
                let padded = label::pad(self.label(index), label_bytes);
                encrypted.copy_from_slice(&buckets.apply_keystream(output, &padded));
            }
        }
        let mut entries: Vec<&[u8]> = bucket.chunks(buckets.shape.entry_bytes()).collect();
        entries.sort_unstable();
        let sorted = entries.concat();
        bucket.copy_from_slice(&sorted);
    }
}
