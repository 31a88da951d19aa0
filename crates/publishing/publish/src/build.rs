//! A version's content, before it has a name or a number.

use std::fs::File;
use std::io::{self, Read, Seek};

use quoth_merkle_commit::{Digest, Manifest, Name};
use quoth_records::Schema;
use quoth_sets::Buckets;

use crate::{CircuitEngine, Files, KeyList, Outside, OutsidePlan, Plan, SetPlan, SourceError};

/// Rows and their commitment.
pub struct Build {
    /// Their shape and their roots.
    pub plan: Plan,
    /// How keys and values are stored.
    pub schema: Schema,
    /// Each shard's rows.
    pub shards: Vec<Rows>,
    /// A keyword dataset's keys, which are stored with its rows.
    pub keys: Option<Box<KeyList>>,
    source_sha256: Option<Digest>,
}

/// A shard's rows, laid end to end.
#[allow(missing_docs)]
pub enum Rows {
    InMemory(Vec<u8>),
    OnDisk(File),
}

impl Build {
    /// Fails if no manifest could describe the rows.
    pub fn new(
        plan: Plan,
        schema: Schema,
        shards: Vec<Rows>,
        source_sha256: Option<Digest>,
    ) -> Result<Self, SourceError> {
        let build = Self { plan, schema, shards, keys: None, source_sha256 };
        // The longest name and numbers, so that whatever passes here can be logged.
        let longest = build.manifest("x".repeat(63).parse().expect("this is a name"), u64::MAX);
        let longest = Manifest { published_at: u64::MAX, overlap_seconds: u64::MAX, ..longest };
        match (Manifest::parse(longest.to_json().as_bytes()), &build.plan) {
            (Ok(_), _) => Ok(build),
            (Err(error), Plan::Outside(_)) => Err(SourceError::Parameters(error.to_string())),
            (Err(error), _) => Err(SourceError::Unloggable(error.to_string())),
        }
    }

    /// Builds a file as this version was built, if that is of a kind that has no records.
    pub fn like(files: &Files, published: &Manifest) -> Result<Option<Self>, SourceError> {
        match Plan::from_manifest(published)? {
            Plan::Circuit(plan) => {
                Self::circuit_like(files.only_local()?, CircuitEngine::of(&plan), plan.bfv())
                    .map(Some)
            }
            Plan::Outside(OutsidePlan { scheme, parameters, messages, row_bytes, .. }) => {
                Outside { scheme, parameters, messages }
                    .build(files.only_local()?, Some(row_bytes))
                    .map(Some)
            }
            Plan::Lookup(_) | Plan::Set(_) => Ok(None),
        }
    }

    /// Its manifest, with no date and no overlap.
    pub fn manifest(&self, name: Name, version: u64) -> Manifest {
        let (scheme, shards) = self.plan.scheme_and_shards();
        let records = match &self.plan {
            Plan::Set(SetPlan::Buckets(buckets, _)) => {
                let mut records = self.schema.to_json();
                records[Buckets::FIELD] = buckets.to_json();
                records
            }
            Plan::Lookup(_) | Plan::Set(_) => self.schema.to_json(),
            Plan::Circuit(_) => serde_json::json!({}),
            Plan::Outside(plan) => plan.messages.to_json(),
        };
        Manifest {
            format: Manifest::FORMAT,
            name,
            version,
            published_at: 0,
            overlap_seconds: 0,
            scheme: scheme.parse().expect("a scheme's name is a name"),
            parameters: self.plan.to_parameters(),
            records,
            source_sha256: self.source_sha256,
            row_bytes: self.plan.cost().row_bytes as u32,
            shards,
            partitions: None,
        }
    }
}

impl Rows {
    /// Reads from the first row on. Only one reader may be in use at a time.
    pub fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        match self {
            Self::InMemory(rows) => Ok(Box::new(&rows[..])),
            Self::OnDisk(file) => {
                let mut file = file;
                file.rewind().map(|()| Box::new(file) as _)
            }
        }
    }
}
