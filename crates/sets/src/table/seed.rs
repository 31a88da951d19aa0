//! The secret that a table's salt and fillers come from.
//!
//! It follows from the whole set and the OPRF. So no query gives it to someone who lacks a member,
//! and yet an auditor who has them all needs no secret to build the same table.

use std::io;

use quoth_merkle_commit::Digest;
use quoth_spool::Sorter;
use rayon::prelude::*;
use sha2::{Digest as _, Sha256};

use crate::oprf::{Input, Output};
use crate::{Buckets, Members};

/// In a shape that was made for the items, each salt fails with probability at most 0.7.
const SALTS: u64 = 128;

/// What binds a table to every member and label of its set. It is as secret as they are.
#[derive(Clone, Copy)]
pub struct Binding(Digest);

/// One of a set's partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    /// Which one it is, from 0.
    pub number: u32,
    /// How many there are.
    pub count: u32,
}

/// Hashes all of a set's items and labels into an input of the OPRF.
#[derive(Default)]
pub struct WholeSet(Sha256);

pub(super) struct Seed(Digest);

impl Binding {
    /// For a set without partitions. The members' hashes are sorted within `sort_bytes` of memory.
    pub fn of_members(members: &dyn Members, sort_bytes: usize) -> io::Result<Self> {
        let mut sorter = Sorter::with_budget(sort_bytes);
        members.scan(&mut |batch| {
            let hash = |(index, output): (usize, &Output)| {
                Digest::of_parts([&output.0, batch.label(index)])
            };
            let hashes: Vec<Digest> = batch.outputs.par_iter().enumerate().map(hash).collect();
            hashes.iter().try_for_each(|hash| sorter.push(&hash.0, &[]))
        })?;
        let (mut sorted, mut hasher) = (sorter.finish(), Sha256::new());
        while let Some((hash, _)) = sorted.read()? {
            hasher.update(hash);
        }
        Ok(Self(Digest(hasher.finalize().into())))
    }

    /// For a partition, given the OPRF's output for [`WholeSet::input`]. A hash of the partition's
    /// own members would let anyone confirm, from the salt, that it is empty or has no others.
    pub fn of_partition(whole_set: &Output, Partition { number, count }: Partition) -> Self {
        let numbers = [number, count].map(|it| u64::from(it).to_be_bytes());
        Self(Digest::tagged("set-partition", &[&whole_set.0, numbers.as_flattened()]))
    }

    /// Whether a published table was built from these members. Its salt shows that without its rows.
    pub fn gave(self, published: &Buckets) -> bool {
        self.seed(published).salts().any(|salt| salt == published.salt)
    }

    pub(super) fn seed(self, Buckets { built_for, shape, .. }: &Buckets) -> Seed {
        let numbers = [*built_for, shape.buckets, shape.capacity as u64, shape.label_bytes as u64];
        let numbers = numbers.map(u64::to_be_bytes);
        Seed(Digest::tagged("set-seed", &[numbers.as_flattened(), &self.0.0]))
    }
}

impl WholeSet {
    /// Takes the next item's SHA-256 and its label. Items must come in the order of those hashes.
    pub fn add(&mut self, item: Digest, label: &[u8]) {
        self.0.update(item);
        self.0.update((label.len() as u64).to_be_bytes());
        self.0.update(label);
    }

    /// Its tag sets it apart from every item's input.
    pub fn input(self) -> Input {
        Input(Digest::tagged("whole-set", &[&self.0.finalize()]).0)
    }
}

impl Seed {
    /// The salts to try, in order.
    pub(super) fn salts(&self) -> impl Iterator<Item = Digest> {
        (0..SALTS).map(|attempt| Digest::tagged("set-salt", &[&self.0.0, &attempt.to_be_bytes()]))
    }

    /// What a bucket's fillers are expanded from.
    pub(super) fn filler(&self, bucket: u64) -> Digest {
        Digest::tagged("filler", &[&self.0.0, &bucket.to_be_bytes()])
    }
}
