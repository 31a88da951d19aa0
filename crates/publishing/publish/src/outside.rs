//! Datasets of schemes that were written with the enclave kit. Their rows are taken as they are.

use std::io::Read;
use std::path::Path;

use quoth_ingest::{Bytes, ReadError};
use quoth_merkle_commit::tree::Tree;
use quoth_merkle_commit::{Name, Shard};
use quoth_records::{Opaque, Schema};
use quoth_registry::{Engines, OutsidePlan};

use crate::{Build, Plan, Rows, SourceError};

/// The largest file. Its rows are held in memory.
const MAX_BYTES: u64 = 2 << 30;

/// What a manifest says of such a dataset, apart from its rows.
#[derive(Clone, Debug)]
pub struct Outside {
    /// The name that its enclave is released for.
    pub scheme: Name,
    /// The parameters for its enclave and its clients. Quoth does not read them.
    pub parameters: serde_json::Value,
    /// The sizes of its messages.
    pub messages: Opaque,
}

impl Outside {
    /// Commits to a file as rows of this size, or else as one row. An empty file, for a scheme
    /// with no data, gives one row of zeros.
    pub fn build(self, path: &Path, row_bytes: Option<usize>) -> Result<Build, SourceError> {
        let Self { scheme, parameters, messages } = self;
        if Engines::BUILT_IN.get(scheme.as_str()).is_some() {
            return Err(SourceError::BuiltInScheme(scheme));
        }
        let (mut file, mut rows) = (Bytes::open(path, MAX_BYTES, false)?, Vec::new());
        file.read_to_end(&mut rows).map_err(ReadError::from)?;
        let (bytes, row_bytes) = (rows.len(), row_bytes.unwrap_or(rows.len().max(1)));
        if !(1..=MAX_BYTES as usize).contains(&row_bytes) || !bytes.is_multiple_of(row_bytes) {
            return Err(SourceError::PartialRow { bytes, row_bytes });
        }
        rows.resize(bytes.max(row_bytes), 0);
        let tree = Tree::of_rows(&rows, row_bytes);
        let shards = vec![Shard { rows: tree.size(), root: tree.root() }];
        let plan = Plan::Outside(OutsidePlan { scheme, parameters, messages, row_bytes, shards });
        Build::new(plan, Schema::raw(), vec![Rows::InMemory(rows)], Some(file.finish()?))
    }
}
