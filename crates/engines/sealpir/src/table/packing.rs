//! A dataset's shape, settled before any row exists, and its rows, written one after another.

use std::convert::Infallible;

use quoth_merkle_commit::Digest;
use quoth_merkle_commit::tree::{Tree, leaf_hash};

use super::{BuildError, Keyed, Options, fixed, keyword};
use crate::batch::{Batch, COPIES};
use crate::plan::{self, Digits, Layout, Plan};

/// Up to here one dimension costs the server little more than two, and quarters the reply.
const MAX_HOMES_FOR_ONE_DIMENSION: usize = 63;

/// A batch, and the sides of each copy's matrix.
pub(super) type Tiles = (Batch, [usize; 2]);

/// Where every record goes. The records' bytes stay with the caller, who may keep them on disk.
pub struct Packing {
    pub(super) plan: Plan,
    /// For the keyword layout, each copy's records in the order of its rows.
    pub(super) keyed: Vec<Vec<keyword::Record>>,
}

/// A small dataset's rows, and the plan that commits to them.
pub struct Table {
    /// What goes in the manifest.
    pub plan: Plan,
    /// Each shard's rows, laid end to end.
    pub shards: Vec<Vec<u8>>,
}

/// Hands out the rows of a shard in order, and passes each on once a later one is asked for.
pub(super) struct Rows<Write> {
    row: Vec<u8>,
    leaves: Vec<Digest>,
    write: Write,
}

impl Packing {
    pub(super) fn new(
        layout: Layout,
        [rows, span, row_bytes]: [usize; 3],
        keyed: Vec<Vec<keyword::Record>>,
        options: Options,
    ) -> Result<Self, BuildError> {
        let (homes, microsoft) = (rows - span + 1, matches!(layout, Layout::Sealpir { .. }));
        let by_size = if homes <= MAX_HOMES_FOR_ONE_DIMENSION && !microsoft { 1 } else { 2 };
        let sides = plan::sides(homes, options.dimensions.unwrap_or(by_size));
        let exact = microsoft && sides[0] <= Digits::Unsigned.max_side();
        let digits = if exact { Digits::Unsigned } else { Digits::Centred };
        let roots = vec![Digest([0; 32]); options.shards];
        Ok(Self {
            plan: Plan { layout, digits, sides, span, rows, row_bytes, roots, batch: None }
                .checked()
                .map_err(BuildError::Plan)?,
            keyed,
        })
    }

    /// The same for batches, whose sides settle the number of rows.
    pub(super) fn tiled(
        layout: Layout,
        (batch, sides): Tiles,
        [span, row_bytes]: [usize; 2],
        keyed: Vec<Vec<keyword::Record>>,
        options: Options,
    ) -> Result<Self, BuildError> {
        if options.dimensions == Some(1) {
            return Err(BuildError::BatchShape);
        }
        let (rows, batch) = (COPIES * (sides[0] * sides[1] + span - 1), Some(batch));
        let (digits, roots) = (Digits::Centred, vec![Digest([0; 32]); options.shards]);
        let plan =
            Plan { layout, digits, sides: sides.into(), span, rows, row_bytes, roots, batch };
        Ok(Self { plan: plan.checked().map_err(BuildError::Plan)?, keyed })
    }

    /// The plan, with zeros in place of its roots.
    pub fn shape(&self) -> &Plan {
        &self.plan
    }

    /// Passes a shard's rows to `write`, and returns their root. `read` fills a buffer with the
    /// records' bytes from an offset on.
    pub fn write_shard<E>(
        &self,
        shard: usize,
        read: impl Fn(u64, &mut [u8]) -> Result<(), E>,
        write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Digest, E> {
        let plan = &self.plan;
        let mut rows = Rows { row: vec![0; plan.row_bytes], leaves: Vec::new(), write };
        for copy in 0..plan.copies() {
            match plan.layout {
                Layout::Keyword { .. } => {
                    keyword::write(plan, &self.keyed[copy], (shard, copy), &read, &mut rows)?
                }
                Layout::Index { records, record_bytes }
                | Layout::Sealpir { records, record_bytes } => {
                    fixed::write(plan, (records, record_bytes), (shard, copy), &read, &mut rows)?
                }
            }
        }
        rows.at(plan.rows)?;
        Ok(Tree::new(rows.leaves).root())
    }

    /// The plan, given the root of each shard.
    pub fn commit(self, roots: Vec<Digest>) -> Plan {
        assert_eq!(roots.len(), self.plan.roots.len());
        Plan { roots, ..self.plan }
    }

    fn in_memory(self, data: &[u8]) -> Table {
        let shard = |shard| {
            let mut rows = Vec::new();
            let read = |start: u64, buffer: &mut [u8]| {
                buffer.copy_from_slice(&data[start as usize..][..buffer.len()]);
                Ok::<_, Infallible>(())
            };
            let Ok(root) = self.write_shard(shard, read, |row| {
                rows.extend(row);
                Ok(())
            });
            (root, rows)
        };
        let (roots, shards) = (0..self.plan.roots.len()).map(shard).unzip();
        Table { plan: self.commit(roots), shards }
    }
}

impl Table {
    /// See [`Packing::by_keyword`]. Here the order of the keys and values does not matter.
    pub fn by_keyword(records: &[(&[u8], &[u8])], options: Options) -> Result<Self, BuildError> {
        Self::by_keyword_for(None, records, options)
    }

    /// See [`Packing::by_keyword_for`].
    pub fn by_keyword_for(
        batch: Option<Batch>,
        records: &[(&[u8], &[u8])],
        options: Options,
    ) -> Result<Self, BuildError> {
        let (mut keyed, mut data) = (Vec::new(), Vec::new());
        for &(key, value) in records {
            keyed.push(Keyed {
                key: Digest::of(key),
                start: data.len() as u64,
                length: value.len(),
            });
            data.extend(value);
        }
        keyed.sort_unstable_by_key(|record| record.key);
        Ok(Packing::by_keyword_for(batch, &keyed, options)?.in_memory(&data))
    }

    /// See [`Packing::by_index`].
    pub fn by_index(
        data: &[u8],
        record_bytes: usize,
        options: Options,
    ) -> Result<Self, BuildError> {
        Self::by_index_for(None, data, record_bytes, options)
    }

    /// See [`Packing::by_index_for`].
    pub fn by_index_for(
        batch: Option<Batch>,
        data: &[u8],
        record_bytes: usize,
        options: Options,
    ) -> Result<Self, BuildError> {
        Ok(Packing::by_index_for(batch, data.len() as u64, record_bytes, options)?.in_memory(data))
    }

    /// See [`Packing::for_microsoft_clients`].
    pub fn for_microsoft_clients(
        data: &[u8],
        record_bytes: usize,
        options: Options,
    ) -> Result<Self, BuildError> {
        Ok(Packing::for_microsoft_clients(data.len() as u64, record_bytes, options)?
            .in_memory(data))
    }
}

impl<E, Write: FnMut(&[u8]) -> Result<(), E>> Rows<Write> {
    pub(super) fn at(&mut self, index: usize) -> Result<&mut [u8], E> {
        while self.leaves.len() < index {
            self.leaves.push(leaf_hash(&self.row));
            (self.write)(&self.row)?;
            self.row.fill(0);
        }
        Ok(&mut self.row)
    }
}
