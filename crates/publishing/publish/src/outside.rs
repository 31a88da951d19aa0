//! Datasets of schemes that were written with the enclave kit. Their rows are taken as they are.

use std::io::Read;
use std::path::Path;

use quoth_ingest::{Bytes, ReadError};
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_merkle_commit::{Manifest, Name, Shard};
use quoth_records::{Opaque, Schema};

use crate::{Build, Plan, Rows, SourceError};

/// The rows are held in memory.
const MAX_BYTES: u64 = 2 << 30;

/// What a manifest says of such a dataset, apart from its rows.
#[derive(Clone, Debug)]
pub struct Outside {
    /// The name that its enclave is released for.
    pub scheme: Name,
    /// For its enclave and its clients. Quoth does not read them.
    pub parameters: serde_json::Value,
    /// The sizes of its messages.
    pub messages: Opaque,
}

/// The same, with its rows.
#[derive(Clone, Debug)]
pub struct OutsidePlan {
    pub(crate) outside: Outside,
    pub(crate) row_bytes: usize,
    pub(crate) shards: Vec<Shard>,
}

impl Outside {
    /// Commits to a file as rows of this size, or else as one row. An empty file, for a scheme
    /// with no data, gives one row of zeros.
    pub fn build(self, path: &Path, row_bytes: Option<usize>) -> Result<Build, SourceError> {
        if is_built_in(&self.scheme) {
            return Err(SourceError::BuiltInScheme(self.scheme));
        }
        let (mut file, mut rows) = (Bytes::open(path, MAX_BYTES, false)?, Vec::new());
        file.read_to_end(&mut rows).map_err(ReadError::from)?;
        let (bytes, row_bytes) = (rows.len(), row_bytes.unwrap_or(rows.len().max(1)));
        if !(1..=MAX_BYTES as usize).contains(&row_bytes) || !bytes.is_multiple_of(row_bytes) {
            return Err(SourceError::PartialRow { bytes, row_bytes });
        }
        rows.resize(bytes.max(row_bytes), 0);
        let tree = Tree::new(rows.chunks(row_bytes).map(leaf_hash).collect());
        let shards = vec![Shard { rows: tree.size(), root: tree.root() }];
        let plan = Plan::Outside(OutsidePlan { outside: self, row_bytes, shards });
        Build::new(plan, Schema::raw(), vec![Rows::InMemory(rows)], Some(file.finish()?))
    }
}

impl OutsidePlan {
    pub(crate) fn from_manifest(manifest: &Manifest) -> Option<Self> {
        let Manifest { scheme, parameters, records, row_bytes, shards, .. } = manifest.clone();
        let messages = Opaque::from_json(&records).filter(|_| !is_built_in(&scheme))?;
        Some(Self {
            outside: Outside { scheme, parameters, messages },
            row_bytes: row_bytes as usize,
            shards,
        })
    }
}

/// Whether it is one of Quoth's own schemes.
pub fn is_built_in(scheme: &Name) -> bool {
    [quoth_sealpir::SCHEME, quoth_stateless::SCHEME, quoth_apsi::SCHEME, quoth_circuit::SCHEME]
        .contains(&scheme.as_str())
}
