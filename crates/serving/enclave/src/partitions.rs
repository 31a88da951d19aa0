//! One program for each partition that an enclave holds, and the choice among them.

use std::collections::BTreeMap;
use std::io::Read;

use quoth_merkle_commit::{Manifest, PartitionProof};

use crate::upload::Upload;
use crate::{CommittedShard, Error, Message, Program, kind};

/// The programs by partition. A dataset with no partitions has one, under `None`.
pub(crate) struct Programs<P>(BTreeMap<Option<u32>, P>);

impl<P: Program> Programs<P> {
    /// Loads one shard, or that shard of each partition that is uploaded.
    pub(crate) fn load(
        upload: &mut Upload,
        manifest: &Manifest,
        shard: u32,
    ) -> Result<Self, Error> {
        if manifest.partitions.is_none() {
            let rows = CommittedShard::receive(upload, manifest, shard, true)?;
            return Ok(Self([(None, P::load(manifest, rows)?)].into()));
        }
        let mut programs = BTreeMap::new();
        while !upload.is_over()? {
            let proof = receive_proof(upload)?;
            let (number, partition) = (proof.number(), proof.verify(manifest, proof.number())?);
            let program = CommittedShard::receive(upload, &partition, shard, false)
                .and_then(|rows| P::load(&partition, rows))
                .map_err(|error| format!("partition {number}: {error}"))?;
            programs.insert(Some(number), program);
        }
        Ok(Self(programs))
    }

    /// Has each request answered by its partition's program, together with the others for it.
    pub(crate) fn answer(&self, requests: &[Vec<Message>]) -> Vec<Result<Vec<Message>, Error>> {
        let mut groups: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for (position, request) in requests.iter().enumerate() {
            let (partition, request) = split_partition(request);
            groups.entry(partition).or_default().extend([(position, request)]);
        }
        let mut answers = BTreeMap::new();
        for (partition, (positions, requests)) in groups {
            let own = match self.0.get(&partition) {
                Some(program) => program.answer_group(&requests),
                None => requests.iter().map(|_| Err(not_held(partition))).collect(),
            };
            answers.extend(positions.into_iter().zip(own));
        }
        answers.into_values().collect()
    }
}

fn receive_proof(upload: &mut Upload) -> Result<PartitionProof, Error> {
    let mut length = [0; 4];
    upload.read_exact(&mut length)?;
    let mut proof = vec![0; PartitionProof::MAX_BYTES.min(u32::from_be_bytes(length) as usize)];
    upload.read_exact(&mut proof)?;
    Ok(PartitionProof::parse(&proof)?)
}

/// The partition's number is a message, so the receipt covers it.
fn split_partition(request: &[Message]) -> (Option<u32>, &[Message]) {
    match request {
        [Message { kind: kind::PARTITION, bytes }, rest @ ..]
            if let Ok(number) = bytes[..].try_into() =>
        {
            (Some(u32::from_be_bytes(number)), rest)
        }
        _ => (None, request),
    }
}

fn not_held(partition: Option<u32>) -> Error {
    match partition {
        Some(_) => "this enclave does not hold that partition".into(),
        None => "a request to this dataset starts with its partition".into(),
    }
}
