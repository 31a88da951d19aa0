//! The partitions that a bundle holds.

use std::collections::BTreeMap;

use quoth_merkle_commit::{Digest, PartitionProof, Partitions};
use quoth_registry::Engines;

use crate::{Dataset, Partition, VerifyError};

/// Each has passed the check that a client makes.
pub(super) struct SavedPartitions {
    all: Option<Partitions>,
    by_number: BTreeMap<u32, Partition>,
}

impl SavedPartitions {
    pub fn verify(
        dataset: &Dataset,
        proofs: &[Vec<u8>],
        engines: &Engines,
    ) -> Result<Self, VerifyError> {
        let verify = |bytes: &Vec<u8>| {
            let proof = PartitionProof::parse(bytes)?;
            let number = proof.number();
            Ok((number, Partition::verify(dataset, number, proof, engines)?))
        };
        let by_number = proofs.iter().map(verify).collect::<Result<_, VerifyError>>()?;
        Ok(Self { all: dataset.manifest().partitions, by_number })
    }

    /// The partition that a call names. It must name one exactly if the dataset has any.
    pub fn named(&self, number: Option<u32>) -> Result<Option<&Partition>, VerifyError> {
        match number {
            None if self.all.is_none() => Ok(None),
            _ => number
                .and_then(|it| self.by_number.get(&it))
                .map(Some)
                .ok_or(VerifyError::DamagedBundle),
        }
    }

    /// The only partition that may hold a stored key. Any other would prove it absent.
    pub fn of_key(&self, key: &[u8]) -> Result<Option<&Partition>, VerifyError> {
        self.named(self.all.map(|all| Partitions::number_of(&Digest::of(key), all.count)))
    }
}
