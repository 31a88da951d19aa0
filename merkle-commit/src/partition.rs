//! Datasets that are cut into partitions by the hash of their keys.
//!
//! A partition is a small dataset of its own, with its own salt and shards, so no engine knows of
//! partitions. The manifest has one Merkle root over their descriptions, and does not grow with them.

use std::ops::Range;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tree::{self, Tree, leaf_hash};
use crate::{Digest, Manifest, ManifestError, json};

/// The part of a manifest's `records` in which a set's partitions differ.
const SET: &str = "set";

/// A manifest's `partitions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partitions {
    /// How many there are: a power of two, from 2 to [`Partitions::MAX`].
    pub count: u32,
    /// The RFC 6962 root over their descriptions.
    pub root: Digest,
    /// The number of records in all of them. A set's is private.
    pub records: Option<u64>,
}

/// The description of every partition of a version, in order.
pub struct PartitionList {
    descriptions: Vec<String>,
    tree: Tree,
}

/// One partition's description, with its path to the manifest's root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionProof {
    number: u32,
    path: Vec<Digest>,
    description: String,
}

/// Why a partition is not taken for part of a version.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum PartitionError {
    #[error("the partition's proof is malformed")]
    MalformedProof,
    #[error("that is not partition {0} of this version")]
    NotCommitted(u32),
    #[error("the publisher committed to a malformed partition, number {0}: {1}")]
    Malformed(u32, ManifestError),
    #[error("the list of partitions does not hash to the root in its manifest")]
    OtherList,
}

impl Partitions {
    /// The most partitions in a dataset.
    pub const MAX: u32 = 1 << 16;

    /// Whether a dataset may have so many.
    pub fn is_valid_count(count: u32) -> bool {
        count.is_power_of_two() && (2..=Self::MAX).contains(&count)
    }

    /// The partition, among `count`, of the stored key that has this SHA-256: the hash's first bits.
    ///
    /// There is no salt on purpose. Asking for one key again, in any version or dataset, then shows
    /// the server the same bits and no others.
    pub fn number_of(key_hash: &Digest, count: u32) -> u32 {
        u32::from(u16::from_be_bytes([key_hash.0[0], key_hash.0[1]])) / (Self::MAX / count)
    }

    /// How many bits of a key's hash the server learns from its partition.
    pub fn revealed_bits(self) -> u32 {
        self.count.ilog2()
    }

    /// The first 16 bits of the least hash in a partition. Gateways route by these.
    pub fn prefix(self, number: u32) -> u16 {
        (number * (Self::MAX / self.count)) as u16
    }

    /// The partitions that have keys in one of so many equal `parts` of all hashes.
    pub fn in_part(self, part: u32, parts: u32) -> Range<u32> {
        let [count, part, parts] = [self.count, part, parts].map(u64::from);
        (part * count / parts) as u32..((part + 1) * count).div_ceil(parts) as u32
    }
}

impl Manifest {
    /// What sets this partition apart from the others of its version, as one line of JSON.
    pub fn to_description(&self) -> String {
        let Self { parameters, records, row_bytes, shards, .. } = self;
        let shards = serde_json::to_string(shards).expect("a shard has only string keys");
        let set = &records[SET];
        format!(
            r#"{{"parameters":{parameters},"{SET}":{set},"row_bytes":{row_bytes},"shards":{shards}}}"#
        )
    }

    /// Makes this, the manifest of the partition that takes the most memory, that of the whole dataset.
    pub fn of_partitions(self, list: &PartitionList, records: Option<u64>) -> Self {
        let (count, root) = (list.descriptions.len() as u32, list.root());
        let partitions = Some(Partitions { count, root, records });
        Self { format: Self::PARTITIONED_FORMAT, partitions, ..self }
    }

