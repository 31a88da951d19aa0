//! What all the partitions of a version have in common, and the manifest that joins them.

use quoth_merkle_commit::{Digest, Manifest, PartitionError, PartitionList, Shard};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::standing::Standing;
use crate::{Build, Content, Mode, Plan, PublishError, SourceError};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A version before any partition is built. Equal outlines give equal partitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outline {
    /// A partition's manifest, with placeholders for all that is in its description.
    pub(crate) template: Manifest,
    pub(crate) partitions: u32,
    /// Where the dataset stood in the log.
    pub(crate) standing: Digest,
    /// A hash of the records and the layout. A set's is keyed, since workers store it in the open.
    pub(crate) fingerprint: Digest,
    /// Another release may lay the same records out otherwise.
    pub(crate) release: String,
}

impl Outline {
    pub(crate) fn new(
        standing: &Standing,
        content: &Content,
        (scheme, partitions, shards): (&str, u32, usize),
        fingerprint: Digest,
    ) -> Self {
        let (mut records, is_set) = (content.schema.to_json(), content.mode == Mode::Set);
        if is_set {
            records[quoth_sets::Buckets::FIELD] = Value::Null;
        }
        let template = Manifest {
            format: Manifest::FORMAT,
            name: standing.name.clone(),
            version: standing.next_version,
            published_at: 0,
            overlap_seconds: 0,
            scheme: scheme.parse().expect("a scheme's name is a name"),
            parameters: Value::Null,
            records,
            source_sha256: content.sha256.filter(|_| !is_set),
            row_bytes: 1,
            shards: vec![Shard { rows: 1, root: Digest([0; 32]) }; shards],
            partitions: None,
        };
        Self {
            template,
            partitions,
            standing: standing.digest(),
            fingerprint,
            release: RELEASE.into(),
        }
    }

    /// For a version without partitions, which a single worker has built.
    pub(super) fn of_whole(standing: &Standing, manifest: &Manifest) -> Self {
        let fingerprint = Digest::of(manifest.to_description().as_bytes());
        let (template, standing) = (manifest.clone(), standing.digest());
        Self { template, partitions: 1, standing, fingerprint, release: RELEASE.into() }
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&serde_json::to_vec(self).expect("the fields have names"))
    }

    /// One partition as a dataset by itself.
    pub(super) fn manifest_of(&self, partition: &Build) -> Manifest {
        partition.manifest(self.template.name.clone(), self.template.version)
    }

    /// Joins every partition's description. Each is read as a client will read it.
    pub(super) fn assemble(
        &self,
        descriptions: Vec<String>,
    ) -> Result<(Manifest, PartitionList), PublishError> {
        let partition = |number: usize| {
            let partition = self.template.with_description(&descriptions[number]);
            partition.map_err(|cause| PartitionError::Malformed(number as u32, cause))
        };
        let measure = |number| -> Result<_, PublishError> {
            let plan = Plan::from_manifest(&partition(number)?).map_err(SourceError::from)?;
            Ok((plan.cost().memory_bytes, plan.records()))
        };
        let sizes: Vec<_> =
            (0..descriptions.len()).into_par_iter().map(measure).collect::<Result<_, _>>()?;
        let largest = (0..sizes.len()).rev().max_by_key(|&number| sizes[number].0);
        let largest = partition(largest.expect("a version has partitions"))?;
        let records = sizes.iter().map(|&(_, records)| records).sum();
        let list = PartitionList::new(descriptions);
        Ok((largest.of_partitions(&list, records), list))
    }
}
