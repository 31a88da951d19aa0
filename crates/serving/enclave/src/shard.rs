//! The enclave's commitment to its data.

use std::io::{ErrorKind, Read};

use memmap2::MmapMut;
use quoth_merkle_commit::tree::{Tree, leaf_hash};
use quoth_merkle_commit::{Digest, Manifest};
use rayon::prelude::*;

use crate::Error;
use crate::upload::Upload;

/// Rows that hash to the root in the manifest. A program can get its data in no other form.
pub struct CommittedShard {
    /// Mapped directly, so that the memory goes back to the system once the program has loaded.
    rows: MmapMut,
    tree: Tree,
    manifest: Digest,
}

impl CommittedShard {
    /// With `is_all`, nothing may follow the rows.
    pub(crate) fn receive(
        upload: &mut Upload,
        manifest: &Manifest,
        index: u32,
        is_all: bool,
    ) -> Result<Self, Error> {
        let shard = manifest.shards.get(index as usize).ok_or("the manifest has no such shard")?;
        let mut rows = MmapMut::map_anon((shard.rows * u64::from(manifest.row_bytes)).try_into()?)?;
        // Only a hint: huge pages are quicker to fault in.
        let _ = rows.advise(memmap2::Advice::HugePage);
        upload.read_exact(&mut rows).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => "the shard is shorter than its manifest says".into(),
            _ => Error::from(error),
        })?;
        if is_all && !upload.is_over()? {
            return Err("the shard is longer than its manifest says".into());
        }
        let tree = Tree::new(rows.par_chunks(manifest.row_bytes as usize).map(leaf_hash).collect());
        if tree.root() != shard.root {
            return Err("the shard does not hash to the root in its manifest".into());
        }
        Ok(Self { rows, tree, manifest: upload.manifest })
    }

    /// The rows, laid end to end.
    pub fn rows(&self) -> &[u8] {
        &self.rows
    }

    /// The digest of the whole dataset's manifest, which every transcript starts from.
    pub fn manifest_digest(&self) -> Digest {
        self.manifest
    }

    /// The tree over them.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }
}