    /// The partition with this description, as a dataset by itself. The caller has checked that this
    /// manifest commits to it.
    pub fn with_description(&self, description: &str) -> Result<Self, ManifestError> {
        let mut own = json::parse(description)?;
        let own = own.as_object_mut().ok_or(serde_json::Error::custom("it is not an object"))?;
        let mut take = |field| own.remove(field).unwrap_or(Value::Null);
        let mut partition = Self {
            format: Self::FORMAT,
            partitions: None,
            parameters: take("parameters"),
            row_bytes: serde_json::from_value(take("row_bytes"))?,
            shards: serde_json::from_value(take("shards"))?,
            ..self.clone()
        };
        if let Some(set) = partition.records.get_mut(SET) {
            *set = take(SET);
        }
        if partition.shards.len() != self.shards.len() {
            return Err(ManifestError::OutOfRange("number of shards"));
        }
        partition.check().map(|()| partition)
    }
}

impl PartitionList {
    /// Takes what [`Manifest::to_description`] gave for each partition.
    pub fn new(descriptions: Vec<String>) -> Self {
        let tree = Tree::new(descriptions.iter().map(|it| leaf_hash(it.as_bytes())).collect());
        Self { descriptions, tree }
    }

    /// Reads what [`PartitionList::to_text`] wrote, if it is the list that a manifest commits to.
    pub fn parse(text: &str, partitions: Partitions) -> Result<Self, PartitionError> {
        let lines = text.split_terminator('\n').take(partitions.count as usize + 1);
        let list = Self::new(lines.map(str::to_owned).collect());
        let is_committed =
            (list.tree.size(), list.root()) == (partitions.count.into(), partitions.root);
        is_committed.then_some(list).ok_or(PartitionError::OtherList)
    }

    /// One line for each partition.
    pub fn to_text(&self) -> String {
        self.descriptions.iter().flat_map(|description| [description, "\n"]).collect()
    }

    /// The root that a manifest holds, which also names the list's file in the store.
    pub fn root(&self) -> Digest {
        self.tree.root()
    }

    /// `None` if there is no such partition.
    pub fn prove(&self, number: u32) -> Option<PartitionProof> {
        let description = self.descriptions.get(number as usize)?.clone();
        let path = self.tree.inclusion_path(number.into()).collect();
        Some(PartitionProof { number, path, description })
    }

    /// Each partition of the version that this list belongs to, as a dataset by itself.
    pub fn manifests(
        &self,
        whole: &Manifest,
    ) -> impl Iterator<Item = Result<Manifest, PartitionError>> {
        (0..).zip(&self.descriptions).map(|(number, description)| {
            whole.with_description(description).map_err(|it| PartitionError::Malformed(number, it))
        })
    }
}

impl PartitionProof {
    /// The largest proof.
    pub const MAX_BYTES: usize = Manifest::MAX_BYTES + 1024;

    /// Reads what [`PartitionProof::to_bytes`] wrote.
    pub fn parse(bytes: &[u8]) -> Result<Self, PartitionError> {
        let parts = || {
            let (&number, rest) = bytes.split_first_chunk()?;
            let (&hashes, rest) = rest.split_first()?;
            let (path, description) =
                rest.split_at_checked(usize::from(hashes) * size_of::<Digest>())?;
            Some(Self {
                number: u32::from_be_bytes(number),
                path: path.as_chunks().0.iter().copied().map(Digest).collect(),
                description: str::from_utf8(description).ok()?.to_owned(),
            })
        };
        parts().filter(|_| bytes.len() <= Self::MAX_BYTES).ok_or(PartitionError::MalformedProof)
    }

    /// The partition's number as a u32, the number of hashes as a u8, the path, and the description.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.number.to_be_bytes().to_vec();
        bytes.push(self.path.len() as u8);
        bytes.extend(self.path.iter().flat_map(|sibling| sibling.0));
        bytes.extend(self.description.as_bytes());
        bytes
    }

    /// The partition that it claims to be for.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The partition as a dataset by itself, if this proves that it is that one of the version's.
    pub fn verify(&self, whole: &Manifest, number: u32) -> Result<Manifest, PartitionError> {
        let leads_to_root = |Partitions { count, root, .. }| {
            let leaf = leaf_hash(self.description.as_bytes());
            tree::root_from_path(leaf, number.into(), count.into(), &self.path) == Ok(root)
        };
        if self.number != number || !whole.partitions.is_some_and(leads_to_root) {
            return Err(PartitionError::NotCommitted(number));
        }
        whole
            .with_description(&self.description)
            .map_err(|it| PartitionError::Malformed(number, it))
    }
}
